"""Keeping one developer's own cargo config from leaving a trace in a lock that others use.

Cargo has no switch to leave a `[patch]` out. Where there is a personal one, it is started away
from every config file, and is given copies of them that lack it.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from guards.cargo.workspace import Workspace
from guards.errors import CannotRun, Unreadable
from guards.repo import git
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

_LOCK_VARIABLE = "CARGO_RESOLVER_LOCKFILE_PATH"
_CONFIG_NAMES = ("config", "config.toml")
# The keys whose paths start above the config's folder. A program's does if it has a slash.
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


class _ConfigFile(NamedTuple):
    path: Path
    data: dict[str, Any]


class Launcher:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root = root
        self._scratch = scratch
        self._home = Path(os.path.abspath(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
        self._files_in = cache(_config_files)
        self._is_personal = cache(self._find_is_personal)
        self._copy_of = cache(self._write_copy)
        self._bare_home = cache(self._link_home)

    def launch(self, workspace: Workspace, lock_file: Path) -> Launch:
        # The real folder picks cargo's config and rustup's toolchain.
        folder = (self._root / workspace.folder).resolve()
        folders = dict.fromkeys([*(f / ".cargo" for f in (folder, *folder.parents)), self._home])
        files = [file for each in folders for file in self._files_in(each)]
        variables = {}
        if _LOCK_VARIABLE in os.environ or any(_names_a_lock(file.data) for file in files):
            # Or cargo would write the real lock.
            variables[_LOCK_VARIABLE] = str(lock_file)
        if not any(file.data.get("patch") and self._is_personal(file.path) for file in files):
            return Launch(folder, [], variables)
        copies = [self._copy_of(file.path) for file in reversed(files)]
        variables |= {"CARGO_HOME": self._bare_home(), **_toolchain_in(folder)}
        return Launch(Path(folder.anchor), [f"--config={copy}" for copy in copies], variables)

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

        unwanted = {"include", "paths", *["patch"] * self._is_personal(path)}
        data = {key: value for key, value in _read(path).items() if key not in unwanted}
        copy = Path(tempfile.mkdtemp(dir=self._scratch), "config.toml")
        copy.write_bytes(tomlkit.dumps(_movable(data, path.parent.parent, "CARGO")).encode())
        return str(copy)

    def _link_home(self) -> str:
        """A home with no config, which shares all else with the real one."""
        bare = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            for name in _CACHE_FOLDERS:
                (self._home / name).mkdir(parents=True, exist_ok=True)
            for name in {*os.listdir(self._home), *_CACHE_FILES}.difference(_CONFIG_NAMES):
                (bare / name).symlink_to(self._home / name, (self._home / name).is_dir())
        except OSError as error:
            raise CannotRun(
                "your own cargo config has a [patch], which must stay out of the locks, and "
                f"{self._home} cannot be linked to: {error.strerror}. Take it out for this run."
            ) from error
        return str(bare)


def _config_files(folder: Path) -> list[_ConfigFile]:
    """The config in a `.cargo` folder, and all that it includes. The first one wins."""
    found: dict[Path, _ConfigFile] = {}

    def add(path: Path) -> None:
        if path.resolve() not in found and os.path.isfile(path):
            file = found[path.resolve()] = _ConfigFile(path, _read(path))
            for included in reversed(list(_includes(file.data))):
                add(path.parent / included)

    for path in [folder / name for name in _CONFIG_NAMES if os.path.isfile(folder / name)][:1]:
        add(path)
    return list(found.values())


def _includes(data: dict[str, Any]) -> Iterator[str]:
    listed = data.get("include", [])
    for entry in listed if isinstance(listed, list) else [listed]:
        yield str(entry.get("path") if isinstance(entry, dict) else entry)


def _read(path: Path) -> dict[str, Any]:
    try:
        return TomlFile(TextFile(str(path), path.read_bytes())).data
    except (OSError, Unreadable):
        # Cargo cannot read it either, and says so for each workspace that it bears on.
        return {}


def _names_a_lock(data: dict[str, Any]) -> bool:
    return isinstance(resolver := data.get("resolver"), dict) and "lockfile-path" in resolver


def _movable(table: dict[str, Any], base: Path, prefix: str) -> dict[str, Any]:
    """The table with absolute paths, less what a variable overrides, since `--config` beats one."""
    moved: dict[str, Any] = {}
    for key, value in table.items():
        variable = f"{prefix}_{key}".upper().replace("-", "_")
        is_text = isinstance(value, str)
        if isinstance(value, dict):
            moved[key] = _movable(value, base, variable)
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
    """The variable that makes rustup choose, anywhere, what it chooses in the folder."""
    rustup = None if "RUSTUP_TOOLCHAIN" in os.environ else git.find_program("rustup")
    said = _ask([rustup, "show", "active-toolchain"], folder).stdout if rustup else b""
    name = os.fsdecode(said).partition("\n")[0].partition(" (")[0].strip()
    return {"RUSTUP_TOOLCHAIN": name} if name else {}


def _ask(command: list[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    variables = git.environment_outside_hooks()
    return subprocess.run(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True
    )
