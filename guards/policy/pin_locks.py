"""Which copy of a shared crate the locks should hold, and which copies they do."""

from collections.abc import Collection, Sequence

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.policy.lock_groups import MAJORITY, Holders, Preference, majority, voters
from guards.policy.pin_groups import PinGroup

LOCK_CODE = "shared-pins/lock"


def copies_in_use(
    workspace: Workspace, lock: Lock, crate: str, siblings: Collection[str]
) -> Sequence[Package]:
    """The crate's entries, less a retired member: one that only it and its `siblings` lead to."""
    copies = lock.named(crate)
    if not any(member.name == crate for member in workspace.members):
        return copies
    others = (member for member in workspace.members if member.name not in siblings)
    in_use = lock.reachable(filter(None, (lock.local(m.name, m.version) for m in others)))
    return [package for package in copies if package.source or package in in_use]


def is_from(package: Package, pin: Pin, workspace: Workspace) -> bool:
    if pin.form == "path":
        return package.source is None
    source = workspace.settings.source_of(pin)
    return package.source == source if source else package.is_registry


def expected_copy(
    model: Model, config: Config, group: PinGroup, crate: str, pin: Pin
) -> Preference | None:
    """The authority's lock decides, or else the majority. Only copies that fit the pin count."""
    in_tree = model.crate(pin.folder) if pin.form == "path" else None
    holders: Holders = {}
    for workspace, lock in model.live_locks.items():
        for package in lock.named(crate):
            fits = package.version == in_tree.version if in_tree else pin.accepts(package.version)
            if fits and is_from(package, pin, workspace):
                holders.setdefault(package, []).append(lock.path)
    home = model.workspace_of(group.authority) if group.authority else None
    if home and (own := [p for p, paths in holders.items() if home.lock_path in paths]):
        return Preference(max(own, key=lambda package: package.version), home.lock_path)
    if not holders:
        return None
    voting = voters(holders, lambda path: config.is_allowed(LOCK_CODE, crate, path))
    return Preference(majority(voting), MAJORITY)
