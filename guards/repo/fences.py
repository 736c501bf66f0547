"""The fenced code blocks of Markdown, in a page, a quote or a doc comment."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LEADER = r"^[ \t>*]*+(?P<slashes>//[/!]?[ \t>*]*+)?"
_OPENER = re.compile(
    rf"{_LEADER}(?P<mark>`{{3,}}+(?!.*`)|~{{3,}}+)(?P<info>.*+)\n?|^[ \t]*+<!--", re.MULTILINE
)
_LANGUAGE = re.compile(r"[ \t{]*+([\w-]*+)")


class CodeBlock(NamedTuple):
    # In lower case. None for an HTML comment.
    language: str | None
    # The offsets of its content, without the fences.
    start: int
    end: int
    # All that follows the opening mark, such as `rust,no_run`.
    info: str = ""


def code_blocks(text: str, start: int = 0, end: int | None = None) -> Iterator[CodeBlock]:
    """Yields the fenced blocks, and the HTML comments that start a line. Lines must end in LF."""
    at, end = start, len(text) if end is None else end
    while opener := _OPENER.search(text, at, end):
        mark, info = opener["mark"], opener["info"] or ""
        slashes = "//[/!]?[ \t>*]*+" if opener["slashes"] else ""
        closer = rf"(?m)^[ \t>*]*+{slashes}{mark}{mark[0]}*+[ \t]*+$" if mark else "-->"
        closed = re.compile(closer).search(text, opener.end(), end)
        stop, at = closed.span() if closed else (end, end)
        language = _LANGUAGE.match(info) if mark else None
        yield CodeBlock(language[1].lower() if language else None, opener.end(), stop, info)
