"""A three-way merge of locks, pin by pin. Cargo settles what it leaves inconsistent."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Resolution

_Item = TypeVar("_Item")
_CONFLICT = re.compile(
    rb"^<{7,}[^\n]*\n(.*?)(?:^\|{7,}[^\n]*\n(.*?))?^={7,}\r?\n(.*?)^>{7,}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


class Merged(NamedTuple):
    resolution: Resolution
    # Git crates that each side moved to another commit: neither commit is the higher.
    rivals: list[str]


def sides_in(data: bytes) -> tuple[bytes, bytes]:
    """Ours and theirs, from the conflict markers alone."""
    return _CONFLICT.sub(rb"\1", data), _CONFLICT.sub(rb"\3", data)


def merge_locks(
    base: Resolution, ours: Resolution, theirs: Resolution, is_worse: Callable[[Node, Node], bool]
) -> Merged:
    """Keeps each side's changes, and where both changed a pin the higher, unless that `is_worse`.

    What one side dropped stays, since the other may now need it. Cargo drops what nothing needs.
    """
    nodes = {**theirs.nodes, **ours.nodes}
    for slot in ours.nodes.keys() & theirs.nodes.keys():
        old, mine, other = base.nodes.get(slot), ours.nodes[slot], theirs.nodes[slot]
        if _pin(mine) == _pin(other):
            needs = _merged(old.needs if old else frozenset(), mine.needs, other.needs)
            nodes[slot] = mine._replace(
                needs=needs - _outranked(needs & mine.needs, needs & other.needs, nodes)
            )
        elif old and _pin(old) in (_pin(mine), _pin(other)):
            nodes[slot] = other if _pin(old) == _pin(mine) else mine
        else:
            lower, higher = sorted((mine, other), key=lambda node: node.version)
            nodes[slot] = lower if is_worse(higher, lower) else higher
    unused = _merged(*(frozenset(side.unused_patches) for side in (base, ours, theirs)))
    patches = dict.fromkeys(
        p for p in (*ours.unused_patches, *theirs.unused_patches) if p in unused
    )
    return Merged(
        Resolution(_one_commit_a_source(nodes, base), tuple(patches)), _rivals(base, ours, theirs)
    )


def with_resolved(merged: Resolution, ours: Resolution, theirs: Resolution) -> Resolution:
    """Where the two sides of the markers agree on a pin, a person may have chosen it."""
    chosen = {
        slot: node._replace(checksum="")
        for slot, node in ours.nodes.items()
        if slot in theirs.nodes and slot in merged.nodes
        if _pin(node) == _pin(theirs.nodes[slot]) != _pin(merged.nodes[slot])
    }
    return merged._replace(nodes={**merged.nodes, **chosen})


def _outranked(mine: frozenset[Slot], other: frozenset[Slot], nodes: dict[Slot, Node]) -> set[Slot]:
    """Under a wide requirement, each side may have chosen another range of one crate."""
    return {
        min(one, two, key=lambda slot: nodes[slot].version)
        for one in mine - other
        for two in other - mine
        if (one.name, one.source) == (two.name, two.source) and one.source
    }


def _rivals(base: Resolution, ours: Resolution, theirs: Resolution) -> list[str]:
    old, mine, other = (
        {node.slot.source: node.commit for node in side.nodes.values() if node.is_git}
        for side in (base, ours, theirs)
    )
    split = {s for s in mine.keys() & other.keys() if len({old.get(s), mine[s], other[s]}) == 3}
    return sorted(node.name for node in ours.nodes.values() if node.slot.source in split)


def _pin(node: Node) -> tuple[object, str]:
    return node.version, node.commit


def _merged(
    base: frozenset[_Item], ours: frozenset[_Item], theirs: frozenset[_Item]
) -> frozenset[_Item]:
    return (ours & theirs) | ((ours | theirs) - base)


def _one_commit_a_source(nodes: dict[Slot, Node], base: Resolution) -> dict[Slot, Node]:
    """One side may add a crate of a git source that the other moves on. Cargo finds it there."""
    old = {(node.slot.source, node.commit) for node in base.nodes.values()}
    moved = {
        n.slot.source for n in nodes.values() if n.is_git and (n.slot.source, n.commit) not in old
    }
    return {
        slot: node
        for slot, node in nodes.items()
        if slot.source not in moved or (slot.source, node.commit) not in old
    }
