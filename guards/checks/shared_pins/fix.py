"""Brings every manifest and lock to the authority's pin, version and commit."""

from guards.checks.shared_pins.check import check
from guards.edit.fix_run import FixRun
from guards.finding import Finding, Location
from guards.fix_result import FixResult
from guards.fix_result.done import Rewrote, WouldRelock
from guards.fix_result.left import OldCopyStays
from guards.locks.batch import relocked, unresolved
from guards.locks.relock import (
    Moving,
    holdouts,
    old_copies,
    reads_any_of,
    relock,
)
from guards.policy.pin_groups import pin_groups
from guards.policy.pin_locks import LOCK_CODE, Destination, expected_copy


def fix(run: FixRun) -> FixResult:
    places = [at for f in _findings(run) if f.fixable for at in f.locations if at.edits]
    before, result = run.model, FixResult()
    stuck: set[str] = set()
    # A workspace that cargo cannot resolve keeps its manifests too, so the rest is done again.
    while True:
        take_back = run.transaction.checkpoint()
        edited = run.transaction.stage_edits(places)
        by_lock = _workspaces_to_relock(run, edited, stuck)
        if run.dry_run or not by_lock:
            break
        model = run.model
        failed = relock(run, by_lock)
        result.add(*unresolved(failed))
        stuck.update(workspace.folder for workspace in failed)
        kept = [at for at in places if not any(reads_any_of(model, w, {at.path}) for w in failed)]
        if len(kept) == len(places):
            result.add(*_old_copies(run, by_lock, stuck))
            break
        places = kept
        take_back()
    result.add(Rewrote("shared-pins", "pin", edited))
    if run.dry_run:
        return result.add(WouldRelock("shared-pins", [w.lock_path for w in by_lock]))
    return result.add(relocked("shared-pins", before, run.model))


def _findings(run: FixRun) -> list[Finding]:
    return run.config.not_allowed(check(run.model, run.config).findings)


def _workspaces_to_relock(run: FixRun, edited: list[Location], stuck: set[str]) -> Moving:
    model, config = run.model, run.config
    destinations = _destinations(run)
    manifests = {at.path for at in edited}
    astray = {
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
        and (lock.path in astray or (manifests and reads_any_of(model, workspace, manifests)))
    }


def _destinations(run: FixRun) -> dict[str, Destination]:
    model, config = run.model, run.config
    return {
        crate: expected_copy(model, config, group, crate, standard.in_effect)[0]
        for group in pin_groups(model, config)
        for crate in group.crates
        if (standard := group.standard(crate))
    }


def _old_copies(run: FixRun, by_lock: Moving, stuck: set[str]) -> list[OldCopyStays]:
    by_folder = {w.folder: moving for w, moving in by_lock.items() if w.folder not in stuck}
    found = [
        holdout
        for workspace, lock in run.model.live_locks.items()
        for holdout in holdouts(workspace, lock, by_folder.get(workspace.folder, {}))
    ]
    return old_copies(found)
