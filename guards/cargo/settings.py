"""The repository's `.cargo/config.toml` files, as far as they bear on a lock."""

from contextlib import suppress
from typing import NamedTuple

from guards.cargo.manifest import Declaration, TomlReader
from guards.cargo.pin import Pin
from guards.cargo.source import CRATES_IO, Source, canonical_url, registry_source
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.toml import TomlFile


class Settings(NamedTuple):
    """What cargo's config says in one folder. Config outside the repository is not seen."""

    # Nearest first.
    files: tuple[str, ...] = ()
    patches: tuple[Declaration, ...] = ()
    registries: tuple[tuple[str, Source], ...] = ()
    replaces_sources: bool = False
    is_complete: bool = True
    errors: tuple[Unreadable, ...] = ()

    def registry(self, name: str) -> Source | None:
        return next((source for known, source in self.registries if known == name), None)

    def source_of(self, pin: Pin) -> Source | None:
        """None for a path, or for a registry that the repository does not define."""
        return pin.source or self.registry(pin.registry)

    def patched_url(self, patch: Declaration) -> str | None:
        """The canonical URL of the source that a `[patch]` entry applies to, if it is known."""
        name = str(patch.at[1])
        source = CRATES_IO if name == "crates-io" else self.registry(name)
        with suppress(ValueError):
            return source.url if source else canonical_url(name.removeprefix("sparse+"))
        return None

    def over(self, farther: "Settings") -> "Settings":
        return Settings(
            self.files + farther.files,
            self.patches + farther.patches,
            self.registries + farther.registries,
            self.replaces_sources or farther.replaces_sources,
            self.is_complete and farther.is_complete,
            self.errors + farther.errors,
        )


class SettingsReader:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._by_folder: dict[str, Settings] = {}
        self._present = {path for path in files.tree.files if ".cargo/config" in path}

    def at(self, folder: str) -> Settings:
        if folder not in self._by_folder:
            settings = Settings()
            for above in (folder, *paths.ancestors(folder)) if self._present else ():
                names = (paths.child(above, ".cargo/config" + ending) for ending in ("", ".toml"))
                if path := next((name for name in names if name in self._present), None):
                    settings = settings.over(self._read(path, ()))
            self._by_folder[folder] = settings
        return self._by_folder[folder]

    def _read(self, path: str, including: tuple[str, ...]) -> Settings:
        document = None if path in including or len(including) > 8 else self._files.toml(path)
        if not isinstance(document, TomlFile):
            return Settings((path,), is_complete=False, errors=(document,) if document else ())
        settings = attempt(lambda: _settings_in(document))
        if isinstance(settings, Unreadable):
            return Settings((path,), is_complete=False, errors=(settings,))
        included = document.data.get("include", [])
        for entry in reversed(included if isinstance(included, list) else [included]):
            written = entry.get("path") if isinstance(entry, dict) else entry
            target = paths.resolve(paths.parent(path), str(written))
            settings = settings.over(self._read(target, (*including, path)))
        return settings


def _settings_in(document: TomlFile) -> Settings:
    reader = TomlReader(document, paths.parent(paths.parent(document.path)))
    tables = reader.get(document.data, (), "registries", dict, {})
    registries = []
    for name in tables:
        at = ("registries", name)
        index = reader.get(reader.get(tables, at[:1], name, dict, {}), at, "index", str, "")
        # Cargo takes a relative `file:` URL too, which names no one source.
        with suppress(ValueError):
            registries.append((name, registry_source(index)))
    patches = tuple(reader.read_patches())
    return Settings((document.path,), patches, tuple(registries), "source" in document.data)
