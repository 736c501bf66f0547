"""Delimited text as spreadsheets save it.

The `csv` module does not tell where a cell lies, which findings and exact edits need.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from guards.repo.text import TextFile

DELIMITERS = ",;\t|"
LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
COMMENT = re.compile(r" *+#[^\r\n]*+")
SET_ENCODING = 'save the file as UTF-8, or set `encoding = "windows-1252"` in [licenses]'
_BLANK_LINES = re.compile(r"[\r\n]*")
# What a paste from a web page or an old export leaves round a value. The last is the byte of a
# no-break space in Windows-1252.
_INVISIBLE = " \u200b\ufeff\x1a\udca0"


class SheetFile(TextFile):
    """Its lines may end in a lone CR too."""

    @property
    def newline(self) -> str:
        end = re.search(r"\r\n?|\n", self.text)
        return end[0] if end else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def storable(self, text: str) -> str:
        """`text` with `?` for each character that the encoding lacks. Raises `Unreadable`."""
        is_in_doubt = self.encoding == "utf-8" and not text.isascii()
        if is_in_doubt and (offset := self.stray_byte()) is not None:
            cause = f"this is not UTF-8, so `{text[:80]}` can't be added; {SET_ENCODING}"
            raise self.unreadable(offset, cause)
        return text.encode(self.encoding, "replace").decode(self.encoding)


class Record(NamedTuple):
    start: int
    # Past its line end.
    end: int
    cells: list[str]


def tidy(value: str) -> str:
    return " ".join(value.split()).strip(_INVISIBLE)


def written(value: str, *, always_quoted: bool = False) -> str:
    """A cell that reads as `value`, whichever delimiter a spreadsheet is told to expect."""
    needs_quotes = always_quoted or any(mark in value for mark in f'{DELIMITERS}"\r\n')
    return '"' + value.replace('"', '""') + '"' if needs_quotes else value


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    plain = rf"[^{re.escape(delimiter)}\r\n]*+"
    space = " \xa0\udca0\t".replace(delimiter, "")
    return re.compile(rf'[{space}]*+"((?:[^"]++|"")*+)("?)({plain})|{plain}')


def cell_matches(file: TextFile, start: int, delimiter: str) -> Iterator[re.Match[str]]:
    """The cells of the record at `start`, as written. Group 1 is the inside of a quoted one."""
    pattern = _cell_pattern(delimiter)
    while match := pattern.match(file.text, start):
        inside, closing, rest = match.groups()
        # Text after the closing quote, lines later, means that some other cell's quote closed it.
        if inside is not None and (not closing or (rest.strip() and re.search("[\r\n]", inside))):
            raise file.unreadable(start, "the quote that opens this cell is never closed")
        yield match
        if not file.text.startswith(delimiter, match.end()):
            return
        start = match.end() + 1


def read_record(file: TextFile, start: int, delimiter: str) -> Record:
    line = LINE.match(file.text, start)
    assert line is not None
    if '"' not in line[1]:
        return Record(start, line.end(), [*map(tidy, line[1].split(delimiter))])
    cells = []
    for match in cell_matches(file, start, delimiter):
        is_quoted = match[1] is not None and not match[3].strip()
        cells.append(tidy(match[1].replace('""', '"') if is_quoted else match[0]))
    line = LINE.match(file.text, match.end())
    assert line is not None
    return Record(start, line.end(), cells)


def read_records(file: TextFile, start: int, delimiter: str) -> Iterator[Record]:
    """The records from `start` on, less empty lines and `#` comments."""
    while (blank := _BLANK_LINES.match(file.text, start)) and blank.end() < len(file.text):
        start = blank.end()
        if comment := COMMENT.match(file.text, start):
            start = comment.end()
            continue
        record = read_record(file, start, delimiter)
        yield record
        start = record.end
