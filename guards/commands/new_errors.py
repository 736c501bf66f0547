"""Running the guards on a fix's staged result, and leaving out what adds an error."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

from guards.cargo.lock import Slot
from guards.cargo.lock_diff import diff_locks
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.model import Model
from guards.cargo.resolution import resolution_of, with_dependents
from guards.checks.guard import Guard
from guards.checks.registry import FIX_ORDER
from guards.checks.run import build_model, choose_guards, run_guards
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.finding import Finding
from guards.fix_result import Note
from guards.policy.lock_groups import DRIFT
from guards.repo.text import TextFile
from guards.repo.tree import Overlay
from guards.words import count, some_of

_MAX_TRIES = 8
_MAX_NAMED = 12
# A security fix is not taken back just because it leaves an [[allow]] unused.
_YIELDS_TO_SECURITY = "config/unused-allow"
# The solver adds drift only for a move that must be made. And cargo writes the true checksum, so a
# mismatch is the other lock's fault.
_NEVER_TAKEN_BACK = DRIFT, "lock-parity/checksum"


def without_new_errors(run: FixRun, work: Callable[[FixRun], list[Note]]) -> list[Note]:
    """Repeats the work, leaving out more each time, until it adds no avoidable error."""
    take_back = run.transaction.checkpoint()
    left_alone: list[Note] = []
    for _ in range(_MAX_TRIES):
        notes = work(run) + left_alone
        if run.dry_run or not run.transaction.changes:
            return notes
        errors = _new_errors(run, run.model, choose_guards(run.config))
        serious = [error for error in errors if not _is_fixable(error)]
        before = len(run.releases.kept), len(left_alone)
        if not run.releases.is_forced:
            for error in serious:
                left_alone += _leave_out(run, notes, error)
        if (len(run.releases.kept), len(left_alone)) == before:
            # What cargo has just failed on is reported already, and `--fix` would fail there too.
            stuck = {
                p for note in notes if note.kind in ("unresolved", "refused") for p in note.paths
            }
            fixable = [
                e for e in errors if _is_fixable(e) and not {at.path for at in e.locations} <= stuck
            ]
            return [*notes, *_warnings(serious), *_next_steps(fixable)]
        take_back()
    return [_would_add_error((), error) for error in serious]


def _warnings(errors: list[Finding]) -> Iterator[Note]:
    """Yields one warning for each error code."""
    for code in dict.fromkeys(error.code for error in errors):
        first, *rest = (error for error in errors if error.code == code)
        added = f"an error[{code}]: {first.message}"
        if rest:
            subjects = some_of(dict.fromkeys(e.subject for e in (first, *rest)), _MAX_NAMED)
            added = f"{len(rest) + 1} errors[{code}], for {subjects}; `guards` shows them"
        yield Note("remark", f"warning: this adds {added}")


def _next_steps(errors: list[Finding]) -> Iterator[Note]:
    for code, number in Counter(error.code for error in errors).items():
        step = f"`guards {code.partition('/')[0]} --fix`"
        yield Note("remark", f"next: {step}, for {count(number, f'new {code} error')}")


def _would_add_error(paths: tuple[str, ...], error: Finding) -> Note:
    what = f"{some_of(paths)} is left alone" if paths else "nothing was written"
    added = f"error[{error.code}]: {error.message}"
    advice = "`--force` writes it all the same"
    return Note("would-add-error", f"{what}: the fix would add an error", paths, (added,), advice)


def _is_fixable(error: Finding) -> bool:
    """Whether `--fix` can fix the error. Drift does not count, since it needs `align`."""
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
    """Runs the guards, skipping any that cannot run, as when its extra is not installed."""
    try:
        findings = run_guards(model, run.config, guards).findings
    except CannotRun:
        alone = (_errors(run, model, [guard]) for guard in guards if guards[1:])
        return list({error: None for errors in alone for error in errors})
    return [finding for finding in findings if finding.severity == "error"]


def _places(error: Finding) -> list[tuple[str, ...]]:
    """Returns the keys by which an error is recognized as the same before and after the fix.

    Any move can change which locks are the odd ones out, so drift is keyed by crate, not by path.
    """
    if error.guard == "lock-parity":
        return [(error.code, error.subject, error.release)]
    return [(error.code, error.subject, at.path) for at in error.locations]


def _moved_slots(run: FixRun) -> set[Slot]:
    changes = diff_locks(run.transaction.first_model.locks_by_path, run.model.locks_by_path).changes
    return {c.after.slot for c in changes if c.after and c.after.is_registry and c.kind != "edges"}


def _leave_out(run: FixRun, notes: list[Note], error: Finding) -> Iterator[Note]:
    """Marks the pins, or else the files, whose change adds the error, so that they stay."""
    if error.code in _NEVER_TAKEN_BACK:
        return
    moved = _moved_slots(run)
    slots = {slot for slot in moved if slot.name == error.subject}
    changed = run.transaction.changes.keys()
    if not slots and not changed.isdisjoint(run.model.lock_paths):
        slots = _pins_to_blame(run, error, sorted(moved, key=str))
    if error.code == _YIELDS_TO_SECURITY and _clears_an_advisory(run, slots or moved):
        return
    for slot in slots:
        run.releases.kept.setdefault(slot, error)
    # What a guard finds in its own edit was there before, such as the license in a new row.
    editors = {editor for note in notes if note.kind == "done" for editor in note.subjects}
    if not slots and run.chooses_edits and error.guard not in editors:
        paths = {at.path for at in error.locations} & changed or changed - run.model.lock_paths
        if paths := paths - run.transaction.kept:
            run.transaction.kept |= paths
            yield _would_add_error(tuple(sorted(paths)), error)


def _clears_an_advisory(run: FixRun, slots: Collection[Slot]) -> bool:
    """Whether one of these pins is a security fix, or is needed by one."""
    for workspace, lock in run.model.live_locks.items():
        nodes = resolution_of(lock).nodes
        here = [slot for slot in slots if slot in nodes]
        if any(
            run.releases.is_security_fix(workspace, nodes[s]) for s in with_dependents(nodes, here)
        ):
            return True
    return False


def _pins_to_blame(run: FixRun, error: Finding, slots: list[Slot]) -> set[Slot]:
    """Returns each pin whose undoing alone removes the error.

    Each try is a whole check and a fix may move a thousand pins, so they are tried by halves.
    """
    if not slots or not _is_gone_without(run, error, set(slots)):
        return set()
    if len(slots) == 1:
        return set(slots)
    half = len(slots) // 2
    return _pins_to_blame(run, error, slots[:half]) | _pins_to_blame(run, error, slots[half:])


def _is_gone_without(run: FixRun, error: Finding, slots: set[Slot]) -> bool:
    """Whether undoing these pins removes an error that names no moved crate."""
    tree, first = run.transaction.tree, run.transaction.first_model.locks_by_path
    files = {}
    for path, lock in run.model.locks_by_path.items():
        if path in tree.changes and any(package.slot in slots for package in lock.packages):
            resolution, old = resolution_of(lock), resolution_of(first.get(path)).nodes
            nodes = {
                slot: old[slot]._replace(needs=node.needs) if slot in slots else node
                for slot, node in resolution.nodes.items()
                if slot in old or slot not in slots
            }
            file = TextFile(path, tree.changes[path])
            files[path] = rewrite_lock(file, lock, resolution._replace(nodes=nodes))
    configured = choose_guards(run.config)
    guards = [guard for guard in configured if guard.name == error.guard] or configured
    left = _new_errors(run, build_model(Overlay(tree, files), run.config), guards)
    return all((each.code, each.subject) != (error.code, error.subject) for each in left)
