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

_DELIMITERS = ",;\t|"
_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
_COMMENT = re.compile(r" *+#[^\r\n]*+")
_SET_ENCODING = 'save the file as UTF-8, or set `encoding = "windows-1252"` in [licenses]'
_BLANK_LINES = re.compile(r"[\r\n]*")
# A paste from a web page or an old export can leave these around a value. The last one is the
# byte of a no-break space in Windows-1252.
_INVISIBLE = " \u200b\ufeff\x1a\udca0"

_MAX_TITLE_LINES = 50
_HEADER_WITHIN = 64 * 1024

# The headers for each role (a column's meaning), without case, spaces or punctuation.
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
_REQUIRED_ROLES = ("name", "license")
_CHECKED_ROLES = (*_REQUIRED_ROLES, "version", "source")
_CRATE_NAME = re.compile(r"[\w-]+")
_NOT_TEXT = (
    "it has NUL bytes, as a workbook does; save it as CSV, "
    "or set `encoding` in [licenses] if it is UTF-16 with no byte order mark"
)


class SheetFile(TextFile):
    """A text file whose lines may also end in a lone CR."""

    @property
    def newline(self) -> str:
        end = re.search(r"\r\n?|\n", self.text)
        return end[0] if end else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def storable(self, text: str) -> str:
        """Return `text` with `?` for each character the encoding lacks. Raises `Unreadable`."""
        is_in_doubt = self.encoding == "utf-8" and not text.isascii()
        if is_in_doubt and (offset := self.stray_byte()) is not None:
            cause = f"this is not UTF-8, so `{text[:80]}` can't be added; {_SET_ENCODING}"
            raise self.unreadable(offset, cause)
        return text.encode(self.encoding, "replace").decode(self.encoding)


class Record(NamedTuple):
    start: int
    # The offset after the record's line end.
    end: int
    cells: list[str]


class Inventory:
    """A parsed inventory. `headers` maps roles to custom headers. Raises `Unreadable`."""

    def __init__(
        self, path: str, data: bytes, headers: Mapping[str, str], encoding: str = "utf-8"
    ) -> None:
        self.path = path
        self.file = SheetFile(path, data, encoding)
        if "\0" in self.file.text:
            raise self.file.unreadable(self.file.text.index("\0"), _NOT_TEXT)
        self._headers = headers
        self._roles = {header: role for header, role in _ROLES.items() if role not in headers}
        self._roles |= {_normalize_header(header): role for role, header in headers.items()}
        if conflict := self.file.conflict():
            raise conflict
        self.delimiter, self.header = self._find_header()
        self.columns = self._columns()
        records = _read_records(self.file, self.header.end, self.delimiter)
        self.rows = [record for record in records if self._is_row(record)]
        self._require_decoded()
        self.by_name: dict[str, list[Record]] = {}
        self.group_rows(str.lower)

    def _require_decoded(self) -> None:
        """Refuse a misdecoded cell: it would match no crate or [[allow]], and could be pruned."""
        if self.file.stray_byte() is None:
            return
        for row in self.rows:
            for role in _CHECKED_ROLES:
                if re.search(STRAY_BYTE, self.cell(row, role)):
                    cause = f"the {role} in this row is not UTF-8; {_SET_ENCODING}"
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
        header = _normalize_header(self.cell(self.header, "name"))
        return header if header in ("packagename", "component") else None

    def spans(self, row: Record) -> list[tuple[int, int]]:
        return [match.span() for match in _cell_matches(self.file, row.start, self.delimiter)]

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
            roles = {self._roles.get(_normalize_header(cell)) for cell in record.cells} - {None}
            if roles.issuperset(_REQUIRED_ROLES):
                if not _COMMENT.match(self.file.text, record.start):
                    return delimiter, record
                # A commented line is the header only if no uncommented line is.
                commented = commented or (delimiter, record)
            if len(roles) > nearest[0]:
                nearest = len(roles), record
        if commented:
            return commented
        if nearest[1] is None:
            cause = (
                f"none of its first {_MAX_TITLE_LINES} lines is a header with a name and a license"
            )
            raise Unreadable(self.path, f"{cause}; `columns` in [licenses] names other headers")
        present = {self._roles.get(_normalize_header(cell)) for cell in nearest[1].cells}
        raise self._no_column(nearest[1], next(r for r in _REQUIRED_ROLES if r not in present))

    def _possible_headers(self) -> Iterator[tuple[str, Record]]:
        """Parse from each line separately, so that a stray quote in a title hides no header."""
        lines = _LINE.finditer(self.file.text, 0, _HEADER_WITHIN)
        for line in islice((line for line in lines if line[1].strip()), _MAX_TITLE_LINES):
            if line.end() >= _HEADER_WITHIN:
                return
            for delimiter in _DELIMITERS:
                with suppress(Unreadable):
                    yield delimiter, _read_record(self.file, line.start(), delimiter)

    def _no_column(self, header: Record, role: str) -> Unreadable:
        cause = f'the header has no {role} column; name it with `columns.{role} = "..."`'
        if role in self._headers:
            cause = f"the header has no `{self._headers[role]}`, which `columns.{role}` names"
        return self.file.unreadable(header.start, f"{cause} in [licenses]")

    def _columns(self) -> dict[str, int]:
        columns: dict[str, int] = {}
        cells = self.header.cells
        for index, cell in enumerate(cells):
            role = self._roles.get(_normalize_header(cell))
            if role and columns.setdefault(role, index) != index and role in _CHECKED_ROLES:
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
        """False for a blank row, a ruled line, a note or a repeated header. Raises if malformed."""
        name, license = (self.cell(record, role) for role in _REQUIRED_ROLES)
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
        for other in _DELIMITERS.replace(self.delimiter, ""):
            first, *rest = line.split(other, len(self.header.cells))
            if len(rest) + 1 >= len(self.header.cells) and _CRATE_NAME.fullmatch(first):
                return other
        return None


def tidy(value: str) -> str:
    return " ".join(value.split()).strip(_INVISIBLE)


def csv_cell(value: str, *, always_quoted: bool = False) -> str:
    """Return the value as a cell, in quotes if it holds any delimiter that a reader may expect."""
    needs_quotes = always_quoted or any(mark in value for mark in f'{_DELIMITERS}"\r\n')
    return '"' + value.replace('"', '""') + '"' if needs_quotes else value


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    plain = rf"[^{re.escape(delimiter)}\r\n]*+"
    space = " \xa0\udca0\t".replace(delimiter, "")
    return re.compile(rf'[{space}]*+"((?:[^"]++|"")*+)("?)({plain})|{plain}')


def _cell_matches(file: TextFile, start: int, delimiter: str) -> Iterator[re.Match[str]]:
    """Match each cell of the record at `start`. Group 1 is the inside of a quoted cell."""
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


def _read_record(file: TextFile, start: int, delimiter: str) -> Record:
    line = _LINE.match(file.text, start)
    assert line is not None
    if '"' not in line[1]:
        return Record(start, line.end(), [*map(tidy, line[1].split(delimiter))])
    cells = []
    for match in _cell_matches(file, start, delimiter):
        is_quoted = match[1] is not None and not match[3].strip()
        cells.append(tidy(match[1].replace('""', '"') if is_quoted else match[0]))
    line = _LINE.match(file.text, match.end())
    assert line is not None
    return Record(start, line.end(), cells)


def _read_records(file: TextFile, start: int, delimiter: str) -> Iterator[Record]:
    """Yield the records from `start` on, skipping empty lines and `#` comments."""
    while (blank := _BLANK_LINES.match(file.text, start)) and blank.end() < len(file.text):
        start = blank.end()
        if comment := _COMMENT.match(file.text, start):
            start = comment.end()
            continue
        record = _read_record(file, start, delimiter)
        yield record
        start = record.end


def _normalize_header(header: str) -> str:
    """Drop case, punctuation and accented letters, whose bytes depend on the encoding."""
    return re.sub(r"[\W_\x80-\u017f]+", "", header[:200]).casefold() or header
