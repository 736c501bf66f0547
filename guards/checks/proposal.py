"""One commented piece of a config, and how its values are spelled."""

import re
from collections.abc import Iterable
from textwrap import wrap
from typing import NamedTuple

from guards.repo import paths
from guards.repo.toml import quote

_WIDTH = 100


class Entry(NamedTuple):
    guard: str
    # Our own words only: text from the repository could end the comment.
    comment: str
    lines: list[str]
    # One that is not active is a hint, written as a comment.
    is_active: bool = True

    @property
    def text(self) -> str:
        body = "\n".join(self.lines).split("\n") if self.lines else []
        lines = [f"# {line}" for line in wrap(self.comment, _WIDTH - 2, break_on_hyphens=False)]
        lines += body if self.is_active else [f"# {line}" for line in body]
        return "\n".join(lines) + "\n"


def array(values: Iterable[str]) -> str:
    return f"[{', '.join(map(quote, values))}]"


def list_key(key: str, values: list[str]) -> str:
    line = f"{key} = {array(values)}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{key} = [", *(f"  {quote(value)}," for value in values), "]"])


def pattern_for(path: str) -> str:
    """The pattern that stands for just this path. `?` takes the place of a byte that is no text."""
    literal = re.sub("[\ud800-\udfff]", "?", re.sub(r"[*?\[]", r"[\g<0>]", paths.shown(path)))
    return f"./{literal}" if literal.startswith("!") or not literal.strip() else literal
