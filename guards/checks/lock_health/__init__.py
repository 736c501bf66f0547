"""`lock-health`: each lock is there, fits its manifests, and pins what it takes from git."""

from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table
from guards.config.shape import PatternList
from guards.finding import Code


class LockHealthEntry(Section):
    table = "lock-health"

    require_locks = Key(PatternList(may_be_empty=True), "the workspaces that must have a lock", [])


GUARD = Guard(
    "lock-health",
    "Each lock fits its manifests and pins what it takes from git.",
    Table(LockHealthEntry),
    (
        Code(
            "lock-health/stale",
            "The lock no longer fits the manifests, so `cargo build --locked` fails.",
            "An in-tree crate gains a dependency, and a hundred examples use that crate by path.",
            "`guards --fix` refreshes the locks, moving as little as it can.",
        ),
        Code(
            "lock-health/corrupt",
            "An edge of the lock names no one entry, or it has two pins where cargo takes one.",
            "A merge kept one side's dependency on `log`, and the other's removal of its entry.",
            "`guards --fix` has cargo repair it; `guards repin --precise` picks a commit.",
        ),
        Code(
            "lock-health/manifest",
            "A member or path crate is not as a manifest says, so cargo fails whatever the lock.",
            "A crate's folder was deleted or renamed, and `members` or a `path` still names it.",
            "Correct the manifest, then `guards --fix`.",
        ),
        Code(
            "lock-health/missing",
            "A workspace in `require-locks` has no lock.",
            "A new example is committed without its Cargo.lock.",
            "`guards --fix` creates one, on the versions of its group.",
        ),
        Code(
            "lock-health/unpinned-git",
            "A git package is locked with no commit, or at one that contradicts its `rev`.",
            '`source = "git+https://example.com/k?branch=main"`, with no `#commit`.',
            "`guards --fix` adds the commit; `guards repin CRATE --rev REV` fixes a contradiction.",
        ),
        Code(
            "lock-health/leftover",
            "The lock has an in-tree crate that is gone. Cargo drops it, unless given `--locked`.",
            "A member was deleted, and now every `cargo build` leaves Cargo.lock modified.",
            "`guards --fix` drops the entry.",
            "warning",
        ),
        Code(
            "lock-health/orphan",
            "Cargo never reads this lock: it has no manifest, or lies in a member's folder.",
            "A crate joined the root workspace and kept its old Cargo.lock.",
            "Delete the lock, unless another build tool, such as Bazel, reads it.",
            "warning",
        ),
    ),
)
