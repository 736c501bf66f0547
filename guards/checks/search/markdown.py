"""The headings and tables of a Markdown text whose lines end in LF."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from guards.policy.folders import tells_of_history
from guards.repo.fences import code_blocks

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_TITLE = re.compile(r"^ {0,3}(#{1,6})[ \t](.*)|^(\w.*)\n(?:(=)=*+|-++)[ \t]*+$", re.MULTILINE)
_IS_GONE = re.compile(r"(?i)\b(?:removed|renamed|deprecated)\b")
_LONGEST_CELL = 2000


class Cell(NamedTuple):
    text: str
    offset: int


class Heading(NamedTuple):
    """With the first column of the tables below it, as far as the next heading of its rank."""

    text: str
    offset: int
    level: int
    cells: list[Cell]


@cache
def _parser() -> "MarkdownIt":
    # It is slow to import, and only a list that is read from a table needs it.
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def headings(text: str) -> list[Heading]:
    """As GitHub reads them."""
    tokens: list[Token] = []
    # Only the blocks: the inline syntax of all the prose would take several times as long.
    _parser().block.parse(text, _parser(), {}, tokens)
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    found: list[Heading] = []
    above: list[Heading] = []
    for (before, token), inline in zip(pairwise([*tokens[:1], *tokens]), tokens[1:], strict=False):
        line = token.map or before.map
        if token.type == "heading_open" and line:
            heading = Heading(plain(inline.content), starts[line[0]], int(token.tag[1]), [])
            found.append(heading)
            above = [each for each in above if each.level < heading.level] + [heading]
        elif (before.type, token.type) == ("tr_open", "td_open") and line:
            row = text[starts[line[0]] : starts[line[0] + 1]]
            if "|" in row and (name := plain(inline.content)):
                column = max(row.find(name), row.find(inline.content), 0)
                for each in above:
                    each.cells.append(Cell(name, starts[line[0]] + column))
    return found


def plain(markdown: str) -> str:
    """Without backticks, emphasis, images, tags and link syntax."""
    # A reference link's target is defined elsewhere in the page, if at all.
    written = re.sub(r"\[([^\[\]]*+)\](?:\[[^\[\]]*+\])?(?!\()", r"\1", markdown[:_LONGEST_CELL])
    parts = _parser().parseInline(written.strip())[0].children or ()
    shown = (part.content for part in parts if part.type in ("text", "code_inline"))
    return " ".join("".join(shown).split())


def past_sections(text: str) -> Iterator[tuple[int, int]]:
    """The spans under a heading such as "Migrating from 0.4", which tell of the past.

    This runs on every page, so it looks for headings without the parser.
    """
    blocks = list(code_blocks(text))
    found = (
        m for m in _TITLE.finditer(text) if not any(b.start <= m.start() < b.end for b in blocks)
    )
    titles = [(m.start(), len(m[1] or m[4] or "##"), m[2] or m[3] or "") for m in found]
    for number, (offset, level, title) in enumerate(titles):
        if tells_of_history(title.strip()) or _IS_GONE.search(title):
            ends = (at for at, later, _ in titles[number + 1 :] if later <= level)
            yield offset, next(ends, len(text))
