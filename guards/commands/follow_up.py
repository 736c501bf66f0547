"""The steps that pin-moving commands share: updating dependent files, and the closing notes."""

from collections.abc import Iterator, Sequence

from guards.cargo.lock_diff import diff_locks
from guards.cargo.workspace import LOCK, MANIFEST
from guards.checks.registry import GUARDS
from guards.checks.text_fix import apply_edits
from guards.edit.fix_run import FixRun
from guards.finding import Finding
from guards.fix_result import Note, cannot_read, sparse_checkout
from guards.policy.lock_groups import LockGroup
from guards.repo import paths
from guards.words import count, some_of


def update_pin_copies(run: FixRun) -> list[Note]:
    """Rewrites the copies of each value that the staged changes have moved."""
    if not (run.config.has("pin-copies") and run.transaction.changes):
        return []

    def key(finding: Finding) -> tuple[str, str, str]:
        return finding.code, finding.subject, finding.expected.value if finding.expected else ""

    check = GUARDS["pin-copies"].check
    known = set(map(key, check(run.transaction.first_model, run.config).findings))
    return apply_edits(run, "pin-copies", check, lambda finding: key(finding) not in known)


def update_inventory(run: FixRun) -> list[Note]:
    """Updates the license inventory. A row that cannot be written is only a warning."""
    if not run.config.has("licenses"):
        return []
    from guards.checks.licenses.fix import update_rows

    diff = diff_locks(run.transaction.first_model.locks_by_path, run.model.locks_by_path)
    notes = update_rows(run, {change.name for change in diff.changes if change.kind != "edges"})
    return [note.as_warning() if note.is_left else note for note in notes]


def unreadable_file_notes(run: FixRun, folders: Sequence[str] = ("",)) -> list[Note]:
    def is_concerned(path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in folders)

    absent = list(filter(is_concerned, run.model.left_out))
    errors = [
        cannot_read(error)
        for path, error in run.model.read_errors.items()
        if paths.base_name(path) in (MANIFEST, LOCK)
        and is_concerned(path)
        and not run.config.is_allowed("files/unreadable", path, path)
    ]
    return [sparse_checkout(absent), *errors] if absent else errors


def were_stale(run: FixRun) -> Iterator[Note]:
    """Names the changed locks that were stale, where more may have moved than was planned."""
    changes = run.transaction.changes
    if not changes:
        return
    found = GUARDS["lock-health"].check(run.transaction.first_model, run.config).findings
    stale = (f for f in run.config.not_allowed(found) if f.code == "lock-health/stale")
    if locks := sorted(changes.keys() & {at.path for f in stale for at in f.locations}):
        yield Note(
            "remark", f"{count(len(locks), 'stale lock')} got refreshed too: {some_of(locks)}"
        )


def outcome(run: FixRun, groups: Sequence[LockGroup], when_idle: str) -> Iterator[Note]:
    before, after = run.transaction.first_model.locks_by_path, run.model.locks_by_path
    changed = run.transaction.changes.keys()
    if changed & before.keys():
        # Each distinct set of third-party packages is one more build in CI.
        compared = {workspace.lock_path for group in groups for workspace in group.workspaces}
        old, new = (
            len({locks[path].third_party for path in compared if path in locks})
            for locks in (before, after)
        )
        gain = f"{count(old, 'distinct resolution')} → {new:,}"
        yield Note("remark", f"{gain}, in {count(run.cargo.calls, 'cargo call')}")
    elif when_idle and not (changed or run.planned):
        yield Note("remark", when_idle)
