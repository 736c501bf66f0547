"""Applying the edits that findings carry, and refusing those that change more than they should."""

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

# Overlapping edits need one pass each. The limit stops rules that undo each other.
_MAX_PASSES = 16

# Maps each location to the code and the subject of its finding.
_Places = dict[Location, tuple[str, str]]

_Values = Counter[tuple[KeyPath, str | None]]


class _Staged(NamedTuple):
    taken: list[Location]
    failures: list[Note]


def apply_edits(
    run: FixRun,
    guard: str,
    check: Callable[[Model, Config], Outcome],
    wanted: Callable[[Finding], bool] = bool,
) -> list[Note]:
    """Stage the edits of a guard's findings. If a file's edits fail, start again without it."""

    def places() -> _Places:
        findings = run.config.not_allowed(filter(wanted, check(run.model, run.config).findings))
        return {
            at: (finding.code, finding.subject)
            for finding in findings
            for at in finding.locations
            if at.path not in skipped
        }

    roll_back = run.transaction.checkpoint()
    skipped: dict[str, Note] = {}
    while (result := _stage_until_stable(run, guard, places)).failures:
        roll_back()
        skipped |= {note.paths[0]: note for note in result.failures}
    done = rewrite_notes(run, guard, result.taken, "place", "file")
    return done + [skipped[path] for path in sorted(skipped)]


def stage_manifest_edits(run: FixRun, places: Iterable[Location]) -> list[Location]:
    """Stage edits of pins. They must move together, so one unsafe edit stops the whole fix."""
    before = run.transaction.tree
    taken = run.transaction.stage_edits(places)
    for path, effect in _side_effects(before, taken):
        raise CannotRun(f"cannot edit {path}: {effect}; change that pin by hand")
    return taken


def rewrite_notes(
    run: FixRun, label: str, places: list[Location], unit: str, kind: str
) -> list[Note]:
    """Return a note such as `repin: rewrote 3 pins in 2 manifests`, or none for no places."""
    extent = f"{count(len(places), unit)} in {count(len({at.path for at in places}), kind)}"
    message = f"{label}: {run.did('rewrite', 'rewrote')} {extent}"
    return [Note("done", message, subjects=(label,))] if places else []


def _stage_until_stable(run: FixRun, guard: str, places: Callable[[], _Places]) -> _Staged:
    """Stage edits until none is left, or until the edits of some file must be rolled back."""
    every: list[Location] = []
    found = places()
    for _ in range(_MAX_PASSES):
        before = run.transaction.tree
        taken = run.transaction.stage_edits(sorted(found))
        if run.transaction.tree is before:
            return _Staged(every, [])
        every += taken
        earlier, found = found, places()
        faults = dict.fromkeys(
            _files_not_improved(earlier, taken, found), "it would not cure the finding"
        )
        if faults := faults | dict(_side_effects(before, taken)):
            return _Staged(
                [], [_unsafe_edit_note(guard, path, why) for path, why in faults.items()]
            )
    return _Staged([], [_not_converged_note(guard, path) for path in {at.path for at in taken}])


def _side_effects(before: Tree, taken: list[Location]) -> Iterator[tuple[str, str]]:
    edits: dict[str, list[Edit]] = {}
    for at in taken:
        edits.setdefault(at.path, []).extend(at.edits)
    for path, each in edits.items():
        if effect := side_effect(TextFile(path, before.read(path) or b""), each):
            yield path, effect


def _files_not_improved(before: _Places, taken: list[Location], after: _Places) -> Iterator[str]:
    """Yield the files where the edited finding has at least as many places as before.

    A file with several edited findings is skipped, since the edit for one may add to another.
    """
    old = Counter((at.path, finding) for at, finding in before.items())
    new = Counter((at.path, finding) for at, finding in after.items())
    edited = {(at.path, before[at]) for at in taken}
    findings = Counter(path for path, _ in edited)
    for path, finding in edited:
        if findings[path] == 1 and new[path, finding] >= old[path, finding]:
            yield path


def _unsafe_edit_note(guard: str, path: str, why: str) -> Note:
    message = f"{path} is left alone by the {guard} fix: {why}"
    return Note("unsafe-edit", message, (path,), help="correct it by hand")


def _not_converged_note(guard: str, path: str) -> Note:
    message = f"{path} is left alone: the {guard} fixes undo each other there"
    advice = "let only one entry cover each place"
    return Note("edits-undo-each-other", message, (path,), help=advice)


def side_effect(file: TextFile, edits: Iterable[Edit]) -> str:
    """Say how the edits would break a TOML, JSON or YAML file, or change another of its values.

    Returns "" if they would not, or if the file did not parse before either, as with a template.
    """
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
    lost = _values(_untouched_leaves(old, removed)) - _values(new)
    gained = _values(_untouched_leaves(new, written)) - _values(old)
    for key, _ in (*lost, *gained):
        return f"it would change `{'.'.join(map(str, key))}` too"
    return ""


def _values(nodes: Iterable[ValueNode]) -> _Values:
    return Counter((node.key, node.value) for node in nodes)


def _untouched_leaves(nodes: list[ValueNode], spans: list[tuple[int, int]]) -> Iterable[ValueNode]:
    """Return the leaf values that no span overlaps. A span in a key counts for its value too."""
    parents = {node.key[:-1] for node in nodes}
    ends = [end for _, end in spans]

    def touches(start: int, end: int) -> bool:
        at = bisect_right(ends, start)
        return at < len(spans) and (spans[at][0] < end or spans[at] == (end, end))

    leaves = (node for node in nodes if node.key and node.key not in parents)
    return (node for node in leaves if not touches(min(node.name_start, node.start), node.end))
