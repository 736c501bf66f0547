"""A fix in the making: changes are staged in memory and written together at the end."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import unified_diff
from typing import NamedTuple

from guards.cargo.model import Model
from guards.checks.registry import GUARDS
from guards.checks.run import build_model, run_guards
from guards.config.config import Config
from guards.edit.writing import Change, is_writable, write_all
from guards.finding import Edit, Finding, Location
from guards.repo.text import TextFile
from guards.repo.tree import Overlay, Tree
from guards.toolchain.runner import CargoRunner


class Problem(NamedTuple):
    """Something that a fix leaves unmended."""

    message: str
    details: tuple[str, ...] = ()
    help: str = ""


def behind_a_symlink(path: str) -> Problem:
    return Problem(f"{path} is left alone: it is behind a symlink")


# Told how many of how many workspaces are done.
Progress = Callable[[int, int], None]


class Draft:
    def __init__(
        self, disk: Tree, config: Config, cargo: CargoRunner, progress: Progress, dry_run: bool
    ) -> None:
        self.config = config
        self.cargo = cargo
        self.progress = progress
        # A dry run stages what needs no cargo, and says what the rest would be.
        self.dry_run = dry_run
        self.said: list[str] = []
        # Remarks that follow the rest of the account.
        self.closing: list[str] = []
        self.problems: list[Problem] = []
        self._disk = disk
        self.tree = Overlay(disk)
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        """The repository as it is with the staged changes."""
        if self._model is None:
            self._model = build_model(self.tree, self.config)
        return self._model

    def say(self, line: str) -> None:
        """Adds a line to the account that is shown once the files are written."""
        self.said.append(line)

    def findings(self, guard: str) -> list[Finding]:
        """What the guard finds now, less what the config allows."""
        report = run_guards(self.model, self.config, [GUARDS[guard]])
        return [finding for finding in report.findings if finding.guard == guard]

    def stage(self, files: Mapping[str, bytes]) -> None:
        changed = {}
        for path, data in files.items():
            if not is_writable(self.tree, path):
                self.problems.append(behind_a_symlink(path))
            elif data != self.tree.read(path):
                changed[path] = data
        if changed:
            self.tree, self._model = Overlay(self.tree, changed), None

    def unstage(self, paths: Collection[str]) -> None:
        if paths:
            self.tree, self._model = self.tree.without(paths), None

    def stage_edits(self, locations: Iterable[Location]) -> list[Location]:
        """Stages the edits of these places, and returns the places that it took.

        A place whose edits overlap another's is left for a later pass.
        """
        taken = []
        edits: dict[str, set[Edit]] = {}
        touched: dict[str, set[int]] = {}
        for location in locations:
            if not location.edits or not is_writable(self.tree, location.path):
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
        """A function that takes back all that is staged and said from now on."""
        tree, model, said = self.tree, self._model, len(self.said)

        def take_back() -> None:
            self.tree, self._model = tree, model
            del self.said[said:]

        return take_back

    @property
    def changes(self) -> dict[str, Change]:
        pairs = {p: Change(self.tree.original(p), data) for p, data in self.tree.changes.items()}
        return {path: pairs[path] for path in sorted(pairs) if len(set(pairs[path])) == 2}

    def diff(self) -> Iterator[str]:
        """The changes as the lines of a unified diff, without line ends."""
        for path, change in self.changes.items():
            before, after = (_lines(TextFile(path, data or b"").text) for data in change)
            old_name = "/dev/null" if change.before is None else f"a/{path}"
            yield from unified_diff(before, after, old_name, f"b/{path}", lineterm="")

    def write(self, *, are_independent: bool = False) -> None:
        """Independent files are still written when the user has edited another meanwhile."""
        if self.dry_run:
            return
        changes = self.changes
        for path in list(changes) if are_independent else ():
            if self._disk.read(path) != changes[path].before:
                del changes[path]
                message = f"{path} changed while the fix ran, and is left as it is now"
                self.problems.append(Problem(message, help="run the command again"))
        if changes:
            write_all(self._disk, changes)


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
