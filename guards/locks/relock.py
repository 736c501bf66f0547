"""Bringing locks to new pins, once the manifests state them. `repin` and `shared-pins` share it."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node, new_node, resolution_of
from guards.cargo.source import CRATES_IO, Origin, Source
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result.left import OldCopyStays
from guards.locks.batch import errors_of, settle_alike, stage_locks
from guards.locks.group_targets import workspace_targets
from guards.locks.job import Failure, Job, Settled
from guards.locks.scheduler import Scheduler
from guards.locks.targets import Targets
from guards.policy.pin_locks import Destination, copies_in_use

# For each workspace, the crates that move in it.
Moving = Mapping[Workspace, Mapping[str, Destination]]


def reads_any_of(model: Model, workspace: Workspace, manifests: Collection[str]) -> bool:
    """Whether one of these manifests bears on the workspace's lock."""
    crates, _ = path_closure(model, workspace)
    read = [workspace.manifest, *(m for crate in crates for m in (crate.manifest, crate.root) if m)]
    return any(manifest.path in manifests for manifest in read)


def relock(run: FixRun, by_lock: Moving, *, is_stated: bool = False) -> dict[Workspace, Failure]:
    """Stages the locks that cargo can settle, and returns its errors for the others."""
    results = settle_moves(run, by_lock, is_stated=is_stated)
    stage_locks(run.transaction, results)
    return errors_of(results)


def settle_moves(
    run: FixRun, by_lock: Moving, *, is_stated: bool = False
) -> dict[Workspace, Settled]:
    model = run.model
    by_workspace = workspace_targets(run)
    adapted: dict[tuple[Targets, frozenset[tuple[str, Destination]]], Targets] = {}
    jobs = []
    for workspace, destinations in by_lock.items():
        key = by_workspace[workspace], frozenset(destinations.items())
        if key not in adapted:
            adapted[key] = _without_old_pins(by_workspace[workspace], destinations)
        jobs.append(
            _job(model, workspace, destinations, adapted[key])._replace(is_stated=is_stated)
        )
    return settle_alike(Scheduler(run), jobs)


def _without_old_pins(targets: Targets, destinations: Mapping[str, Destination]) -> Targets:
    """Another lock's commit is no guide to where a branch is now."""
    sources = {d.pin.source for d in destinations.values() if d.pin.form == "git" and not d.commit}
    return targets.without(lambda slot: slot.source in sources)


def _job(
    model: Model, workspace: Workspace, destinations: Mapping[str, Destination], targets: Targets
) -> Job:
    lock = model.live_locks[workspace]
    moves: dict[Slot, Node] = {}
    commits: dict[Source, str] = {}
    released: set[Slot] = set()
    for name, destination in destinations.items():
        pin, version, commit = destination
        source = workspace.settings.source_of(pin)
        if source and source.is_git:
            commits[source] = commit
        elif (
            version and pin.form == "registry" and (origin := _registry(name, pin, source, targets))
        ):
            node = targets.stated(new_node(name, version, origin))
            moves[node.slot] = node
        released.update(
            package.slot
            for package in lock.named(name)
            if package.source and package.slot not in moves and package.source not in commits
            if not destination.is_reached_by(package, workspace)
        )
    old = resolution_of(lock)
    return Job(workspace, old, targets, moves, frozenset(), frozenset(released), commits, True)


def _registry(name: str, pin: Pin, source: Source | None, targets: Targets) -> Origin | None:
    """A registry that only the user's own config defines is known from the locks."""
    if source:
        return Origin(source, pin.url.removeprefix("sparse+") or source.url)
    held = (node.origin for node in targets.named(name) if node.is_registry)
    return next((origin for origin in held if origin and origin.source != CRATES_IO), None)


class Holdout(NamedTuple):
    """A copy of a crate that stayed behind in a lock."""

    lock: Lock
    package: Package
    destination: Destination


def holdouts(
    workspace: Workspace, lock: Lock, destinations: Mapping[str, Destination]
) -> Iterator[Holdout]:
    for name, destination in destinations.items():
        for package in copies_in_use(workspace, lock, name, destinations):
            if not destination.is_reached_by(package, workspace):
                yield Holdout(lock, package, destination)


def old_copies(found: list[Holdout]) -> list[OldCopyStays]:
    """With the dependents that keep each old copy, and the declared crates that lead to them."""
    grouped: dict[tuple[str, str, str], list[Holdout]] = {}
    for holdout in found:
        key = holdout.package.name, holdout.package.described, str(holdout.destination)
        grouped.setdefault(key, []).append(holdout)
    copies = []
    for (name, held, wanted), alike in grouped.items():
        dependents = {d for lock, package, _ in alike for d in lock.dependents(package)}
        declared = {
            top.name for lock, package, _ in alike for top in _declared_above(lock, package)
        }
        copies.append(
            OldCopyStays(
                name,
                held,
                wanted,
                tuple(holdout.lock.path for holdout in alike),
                tuple(sorted({f"{d.name} {d.version}" for d in dependents})),
                tuple(sorted(declared - {name})),
                any(p.name == name for holdout in alike for p in holdout.lock.unused_patches),
                alike[0].destination.pin.form == "registry",
            )
        )
    return copies


def _declared_above(lock: Lock, package: Package) -> Iterator[Package]:
    """The third-party packages that a local one depends on, and that lead to this one."""
    seen, pending = {package}, [package]
    while pending:
        below = pending.pop()
        for dependent in lock.dependents(below):
            if dependent.source is None:
                yield below
            elif dependent not in seen:
                seen.add(dependent)
                pending.append(dependent)
