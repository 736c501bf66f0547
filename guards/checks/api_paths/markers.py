"""The comments that let a text show an old path on purpose."""

import re
from bisect import bisect_right
from collections.abc import Iterator

_MARKER = (
    r"(?<!`)(<!--|//[/!]?|/\*|#|%|\.\.)[ \t]*+guards:[ \t]*+allow[ \t]++api-paths"
    r"(?:[ \t]++(begin|end))?(?!\w)"
)
_LEADER = " \t\r>#/!*{"
_FENCE = re.compile(r"`{3,}|~{3,}|:{3,}")


class Markers:
    def __init__(self, text: str) -> None:
        # The offsets at which the text starts and stops being allowed, in turn.
        self._edges: list[int] = []
        if "api-paths" not in text:
            return
        lines = text.split("\n")
        offset, was_allowed = 0, False
        for line, is_allowed in zip(lines, _allowed_lines(lines), strict=True):
            if is_allowed != was_allowed:
                self._edges.append(offset)
            offset, was_allowed = offset + len(line) + 1, is_allowed

    def cover(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1


def _allowed_lines(lines: list[str]) -> Iterator[bool]:
    is_in_region = False
    last_covered = -1
    for number, line in enumerate(lines):
        marker = re.search(_MARKER, line) if "api-paths" in line else None
        if marker and marker[2]:
            is_in_region = marker[2] == "begin"
        elif marker and number >= last_covered and _stands_alone(line, marker):
            last_covered = _end_of_next(lines, number, is_prose=marker[1] in ("<!--", "%", ".."))
        yield bool(marker) or is_in_region or number <= last_covered


def _stands_alone(line: str, marker: re.Match[str]) -> bool:
    closer = {"<!--": "-->", "/*": "*/"}.get(marker[1])
    behind = line[marker.end() :].partition(closer)[2] if closer else ""
    return not (line[: marker.start()] + behind).strip(_LEADER + "}")


def _end_of_next(lines: list[str], marker: int, *, is_prose: bool) -> int:
    """The last line of the fence, paragraph or line of code that follows a marker."""

    def content(number: int) -> str:
        return lines[number].strip(_LEADER)

    def is_skipped(number: int) -> bool:
        is_attribute = content(number).startswith("[") and lines[number].rstrip().endswith("]")
        return not content(number) or (is_attribute and "#[" in lines[number])

    end = len(lines)
    first = next((n for n in range(marker + 1, end) if not is_skipped(n)), end - 1)
    later = range(first + 1, end)
    if fence := _FENCE.match(content(first)):
        closers = (n for n in later if content(n).startswith(fence[0]))
        return next((n for n in closers if not content(n).strip(fence[0][0])), end)
    if is_prose:
        return next((n for n in later if not content(n) or _FENCE.match(content(n))), end) - 1
    return first
