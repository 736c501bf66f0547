"""A three-way merge of locks, pin by pin. Cargo then repairs any inconsistency that is left."""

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
    # Git crates that the two sides moved to different commits. Commits have no order to choose by.
    rivals: list[str]


def sides_in(data: bytes) -> tuple[bytes, bytes]:
    """Splits a file with conflict markers into our version and theirs."""
    return _CONFLICT.sub(rb"\1", data), _CONFLICT.sub(rb"\3", data)


def merge_locks(
    base: Resolution, ours: Resolution, theirs: Resolution, is_worse: Callable[[Node, Node], bool]
) -> Merged:
    """Keeps each side's changes. If both changed a pin, the higher wins unless it `is_worse`.

    An entry that one side dropped stays, since the other may now need it. Cargo later drops the
    entries that nothing needs.
    """
    nodes = {**theirs.nodes, **ours.nodes}
    for slot in ours.nodes.keys() & theirs.nodes.keys():
        old, mine, other = base.nodes.get(slot), ours.nodes[slot], theirs.nodes[slot]
        if _pin(mine) == _pin(other):
            needs = _merge_sets(old.needs if old else frozenset(), mine.needs, other.needs)
            nodes[slot] = mine._replace(
                needs=needs - _superseded_edges(needs & mine.needs, needs & other.needs, nodes)
            )
        elif old and _pin(old) in (_pin(mine), _pin(other)):
            nodes[slot] = other if _pin(old) == _pin(mine) else mine
        else:
            lower, higher = sorted((mine, other), key=lambda node: node.version)
            nodes[slot] = lower if is_worse(higher, lower) else higher
    unused = _merge_sets(*(frozenset(side.unused_patches) for side in (base, ours, theirs)))
    patches = dict.fromkeys(
        p for p in (*ours.unused_patches, *theirs.unused_patches) if p in unused
    )
    return Merged(
        Resolution(_without_stale_commits(nodes, base), tuple(patches)),
        _conflicting_git_crates(base, ours, theirs),
    )


def with_hand_resolved_pins(merged: Resolution, ours: Resolution, theirs: Resolution) -> Resolution:
    """Keeps the pins on which both sides of the markers agree: a person may have chosen them."""
    chosen = {
        slot: node._replace(checksum="")
        for slot, node in ours.nodes.items()
        if slot in theirs.nodes and slot in merged.nodes
        if _pin(node) == _pin(theirs.nodes[slot]) != _pin(merged.nodes[slot])
    }
    return merged._replace(nodes={**merged.nodes, **chosen})


def _superseded_edges(
    mine: frozenset[Slot], other: frozenset[Slot], nodes: dict[Slot, Node]
) -> set[Slot]:
    """The edges to the lower version, where the sides chose different ranges of one crate.

    That can happen under a requirement that spans several ranges, such as `>=0.5, <0.7`.
    """
    return {
        min(one, two, key=lambda slot: nodes[slot].version)
        for one in mine - other
        for two in other - mine
        if (one.name, one.source) == (two.name, two.source) and one.source
    }


def _conflicting_git_crates(base: Resolution, ours: Resolution, theirs: Resolution) -> list[str]:
    old, mine, other = (
        {node.slot.source: node.commit for node in side.nodes.values() if node.is_git}
        for side in (base, ours, theirs)
    )
    split = {s for s in mine.keys() & other.keys() if len({old.get(s), mine[s], other[s]}) == 3}
    return sorted(node.name for node in ours.nodes.values() if node.slot.source in split)


def _pin(node: Node) -> tuple[object, str]:
    return node.version, node.commit


def _merge_sets(
    base: frozenset[_Item], ours: frozenset[_Item], theirs: frozenset[_Item]
) -> frozenset[_Item]:
    return (ours & theirs) | ((ours | theirs) - base)


def _without_stale_commits(nodes: dict[Slot, Node], base: Resolution) -> dict[Slot, Node]:
    """Drops the crates left at the old commit of a git source that has moved.

    One side may add a crate from a source that the other side moves. Cargo locks the dropped crate
    again at the new commit.
    """
    old = {(node.slot.source, node.commit) for node in base.nodes.values()}
    moved = {
        n.slot.source for n in nodes.values() if n.is_git and (n.slot.source, n.commit) not in old
    }
    return {
        slot: node
        for slot, node in nodes.items()
        if slot.source not in moved or (slot.source, node.commit) not in old
    }
