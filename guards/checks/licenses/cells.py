"""What a row of the inventory should say of a crate, by the role of each column."""

from guards.cargo.lock import Package
from guards.cargo.semver import parse_version
from guards.cargo.source import CRATES_IO
from guards.checks.licenses import spdx
from guards.checks.licenses.freshness import Claim
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.metadata import Facts
from guards.checks.licenses.sheet import Record

_PARTIES = {
    "local": "1st Party (workspace)",
    "git": "3rd Party (git)",
    "crates.io": "3rd Party (crates.io)",
    "registry": "3rd Party (registry)",
}


def new_cells(facts: Facts, *, with_commit: bool = False) -> dict[str, str]:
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


def updated_cells(
    inventory: Inventory, row: Record, facts: Facts, held: list[Package]
) -> dict[str, str]:
    """Only the cells that the new version makes untrue."""
    new = new_cells(facts, with_commit="#" in inventory.cell(row, "source"))
    claim = Claim(inventory, row)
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
