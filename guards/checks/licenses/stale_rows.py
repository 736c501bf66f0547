"""Finding the inventory rows that are unused, or that no longer match the locks."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from guards.cargo.lock import Package
from guards.cargo.semver import Version, parse_version
from guards.cargo.source import CRATES_IO, Origin, parse_origin
from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.inventory import Inventory, Record
from guards.checks.licenses.usage import KnownCrates
from guards.finding import Undecided

_LOCAL = ("local", "path", "workspace")
_HIDDEN = "a lock or manifest that cannot be read, or is not checked out, may name it"


class StatedPin:
    """The version and source that a row states. A blank cell fits any package."""

    def __init__(self, inventory: Inventory, row: Record) -> None:
        self.row = row
        written = inventory.cell(row, "version").lower()
        # People put several versions in one cell, and keep one as text by `'1.2.3` or `="1.2.3"`.
        self.texts = {word.removeprefix("v") for word in re.findall(r"[^\s,;/&='\"]+", written)}
        self.texts.discard("and")
        self.versions: list[Version] = []
        for text in sorted(self.texts):
            with suppress(ValueError):
                self.versions.append(parse_version(text))
        source = inventory.cell(row, "source").lower()
        self._is_local = source.startswith(_LOCAL)
        self._origin = Origin(CRATES_IO, CRATES_IO.url) if source == "crates.io" else None
        with suppress(ValueError):
            self._origin = self._origin or (parse_origin(source) if "+" in source else None)
        self.has_unknown_source = bool(source) and not (self._is_local or self._origin)

    def has_source_of(self, package: Package) -> bool:
        """Whether the source cell fits the package. A blank or free-text cell fits any."""
        if self._origin is None:
            return package.origin is None or not self._is_local
        if package.origin is None:
            return False
        stated, held = self._origin, parse_origin(package.origin.spelled().lower())
        # A bare repository stands for any of its references.
        is_same = stated.source in (
            held.source,
            held.source._replace(reference_kind="", reference=""),
        )
        return is_same and held.commit.startswith(stated.commit)

    def describes(self, package: Package) -> bool:
        is_stated = not self.texts or not self.texts.isdisjoint(_spellings(package))
        return is_stated and self.has_source_of(package)

    def nearest(self, held: list[Package]) -> list[Package]:
        """Return the packages that the row describes, or else the semver-compatible ones."""
        ranges = {version.range for version in self.versions}
        exact = [package for package in held if self.describes(package)]
        return exact or [package for package in held if package.version.range in ranges]

    def is_current(self, held: list[Package]) -> bool:
        described = [package for package in held if self.describes(package)]
        return bool(described) and self.texts <= {t for p in described for t in _spellings(p)}


def _spellings(package: Package) -> tuple[str, str]:
    text = package.version.text.lower()
    return text, text.partition("+")[0]


class OutdatedRow(NamedTuple):
    row: Record
    # The package that the row should state. None if other rows already cover every locked one.
    successor: Package | None


def checks_versions(section: LicensesEntry, inventory: Inventory) -> bool:
    """Whether versions are checked. By default they are if the inventory has a version column."""
    stated = section.check_versions
    return "version" in inventory.columns if stated is None else stated


def crate_name(inventory: Inventory, known: KnownCrates, key: str) -> str:
    """The crate's name as cargo spells it, or else as its rows do."""
    held = known.held.get(key)
    return held[0].name if held else min(inventory.cell(r, "name") for r in inventory.by_name[key])


def unused_rows(
    inventory: Inventory, known: KnownCrates
) -> tuple[dict[str, list[Record]], list[Undecided]]:
    """Return the unused rows by lowercase name, and the rows for which that is undecided."""
    unnamed = {name: rows for name, rows in inventory.by_name.items() if not known.is_named(name)}
    unused = {name: rows for name, rows in unnamed.items() if not known.may_be_hidden(name)}
    doubtful = (row for name, rows in unnamed.items() if name not in unused for row in rows)
    return unused, [inventory.undecided(row, "may be unused", _HIDDEN) for row in doubtful]


def outdated_rows(
    inventory: Inventory, known: KnownCrates, is_preferred: Callable[[Package], bool] = bool
) -> tuple[dict[str, list[OutdatedRow]], list[Undecided]]:
    """Return the outdated rows by lowercase name, and the rows for which that is undecided."""
    outdated: dict[str, list[OutdatedRow]] = {}
    doubtful: list[tuple[Record, str]] = []
    for name, rows in inventory.by_name.items():
        held = known.held.get(name)
        if not held:
            doubtful += ((row, "no lock holds the crate") for row in rows if known.is_named(name))
            continue
        stated_pins = [StatedPin(inventory, row) for row in rows]
        stale = [stated for stated in stated_pins if not stated.is_current(held)]
        worded = (
            stated for stated in stated_pins if stated.has_unknown_source and stated not in stale
        )
        doubtful += ((stated.row, "its source is not spelled as in a lock") for stated in worded)
        if stale and known.may_be_hidden(name):
            doubtful += ((stated.row, _HIDDEN) for stated in stale)
        elif stale:
            current = set(stated_pins).difference(stale)
            free = [p for p in held if not any(stated.describes(p) for stated in current)]
            outdated[name] = _assign_successors(
                stale, {package: is_preferred(package) for package in free}
            )
    return outdated, [inventory.undecided(row, "may be out of date", why) for row, why in doubtful]


def _assign_successors(stale: list[StatedPin], free: dict[Package, bool]) -> list[OutdatedRow]:
    """Give each package to the row that is most like it, whatever the order of the rows.

    `free` holds the packages that no current row describes, each with whether it is preferred.
    """

    def likeness(pair: tuple[StatedPin, Package]) -> tuple[object, ...]:
        stated, package = pair
        in_range = any(version.range == package.version.range for version in stated.versions)
        fit = free[package], in_range, stated.has_source_of(package), not stated.describes(package)
        return *fit, package.order, package.commit, stated.versions, stated.row.cells

    successors: dict[StatedPin, Package] = {}
    pairs = [(stated, package) for stated in stale for package in free]
    for stated, package in sorted(pairs, key=likeness, reverse=True):
        if stated not in successors and package not in successors.values():
            successors[stated] = package
    return [OutdatedRow(stated.row, successors.get(stated)) for stated in stale]
