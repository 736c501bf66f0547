"""What the first name of a path means where it stands, by its own file and by its neighbours."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from guards.cargo.workspace import MANIFEST
from guards.repo import paths
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust import RustPath
from guards.rust.fragments import PathNode, PathTree

if TYPE_CHECKING:
    from guards.rust.scopes import Scope, Scopes


# On either side of the name that an item declares.
_BEFORE_ITEM = re.compile(r"(?:\b|(?<=\\n))(?:mod|struct|enum|trait|type|union)\s++(?:r#)?\Z")
_AFTER_ITEM = re.compile(r"\s*+(?:[;{=<(]|/[/*])")
# A name with several meanings in one scope is undecided, however many they are.
_MAX_MEANINGS = 8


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
        for tree in (each for each in trees if each.keyword):
            for leaf in tree.root.leaves():
                if name := _name_given(tree, leaf):
                    binding = Binding(
                        name, leaf.path, leaf.start, tree.keyword_start, tree.is_absolute
                    )
                    self._imports.setdefault(name, set()).add(binding)

    @property
    def imports(self) -> list[Binding]:
        return [binding for named in self._imports.values() for binding in named]

    def _items(self, name: str) -> Iterator[Binding]:
        """A rule that starts at a type holds where the type is defined too."""
        text = self._file.text
        at = -1
        while not name[0].isupper() and (at := text.find(name, at + 1)) >= 0:
            is_ended = _AFTER_ITEM.match(text, at + len(name))
            if is_ended and _BEFORE_ITEM.search(text, max(0, at - 40), at):
                yield Binding(name, None, at, at)

    @cached_property
    def _scopes(self) -> Scopes:
        # Few files declare a name that a rule has, so this is seldom loaded.
        from guards.rust.scopes import Scopes

        return Scopes(self._file)

    def _declared(self, name: str) -> dict[Scope, list[Binding]]:
        by_scope: dict[Scope, list[Binding]] = {}
        named = (*self._imports.get(name, ()), *self._items(name))
        for binding in sorted(named, key=lambda binding: binding.offset):
            here = by_scope.setdefault(self._scopes.at(binding.statement), [])
            if len(here) < _MAX_MEANINGS and all(binding.path != other.path for other in here):
                here.append(binding)
        return by_scope

    def of(self, name: str, offset: int) -> list[Binding]:
        """Those of the nearest scope that has any. There are several under `#[cfg]`."""
        if name not in self._visible:
            self._visible[name] = self._declared(name)
        if not (visible := self._visible[name]):
            return []
        scope, passed = self._scopes.at(offset), []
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


def _name_given(tree: PathTree, leaf: PathNode) -> str:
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


class Namesake(NamedTuple):
    path: str
    # `extern crate a as b` holds in the whole crate. A module is seen only through an import.
    is_everywhere: bool


class Neighbours:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._in_package = cache(self._search)

    def namesake(self, path: str, name: str) -> Namesake | None:
        if not path.endswith(".rs"):
            return None
        found = self._in_package(self._package_of(path), name)
        return next((each for each in found if each.path != path), None)

    def _package_of(self, path: str) -> str:
        return next((folder for folder in paths.ancestors(path) if folder in self._packages), "")

    @cached_property
    def _packages(self) -> set[str]:
        return set(map(paths.parent, self._reader.files.named(MANIFEST)))

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        by_package: dict[str, list[str]] = {}
        for path in self._reader.files.checked:
            if path.endswith(".rs"):
                by_package.setdefault(self._package_of(path), []).append(path)
        return by_package

    def _search(self, package: str, name: str) -> list[Namesake]:
        from guards.rust.scopes import declarations_of

        found: list[Namesake] = []
        for path in self._sources.get(package, ()):
            file = self._reader.take(self._reader.files.searched_text(path))
            if file and (f"mod {name}" in file.text or f"as {name}" in file.text):
                found += (Namesake(path, is_crate) for is_crate in declarations_of(name, file))
        return sorted(set(found), key=lambda each: (not each.is_everywhere, each.path))
