"""The code blocks, headings and tables of a Markdown text whose lines end in LF."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENER = re.compile(r"^[ \t]*+(?:(`{3,}+(?!.*`)|~{3,}+)[ \t{]*+([\w-]*+).*+\n?|<!--)", re.M)
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*$")
_DELIMITER_ROW = re.compile(r"(?=.*\|)[ \t>]*+\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))++[ \t]*+$")
_FIRST_CELL = re.compile(r"[ \t>]*+\|?[ \t]*+((?:[^|\\]++|\\.?)*+)")
_LINK_TARGET = r"(?:\((?:[^()]++|\([^()]*+\))*+\)|\[[^\[\]]*+\])"
# Code is kept as it is. Images, tags and the targets of links go.
_MARKUP = re.compile(
    rf"(?P<ticks>`++)(?P<code>.+?)(?P=ticks)|\\(?P<escaped>[^\w\s]|_)|!\[[^\[\]]*+\]{_LINK_TARGET}"
    rf"|\]{_LINK_TARGET}?|\[|</?[A-Za-z!][^<>]*+>|\*++|~~"
)


class CodeBlock(NamedTuple):
    # None for an HTML comment.
    language: str | None
    start: int
    end: int


class Cell(NamedTuple):
    text: str
    offset: int


class Heading(NamedTuple):
    """With the first column of the tables below it, as far as the next heading of its rank."""

    text: str
    offset: int
    level: int
    cells: list[Cell]


def code_blocks(text: str) -> Iterator[CodeBlock]:
    """The insides of fences and of comments that start a line."""
    at = 0
    while opener := _OPENER.search(text, at):
        fence = opener[1]
        closer = rf"(?m)^[ \t]*+{fence}{fence[0]}*+[ \t]*+$" if fence else "-->"
        closed = re.compile(closer).search(text, opener.end())
        end, at = closed.span() if closed else (len(text), len(text))
        yield CodeBlock(opener[2], opener.end(), end)


def headings(text: str) -> list[Heading]:
    found: list[Heading] = []
    above: list[Heading] = []
    previous, is_in_table = Cell("", 0), False
    for line in _prose_lines(text):
        heading = None
        if marks := _HEADING.match(line.text):
            title = line.text[marks.end() :].rstrip()
            title = title.rstrip("#") if title.rstrip("#").endswith(" ") else title
            heading = Heading(plain(title), line.offset, len(marks[1]), [])
        elif not line.text.strip(" \t>"):
            is_in_table = False
        elif underline := _UNDERLINE.match(line.text):
            if previous.text.strip() and not is_in_table:
                level = 1 if "=" in underline[1] else 2
                heading = Heading(plain(previous.text), previous.offset, level, [])
            is_in_table = False
        elif _DELIMITER_ROW.match(line.text):
            is_in_table = True
        elif is_in_table and "|" in line.text and (cell := _first_cell(line)).text:
            for each in above:
                each.cells.append(cell)
        if heading:
            found.append(heading)
            above = [each for each in above if each.level < heading.level] + [heading]
            is_in_table = False
        previous = Cell("", 0) if heading else line
    return found


def plain(markdown: str) -> str:
    """Without backticks, emphasis, tags and link syntax."""
    text = _MARKUP.sub(lambda m: m["code"] or m["escaped"] or "", markdown.strip()[:2000])
    return " ".join(text.split())


def _first_cell(line: Cell) -> Cell:
    cell = _FIRST_CELL.match(line.text)
    assert cell
    text = plain(cell[1].replace("\\|", "|"))
    return Cell(text, line.offset + cell.start(1) + max(cell[1].find(text), 0))


def _prose_lines(text: str) -> Iterator[Cell]:
    at = 0
    for block in [*code_blocks(text), CodeBlock(None, len(text), len(text))]:
        for line in text[at : block.start].split("\n"):
            yield Cell(line, at)
            at += len(line) + 1
        at = block.end
