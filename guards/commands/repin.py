"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Iterable, Mapping

from guards.cargo.lock import Package
from guards.cargo.lock_diff import diff_locks
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.checks.pin_copies import PinCopiesEntry
from guards.checks.registry import GUARDS
from guards.checks.text_fix import apply_edits
from guards.commands.lock_state import unread_files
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
from guards.locks.demands import Demands
from guards.locks.offers import offer
from guards.locks.relock import Holdout, Moving, holdouts, old_copies, reads_any_of, relock
from guards.locks.scheduler import Scheduler
from guards.locks.targets import Targets, newest_for_all
from guards.policy.pin_groups import pin_groups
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

    if not run.dry_run and any(map(_is_open, moving.values())):
        # An exact requirement needs the version, which only cargo can tell.
        moving |= _open_versions(run, moving, rewrite(is_final=False)[2])
        take_back()
    rewritten, edited, by_lock = rewrite(is_final=True)
    result.add(rewritten)
    if run.dry_run:
        result.add(WouldRelock("repin", [workspace.lock_path for workspace in by_lock]))
    elif keep_going or not result.left:
        errors = relock(run, by_lock, is_stated=True)
        result.add(*unresolved(errors, "stale" if keep_going else "stopped"))
        settled = {w.folder: here for w, here in by_lock.items() if w not in errors}
        behind = _left_behind(before, run.model, settled, staying, request.ranges)
        shared = {crate for group in pin_groups(before, run.config) for crate in group.crates}
        kept = [h for h in behind if h.package.name not in shared and _is_a_third_partys(h, before)]
        result.add(
            *map(Tolerated, old_copies(kept)), *old_copies([h for h in behind if h not in kept])
        )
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
        is_held = any(
            package.name in here
            and (package.name not in ranges or here[package.name].pin.accepts(package.version))
            for package in (*lock.packages, *lock.unused_patches)
        )
        # An edit of a pin cannot change a lock that has no copy of the crate.
        has_a_copy = any(p.name in moving for p in (*lock.packages, *lock.unused_patches))
        if is_held or (has_a_copy and reads_any_of(model, workspace, edited)):
            by_lock[workspace] = here
    return by_lock


def _is_open(destination: Destination) -> bool:
    return destination.pin.form == "registry" and not destination.version


def _open_versions(
    run: FixRun, moving: Mapping[str, Destination], by_lock: Moving
) -> dict[str, Destination]:
    """A requirement such as `0.3` leaves the version open: all get the newest that all can take."""
    pins = {c: to.pin for c, to in moving.items() if _is_open(to)}
    model = run.model
    held = {w: [p for c in pins for p in model.live_locks[w].named(c)] for w in by_lock}
    answers = Scheduler(run).run({w: offer(run, w, {p.slot for p in held[w]}) for w in held})
    offered = {w: answer.resolution for w, answer in answers.items()}
    locked = {w: resolution_of(model.live_locks[w]) for w in held}

    def copies(crate: str, resolutions: Mapping[Workspace, Resolution]) -> dict[Workspace, Node]:
        return {
            workspace: node
            for workspace, resolution in resolutions.items()
            for node in resolution.nodes.values()
            if node.name == crate and crate in by_lock[workspace]
            if node.is_registry and pins[crate].accepts(node.version)
        }

    chosen = {}
    for crate, pin in pins.items():
        if offers := copies(crate, offered):
            newest = newest_for_all(offers.values(), copies(crate, locked).values())
            lower = Targets(run.releases).newest_first(offers, newest)
            passing = (
                n for n in lower if pin.accepts(n.version) and _suits(run, offered, n, offers)
            )
            chosen[crate] = Destination(pin, next(passing, newest).version)
    return chosen


def _suits(
    run: FixRun, offered: Mapping[Workspace, Resolution], node: Node, takers: Iterable[Workspace]
) -> bool:
    index = run.releases.index
    return not any(Demands(run.model, w, offered[w].nodes, index).unmet_by(node) for w in takers)


def _is_a_third_partys(holdout: Holdout, before: Model) -> bool:
    """An old range that only third parties still ask for, beside the one that we have moved to."""
    lock, package, destination = holdout
    if not (
        package.is_registry and destination.pin.form == "registry" and before.pinning(package.name)
    ):
        return False
    is_other_range = destination.version is None or destination.version.range != package.slot.range
    return is_other_range and all(dependent.source for dependent in lock.dependents(package))


def _left_behind(
    before: Model,
    after: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
    ranges: Ranges,
) -> list[Holdout]:
    """The copies that should have moved, in the workspaces that cargo has settled."""
    left = []
    # A repin that no manifest and no lock follows has failed, whatever ranges the locks hold.
    accounted_for = {c for here in settled.values() for c in here if before.pinning(c)}
    for workspace, lock in after.live_locks.items():
        here = settled.get(workspace.folder, {})
        for crate, destination in here.items():
            if any(destination.is_reached_by(p, workspace) for p in lock.named(crate)):
                accounted_for.add(crate)
        for holdout in holdouts(workspace, lock, here):
            package = holdout.package
            is_selected = package.slot.range in ranges.get(package.name, [package.slot.range])
            if not (is_selected or holdout.destination.pin.accepts(package.version)):
                continue
            keepers = {d.path for d in staying if _asks_for(d, holdout.package, workspace)}
            if not (keepers and reads_any_of(after, workspace, keepers)):
                left.append(holdout)
    return [h for h in left if h.package.name not in accounted_for or _was_meant(before, h)]


def _asks_for(declaration: Declaration, package: Package, workspace: Workspace) -> bool:
    pin = declaration.pin
    if pin is None or declaration.crate != package.name:
        return False
    return Destination(pin).is_reached_by(package, workspace)


def _was_meant(before: Model, holdout: Holdout) -> bool:
    """A range that only third parties ever asked for, such as an old major, is not ours to move."""
    package, destination = holdout.package, holdout.destination
    if not package.is_registry:
        return True
    pins = [destination.pin, *(d.pin for d in before.pinning(package.name) if d.pin)]
    ranges = {p.version.range for p in holdout.lock.named(package.name) if not p.is_registry}
    return (
        package.slot.range in ranges
        or any(pin.form == "registry" and pin.accepts(package.version) for pin in pins)
        or (destination.version is not None and destination.version.range == package.slot.range)
    )
