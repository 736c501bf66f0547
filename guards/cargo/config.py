"""Reads cargo's config files.

`config_files` reads any on this machine. `SettingsReader` reads only those in the repository, so
that a check gives the same result on every machine.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from guards.cargo.manifest import Declaration, TomlReader
from guards.cargo.pin import Pin
from guards.cargo.source import CRATES_IO, Source, canonical_url, registry_source
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

CONFIG_NAMES = ("config", "config.toml")
_MAX_INCLUDE_DEPTH = 50


class ConfigFile(NamedTuple):
    path: Path
    data: dict[str, Any]


def cargo_home() -> Path:
    return Path(os.path.abspath(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))


def config_files(folder: Path) -> list[ConfigFile]:
    """The config in a `.cargo` folder and the files that it includes, highest precedence first."""
    found: dict[Path, ConfigFile] = {}

    def add(path: Path) -> None:
        if path.resolve() not in found and os.path.isfile(path):
            file = found[path.resolve()] = ConfigFile(path, read_config(path))
            for included in reversed(includes(file.data)):
                add(path.parent / str(included.get("path")))

    for name in CONFIG_NAMES:
        if os.path.isfile(folder / name):
            add(folder / name)
            break
    return list(found.values())


def includes(data: dict[str, Any]) -> list[dict[str, Any]]:
    """The config's `include` entries, each normalised to a table with a `path`."""
    listed = data.get("include", [])
    entries = listed if isinstance(listed, list) else [listed]
    return [entry if isinstance(entry, dict) else {"path": entry} for entry in entries]


def read_config(path: Path) -> dict[str, Any]:
    try:
        return TomlFile(TextFile(str(path), path.read_bytes())).data
    except (OSError, Unreadable):
        # Cargo cannot read it either, and reports that for each workspace that uses it.
        return {}


class Settings(NamedTuple):
    """What cargo's config says in one folder. Config outside the repository is not seen."""

    # The config files that apply, nearest first.
    files: tuple[str, ...] = ()
    patches: tuple[Declaration, ...] = ()
    registries: tuple[tuple[str, Source], ...] = ()
    replaces_sources: bool = False
    # The files that cargo loads but that are not part of the repository.
    unseen: tuple[str, ...] = ()
    errors: tuple[Unreadable, ...] = ()
    # The value of `resolver.lockfile-path`, relative to the repository root.
    lock_path: str = ""

    @property
    def is_complete(self) -> bool:
        return not (self.unseen or self.errors)

    def registry(self, name: str) -> Source | None:
        return next((source for known, source in self.registries if known == name), None)

    def source_of(self, pin: Pin) -> Source | None:
        """The pin's source. None for a path, or a registry that the repository does not define."""
        return pin.source or self.registry(pin.registry)

    def patched_url(self, patch: Declaration) -> str | None:
        """The canonical URL of the source that a `[patch]` entry applies to, if it is known."""
        name = str(patch.at[1])
        source = CRATES_IO if name == "crates-io" else self.registry(name)
        with suppress(ValueError):
            return source.url if source else canonical_url(name.removeprefix("sparse+"))
        return None

    def over(self, farther: "Settings") -> "Settings":
        """Merges in settings of lower precedence."""
        return Settings(
            self.files + farther.files,
            self.patches + farther.patches,
            self.registries + farther.registries,
            self.replaces_sources or farther.replaces_sources,
            self.unseen + farther.unseen,
            self.errors + farther.errors,
            self.lock_path or farther.lock_path,
        )


class SettingsReader:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._by_folder: dict[str, Settings] = {}
        # Git lists no folders, so if `.cargo` itself is among these, it is a symlink.
        self._listed = {path for path in files.tree.files if ".cargo" in path}

    def at(self, folder: str) -> Settings:
        if not self._listed:
            return Settings()
        if folder not in self._by_folder:
            farther = self.at(paths.parent(folder)) if folder else Settings()
            path = self._config_in(paths.child(folder, ".cargo"))
            self._by_folder[folder] = self._read(path, (), set()).over(farther) if path else farther
        return self._by_folder[folder]

    def _config_in(self, folder: str) -> str | None:
        for path in (f"{folder}/{name}" for name in CONFIG_NAMES):
            if path in self._listed or (folder in self._listed and self._files.text(path)):
                return path
        return None

    def _read(self, path: str, including: tuple[str, ...], seen: set[str]) -> Settings:
        seen.add(path)
        document = self._files.toml(path)
        if document is None:
            return Settings(unseen=(path,))
        if isinstance(document, TomlFile):
            read = attempt(lambda: self._with_includes(document, (*including, path), seen))
            if isinstance(read, Settings):
                return read
            return Settings((path,), errors=(read,))
        return Settings((path,), errors=(document,))

    def _with_includes(
        self, document: TomlFile, including: tuple[str, ...], seen: set[str]
    ) -> Settings:
        settings = _settings_in(document)
        for at, target, is_optional in reversed(_resolved_includes(document)):
            if target in including:
                raise document.unreadable(at, f"`include` leads in a circle, back to {target}")
            if len(including) > _MAX_INCLUDE_DEPTH:
                raise document.unreadable(at, f"includes nest more than {_MAX_INCLUDE_DEPTH} deep")
            if target in seen:
                continue
            is_there = self._files.text(target) is not None
            if is_there and self._is_listed(target):
                settings = settings.over(self._read(target, including, seen))
            elif is_optional:
                # The file is absent, or is a developer's own file that git ignores.
                continue
            elif is_there or paths.leaves_root(target) or self._files.tree.is_link(target):
                settings = settings.over(Settings(unseen=(target,)))
            else:
                cause = f"it includes {target}, which is not there and is not `optional`"
                raise document.unreadable(at, cause)
        return settings

    def _is_listed(self, path: str) -> bool:
        """Whether git lists the file, or a symlink on the way to it."""
        return not {path, *paths.ancestors(path)}.isdisjoint(self._files.tree.files)


def _resolved_includes(document: TomlFile) -> list[tuple[KeyPath, str, bool]]:
    """For each `include`: its key path, the file that it names, and whether it is optional."""
    found: list[tuple[KeyPath, str, bool]] = []
    for index, table in enumerate(includes(document.data)):
        at = "include", index
        if not isinstance(written := table.get("path"), str):
            raise document.unreadable(at, "an `include` must be a path, or a table with a `path`")
        target = paths.resolve(paths.parent(document.path), written)
        found.append((at, target, table.get("optional") is True))
    return found


def _settings_in(document: TomlFile) -> Settings:
    reader = TomlReader(document, paths.resolve(paths.parent(document.path), ".."))
    tables = reader.get(document.data, (), "registries", dict, {})
    registries = []
    for name in tables:
        at = ("registries", name)
        index = reader.get(reader.get(tables, at[:1], name, dict, {}), at, "index", str, "")
        # Cargo also accepts a relative `file:` URL, which has no canonical form. Skip it.
        with suppress(ValueError):
            registries.append((name, registry_source(index)))
    patches, replaces_sources = tuple(reader.read_patches()), "source" in document.data
    return Settings(
        (document.path,), patches, tuple(registries), replaces_sources, lock_path=_lock_path(reader)
    )


def _lock_path(reader: TomlReader) -> str:
    resolver = reader.get(reader.document.data, (), "resolver", dict, {})
    written = reader.get(resolver, ("resolver",), "lockfile-path", str, None)
    if written is None:
        return ""
    path = paths.resolve(reader.folder, written)
    if paths.base_name(path) != "Cargo.lock":
        cause = "`lockfile-path` must end in Cargo.lock"
        raise reader.document.unreadable(("resolver", "lockfile-path"), cause)
    return path
