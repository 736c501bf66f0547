"""The fix of a guard whose findings carry their own edits."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from guards.cargo.model import Model
from guards.checks.guard import Outcome
from guards.checks.search.keys import format_by_name, read_nodes
from guards.checks.search.node import ValueNode
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun, Unreadable, attempt
from guards.finding import Edit, Finding, Location
from guards.fix_result import Note
from guards.repo.text import TextFile
from guards.repo.toml_spans import KeyPath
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


_Values = Counter[tuple[KeyPath, str | None]]


def side_effect(file: TextFile, edits: Iterable[Edit]) -> str:
    """Blank if there is none, or if the file could not be parsed before, as a template cannot."""
    kind, ordered = format_by_name(file.path), sorted(set(edits))
    if kind is None or isinstance(old := attempt(lambda: read_nodes(file, kind)), Unreadable):
        return ""
    new = attempt(lambda: read_nodes(TextFile(file.path, file.edited(ordered)), kind))
    if isinstance(new, Unreadable):
        return f"it would no longer parse: {new.cause}"
    shifts = accumulate((len(edit.text) - (edit.end - edit.start) for edit in ordered), initial=0)
    removed = [(edit.start, edit.end) for edit in ordered]
    written = [
        (edit.start + shift, edit.start + shift + len(edit.text))
        for edit, shift in zip(ordered, shifts, strict=False)
    ]
    lost = _values(_untouched(old, removed)) - _values(new)
    gained = _values(_untouched(new, written)) - _values(old)
    for key, _ in (*lost, *gained):
        return f"it would change `{'.'.join(map(str, key))}` too"
    return ""


def _values(nodes: Iterable[ValueNode]) -> _Values:
    return Counter((node.key, node.value) for node in nodes)


def _untouched(nodes: list[ValueNode], spans: list[tuple[int, int]]) -> Iterable[ValueNode]:
    """Of the values with nothing below them. An edit of a key touches its value too."""
    parents = {node.key[:-1] for node in nodes}
    ends = [end for _, end in spans]

    def touches(start: int, end: int) -> bool:
        at = bisect_right(ends, start)
        return at < len(spans) and (spans[at][0] < end or spans[at] == (end, end))

    leaves = (node for node in nodes if node.key and node.key not in parents)
    return (node for node in leaves if not touches(min(node.name_start, node.start), node.end))
