"""Which rows have fallen behind the locks."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from guards.cargo.lock import Package
from guards.cargo.semver import Version, parse_version
from guards.cargo.source import CRATES_IO, parse_origin
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.sheet import Record
from guards.checks.licenses.survey import Survey

_LOCAL = ("local", "path", "workspace")


class Claim:
    """The version and source that a row states. A blank cell claims nothing."""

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
        self._source = inventory.cell(row, "source")

    def has_source_of(self, package: Package) -> bool:
        """True too for a cell in words of people's own, which can't be judged."""
        text = self._source.lower()
        if text.startswith(_LOCAL):
            return package.origin is None
        if text == "crates.io":
            return package.source == CRATES_IO
        try:
            parse_origin(text)
        except ValueError:
            return True
        if package.origin is None:
            return False
        stated, held = parse_origin(text), parse_origin(package.origin.spelled().lower())
        # A bare repository stands for any of its references.
        is_same = stated.source in (
            held.source,
            held.source._replace(reference_kind="", reference=""),
        )
        return is_same and held.commit.startswith(stated.commit)

    def describes(self, package: Package) -> bool:
        is_stated = not self.texts or not self.texts.isdisjoint(_spellings(package))
        return is_stated and self.has_source_of(package)

    def is_current(self, held: list[Package]) -> bool:
        described = [package for package in held if self.describes(package)]
        return bool(described) and self.texts <= {t for p in described for t in _spellings(p)}


def _spellings(package: Package) -> tuple[str, str]:
    text = package.version.text.lower()
    return text, text.partition("+")[0]


class Outdated(NamedTuple):
    row: Record
    # What the row should state. None if other rows already state all that is held.
    successor: Package | None


def unused_rows(inventory: Inventory, survey: Survey) -> tuple[dict[str, list[Record]], int]:
    """The unused rows by lowercase name, and how many more may be."""
    unnamed = {name: rows for name, rows in inventory.by_name.items() if not survey.is_named(name)}
    unused = {name: rows for name, rows in unnamed.items() if not survey.may_be_hidden(name)}
    return unused, sum(len(rows) for name, rows in unnamed.items() if name not in unused)


def outdated_rows(
    inventory: Inventory, survey: Survey, is_preferred: Callable[[Package], bool] = bool
) -> tuple[dict[str, list[Outdated]], int]:
    """The outdated rows by lowercase name, and how many rows no lock can vouch for."""
    outdated, undecided = {}, 0
    for name, rows in inventory.by_name.items():
        held = survey.held.get(name)
        if not held:
            undecided += len(rows) * survey.is_named(name)
            continue
        claims = [Claim(inventory, row) for row in rows]
        stale = [claim for claim in claims if not claim.is_current(held)]
        if stale and survey.may_be_hidden(name):
            undecided += len(stale)
        elif stale:
            current = set(claims).difference(stale)
            free = [p for p in held if not any(claim.describes(p) for claim in current)]
            outdated[name] = _pair(stale, {package: is_preferred(package) for package in free})
    return outdated, undecided


def _pair(stale: list[Claim], free: dict[Package, bool]) -> list[Outdated]:
    """Gives each package to the row that is most like it, whatever the order of the rows."""

    def likeness(pair: tuple[Claim, Package]) -> tuple[object, ...]:
        claim, package = pair
        in_range = any(version.range == package.version.range for version in claim.versions)
        fit = free[package], in_range, claim.has_source_of(package), not claim.describes(package)
        return *fit, package.order, package.commit, claim.versions, claim.row.cells

    successors: dict[Claim, Package] = {}
    pairs = [(claim, package) for claim in stale for package in free]
    for claim, package in sorted(pairs, key=likeness, reverse=True):
        if claim not in successors and package not in successors.values():
            successors[claim] = package
    return [Outdated(claim.row, successors.get(claim)) for claim in stale]
