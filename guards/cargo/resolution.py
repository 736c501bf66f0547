"""A lock's content as a graph, independent of the lock format.

Edges name slots rather than versions, so they stay valid when a pin moves within its range.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from guards.cargo.lock import Lock, Package, Slot, breadth_first
from guards.cargo.semver import Version
from guards.cargo.source import Origin


class Node(NamedTuple):
    slot: Slot
    version: Version
    origin: Origin | None = None
    checksum: str = ""
    needs: frozenset[Slot] = frozenset()
    replace: Slot | None = None

    @property
    def name(self) -> str:
        return self.slot.name

    @property
    def commit(self) -> str:
        return self.origin.commit if self.origin else ""

    @property
    def is_git(self) -> bool:
        return self.origin is not None and self.origin.source.is_git

    @property
    def is_registry(self) -> bool:
        return self.origin is not None and not self.origin.source.is_git


Nodes = Mapping[Slot, Node]


class Resolution(NamedTuple):
    nodes: Nodes
    unused_patches: tuple[Node, ...] = ()


def new_node(name: str, version: Version, origin: Origin) -> Node:
    return Node(Slot(name, version.range, origin.source), version, origin)


def node_of(package: Package, lock: Lock) -> Node:
    needs = frozenset(target.slot for edge in package.edges if (target := lock.follow(edge)))
    stand_in = lock.follow(package.replace) if package.replace else None
    replace = stand_in.slot if stand_in else None
    return Node(package.slot, package.version, package.origin, package.checksum, needs, replace)


def resolution_of(lock: Lock | None) -> Resolution:
    if lock is None:
        return Resolution({})
    nodes = {package.slot: node_of(package, lock) for package in lock.packages}
    return Resolution(nodes, tuple(node_of(package, lock) for package in lock.unused_patches))


def with_dependents(nodes: Nodes, slots: Iterable[Slot]) -> Iterable[Slot]:
    """The slots and their transitive dependents."""
    return breadth_first(slots, lambda below: (s for s, n in nodes.items() if below in n.needs))
