"""A value of a TOML, JSON or YAML file, its offsets, and the dotted key that names it."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from guards.repo.toml_spans import KeyPath

_PART = r"""\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s."'\[\]]++))\s*+((?:\[(?:\d++|\*)\])*+)(\.|\Z)"""

_QUOTES = r"""("{3}|'{3}|["']).*\1\Z"""
_WORD = r"\S+"


class DottedKey:
    """A key such as `jobs.*.steps[0].uses`. Raises ValueError if the text is not one."""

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
        """The key that names every direct child of this one."""
        return DottedKey(f"{self.text}.*")

    def may_be_in(self, text: str) -> bool:
        """A quick test before parsing: false if the text lacks one of the key's names."""
        return all(part in text for part in self._parts if part and not part.isdigit())

    def leads_through(self, path: KeyPath) -> bool:
        return len(path) <= len(self._parts) and all(
            part in (None, str(step)) for part, step in zip(self._parts, path, strict=False)
        )

    def names(self, path: KeyPath) -> bool:
        return len(path) == len(self._parts) and self.leads_through(path)

    def paths_in(self, data: object) -> list[tuple[KeyPath, object]]:
        """Return the path and the value of everything that the key names in a parsed document."""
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


class ValueNode(NamedTuple):
    key: KeyPath
    # A string, or a number or boolean as it is spelled. None for a list, a table or null.
    value: str | None
    # The span includes a string's quotes.
    start: int
    end: int
    # Where the last part of its key is written.
    name_start: int
    # True if the value is reached through a YAML alias, so that its text belongs to another key.
    is_alias: bool = False

    def is_yaml_block(self, text: str) -> bool:
        return text.startswith(("|", ">"), self.start)

    def inside_quotes(self, text: str) -> tuple[int, int]:
        quotes = re.compile(_QUOTES, re.DOTALL).match(text, self.start, self.end)
        width = len(quotes[1]) if quotes else 0
        return self.start + width, self.end - width


class Spelling:
    """Maps parts of a node's value to the file, where escapes or indentation may shift them.

    It caches its work, so use one instance for all the parts of a value.
    """

    def __init__(self, node: ValueNode, text: str) -> None:
        self._value = node.value or ""
        self._first, self._last = node.inside_quotes(text)
        self._written = text[self._first : self._last]
        self._is_verbatim = self._written == self._value
        # A comment may follow the `|` of a YAML block.
        self._body = self._written.find("\n") + 1 if node.is_yaml_block(text) else 0
        self._occurrences: dict[str, dict[int, int]] = {}

    def span_of(self, start: int, end: int) -> tuple[int, int]:
        """Return the file's span for `value[start:end]`, or for the whole value if unsure."""
        part = self._value[start:end]
        at = start if self._is_verbatim else self._offset_by_word(start, part)
        if at is None and part:
            at = self._occurrence_offsets(part).get(start)
        if at is None:
            return self._first, self._last
        return self._first + at, self._first + at + len(part)

    def _offset_by_word(self, start: int, part: str) -> int | None:
        meant, written = self._word_starts
        index = bisect_right(meant, start) - 1
        if index < 0 or not part:
            return None
        at = written[index] + start - meant[index]
        return at if self._written.startswith(part, at) else None

    @cached_property
    def _word_starts(self) -> tuple[list[int], list[int]]:
        """The offsets of the words in the value and in the file, if only white space differs."""
        if self._value.split() != self._written[self._body :].split():
            return [], []
        words = re.compile(_WORD)
        meant, written = words.finditer(self._value), words.finditer(self._written, self._body)
        return [word.start() for word in meant], [word.start() for word in written]

    def _occurrence_offsets(self, part: str) -> dict[int, int]:
        """Map the nth occurrence of `part` in the value to its nth occurrence in the file."""
        if part not in self._occurrences:
            ahead = re.compile(f"(?={re.escape(part)})")
            meant = [match.start() for match in ahead.finditer(self._value)]
            seen = [match.start() for match in ahead.finditer(self._written, self._body)]
            self._occurrences[part] = (
                dict(zip(meant, seen, strict=True)) if len(meant) == len(seen) else {}
            )
        return self._occurrences[part]
