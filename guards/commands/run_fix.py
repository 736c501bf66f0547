"""A fixing command from start to end: lock, recover, work, check, write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from guards.cargo.lock import Lock
from guards.cargo.lock_diff import LockDiff, diff_locks
from guards.cargo.resolution import node_of
from guards.cargo.toolchain_file import rust_numbers
from guards.cargo.workspace import Workspace
from guards.checks.guard import select
from guards.commands.builds import without_broken_builds
from guards.commands.new_errors import without_new_errors
from guards.commands.project import load_config
from guards.edit.fix_run import FixRun
from guards.edit.repository_lock import exclusive
from guards.edit.signals import stops_as_interrupts
from guards.edit.transaction import Transaction
from guards.edit.writing import Recovery, recover
from guards.errors import CannotRun
from guards.fix_result import FixReport, Mode, Note
from guards.releases.advisories import HARMFUL, NO_DATABASE, diff_advisories, find_database
from guards.releases.index import Index
from guards.releases.release_filter import ReleaseFilter, Risk
from guards.repo.recovery_record import read_record
from guards.repo.worktree import WorkingTree
from guards.toolchain.builder import Builder
from guards.toolchain.cargo_errors import root_cause
from guards.toolchain.compiler import Compilers
from guards.toolchain.runner import CargoOptions, CargoRunner, Progress
from guards.words import count, in_locks, some_of

_MAX_NAMED = 5
# With `--atomic`, any of these means that nothing is written.
_NOT_RESOLVED = {
    "unresolved",
    "refused",
    "breaks-build",
    "not-accepted",
    "cannot-read",
    "sparse-checkout",
    "changed-meanwhile",
}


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
    # The guards that `--fix` was given.
    guards: Sequence[str] | None = None
    # None leaves it to the config.
    build: bool | None = None
    is_upgrade: bool = False


def run_fix(
    work: Callable[[FixRun], list[Note]],
    options: FixOptions,
    progress: Progress,
    build_progress: Callable[[str], None],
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
        if _should_build(run, options):
            builder = Builder(transaction.tree, cargo, run.config.top.build, build_progress)
            run = replace(run, builder=builder)
            checked = partial(without_new_errors, run, work)
            notes = without_broken_builds(run, builder, checked, partial(work, run))
        else:
            notes = without_new_errors(run, work)

        if options.are_files_independent:
            edited = transaction.changed_on_disk()
            transaction.unstage(edited)
            notes += map(_changed_meanwhile, edited)
        if options.atomic and any(note.kind in _NOT_RESOLVED for note in notes):
            transaction.unstage(transaction.changes)
            nothing = "nothing was written; without `--atomic`, the other workspaces are"
            notes = [Note("remark", nothing), *(note for note in notes if note.is_left)]
        before = transaction.first_model.locks_by_path
        diff = diff_locks(before, transaction.model.locks_by_path)
        notes += (Note("remark", line) for line in _remarks_on_new_releases(run, diff))
        advisories = diff_advisories(diff, run.releases.database)
        if options.mode == "write":
            transaction.commit()
        notes += (
            Note("done", f"would create {path}") for path in sorted(run.planned.keys() - before)
        )
        planned = diff_locks(
            {path: before[path] for path in run.planned.keys() & before}, run.planned
        )
        moves = [change for change in planned.changes if change.kind in ("upgraded", "downgraded")]
        return FixReport(
            notes,
            transaction.changes,
            diff,
            moves,
            advisories,
            options.mode,
            run.builder is not None or options.is_upgrade,
            options.is_upgrade,
        )


@contextmanager
def read_only_run(options: FixOptions) -> Iterator[FixRun]:
    """Provides a run for a command that reads the index and writes nothing."""
    cargo = CargoRunner(options.root, options.cargo, lambda *_: None, is_fix=False)
    with stops_as_interrupts(), closing(cargo):
        yield _start(WorkingTree(options.root), cargo, options)


def _should_build(run: FixRun, options: FixOptions) -> bool:
    is_configured = "build" in run.config.top.written
    if run.dry_run or not (is_configured if options.build is None else options.build):
        return False
    if is_configured:
        manifests = [workspace.manifest.path for workspace in run.model.workspaces]
        _, findings = select(run.config.top.build, "paths", manifests, "workspace")
        for finding in findings:
            raise CannotRun(f"{run.config.path}:{finding.locations[0].line}: {finding.message}")
    return True


def _changed_meanwhile(path: str) -> Note:
    message = f"{path} changed while the fix ran, and is left as it is now"
    return Note("changed-meanwhile", message, (path,), help="run the command again")


def _recovered(options: FixOptions, on_recovery: Callable[[Recovery], None]) -> WorkingTree:
    disk = WorkingTree(options.root)
    if options.mode == "write":
        on_recovery(recovery := recover(disk))
        return WorkingTree(options.root) if recovery.restored else disk
    if options.mode == "preview" and read_record(disk):
        raise CannotRun("a killed fix must be undone first, which a preview cannot do: run a fix")
    return disk


def _start(disk: WorkingTree, cargo: CargoRunner, options: FixOptions) -> FixRun:
    config = load_config(disk, options.config_file, options.guards)
    transaction = Transaction(disk, config.exclude)
    model, is_dry = transaction.first_model, options.mode == "dry-run"
    index = Index(model, None if is_dry else cargo)
    policy = config.top.releases
    compilers = Compilers(model, policy.rust_version, may_run_rustc=not is_dry)
    releases = ReleaseFilter(
        model, index, find_database(), compilers, policy.min_age_days, is_forced=options.force
    )
    return FixRun(
        config, transaction, cargo, releases, options.mode, options.prune, options.chooses_edits
    )


def _remarks_on_new_releases(run: FixRun, diff: LockDiff) -> Iterator[str]:
    """Yields warnings about the releases that the fix brought in.

    They are derived from the final diff, so that they cover every way of choosing a release.
    """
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
    yield from _risks_taken(taken)
    yield from _higher_rust(
        run, diff, {path: owners[path] for _, path in new if path in diff.before}
    )
    for error in releases.index.errors[:1]:
        missed = "a yank, a release or a stale lock may be missed"
        yield f"warning: the index could not be updated, so {missed}: {root_cause(error)}"
    if unknown:
        unchecked = "yanks, `rust-version` and age were not checked"
        yield f"warning: {unchecked} for {some_of(sorted(unknown))}: no index here lists them"
    if new:
        yield from _state_of_database(run)


def _risks_taken(locks: Mapping[Risk, list[str]]) -> Iterator[str]:
    """Yields one warning for each kind of risk, and one for each release with advisories."""
    alike: dict[tuple[str, str], list[Risk]] = {}
    for risk in locks:
        release = f"{risk.crate} {risk.version}" if risk.kind in HARMFUL else ""
        alike.setdefault((risk.kind, release), []).append(risk)
    for (kind, release), risks in alike.items():
        if kind == "rust-version":
            risks.sort(key=lambda risk: rust_numbers(risk.predicate), reverse=True)
        first, *rest = risks
        others = {f"{r.crate} {r.version}": None for r in rest if r[1:3] != first[1:3]}
        more = f"; likewise {some_of(others, _MAX_NAMED)}" if others else ""
        more = f", by {len(rest)} more too" if release and rest else more
        where = in_locks(sorted({path for risk in risks for path in locks[risk]}))
        yield f"warning: {first}{more}; taken in {where}"


def _higher_rust(run: FixRun, diff: LockDiff, owners: dict[str, Workspace]) -> Iterator[str]:
    """Reports a rise in the highest MSRV of a lock, as CI may use an older Rust than is stated."""

    def highest_need(lock: Lock) -> tuple[str, str]:
        needs = ((run.releases.rust_needed_by(owners[lock.path], p), p.name) for p in lock.packages)
        return max(needs, key=lambda need: rust_numbers(need[0]), default=("", ""))

    needs = {
        path: (highest_need(diff.before[path]), highest_need(diff.after[path])) for path in owners
    }
    risen = [p for p, (old, new) in needs.items() if rust_numbers(new[0]) > rust_numbers(old[0])]
    if risen:
        (old, _), (new, crate) = max((needs[p] for p in risen), key=lambda n: rust_numbers(n[1][0]))
        rise = f"from {old} to {new}" if old else f"to {new}"
        where = risen[0] if len(risen) == 1 else f"{count(len(risen), 'lock')}, at most"
        yield f"the highest Rust version that a pin needs rises in {where} {rise}, for {crate}"


def _state_of_database(run: FixRun) -> Iterator[str]:
    from guards.checks.advisories import MAX_AGE_DAYS, AdvisoriesEntry

    database = run.releases.database
    if database is None:
        yield NO_DATABASE
        return
    limit = next((s.max_age_days for s in run.config.entries(AdvisoriesEntry)), MAX_AGE_DAYS)
    if said := database.older_than(limit):
        yield f"warning: {said}, so an advisory may be missed; `guards fetch` updates it"
