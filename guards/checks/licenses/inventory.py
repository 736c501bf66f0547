"""The license inventory: delimited text as spreadsheets save it, with columns found by header.

The `csv` module does not tell where a cell lies, which findings and exact edits need.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from guards.errors import Unreadable
from guards.finding import Location, Undecided
from guards.repo.text import STRAY_BYTE, TextFile
from guards.words import count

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


MOST_TITLE_LINES = 50
_HEADER_WITHIN = 64 * 1024

# Without case, spaces or punctuation. Each role's first spelling is that of a known layout.
_HEADERS = {
    "name": ("packagename", "component", "name", "crate", "cratename", "package"),
    "version": ("version",),
    "license": ("licensespdx", "license", "licence", "licencespdx", "spdx", "spdxlicense"),
    "source": ("source",),
    "party": ("dependencytype",),
    "repository": ("repositoryurl", "origin", "repository"),
    "description": ("description",),
    "authors": ("copyright", "authors"),
}
_ROLES = {header: role for role, headers in _HEADERS.items() for header in headers}
_REQUIRED = ("name", "license")
_JUDGED = (*_REQUIRED, "version", "source")
_CRATE_NAME = re.compile(r"[\w-]+")
_NOT_TEXT = (
    "it has NUL bytes, as a workbook does; save it as CSV, "
    "or set `encoding` in [licenses] if it is UTF-16 with no byte order mark"
)


class Inventory:
    """Raises `Unreadable`. `headers` gives the user's own header for some roles."""

    def __init__(
        self, path: str, data: bytes, headers: Mapping[str, str], encoding: str = "utf-8"
    ) -> None:
        self.path = path
        self.file = SheetFile(path, data, encoding)
        if "\0" in self.file.text:
            raise self.file.unreadable(self.file.text.index("\0"), _NOT_TEXT)
        self._headers = headers
        self._roles = {header: role for header, role in _ROLES.items() if role not in headers}
        self._roles |= {_bare(header): role for role, header in headers.items()}
        if conflict := self.file.conflict():
            raise conflict
        self.delimiter, self.header = self._find_header()
        self.columns = self._columns()
        records = read_records(self.file, self.header.end, self.delimiter)
        self.rows = [record for record in records if self._is_row(record)]
        self._require_decoded()
        self.by_name: dict[str, list[Record]] = {}
        self.group_rows(str.lower)

    def _require_decoded(self) -> None:
        """A cell that is misread would match no crate and no [[allow]], and could be pruned."""
        for row in self.rows if self.file.stray_byte() is not None else ():
            for role in _JUDGED:
                if re.search(STRAY_BYTE, self.cell(row, role)):
                    cause = f"the {role} in this row is not UTF-8; {SET_ENCODING}"
                    raise self.file.unreadable(self.spans(row)[self.columns[role]][0], cause)

    def group_rows(self, key: Callable[[str], str]) -> None:
        """Fills `by_name`. `key` gives the lowercase name of the crate that a row's name means."""
        self.by_name = {}
        for row in self.rows:
            self.by_name.setdefault(key(self.cell(row, "name")), []).append(row)

    def cell(self, row: Record, role: str) -> str:
        index = self.columns.get(role, len(row.cells))
        return row.cells[index] if index < len(row.cells) else ""

    @property
    def layout(self) -> str | None:
        """The name column's header, where it is that of a known layout."""
        header = _bare(self.cell(self.header, "name"))
        return header if header in ("packagename", "component") else None

    def spans(self, row: Record) -> list[tuple[int, int]]:
        return [match.span() for match in cell_matches(self.file, row.start, self.delimiter)]

    def location(self, row: Record, role: str, found: str = "") -> Location:
        spans, index = self.spans(row), self.columns[role]
        offset = spans[index][0] if index < len(spans) else spans[-1][1]
        return self.file.location(offset, found[:200])

    def undecided(self, row: Record, doubt: str, reason: str) -> Undecided:
        line, _ = self.file.position(row.start)
        return Undecided(
            self.path, line, f"the row for {self.cell(row, 'name')[:200]} {doubt}: {reason}"
        )

    def _find_header(self) -> tuple[str, Record]:
        nearest: tuple[int, Record | None] = (0, None)
        commented = None
        for delimiter, record in self._possible_headers():
            roles = {self._roles.get(_bare(cell)) for cell in record.cells} - {None}
            if roles.issuperset(_REQUIRED):
                if not COMMENT.match(self.file.text, record.start):
                    return delimiter, record
                # It is the header only if no line below is one.
                commented = commented or (delimiter, record)
            if len(roles) > nearest[0]:
                nearest = len(roles), record
        if commented:
            return commented
        if nearest[1] is None:
            cause = (
                f"none of its first {MOST_TITLE_LINES} lines is a header with a name and a license"
            )
            raise Unreadable(self.path, f"{cause}; `columns` in [licenses] names other headers")
        present = {self._roles.get(_bare(cell)) for cell in nearest[1].cells}
        raise self._no_column(nearest[1], next(r for r in _REQUIRED if r not in present))

    def _possible_headers(self) -> Iterator[tuple[str, Record]]:
        """Each line is tried afresh, so that a stray quote in a title hides nothing."""
        lines = LINE.finditer(self.file.text, 0, _HEADER_WITHIN)
        for line in islice((line for line in lines if line[1].strip()), MOST_TITLE_LINES):
            for delimiter in DELIMITERS if line.end() < _HEADER_WITHIN else ():
                with suppress(Unreadable):
                    yield delimiter, read_record(self.file, line.start(), delimiter)

    def _no_column(self, header: Record, role: str) -> Unreadable:
        cause = f'the header has no {role} column; name it with `columns.{role} = "..."`'
        if role in self._headers:
            cause = f"the header has no `{self._headers[role]}`, which `columns.{role}` names"
        return self.file.unreadable(header.start, f"{cause} in [licenses]")

    def _columns(self) -> dict[str, int]:
        columns: dict[str, int] = {}
        cells = self.header.cells
        for index, cell in enumerate(cells):
            role = self._roles.get(_bare(cell))
            if role and columns.setdefault(role, index) != index and role in _JUDGED:
                cause = (
                    f"both `{cells[columns[role]]}` and `{cell}` could be the {role} column; "
                    f"rename one, or choose with `columns.{role}` in [licenses]"
                )
                raise self.file.unreadable(self.spans(self.header)[index][0], cause)
        for role in self._headers:
            if role not in columns:
                raise self._no_column(self.header, role)
        return columns

    def _is_row(self, record: Record) -> bool:
        """False for a blank row, a ruled line, a note, and the header over again."""
        name, license = (self.cell(record, role) for role in _REQUIRED)
        width = len(self.header.cells)
        if not "".join(record.cells).strip("-=:"):
            return False
        if any(record.cells[width:]):
            cause = (
                f"the row has {count(len(record.cells), 'cell')} but the header has {width}; "
                f"put quotes round a cell that holds {self.delimiter!r}"
            )
        elif license and not name:
            cause = "the row has a license but no name"
        elif len(record.cells) == 1 and (other := self._other_delimiter(record)):
            cause = f"the row is separated by {other!r} but the header by {self.delimiter!r}"
        elif name.lower() == self.cell(self.header, "name").lower():
            return license.lower() != self.cell(self.header, "license").lower()
        else:
            return bool(license or _CRATE_NAME.fullmatch(name))
        raise self.file.unreadable(record.start, cause)

    def _other_delimiter(self, record: Record) -> str | None:
        line = self.file.text[record.start : record.end].strip()
        for other in DELIMITERS.replace(self.delimiter, ""):
            first, *rest = line.split(other, len(self.header.cells))
            if len(rest) + 1 >= len(self.header.cells) and _CRATE_NAME.fullmatch(first):
                return other
        return None


def _bare(header: str) -> str:
    """Without accented letters too, so that a header matches in Windows-1252 as in UTF-8."""
    return re.sub(r"[\W_\x80-\u017f]+", "", header[:200]).casefold() or header
