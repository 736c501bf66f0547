"""Where each key and value stands in a TOML text that is known to be valid.

Editing these spans leaves every other byte alone, which no TOML writer promises.
"""

import re
from typing import NamedTuple

import tomli

KeyPath = tuple[str | int, ...]
_BLANK = re.compile(r"(?:[ \t\r\n]++|#[^\n]*+)*+")
_KEY_PART = re.compile(r"""[ \t]*+([\w-]++|"(?:[^"\\]++|\\.)*+"|'[^']*+')[ \t]*+""")
_SCALAR = re.compile(
    r'"""(?:[^"\\]++|\\.|"{1,2}+(?!"))*+"{3,5}'
    r"|'''(?:[^']++|'{1,2}+(?!'))*+'{3,5}"
    r'|"(?:[^"\\]++|\\.)*+"'
    r"|'[^']*+'"
    r"|[^\s,\]}#]++(?: \d[^\s,\]}#]*+)?",
    re.DOTALL,
)


class Span(NamedTuple):
    """A `key = value` pair, an array item, or a table header (whose value is the header)."""

    start: int
    # The last part of a dotted key.
    name_start: int
    name_end: int
    value_start: int
    value_end: int


def scan(text: str) -> dict[KeyPath, Span]:
    """The span of every key, array item and table header. An implicit table has none."""
    return _Scanner(text).document()


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.spans: dict[KeyPath, Span] = {}
        self.array_lengths: dict[KeyPath, int] = {}

    def document(self) -> dict[KeyPath, Span]:
        table: KeyPath = ()
        while next_character := self._peek():
            if next_character == "[":
                table = self._header()
            else:
                self._pair(table)
        return self.spans

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.at)
        assert match, "the text was parsed before"
        self.at = match.end()
        return match

    def _peek(self) -> str:
        self._take(_BLANK)
        return self.text[self.at : self.at + 1]

    def _key(self) -> tuple[list[str], tuple[int, int]]:
        """Reads a dotted key, and steps over the `=` or `]` after it."""
        parts = []
        while True:
            match = self._take(_KEY_PART)
            part = match[1]
            parts.append(tomli.loads(f"k={part}")["k"] if part[0] in "\"'" else part)
            self.at += 1
            if self.text[self.at - 1] != ".":
                return parts, match.span(1)

    def _header(self) -> KeyPath:
        start = self.at
        is_array = self.text.startswith("[[", start)
        self.at += 2 if is_array else 1
        parts, name = self._key()
        if is_array:
            self.at += 1
        path: KeyPath = ()
        for part in parts:
            if path in self.array_lengths:
                path += (self.array_lengths[path] - 1,)
            path += (part,)
        if is_array:
            index = self.array_lengths.get(path, 0)
            self.array_lengths[path] = index + 1
            path += (index,)
        self.spans[path] = Span(start, *name, start, self.at)
        return path

    def _pair(self, table: KeyPath) -> None:
        start = self.at
        parts, name = self._key()
        path = (*table, *parts)
        self.spans[path] = Span(start, *name, *self._value(path))

    def _value(self, path: KeyPath) -> tuple[int, int]:
        opener = self._peek()
        start = self.at
        if opener not in "[{":
            return self._take(_SCALAR).span()
        self.at += 1
        index = 0
        while (next_character := self._peek()) not in "]}":
            if next_character == ",":
                self.at += 1
            elif opener == "{":
                self._pair(path)
            else:
                first, last = self._value((*path, index))
                self.spans[(*path, index)] = Span(first, first, first, first, last)
                index += 1
        self.at += 1
        return start, self.at
