"""The oldest Rust that a workspace must build with."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from guards.cargo.model import Model
from guards.cargo.toolchain_file import (
    RUST_VERSION,
    channel_in,
    rust_numbers,
    toolchain_file,
    version_of,
)
from guards.cargo.workspace import Workspace
from guards.errors import Unreadable
from guards.repo import paths
from guards.repo.disk import joined
from guards.repo.git import environment_outside_hooks, find_program

_RUSTC_SECONDS = 60


class Compiler(NamedTuple):
    version: str
    # Where the version comes from, such as "the workspace's rust-version".
    stated_by: str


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
        file = toolchain_file(self._model.files, workspace.manifest.path)
        if file and (pinned := version_of(channel_in(self._model.files, file))):
            return Compiler(pinned, f"{file}'s Rust")
        if self._configured:
            return Compiler(self._configured, "the config's rust-version")
        folder = joined(self._model.files.tree.root, paths.parent(file) if file else "")
        in_use = self._rustc_in(folder) if self._may_run_rustc else ""
        return Compiler(in_use, "the installed rustc") if in_use else None

    def fault(self, workspace: Workspace) -> Unreadable | None:
        """Returns the error in the workspace's toolchain file, if it has one.

        As in rustup, only the legacy `rust-toolchain` file may hold a bare channel name.
        """
        path = toolchain_file(self._model.files, workspace.manifest.path)
        document = self._model.files.toml(path) if path else None
        if not (path and isinstance(document, Unreadable)):
            return None
        is_older_form = (
            not path.endswith(".toml") and len(channel_in(self._model.files, path).split()) == 1
        )
        return None if is_older_form else document


def _rustc_version(folder: Path) -> str:
    """Returns the version of the rustc in use in the folder, or "" if none runs there."""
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
            found = RUST_VERSION.search(said.stdout.decode(errors="replace"))
            return found[0] if found else ""
    return ""
