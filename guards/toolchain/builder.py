"""Running the `[build]` command on a fix's staged result, outside the repository."""

import os
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from guards.cargo.features import activate
from guards.cargo.local_graph import local_crates_in_use
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.config.config import Build
from guards.errors import CannotRun
from guards.policy.reach import source_folders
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
_EXTERN = re.compile(r'\[\d+,"(\w+)",')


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
        # By folder: each package that a build with changes has compiled, with a crate that it used.
        self.compiled: dict[str, set[tuple[str, str]]] = {}
        self._results: dict[Hashable, Failure | None] = {}
        # The locks that cargo has made or refreshed in the copy, for the first build.
        self._own_locks: dict[str, bytes] = {}
        # By package name, the source folders of the one that was built last.
        self._last_built: dict[str, set[str]] = {}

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
        self, model: Model, workspace: Workspace, changed: Collection[str], moved: Collection[str]
    ) -> Failure | None:
        """How the staged files break a build that passed.

        `changed` are the files that reach the workspace, and `moved` its dependencies that differ.
        """
        if self.why_not_verified(model, workspace):
            return None
        commands = self._commands(model, workspace, moved)
        failures = (self._build(model, workspace, command, changed) for command in commands)
        return next(filter(None, failures), None)

    def _commands(
        self, model: Model, workspace: Workspace, moved: Collection[str]
    ) -> Iterator[list[str]]:
        """The default command leaves out what lies behind a feature, so others may follow it."""
        command = self._section.command
        yield command
        features = [
            (m, f) for m in workspace.members for f in sorted(m.feature_names - {"default"})
        ]
        if not features or "command" in self._section.written:
            return
        if not self._build(model, workspace, with_all := [*command, "--all-features"], ()):
            yield with_all
            return
        # Some features exclude each other. Those that turn on a moved crate are tried one by one.
        for member, feature in features:
            active = activate(member, frozenset([feature])).dependencies
            if any(dependency.optional and dependency.crate in moved for dependency, _ in active):
                with_one = [*command, "--features", f"{member.name}/{feature}"]
                if not self._build(model, workspace, with_one, ()):
                    yield with_one

    def _note_what_was_compiled(self, model: Model, workspace: Workspace) -> None:
        """Cargo's fingerprint of a target lists the crates that it was given."""
        names = {crate.name for crate in local_crates_in_use(model, [workspace])}
        compiled = self.compiled.setdefault(workspace.folder, set())
        for file in self._target.glob("**/.fingerprint/*/*.json"):
            if (package := file.parent.name.rpartition("-")[0]) in names:
                compiled.update(
                    (package, each) for each in _EXTERN.findall(file.read_text("utf-8"))
                )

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
        if lock not in staged and (not changed or lock in self._own_locks):
            # A lock that was stale before, or that git ignores or lacks, would fail `--locked`.
            commands.insert(0, _UPDATE_LOCK)
            files[lock] = self._own_locks.get(lock) or self._disk.read(lock) or b""
        self._copy.lay(files)
        self._touch_namesakes(model, workspace)
        failures = (self._run(workspace, each) for each in commands)
        self._results[key] = failure = next(filter(None, failures), None)
        if changed and not failure:
            self._note_what_was_compiled(model, workspace)
        elif not failure:
            fresh = joined(self._copy.root, lock).read_bytes()
            if lock not in self._disk.files or fresh != self._disk.read(lock):
                self._own_locks[lock] = fresh
        return failure

    def _touch_namesakes(self, model: Model, workspace: Workspace) -> None:
        """In a shared target folder, cargo may take one package's build for that of a namesake."""
        for crate in local_crates_in_use(model, [workspace]):
            own = source_folders(crate)
            if (last := self._last_built.setdefault(crate.name, own)) != own:
                self._last_built[crate.name], folders = own, own | last
                for path in self._disk.files:
                    is_own = path.endswith(".rs") and any(paths.is_within(path, f) for f in folders)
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
