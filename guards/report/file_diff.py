"""A unified diff in linear time. That of `difflib` is quadratic in the changed lines."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import takewhile

from guards.fix_result import FileChange
from guards.repo.text import TextFile


def unified_diff(path: str, change: FileChange) -> Iterator[str]:
    before, after = (_lines(TextFile(path, data or b"").text) for data in change)
    yield "--- /dev/null" if change.before is None else f"--- a/{path}"
    yield f"+++ b/{path}"
    for hunk in _Matcher(before, after).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_hunk_range(first[1], last[2])} +{_hunk_range(first[3], last[4])} @@"
        for kind, start, end, new_start, new_end in hunk:
            yield from ((" " if kind == "equal" else "-") + line for line in before[start:end])
            yield from ("+" + line for line in after[new_start:new_end] if kind != "equal")


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _hunk_range(start: int, end: int) -> str:
    """As in a hunk's header: lines count from 1, and an empty range names the line before it."""
    length = end - start
    first = start + 1 if length else start
    return str(first) if length == 1 else f"{first},{length}"


class _Matcher(SequenceMatcher[str]):
    """Anchors on the lines that occur exactly once on each side, since a fix never reorders."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._before = before
        self._after = after

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for old, new in self._equal_lines():
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == (old, new):
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(old, new, 1))
        return [*blocks, Match(len(self._before), len(self._after), 0)]

    def _equal_lines(self) -> Iterator[tuple[int, int]]:
        before, after = self._before, self._after
        in_before, in_after = Counter(before), Counter(after)
        unique = {line: n for n, line in enumerate(after) if in_before[line] == in_after[line] == 1}
        old = new = 0
        for number, line in enumerate(before):
            if unique.get(line, -1) >= new:
                yield from self._between(range(old, number), range(new, unique[line]))
                yield number, unique[line]
                old, new = number + 1, unique[line] + 1
        yield from self._between(range(old, len(before)), range(new, len(after)))

    def _between(self, olds: range, news: range) -> Iterator[tuple[int, int]]:
        """Pairs the equal lines between two anchors.

        Ranges of equal length are compared line by line. Others match by common prefix and suffix.
        """

        def is_equal(pair: tuple[int, int]) -> bool:
            return self._before[pair[0]] == self._after[pair[1]]

        pairs = zip(olds, news, strict=False)
        if len(olds) == len(news):
            yield from filter(is_equal, pairs)
        else:
            head = list(takewhile(is_equal, pairs))
            yield from head
            ends = zip(olds[len(head) :][::-1], news[len(head) :][::-1], strict=False)
            yield from list(takewhile(is_equal, ends))[::-1]
