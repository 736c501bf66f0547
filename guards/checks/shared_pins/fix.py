"""`shared-pins --fix`: moves every manifest and lock to the authority's pin, version and commit."""

from guards.checks.shared_pins.check import check
from guards.checks.text_fix import rewrite_notes, stage_manifest_edits
from guards.edit.fix_run import FixRun
from guards.finding import Finding, Location
from guards.fix_result import Note
from guards.policy.pin_groups import LOCK_CODE, Destination, expected_copy, pin_groups
from guards.solve.left import unresolved
from guards.solve.relock import (
    Moving,
    copies_left_behind,
    old_copies,
    reads_any_of,
    relock,
    relocked,
    would_relock,
)


def fix(run: FixRun) -> list[Note]:
    places = [at for f in _findings(run) if f.fixable for at in f.locations if at.edits]
    before = run.model
    notes: list[Note] = []
    stuck: set[str] = set()
    # If cargo cannot resolve a workspace, roll back and retry without the edits to its manifests.
    while True:
        roll_back = run.transaction.checkpoint()
        edited = stage_manifest_edits(run, places)
        by_lock = _workspaces_to_relock(run, edited, stuck)
        if run.dry_run or not by_lock:
            break
        model = run.model
        failures = relock(run, by_lock)
        notes += unresolved(failures)
        failed = [workspace for workspace, _ in failures]
        stuck.update(workspace.folder for workspace in failed)
        kept = [at for at in places if not any(reads_any_of(model, w, {at.path}) for w in failed)]
        if len(kept) == len(places):
            notes += _old_copy_notes(run, by_lock, stuck)
            break
        places = kept
        roll_back()
    notes += rewrite_notes(run, "shared-pins", edited, "pin", "manifest")
    if run.dry_run:
        return notes + would_relock("shared-pins", [w.lock_path for w in by_lock])
    return [*notes, *relocked(run, "shared-pins", before)]


def _findings(run: FixRun) -> list[Finding]:
    return run.config.not_allowed(check(run.model, run.config).findings)


def _workspaces_to_relock(run: FixRun, edited: list[Location], stuck: set[str]) -> Moving:
    model, config = run.model, run.config
    destinations = _destinations(run)
    manifests = {at.path for at in edited}
    wrong_locks = {
        at.path
        for finding in _findings(run)
        if finding.code == LOCK_CODE and finding.fixable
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
        and (lock.path in wrong_locks or (manifests and reads_any_of(model, workspace, manifests)))
    }


def _destinations(run: FixRun) -> dict[str, Destination]:
    model, config = run.model, run.config
    return {
        crate: expected_copy(model, config, group, crate, standard.in_effect)[0]
        for group in pin_groups(model, config)
        for crate in group.crates
        if (standard := group.standard(crate))
    }


def _old_copy_notes(run: FixRun, by_lock: Moving, stuck: set[str]) -> list[Note]:
    by_folder = {w.folder: moving for w, moving in by_lock.items() if w.folder not in stuck}
    found = [
        copy
        for workspace, lock in run.model.live_locks.items()
        for copy in copies_left_behind(workspace, lock, by_folder.get(workspace.folder, {}))
    ]
    return old_copies(found)
