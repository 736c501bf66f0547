"""One `Cargo.toml`, as it is written: nothing is inherited yet."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from guards.cargo.pin import Pin, read_pin
from guards.cargo.semver import Version, parse_version
from guards.finding import Edit, Location
from guards.repo import paths
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

# The table names for each kind of dependency. Cargo uses the first that is present.
DEPENDENCY_TABLES = {
    "normal": ("dependencies",),
    "dev": ("dev-dependencies", "dev_dependencies"),
    "build": ("build-dependencies", "build_dependencies"),
}
_NAME = re.compile(r"[\w-]+(?:::[\w-]+)*")
_TYPE_NAMES = {dict: "a table", list: "a list of strings", str: "a string", bool: "true or false"}


class Declaration(NamedTuple):
    """One entry of a dependency, `[workspace.dependencies]`, `[patch]` or `[replace]` table."""

    document: TomlFile
    # What its path is relative to.
    folder: str
    at: KeyPath
    # normal, dev, build, workspace, patch or replace
    kind: str
    key: str
    # The package's real name. For an inherited entry, only the workspace knows it.
    crate: str
    # None where it is inherited from the workspace.
    pin: Pin | None
    optional: bool = False
    default_features: bool | None = None
    features: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def is_renamed_for_version(self) -> bool:
        """Whether the dependency is renamed after its version, as `http02` is for `http` 0.2."""
        lowest = self.pin.requirement.lower_bound if self.pin and self.pin.requirement else None
        key_digits, crate_digits, range_digits = (
            re.sub(r"\D", "", s) for s in (self.key, self.crate, lowest.range if lowest else "")
        )
        added = key_digits.removeprefix(crate_digits).lstrip("0")
        return len(key_digits) > len(crate_digits) and added.startswith(range_digits.lstrip("0"))

    def location(self, found: str = "", edits: Iterable[Edit] = ()) -> Location:
        return self.document.location(self.at, found, edits)


class TomlReader:
    """Typed look-ups in one of cargo's files, which fail with the line and the cause."""

    def __init__(self, document: TomlFile, folder: str) -> None:
        self.document = document
        self.path = document.path
        # What the paths in the file are relative to.
        self.folder = folder

    def get(self, table: dict[str, Any], at: KeyPath, key: str, kind: type, default: Any) -> Any:
        value = table.get(key, default)
        if value is not default and not (
            isinstance(value, kind)
            and (not isinstance(value, list) or all(isinstance(item, str) for item in value))
        ):
            raise self.document.unreadable((*at, key), f"`{key}` must be {_TYPE_NAMES[kind]}")
        return value

    def declarations_in(
        self, table: dict[str, Any], at: KeyPath, name: str, kind: str
    ) -> list[Declaration]:
        entries = self.get(table, at, name, dict, {})
        return [self._declaration((*at, name, key), kind, key, entries[key]) for key in entries]

    def read_patches(self) -> list[Declaration]:
        sources = self.get(self.document.data, (), "patch", dict, {})
        return [
            declaration
            for source in sources
            for declaration in self.declarations_in(sources, ("patch",), source, "patch")
        ]

    def _declaration(self, at: KeyPath, kind: str, key: str, value: Any) -> Declaration:
        table = {"version": value} if isinstance(value, str) else value
        try:
            if not isinstance(table, dict):
                raise ValueError("it must be a version or a table")
            inherited = kind in DEPENDENCY_TABLES and "workspace" in table
            if inherited and table["workspace"] is not True:
                raise ValueError("`workspace` can only be true")
            pin = None if inherited else read_pin(table, self.folder)
        except ValueError as error:
            raise self.document.unreadable(at, f"dependency `{key[:80]}`: {error}") from None
        crate = replaced_package(key)[0] if kind == "replace" else key
        if len(table) == 1:
            return Declaration(self.document, self.folder, at, kind, key, crate, pin)
        defaults = "default-features" if "default-features" in table else "default_features"
        return Declaration(
            self.document,
            self.folder,
            at,
            kind,
            key,
            crate if inherited else self.get(table, at, "package", str, crate),
            pin,
            self.get(table, at, "optional", bool, False),
            self.get(table, at, defaults, bool, None),
            tuple(self.get(table, at, "features", list, ())),
        )


def replaced_package(specification: str) -> tuple[str, str]:
    """The name and version in a `[replace]` key: `name:1.0.0`, `URL#name@1.0.0`, `URL#1.0.0`."""
    url, _, fragment = specification.rpartition("#")
    name, _, version = fragment.replace("@", ":").rpartition(":")
    return name or paths.base_name(url), version


class Manifest(TomlReader):
    def __init__(self, document: TomlFile, folder: str | None = None) -> None:
        """Give `folder` if cargo reaches the manifest through a symlink in that folder."""
        super().__init__(document, paths.parent(document.path) if folder is None else folder)
        data = document.data
        self.package_key = "project" if "project" in data and "package" not in data else "package"
        self.package: dict[str, Any] | None = self.get(data, (), self.package_key, dict, None)
        self.workspace: dict[str, Any] | None = self.get(data, (), "workspace", dict, None)
        if self.package is None and self.workspace is None:
            cause = "the manifest has neither [package] nor [workspace]"
            raise document.unreadable((), cause if data else "the manifest is empty")
        self._read_package(self.package)
        self._read_workspace(self.workspace or {})
        self.dependencies = list(self._dependencies())
        self.patches = self.read_patches()
        self.replacements = self.declarations_in(data, (), "replace", "replace")
        features = self.get(data, (), "features", dict, {})
        self.features: dict[str, list[str]] = {
            name: self.get(features, ("features",), name, list, None) for name in features
        }

    @property
    def declarations(self) -> list[Declaration]:
        """Every entry of every table, inherited ones included."""
        shared = self.shared_dependencies.values()
        return [*shared, *self.dependencies, *self.patches, *self.replacements]

    def _read_package(self, package: dict[str, Any] | None) -> None:
        self.name = ""
        # None where it is inherited.
        self.version: Version | None = None
        # The folder that `package.workspace` names.
        self.root_pointer: str | None = None
        if package is None:
            return
        at = (self.package_key,)
        self.name = self.get(package, at, "name", str, "")
        if not _NAME.fullmatch(self.name):
            template = "; it looks like a template" if "{" in self.name else ""
            cause = f"`{self.name[:80]}` is not a package name{template}"
            raise self.document.unreadable(
                (*at, "name"), cause if self.name else "the package has no name"
            )
        if package.get("version") != {"workspace": True}:
            self.version = self._version(package, at) or parse_version("0.0.0")
        if (pointer := self.get(package, at, "workspace", str, None)) is not None:
            self.root_pointer = paths.resolve(self.folder, pointer)

    def _read_workspace(self, workspace: dict[str, Any]) -> None:
        at = ("workspace",)
        self.members, self.exclude = (
            {paths.resolve(self.folder, entry) for entry in self.get(workspace, at, key, list, ())}
            for key in ("members", "exclude")
        )
        # The table `[workspace.package]`.
        self.shared_package: dict[str, Any] = self.get(workspace, at, "package", dict, {})
        self.shared_version = self._version(self.shared_package, (*at, "package"))
        shared = self.declarations_in(workspace, at, "dependencies", "workspace")
        self.shared_dependencies = {declaration.key: declaration for declaration in shared}

    def _version(self, table: dict[str, Any], at: KeyPath) -> Version | None:
        text = self.get(table, at, "version", str, None)
        try:
            return None if text is None else parse_version(text.strip())
        except ValueError as error:
            raise self.document.unreadable((*at, "version"), str(error)) from None

    def _dependencies(self) -> Iterator[Declaration]:
        data = self.document.data
        targets = self.get(data, (), "target", dict, {})
        scopes: list[tuple[KeyPath, dict[str, Any]]] = [((), data)]
        scopes += [(("target", t), self.get(targets, ("target",), t, dict, None)) for t in targets]
        for at, scope in scopes:
            for kind, names in DEPENDENCY_TABLES.items():
                for name in names:
                    if name in scope:
                        yield from self.declarations_in(scope, at, name, kind)
                        break

    def excludes(self, folder: str) -> bool:
        """Whether `exclude` covers the folder. As in cargo, a literal `members` entry wins.

        Entries of `exclude` are path prefixes, not globs.
        """
        if not self.exclude:
            return False
        prefixes = (folder, *paths.ancestors(folder))
        return not self.exclude.isdisjoint(prefixes) and self.members.isdisjoint(prefixes)
