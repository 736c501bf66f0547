"""A value of a TOML, JSON or YAML file, and where it stands."""

import re
from typing import NamedTuple

from guards.repo.toml_spans import KeyPath

_QUOTES = r"""("{3}|'{3}|["']).*\1\Z"""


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
        quotes = re.match(_QUOTES, text[self.start : self.end], re.DOTALL)
        width = len(quotes[1]) if quotes else 0
        return self.start + width, self.end - width

    def span_of(self, start: int, end: int, text: str) -> tuple[int, int]:
        """Where the file's text spells `value[start:end]`; if unsure, all of the value."""
        first, last = self.inside_quotes(text)
        value, written = self.value or "", text[first:last]
        if written == value:
            return first + start, first + end
        # Escapes and the indentation of a YAML block shift the part, but keep its turn.
        part = f"(?={re.escape(value[start:end])})"
        meant, seen = ([m.start() for m in re.finditer(part, each)] for each in (value, written))
        if len(meant) != len(seen) or start == end:
            return first, last
        first += seen[meant.index(start)]
        return first, first + end - start
