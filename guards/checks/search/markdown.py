"""The code blocks, headings and tables of a Markdown text whose lines end in LF."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guards.policy.folders import HISTORY_WORDS

_IS_GONE = re.compile(r"(?i)\b(?:removed|renamed|deprecated)\b")
_OPENER = re.compile(r"^[ \t]*+(?:(`{3,}+(?!.*`)|~{3,}+)[ \t{]*+([\w-]*+).*+\n?|<!--)", re.M)
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*$")
_DELIMITER_ROW = re.compile(r"(?=.*\|)[ \t>]*+\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||$))++[ \t]*+$")
_LIST_ITEM = re.compile(r" {0,3}(?:[-+*]|\d{1,9}[.)])(?:[ \t]|$)")
_FIRST_CELL = re.compile(r"[ \t>]*+\|?[ \t]*+((?:[^|\\]++|\\.?)*+)")
_LINK_TARGET = r"(?:\((?:[^()]++|\([^()]*+\))*+\)|\[[^\[\]]*+\])"
# Code is kept as it is. Images, tags and the targets of links go.
_MARKUP = re.compile(
    rf"(?P<ticks>`++)(?P<code>.+?)(?P=ticks)|\\(?P<escaped>[^\w\s]|_)|!\[[^\[\]]*+\]{_LINK_TARGET}"
    rf"|\]{_LINK_TARGET}?|\[|</?[A-Za-z!][^<>]*+>|\*++|~~"
    # Unlike an asterisk, an underscore marks emphasis only at both ends of a word.
    r"|(?<!\w)(?P<bars>_{1,3})(?P<emphasized>[^\s_](?:.*?[^\s_])??)(?P=bars)(?!\w)"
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
    previous, is_in_table, is_in_list = Cell("", 0), False, False
    for line in _prose_lines(text):
        heading = None
        if line.text[:4].strip() and not line.text.startswith("\t"):
            is_continued = is_in_list and line.text.startswith("  ")
            is_in_list = is_continued or bool(_LIST_ITEM.match(line.text))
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
            # Four spaces make a code block, but within a list they only continue an item.
            is_in_table = is_in_list or not previous.text.startswith(("    ", "\t"))
        elif is_in_table and "|" in line.text and (cell := _first_cell(line)).text:
            for each in above:
                each.cells.append(cell)
        if heading:
            found.append(heading)
            above = [each for each in above if each.level < heading.level] + [heading]
            is_in_table = False
        previous = Cell("", 0) if heading else line
    return found


def past_sections(text: str) -> Iterator[tuple[int, int]]:
    """The spans under a heading such as "Migrating from 0.4", which tell of the past."""
    every = headings(text)
    for number, heading in enumerate(every):
        if HISTORY_WORDS.search(heading.text) or _IS_GONE.search(heading.text):
            ends = (later.offset for later in every[number + 1 :] if later.level <= heading.level)
            yield heading.offset, next(ends, len(text))


def plain(markdown: str) -> str:
    """Without backticks, emphasis, tags and link syntax."""
    return " ".join(_MARKUP.sub(_shown, markdown.strip()[:2000]).split())


def _shown(markup: re.Match[str]) -> str:
    emphasized = markup["emphasized"]
    return plain(emphasized) if emphasized else markup["code"] or markup["escaped"] or ""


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
