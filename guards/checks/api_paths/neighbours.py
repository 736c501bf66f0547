"""The names that the other files of a package declare, and which may hide a crate."""

import re
from functools import cache, cached_property
from typing import NamedTuple

from guards.cargo.workspace import MANIFEST
from guards.repo import paths
from guards.repo.files import Reader

# Outside comments and strings. `extern crate self as a` is how crate `a` names itself.
_DECLARATION = (
    r'^(?:(?!//)[^\n"]){0,200}?'
    r"\b(?:(extern crate \w+ as)|mod|as)(?<!crate self as) (?:r#)?NAME\s*[;,{}]"
)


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
        declaration = re.compile(_DECLARATION.replace("NAME", name), re.MULTILINE)
        found = []
        for path in self._sources.get(package, ()):
            file = self._reader.take(self._reader.files.searched_text(path))
            if file and (f"mod {name}" in file.text or f"as {name}" in file.text):
                found += [Namesake(path, bool(m[1])) for m in declaration.finditer(file.text)]
        return sorted(set(found), key=lambda each: (not each.is_everywhere, each.path))
