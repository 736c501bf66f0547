"""Where each public path of a library's old source is in its new source.

An item is known again by its name, its kind and the lines that it keeps: those of its definition,
its docs and its `impl` blocks.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Literal, NamedTuple

from tree_sitter import Node

from guards.rust import RustPath, is_under
from guards.rust.items import Item, Library
from guards.rust.parser import preamble_of, text_of
from guards.rust.resolve import Resolver, impls_of

# The share of its lines that an item must keep, to be taken for the same.
_CERTAIN = 0.5
_LITTLE = 0.25


class Move(NamedTuple):
    """Paths are without the library's name."""

    # `stays` is for an item whose module has moved without it.
    kind: Literal["certain", "likely", "gone", "stays"]
    new: RustPath = ()
    # Whether the old path now names another item.
    is_reused: bool = False


def moves_between(old: Library, new: Library) -> dict[RustPath, Move]:
    """An item that has moved along with its module has no entry of its own."""
    resolver = Resolver()
    before, after = resolver.public_paths(old), resolver.public_paths(new)
    by_name: dict[str, list[RustPath]] = {}
    for path in after:
        by_name.setdefault(path[-1], []).append(path)
    moves: dict[RustPath, Move] = {}
    # Where each old path leads now, if that is certain.
    now: dict[RustPath, RustPath] = {(): ()}
    for path, items in before.items():
        expected = (*now.get(path[:-1], path[:-1]), path[-1])
        # A path that another item had before is still that item's.
        free = (
            p for p in by_name.get(path[-1], ()) if p == expected or before.get(p, items) == items
        )
        namesakes = {each: after[each] for each in free}
        move = _move_of(items, expected, namesakes)
        if move is None:
            now[path] = expected
        elif move.kind == "certain":
            now[path] = move.new
            moves[path] = move._replace(kind="stays" if move.new == path else "certain")
        elif not resolver.judge(new, (new.name, *expected), must_be_public=True).meaning.doubt:
            above = moves.get(path[:-1])
            # What is gone with its module needs no word of its own.
            if move.kind != "gone" or (path[:-1] in now and not (above and above.kind == "gone")):
                moves[path] = move
    return {
        path: _checked(move._replace(is_reused=path in after), path, moves)
        for path, move in moves.items()
    }


def _move_of(
    items: Collection[Item], expected: RustPath, namesakes: Mapping[RustPath, tuple[Item, ...]]
) -> Move | None:
    """None if it is where it is expected."""
    if namesakes.keys() == {expected}:
        return None
    scores = {
        path: max(_likeness(was, item) for was in items for item in found)
        for path, found in namesakes.items()
    }

    def rank(path: RustPath) -> tuple[bool, float, bool, int, int]:
        shared = len(set(path) & set(expected))
        return not _is_hidden(path), scores[path], "prelude" not in path, shared, -len(path)

    best = max((path for path in scores if scores[path] >= 0), key=rank, default=None)
    if best is None:
        return None if expected in scores else Move("gone")
    rivals = (p for p in scores if scores[p] == scores[best] and namesakes[p] != namesakes[best])
    is_certain = scores[best] >= _CERTAIN and not (_is_hidden(best) or any(rivals))
    if expected in scores:
        # A function may stay as a wrapper with its docs. It has moved only if little is left.
        share = _LITTLE if any(item.kind == "function" for item in items) else 1
        is_replaced = is_certain and scores[expected] < scores[best] * share
        return Move("certain", best) if is_replaced else None
    return Move("certain" if is_certain else "likely", best)


def _is_hidden(path: RustPath) -> bool:
    return any(name.startswith("_") for name in path[:-1])


def _checked(move: Move, path: RustPath, moves: Mapping[RustPath, Move]) -> Move:
    """Where a new path is another item's old one, a rewrite could not tell the two apart."""
    others = (move.new[:length] for length in range(1, len(move.new) + 1))
    taken = (each for each in others if each in moves and not is_under(path, each))
    is_swap = move.kind == "certain" and any(moves[each].kind == "certain" for each in taken)
    return move._replace(kind="likely") if is_swap else move


def _likeness(old: Item, new: Item) -> float:
    """Below 0 for another kind of item."""
    if old.kind != new.kind and "foreign" not in (old.kind, new.kind):
        return -1
    lines = _lines(old)
    return len(lines & _lines(new)) / len(lines) if lines else 0


@cache
def _lines(item: Item) -> frozenset[str]:
    nodes: list[Node] = [*preamble_of(item.node), item.node]
    if item.kind == "module":
        nodes += item.body.nodes
    elif item.kind in ("struct", "enum", "trait"):
        nodes += (block for root in item.module.nodes for block in impls_of(item.name, root))
    stripped = (line.strip() for node in nodes for line in text_of(node).splitlines())
    # A brace, an attribute or an import says little about which item this is.
    return frozenset(
        line
        for line in stripped
        if any(map(str.isalnum, line)) and not line.startswith(("#[", "use "))
    )
