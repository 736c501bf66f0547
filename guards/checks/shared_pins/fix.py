"""`shared-pins --fix`: brings stragglers to the authority's pin, version and commit."""

from guards.edit.transaction import Draft
from guards.finding import Location
from guards.locks.batch import failures
from guards.locks.movement import describe_changes, locks_by_path
from guards.locks.relock import (
    Itinerary,
    holdout_problems,
    holdouts,
    reads_any_of,
    relock,
)
from guards.policy.pin_groups import pin_groups
from guards.policy.pin_locks import LOCK_CODE, Destination, expected_copy
from guards.words import count, some_of


def mend_stragglers(draft: Draft) -> None:
    findings = [finding for finding in draft.findings("shared-pins") if finding.fixable]
    places = [at for finding in findings for at in finding.locations if at.edits]
    before = locks_by_path(draft.model)
    stuck: set[str] = set()
    # A workspace that cargo cannot resolve keeps its manifests too, so the rest is done again.
    while True:
        take_back = draft.checkpoint()
        edited = draft.stage_edits(places)
        itinerary = _itinerary(draft, edited, stuck)
        if draft.dry_run or not itinerary:
            break
        model = draft.model
        failed = relock(draft, itinerary)
        draft.problems += failures(failed, "left as it was")
        stuck.update(workspace.folder for workspace in failed)
        kept = [at for at in places if not any(reads_any_of(model, w, {at.path}) for w in failed)]
        if len(kept) == len(places):
            _report_holdouts(draft, itinerary, stuck)
            break
        places = kept
        take_back()
    if edited:
        verb = "would rewrite" if draft.dry_run else "rewrote"
        manifests = count(len({at.path for at in edited}), "manifest")
        draft.say(f"shared-pins: {verb} {count(len(edited), 'pin')} in {manifests}")
    if draft.dry_run and itinerary:
        locks = some_of(workspace.lock_path for workspace in itinerary)
        draft.say(f"shared-pins: would have cargo settle {count(len(itinerary), 'lock')}: {locks}")
    draft.said += describe_changes("shared-pins", before, locks_by_path(draft.model))


def _itinerary(draft: Draft, edited: list[Location], stuck: set[str]) -> Itinerary:
    model, config = draft.model, draft.config
    destinations = _destinations(draft)
    manifests = {at.path for at in edited}
    astray = {
        at.path
        for finding in draft.findings("shared-pins")
        if finding.code == LOCK_CODE
        for at in finding.locations
    }
    return {
        workspace: {
            crate: destination
            for crate, destination in destinations.items()
            if not config.is_allowed(LOCK_CODE, crate, lock.path)
        }
        for workspace, lock in model.live_locks.items()
        if workspace.folder not in stuck
        and (lock.path in astray or (manifests and reads_any_of(model, workspace, manifests)))
    }


def _destinations(draft: Draft) -> dict[str, Destination]:
    model, config = draft.model, draft.config
    return {
        crate: expected_copy(model, config, group, crate, standard.in_effect)[0]
        for group in pin_groups(model, config)
        for crate in group.crates
        if (standard := group.standard(crate))
    }


def _report_holdouts(draft: Draft, itinerary: Itinerary, stuck: set[str]) -> None:
    by_folder = {w.folder: moving for w, moving in itinerary.items() if w.folder not in stuck}
    found = [
        holdout
        for workspace, lock in draft.model.live_locks.items()
        for holdout in holdouts(workspace, lock, by_folder.get(workspace.folder, {}))
    ]
    draft.problems += holdout_problems(found)
