"""What a fix did not do, with the facts that say why."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from guards.cargo.manifest import Declaration
from guards.cargo.semver import Version
from guards.errors import Unreadable
from guards.finding import Finding
from guards.fix_result import Left


class Demand(NamedTuple):
    """`dependent` at `version` requires `crate` at `requirement`."""

    dependent: str
    version: str
    crate: str
    requirement: str
    # Where the repository's own manifests state it.
    place: Declaration | None = None


class Risk(NamedTuple):
    """What a release would bring to a lock, and why a fix does not choose it."""

    kind: Literal["vulnerable", "unsound", "yanked", "rust-version", "young", "new-error"]
    crate: str
    version: Version
    # By kind: the advisory's id and title; the compiler that it needs and the workspace's;
    # the day of its publication and the minimum age in days; the error's code and message.
    fact: str = ""
    detail: str = ""


class Objection(NamedTuple):
    """Why a lock did not take a pin."""

    demands: tuple[Demand, ...] = ()
    kind: Literal["requirement", "replace", "frozen", "source", "range", "no-version", "cargo"] = (
        "requirement"
    )
    # The crate that is in the way, and what it is or would become. For `cargo`, its error.
    crate: str = ""
    old: str = ""
    new: str = ""
    risk: Risk | None = None


@dataclass(frozen=True)
class Unresolved(Left):
    """Cargo fails in the same way in each of these workspaces."""

    workspaces: tuple[str, ...]
    locks: tuple[str, ...]
    error: str
    outcome: Literal["unchanged", "stale", "stopped"]


@dataclass(frozen=True)
class Refused(Left):
    """The manifests of these workspaces can be met only with a release that has this risk."""

    locks: tuple[str, ...]
    risk: Risk


@dataclass(frozen=True)
class Blocked(Left):
    crate: str
    held: Version
    target: Version
    locks: tuple[str, ...]
    objection: Objection


@dataclass(frozen=True)
class OldCopyStays(Left):
    crate: str
    held: str
    wanted: str
    locks: tuple[str, ...]
    # Such as `parser 1.2.0`; and the declared crates that lead to those.
    dependents: tuple[str, ...]
    through: tuple[str, ...]
    has_unused_patch: bool
    is_to_registry: bool


@dataclass(frozen=True)
class NotAccepted(Left):
    """`cargo --locked` refuses the lock."""

    path: str
    error: str


@dataclass(frozen=True)
class NoRest(Left):
    """Each round of moves led to another."""

    rounds: int


@dataclass(frozen=True)
class StillFound(Left):
    finding: Finding


@dataclass(frozen=True)
class CannotRead(Left):
    error: Unreadable


@dataclass(frozen=True)
class SparseCheckout(Left):
    absent: tuple[str, ...]


@dataclass(frozen=True)
class BehindSymlink(Left):
    path: str


@dataclass(frozen=True)
class ChangedMeanwhile(Left):
    path: str


@dataclass(frozen=True)
class EditsUndoEachOther(Left):
    guard: str
    path: str


@dataclass(frozen=True)
class NoRowWritten(Left):
    crates: tuple[str, ...]
    manifest: str
    # Blank if cargo answered, but did not list the crates.
    error: str


@dataclass(frozen=True)
class NoLockToBump(Left):
    pass


@dataclass(frozen=True)
class AllowedNotBumped(Left):
    crates: tuple[str, ...]
    locks: tuple[str, ...]


@dataclass(frozen=True)
class WouldAddError(Left):
    """These files are left alone. With none, the whole fix is."""

    paths: tuple[str, ...]
    error: Finding


class Repin(NamedTuple):
    crate: str
    range: str
    version: Version


@dataclass(frozen=True)
class StillAffected(Left):
    advisory: str
    crate: str
    held: Version
    locks: tuple[str, ...]
    # The changes of manifests that would let the locks move, or else what is in the way.
    repins: tuple[Repin, ...]
    objection: Objection | None
    is_patched: bool
    # Whether an index lists the crate's releases, as vendored sources do not.
    is_indexed: bool


@dataclass(frozen=True)
class ConflictStays(Left):
    path: str
    # The manifest that is in conflict too, or the git crate that each side moved.
    kind: Literal["manifest", "commit", "unreadable"]
    subject: str
