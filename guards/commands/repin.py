"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Iterable, Mapping

from guards.cargo.lock import Package
from guards.cargo.lock_diff import diff_locks
from guards.checks.pin_copies import PinCopiesEntry
from guards.checks.registry import GUARDS
from guards.checks.text_fix import apply_edits
from guards.commands.lock_state import unread_files
from guards.commands.repin_leftovers import leftovers
from guards.commands.repin_manifests import Ranges, rewrite_manifests
from guards.commands.repin_request import RepinRequest, destinations
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult
from guards.fix_result.done import (
    AllOrNothing,
    NotTried,
    Repinned,
    Tolerated,
    WouldRelock,
)
from guards.locks.batch import relocked, unresolved
from guards.locks.open_versions import choose_versions, is_open
from guards.locks.relock import Moving, reads_any_of, relock
from guards.policy.pin_locks import LOCK_CODE, Destination
from guards.policy.pin_moves import second_names


def repin(run: FixRun, request: RepinRequest, *, keep_going: bool) -> FixResult:
    before = run.model
    moving = destinations(before, run.config, request)
    if not run.dry_run:
        run.cargo.require()
    take_back = run.transaction.checkpoint()
    result = unread_files(run)
    staying = [d for crate, to in moving.items() for d in second_names(before, crate, to.pin)]
    staying = [d for d in staying if d.crate not in request.ranges]

    def rewrite(is_final: bool) -> tuple[FixResult, set[str], Moving]:
        rewritten = FixResult()
        if not request.precise:
            rewritten.add(
                rewrite_manifests(run, moving, request.ranges, staying, is_final=is_final)
            )
        edited = set(run.transaction.changes)
        rewritten.add(_carry_copies(run, moving))
        return rewritten, edited, _workspaces_to_relock(run, moving, request.ranges, edited)

    if not run.dry_run and any(map(is_open, moving.values())):
        # An exact requirement needs the version, which only cargo can tell.
        moving |= choose_versions(run, moving, rewrite(is_final=False)[2], request.ranges)
        take_back()
    rewritten, edited, by_lock = rewrite(is_final=True)
    result.add(rewritten)
    if run.dry_run:
        result.add(WouldRelock("repin", [workspace.lock_path for workspace in by_lock]))
    elif keep_going or not result.left:
        errors = relock(run, by_lock, is_stated=True)
        result.add(*unresolved(errors, "stale" if keep_going else "stopped"))
        settled = {w.folder: here for w, here in by_lock.items() if w not in errors}
        result.add(leftovers(run, before, settled, staying, request.ranges))
        result.add(relocked("repin", before, run.model))
    along = [crate for crate in moving if crate not in request.names]
    if run.dry_run:
        return result.add(Repinned(list(moving), along))
    if result.left and not keep_going:
        take_back()
        return FixResult([], [AllOrNothing("repin"), *result.notes], result.left)
    lockless = (w for w in run.model.workspaces if w not in run.model.live_locks)
    not_tried = [str(w) for w in lockless if reads_any_of(run.model, w, edited)]
    result.notes[:0] = Repinned(list(moving), along), NotTried(not_tried)
    return result.add(_update_inventory(run))


def _update_inventory(run: FixRun) -> FixResult:
    """A row that cannot be written now is no reason to undo the repin."""
    if not run.config.has("licenses"):
        return FixResult()
    from guards.checks.licenses.fix import update_rows

    diff = diff_locks(run.transaction.first_model.locks_by_path, run.model.locks_by_path)
    rows = update_rows(run, {change.name for change in diff.changes if change.kind != "edges"})
    return FixResult(rows.done, rows.notes).add(*map(Tolerated, rows.left))


def _carry_copies(run: FixRun, moving: Mapping[str, Destination]) -> FixResult:
    names = {
        entry.name
        for entry in run.config.entries(PinCopiesEntry)
        if entry.source and entry.source.shared_pin in moving
    }
    if not names:
        return FixResult()
    check = GUARDS["pin-copies"].check
    return apply_edits(run, "pin-copies", check, lambda finding: finding.subject in names)


def _workspaces_to_relock(
    run: FixRun, moving: Mapping[str, Destination], ranges: Ranges, edited: set[str]
) -> Moving:
    model, config = run.model, run.config
    by_lock = {}
    for workspace, lock in model.live_locks.items():
        here = {c: d for c, d in moving.items() if not config.is_allowed(LOCK_CODE, c, lock.path)}
        held = [p for p in (*lock.packages, *lock.unused_patches) if p.name in moving]
        # Where only a range moves, the manifests say which locks are meant.
        is_meant = any(package.name in here and package.name not in ranges for package in held)
        if is_meant or (held and reads_any_of(model, workspace, edited)):
            by_lock[workspace] = {
                crate: _not_below(to, lock.named(crate)) if crate in ranges else to
                for crate, to in here.items()
            }
    return by_lock


def _not_below(destination: Destination, held: Iterable[Package]) -> Destination:
    pin, version, _ = destination
    fitting = [p.version for p in held if p.is_registry and version and pin.accepts(p.version)]
    return destination._replace(version=max([version, *fitting])) if version else destination
