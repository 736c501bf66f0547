"""A value of a TOML, JSON or YAML file, and where it stands."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from guards.repo.toml_spans import KeyPath

_QUOTES = r"""("{3}|'{3}|["']).*\1\Z"""
_WORD = r"\S+"


class Node(NamedTuple):
    key: KeyPath
    # A string, or a number or boolean as it is spelled. None for a list, a table or null.
    value: str | None
    # With a string's quotes.
    start: int
    end: int
    # Where the last part of its key is written.
    name_start: int
    # A YAML alias leads here, so the text belongs to another key.
    is_alias: bool = False

    def is_yaml_block(self, text: str) -> bool:
        return text.startswith(("|", ">"), self.start)

    def inside_quotes(self, text: str) -> tuple[int, int]:
        quotes = re.compile(_QUOTES, re.DOTALL).match(text, self.start, self.end)
        width = len(quotes[1]) if quotes else 0
        return self.start + width, self.end - width


class Spelling:
    """Where the file's text spells the parts of a node's value. Make one for all of its parts."""

    def __init__(self, node: Node, text: str) -> None:
        self._value = node.value or ""
        self._first, self._last = node.inside_quotes(text)
        self._written = text[self._first : self._last]
        self._is_verbatim = self._written == self._value
        # A comment may follow the `|` of a YAML block.
        self._body = self._written.find("\n") + 1 if node.is_yaml_block(text) else 0
        self._turns: dict[str, dict[int, int]] = {}

    def span_of(self, start: int, end: int) -> tuple[int, int]:
        """Where `value[start:end]` stands; if unsure, all of the value."""
        part = self._value[start:end]
        at = start if self._is_verbatim else self._by_word(start, part)
        if at is None and part:
            at = self._by_turn(part).get(start)
        if at is None:
            return self._first, self._last
        return self._first + at, self._first + at + len(part)

    def _by_word(self, start: int, part: str) -> int | None:
        meant, written = self._word_starts
        index = bisect_right(meant, start) - 1
        if index < 0 or not part:
            return None
        at = written[index] + start - meant[index]
        return at if self._written.startswith(part, at) else None

    @cached_property
    def _word_starts(self) -> tuple[list[int], list[int]]:
        """In the value and in the file, if the two differ only in white space, as a block does."""
        if self._value.split() != self._written[self._body :].split():
            return [], []
        words = re.compile(_WORD)
        meant, written = words.finditer(self._value), words.finditer(self._written, self._body)
        return [word.start() for word in meant], [word.start() for word in written]

    def _by_turn(self, part: str) -> dict[int, int]:
        """Escapes shift the places of a part, but keep their order."""
        if part not in self._turns:
            ahead = re.compile(f"(?={re.escape(part)})")
            meant = [match.start() for match in ahead.finditer(self._value)]
            seen = [match.start() for match in ahead.finditer(self._written, self._body)]
            self._turns[part] = (
                dict(zip(meant, seen, strict=True)) if len(meant) == len(seen) else {}
            )
        return self._turns[part]
