"""Running the `[build]` command on a fix's staged result, outside the repository."""

import os
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from guards.cargo.local_graph import local_crates_in_use
from guards.cargo.model import Model
from guards.cargo.semver import parse_version
from guards.cargo.workspace import Workspace
from guards.config.config import Build
from guards.errors import CannotRun
from guards.repo import paths
from guards.repo.disk import joined
from guards.repo.tree import Overlay
from guards.toolchain.cargo_errors import first_error, without_progress
from guards.toolchain.processes import find_command, run_command
from guards.toolchain.runner import CargoRunner
from guards.toolchain.tree_copy import TreeCopy

DEFAULT_BUILD_TIMEOUT = 3600
_UPDATE_LOCK = ("cargo", "update", "--workspace")
_SOURCE_FILE = re.compile(r"(?m)^ *--> (.+):\d+:\d+\r?$")
_RELEASE_FOLDER = re.compile(
    rb"[/\\]([\w-]+)-((?:0|[1-9]\d{0,8})(?:\.(?:0|[1-9]\d{0,8})){2})[-+/\\]"
)


class Failure(NamedTuple):
    """Why a workspace does not resolve or build."""

    workspace: Workspace
    # The first error, in a line or two.
    lines: tuple[str, ...]
    # Text in which the crate at fault is likely to be named, the best of it first.
    clues: str
    is_build: bool = True


class Builder:
    """Workspaces are known by folder here, since each staged change makes a new model."""

    def __init__(
        self, disk: Overlay, cargo: CargoRunner, section: Build, progress: Callable[[str], None]
    ) -> None:
        self._disk = disk
        self._cargo = cargo
        self._section = section
        self._progress = progress
        self.builds = 0
        # By folder, for each optional dependency that moves, the features that turn it on.
        self.optional: dict[str, dict[str, list[str]]] = {}
        self._results: dict[Hashable, Failure | None] = {}
        # The locks that cargo has made or refreshed in the copy, for the first build.
        self._own_locks: dict[str, bytes] = {}
        self._last_built: dict[str, str] = {}

    @cached_property
    def _copy(self) -> TreeCopy:
        return TreeCopy(self._disk, self._cargo.scratch)

    @property
    def _target(self) -> Path:
        return self._cargo.scratch / "build"

    def why_not_verified(self, model: Model, workspace: Workspace) -> str:
        """Blank if it builds as it was before the fix."""
        if not self._section.paths.covers(workspace.manifest.path):
            return "it is outside `paths` of [build]"
        failure = self._build(model, workspace, self._section.command, ())
        return f"it did not build before: {failure.lines[0]}" if failure else ""

    def failure(
        self, model: Model, workspace: Workspace, changed: Collection[str]
    ) -> Failure | None:
        """How the staged files break a build that passed. `changed` are those that reach it."""
        commands = (
            () if self.why_not_verified(model, workspace) else self._commands(model, workspace)
        )
        failures = (self._build(model, workspace, command, changed) for command in commands)
        return next(filter(None, failures), None)

    def _commands(self, model: Model, workspace: Workspace) -> Iterator[list[str]]:
        """The default command compiles no optional dependency, so others may follow it."""
        command, optional = self._section.command, self.optional.get(workspace.folder)
        yield command
        if not optional or "command" in self._section.written:
            return
        with_all = [*command, "--all-features"]
        if not self._build(model, workspace, with_all, ()):
            yield with_all
            return
        each = ([*command, "--features", ",".join(features)] for features in optional.values())
        yield from (one for one in each if not self._build(model, workspace, one, ()))

    def compiled(self) -> set[tuple[str, str]]:
        """Each crate and range that rustc has read, by cargo's dep-info files."""
        listings = (path.read_bytes() for path in self._target.rglob("*.d") if path.is_file())
        found = {each for data in listings for each in _RELEASE_FOLDER.findall(data)}
        return {(name.decode(), parse_version(version.decode()).range) for name, version in found}

    def _build(
        self, model: Model, workspace: Workspace, command: Sequence[str], changed: Collection[str]
    ) -> Failure | None:
        tree, lock = model.files.tree, workspace.lock_path
        assert isinstance(tree, Overlay), "a fix works on an overlay"
        staged = tree.changes if changed else {}
        key = workspace.folder, tuple(command), frozenset((path, staged[path]) for path in changed)
        if key in self._results:
            return self._results[key]
        self.builds += 1
        files, commands = dict(staged), [command]
        if lock not in staged:
            # A lock that is stale, or that git ignores or lacks, would fail under `--locked`.
            commands.insert(0, _UPDATE_LOCK)
            files[lock] = self._own_locks.get(lock) or self._disk.read(lock) or b""
        self._copy.lay(files)
        self._touch_namesakes(model, workspace)
        failures = (self._run(workspace, each) for each in commands)
        self._results[key] = failure = next(filter(None, failures), None)
        if not (changed or failure):
            self._own_locks[lock] = joined(self._copy.root, lock).read_bytes()
        return failure

    def _touch_namesakes(self, model: Model, workspace: Workspace) -> None:
        """In a shared target folder, cargo may take one package's build for that of a namesake."""
        for crate in local_crates_in_use(model, [workspace]):
            if self._last_built.setdefault(crate.name, crate.folder) != crate.folder:
                self._last_built[crate.name] = crate.folder
                for path in self._disk.files:
                    is_own = paths.is_within(path, crate.folder) and path.endswith(".rs")
                    if is_own and (file := joined(self._copy.root, path)).is_file():
                        os.utime(file)

    def _run(self, workspace: Workspace, command: Sequence[str]) -> Failure | None:
        root, options = self._copy.root, self._cargo.options
        limit = options.timeout or DEFAULT_BUILD_TIMEOUT

        def while_waiting(seconds: float) -> None:
            if seconds > limit:
                raise CannotRun(
                    f"the build of {workspace} did not end in {limit:g} s, so nothing was "
                    "written; `--timeout` sets the limit"
                )
            self._progress(f"build {self.builds}: {workspace}, {seconds:.0f} s")

        program = self._cargo.program if command[0] == "cargo" else find_command(command[0], root)
        variables = {
            "CARGO_TARGET_DIR": str(self._target),
            "CARGO_BUILD_BUILD_DIR": str(self._target),
            "CARGO_TERM_COLOR": "never",
            "CARGO_TERM_PROGRESS_WHEN": "never",
            # Each try changes the dependencies, which makes the incremental cache useless.
            "CARGO_INCREMENTAL": "0",
        }
        variables |= {"CARGO_NET_OFFLINE": "true"} if options.offline else {}
        folder = joined(root, workspace.folder)
        status, output = run_command([program, *command[1:]], folder, variables, while_waiting)
        if not status:
            return None
        text = without_progress(output.decode(errors="replace"))
        # The file with the error names the crates that it uses, even where the error does not.
        source = _SOURCE_FILE.search(text)
        code = (
            (folder / source[1]).read_bytes() if source and (folder / source[1]).is_file() else b""
        )
        text = text.replace(os.path.join(root, ""), "").replace(str(root), ".")
        lines = first_error(text) or (f"the command ended with status {status}",)
        return Failure(workspace, lines, text + code.decode(errors="replace"))
