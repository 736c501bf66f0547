"""A clone of the RustSec advisory database. A crate's advisories are read when it is asked for."""

import os
import re
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from guards.cargo.config_files import cargo_home
from guards.cargo.lock import Package
from guards.cargo.manifest import TomlReader
from guards.cargo.resolution import Node
from guards.cargo.semver import Comparator, Requirement, Version, parse_requirement
from guards.cargo.source import CRATES_IO
from guards.errors import Unreadable
from guards.repo.clone import Head, head_of
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.words import count

VARIABLE = "GUARDS_ADVISORY_DB"
# The kinds that a fix never brings in, and that it removes.
HARMFUL = ("vulnerable", "unsound")
NO_DATABASE = "advisories were not checked: there is no database; `guards fetch` gets one"

_FRONT_MATTER = re.compile(r"\s*```toml[ \t]*(?=\r?\n)(.*?\n)```", re.DOTALL)
_TITLE = re.compile(r"^# +(.*\S)", re.MULTILINE)


class Advisory(NamedTuple):
    id: str
    crate: str
    # vulnerable, unsound, unmaintained or notice
    kind: str
    title: str
    patched: tuple[Requirement, ...]
    unaffected: tuple[Requirement, ...]

    def affects(self, version: Version) -> bool:
        return not any(
            all(_is_within(limit, version) for limit in safe.comparators)
            for safe in (*self.patched, *self.unaffected)
        )


def _is_within(limit: Comparator, version: Version) -> bool:
    """RustSec reads a requirement as a plain interval: a pre-release needs no opt-in."""
    given, bound = (version[:3], version.pre), (limit.floor(), limit.pre)
    if limit.operator in ("^", "~"):
        return given >= bound and version[:3] < limit.limits()[-1][1]
    return ("<" if given < bound else ">" if given > bound else "=") in limit.operator


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_crate: dict[str, list[Advisory]] = {}
        self._by_release: dict[tuple[str, Version], list[Advisory]] = {}

    @cached_property
    def crates(self) -> set[str]:
        """Those that have advisories. Empty if the folder is no database."""
        folder = self.folder / "crates"
        return set(os.listdir(folder)) if folder.is_dir() else set()

    @cached_property
    def head(self) -> Head | None:
        """None if it is no clone."""
        return head_of(self.folder)

    def older_than(self, days: int) -> str:
        """Says how old it is, or is blank."""
        committed = self.head.committed if self.head else None
        if committed is None or (datetime.now(UTC) - committed).days <= days:
            return ""
        return (
            f"the advisory database is of {committed:%Y-%m-%d}, more than {count(days, 'day')} ago"
        )

    def affecting(self, release: Package | Node) -> list[Advisory]:
        """Raises `Unreadable` for a damaged advisory."""
        name, version = release.name, release.version
        if name not in self.crates or release.slot.source != CRATES_IO:
            return []
        if (name, version) not in self._by_release:
            self._by_release[name, version] = [a for a in self._of(name) if a.affects(version)]
        return self._by_release[name, version]

    def harming(self, release: Package | Node) -> list[Advisory]:
        return [advisory for advisory in self.affecting(release) if advisory.kind in HARMFUL]

    def _of(self, crate: str) -> list[Advisory]:
        if crate not in self._by_crate:
            files = sorted((self.folder / "crates" / crate).glob("*.md"))
            read = (_read(TextFile(path.as_posix(), path.read_bytes())) for path in files)
            self._by_crate[crate] = [advisory for advisory in read if advisory]
        return self._by_crate[crate]


def own_clone() -> Path:
    """Where `guards fetch` keeps the database: by default, where cargo-audit does."""
    return Path(os.environ.get(VARIABLE) or cargo_home() / "advisory-db")


def find_database() -> Database | None:
    folders = [own_clone()]
    if not os.environ.get(VARIABLE):
        folders += sorted(cargo_home().glob("advisory-dbs/*"))
    found = [database for database in map(Database, folders) if database.crates]
    if len(found) > 1:
        return max(found, key=lambda each: each.head.committed.timestamp() if each.head else 0)
    return next(iter(found), None)


def _read(file: TextFile) -> Advisory | None:
    """None for one that is withdrawn."""
    front = _FRONT_MATTER.match(file.text)
    if not front:
        raise Unreadable(file.path, "an advisory starts with a ```toml block")
    lines_above = "\n" * file.text.count("\n", 0, front.start(1))
    document = TomlFile(TextFile(file.path, (lines_above + front[1]).encode(errors="replace")))
    reader = TomlReader(document, "")
    head, versions = (reader.get(document.data, (), k, dict, {}) for k in ("advisory", "versions"))

    def text(key: str, default: str = "") -> str:
        if value := reader.get(head, ("advisory",), key, str, default):
            return str(value)
        raise document.unreadable(("advisory",), f"the advisory has no `{key}`")

    def requirements(key: str) -> tuple[Requirement, ...]:
        try:
            return tuple(map(parse_requirement, reader.get(versions, ("versions",), key, list, ())))
        except ValueError as error:
            raise document.unreadable(("versions", key), str(error)) from None

    if "withdrawn" in head:
        return None
    title = _TITLE.search(file.text, front.end())
    return Advisory(
        text("id"),
        text("package"),
        text("informational", "vulnerable"),
        title[1] if title else "",
        requirements("patched"),
        requirements("unaffected"),
    )
