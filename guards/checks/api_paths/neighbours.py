"""The names that the other files of a package declare, and which may hide a crate."""

from functools import cache, cached_property
from typing import NamedTuple

from guards.cargo.workspace import MANIFEST
from guards.repo import paths
from guards.repo.files import Reader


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
