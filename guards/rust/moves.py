"""Where each public path of a library's old source is in its new source.

An item is known again by its name, its kind and the lines that it keeps: those of its definition,
its docs and its `impl` blocks.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from tree_sitter import Node

from guards.rust import RustPath, is_under
from guards.rust.items import Item, Library
from guards.rust.parser import attributes_of, preamble_of, text_of
from guards.rust.resolve import Resolver, impls_of

# An item is certainly the same if it keeps this share of its lines, and more than the first.
_ENOUGH = 0.5
# Where the old path still names something, a rewrite may change code that builds. So the item must
# be nearly whole at its new place, and the one at its old place must lack several of its lines.
_NEARLY_ALL = 0.9
_SEVERAL = 3
# A function may stay as a wrapper with its docs, so it has moved only if this little is left.
_LITTLE = 0.25
_CONDITIONAL = re.compile(r"cfg\b")
_NOT_FOR_USERS = re.compile(r"doc\s*\(\s*hidden|cfg\s*\(\s*(?:all\s*\(\s*)?(?:doc)?test\b")


class Move(NamedTuple):
    """Paths are without the library's name."""

    # `stays` is for an item whose module has moved without it. `unseen` is for one that is not
    # found where a macro or a build step may still make it.
    kind: Literal["certain", "likely", "gone", "unseen", "stays"]
    new: RustPath = ()
    # Whether the old path now names another item.
    is_reused: bool = False


def moves_between(old: Library, new: Library) -> dict[RustPath, Move]:
    """An item that has moved along with its module has no entry of its own."""
    moves = _Matcher(old, new).moves()
    # The cache would keep the syntax trees of both libraries alive.
    _lines.cache_clear()
    return moves


class _Matcher:
    def __init__(self, old: Library, new: Library) -> None:
        self._new = new
        self._resolver = Resolver()
        self._before = self._resolver.public_paths(old)
        self._after = self._resolver.public_paths(new)
        self._by_name: dict[str, list[RustPath]] = {}
        for path in self._after:
            self._by_name.setdefault(path[-1], []).append(path)
        self._children: dict[RustPath, list[RustPath]] = {}
        for path in self._before:
            self._children.setdefault(path[:-1], []).append(path)

    def moves(self) -> dict[RustPath, Move]:
        moves: dict[RustPath, Move] = {}
        # Where each old path leads now, if that is certain.
        now: dict[RustPath, RustPath] = {(): ()}
        for path in self._before:
            expected = (*now.get(path[:-1], path[:-1]), path[-1])
            move = self._move_of(path, expected)
            if move is None:
                now[path] = expected
            elif move.kind == "certain":
                now[path] = move.new
                moves[path] = move._replace(kind="stays" if move.new == path else "certain")
            elif move.kind == "likely":
                moves[path] = move
            # What is gone with its module needs no entry of its own.
            elif path[:-1] in now:
                verdict = self._resolver.judge(self._new, ("", *expected), must_be_public=True)
                moves[path] = Move("unseen") if verdict.meaning.doubt else move
        return {
            path: _checked(move._replace(is_reused=path in self._after), path, moves)
            for path, move in moves.items()
        }

    def _move_of(self, path: RustPath, expected: RustPath) -> Move | None:
        """None if it is where it is expected.

        One path can name a function and a macro. If those go separate ways, no rewrite suits both.
        """
        items = self._before[path]
        kinds = dict.fromkeys(item.kind for item in items)
        found = [self._best_match(path, [i for i in items if i.kind == k], expected) for k in kinds]
        moved = [move for move in found if move and move.new]
        if len(set(found)) == 1:
            return found[0]
        return moved[0]._replace(kind="likely") if moved else None

    def _best_match(self, path: RustPath, items: list[Item], expected: RustPath) -> Move | None:
        before, after = self._before, self._after
        # A path that another item had before is still that item's.
        free = [
            each
            for each in self._by_name.get(path[-1], ())
            if each == expected or before.get(each, before[path]) == before[path]
        ]
        if free == [expected]:
            return None
        scores = {each: _likeness(items, after[each]) for each in free}

        def rank(each: RustPath) -> tuple[bool, float, bool, bool, int, int]:
            is_conditional = self._has_attribute(each, _CONDITIONAL)
            shared = len(set(each) & set(expected))
            plain = not is_conditional, "prelude" not in each
            return not self._is_hidden(each), scores[each], *plain, shared, -len(each)

        best = max((each for each in scores if scores[each] >= 0), key=rank, default=None)
        if best is None:
            return None if expected in scores else Move("gone")
        rivals = (p for p in scores if scores[p] == scores[best] and after[p] != after[best])
        kept = _kept(items, after[best])
        is_same = scores[best] == 1 or (scores[best] >= _ENOUGH and len(kept) > 1)
        is_certain = is_same and not (self._is_hidden(best) or any(rivals))
        if expected not in scores:
            return Move("certain" if is_certain else "likely", best)
        most_left = _LITTLE if items[0].kind == "function" else 1
        if not is_certain or scores[expected] >= scores[best] * most_left:
            return None
        if self._leaves_a_child(path, expected, best):
            return None
        lacking = kept - _kept(items, after[expected])
        is_replaced = scores[best] >= _NEARLY_ALL and len(lacking) >= _SEVERAL
        return Move("certain" if is_replaced else "likely", best)

    def _leaves_a_child(self, module: RustPath, old_home: RustPath, new_home: RustPath) -> bool:
        """Such a module has not moved as a whole, and an import of it may still be right."""
        # An exported macro belongs to the crate's root, wherever it is defined or imported.
        children = (c for c in self._children.get(module, ()) if self._before[c][0].kind != "macro")
        left = (child[-1] for child in children if (*old_home, child[-1]) in self._after)
        return any((*new_home, name) not in self._after for name in left)

    def _is_hidden(self, path: RustPath) -> bool:
        is_internal = any(name.startswith("_") for name in path[:-1])
        return is_internal or self._has_attribute(path, _NOT_FOR_USERS)

    def _has_attribute(self, path: RustPath, attribute: re.Pattern[str]) -> bool:
        """Whether some step of a new path is declared only with that attribute."""
        for depth, name in enumerate(path):
            owners = self._after[path[:depth]] if depth else (self._new.as_item,)
            modules = (owner.body for owner in owners if owner.kind == "module")
            nodes = [node for each in modules for node in self._resolver.declarations(each, name)]
            if nodes and all(any(map(attribute.match, attributes_of(node))) for node in nodes):
                return True
        return False


def _checked(move: Move, path: RustPath, moves: Mapping[RustPath, Move]) -> Move:
    """Where a new path is another item's old one, a rewrite could not tell the two apart."""
    others = (move.new[:length] for length in range(1, len(move.new) + 1))
    taken = (each for each in others if each in moves and not is_under(path, each))
    is_swap = move.kind == "certain" and any(moves[each].kind == "certain" for each in taken)
    return move._replace(kind="likely") if is_swap else move


def _likeness(old: Sequence[Item], new: Collection[Item]) -> float:
    """The share of its lines that an old item has in a new one. Below 0 for another kind."""
    pairs = [(a, b) for a in old for b in new if a.kind == b.kind or "foreign" in (a.kind, b.kind)]
    shares = (len(_lines(a) & _lines(b)) / max(len(_lines(a)), 1) for a, b in pairs)
    return max(shares, default=-1)


def _kept(old: Sequence[Item], new: Collection[Item]) -> set[str]:
    return {line for was in old for item in new for line in _lines(was) & _lines(item)}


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
