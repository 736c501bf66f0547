"""What the first name of a path means where it stands, as far as its own file tells."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from guards.checks.api_paths.rules import RustPath
from guards.checks.api_paths.scopes import Scope, Scopes
from guards.checks.api_paths.syntax import Node, PathTree
from guards.repo.text import TextFile

_ITEM = re.compile(
    r"(?:mod|struct|enum|trait|type|union)\s++(?:r#)?([a-z_]\w*+)\s*+(?:[;{=<(]|/[/*])"
)
# A name with several meanings in one scope is undecided, however many they are.
_MOST_MEANINGS = 8


class Binding(NamedTuple):
    """A `mod` or an import that gives a name a meaning."""

    name: str
    # What is imported. None for an item of the text's own.
    path: RustPath | None
    offset: int
    # Where its statement starts, outside the braces of any group.
    statement: int
    # Whether the path starts at a crate, whatever the names around it mean.
    is_absolute: bool = False


class Bindings:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._imports: dict[str, set[Binding]] = {}
        # By name and scope: the bindings that count there, as far as they were asked for.
        self._visible: dict[str, dict[Scope, list[Binding]]] = {}

    def add_imports(self, trees: Iterable[PathTree]) -> None:
        self._visible.clear()
        for tree in trees:
            for leaf in tree.root.leaves() if tree.keyword else ():
                if name := _name_given(tree, leaf):
                    binding = Binding(
                        name, leaf.path, leaf.start, tree.keyword_start, tree.is_absolute
                    )
                    self._imports.setdefault(name, set()).add(binding)

    @property
    def imports(self) -> list[Binding]:
        return [binding for named in self._imports.values() for binding in named]

    @cached_property
    def _items(self) -> dict[str, set[Binding]]:
        text = self._file.text
        items: dict[str, set[Binding]] = {}
        for item in _ITEM.finditer(text):
            if not text[item.start() - 1 : item.start()].isalnum():
                items.setdefault(item[1], set()).add(
                    Binding(item[1], None, item.start(), item.start())
                )
        return items

    @cached_property
    def _scopes(self) -> Scopes:
        return Scopes(self._file)

    def of(self, name: str, offset: int) -> list[Binding]:
        """Those of the nearest scope that has any. There are several under `#[cfg]`."""
        if name not in self._imports and name not in self._items:
            return []
        if name not in self._visible:
            self._visible[name] = {}
            named = (*self._imports.get(name, ()), *self._items.get(name, ()))
            for binding in sorted(named, key=lambda binding: binding.offset):
                here = self._visible[name].setdefault(self._scopes.at(binding.statement), [])
                if len(here) < _MOST_MEANINGS and all(binding.path != other.path for other in here):
                    here.append(binding)
        visible, scope, passed = self._visible[name], self._scopes.at(offset), []
        while scope not in visible and scope.sees_outer and scope.outer:
            passed.append(scope)
            scope = scope.outer
        found = visible.get(scope, [])
        visible |= dict.fromkeys(passed, found)
        return found

    def sees_glob(self, offset: int) -> bool:
        """Whether a glob import may bring in names from another file of the crate."""
        scope = self._scopes.at(offset)
        while not scope.has_glob and scope.sees_outer and scope.outer:
            scope = scope.outer
        return scope.has_glob


def _name_given(tree: PathTree, leaf: Node) -> str:
    """The name that an import declares, if a path could start at it."""
    path = leaf.path
    # `extern crate self as a` is how crate `a` names itself.
    if (
        not (leaf.is_named and path)
        or leaf.alias == "_"
        or (tree.keyword, path) == ("extern", ("self",))
    ):
        return ""
    # `use log::log` is a macro or a function, which hides no crate.
    return leaf.alias or ("" if path[1:] and path[-1] == path[0] else path[-1])
