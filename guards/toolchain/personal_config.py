"""Keeps a developer's personal cargo config from affecting a lock that others use.

Cargo has no switch to ignore a `[patch]`. If a personal config has one, cargo is started in a
folder with no config, and is given copies of the config files without that `[patch]`.
"""

import os
import shutil
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from guards.cargo.config import CONFIG_NAMES, cargo_home, config_files, read_config
from guards.cargo.workspace import Workspace
from guards.errors import CannotRun
from guards.repo import git
from guards.repo.disk import joined

_LOCK_VARIABLE = "CARGO_RESOLVER_LOCKFILE_PATH"
# The keys whose paths are relative to the parent of `.cargo`. For a program, that holds only if its
# name has a slash.
_PATH_KEYS = {"path", "directory", "local-registry", "cainfo", "proxy-cainfo"}
_PROGRAM_KEYS = {"rustc", "rustc-wrapper", "rustc-workspace-wrapper", "credential-provider"}
# Cargo makes these in its home when it first needs them.
_CACHE_FOLDERS = ("registry", "git")
_CACHE_FILES = (".package-cache", ".package-cache-mutate", ".global-cache")


class Launch(NamedTuple):
    """How to start cargo for one workspace."""

    folder: Path
    arguments: list[str]
    variables: dict[str, str]
    # Whether the user has set `net.retry`.
    states_retries: bool


class Launcher:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root = root
        self._scratch = scratch
        self._home = cargo_home()
        self._files_in = cache(config_files)
        self._is_personal = cache(self._find_is_personal)
        self._copy_of = cache(self._write_copy)
        self._bare_home = cache(self._link_home)
        self._empty_home = cache(self._make_home)

    def launch(self, workspace: Workspace, lock_file: Path, *, needs_cache: bool) -> Launch:
        """Cargo locks its home while it resolves, so a call that needs no cache gets its own."""
        # The real folder picks cargo's config and rustup's toolchain.
        folder = joined(self._root, workspace.folder).resolve()
        folders = dict.fromkeys([*(f / ".cargo" for f in (folder, *folder.parents)), self._home])
        files = [file for each in folders for file in self._files_in(each)]
        variables = {}
        if _LOCK_VARIABLE in os.environ or any(
            _states(file.data, "resolver", "lockfile-path") for file in files
        ):
            # Otherwise cargo would write the real lock.
            variables[_LOCK_VARIABLE] = str(lock_file)
        retries = "CARGO_NET_RETRY" in os.environ or any(
            _states(f.data, "net", "retry") for f in files
        )
        thread, in_home = threading.get_ident(), self._files_in(self._home)
        if not any(file.data.get("patch") and self._is_personal(file.path) for file in files):
            # A config that includes others cannot be copied by itself.
            if not needs_cache and not in_home[1:]:
                variables["CARGO_HOME"] = self._empty_home(thread, *(f.path for f in in_home))
            return Launch(folder, [], variables, retries)
        copies = [self._copy_of(file.path) for file in reversed(files)]
        home = self._bare_home() if needs_cache else self._empty_home(thread)
        variables |= {"CARGO_HOME": home, **_toolchain_in(folder)}
        return Launch(
            Path(folder.anchor), [f"--config={copy}" for copy in copies], variables, retries
        )

    def _make_home(self, thread: int, config: Path | None = None) -> str:
        home = Path(tempfile.mkdtemp(prefix=f"home-{thread}-", dir=self._scratch))
        if config:
            shutil.copyfile(self._copy_of(config), home / "config.toml")
        return str(home)

    def _find_is_personal(self, path: Path) -> bool:
        """Whether the file lies outside the repository, or git ignores it."""
        repository, real = git.enclosing_repository(self._root), path.resolve()
        if not real.is_relative_to(repository or self._root):
            return True
        if repository is None:
            return False
        return git.Call(repository, "check-ignore", "-q", "--", str(real)).answer().status == 0

    def _write_copy(self, path: Path) -> str:
        import tomlkit

        unwanted = {"include", "paths"}
        if self._is_personal(path):
            unwanted.add("patch")
        data = {key: value for key, value in read_config(path).items() if key not in unwanted}
        copy = Path(tempfile.mkdtemp(dir=self._scratch), "config.toml")
        copy.write_bytes(tomlkit.dumps(_relocated(data, path.parent.parent, "CARGO")).encode())
        return str(copy)

    def _link_home(self) -> str:
        """Makes a cargo home that has no config, and links to all else in the real one."""
        bare = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            for name in _CACHE_FOLDERS:
                (self._home / name).mkdir(parents=True, exist_ok=True)
            for name in {*os.listdir(self._home), *_CACHE_FILES}.difference(CONFIG_NAMES):
                (bare / name).symlink_to(self._home / name, (self._home / name).is_dir())
        except OSError as error:
            raise CannotRun(
                "your own cargo config has a [patch], which must stay out of the locks, and "
                f"{self._home} cannot be linked to: {error.strerror}. Take it out for this run."
            ) from error
        return str(bare)


def _states(data: dict[str, Any], table: str, key: str) -> bool:
    return isinstance(keys := data.get(table), dict) and key in keys


def _relocated(table: dict[str, Any], base: Path, prefix: str) -> dict[str, Any]:
    """Returns the config table with absolute paths, so that it can be read from anywhere.

    Keys that an environment variable overrides are dropped, since `--config` would win over it.
    """
    moved: dict[str, Any] = {}
    for key, value in table.items():
        variable = f"{prefix}_{key}".upper().replace("-", "_")
        is_text = isinstance(value, str)
        if isinstance(value, dict):
            moved[key] = _relocated(value, base, variable)
        elif variable in os.environ:
            continue
        elif is_text and (key in _PATH_KEYS or (key in _PROGRAM_KEYS and "/" in value)):
            moved[key] = str(base / value)
        elif is_text and key == "index" and value.startswith("file:") and value[5:6] != "/":
            moved[key] = Path(os.path.normpath(base / value[5:])).as_uri()
        else:
            moved[key] = value
    return moved


def _toolchain_in(folder: Path) -> dict[str, str]:
    """Returns the variable that makes rustup use the folder's toolchain in any folder."""
    rustup = None if "RUSTUP_TOOLCHAIN" in os.environ else git.find_program("rustup")
    said = _run([rustup, "show", "active-toolchain"], folder).stdout if rustup else b""
    name = os.fsdecode(said).partition("\n")[0].partition(" (")[0].strip()
    return {"RUSTUP_TOOLCHAIN": name} if name else {}


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    variables = git.environment_outside_hooks()
    return subprocess.run(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True
    )
