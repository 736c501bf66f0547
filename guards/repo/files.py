"""The files of one run: each read and decoded once, with a record of those that can't be."""

from collections.abc import Callable
from typing import TypeVar

from guards.errors import Unreadable
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.tree import Tree

Parsed = TypeVar("Parsed")
_ROOM_FOR_SEARCHED_TEXT = 16_000_000


class Files:
    """The readers return None for a file that is absent or unreadable; `faults` tells which."""

    def __init__(self, tree: Tree, exclude: Patterns) -> None:
        self.tree = tree
        self.exclude = exclude
        excluded = set(exclude.select(tree.files))
        self.checked = [path for path in tree.files if path not in excluded]
        self.faults: dict[str, Unreadable] = {}
        self._texts: dict[str, TextFile | None] = {}
        self._room = _ROOM_FOR_SEARCHED_TEXT
        self._tomls: dict[str, TomlFile | None] = {}

    @property
    def checked_faults(self) -> dict[str, Unreadable]:
        """The faults so far, less those of excluded files, which are nobody's concern."""
        return {path: fault for path, fault in self.faults.items() if not self.exclude.covers(path)}

    def named(self, name: str) -> list[str]:
        """The checked files that have this name."""
        suffix = "/" + name
        return [path for path in self.checked if path.endswith(suffix) or path == name]

    def attempt(self, read: Callable[[], Parsed]) -> Parsed | None:
        """The result of `read`, or None with its fault on record."""
        try:
            return read()
        except Unreadable as fault:
            self.faults.setdefault(fault.path, fault)
            return None

    def text(self, path: str) -> TextFile | None:
        if path not in self._texts:
            self._texts[path] = self.text_once(path)
        return self._texts[path]

    def text_once(self, path: str) -> TextFile | None:
        """Like `text`, but not kept in memory: for a file that is parsed and then let go."""
        data = self.attempt(lambda: self.tree.read(path))
        return None if data is None else self.attempt(lambda: TextFile(path, data))

    def searched_text(self, path: str) -> TextFile | None:
        """For the guards that search many files: kept for the next one while there is room."""
        if path in self._texts:
            return self._texts[path]
        file = self.text_once(path)
        if file and len(file.text) <= self._room:
            self._room -= len(file.text)
            self._texts[path] = file
        return file

    def toml(self, path: str) -> TomlFile | None:
        if path not in self._tomls:
            file = self.text(path)
            self._tomls[path] = self.attempt(lambda: TomlFile(file)) if file else None
        return self._tomls[path]
