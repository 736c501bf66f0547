"""Which copy of a shared crate the locks should hold, and which copies they do."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.policy.lock_groups import MAJORITY, Holders, majority, voters
from guards.policy.pin_groups import PinGroup

LOCK_CODE = "shared-pins/lock"


def copies_in_use(
    workspace: Workspace, lock: Lock, crate: str, siblings: Collection[str]
) -> Sequence[Package]:
    """The crate's entries, less a retired member: one that only it and its `siblings` lead to."""
    copies = lock.named(crate)
    if crate not in workspace.member_names:
        return copies
    others = (member for member in workspace.members if member.name not in siblings)
    in_use = lock.reachable(filter(None, (lock.local(m.name, m.version) for m in others)))
    return [package for package in copies if package.source or package in in_use]


def is_from(package: Package, pin: Pin, workspace: Workspace) -> bool:
    if pin.form == "path":
        return package.source is None
    source = workspace.settings.source_of(pin)
    if source is None:
        return package.is_registry and package.source != CRATES_IO
    return package.source == source


class Destination(NamedTuple):
    """Where a crate is to come from in every lock."""

    pin: Pin
    # With no version or commit, any that the pin allows will do.
    version: Version | None = None
    commit: str = ""

    def is_reached_by(self, package: Package, workspace: Workspace) -> bool:
        return (
            is_from(package, self.pin, workspace)
            and package.commit.startswith(self.commit)
            and (self.version is None or package.version.is_same_release(self.version))
            and (self.pin.form != "registry" or self.pin.accepts(package.version))
        )

    def __str__(self) -> str:
        if self.pin.form == "registry":
            return str(self.version or self.pin)
        return f"{self.pin} at {self.commit[:10]}" if self.commit else str(self.pin)


def expected_copy(
    model: Model, config: Config, group: PinGroup, crate: str, pin: Pin
) -> tuple[Destination, str]:
    """What the locks should hold, and who says so: the authority's lock, or else the majority."""
    in_tree = model.crate(pin.folder) if pin.form == "path" else None
    # One commit serves all the crates of a git source, so any of them can tell it.
    witnesses = group.crates if pin.form == "git" else [crate]
    holders: Holders = {}
    for workspace, held in (pair for name in witnesses for pair in model.locking(name).items()):
        for package in held:
            fits = package.version == in_tree.version if in_tree else pin.accepts(package.version)
            if fits and is_from(package, pin, workspace):
                holders.setdefault(package, []).append(workspace.lock_path)
    if not holders:
        return Destination(pin), group.section.authority
    home = model.workspace_of(group.authority) if group.authority else None
    if home and (own := [p for p, paths in holders.items() if home.lock_path in paths]):
        chosen, reason = max(own, key=lambda package: package.version), home.lock_path
    else:
        voting = voters(holders, lambda path: config.is_allowed(LOCK_CODE, crate, path))
        chosen, reason = (
            _commonest_commit(voting) if pin.form == "git" else majority(voting),
            MAJORITY,
        )
    return Destination(pin, None if chosen.is_git else chosen.version, chosen.commit), reason


def _commonest_commit(holders: Holders) -> Package:
    locks: dict[str, set[str]] = {}
    for package, paths in holders.items():
        locks.setdefault(package.commit, set()).update(paths)
    return max(holders, key=lambda p: (bool(p.commit), len(locks[p.commit]), p.version, p.pin))
