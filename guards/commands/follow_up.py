"""What follows a command that moves crates: the copies of their pins, and their inventory rows."""

from guards.cargo.lock_diff import diff_locks
from guards.checks.registry import GUARDS
from guards.checks.text_fix import apply_edits
from guards.edit.fix_run import FixRun
from guards.finding import Finding
from guards.fix_result import Note


def carry_copies(run: FixRun) -> list[Note]:
    """Rewrites the copies of each value that the staged changes have moved."""
    if not (run.config.has("pin-copies") and run.transaction.changes):
        return []

    def key(finding: Finding) -> tuple[str, str, str]:
        return finding.code, finding.subject, finding.expected.value if finding.expected else ""

    check = GUARDS["pin-copies"].check
    known = set(map(key, check(run.transaction.first_model, run.config).findings))
    return apply_edits(run, "pin-copies", check, lambda finding: key(finding) not in known)


def update_inventory(run: FixRun) -> list[Note]:
    """A row that cannot be written now is no reason to undo the move."""
    if not run.config.has("licenses"):
        return []
    from guards.checks.licenses.fix import update_rows

    diff = diff_locks(run.transaction.first_model.locks_by_path, run.model.locks_by_path)
    notes = update_rows(run, {change.name for change in diff.changes if change.kind != "edges"})
    return [note.as_warning() if note.is_left else note for note in notes]
