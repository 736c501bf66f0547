"""Whether edits of a TOML, JSON or YAML file change more than the values that they touch."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from guards.checks.search.keys import format_by_name, read_nodes
from guards.checks.search.node import Node
from guards.errors import Unreadable, attempt
from guards.finding import Edit
from guards.repo.text import TextFile
from guards.repo.toml_spans import KeyPath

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


def _values(nodes: Iterable[Node]) -> _Values:
    return Counter((node.key, node.value) for node in nodes)


def _untouched(nodes: list[Node], spans: list[tuple[int, int]]) -> Iterable[Node]:
    """Of the values with nothing below them. An edit of a key touches its value too."""
    parents = {node.key[:-1] for node in nodes}
    ends = [end for _, end in spans]

    def touches(start: int, end: int) -> bool:
        at = bisect_right(ends, start)
        return at < len(spans) and (spans[at][0] < end or spans[at] == (end, end))

    leaves = (node for node in nodes if node.key and node.key not in parents)
    return (node for node in leaves if not touches(min(node.name_start, node.start), node.end))
