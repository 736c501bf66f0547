"""Finds and reads clones of advisory databases, and tells which advisories a change affects."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from guards.cargo.config import cargo_home
from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.lock_diff import LockDiff
from guards.cargo.manifest import TomlReader
from guards.cargo.resolution import Node
from guards.cargo.semver import Comparator, Requirement, Version, parse_requirement
from guards.cargo.source import CRATES_IO, Source, parse_origin
from guards.errors import CannotRun, Unreadable
from guards.fix_result import AdvisoryChange
from guards.repo.clone import Head, head_of, lost_files
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.words import count, some_of

VARIABLE = "GUARDS_ADVISORY_DB"
# The kinds that a fix never brings in, and that it removes.
HARMFUL = ("vulnerable", "unsound")
SEVERITIES = ("none", "low", "medium", "high", "critical")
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
    # The registry whose crate it is about.
    source: Source = CRATES_IO
    # The CVSS vector, if it has one.
    cvss: str = ""
    # The operating systems and processors that it is limited to. Empty for all.
    os: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()

    def is_less_severe_than(self, severity: str) -> bool:
        """Whether the CVSS score is below the severity. As in cargo-audit, no score is not."""
        from cvss import CVSS3, CVSS4, CVSSError

        try:
            score = (CVSS4 if self.cvss.startswith("CVSS:4") else CVSS3)(self.cvss)
        except CVSSError:
            return False
        return SEVERITIES.index(score.severities()[0].lower()) < SEVERITIES.index(severity)

    def affects(self, version: Version) -> bool:
        return not any(
            all(_is_within(limit, version) for limit in safe.comparators)
            for safe in (*self.patched, *self.unaffected)
        )


class DatabaseClone:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        crates = folder / "crates"
        # The crates that have advisories. It is empty if the folder is not a database.
        self.crates = set(_visible(os.listdir(crates))) if crates.is_dir() else set()

    @cached_property
    def head(self) -> Head | None:
        """The checked-out commit, or None if the folder is not a git clone."""
        return head_of(self.folder)

    def files_on(self, crate: str) -> list[Path]:
        folder = self.folder / "crates" / crate
        return [folder / name for name in _visible(path.name for path in folder.glob("*.md"))]


class Database:
    """All the clones together. If several have an advisory, the latest clone's version wins."""

    def __init__(self, clones: list[DatabaseClone]) -> None:
        self.clones = sorted(clones, key=_committed) if clones[1:] else clones
        self.crates = {crate for clone in clones for crate in clone.crates}
        self._by_crate: dict[str, list[Advisory]] = {}
        self._by_release: dict[tuple[Slot, Version], list[Advisory]] = {}

    @property
    def head(self) -> Head | None:
        """The commit of the largest clone. A small private one may rightly be years old."""
        return max(reversed(self.clones), key=lambda clone: len(clone.crates)).head

    def older_than(self, days: int) -> str:
        """Returns a sentence on the database's age if it exceeds `days`, and otherwise ""."""
        committed = self.head.committed if self.head else None
        if committed is None or (datetime.now(UTC) - committed).days <= days:
            return ""
        return (
            f"the advisory database is of {committed:%Y-%m-%d}, more than {count(days, 'day')} ago"
        )

    def affecting(self, release: Package | Node) -> list[Advisory]:
        """Raises `Unreadable` for a damaged advisory."""
        if release.name not in self.crates:
            return []
        key = slot, version = release.slot, release.version
        if key not in self._by_release:
            meant = (a for a in self._of(slot.name) if _is_same_registry(a.source, slot.source))
            self._by_release[key] = [advisory for advisory in meant if advisory.affects(version)]
        return self._by_release[key]

    def harming(self, release: Package | Node) -> list[Advisory]:
        return [advisory for advisory in self.affecting(release) if advisory.kind in HARMFUL]

    def _of(self, crate: str) -> list[Advisory]:
        if crate not in self._by_crate:
            latest = {path.name: path for clone in self.clones for path in clone.files_on(crate)}
            files = map(latest.__getitem__, sorted(latest))
            read = (_read(TextFile(path.as_posix(), path.read_bytes())) for path in files)
            self._by_crate[crate] = [advisory for advisory in read if advisory]
        return self._by_crate[crate]


def own_clone() -> Path:
    """Where `guards fetch` keeps the database: by default, where cargo-audit does."""
    return Path(os.environ.get(VARIABLE) or cargo_home() / "advisory-db")


def find_clones() -> list[DatabaseClone]:
    folders = [own_clone()]
    if not os.environ.get(VARIABLE):
        # Cargo-deny keeps a clone for each URL, and is often told to do so in cargo-audit's folder.
        folders += sorted([*cargo_home().glob("advisory-dbs/*"), *own_clone().glob("*-*")])
    return [clone for clone in map(DatabaseClone, folders) if clone.crates]


def find_database() -> Database | None:
    """Raises `CannotRun` for a clone that has lost advisories, since it would pass bad releases."""
    clones = find_clones()
    for clone in clones:
        if lost := [path for path in lost_files(clone.folder) if path.startswith("crates/")]:
            damage = f"the advisory database {clone.folder} has lost {some_of(lost, 1)}"
            raise CannotRun(f"{damage}; `guards fetch` restores its own clone")
    return Database(clones) if clones else None


def diff_advisories(diff: LockDiff, database: Database | None) -> list[AdvisoryChange] | None:
    """Returns the advisories that the locks gained or cleared, or None without a database."""
    if database is None:
        return None

    def advisories(lock: Lock | None) -> set[Advisory]:
        packages = (p for p in lock.packages if p.name in names) if lock else ()
        return {advisory for package in packages for advisory in database.affecting(package)}

    changes = [change for change in diff.changes if change.name in database.crates]
    names = {change.name for change in changes}
    locks: dict[tuple[bool, Advisory], list[str]] = {}
    for path in sorted({path for change in changes for path in change.locks}):
        had, has = advisories(diff.before.get(path)), advisories(diff.after.get(path))
        cleared = (each for each in had - has if _is_cleared(each, diff.after.get(path)))
        for advisory in (*cleared, *has - had):
            locks.setdefault((advisory in has, advisory), []).append(path)

    def holders(advisory: Advisory) -> int:
        copies = (lock.named(advisory.crate) for lock in diff.after.values())
        return sum(any(advisory in database.affecting(p) for p in each) for each in copies)

    return sorted(
        AdvisoryChange(
            is_gained, a.id, a.crate, a.kind, a.title, tuple(paths), 0 if is_gained else holders(a)
        )
        for (is_gained, a), paths in locks.items()
    )


def _is_within(limit: Comparator, version: Version) -> bool:
    """RustSec reads a requirement as a plain interval: a pre-release needs no opt-in."""
    given, bound = (version[:3], version.pre), (limit.floor(), limit.pre)
    if limit.operator in ("^", "~"):
        return given >= bound and version[:3] < limit.limits()[-1][1]
    return ("<" if given < bound else ">" if given > bound else "=") in limit.operator


def _visible(names: Iterable[str]) -> Iterator[str]:
    """Skips hidden files. An archive from macOS has a `._NAME` beside each file."""
    return (name for name in names if not name.startswith("."))


def _committed(clone: DatabaseClone) -> float:
    return clone.head.committed.timestamp() if clone.head else 0


def _is_same_registry(meant: Source, source: Source | None) -> bool:
    """A `[registries]` entry may name crates.io by the address of its sparse index."""
    if source and source.kind == "sparse" and meant == CRATES_IO:
        return (urlsplit(source.url).hostname or "").endswith(f".{CRATES_IO}")
    return source == meant


def _read(file: TextFile) -> Advisory | None:
    """Parses an advisory. Returns None if it is withdrawn."""
    front = _FRONT_MATTER.match(file.text)
    if not front:
        raise Unreadable(file.path, "an advisory starts with a ```toml block")
    lines_above = "\n" * file.text.count("\n", 0, front.start(1))
    document = TomlFile(TextFile(file.path, (lines_above + front[1]).encode(errors="replace")))
    reader = TomlReader(document, "")
    tables = "advisory", "versions", "affected"
    head, versions, affected = (reader.get(document.data, (), key, dict, {}) for key in tables)

    def text(key: str, default: str = "") -> str:
        if value := reader.get(head, ("advisory",), key, str, default):
            return str(value)
        raise document.unreadable(("advisory",), f"the advisory has no `{key}`")

    def requirements(key: str) -> tuple[Requirement, ...]:
        try:
            return tuple(map(parse_requirement, reader.get(versions, ("versions",), key, list, ())))
        except ValueError as error:
            raise document.unreadable(("versions", key), str(error)) from None

    def source() -> Source:
        try:
            return parse_origin(text("source")).source if "source" in head else CRATES_IO
        except ValueError as error:
            raise document.unreadable(("advisory", "source"), str(error)) from None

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
        source(),
        reader.get(head, ("advisory",), "cvss", str, ""),
        tuple(reader.get(affected, ("affected",), "os", list, ())),
        tuple(reader.get(affected, ("affected",), "arch", list, ())),
    )


def _is_cleared(advisory: Advisory, lock: Lock | None) -> bool:
    """False if the lock is gone, or still has an affected version from an unaudited source."""
    copies = lock.named(advisory.crate) if lock else None
    return copies is not None and not any(advisory.affects(copy.version) for copy in copies)
