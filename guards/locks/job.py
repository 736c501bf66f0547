"""What is asked of one lock, and what came of it."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Nodes, Resolution
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Objection, Risk
from guards.locks.targets import Targets

Failure = str | Risk


class Job(NamedTuple):
    workspace: Workspace
    old: Resolution
    # Where a crate that comes in, or must move, should land.
    targets: Targets
    # Registry pins to take. One that the lock cannot take falls back to what it had.
    moves: Nodes = {}
    # Pins that stay even if a move needs them to go.
    frozen: frozenset[Slot] = frozenset()
    # Entries that nothing is tied to any more, so that their dependents may choose afresh.
    released: frozenset[Slot] = frozenset()
    # The commit that a git source is to have. A blank asks for its branch's or tag's present one.
    commits: Mapping[Source, str] = {}
    # Whether the manifests are ahead of the lock on purpose: then sources may change, and other
    # pins give way to the moves.
    follows_manifests: bool = False
    # Whether the user spelled the moves out. Then the filter yields where they leave no choice.
    is_stated: bool = False
    # Pins that no move may push up, as the group cannot follow; and that none may push down.
    capped: Collection[Slot] = ()
    is_upward: bool = False
    # Whether the lock is known to be corrupt, and cargo is to repair it.
    repairs: bool = False
    # What cargo made of the workspace on its own. It may save a call.
    offered: "Settled | None" = None


class Settled(NamedTuple):
    resolution: Resolution
    # The lock as cargo wrote it, perhaps for a workspace with the same fingerprint.
    written: bytes = b""
    objections: Mapping[Slot, Objection] = {}
    # Cargo's error, or the risk that no resolution avoids. `resolution` is then the old one.
    error: Failure = ""
