"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Iterable, Iterator, Mapping

from guards.cargo.lock import Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.commands.follow_up import carry_copies, update_inventory
from guards.commands.lock_state import unread_files
from guards.commands.moves import next_step
from guards.commands.repin_leftovers import leftovers
from guards.commands.repin_manifests import Ranges, rewrite_manifests
from guards.commands.repin_request import RepinRequest, destinations, is_in, spelled_out
from guards.edit.fix_run import FixRun
from guards.fix_result import Note, left_in
from guards.policy.pin_locks import LOCK_CODE, Destination
from guards.policy.pin_moves import second_names
from guards.solve.left import unresolved
from guards.solve.relock import (
    Moving,
    choose_versions,
    is_open,
    reads_any_of,
    relock,
    relocked,
    would_relock,
)
from guards.words import count, some_of


def repin(run: FixRun, request: RepinRequest, *, keep_going: bool) -> list[Note]:
    before = run.model
    request = spelled_out(before, request)
    moving = destinations(before, run.config, request)
    if not run.dry_run:
        run.cargo.require()
    take_back = run.transaction.checkpoint()
    notes = unread_files(run)
    staying = [d for crate, to in moving.items() for d in second_names(before, crate, to.pin)]
    # A second name moves if its range is named, unless it would then be its twin's double.
    staying = [
        d for d in staying if d.crate not in request.ranges or _has_twin(before, d, moving[d.crate])
    ]

    def rewrite(is_final: bool) -> tuple[list[Note], set[str], Moving]:
        rewritten = []
        if not request.precise:
            rewritten += rewrite_manifests(run, moving, request.ranges, staying, is_final=is_final)
        edited = set(run.transaction.changes)
        rewritten += carry_copies(run)
        return rewritten, edited, _workspaces_to_relock(run, moving, request.ranges, edited)

    if not run.dry_run and any(map(is_open, moving.values())):
        # An exact requirement needs the version, which only cargo can tell.
        moving |= choose_versions(run, moving, rewrite(is_final=False)[2], request.ranges)
        take_back()
    rewritten, edited, by_lock = rewrite(is_final=True)
    notes += rewritten
    if run.dry_run:
        notes += would_relock("repin", [workspace.lock_path for workspace in by_lock])
        return [*notes, *_outcome(run, request, moving, has_failed=bool(left_in(notes)))]
    if keep_going or not left_in(notes):
        failures = relock(run, by_lock, is_stated=True)
        notes += unresolved(failures, "left stale" if keep_going else "the repin cannot finish")
        failed = {workspace for workspace, _ in failures}
        settled = {w.folder: here for w, here in by_lock.items() if w not in failed}
        notes += leftovers(run, before, settled, staying, request.ranges)
        notes += relocked(run, "repin", before)
    if left_in(notes) and not keep_going:
        take_back()
        nothing = Note("remark", "nothing was written; `--keep-going` writes all that can be moved")
        return [nothing, *(note for note in notes if note.kind != "done")]
    lockless = (w for w in run.model.workspaces if w not in run.model.live_locks)
    if untried := [str(w) for w in lockless if reads_any_of(run.model, w, edited)]:
        message = f"cargo has not tried the pin where there is no lock: {some_of(untried)}"
        notes.insert(0, Note("remark", message))
    notes += [*update_inventory(run), *next_step(run, moving)]
    return [*_outcome(run, request, moving, has_failed=bool(left_in(notes))), *notes]


def _has_twin(model: Model, declaration: Declaration, to: Destination) -> bool:
    lowest = to.pin.requirement.lower_bound if to.pin.requirement else None
    others = (d for d in model.pinning(declaration.crate) if d.key != declaration.key)
    beside = (d.pin for d in others if d.path == declaration.path and d.pin)
    return lowest is not None and any(is_in([lowest.range], pin) for pin in beside)


def _outcome(
    run: FixRun, request: RepinRequest, moving: Mapping[str, Destination], *, has_failed: bool
) -> Iterator[Note]:
    files = run.transaction.changes
    if not files:
        reason = "" if has_failed else f": {some_of(moving)} already had that pin"
        yield Note("remark", f"nothing moved{reason}")
        return
    if along := [crate for crate in moving if crate not in request.names]:
        shared = "moved along, to keep the pin that they share"
        yield Note("remark", f"{some_of(along, len(along))} {shared}")
    extent = f"{count(len(files), 'file')}, {count(run.cargo.calls, 'cargo call')}"
    yield Note("remark", f"{run.did('repin', 'repinned')} {some_of(moving, len(moving))}: {extent}")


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
