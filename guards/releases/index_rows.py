"""A crate's rows in a registry's index, as a local registry or cargo's cache keeps them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from guards.cargo.semver import Requirement, Version, parse_requirement, parse_version

# The version of the cache's format, then the highest version of the rows' own.
_CACHE_HEADER = b"\x03\x02\x00\x00\x00"
_VERSION = re.compile(rb'"vers"\s*:\s*"([^"]*)"')


class Need(NamedTuple):
    crate: str
    requirement: Requirement
    is_optional: bool


class Release(NamedTuple):
    version: Version
    checksum: str
    is_yanked: bool
    rust_version: str
    published: datetime | None
    # Its normal and build dependencies.
    needs: frozenset[Need]

    def requirements_on(self, crate: str, held: Version) -> list[Requirement]:
        """Those that concern the range of `held`: a release may need two ranges of one crate."""
        named = [need.requirement for need in self.needs if need.crate == crate]
        return sorted(
            (
                requirement
                for requirement in named
                if requirement.matches(held)
                or (requirement.lower_bound and requirement.lower_bound.range == held.range)
            ),
            key=str,
        )


class Rows:
    """Some crates have megabytes of rows, so each is parsed when it is asked for."""

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self._lines: dict[tuple[object, ...], bytes] = {}
        self._parsed: dict[bytes, Release | None] = {}
        versions = []
        for line in lines:
            # Cargo, too, passes over a row that it cannot read.
            with suppress(ValueError):
                if found := _VERSION.search(line):
                    versions.append(parse_version(found[1].decode()))
                    self._lines[versions[-1][:4]] = line
        # Lowest first.
        self.versions = sorted(versions)

    def get(self, version: Version) -> Release | None:
        """Build metadata may be left off."""
        line = self._lines.get(version[:4])
        if line and line not in self._parsed:
            self._parsed[line] = None
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                self._parsed[line] = _release(json.loads(line))
        return self._parsed[line] if line else None


def local_rows(index: Path, name: str) -> Rows:
    path = index / _path_of(name)
    return Rows(path.read_bytes().splitlines() if path.is_file() else ())


def cached_rows(indexes: Iterable[Path], name: str) -> list[Rows]:
    """From each folder of cargo's cache that has the crate, the latest first."""
    files = filter(Path.is_file, (index / ".cache" / _path_of(name) for index in indexes))
    contents = (p.read_bytes() for p in sorted(files, key=lambda p: -p.stat().st_mtime))
    # After the header come a mark of freshness, and then each version and its row.
    return [
        Rows(data[len(_CACHE_HEADER) :].split(b"\0")[2::2])
        for data in contents
        if data.startswith(_CACHE_HEADER[:1])
    ]


def _path_of(crate: str) -> str:
    name = crate.lower()
    folder = {1: "1", 2: "2", 3: f"3/{name[:1]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"{folder}/{name}"


def _release(row: dict[str, Any]) -> Release:
    published = datetime.fromisoformat(row["pubtime"]) if row.get("pubtime") else None
    return Release(
        parse_version(row["vers"]),
        row["cksum"],
        bool(row.get("yanked")),
        row.get("rust_version") or "",
        published and published.replace(tzinfo=published.tzinfo or UTC),
        frozenset(
            Need(
                d.get("package") or d["name"], parse_requirement(d["req"]), bool(d.get("optional"))
            )
            for d in row["deps"]
            if d.get("kind") != "dev"
        ),
    )
