"""Adding, updating and removing inventory rows, without changing any other byte of the file."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from guards.cargo.lock import Package
from guards.cargo.semver import parse_version
from guards.cargo.source import CRATES_IO
from guards.checks.licenses import spdx
from guards.checks.licenses.inventory import Inventory, Record, csv_cell, tidy
from guards.checks.licenses.metadata import Metadata
from guards.checks.licenses.stale_rows import StatedPin
from guards.checks.licenses.usage import KnownCrates
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.words import count, some_of

# A cell that opens with one of these is a formula to a spreadsheet.
_FORMULA_MARKS = ("=", "+", "-", "@")
# With fewer rows, any order may be chance.
_MIN_ROWS_FOR_ORDER = 4
_SHARE_IN_ORDER = 0.8

Cells = Mapping[str, str]
SortKey = Callable[[Record], Any]

MAX_NAMES_SHOWN = 12

_PARTIES = {
    "local": "1st Party (workspace)",
    "git": "3rd Party (git)",
    "crates.io": "3rd Party (crates.io)",
    "registry": "3rd Party (registry)",
}


def edit_inventory(
    run: FixRun,
    inventory: Inventory,
    known: KnownCrates,
    changes: list[tuple[Metadata, Record | None]],
    removed: list[Record],
) -> tuple[bytes, list[Note]]:
    """Return the inventory's new bytes, and notes on what changed. Raises `Unreadable`.

    Each change pairs a crate's metadata with the row to update, or with None to add a row.
    """
    editor = InventoryEditor(inventory)
    added, updated = [], []
    remarks = []
    for metadata, row in sorted(changes, key=lambda change: _rank(change[0])):
        if row:
            cells = _updated_cells(inventory, row, metadata, known.held[metadata.name.lower()])
            if editor.update(row, cells):
                updated.append(metadata.name)
            if "license" in cells:
                said = f"where its row said {inventory.cell(row, 'license') or 'nothing'}"
                remarks.append(
                    f"{metadata.name} {metadata.version} is under {metadata.license}, {said}"
                )
        elif editor.add(_new_cells(metadata)):
            added.append(metadata.name)
            if not metadata.license:
                has = f"only the file {metadata.license_file}" if metadata.license_file else "none"
                remarks.append(f"{metadata.name} has an empty license cell: it states {has}")
    for row in removed:
        editor.remove(row)
    gone = [inventory.cell(row, "name") for row in removed]
    by_verb = {("add", "added"): added, ("update", "updated"): updated, ("remove", "removed"): gone}
    steps = [
        f"{run.did(*verb)} {count(len(names), 'row')} in {inventory.path}: "
        + some_of(sorted(set(names)), MAX_NAMES_SHOWN)
        for verb, names in by_verb.items()
        if names
    ]
    notes = [
        Note("done", f"licenses: {line}", subjects=("licenses",)) for line in (*steps, *remarks)
    ]
    return editor.result(), notes


class InventoryEditor:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        text = inventory.file.text
        header = text[inventory.header.start : inventory.header.end]
        self._newline = header[len(header.rstrip("\r\n")) :] or inventory.file.newline
        model_row = inventory.rows[0] if inventory.rows else inventory.header
        spans = inventory.spans(model_row)
        self._always_quoted = all(text.startswith('"', start) for start, _ in spans)
        self._added: dict[tuple[str, ...], Record] = {}
        # Maps a row's offset to the row and to the text that replaces it.
        self._replaced: dict[int, tuple[Record, str]] = {}

    def add(self, cells: Cells) -> bool:
        """Add a row. Returns False if the same row has been added already."""
        values = [""] * len(self._inventory.header.cells)
        for role, index in self._inventory.columns.items():
            values[index] = cells.get(role, "")
        row = Record(0, 0, values)
        return self._added.setdefault(tuple(values), row) is row

    def remove(self, row: Record) -> None:
        self._replaced[row.start] = row, ""

    def update(self, row: Record, cells: Cells) -> bool:
        """Set some cells of a row. Returns False if that changes nothing."""
        inventory = self._inventory
        text, spans = inventory.file.text, inventory.spans(row)
        written = [text[start:end] for start, end in spans]
        for role, value in cells.items():
            if role in inventory.columns and value != inventory.cell(row, role):
                index = inventory.columns[role]
                written += [""] * (index + 1 - len(written))
                written[index] = self._cell_text(value, written[index].startswith('"'))
        line_end = text[spans[-1][1] : row.end]
        line = inventory.delimiter.join(written) + line_end
        self._replaced[row.start] = row, line
        return line != text[row.start : row.end]

    def result(self) -> bytes:
        file = self._inventory.file
        edits = [(row.start, row.end, new) for row, new in self._replaced.values()]
        edits += ((at, at, line) for at, line in self._insertions())
        pieces, done = [""], 0
        # The sort is stable, so new rows at one place keep their order.
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            pieces += filter(None, [file.text[done:start]])
            if new and pieces[-1] and not pieces[-1].endswith(("\r", "\n")):
                pieces.append(self._newline)
            pieces += filter(None, [new])
            done = end
        text = "".join([*pieces, file.text[done:]])
        if not file.text.endswith(("\r", "\n")):
            text = text.removesuffix("\n").removesuffix("\r")
        return file.encode(text)

    def _cell_text(self, value: str, is_quoted: bool) -> str:
        value = tidy("".join(c for c in value if c.isprintable() or c.isspace()))
        if value.startswith(_FORMULA_MARKS):
            value = "'" + value
        # Without quotes, a `#` at the start of a line would open a comment.
        is_quoted = is_quoted or value.startswith("#")
        return csv_cell(self._inventory.file.storable(value), always_quoted=is_quoted)

    def _insertions(self) -> Iterator[tuple[int, str]]:
        if not self._added:
            return
        inventory = self._inventory
        key, is_descending, in_order = _detect_order(inventory)
        keys = [key(row) for row in in_order]
        last = inventory.rows[-1] if inventory.rows else inventory.header
        for row in sorted(self._added.values(), key=key, reverse=is_descending):
            below = bisect_right(keys, key(row))
            if not in_order:
                at = last.end
            elif is_descending:
                at = in_order[below - 1].start if below else in_order[0].end
            else:
                at = in_order[below - 1].end if below else in_order[0].start
            cells = (self._cell_text(cell, self._always_quoted) for cell in row.cells)
            yield at, inventory.delimiter.join(cells) + self._newline


def _rank(metadata: Metadata) -> tuple[object, ...]:
    version = parse_version(metadata.version or "0.0.0")
    return metadata.name, version, metadata.origin.spelled() if metadata.origin else ""


def _new_cells(metadata: Metadata, *, with_commit: bool = False) -> dict[str, str]:
    origin = metadata.origin
    if origin is None:
        source, kind = "local (workspace)", "local"
    else:
        source = origin.spelled(with_commit=with_commit)
        if origin.source.is_git:
            kind = "git"
        else:
            kind = "crates.io" if origin.source == CRATES_IO else "registry"
    return {
        "name": metadata.name,
        "version": metadata.version,
        "license": metadata.license,
        "source": source,
        "party": _PARTIES[kind],
        "repository": metadata.repository,
        "description": metadata.description,
        "authors": metadata.authors,
    }


def _updated_cells(
    inventory: Inventory, row: Record, metadata: Metadata, held: list[Package]
) -> dict[str, str]:
    """Return only the cells that the new version or source makes wrong."""
    new = _new_cells(metadata, with_commit="#" in inventory.cell(row, "source"))
    stated_pin = StatedPin(inventory, row)
    package = Package(metadata.name, parse_version(metadata.version), metadata.origin)
    # A cell that lists several versions keeps those that are still held.
    kept = {p.version for p in held if stated_pin.describes(p)}
    versions = "; ".join(map(str, sorted({*kept, package.version})))
    cells = {"version": versions} if stated_pin.texts else {}
    if not stated_pin.has_source_of(package):
        cells["source"] = new["source"]
        if inventory.cell(row, "party") in _PARTIES.values():
            cells["party"] = new["party"]
    if metadata.license and not _is_license_still_true(
        inventory.cell(row, "license"), metadata.license
    ):
        cells["license"] = metadata.license
    return cells


def _is_license_still_true(stated: str, actual: str) -> bool:
    """Whether the row's license is equivalent to the crate's, or is one of its alternatives."""
    try:
        required = spdx.parse_expression(actual)
    except ValueError:
        # The row is someone's reading of a license that the crate does not state in SPDX.
        return bool(stated)
    try:
        return spdx.implies(spdx.parse_expression(stated), required)
    except ValueError:
        return False


def _detect_order(inventory: Inventory) -> tuple[SortKey, bool, list[Record]]:
    """Return the sort key that fits best, whether it descends, and the rows that follow it.

    Those rows are in ascending order of the key. There are none if the file is not sorted.
    """
    rows, keys = inventory.rows, _name_keys(inventory)
    orders = [(key, False) for key in keys]
    has_enough_rows = len(rows) >= _MIN_ROWS_FOR_ORDER
    if has_enough_rows:
        orders += [(key, True) for key in keys]
        orders += [(_column_key(inventory, role, keys[0]), False) for role in inventory.columns]
    runs = [
        (key, down, _longest_sorted_subsequence(rows[::-1] if down else rows, key))
        for key, down in orders
    ]
    best = max(runs, key=lambda order: len(order[2]))
    # A long file that people keep by hand has a few rows out of place.
    is_long = len(rows) >= 3 * _MIN_ROWS_FOR_ORDER
    if len(best[2]) >= len(rows) * (_SHARE_IN_ORDER if is_long else 1):
        return best
    return keys[0], False, []


def _name_keys(inventory: Inventory) -> list[SortKey]:
    """Return the ways in which programs, people and spreadsheets sort names."""

    def key(fold: Callable[[str], str]) -> SortKey:
        return lambda row: fold(inventory.cell(row, "name"))

    return [
        key(str.lower),
        key(str),
        key(lambda name: name.lower().replace("-", "")),
        key(lambda name: name.lower().replace("-", "").replace("_", "")),
    ]


def _column_key(inventory: Inventory, role: str, then: SortKey) -> SortKey:
    return lambda row: (inventory.cell(row, role).lower(), then(row))


def _longest_sorted_subsequence(rows: Sequence[Record], key: SortKey) -> list[Record]:
    """Return the most rows, not necessarily adjacent, that are already in order."""
    keys = [key(row) for row in rows]
    ends: list[int] = []
    before: list[int] = []
    for index, value in enumerate(keys):
        length = bisect_right(ends, value, key=keys.__getitem__)
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    run, index = [], ends[-1] if ends else -1
    while index >= 0:
        run.append(rows[index])
        index = before[index]
    return run[::-1]
