"""Tells which crate a Rust file belongs to, and which crate names lead into the repository."""

from functools import cached_property

from guards.cargo.model import Model
from guards.repo import paths


class LocalCrates:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._folders = set(model.listed_manifest_folders)
        self._folder_by_file: dict[str, str] = {}

    def folder_of(self, path: str) -> str:
        """Returns the folder of the nearest manifest above the file."""
        if path not in self._folder_by_file:
            above = (folder for folder in paths.ancestors(path) if folder in self._folders)
            self._folder_by_file[path] = next(above, "")
        return self._folder_by_file[path]

    @cached_property
    def names(self) -> set[str]:
        """The names that Rust code has for the packages and their path dependencies."""
        manifests = filter(None, map(self._model.manifest, self._folders))
        crates = filter(None, map(self._model.crate, self._folders))
        declarations = (each for manifest in manifests for each in manifest.declarations)
        keys = (each.key for each in declarations if each.pin and each.pin.form == "path")
        return {*(crate.library_name for crate in crates), *(key.replace("-", "_") for key in keys)}
