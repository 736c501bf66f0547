"""The fix of a guard whose findings carry their own edits."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from guards.cargo.model import Model
from guards.checks.guard import Outcome
from guards.checks.search.side_effects import side_effect
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.finding import Edit, Finding, Location
from guards.fix_result import Note
from guards.repo.text import TextFile
from guards.repo.tree import Tree
from guards.words import count

# Edits that overlap take a pass each. The limit stops rules that undo each other.
_MOST_PASSES = 16

# Each with the code and the subject of its finding.
_Places = dict[Location, tuple[str, str]]


class _Result(NamedTuple):
    taken: list[Location]
    failures: list[Note]


def apply_edits(
    run: FixRun,
    guard: str,
    check: Callable[[Model, Config], Outcome],
    wanted: Callable[[Finding], bool] = bool,
) -> list[Note]:
    def places() -> _Places:
        findings = run.config.not_allowed(filter(wanted, check(run.model, run.config).findings))
        return {
            at: (finding.code, finding.subject)
            for finding in findings
            for at in finding.locations
            if at.path not in left
        }

    take_back = run.transaction.checkpoint()
    left: dict[str, Note] = {}
    while (result := _passes(run, guard, places)).failures:
        take_back()
        left |= {note.paths[0]: note for note in result.failures}
    return [
        *rewrote(run, guard, result.taken, "place", "file"),
        *map(left.__getitem__, sorted(left)),
    ]


def stage_manifest_edits(run: FixRun, places: Iterable[Location]) -> list[Location]:
    """Pins move together, so one manifest that cannot be edited stops the fix."""
    before = run.transaction.tree
    taken = run.transaction.stage_edits(places)
    for path, effect in _side_effects(before, taken):
        raise CannotRun(f"cannot edit {path}: {effect}; change that pin by hand")
    return taken


def rewrote(run: FixRun, label: str, places: list[Location], unit: str, kind: str) -> list[Note]:
    """Such as `repin: rewrote 3 pins in 2 manifests`."""
    extent = f"{count(len(places), unit)} in {count(len({at.path for at in places}), kind)}"
    message = f"{label}: {run.did('rewrite', 'rewrote')} {extent}"
    return [Note("done", message, subjects=(label,))] if places else []


def _passes(run: FixRun, guard: str, places: Callable[[], _Places]) -> _Result:
    """Stages edits until none is left, or until those of some file must be taken back."""
    every: list[Location] = []
    found = places()
    for _ in range(_MOST_PASSES):
        before = run.transaction.tree
        taken = run.transaction.stage_edits(sorted(found))
        if run.transaction.tree is before:
            return _Result(every, [])
        every += taken
        earlier, found = found, places()
        faults = dict.fromkeys(_uncured(earlier, taken, found), "it would not cure the finding")
        if faults := faults | dict(_side_effects(before, taken)):
            return _Result([], [_taken_back(guard, path, why) for path, why in faults.items()])
    return _Result([], [_restless(guard, path) for path in {at.path for at in taken}])


def _side_effects(before: Tree, taken: list[Location]) -> Iterator[tuple[str, str]]:
    edits: dict[str, list[Edit]] = {}
    for at in taken:
        edits.setdefault(at.path, []).extend(at.edits)
    for path, each in edits.items():
        if effect := side_effect(TextFile(path, before.read(path) or b""), each):
            yield path, effect


def _uncured(before: _Places, taken: list[Location], after: _Places) -> Iterator[str]:
    """The files that have as many wrong places as before, for the one finding that was edited.

    Where there are several, the edit for one may make work for another.
    """
    old, new = (Counter((at.path, f) for at, f in each.items()) for each in (before, after))
    edited = {(at.path, before[at]) for at in taken}
    findings = Counter(path for path, _ in edited)
    return (key[0] for key in edited if findings[key[0]] == 1 and new[key] >= old[key])


def _taken_back(guard: str, path: str, why: str) -> Note:
    message = f"{path} is left alone by the {guard} fix: {why}"
    return Note("unsafe-edit", message, (path,), help="correct it by hand")


def _restless(guard: str, path: str) -> Note:
    message = f"{path} is left alone: the {guard} fixes undo each other there"
    advice = "let only one entry cover each place"
    return Note("edits-undo-each-other", message, (path,), help=advice)
