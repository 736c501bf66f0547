"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Mapping, Sequence

from guards.cargo.lock import Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.checks.text_fix import mend_text
from guards.commands.repin_request import RepinRequest, destinations
from guards.commands.unreadable import unreadable_problems
from guards.edit.transaction import Draft, behind_a_symlink
from guards.finding import Location
from guards.locks.batch import failures
from guards.locks.movement import describe_changes, locks_by_path
from guards.locks.offers import common_version, offer
from guards.locks.relock import (
    Holdout,
    Itinerary,
    holdout_problems,
    holdouts,
    reads_any_of,
    relock,
)
from guards.locks.scheduler import Resolver
from guards.policy.pin_groups import OVERRIDE_KINDS
from guards.policy.pin_locks import LOCK_CODE, Destination
from guards.policy.pin_moves import edits_towards, is_own_folder, second_names
from guards.repo import paths
from guards.words import count, some_of

_DECLARATION_CODES = ("shared-pins/source", "shared-pins/version")


def repin(draft: Draft, request: RepinRequest, *, keep_going: bool) -> None:
    before = draft.model
    moving = destinations(before, draft.config, request)
    if not draft.dry_run:
        draft.cargo.require()
    take_back = draft.checkpoint()
    draft.problems += unreadable_problems(draft)
    staying = [d for crate, to in moving.items() for d in second_names(before, crate, to.pin)]
    edited = set() if request.precise else _rewrite_manifests(draft, moving, staying)
    _carry_copies(draft, moving)
    itinerary = _itinerary(draft, moving, edited)
    if draft.dry_run:
        draft.say(f"repin: would have cargo settle {count(len(itinerary), 'lock')}")
        return
    if keep_going or not draft.problems:
        itinerary = _with_versions(draft, moving, itinerary)
        errors = relock(draft, itinerary)
        outcome = "left stale" if keep_going else "the repin cannot finish"
        draft.problems += failures(errors, outcome)
        settled = {w.folder: here for w, here in itinerary.items() if w not in errors}
        draft.problems += holdout_problems(_left_behind(before, draft.model, settled, staying))
        draft.said += describe_changes("repin", locks_by_path(before), locks_by_path(draft.model))
    if draft.problems and not keep_going:
        take_back()
        draft.say("nothing was written; `--keep-going` writes all that can be moved")
    elif not draft.changes:
        reason = "" if draft.problems else f": {some_of(moving)} already had that pin"
        draft.say(f"nothing moved{reason}")
    else:
        calls = count(draft.cargo.calls, "cargo call")
        draft.say(f"repinned {some_of(moving, 8)}: {count(len(draft.changes), 'file')}, {calls}")
        model = draft.model
        lockless = (w for w in model.workspaces if w not in model.live_locks)
        if unseen := [str(w) for w in lockless if reads_any_of(model, w, edited)]:
            draft.say(f"cargo has not tried the pin where there is no lock: {some_of(unseen)}")


def _rewrite_manifests(
    draft: Draft, moving: Mapping[str, Destination], staying: list[Declaration]
) -> set[str]:
    model = draft.model
    places: list[Location] = []
    for crate, (pin, _, _) in moving.items():
        for declaration in model.pinning(crate):
            if not _must_change(model, declaration, pin):
                continue
            place = declaration.location(edits=edits_towards(model, declaration, pin))
            left_alone = f"{place.path}:{place.line} is left alone"
            if any(draft.config.is_allowed(code, crate, place.path) for code in _DECLARATION_CODES):
                draft.closing.append(f"{left_alone}: it is allowed to differ")
            elif declaration in staying:
                draft.closing.append(f"{left_alone}: `{declaration.key}` is a second {crate}")
            else:
                places.append(place)
    taken = draft.stage_edits(places)
    manifests = {at.path for at in taken}
    draft.problems += map(behind_a_symlink, sorted({at.path for at in places} - manifests))
    if taken:
        verb = "would rewrite" if draft.dry_run else "rewrote"
        draft.say(
            f"repin: {verb} {count(len(taken), 'pin')} in {count(len(manifests), 'manifest')}"
        )
    return manifests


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


def _carry_copies(draft: Draft, moving: Mapping[str, Destination]) -> None:
    names = {
        entry["name"]
        for entry in draft.config.entries("pin-copies")
        if entry["source"] and entry["source"]["shared-pin"] in moving
    }
    if names:
        mend_text(draft, "pin-copies", lambda finding: finding.subject in names)


def _itinerary(draft: Draft, moving: Mapping[str, Destination], edited: set[str]) -> Itinerary:
    model, config = draft.model, draft.config
    itinerary = {}
    for workspace, lock in model.live_locks.items():
        here = {c: d for c, d in moving.items() if not config.is_allowed(LOCK_CODE, c, lock.path)}
        is_held = any(package.name in here for package in (*lock.packages, *lock.unused_patches))
        if is_held or (edited and reads_any_of(model, workspace, edited)):
            itinerary[workspace] = here
    return itinerary


def _with_versions(
    draft: Draft, moving: Mapping[str, Destination], itinerary: Itinerary
) -> Itinerary:
    """A requirement such as `0.3` leaves the version open: all get the newest that all can take."""
    pins = {c: to.pin for c, to in moving.items() if to.pin.form == "registry" and not to.version}
    if not pins:
        return itinerary
    model = draft.model
    held = {w: [p for c in pins for p in model.live_locks[w].named(c)] for w in itinerary}
    answers = Resolver(draft).run({w: offer(model, w, {p.slot for p in held[w]}) for w in held})
    offered = {w: list(answer.resolution.nodes.values()) for w, answer in answers.items()}

    def versions(crate: str, copies: Mapping[Workspace, Sequence[Node | Package]]) -> set[Version]:
        found = (p for w in copies if crate in itinerary[w] for p in copies[w] if p.name == crate)
        return {p.version for p in found if p.is_registry and pins[crate].accepts(p.version)}

    chosen = {
        crate: Destination(pin, common_version(newest, versions(crate, held)))
        for crate, pin in pins.items()
        if (newest := versions(crate, offered))
    }
    return {w: {c: chosen.get(c, to) for c, to in here.items()} for w, here in itinerary.items()}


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
