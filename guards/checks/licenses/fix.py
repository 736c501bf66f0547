"""`guards licenses --fix`, and the part of it that follows a command which moves crates."""

from collections.abc import Collection

from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.loading import load_inventory
from guards.checks.licenses.row_changes import RowChanges
from guards.checks.licenses.usage import Usage
from guards.edit.fix_run import FixRun
from guards.errors import Unreadable
from guards.fix_result import FixResult
from guards.fix_result.left import CannotRead, SparseCheckout


def fix(run: FixRun) -> FixResult:
    """Adds the missing rows, updates the outdated, and prunes the unused."""
    (section,) = run.config.entries(LicensesEntry)
    usage = Usage(run.model, section)
    loaded = load_inventory(usage, section)
    if isinstance(loaded, Unreadable):
        return FixResult(left=[CannotRead(loaded)])
    result, rows = FixResult(), RowChanges(run, loaded.inventory, usage)
    rows.add_missing()
    if section.check_versions:
        rows.update_outdated(prune=run.prune)
    if run.prune and run.model.left_out:
        result.add(SparseCheckout(tuple(run.model.left_out)))
    elif run.prune:
        rows.remove_unused()
    return result.add(rows.stage(is_new=not loaded.exists))


def update_rows(run: FixRun, crates: Collection[str]) -> FixResult:
    """Makes the rows of these crates state what the staged locks hold. No other row changes."""
    sections = run.config.entries(LicensesEntry)
    # A dry run has moved no lock.
    if not sections or run.dry_run:
        return FixResult()
    usage = Usage(run.model, sections[0])
    loaded = load_inventory(usage, sections[0])
    if isinstance(loaded, Unreadable):
        return FixResult(left=[CannotRead(loaded)])
    if not loaded.exists:
        return FixResult()
    rows = RowChanges(run, loaded.inventory, usage, only=crates)
    rows.add_missing()
    rows.update_outdated(prune=False)
    rows.record_arrivals(run.transaction.first_model)
    return rows.stage(is_new=False)
