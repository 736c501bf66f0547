"""An in-tree package, with what it inherits from its own workspace filled in."""

from functools import cached_property
from typing import Any, NamedTuple

from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.pin import Pin
from guards.repo import paths
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath


class Dependency(NamedTuple):
    key: str
    crate: str
    # normal, dev or build
    kind: str
    pin: Pin
    optional: bool
    default_features: bool
    features: tuple[str, ...]
    # `declared` is the entry in the package's manifest. `written` is the entry that states the pin,
    # which is in `[workspace.dependencies]` if the dependency is inherited.
    declared: Declaration
    written: Declaration


class Crate:
    def __init__(self, manifest: Manifest, root: Manifest | None) -> None:
        """`root` is the package's own workspace root, or None if that can't be read."""
        self.manifest = manifest
        self.root = root
        self.name = manifest.name
        self.folder = manifest.folder
        # None if it is inherited from a root that can't be read.
        self.version = manifest.version or (root.shared_version if root else None)
        if root and not self.version:
            cause = f"`version` is inherited, but {root.path} has no `workspace.package.version`"
            raise manifest.document.unreadable((manifest.package_key, "version"), cause)
        resolved = [self._resolve(declared) for declared in manifest.dependencies]
        self.dependencies = [dependency for dependency in resolved if dependency]
        self.is_complete = bool(self.version) and len(self.dependencies) == len(resolved)
        self.path_folders = [d.pin.folder for d in self.dependencies if d.pin.form == "path"]

    def __repr__(self) -> str:
        return f"{self.name} {self.version} ({self.manifest.path})"

    def field(self, name: str) -> Any:
        """A `[package]` value such as `license`, inherited or not. None if it has none."""
        value = (self.manifest.package or {}).get(name)
        if value == {"workspace": True}:
            return self.root.shared_package.get(name) if self.root else None
        return value

    @property
    def library_name(self) -> str:
        """The name by which Rust code refers to the library, such as `serde_json`."""
        return str(self._library.get("name") or self.name).replace("-", "_")

    @property
    def library_path(self) -> str:
        """The path of the library's root file. The file may not exist."""
        return paths.resolve(self.folder, str(self._library.get("path") or "src/lib.rs"))

    @property
    def _library(self) -> dict[str, object]:
        table = self.manifest.document.data.get("lib")
        return table if isinstance(table, dict) else {}

    def place_of(self, name: str) -> tuple[TomlFile, KeyPath]:
        """Where a `[package]` value is written: in the workspace's manifest, if it is inherited."""
        if self.root and (self.manifest.package or {}).get(name) == {"workspace": True}:
            return self.root.document, ("workspace", "package", name)
        return self.manifest.document, (self.manifest.package_key, name)

    @cached_property
    def feature_names(self) -> frozenset[str]:
        """The crate's features. An optional dependency is one, unless `dep:` refers to it."""
        table = self.manifest.features
        named = {value for values in table.values() for value in values}
        optional = (d.key for d in self.dependencies if d.optional and f"dep:{d.key}" not in named)
        return frozenset((*table, *optional))

    @property
    def _edition(self) -> str:
        return str(self.field("edition") or "2015")

    def _resolve(self, declared: Declaration) -> Dependency | None:
        written, features = declared, declared.features
        defaults = declared.default_features is not False
        if declared.pin is None:
            if self.root is None:
                return None
            if declared.key not in self.root.shared_dependencies:
                cause = (
                    f"dependency `{declared.key}` is inherited, "
                    f"but {self.root.path} has none of that name in [workspace.dependencies]"
                )
                raise declared.document.unreadable(declared.at, cause)
            written = self.root.shared_dependencies[declared.key]
            features = written.features + features
            # A member can turn the defaults back on, but off only from edition 2024.
            if declared.default_features is not True:
                member_opts_out = declared.default_features is False and self._edition >= "2024"
                defaults = written.default_features is not False and not member_opts_out
        assert written.pin is not None
        return Dependency(
            declared.key,
            written.crate,
            declared.kind,
            written.pin,
            declared.optional,
            defaults,
            features,
            declared,
            written,
        )
