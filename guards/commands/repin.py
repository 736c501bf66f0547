"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Mapping

from guards.cargo.lock import Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.checks.pin_copies import PinCopiesEntry
from guards.checks.registry import GUARDS
from guards.checks.text_fix import apply_edits
from guards.commands.lock_state import unread_files
from guards.commands.repin_request import RepinRequest, destinations
from guards.edit.fix_run import FixRun
from guards.finding import Location
from guards.fix_result import FixResult
from guards.fix_result.done import (
    AllOrNothing,
    AllowedToDiffer,
    NotTried,
    Repinned,
    Rewrote,
    SecondName,
    WouldRelock,
)
from guards.fix_result.left import BehindSymlink
from guards.locks.batch import relocked, unresolved
from guards.locks.offers import offer
from guards.locks.relock import Holdout, Moving, holdouts, old_copies, reads_any_of, relock
from guards.locks.scheduler import Scheduler
from guards.locks.targets import Targets
from guards.policy.pin_groups import OVERRIDE_KINDS
from guards.policy.pin_locks import LOCK_CODE, Destination
from guards.policy.pin_moves import edits_towards, is_own_folder, second_names
from guards.repo import paths

_DECLARATION_CODES = ("shared-pins/source", "shared-pins/version")


def repin(run: FixRun, request: RepinRequest, *, keep_going: bool) -> FixResult:
    before = run.model
    moving = destinations(before, run.config, request)
    if not run.dry_run:
        run.cargo.require()
    take_back = run.transaction.checkpoint()
    result = unread_files(run)
    staying = [d for crate, to in moving.items() for d in second_names(before, crate, to.pin)]
    if not request.precise:
        result.add(_rewrite_manifests(run, moving, staying))
    edited = set(run.transaction.changes)
    result.add(_carry_copies(run, moving))
    by_lock = _workspaces_to_relock(run, moving, edited)
    if run.dry_run:
        return result.add(WouldRelock("repin", [workspace.lock_path for workspace in by_lock]))
    if keep_going or not result.left:
        by_lock = _with_versions(run, moving, by_lock)
        errors = relock(run, by_lock)
        result.add(*unresolved(errors, "stale" if keep_going else "stopped"))
        settled = {w.folder: here for w, here in by_lock.items() if w not in errors}
        result.add(*old_copies(_left_behind(before, run.model, settled, staying)))
        result.add(relocked("repin", before, run.model))
    if result.left and not keep_going:
        take_back()
        return FixResult([], [AllOrNothing("repin"), *result.notes], result.left)
    lockless = (w for w in run.model.workspaces if w not in run.model.live_locks)
    not_tried = [str(w) for w in lockless if reads_any_of(run.model, w, edited)]
    result.notes[:0] = Repinned(list(moving)), NotTried(not_tried)
    return result


def _rewrite_manifests(
    run: FixRun, moving: Mapping[str, Destination], staying: list[Declaration]
) -> FixResult:
    model, result = run.model, FixResult()
    places: list[Location] = []
    for crate, destination in moving.items():
        for declaration in model.pinning(crate):
            if not _must_change(model, declaration, destination.pin):
                continue
            place = declaration.location(edits=edits_towards(model, declaration, destination.pin))
            if any(run.config.is_allowed(code, crate, place.path) for code in _DECLARATION_CODES):
                result.add(AllowedToDiffer(place))
            elif declaration in staying:
                result.add(SecondName(place, declaration.key, crate))
            else:
                places.append(place)
    taken = run.transaction.stage_edits(places)
    linked = sorted({at.path for at in places} - {at.path for at in taken})
    return result.add(Rewrote("repin", "pin", taken), *map(BehindSymlink, linked))


def _must_change(model: Model, declaration: Declaration, pin: Pin) -> bool:
    old = declaration.pin
    if old is None or old.agrees_with(pin) or is_own_folder(declaration):
        return False
    if old.form != "registry" or pin.form == "registry" or declaration.kind in OVERRIDE_KINDS:
        return True
    # Where a [patch] carries the pin, the requirement under it stays.
    manifest = model.manifest(paths.parent(declaration.path))
    workspace = model.workspace_of(manifest) if manifest else None
    return not (workspace and any(o.crate == declaration.crate for o in workspace.overrides))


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
    run: FixRun, moving: Mapping[str, Destination], edited: set[str]
) -> Moving:
    model, config = run.model, run.config
    by_lock = {}
    for workspace, lock in model.live_locks.items():
        here = {c: d for c, d in moving.items() if not config.is_allowed(LOCK_CODE, c, lock.path)}
        is_held = any(package.name in here for package in (*lock.packages, *lock.unused_patches))
        if is_held or (edited and reads_any_of(model, workspace, edited)):
            by_lock[workspace] = here
    return by_lock


def _with_versions(run: FixRun, moving: Mapping[str, Destination], by_lock: Moving) -> Moving:
    """A requirement such as `0.3` leaves the version open: all get the newest that all can take."""
    pins = {c: to.pin for c, to in moving.items() if to.pin.form == "registry" and not to.version}
    if not pins:
        return by_lock
    model = run.model
    held = {w: [p for c in pins for p in model.live_locks[w].named(c)] for w in by_lock}
    scheduler = Scheduler(model, run.cargo)
    answers = scheduler.run({w: offer(model, w, {p.slot for p in held[w]}) for w in held})
    offered = {w: answer.resolution for w, answer in answers.items()}
    locked = {w: resolution_of(model.live_locks[w]) for w in held}

    def copies(crate: str, resolutions: Mapping[Workspace, Resolution]) -> list[Node]:
        nodes = (n for w, r in resolutions.items() if crate in by_lock[w] for n in r.nodes.values())
        return [
            n for n in nodes if n.name == crate and n.is_registry and pins[crate].accepts(n.version)
        ]

    chosen = {
        crate: Destination(pin, Targets().newest_for_all(newest, copies(crate, locked)).version)
        for crate, pin in pins.items()
        if (newest := copies(crate, offered))
    }
    return {w: {c: chosen.get(c, to) for c, to in here.items()} for w, here in by_lock.items()}


def _left_behind(
    before: Model,
    after: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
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
