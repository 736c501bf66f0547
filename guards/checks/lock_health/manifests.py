"""Manifests that contradict each other, so that cargo fails whatever the lock says."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.features import Activation
from guards.cargo.local_graph import activations, patches_in_use
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.packages import has_files, matched_folders
from guards.cargo.workspace import Workspace
from guards.finding import Location
from guards.repo import paths


class Contradiction(NamedTuple):
    # The crate or member that does not match its declaration, and its folder.
    subject: str
    folder: str
    what: str
    place: Location
    # Set only for a version mismatch, to the subject of "needs k 0.1, but its path has 0.2.0".
    who: str = ""


def contradictions_in(model: Model, workspace: Workspace) -> list[Contradiction]:
    found = [*_missing_members(model, workspace.manifest), *_foreign_members(workspace)]
    for patch in workspace.patches:
        found += _path_contradictions(model, patch, f"the [patch] in {patch.path}", frozenset())
    lock = model.live_locks.get(workspace)
    patched = (
        [(c, frozenset[str]()) for c in patches_in_use(model, workspace, lock)] if lock else []
    )
    for crate, activation in activations(model, workspace, patched).items():
        found += _dependency_contradictions(model, crate, activation)
    return found


def lost_roots(model: Model) -> Iterator[Contradiction]:
    """Report the packages whose `workspace` key leads to no workspace."""
    for manifest in model.manifests:
        folder = manifest.root_pointer
        if folder is None or model.why_unseen(folder):
            continue
        root = model.manifest(folder)
        if root is None or root.workspace is None:
            place = manifest.document.location((manifest.package_key, "workspace"))
            shown = paths.shown(folder)
            yield Contradiction(shown, folder, f"there is no workspace in {shown}", place)


def _missing_members(model: Model, root: Manifest) -> Iterator[Contradiction]:
    tree = model.files.tree
    for key in ("members", "default-members"):
        listed = (root.workspace or {}).get(key)
        if not isinstance(listed, list):
            continue
        for index, written in enumerate(listed):
            entry = paths.resolve(root.folder, str(written))
            for folder in matched_folders(tree, root.folder, entry):
                if folder == root.folder or root.excludes(folder):
                    continue
                if model.crate(folder) or model.why_unseen(folder):
                    continue
                # Skip a glob's match that git has no files in, since other checkouts will not have
                # it.
                if folder == entry or has_files(tree, folder):
                    place = root.document.location(("workspace", key, index), str(written))
                    fault = (
                        "is a workspace itself" if model.manifest(folder) else "has no Cargo.toml"
                    )
                    yield Contradiction(folder, folder, f"the member {folder} {fault}", place)


def _foreign_members(workspace: Workspace) -> Iterator[Contradiction]:
    root = workspace.manifest
    for member in workspace.members:
        manifest = member.manifest
        # Cargo overlooks a second root on the way up, once it has loaded this one.
        looks_up = manifest.workspace is None and manifest.root_pointer is None
        if looks_up and paths.is_within(member.folder, root.folder):
            continue
        if member.root not in (root, None) and manifest is not root:
            what = f"{member.name} is a member of the workspace {workspace}, which is not its root"
            place = root.document.location(("workspace", "members"))
            yield Contradiction(member.name, member.folder, what, place)


@cache
def _dependency_contradictions(
    model: Model, crate: Crate, activation: Activation
) -> list[Contradiction]:
    return [
        contradiction
        for dependency, features in activation.dependencies
        for contradiction in _path_contradictions(model, dependency.written, crate.name, features)
    ]


def _path_contradictions(
    model: Model, written: Declaration, who: str, features: frozenset[str]
) -> Iterator[Contradiction]:
    name, pin = written.crate, written.pin
    if pin is None or pin.form != "path":
        return
    folder, target = model.within_root(pin.folder), model.crate(pin.folder)
    if target is None:
        if not model.why_unseen(folder):
            what = f"there is no package in {paths.shown(folder)}, from where {name} is taken"
            yield Contradiction(name, folder, what, written.location())
    elif target.name != name:
        what = f"the package in {paths.shown(folder)} is {target.name}, not {name}"
        yield Contradiction(name, folder, what, written.location())
    elif target.version and not pin.accepts(target.version):
        what = f"needs {name} {pin.requirement}, but its path has {target.version}"
        yield Contradiction(name, folder, what, written.location(str(pin.requirement)), who)
    elif target.is_complete:
        for feature in sorted(features - target.feature_names - {"default", ""}):
            what = f"{name} has no feature `{feature[:80]}`"
            yield Contradiction(name, folder, what, written.location(feature[:80]))
