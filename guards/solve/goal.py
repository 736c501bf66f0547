"""What a fix asks of the solver: floors and preferences for the locks that must agree."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Nodes, Resolution
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.releases.advisories import Advisory


class Target(NamedTuple):
    """A release that takes the place of a lock's own pin as the floor. It may be a lower one."""

    node: Node
    # For a `required` release, other pins go down if they must.
    rule: Literal["at-least", "exactly", "required"] = "at-least"


class LockGoal(NamedTuple):
    workspace: Workspace
    # Each pin is a floor, and is preferred to any other release.
    start: Resolution
    # `move`: written if a pin moves. `watch`: never written, but the targets must suit it.
    # `refresh`: the manifests are ahead of it on purpose. `repair`: so too, and it may be corrupt.
    role: Literal["move", "watch", "refresh", "repair"] = "move"
    targets: Mapping[Slot, Target] = {}
    # The pins that are not preferred, so that they go as high as they can.
    newest: Collection[Slot] = frozenset()
    # The advisories that the lock is to be rid of.
    advisories: Mapping[Slot, Sequence[Advisory]] = {}
    # The commit that a git source is to have. A blank asks for its branch's or tag's present one.
    commits: Mapping[Source, str] = {}

    @property
    def follows_manifests(self) -> bool:
        return self.role in ("refresh", "repair")


class PinsInUse(NamedTuple):
    # What a group's locks hold, lowest first, less the pins that an [[allow]] excuses.
    held: Mapping[Slot, Sequence[Node]]
    # Where a crate lands that a lock does not hold yet.
    preferred: Nodes

    def commit(self, source: Source | None) -> str:
        return next((n.commit for n in self.preferred.values() if n.slot.source == source), "")


class Goal(NamedTuple):
    locks: Sequence[LockGoal]
    in_use: PinsInUse
    # Whether every pin is `newest`. Cargo then chooses among upgrades that exclude each other.
    bumps_all: bool = False
    # Whether the user has spelled the move out, so that the filter yields to what it requires.
    is_stated: bool = False
    # For the report: where a target is not the one that a person would expect, and why.
    remarks: Sequence[str] = ()
