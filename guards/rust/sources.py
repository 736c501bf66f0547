"""Which source a crate's name stands for in a workspace, and where on the machine that lies."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.downloads import checked_out, downloaded, downloaded_versions
from guards.cargo.local_graph import override_crates
from guards.cargo.lock import Package
from guards.cargo.model import Model
from guards.cargo.resolution import new_node
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO, Origin
from guards.cargo.workspace import Workspace
from guards.policy.pin_groups import is_from
from guards.repo import paths

if TYPE_CHECKING:
    from guards.rust.items import Library


class CrateSource(NamedTuple):
    name: str
    # None where no lock tells it.
    version: Version | None
    # None for an in-tree crate, which has a folder.
    origin: Origin | None = None
    folder: str | None = None

    def __str__(self) -> str:
        where = "" if self.folder is None else f" in {paths.shown(self.folder)}"
        commit = f" at {self.origin.commit[:10]}" if self.origin and self.origin.commit else ""
        return f"{self.name} {self.version or ''}".rstrip() + where + commit


def in_tree(crate: Crate) -> CrateSource:
    return CrateSource(crate.name, crate.version, folder=crate.folder)


class Sources:
    def __init__(
        self,
        model: Model,
        newest: Callable[[Workspace, Dependency], Version | None] = lambda *_: None,
    ) -> None:
        """`newest` gives the release that cargo would take where no lock has one."""
        self.model = model
        self._newest = newest
        self._library = cache(self._read)

    def of(self, user: Crate, dependency: Dependency) -> CrateSource | None:
        """What the user's workspace builds for it. None for a path that cannot be read."""
        model, pin, name = self.model, dependency.pin, dependency.crate
        workspace = model.workspace_of(user.manifest)
        patches = filter(None, override_crates(model, workspace) if workspace else ())
        fitting = (c for c in patches if c.name == name and c.version and pin.accepts(c.version))
        local = model.crate(pin.folder) if pin.form == "path" else next(fitting, None)
        if local or pin.form == "path" or workspace is None:
            return in_tree(local) if local else None

        def fits(package: Package) -> bool:
            is_patched = any(each.crate == name for each in workspace.overrides)
            is_meant = is_from(package, pin, workspace) or (is_patched and package.source)
            return bool(is_meant) and pin.accepts(package.version)

        held = model.locked_copies(name)
        # A lock that is stale or missing would take what the other locks have.
        found = list(filter(fits, held.get(workspace, ())))
        found = found or [p for copies in held.values() for p in copies if fits(p)]
        if package := max(found, key=lambda package: package.version, default=None):
            return CrateSource(name, package.version, package.origin)
        if pin.form != "registry":
            return CrateSource(name, None)
        at_hand = max(filter(pin.accepts, downloaded_versions(name)), default=None)
        origin = Origin(CRATES_IO, CRATES_IO.url) if pin.source == CRATES_IO else None
        return CrateSource(name, self._newest(workspace, dependency) or at_hand, origin)

    def open(self, source: CrateSource) -> "Library | None":
        """None if it is not on the machine, or has no library."""
        found = self.locate(source)
        return self._library(*found) if found else None

    def locate(self, source: CrateSource) -> tuple[Model, Crate] | None:
        name, version, origin, folder = source
        if folder is not None:
            crate = self.model.crate(folder)
            return (self.model, crate) if crate else None
        if version is None:
            return None
        if vendored := self._vendored.get((name, version)):
            return self.model, vendored
        if origin and origin.source.is_git:
            return checked_out(new_node(name, version, origin))
        return downloaded(name, version)

    @cached_property
    def _vendored(self) -> dict[tuple[str, Version | None], Crate]:
        crates = map(self.model.crate, self.model.files.exclude.vendored)
        return {(crate.name, crate.version): crate for crate in crates if crate}

    def _read(self, model: Model, crate: Crate) -> "Library | None":
        # Tree-sitter is loaded only once a path has to be resolved.
        from guards.rust.items import Library

        def by_path(dependency: Dependency) -> Library | None:
            """Only these are followed, so that a result never depends on what cargo has cached."""
            target = model.crate(dependency.pin.folder) if dependency.pin.form == "path" else None
            return self._library(model, target) if target else None

        return Library(model, crate, by_path) if model.files.text(crate.library_path) else None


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
