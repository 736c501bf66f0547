"""The files of one run, each read and decoded once."""

from collections.abc import Callable, Sequence
from itertools import filterfalse

from guards.errors import Parsed, Unreadable, attempt
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.tree import Tree

_ROOM_FOR_SEARCHED_TEXT = 16_000_000


class Excluded:
    """What no guard checks and no fix edits: the config's `exclude`, and vendored crates."""

    def __init__(self, tree: Tree, patterns: Patterns) -> None:
        self._patterns = patterns
        # `cargo vendor` leaves this file in each crate, and cargo refuses a crate that differs.
        listed = (*tree.files, *tree.left_out)
        self.vendored = {paths.parent(p) for p in listed if p.endswith("/.cargo-checksum.json")}

    def covers(self, path: str) -> bool:
        return self._patterns.covers(path) or self.is_vendored(path)

    def is_vendored(self, path: str) -> bool:
        vendored = self.vendored
        return bool(vendored) and not vendored.isdisjoint((path, *paths.ancestors(path)))

    def others(self, candidates: Sequence[str]) -> list[str]:
        """The candidates that are not excluded."""
        covered = set(self._patterns.select(candidates))
        if self.vendored:
            covered.update(filter(self.is_vendored, candidates))
        return list(filterfalse(covered.__contains__, candidates))


class Files:
    """Cached reads. Each returns the file, an `Unreadable`, or None if there is no such file."""

    def __init__(self, tree: Tree, exclude: Patterns) -> None:
        self.tree = tree
        self.exclude = Excluded(tree, exclude)
        self.checked = self.exclude.others(tree.files)
        # The folders that cannot be opened, and may hold files to check.
        self.unlisted = [error for error in tree.unlisted if not self.exclude.covers(error.path)]
        self._texts: dict[str, TextFile | Unreadable | None] = {}
        self._room = _ROOM_FOR_SEARCHED_TEXT
        self._tomls: dict[str, TomlFile | Unreadable | None] = {}

    def named(self, name: str) -> list[str]:
        """The checked files that have this name."""
        suffix = "/" + name
        return [path for path in self.checked if path.endswith(suffix) or path == name]

    def text(self, path: str) -> TextFile | Unreadable | None:
        if path not in self._texts:
            self._texts[path] = self.uncached_text(path)
        return self._texts[path]

    def uncached_text(self, path: str) -> TextFile | Unreadable | None:
        """Like `text`, but not cached. Use it for a file whose text is not needed after parsing."""
        try:
            data = self.tree.read(path)
            return None if data is None else TextFile(path, data)
        except Unreadable as error:
            return error

    def searched_text(self, path: str) -> TextFile | Unreadable | None:
        """Like `text`, but cached only up to a total size, for guards that search many files."""
        if path in self._texts:
            return self._texts[path]
        file = self.uncached_text(path)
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
    """Reads files for one check. A bad file gives None, and its error is collected in `errors`."""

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
