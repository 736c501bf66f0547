"""What is asked of one lock, and what came of it."""

from collections.abc import Mapping
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Nodes, Resolution
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Objection
from guards.locks.targets import Targets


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


class Settled(NamedTuple):
    resolution: Resolution
    # The lock as cargo wrote it, perhaps for a workspace with the same fingerprint.
    written: bytes = b""
    objections: Mapping[Slot, Objection] = {}
    # Set if cargo cannot resolve the workspace. `resolution` is then the old one.
    error: str = ""
