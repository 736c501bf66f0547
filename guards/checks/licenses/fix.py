"""`guards licenses --fix`, and the part of it that follows a command which moves crates."""

from collections.abc import Collection

from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.loading import load_inventory
from guards.checks.licenses.row_changes import RowChanges
from guards.checks.licenses.stale_rows import checks_versions
from guards.checks.licenses.usage import Usage
from guards.edit.fix_run import FixRun
from guards.errors import Unreadable
from guards.fix_result import Note, cannot_read, sparse_checkout


def fix(run: FixRun) -> list[Note]:
    """Adds the missing rows, updates the outdated, and prunes the unused."""
    (section,) = run.config.entries(LicensesEntry)
    usage = Usage(run.model, section)
    loaded = load_inventory(usage, section)
    if isinstance(loaded, Unreadable):
        return [cannot_read(loaded)]
    rows = RowChanges(run, loaded.inventory, usage)
    rows.add_missing()
    if checks_versions(section, loaded.inventory):
        rows.update_outdated(prune=run.prune)
    if run.prune and run.model.left_out:
        return [sparse_checkout(run.model.left_out), *rows.stage(is_new=not loaded.exists)]
    if run.prune:
        rows.remove_unused()
    return rows.stage(is_new=not loaded.exists)


def update_rows(run: FixRun, crates: Collection[str]) -> list[Note]:
    """Makes the rows of these crates state what the staged locks hold. No other row changes."""
    sections = run.config.entries(LicensesEntry)
    # A dry run has moved no lock.
    if not sections or run.dry_run:
        return []
    usage = Usage(run.model, sections[0])
    loaded = load_inventory(usage, sections[0])
    if isinstance(loaded, Unreadable):
        return [cannot_read(loaded)]
    if not loaded.exists:
        return []
    rows = RowChanges(run, loaded.inventory, usage, only=crates)
    rows.add_missing()
    rows.update_outdated(prune=False)
    rows.record_arrivals(run.transaction.first_model)
    return rows.stage(is_new=False)
