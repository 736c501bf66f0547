"""Cargo's home folder, and its config files on this machine, within the repository or not."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from guards.errors import Unreadable
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

CONFIG_NAMES = ("config", "config.toml")


class ConfigFile(NamedTuple):
    path: Path
    data: dict[str, Any]


def cargo_home() -> Path:
    return Path(os.path.abspath(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))


def config_files(folder: Path) -> list[ConfigFile]:
    """The config in a `.cargo` folder, and all that it includes. The first one wins."""
    found: dict[Path, ConfigFile] = {}

    def add(path: Path) -> None:
        if path.resolve() not in found and os.path.isfile(path):
            file = found[path.resolve()] = ConfigFile(path, read_config(path))
            for included in reversed(includes(file.data)):
                add(path.parent / str(included.get("path")))

    for path in [folder / name for name in CONFIG_NAMES if os.path.isfile(folder / name)][:1]:
        add(path)
    return list(found.values())


def includes(data: dict[str, Any]) -> list[dict[str, Any]]:
    """Each as a table with a `path`, in whichever of cargo's forms it is written."""
    listed = data.get("include", [])
    entries = listed if isinstance(listed, list) else [listed]
    return [entry if isinstance(entry, dict) else {"path": entry} for entry in entries]


def read_config(path: Path) -> dict[str, Any]:
    try:
        return TomlFile(TextFile(str(path), path.read_bytes())).data
    except (OSError, Unreadable):
        # Cargo cannot read it either, and says so for each workspace that it bears on.
        return {}
