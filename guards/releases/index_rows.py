"""A crate's rows in a registry's index, as a local registry or cargo's cache keeps them."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from guards.cargo.features import follow_features
from guards.cargo.lock import Slot
from guards.cargo.manifest import Declaration
from guards.cargo.resolution import Node, new_node
from guards.cargo.semver import Requirement, Version, parse_requirement, parse_version
from guards.cargo.source import Origin, parse_origin

# Cargo's cache files start with the cache format's version and the index format's version.
_CACHE_HEADER = b"\x03\x02\x00\x00\x00"
_VERSION = re.compile(rb'"vers"\s*:\s*"([^"]*)"')
_BAD_ROW = ValueError, KeyError, TypeError, AttributeError


@dataclass(frozen=True, eq=False)
class IndexDependency:
    """A dependency on a registry crate.

    Create it with `dependency`, which interns it, so that it can be hashed cheaply by identity.
    """

    name: str
    origin: Origin
    requirement: Requirement
    features: frozenset[str]
    # The one semver range that it matches. It is empty for a wide requirement, such as `>=0.5,
    # <0.7`.
    range: str
    # For a dependency from a manifest and not from an index row: the package that declares it and,
    # if that is in the tree, the declaration.
    owner: Node | None = None
    place: Declaration | None = None
    _taken: dict[str, bool] = field(default_factory=dict)

    def dependent(self, release: "Release | None" = None) -> Slot:
        """Returns the slot of the owner, or else of the release whose row lists it."""
        node = self.owner or release
        assert node, "a dependency with no owner is a row's"
        return node.slot

    def takes(self, version: Version) -> bool:
        """Whether the version matches. It is cached, as a large lock asks a million times."""
        if version.text not in self._taken:
            self._taken[version.text] = self.requirement.matches(version)
        return self._taken[version.text]


@cache
def dependency(
    name: str,
    origin: Origin,
    text: str,
    features: frozenset[str],
    owner: Node | None = None,
    place: Declaration | None = None,
) -> IndexDependency:
    requirement = parse_requirement(text)
    return IndexDependency(name, origin, requirement, features, _only_range(text), owner, place)


@cache
def _only_range(requirement: str) -> str:
    return parse_requirement(requirement).only_range


class Release:
    """One index row. Each row has a single object, so releases are compared by identity."""

    def __init__(self, node: Node, line: bytes) -> None:
        """Raises one of the exceptions in `_BAD_ROW` if the row is malformed."""
        row = json.loads(line)
        self.line = line
        self.node = node._replace(checksum=row["cksum"])
        self.slot, self.version = node.slot, node.version
        self.is_yanked = bool(row.get("yanked"))
        # The native library that it links to. A lock holds one package for each.
        self.links: str = row.get("links") or ""
        self.rust_version: str = row.get("rust_version") or ""
        published = datetime.fromisoformat(row["pubtime"]) if row.get("pubtime") else None
        self.published = published and published.replace(tzinfo=published.tzinfo or UTC)
        self._table: dict[str, list[str]] = row["features"] | (row.get("features2") or {})
        self._declared: list[dict[str, Any]] = [d for d in row["deps"] if d.get("kind") != "dev"]
        self._optional = {d["name"] for d in self._declared if d.get("optional")}
        self._by_features: dict[frozenset[str], tuple[IndexDependency, ...]] = {}
        for declared in self._declared:
            parse_requirement(declared["req"])

    def __repr__(self) -> str:
        return f"{self.slot.name} {self.version}"

    @property
    def features(self) -> set[str]:
        """All features, including optional dependencies that `dep:` hides. Cargo checks those."""
        return {"default", *self._table, *self._optional}

    def lacks(self, feature: str) -> bool:
        is_named = feature in self._table or feature in self._optional
        return not (is_named or feature == "default" or "/" in feature)

    def hides(self, feature: str) -> bool:
        """Whether the name is an optional dependency that `dep:` keeps from being a feature."""
        is_named = any(f"dep:{feature}" in values for values in self._table.values())
        return is_named and feature not in self._table

    def optional_on(self, crates: Iterable[str]) -> frozenset[str]:
        """The features that turn on its optional dependencies on these crates, and no more."""
        named = set(crates)
        optional = (d for d in self._declared if d.get("optional"))
        return frozenset(f"dep:{d['name']}" for d in optional if _crate_of(d) in named)

    def dependencies(self, features: frozenset[str]) -> tuple[IndexDependency, ...]:
        """Returns the dependencies that a lock has for this release with these features on."""
        if features not in self._by_features:
            _, asked = follow_features(self._table, self._optional, features)
            self._by_features[features] = tuple(
                self._dependency(declared, asked.get(declared["name"], ()))
                for declared in self._declared
                if not declared.get("optional") or declared["name"] in asked
            )
        return self._by_features[features]

    def _dependency(self, declared: dict[str, Any], asked: Iterable[str]) -> IndexDependency:
        defaults = ["default"] if declared.get("default_features", True) else []
        features = frozenset(filter(None, [*(declared.get("features") or ()), *asked, *defaults]))
        origin = (
            index_origin(declared["registry"]) if declared.get("registry") else self.node.origin
        )
        assert origin, "a row is a registry's"
        return dependency(_crate_of(declared), origin, declared["req"], features)

    def line_with(self, narrower: Mapping[tuple[str, str], str]) -> bytes:
        """Returns the row with requirements replaced, keyed by (crate, old requirement)."""
        row = json.loads(self.line)
        for declared in row["deps"]:
            declared["req"] = narrower.get((_crate_of(declared), declared["req"]), declared["req"])
        return json.dumps(row).encode()


def _crate_of(declared: dict[str, Any]) -> str:
    return str(declared.get("package") or declared["name"])


def index_origin(url: str) -> Origin:
    """The source that a lock states for the registry with this index. Raises ValueError."""
    return parse_origin(url if url.startswith("sparse+") else f"registry+{url}")


class Rows:
    """All the rows of one crate. Each is parsed on demand, since there may be megabytes."""

    def __init__(self, name: str, origin: Origin, lines: Mapping[str, bytes]) -> None:
        """`lines` maps each version to its row."""
        self._name, self._origin = name, origin
        self.lines = lines
        self._parsed: dict[str, Release | None] = {}
        versions = []
        for text in lines:
            # Cargo, too, passes over a row that it cannot read.
            with suppress(ValueError):
                versions.append(parse_version(text))
        # Both `versions` and `by_range` are sorted lowest first.
        self.versions = sorted(versions)
        self.by_range: dict[str, list[Version]] = {}
        for version in self.versions:
            self.by_range.setdefault(version.range, []).append(version)

    def get(self, version: Version) -> Release | None:
        """Returns the release with this version. Its build metadata may be left off."""
        text = version.text
        if text not in self._parsed:
            self._parsed[text] = None
            if text in self.lines:
                with suppress(*_BAD_ROW):
                    node = new_node(self._name, version, self._origin)
                    self._parsed[text] = Release(node, self.lines[text])
            elif spelled := next(filter(version.is_same_release, self.versions), None):
                self._parsed[text] = self.get(spelled)
        return self._parsed[text]

    def of_range(self, range_: str) -> list[Release]:
        return list(filter(None, map(self.get, self.by_range.get(range_, ()))))


def local_lines(index: Path, name: str) -> dict[str, bytes]:
    path = index / index_path(name)
    lines = path.read_bytes().splitlines() if path.is_file() else ()
    return {_text(found[1]): line for line in lines if (found := _VERSION.search(line))}


def cached_lines(indexes: Iterable[Path], name: str) -> list[dict[str, bytes]]:
    """Returns the crate's rows from each cache folder that has them, latest first."""
    files = filter(Path.is_file, (index / ".cache" / index_path(name) for index in indexes))
    contents = (p.read_bytes() for p in sorted(files, key=lambda p: -p.stat().st_mtime))
    known = (data for data in contents if data.startswith(_CACHE_HEADER[:1]))
    # After the header come an ETag or commit, and then each version and its row.
    split = (data[len(_CACHE_HEADER) :].split(b"\0") for data in known)
    return [dict(zip(map(_text, parts[1::2]), parts[2::2], strict=False)) for parts in split]


def _text(version: bytes) -> str:
    return version.decode(errors="replace")


def index_path(crate: str) -> str:
    name = crate.lower()
    folder = {1: "1", 2: "2", 3: f"3/{name[:1]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"{folder}/{name}"
