"""Putting what is known of crates into the inventory's cells, by the role of each column."""

from guards.cargo.lock import Package
from guards.cargo.semver import parse_version
from guards.cargo.source import CRATES_IO
from guards.checks.licenses import spdx
from guards.checks.licenses.editor import InventoryEditor
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.known import KnownCrates
from guards.checks.licenses.metadata import Metadata
from guards.checks.licenses.sheet import Record
from guards.checks.licenses.stale_rows import StatedPin
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.words import count, some_of

MOST_NAMES = 12

_PARTIES = {
    "local": "1st Party (workspace)",
    "git": "3rd Party (git)",
    "crates.io": "3rd Party (crates.io)",
    "registry": "3rd Party (registry)",
}


def edited(
    run: FixRun,
    inventory: Inventory,
    known: KnownCrates,
    changes: list[tuple[Metadata, Record | None]],
    removed: list[Record],
) -> tuple[bytes, list[Note]]:
    """The new bytes, and what was done. Metadata with no row get a new one. Raises `Unreadable`."""
    editor = InventoryEditor(inventory)
    added, updated = [], []
    remarks = []
    for facts, row in sorted(changes, key=lambda change: _rank(change[0])):
        if row:
            cells = _updated_cells(inventory, row, facts, known.held[facts.name.lower()])
            if editor.update(row, cells):
                updated.append(facts.name)
            if "license" in cells:
                said = f"where its row said {inventory.cell(row, 'license') or 'nothing'}"
                remarks.append(f"{facts.name} {facts.version} is under {facts.license}, {said}")
        elif editor.add(_new_cells(facts)):
            added.append(facts.name)
            if not facts.license:
                has = f"only the file {facts.license_file}" if facts.license_file else "none"
                remarks.append(f"{facts.name} has an empty license cell: it states {has}")
    for row in removed:
        editor.remove(row)
    gone = [inventory.cell(row, "name") for row in removed]
    by_verb = {("add", "added"): added, ("update", "updated"): updated, ("remove", "removed"): gone}
    steps = [
        f"{run.did(*verb)} {count(len(names), 'row')} in {inventory.path}: "
        + some_of(sorted(set(names)), MOST_NAMES)
        for verb, names in by_verb.items()
        if names
    ]
    notes = [
        Note("done", f"licenses: {line}", subjects=("licenses",)) for line in (*steps, *remarks)
    ]
    return editor.result(), notes


def _rank(facts: Metadata) -> tuple[object, ...]:
    version = parse_version(facts.version or "0.0.0")
    return facts.name, version, facts.origin.spelled() if facts.origin else ""


def _new_cells(facts: Metadata, *, with_commit: bool = False) -> dict[str, str]:
    origin = facts.origin
    if origin is None:
        source, kind = "local (workspace)", "local"
    else:
        source = origin.spelled(with_commit=with_commit)
        is_crates_io = origin.source == CRATES_IO
        kind = "git" if origin.source.is_git else "crates.io" if is_crates_io else "registry"
    return {
        "name": facts.name,
        "version": facts.version,
        "license": facts.license,
        "source": source,
        "party": _PARTIES[kind],
        "repository": facts.repository,
        "description": facts.description,
        "authors": facts.authors,
    }


def _updated_cells(
    inventory: Inventory, row: Record, facts: Metadata, held: list[Package]
) -> dict[str, str]:
    """Only the cells that the new version makes untrue."""
    new = _new_cells(facts, with_commit="#" in inventory.cell(row, "source"))
    claim = StatedPin(inventory, row)
    package = Package(facts.name, parse_version(facts.version), facts.origin)
    # A cell that lists several versions keeps those that are still held.
    kept = {p.version for p in held if claim.describes(p)}
    versions = "; ".join(map(str, sorted({*kept, package.version})))
    cells = {"version": versions} if claim.texts else {}
    if not claim.has_source_of(package):
        cells["source"] = new["source"]
        if inventory.cell(row, "party") in _PARTIES.values():
            cells["party"] = new["party"]
    if facts.license and not _still_holds(inventory.cell(row, "license"), facts.license):
        cells["license"] = facts.license
    return cells


def _still_holds(stated: str, actual: str) -> bool:
    """Another spelling holds, and so does a choice among the licenses that the crate offers."""
    try:
        required = spdx.parse_expression(actual)
    except ValueError:
        # The row is someone's reading of a license that the crate does not state in SPDX.
        return bool(stated)
    try:
        return spdx.implies(spdx.parse_expression(stated), required)
    except ValueError:
        return False
