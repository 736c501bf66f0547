"""Which rows have fallen behind the locks."""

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
        """True too for a cell that is blank, or in words of people's own."""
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
        """The packages that it describes, or else those that are compatible with its versions."""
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
    # What the row should state. None if other rows already state all that is held.
    successor: Package | None


def checks_versions(section: LicensesEntry, inventory: Inventory) -> bool:
    """A row vouches for the license of the release that it states, and the next may differ."""
    stated = section.check_versions
    return "version" in inventory.columns if stated is None else stated


def crate_name(inventory: Inventory, known: KnownCrates, key: str) -> str:
    """The crate's name as cargo spells it, or else as its rows do."""
    held = known.held.get(key)
    return held[0].name if held else min(inventory.cell(r, "name") for r in inventory.by_name[key])


def unused_rows(
    inventory: Inventory, known: KnownCrates
) -> tuple[dict[str, list[Record]], list[Undecided]]:
    """The unused rows by lowercase name, and those that may be."""
    unnamed = {name: rows for name, rows in inventory.by_name.items() if not known.is_named(name)}
    unused = {name: rows for name, rows in unnamed.items() if not known.may_be_hidden(name)}
    doubtful = (row for name, rows in unnamed.items() if name not in unused for row in rows)
    return unused, [inventory.undecided(row, "may be unused", _HIDDEN) for row in doubtful]


def outdated_rows(
    inventory: Inventory, known: KnownCrates, is_preferred: Callable[[Package], bool] = bool
) -> tuple[dict[str, list[OutdatedRow]], list[Undecided]]:
    """The outdated rows by lowercase name, and those that no lock can vouch for."""
    outdated: dict[str, list[OutdatedRow]] = {}
    doubtful: list[tuple[Record, str]] = []
    for name, rows in inventory.by_name.items():
        held = known.held.get(name)
        if not held:
            doubtful += ((row, "no lock holds the crate") for row in rows if known.is_named(name))
            continue
        claims = [StatedPin(inventory, row) for row in rows]
        stale = [claim for claim in claims if not claim.is_current(held)]
        worded = (claim for claim in claims if claim.has_unknown_source and claim not in stale)
        doubtful += ((claim.row, "its source is not spelled as in a lock") for claim in worded)
        if stale and known.may_be_hidden(name):
            doubtful += ((claim.row, _HIDDEN) for claim in stale)
        elif stale:
            current = set(claims).difference(stale)
            free = [p for p in held if not any(claim.describes(p) for claim in current)]
            outdated[name] = _pair(stale, {package: is_preferred(package) for package in free})
    return outdated, [inventory.undecided(row, "may be out of date", why) for row, why in doubtful]


def _pair(stale: list[StatedPin], free: dict[Package, bool]) -> list[OutdatedRow]:
    """Gives each package to the row that is most like it, whatever the order of the rows."""

    def likeness(pair: tuple[StatedPin, Package]) -> tuple[object, ...]:
        claim, package = pair
        in_range = any(version.range == package.version.range for version in claim.versions)
        fit = free[package], in_range, claim.has_source_of(package), not claim.describes(package)
        return *fit, package.order, package.commit, claim.versions, claim.row.cells

    successors: dict[StatedPin, Package] = {}
    pairs = [(claim, package) for claim in stale for package in free]
    for claim, package in sorted(pairs, key=likeness, reverse=True):
        if claim not in successors and package not in successors.values():
            successors[claim] = package
    return [OutdatedRow(claim.row, successors.get(claim)) for claim in stale]
