"""A value of a TOML, JSON or YAML file, where it stands, and the dotted key that names it."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from guards.repo.toml_spans import KeyPath

_PART = r"""\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s."'\[\]]++))\s*+((?:\[(?:\d++|\*)\])*+)(\.|\Z)"""


class DottedKey:
    def __init__(self, text: str) -> None:
        self.text = text
        # None stands for any key or item.
        self._parts: list[str | None] = []
        at, more = 0, True
        while more:
            match = re.compile(_PART).match(text, at)
            if not match:
                raise ValueError(
                    f"`{text[:80]}` is not a dotted key; "
                    'quote a part that has a dot or a space, as in `a."b.c".d`'
                )
            double, single, bare, indexes, more_text = match.groups()
            self._parts.append(None if bare == "*" else bare or double or single or "")
            self._parts += [None if i == "*" else i for i in re.findall(r"\d+|\*", indexes)]
            at, more = match.end(), bool(more_text)

    @property
    def items(self) -> "DottedKey":
        """The key for all that lies right below this one."""
        return DottedKey(f"{self.text}.*")

    def may_be_in(self, text: str) -> bool:
        """False if the text lacks a word that the key needs."""
        return all(part in text for part in self._parts if part and not part.isdigit())

    def leads_through(self, path: KeyPath) -> bool:
        return len(path) <= len(self._parts) and all(
            part in (None, str(step)) for part, step in zip(self._parts, path, strict=False)
        )

    def names(self, path: KeyPath) -> bool:
        return len(path) == len(self._parts) and self.leads_through(path)

    def paths_in(self, data: object) -> list[tuple[KeyPath, object]]:
        """All that the key names in a parsed document."""
        level: list[tuple[KeyPath, object]] = [((), data)]
        for part in self._parts:
            level = [
                ((*path, step), item)
                for path, value in level
                if isinstance(value, dict | list)
                for step, item in (value.items() if isinstance(value, dict) else enumerate(value))
                if part in (None, str(step))
            ]
        return level


_QUOTES = r"""("{3}|'{3}|["']).*\1\Z"""
_WORD = r"\S+"


class ValueNode(NamedTuple):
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

    def __init__(self, node: ValueNode, text: str) -> None:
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
