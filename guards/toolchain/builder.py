"""Runs the `[build]` command on a fix's staged result, in a copy of the repository."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from guards.cargo.config import cargo_home
from guards.cargo.features import activate
from guards.cargo.local_graph import local_crates_in_use
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.config.config import Build
from guards.errors import CannotRun
from guards.policy.reach import source_folders
from guards.repo import git, paths
from guards.repo.disk import joined
from guards.repo.tree import Overlay, Tree
from guards.toolchain.cargo_errors import first_error, without_progress
from guards.toolchain.processes import find_command, run_command
from guards.toolchain.runner import CargoRunner

DEFAULT_BUILD_TIMEOUT = 3600
_UPDATE_LOCK = ("cargo", "update", "--workspace")
_SOURCE_FILE = re.compile(r"(?m)^ *--> (.+):\d+:\d+\r?$")
_EXTERN = re.compile(r'\[\d+,"(\w+)",')
# Through a link to one of these, a build could write outside the copy.
_NEVER_LINKED = (".git", "Cargo.lock")


class Failure(NamedTuple):
    """Why a workspace does not resolve or build."""

    workspace: Workspace
    # The first error, in a line or two.
    lines: tuple[str, ...]
    # Text that is likely to name the crate at fault, with the most telling part first.
    clues: str
    is_build: bool = True
    # Whether cargo did resolve it, to a lock that a fix must not write.
    is_refused: bool = False


class Builder:
    """Builds workspaces before and after a fix, and caches the results.

    Workspaces are keyed by folder, because each staged change creates a new model.
    """

    def __init__(
        self, disk: Overlay, cargo: CargoRunner, section: Build, progress: Callable[[str], None]
    ) -> None:
        self._disk = disk
        self._cargo = cargo
        self._section = section
        self._progress = progress
        self.builds = 0
        # For each workspace folder, the (package, dependency) pairs compiled with changes staged.
        self.compiled: dict[str, set[tuple[str, str]]] = {}
        self._results: dict[Hashable, Failure | None] = {}
        # The locks that cargo has made or refreshed in the copy, for the first build.
        self._own_locks: dict[str, bytes] = {}
        # By package name, the source folders of the one that was built last.
        self._last_built: dict[str, set[str]] = {}

    @cached_property
    def _copy(self) -> "TreeCopy":
        return TreeCopy(self._disk, self._cargo.scratch)

    @property
    def _target(self) -> Path:
        return self._cargo.scratch / "build"

    def why_not_verified(self, model: Model, workspace: Workspace) -> str:
        """Returns why a build cannot verify the workspace, or "" if it built before the fix."""
        if not self._section.paths.covers(workspace.manifest.path):
            return "it is outside `paths` of [build]"
        failure = self._build(model, workspace, self._section.command, ())
        return f"it did not build before: {failure.lines[0]}" if failure else ""

    def failure(
        self, model: Model, workspace: Workspace, changed: Collection[str], moved: Collection[str]
    ) -> Failure | None:
        """Returns how the staged files break a build that passed before, if they do.

        `changed` are the staged files that affect the workspace. `moved` are its dependencies that
        changed.
        """
        if self.why_not_verified(model, workspace):
            return None
        commands = self._commands(model, workspace, moved)
        failures = (self._build(model, workspace, command, changed) for command in commands)
        return next(filter(None, failures), None)

    def _commands(
        self, model: Model, workspace: Workspace, moved: Collection[str]
    ) -> Iterator[list[str]]:
        """Yields the build commands. The default one is repeated with features enabled."""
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
        """Records the dependencies of each compiled target, from cargo's fingerprint files."""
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
        """Forces a rebuild of a package if another of the same name was built last.

        They share a target folder, where cargo may mistake one's build for the other's.
        """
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
            self._progress(
                f"build {self.builds}: {workspace.folder or 'the root'}, {seconds:.0f} s"
            )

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
        file = folder / source[1] if source else None
        code = file.read_bytes() if file and file.is_file() else b""
        text = text.replace(os.path.join(root, ""), "").replace(str(root), ".")
        lines = first_error(text) or (f"the command ended with status {status}",)
        return Failure(workspace, lines, text + code.decode(errors="replace"))


class TreeCopy:
    """A copy of the working tree and its submodules, without the files that git ignores."""

    def __init__(self, disk: Tree, scratch: Path) -> None:
        self._disk = disk
        self.root = _mirror_of(disk.root, scratch)
        self._laid: dict[str, bytes] = {}
        self.root.mkdir()
        if top := git.enclosing_repository(disk.root):
            depth = len(disk.root.relative_to(top).parts)
            _clone(top, scratch, [self.root, *self.root.parents][depth])
        for path in disk.files:
            self._copy(path)
        for folder in disk.submodules:
            if (source := joined(disk.root, folder)).is_dir():
                skipped = shutil.ignore_patterns(".git")
                shutil.copytree(
                    source, joined(self.root, folder), True, skipped, dirs_exist_ok=True
                )

    def _copy(self, path: str) -> None:
        source, target = joined(self._disk.root, path), joined(self.root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            link = source.readlink()
            if link.is_relative_to(self._disk.root):
                link = self.root / link.relative_to(self._disk.root)
            target.symlink_to(link, source.is_dir())
        elif source.is_file():
            shutil.copy2(source, target)

    def lay(self, files: Mapping[str, bytes]) -> None:
        """Makes these the only files that differ from the working tree's."""
        for path in self._laid.keys() - files.keys():
            joined(self.root, path).unlink(missing_ok=True)
            self._copy(path)
            with suppress(FileNotFoundError):
                # Cargo rebuilds only what is newer than its last build.
                os.utime(joined(self.root, path))
        for path, data in files.items():
            target = joined(self.root, path)
            if target.is_symlink():
                target.unlink()
            if not target.exists() or target.read_bytes() != data:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
        self._laid = dict(files)


def _clone(top: Path, scratch: Path, place: Path) -> None:
    """Gives the copy a `.git` with the real objects and index, since builds may run git."""
    git_dir = Path(os.fsdecode(git.Call(top, "rev-parse", "--absolute-git-dir").answer().output))
    clone = "clone", "--quiet", "--shared", "--no-checkout", str(git_dir), "clone"
    cloned = git.Call(scratch, *clone, variables={"GIT_ALLOW_PROTOCOL": "file"}).answer()
    if cloned.status:
        raise CannotRun(f"git cannot copy the repository for the build:\n{cloned.complaint}")
    (scratch / "clone" / ".git").rename(place / ".git")
    for index in (*git_dir.glob("index"), *git_dir.glob("sharedindex.*")):
        shutil.copy(index, place / ".git")


def _mirror_of(root: Path, scratch: Path) -> Path:
    """Recreates the root's path below `scratch`, with links to its siblings at each level.

    That keeps a path dependency on `../sibling` working, and a config or toolchain file above the
    root.
    """
    real, mirror = Path(root.anchor), scratch / "tree"
    for part in root.parts[1:]:
        mirror.mkdir()
        # Windows may refuse a link. A workspace that needs one is then named as not verified.
        with suppress(OSError):
            for entry in real.iterdir():
                if entry.name not in (part, *_NEVER_LINKED) and not _is_read_anyway(entry, scratch):
                    (mirror / entry.name).symlink_to(entry)
        real, mirror = real / part, mirror / part
    return mirror


def _is_read_anyway(entry: Path, scratch: Path) -> bool:
    """Whether cargo finds this config without a link. With one, it would apply it twice."""
    return entry.name == ".cargo" and (
        scratch.is_relative_to(entry.parent) or entry == cargo_home()
    )
