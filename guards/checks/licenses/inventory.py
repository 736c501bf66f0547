"""The license inventory: a table whose columns are found by their headers."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from guards.checks.licenses import sheet
from guards.checks.licenses.sheet import Record, SheetFile
from guards.errors import Unreadable
from guards.finding import Location, Undecided
from guards.repo.text import STRAY_BYTE
from guards.words import count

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
        records = sheet.read_records(self.file, self.header.end, self.delimiter)
        self.rows = [record for record in records if self._is_row(record)]
        self._require_decoded()
        self.by_name: dict[str, list[Record]] = {}
        self.group_rows(str.lower)

    def _require_decoded(self) -> None:
        """A cell that is misread would match no crate and no [[allow]], and could be pruned."""
        for row in self.rows if self.file.stray_byte() is not None else ():
            for role in _JUDGED:
                if re.search(STRAY_BYTE, self.cell(row, role)):
                    cause = f"the {role} in this row is not UTF-8; {sheet.SET_ENCODING}"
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
        return [match.span() for match in sheet.cell_matches(self.file, row.start, self.delimiter)]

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
                if not sheet.COMMENT.match(self.file.text, record.start):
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
        lines = sheet.LINE.finditer(self.file.text, 0, _HEADER_WITHIN)
        for line in islice((line for line in lines if line[1].strip()), MOST_TITLE_LINES):
            for delimiter in sheet.DELIMITERS if line.end() < _HEADER_WITHIN else ():
                with suppress(Unreadable):
                    yield delimiter, sheet.read_record(self.file, line.start(), delimiter)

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
        for other in sheet.DELIMITERS.replace(self.delimiter, ""):
            first, *rest = line.split(other, len(self.header.cells))
            if len(rest) + 1 >= len(self.header.cells) and _CRATE_NAME.fullmatch(first):
                return other
        return None


def _bare(header: str) -> str:
    """Without accented letters too, so that a header matches in Windows-1252 as in UTF-8."""
    return re.sub(r"[\W_\x80-\u017f]+", "", header[:200]).casefold() or header
