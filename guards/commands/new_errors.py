"""Running the guards on a fix's staged result, and leaving out what adds an error."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

from guards.cargo.lock import Slot
from guards.cargo.lock_diff import diff_locks
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.model import Model
from guards.cargo.resolution import above, resolution_of
from guards.checks.guard import Guard
from guards.checks.registry import FIX_ORDER
from guards.checks.run import build_model, choose_guards, run_guards
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.finding import Finding
from guards.fix_result import FixResult
from guards.fix_result.done import Aligned, InventoryEdited, NewErrors, Rewrote
from guards.fix_result.left import Refused, Unresolved, WouldAddError
from guards.policy.lock_groups import DRIFT
from guards.repo.text import TextFile
from guards.repo.tree import Overlay

_MOST_TRIES = 8
# A lock that cannot be patched, or an exception that is now needless, keeps no other lock open.
_YIELD_TO_SECURITY = DRIFT, "config/unused-allow"
# Cargo writes the true checksum, so the fault is that of the lock that differs from it.
_CHECKSUM = "lock-parity/checksum"


def without_new_errors(run: FixRun, work: Callable[[FixRun], FixResult]) -> FixResult:
    """Does the work again, with more left out each time, until it adds no needless error."""
    take_back = run.transaction.checkpoint()
    left_alone: list[WouldAddError] = []
    for _ in range(_MOST_TRIES):
        result = work(run).add(*left_alone)
        if run.dry_run or not run.transaction.changes:
            return result
        errors = _new_errors(run, run.model, choose_guards(run.config))
        errors = [e for e in errors if e.code != DRIFT or _is_our_drift(run, result, e)]
        serious = [error for error in errors if not _is_fixable(error)]
        before = len(run.releases.kept), len(left_alone)
        for error in () if run.releases.is_lifted else serious:
            left_alone += _leave_out(run, result, error)
        if (len(run.releases.kept), len(left_alone)) == before:
            # What cargo has just failed on is reported already, and `--fix` would fail there too.
            stuck = _unresolved(result)
            fixable = [
                e for e in errors if _is_fixable(e) and not {at.path for at in e.locations} <= stuck
            ]
            return result.add(NewErrors(serious, False), NewErrors(fixable, True))
        take_back()
    return FixResult(left=[WouldAddError((), error) for error in serious])


def _is_fixable(error: Finding) -> bool:
    """Drift is fixable too, but not by `--fix`."""
    return error.fixable and error.guard in FIX_ORDER


def _new_errors(run: FixRun, model: Model, guards: list[Guard]) -> list[Finding]:
    after = _errors(run, model, guards)
    # Only a guard that has errors now needs to look at the repository as it was.
    failing = {error.guard for error in after}
    again = [g for g in guards if g.name in failing or not failing.isdisjoint(("files", "config"))]
    old = _errors(run, run.transaction.first_model, again) if after else []
    known = Counter(place for error in old for place in _places(error))
    added = Counter(place for error in after for place in _places(error)) - known
    return [error for error in after if any(place in added for place in _places(error))]


def _errors(run: FixRun, model: Model, guards: list[Guard]) -> list[Finding]:
    """A guard that lacks its extra here cannot stop a fix that it has no part in."""
    try:
        findings = run_guards(model, run.config, guards).findings
    except CannotRun:
        alone = (_errors(run, model, [guard]) for guard in guards if guards[1:])
        return list({error: None for errors in alone for error in errors})
    return [finding for finding in findings if finding.severity == "error"]


def _places(error: Finding) -> list[tuple[str, ...]]:
    """Any move can change which locks are the odd ones, so for drift only the crate counts."""
    if error.guard == "lock-parity":
        return [(error.code, error.subject, *error.message.split()[1:2])]
    return [(error.code, error.subject, at.path) for at in error.locations]


def _unresolved(result: FixResult) -> set[str]:
    failures = (item for item in result.left if isinstance(item, Unresolved | Refused))
    return {path for failure in failures for path in failure.locks}


def _is_our_drift(run: FixRun, result: FixResult, error: Finding) -> bool:
    """Not where the locks that differ were not selected, or could not be resolved."""
    out_of_reach = _unresolved(result)
    for note in (note for note in result.notes if isinstance(note, Aligned)):
        out_of_reach |= run.model.locks_by_path.keys() - note.selected
    odd = {at.path for at in error.locations}
    slots = _slots_named(run, error)
    expected = {
        path
        for path, lock in run.model.locks_by_path.items()
        for package in lock.named(error.subject)
        if package.slot in slots and path not in odd
    }
    return not (odd <= out_of_reach or expected <= out_of_reach)


def _slots_named(run: FixRun, error: Finding) -> set[Slot]:
    moved = {slot for slot in _moved_slots(run) if slot.name == error.subject}
    return {s for s in moved if error.code != DRIFT or s.range in error.message.split()}


def _moved_slots(run: FixRun) -> set[Slot]:
    changes = diff_locks(run.transaction.first_model.locks_by_path, run.model.locks_by_path).changes
    return {c.after.slot for c in changes if c.after and c.after.is_registry and c.kind != "edges"}


def _leave_out(run: FixRun, result: FixResult, error: Finding) -> Iterator[WouldAddError]:
    """Keeps the pins, or else the files, whose change adds the error."""
    slots = _slots_named(run, error)
    if error.code == _CHECKSUM:
        return
    changed = run.transaction.changes.keys()
    if not slots and not changed.isdisjoint(run.model.lock_paths):
        slots = {s for s in _moved_slots(run) if _is_gone_without(run, error, s)}
    if error.code in _YIELD_TO_SECURITY and _clears_an_advisory(run, slots or _moved_slots(run)):
        return
    for slot in slots:
        run.releases.kept.setdefault(slot, error)
    if not slots and run.chooses_edits and error.guard not in _editors(result):
        paths = {at.path for at in error.locations} & changed or changed - run.model.lock_paths
        if paths := paths - run.transaction.kept:
            run.transaction.kept |= paths
            yield WouldAddError(tuple(sorted(paths)), error)


def _editors(result: FixResult) -> set[str]:
    """What a guard finds in its own edit was there before, such as the license in a new row."""
    rows = {"licenses" for step in result.done if isinstance(step, InventoryEdited)}
    return rows | {step.label for step in result.done if isinstance(step, Rewrote) and step.places}


def _clears_an_advisory(run: FixRun, slots: Collection[Slot]) -> bool:
    """Whether one of these pins is a security fix, or is needed by one."""
    for workspace, lock in run.model.live_locks.items():
        nodes = resolution_of(lock).nodes
        here = [slot for slot in slots if slot in nodes]
        if any(
            run.releases.is_security_fix(workspace, nodes[s]) for s in (*here, *above(nodes, here))
        ):
            return True
    return False


def _is_gone_without(run: FixRun, error: Finding, slot: Slot) -> bool:
    """For an error that names no crate: is it still there with this one pin as it was?"""
    tree, first = run.transaction.tree, run.transaction.first_model.locks_by_path
    files = {}
    for path, lock in run.model.locks_by_path.items():
        if path in tree.changes and any(p.slot == slot for p in lock.named(slot.name)):
            resolution, old = resolution_of(lock), resolution_of(first.get(path)).nodes.get(slot)
            nodes = {s: node for s, node in resolution.nodes.items() if s != slot}
            nodes |= {slot: old._replace(needs=resolution.nodes[slot].needs)} if old else {}
            file = TextFile(path, tree.changes[path])
            files[path] = rewrite_lock(file, lock, resolution._replace(nodes=nodes))
    guards = [
        guard for guard in choose_guards(run.config) if guard.name == error.guard
    ] or choose_guards(run.config)
    left = _new_errors(run, build_model(Overlay(tree, files), run.config), guards)
    return all((each.code, each.subject) != (error.code, error.subject) for each in left)
