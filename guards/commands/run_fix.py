"""A fixing command from start to end: lock, recover, work, write."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from guards.cargo.lock_diff import diff_locks
from guards.commands.project import load_config
from guards.edit.fix_run import FixRun
from guards.edit.repository_lock import exclusive
from guards.edit.signals import stops_as_interrupts
from guards.edit.transaction import Transaction
from guards.edit.writing import Recovery, recover
from guards.fix_result import FixReport, FixResult
from guards.fix_result.left import ChangedMeanwhile
from guards.repo.worktree import WorkingTree
from guards.toolchain.runner import CargoOptions, CargoRunner, Progress


class FixOptions(NamedTuple):
    root: Path
    config_file: Path | None
    cargo: CargoOptions
    dry_run: bool = False
    prune: bool = False
    # Whether the other files are still written when someone has edited one meanwhile.
    are_files_independent: bool = False


def run_fix(
    work: Callable[[FixRun], FixResult],
    options: FixOptions,
    progress: Progress,
    on_recovery: Callable[[Recovery], None],
) -> FixReport:
    with ExitStack() as stack:
        stack.enter_context(stops_as_interrupts())
        disk = WorkingTree(options.root)
        if not options.dry_run:
            stack.enter_context(exclusive(options.root))
            on_recovery(recovery := recover(disk))
            disk = WorkingTree(options.root) if recovery.restored else disk
        config = load_config(disk, options.config_file)
        cargo = stack.enter_context(closing(CargoRunner(options.root, options.cargo, progress)))
        transaction = Transaction(disk, config.exclude)
        result = work(FixRun(config, transaction, cargo, options.dry_run, options.prune))

        if options.are_files_independent:
            edited = transaction.changed_on_disk()
            transaction.unstage(edited)
            result.add(*map(ChangedMeanwhile, edited))
        diff = diff_locks(transaction.first_model.locks_by_path, transaction.model.locks_by_path)
        if not options.dry_run:
            transaction.commit()
        return FixReport(result, transaction.changes, diff, cargo.calls, options.dry_run)
