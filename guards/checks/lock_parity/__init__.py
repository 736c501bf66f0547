"""`lock-parity`: the locks of a group hold each crate at one version, from the same sources."""

from guards.checks.guard import Guard
from guards.config.section import Table
from guards.config.shape import ListOf
from guards.finding import Code
from guards.policy.lock_groups import DRIFT, LockParityEntry

GUARD = Guard(
    "lock-parity",
    "The locks of a group hold each crate at one version and source.",
    ListOf(Table(LockParityEntry)),
    (
        Code(
            DRIFT,
            "One source's crate is held at several compatible versions, or at several commits.",
            "104 locks hold syn 2.0.117 and 66 hold 2.0.119, so CI builds both.",
            "`guards --align`, or `guards repin CRATE --precise COMMIT` for a git source.",
        ),
        Code(
            "lock-parity/source",
            "Two locks that hold a crate take it from different sets of sources.",
            "One example takes sha2 0.10 from a git fork, and the rest from crates.io.",
            "Give the workspaces the same dependency or [patch]; `guards repin` moves a pin.",
        ),
        Code(
            "lock-parity/checksum",
            "Two locks give one release of a crate different checksums.",
            "A version was edited by hand, and the old checksum stayed.",
            "Find out how the odd lock came by it, and restore that lock from git.",
        ),
        Code(
            "lock-parity/duplicate-local",
            "Two folders hold local crates of one name and version, and share a target folder.",
            "Two examples each have their own `helper` 0.1.0.",
            "Rename one, or change its version.",
        ),
    ),
)
