"""The files of one run, each read and decoded once."""

from collections.abc import Callable

from guards.errors import Parsed, Unreadable, attempt
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.tree import Tree

_ROOM_FOR_SEARCHED_TEXT = 16_000_000


class Files:
    """A read gives the file, the error that it met, or None if there is no such file."""

    def __init__(self, tree: Tree, exclude: Patterns) -> None:
        self.tree = tree
        self.exclude = exclude
        excluded = set(exclude.select(tree.files))
        self.checked = [path for path in tree.files if path not in excluded]
        self._texts: dict[str, TextFile | Unreadable | None] = {}
        self._room = _ROOM_FOR_SEARCHED_TEXT
        self._tomls: dict[str, TomlFile | Unreadable | None] = {}

    def named(self, name: str) -> list[str]:
        """The checked files that have this name."""
        suffix = "/" + name
        return [path for path in self.checked if path.endswith(suffix) or path == name]

    def text(self, path: str) -> TextFile | Unreadable | None:
        if path not in self._texts:
            self._texts[path] = self.text_once(path)
        return self._texts[path]

    def text_once(self, path: str) -> TextFile | Unreadable | None:
        """Like `text`, but not kept in memory: for a file that is parsed and then let go."""
        try:
            data = self.tree.read(path)
            return None if data is None else TextFile(path, data)
        except Unreadable as error:
            return error

    def searched_text(self, path: str) -> TextFile | Unreadable | None:
        """For the guards that search many files: kept for the next one while there is room."""
        if path in self._texts:
            return self._texts[path]
        file = self.text_once(path)
        if isinstance(file, TextFile) and len(file.text) <= self._room:
            self._room -= len(file.text)
            self._texts[path] = file
        return file

    def toml(self, path: str) -> TomlFile | Unreadable | None:
        if path not in self._tomls:
            file = self.text(path)
            self._tomls[path] = (
                attempt(lambda: TomlFile(file)) if isinstance(file, TextFile) else file
            )
        return self._tomls[path]


class Reader:
    """For one check that reads many files and goes on past a bad one. It returns `errors`."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.errors: dict[str, Unreadable] = {}

    def take(self, result: Parsed | Unreadable) -> Parsed | None:
        if isinstance(result, Unreadable):
            self.errors.setdefault(result.path, result)
            return None
        return result

    def attempt(self, read: Callable[[], Parsed]) -> Parsed | None:
        return self.take(attempt(read))

    def text(self, path: str) -> TextFile | None:
        return self.take(self.files.text(path))

    def toml(self, path: str) -> TomlFile | None:
        return self.take(self.files.toml(path))
