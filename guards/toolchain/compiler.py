"""The oldest Rust that a workspace must build with."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from guards.cargo.model import Model
from guards.cargo.reach import TOOLCHAIN_FILES
from guards.cargo.workspace import Workspace
from guards.errors import Unreadable
from guards.repo import paths
from guards.repo.disk import joined
from guards.repo.git import environment_outside_hooks, find_program
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

_NUMBERED = re.compile(r"\d+\.\d+(?:\.\d+)?")
_DATED = re.compile(r"(stable|beta|nightly)-(\d{4}-\d\d-\d\d)")
# Since Rust 1.5, a release has come out every six weeks.
_RUST_1_5, _DAYS_A_RELEASE = date(2015, 12, 10), 42
_RUSTC_SECONDS = 60


class Compiler(NamedTuple):
    version: str
    # Such as `the workspace's rust-version`.
    stated_by: str


@cache
def rust_numbers(rust_version: str) -> tuple[int, ...]:
    """For comparing. A blank is the lowest."""
    return (*map(int, re.findall(r"\d{1,9}", rust_version)), 0, 0, 0)[:3]


class Compilers:
    def __init__(self, model: Model, configured: str | None, *, may_run_rustc: bool) -> None:
        self._model = model
        self._configured = configured
        self._may_run_rustc = may_run_rustc
        self.of = cache(self._find)
        self._rustc_in = cache(_rustc_version)

    def _find(self, workspace: Workspace) -> Compiler | None:
        stated = (member.field("rust-version") for member in workspace.members)
        if lowest := min((s for s in stated if isinstance(s, str)), key=rust_numbers, default=""):
            return Compiler(lowest, "the workspace's rust-version")
        file = self._toolchain_file(workspace)
        if file and (pinned := _version_of(self._channel_in(file))):
            return Compiler(pinned, f"{file}'s Rust")
        if self._configured:
            return Compiler(self._configured, "the config's rust-version")
        folder = joined(self._model.files.tree.root, paths.parent(file) if file else "")
        in_use = self._rustc_in(folder) if self._may_run_rustc else ""
        return Compiler(in_use, "the installed rustc") if in_use else None

    def fault(self, workspace: Workspace) -> Unreadable | None:
        """The error in its toolchain file. As for rustup, only the older form may be one word."""
        path = self._toolchain_file(workspace)
        document = self._model.files.toml(path) if path else None
        if not (path and isinstance(document, Unreadable)):
            return None
        is_older_form = not path.endswith(".toml") and len(self._channel_in(path).split()) == 1
        return None if is_older_form else document

    def _toolchain_file(self, workspace: Workspace) -> str | None:
        folders = paths.ancestors(workspace.manifest.path)
        candidates = (paths.child(folder, name) for folder in folders for name in TOOLCHAIN_FILES)
        return next(filter(self._model.files.text, candidates), None)

    def _channel_in(self, path: str) -> str:
        document, file = self._model.files.toml(path), self._model.files.text(path)
        if isinstance(document, TomlFile):
            table = document.data.get("toolchain")
            return str(table.get("channel", "")) if isinstance(table, dict) else ""
        # The older form of the file is the channel alone.
        return file.text.strip() if isinstance(file, TextFile) else ""


def _version_of(channel: str) -> str:
    """Blank for a channel that moves, such as `stable`."""
    if numbered := _NUMBERED.match(channel):
        # `1.82` is the last 1.82.x, but no crate asks for more than the one that it names.
        return numbered[0]
    with suppress(ValueError):
        if dated := _DATED.match(channel):
            releases = (date.fromisoformat(dated[2]) - _RUST_1_5).days // _DAYS_A_RELEASE
            return f"1.{5 + releases + ('stable', 'beta', 'nightly').index(dated[1])}"
    return ""


def _rustc_version(folder: Path) -> str:
    """Blank if there is no rustc that runs there."""
    named = os.environ.get("RUSTC")
    program = shutil.which(named) if named else find_program("rustc")
    with suppress(OSError, subprocess.TimeoutExpired):
        if program:
            said = subprocess.run(
                [program, "--version"],
                cwd=folder,
                env=environment_outside_hooks(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_RUSTC_SECONDS,
            )
            found = _NUMBERED.search(said.stdout.decode(errors="replace"))
            return found[0] if found else ""
    return ""
