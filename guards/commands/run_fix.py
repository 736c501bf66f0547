"""A fixing command from start to end: lock, recover, work, check, write."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from guards.cargo.lock_diff import LockDiff, diff_locks
from guards.cargo.resolution import node_of
from guards.commands.new_errors import without_new_errors
from guards.commands.project import load_config
from guards.edit.fix_run import FixRun
from guards.edit.repository_lock import exclusive
from guards.edit.signals import stops_as_interrupts
from guards.edit.transaction import Transaction
from guards.edit.writing import Recovery, recover
from guards.errors import CannotRun
from guards.fix_result import FixReport, FixResult, Mode, Note
from guards.fix_result.done import AllOrNothing, NoDatabase, NoIndexFacts, RiskTaken
from guards.fix_result.left import (
    CannotRead,
    ChangedMeanwhile,
    NotAccepted,
    Refused,
    Risk,
    SparseCheckout,
    Unresolved,
)
from guards.releases.advisories import find_database
from guards.releases.advisory_diff import diff_advisories
from guards.releases.index import Index
from guards.releases.release_filter import ReleaseFilter
from guards.repo.recovery_record import read_record
from guards.repo.worktree import WorkingTree
from guards.toolchain.runner import CargoOptions, CargoRunner, Progress

# With `--atomic`, any of these means that nothing is written.
_NOT_RESOLVED = Unresolved | Refused | NotAccepted | CannotRead | SparseCheckout | ChangedMeanwhile


class FixOptions(NamedTuple):
    root: Path
    config_file: Path | None
    cargo: CargoOptions
    mode: Mode = "write"
    prune: bool = False
    force: bool = False
    atomic: bool = False
    # Whether the other files are still written when someone has edited one meanwhile.
    are_files_independent: bool = False
    chooses_edits: bool = False


def run_fix(
    work: Callable[[FixRun], FixResult],
    options: FixOptions,
    progress: Progress,
    on_recovery: Callable[[Recovery], None],
) -> FixReport:
    with ExitStack() as stack:
        stack.enter_context(stops_as_interrupts())
        if options.mode != "dry-run":
            stack.enter_context(exclusive(options.root))
        disk = _recovered(options, on_recovery)
        cargo = stack.enter_context(closing(CargoRunner(options.root, options.cargo, progress)))
        run = _start(disk, cargo, options)
        transaction = run.transaction
        result = without_new_errors(run, work)

        if options.are_files_independent:
            edited = transaction.changed_on_disk()
            transaction.unstage(edited)
            result.add(*map(ChangedMeanwhile, edited))
        if options.atomic and any(isinstance(item, _NOT_RESOLVED) for item in result.left):
            transaction.unstage(transaction.changes)
            result = FixResult([], [AllOrNothing("atomic")], result.left)
        diff = diff_locks(transaction.first_model.locks_by_path, transaction.model.locks_by_path)
        result.add(*_what_the_filter_saw(run, diff))
        advisories = diff_advisories(diff, run.releases.database)
        if options.mode == "write":
            transaction.commit()
        return FixReport(result, transaction.changes, diff, advisories, cargo.calls, options.mode)


def _recovered(options: FixOptions, on_recovery: Callable[[Recovery], None]) -> WorkingTree:
    disk = WorkingTree(options.root)
    if options.mode == "write":
        on_recovery(recovery := recover(disk))
        return WorkingTree(options.root) if recovery.restored else disk
    if options.mode == "preview" and read_record(disk):
        raise CannotRun("a killed fix must be undone first, which a preview cannot do: run a fix")
    return disk


def _start(disk: WorkingTree, cargo: CargoRunner, options: FixOptions) -> FixRun:
    config = load_config(disk, options.config_file)
    transaction = Transaction(disk, config.exclude)
    model, is_dry = transaction.first_model, options.mode == "dry-run"
    index = Index(model, None if is_dry else cargo)
    min_age = config.top.releases.min_age_days
    releases = ReleaseFilter(model, index, find_database(), min_age, is_lifted=options.force)
    return FixRun(
        config, transaction, cargo, releases, is_dry, options.prune, options.chooses_edits
    )


def _what_the_filter_saw(run: FixRun, diff: LockDiff) -> Iterator[Note]:
    """Read from the result itself, so that no way of choosing a release goes unreported."""
    owners = {lock.path: workspace for workspace, lock in run.model.live_locks.items()}
    releases = run.releases
    taken: dict[Risk, list[str]] = {}
    unknown = set()
    new = [
        (change.after, path)
        for change in diff.changes
        if change.after and change.after.is_registry and change.kind not in ("edges", "checksum")
        for path in change.locks
    ]
    for package, path in dict.fromkeys(new):
        node = node_of(package, diff.after[path])
        for risk in releases.risks(owners[path], node):
            taken.setdefault(risk, []).append(path)
        if not releases.index.release(owners[path], node):
            unknown.add(package.name)
    yield from (RiskTaken(risk, sorted(set(paths))) for risk, paths in taken.items())
    if new and (unknown or releases.index.errors):
        yield NoIndexFacts(sorted(unknown), next(iter(releases.index.errors), ""))
    if new and not releases.database:
        yield NoDatabase()
