"""The part of a workspace's graph that the repository's own manifests decide."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from guards.cargo.crate import Crate
from guards.cargo.features import Activation, activate, activate_member
from guards.cargo.lock import Lock
from guards.cargo.model import Model
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace


def override_crates(model: Model, workspace: Workspace) -> list[Crate | None]:
    """The crates that `[patch]` and `[replace]` name by path. An unreadable one is None."""
    pins = (override.pin for override in workspace.overrides)
    return [model.crate(pin.folder) for pin in pins if pin and pin.form == "path"]


def patches_in_use(model: Model, workspace: Workspace, lock: Lock) -> list[Crate]:
    crates = override_crates(model, workspace)
    return [crate for crate in crates if crate and lock.local(crate.name, crate.version)]


@cache
def path_closure(model: Model, workspace: Workspace) -> tuple[Sequence[Crate], bool]:
    """The in-tree crates that cargo may load for the workspace, and whether all could be read."""
    found = reached_by_path(model, [*workspace.members, *override_crates(model, workspace)])
    crates = [crate for crate in found if crate]
    is_whole = None not in found and all(crate.is_complete for crate in crates)
    return crates, is_whole and workspace.is_complete


def reached_by_path(model: Model, starts: Sequence[Crate | None]) -> Collection[Crate | None]:
    """The crates and all their path dependencies. None stands for those that can't be read."""
    folders = tuple(folder for crate in starts if crate for folder in crate.path_folders)
    return dict.fromkeys(starts) | _reached_from(model, folders)


@cache
def _reached_from(model: Model, folders: tuple[str, ...]) -> dict[Crate | None, None]:
    """The crates in the folders and their transitive path dependencies, as an ordered set.

    It is cached because most workspaces of a repository start from the same few folders.
    """
    found: dict[Crate | None, None] = {}
    pending = list(folders)
    for folder in pending:
        if (crate := model.crate(folder)) not in found:
            found[crate] = None
            pending += crate.path_folders if crate else ()
    return found


def activations(
    model: Model, workspace: Workspace, also: Iterable[tuple[Crate, frozenset[str]]] = ()
) -> Mapping[Crate, Activation]:
    """The members and what they reach by path, each with the dependencies that a lock holds.

    `also` adds crates that are in the graph for another reason, with some features on.
    """
    return _activations(model, workspace, frozenset(also))


@cache
def _activations(
    model: Model, workspace: Workspace, also: frozenset[tuple[Crate, frozenset[str]]]
) -> Mapping[Crate, Activation]:
    active = {member: activate_member(member) for member in workspace.members}
    requests = also.union(*(_path_requests(model, activation) for activation in active.values()))
    # Pass on only the members that the requests can reach, so that workspaces share a cache entry.
    below = _reached_from(model, tuple(sorted(crate.folder for crate, _ in requests)))
    return active | _activate_non_members(
        model, requests, frozenset(filter(below.__contains__, active))
    )


@cache
def _activate_non_members(
    model: Model, requests: frozenset[tuple[Crate, frozenset[str]]], members: frozenset[Crate]
) -> dict[Crate, Activation]:
    active: dict[Crate, Activation] = {}
    asked: dict[Crate, frozenset[str]] = {}
    pending = sorted(requests, key=lambda request: request[0].folder)
    while pending:
        crate, features = pending.pop()
        if crate in members or (crate in asked and features <= asked[crate]):
            continue
        asked[crate] = features = asked.get(crate, features) | features
        active[crate], further = _activate(model, crate, features)
        pending += further
    return active


@cache
def _activate(
    model: Model, crate: Crate, features: frozenset[str]
) -> tuple[Activation, list[tuple[Crate, frozenset[str]]]]:
    activation = activate(crate, features)
    return activation, _path_requests(model, activation)


def _path_requests(model: Model, activation: Activation) -> list[tuple[Crate, frozenset[str]]]:
    return [
        (crate, features)
        for dependency, features in activation.dependencies
        if dependency.pin.form == "path" and (crate := model.crate(dependency.pin.folder))
    ]


def local_crates_in_use(model: Model, workspaces: Iterable[Workspace]) -> list[Crate]:
    """The in-tree crates that these workspaces build."""
    found: dict[Crate, object] = {}
    for workspace in workspaces:
        patched = [
            (crate, frozenset[str]()) for crate in override_crates(model, workspace) if crate
        ]
        found.update(activations(model, workspace, patched))
    return list(found)


def git_sources(model: Model, workspace: Workspace) -> list[Source]:
    """The git sources that the workspace's manifests name or its lock holds."""
    lock = model.live_lock(workspace)
    crates, _ = path_closure(model, workspace)
    sources = [
        *(dependency.pin.source for crate in crates for dependency in crate.dependencies),
        *(override.pin.source for override in workspace.overrides if override.pin),
        *(package.source for package in (lock.git_packages if lock else ())),
    ]
    return [source for source in sources if source and source.is_git]
