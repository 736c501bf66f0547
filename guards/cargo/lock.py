"""A `Cargo.lock`, in any format from 1 to 4."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import filterfalse, pairwise
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO, Origin, Source, parse_origin
from guards.finding import Location

_NAME = attrgetter("name")
_SOURCE = attrgetter("source")

_Node = TypeVar("_Node")


class Slot(NamedTuple):
    """A name, semver-compatible range and source. Cargo locks one version for each slot.

    Path packages have no source and may share a range, so their `range` is the whole version.
    """

    name: str
    range: str
    source: Source | None


class Package:
    """One lock entry. Never modify one: equal entries of different locks are the same object."""

    __slots__ = (
        "checksum",
        "commit",
        "edges",
        "is_git",
        "is_registry",
        "links",
        "name",
        "origin",
        "pin",
        "replace",
        "slot",
        "source",
        "version",
    )

    def __init__(
        self,
        name: str,
        version: Version,
        origin: Origin | None = None,
        checksum: str = "",
        edges: tuple[str, ...] = (),
        replace: str = "",
    ) -> None:
        self.name = name
        self.version = version
        self.origin = origin
        self.checksum = checksum
        self.edges = edges
        self.replace = replace
        self.source = origin.source if origin else None
        self.is_git = origin is not None and origin.source.is_git
        self.is_registry = origin is not None and not self.is_git
        # Its dependency edges, and the edge to its `[replace]` substitute.
        self.links = (*edges, replace) if replace else edges
        self.commit = origin.commit if origin else ""
        self.slot = Slot(name, version.range if origin else version.text, self.source)
        # The version, and for git the commit. Two packages of one slot agree if this is equal.
        self.pin = f"{version}#{self.commit}" if self.commit else version.text

    def __repr__(self) -> str:
        return f"{self.name} {self.pin}" + (f" ({self.source})" if self.source else "")

    @property
    def short_pin(self) -> str:
        return f"{self.version}#{self.commit[:10]}" if self.commit else self.version.text

    @property
    def where_from(self) -> str:
        return str(self.source or "a path")

    @property
    def described(self) -> str:
        """`1.0.3`, or with any other source than crates.io, `1.0.3 from a path`."""
        origin = "" if self.source == CRATES_IO else f" from {self.where_from}"
        return self.short_pin + origin

    @property
    def order(self) -> tuple[Any, ...]:
        return lock_order(self.slot, self.version)


def lock_order(slot: Slot, version: Version) -> tuple[Any, ...]:
    """The key by which cargo sorts the entries of a lock."""
    return slot.name, version, slot.source.order if slot.source else ()


def by_name(packages: Iterable[Package]) -> dict[str, list[Package]]:
    named: dict[str, list[Package]] = {}
    for package in packages:
        named.setdefault(package.name, []).append(package)
    return named


class Edge(NamedTuple):
    name: str
    version: str
    source: Source | None


@cache
def parse_edge(text: str) -> Edge:
    name, _, rest = text.partition(" ")
    version, _, source = rest.partition(" ")
    if source and not (source.startswith("(") and source.endswith(")")):
        raise ValueError(f"`{text[:200]}` is not a dependency such as `name 1.0.0 (source)`")
    return Edge(name, version, parse_origin(source[1:-1]).source if source else None)


class Lock:
    def __init__(
        self,
        path: str,
        format: int,
        packages: Sequence[Package],
        position: Callable[[int, str], tuple[int, int]],
        unused_patches: Sequence[Package] = (),
        metadata: dict[str, str] | None = None,
        root: Package | None = None,
    ) -> None:
        self.path = path
        self.format = format
        self.packages = packages
        self.local_packages = tuple(filterfalse(_SOURCE, packages))
        self.git_packages = [package for package in packages if package.is_git]
        self.unused_patches = unused_patches
        # The `[metadata]` table without format 1's checksums, which are moved to the packages.
        self.metadata = metadata or {}
        # The package that the oldest locks keep in a `[root]` table. It is in `packages` too.
        self.root = root
        self._position = position
        self._versions: dict[str, dict[str, list[Package]]] = {}
        # Many locks hold the same third-party entries, so what follows from those alone is cached.
        self._third_party = tuple(filter(_SOURCE, packages))
        sole, self.namesakes = _split_by_name(self._third_party)
        self._sole = sole | {package.name: package for package in self.local_packages}
        self._has_local_namesakes = len(self._sole) < len(sole) + len(self.local_packages) or any(
            name in self._sole for name in self.namesakes
        )
        if self._has_local_namesakes:
            self._sole, self.namesakes = _split_by_name(tuple(packages))
        # The package that an edge names. None for a dangling one, which cargo ignores.
        self.follow = _EdgeCache(self._follow_slowly, self._sole).__getitem__

    @cached_property
    def edge_targets(self) -> frozenset[Package | None]:
        """The packages that any edge leads to. Includes None if one is dangling or ambiguous."""
        return self.third_party_targets.union(map(self.follow, _edges_of(self.local_packages)))

    @cached_property
    def third_party_targets(self) -> frozenset[Package | None]:
        shared = _targets_among(self._third_party)
        if None not in shared and not self._has_local_namesakes:
            return shared
        return frozenset(map(self.follow, _edges_of(self._third_party)))

    def named(self, name: str) -> Sequence[Package]:
        return (self._sole[name],) if name in self._sole else self.namesakes.get(name, ())

    def local(self, name: str, version: Version | None) -> Package | None:
        """The entry of a path package. If `version` is None, any version matches."""
        for package in self.named(name):
            if package.source is None and version in (None, package.version):
                return package
        return None

    def _follow_slowly(self, edge: str) -> Package | None:
        name, version, source = parse_edge(edge)
        held = self.named(name)
        if version and held:
            held = self._by_version(name).get(version, [])
        return self._pick(held, source)

    def _by_version(self, name: str) -> dict[str, list[Package]]:
        if name not in self._versions:
            self._versions[name] = {}
            for package in self.named(name):
                self._versions[name].setdefault(package.version.text, []).append(package)
        return self._versions[name]

    def _pick(self, held: Sequence[Package], source: Source | None) -> Package | None:
        if len(held) == 1 and source is None:
            return held[0]
        if not held or any(package.version != held[0].version for package in held):
            return None
        exact = [package for package in held if package.source == source]
        if exact:
            return exact[0]
        if source is None:
            return None
        # Formats 1 and 2 leave `?branch=master` out of an edge.
        master = source._replace(reference_kind="branch", reference="master")
        return next((p for p in held if p.source == master and not source.reference_kind), None)

    def dependencies(self, package: Package) -> list[Package]:
        return list(filter(None, map(self.follow, package.links)))

    @cached_property
    def _dependents(self) -> dict[Package, list[Package]]:
        dependents: dict[Package, list[Package]] = {}
        for package in self.packages:
            for target in self.dependencies(package):
                dependents.setdefault(target, []).append(package)
        return dependents

    def dependents(self, package: Package) -> Sequence[Package]:
        return self._dependents.get(package, ())

    @property
    def third_party(self) -> frozenset[tuple[Slot, str]]:
        """The registry and git pins. Two locks build the same such packages if this is equal."""
        return frozenset((p.slot, p.pin) for p in self.packages if p.source)

    def reachable(
        self, roots: Iterable[Package], avoiding: Collection[Package] = ()
    ) -> set[Package]:
        reached: set[Package] = set()
        level = set(roots)
        while level:
            reached |= level
            edges = set[str]().union(*[package.links for package in level])
            level = set(filter(None, map(self.follow, edges))).difference(reached, avoiding)
        return reached

    @cached_property
    def _indexes(self) -> dict[Package, int]:
        return dict(zip(self.packages, range(len(self.packages)), strict=True))

    def location(self, package: Package, field: str = "name", found: str = "") -> Location:
        """Where the package's `name`, `version` or `source` is written."""
        if field == "source" and package.source is None:
            field = "name"
        return Location(self.path, *self._position(self._indexes[package], field), found)


@lru_cache(maxsize=256)
def _split_by_name(
    packages: tuple[Package, ...],
) -> tuple[dict[str, Package], dict[str, list[Package]]]:
    """Splits the packages into those with a unique name and those that share a name."""
    names = list(map(_NAME, packages))
    sole = dict(zip(names, packages, strict=True))
    if len(sole) == len(packages):
        return sole, {}
    shared = {name for name, following in pairwise(sorted(names)) if name == following}
    for name in shared:
        del sole[name]
    return sole, by_name([package for package in packages if package.name in shared])


@lru_cache(maxsize=256)
def _targets_among(packages: tuple[Package, ...]) -> frozenset[Package | None]:
    """Where the edges of the packages would lead in a lock that held no others."""
    return frozenset(map(Lock("", 4, packages, lambda *_: (1, 1)).follow, _edges_of(packages)))


def _edges_of(packages: tuple[Package, ...]) -> frozenset[str]:
    return frozenset[str]().union(*[package.links for package in packages])


class _EdgeCache(dict[str, Package | None]):
    """Maps an edge to its package. Most edges are a unique name; `find` resolves the others."""

    def __init__(self, find: Callable[[str], Package | None], sole: dict[str, Package]) -> None:
        super().__init__(sole)
        self._find = find

    def __missing__(self, edge: str) -> Package | None:
        found = self[edge] = self._find(edge)
        return found


def breadth_first(
    starts: Iterable[_Node], step: Callable[[_Node], Iterable[_Node]]
) -> dict[_Node, _Node | None]:
    """Maps each reachable node to its predecessor (None for a start), nearest nodes first."""
    came_from: dict[_Node, _Node | None] = dict.fromkeys(starts)
    pending = list(came_from)
    for node in pending:
        for following in step(node):
            if following not in came_from:
                came_from[following] = node
                pending.append(following)
    return came_from


def path_to_start(came_from: Mapping[_Node, _Node | None], node: _Node) -> list[_Node]:
    """The shortest path from the node back to a start, given the result of `breadth_first`."""
    way = [node]
    while (previous := came_from.get(way[-1])) is not None:
        way.append(previous)
    return way
