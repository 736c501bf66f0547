"""A fix's changes, staged in memory and written together at the end."""

from collections.abc import Callable, Collection, Iterable, Mapping

from guards.cargo.model import Model
from guards.edit.writing import is_writable, write_all
from guards.finding import Edit, Location
from guards.fix_result import FileChange
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.tree import Overlay, Tree


class Transaction:
    def __init__(self, disk: Tree, exclude: Patterns) -> None:
        self._disk = disk
        self._exclude = exclude
        self.tree = Overlay(disk)
        # The repository as it was.
        self.first_model = Model(Files(self.tree, exclude))
        self._model: Model | None = self.first_model
        # The files that must stay as they are. Changes to them are ignored.
        self.kept: set[str] = set()

    @property
    def model(self) -> Model:
        """The repository with the staged changes."""
        if self._model is None:
            self._model = Model(Files(self.tree, self._exclude))
        return self._model

    def compare_with(self, files: Mapping[str, bytes]) -> None:
        """Puts `files` in `first_model` in place of originals that could not be parsed."""
        self.first_model = Model(
            Files(Overlay(self.tree.without(self.tree.changes), files), self._exclude)
        )

    def stage(self, files: Mapping[str, bytes]) -> None:
        allowed = ((path, data) for path, data in files.items() if path not in self.kept)
        if changed := {path: data for path, data in allowed if data != self.tree.read(path)}:
            self.tree, self._model = Overlay(self.tree, changed), None

    def unstage(self, paths: Collection[str]) -> None:
        if not self.tree.changes.keys().isdisjoint(paths):
            self.tree, self._model = self.tree.without(paths), None

    def stage_edits(self, locations: Iterable[Location]) -> list[Location]:
        """Stages the edits of the locations, and returns the locations that were staged.

        A location whose edits overlap another's is left for a later pass.
        """
        taken = []
        edits: dict[str, set[Edit]] = {}
        touched: dict[str, set[int]] = {}
        for location in locations:
            is_editable = location.edits and location.path not in self.kept
            if not is_editable or not is_writable(self.tree, location.path):
                continue
            new = set(location.edits) - edits.setdefault(location.path, set())
            offsets = {
                at for edit in new for at in range(edit.start, max(edit.end, edit.start + 1))
            }
            if offsets.isdisjoint(touched.setdefault(location.path, set())):
                touched[location.path] |= offsets
                edits[location.path] |= new
                taken.append(location)
        files = (TextFile(path, self.tree.read(path) or b"") for path in edits)
        self.stage({file.path: file.edited(edits[file.path]) for file in files})
        return taken

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that rolls the transaction back to its present state."""
        tree, model = self.tree, self._model

        def take_back() -> None:
            self.tree, self._model = tree, model

        return take_back

    @property
    def changes(self) -> dict[str, FileChange]:
        tree = self.tree
        pairs = {path: FileChange(tree.original(path), data) for path, data in tree.changes.items()}
        return {path: pair for path, pair in sorted(pairs.items()) if pair.before != pair.after}

    def changed_on_disk(self) -> list[str]:
        """The staged files that someone has edited since they were read."""
        return [p for p, change in self.changes.items() if self._disk.read(p) != change.before]

    def commit(self) -> None:
        if changes := self.changes:
            write_all(self._disk, changes)
