"""`guards repin`: moves crates to another pin in every manifest and lock."""

from collections.abc import Mapping

from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.finding import Location
from guards.fixes.campaign import locks_by_path
from guards.fixes.draft import Draft, behind_a_symlink
from guards.fixes.engine.batch import failures
from guards.fixes.engine.movement import describe_changes
from guards.fixes.relock import (
    Holdout,
    Itinerary,
    holdout_problems,
    holdouts,
    reads_any_of,
    relock,
)
from guards.fixes.repin_request import RepinRequest, destinations
from guards.fixes.text_edits import mend_text
from guards.fixes.unreadable import unreadable_problems
from guards.policy.pin_groups import OVERRIDE_KINDS
from guards.policy.pin_locks import LOCK_CODE, Destination
from guards.policy.pin_moves import edits_towards, is_own_folder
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
    edited = set() if request.precise else _rewrite_manifests(draft, moving)
    _carry_copies(draft, moving)
    itinerary = _itinerary(draft, moving, edited)
    if draft.dry_run:
        draft.say(f"repin: would have cargo settle {count(len(itinerary), 'lock')}")
        return
    if keep_going or not draft.problems:
        _relock(draft, before, itinerary, "left stale" if keep_going else "the repin cannot finish")
    if draft.problems and not keep_going:
        take_back()
        draft.say("nothing was written; `--keep-going` writes all that can be moved")
    elif not draft.changes:
        draft.say(f"nothing moved: {some_of(moving)} already had that pin")
    else:
        calls = count(draft.cargo.calls, "cargo call")
        draft.say(f"repinned {some_of(moving, 8)}: {count(len(draft.changes), 'file')}, {calls}")


def _rewrite_manifests(draft: Draft, moving: Mapping[str, Destination]) -> set[str]:
    model = draft.model
    places: list[Location] = []
    for crate, (pin, _, _) in moving.items():
        for declaration in model.pinning(crate):
            if not _must_change(model, declaration, pin):
                continue
            place = declaration.location(edits=edits_towards(model, declaration, pin))
            if any(draft.config.is_allowed(code, crate, place.path) for code in _DECLARATION_CODES):
                draft.closing.append(
                    f"{place.path}:{place.line} is left alone: it is allowed to differ"
                )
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
        if any(map(lock.named, here)) or (edited and reads_any_of(model, workspace, edited)):
            itinerary[workspace] = here
    return itinerary


def _relock(draft: Draft, before: Model, itinerary: Itinerary, outcome: str) -> None:
    results = relock(draft, itinerary)
    draft.problems += failures(results, outcome)
    settled = {w.folder: moving for w, moving in itinerary.items() if not results[w].error}
    left: list[Holdout] = []
    for workspace, lock in draft.model.live_locks.items():
        found = holdouts(workspace, lock, settled.get(workspace.folder, {}))
        left += (holdout for holdout in found if _was_meant(before, holdout))
    draft.problems += holdout_problems(left)
    draft.said += describe_changes("repin", locks_by_path(before), locks_by_path(draft.model))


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
