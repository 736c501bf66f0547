"""The steps that a fix made, and its notes. What moved in the locks is in the `LockDiff`."""

from dataclasses import dataclass
from typing import Literal

from guards.cargo.lock_diff import Change
from guards.cargo.semver import Version
from guards.finding import Finding, Location
from guards.fix_result import Done, Left, Note
from guards.fix_result.left import Objection, Risk


@dataclass(frozen=True)
class Rewrote(Done):
    """Edits by a guard or a command, which is the `label`."""

    label: str
    unit: Literal["pin", "place"]
    places: list[Location]


@dataclass(frozen=True)
class Relocked(Done):
    label: str
    locks: list[str]
    created: list[str]


@dataclass(frozen=True)
class WouldRelock(Done):
    label: str
    locks: list[str]


@dataclass(frozen=True)
class WouldMove(Done):
    changes: list[Change]
    created: list[str]


@dataclass(frozen=True)
class WouldLookForReleases(Done):
    crates: int
    locks: int


@dataclass(frozen=True)
class Verified(Done):
    locks: int


@dataclass(frozen=True)
class InventoryEdited(Done):
    """The lists name a crate for each row."""

    path: str
    is_new: bool
    added: list[str]
    updated: list[str]
    removed: list[str]


@dataclass(frozen=True)
class WouldAskForRows(Done):
    to_add: list[str]
    to_update: list[str]
    workspaces: list[str]


@dataclass(frozen=True)
class LicenseChanged(Done):
    crate: str
    version: str
    old: str
    new: str


@dataclass(frozen=True)
class NoLicenseStated(Done):
    crate: str
    license_file: str


@dataclass(frozen=True)
class Aligned(Note):
    """The locks that `align` could write, and all those of their groups."""

    selected: set[str]
    compared: list[str]
    since: str | None


@dataclass(frozen=True)
class Bumped(Note):
    compared: list[str]
    # Whether nothing was held back, stated or passed over.
    is_newest: bool


@dataclass(frozen=True)
class Repinned(Note):
    crates: list[str]
    # Those that the command line did not name, but that share a pin with one that it did.
    along: list[str]


@dataclass(frozen=True)
class AllOrNothing(Note):
    """The fix was taken back, since a part of it failed."""

    command: Literal["repin", "atomic"]


@dataclass(frozen=True)
class WereStale(Note):
    locks: list[str]


@dataclass(frozen=True)
class HeldBack(Note):
    crate: str
    version: Version
    newest: Version
    workspace: str
    objection: Objection


@dataclass(frozen=True)
class WouldLeaveRange(Note):
    """Such as `sys 0.5.x`, which a wide requirement or a [patch] lets cargo abandon."""

    ranges: list[str]


@dataclass(frozen=True)
class AllowedToDiffer(Note):
    place: Location


@dataclass(frozen=True)
class SecondName(Note):
    place: Location
    key: str
    crate: str


@dataclass(frozen=True)
class NotTried(Note):
    """Workspaces whose manifests changed, but which have no lock for cargo to settle."""

    workspaces: list[str]


@dataclass(frozen=True)
class OtherFindings(Note):
    guard: str
    count: int


@dataclass(frozen=True)
class MergedLocks(Done):
    locks: list[str]


@dataclass(frozen=True)
class PassedOver(Note):
    """The group's first choice has a risk, so it takes another version that is in use."""

    risk: Risk
    chosen: Version


@dataclass(frozen=True)
class RiskTaken(Note):
    """The user spelled out the move, or forced it."""

    risk: Risk
    locks: list[str]


@dataclass(frozen=True)
class NewErrors(Note):
    errors: list[Finding]
    # Whether `--fix` removes them.
    are_fixable: bool


@dataclass(frozen=True)
class NoDatabase(Note):
    pass


@dataclass(frozen=True)
class NoIndexFacts(Note):
    """Releases that were taken with no row in any index at hand, and cargo's error, if any."""

    crates: list[str]
    error: str


@dataclass(frozen=True)
class LocksNotSeen(Note):
    """Git ignores them."""

    locks: list[str]


@dataclass(frozen=True)
class Tolerated(Note):
    """Something that was left, but that is no reason to fail."""

    left: Left


@dataclass(frozen=True)
class TighterKept(Note):
    place: Location
    requirement: str
