"""Reads the registries' indexes. Cargo fetches them, so its credentials and mirrors apply."""

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from guards.cargo.config import cargo_home
from guards.cargo.lock import Package, by_name
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node
from guards.cargo.source import CRATES_IO, Origin, Source
from guards.cargo.workspace import Workspace
from guards.releases.index_rows import Release, Rows, cached_lines, index_origin, local_lines
from guards.releases.registry_config import IndexPlace, RegistryConfig, RegistryConfigs
from guards.repo.disk import joined
from guards.toolchain.runner import CargoRunner
from guards.toolchain.stand_in import update_index

# A row or a manifest may hold any text as a name. Only a valid one may reach a path or cargo.
_CRATE_NAME = re.compile(r"[^\W\d][\w-]*")


class Registry:
    """One registry's index, where cargo reads it from after source replacement."""

    def __init__(
        self, origin: Origin, place: IndexPlace, held: Mapping[str, list[Package]]
    ) -> None:
        self.origin = origin
        self.place = place
        # The entries of the repository's locks, by name.
        self._held = held
        self._rows: dict[str, Rows] = {}
        # The crates that cargo has fetched in this run.
        self.fresh: set[str] = set()
        # Cargo's error, if a fetch has failed.
        self.error = ""
        # The workspaces that use it. A fetch runs with the config and toolchain of one of them.
        self.workspaces: list[Workspace] = []

    @property
    def is_vendored(self) -> bool:
        return not (self.place.url or self.place.folder)

    def is_current(self, name: str) -> bool:
        """Whether the crate's rows are up to date, so that a missing release does not exist."""
        return bool(self.place.folder) or name in self.fresh

    @property
    def names_read(self) -> set[str]:
        return set(self._rows)

    def rows(self, name: str) -> Rows:
        if name not in self._rows:
            self._rows[name] = Rows(name, self.origin, self._read(name))
        return self._rows[name]

    def read_again(self, names: Iterable[str]) -> bool:
        """Rereads these crates' rows, and returns whether any has changed."""
        # Cargo may have made its folder just now.
        vars(self).pop("cache_folders", None)
        read = {name: self._read(name) for name in self._rows.keys() & names}
        changed = {name: lines for name, lines in read.items() if lines != self._rows[name].lines}
        self._rows |= {name: Rows(name, self.origin, lines) for name, lines in changed.items()}
        return bool(changed)

    def lacks_a_pin(self) -> bool:
        """Whether a lock holds a release that has no row. Only a fetch shows that it is deleted."""
        held = (package for name in self._rows for package in self._held.get(name, ()))
        return any(package.version.text not in self._rows[package.name].lines for package in held)

    def _read(self, name: str) -> dict[str, bytes]:
        if self.is_vendored or not _CRATE_NAME.fullmatch(name):
            return {}
        if self.place.folder:
            return local_lines(self.place.folder, name)
        return next(iter(cached_lines(self.cache_folders, name)), {})

    @cached_property
    def cache_folders(self) -> list[Path]:
        """The folders of cargo's cache for this registry, which are named `HOST-HASH`.

        We cannot compute the hash, so where a host has several folders, the checksums in the locks
        tell them apart.
        """
        url = self.place.url
        host = urlsplit(url.removeprefix("sparse+")).hostname
        hosts = [host] if host else ["", "_empty"]
        # By default, cargo reads crates.io through its sparse index.
        if url == CRATES_IO.url:
            hosts.append("*.crates.io")
        caches = cargo_home() / "registry" / "index"
        folders = [folder for host in hosts for folder in caches.glob(f"{host}-{'?' * 16}")]
        if len(folders) < 2:
            return folders
        return list(filter(self._has_our_checksums, folders)) or folders

    def _has_our_checksums(self, folder: Path) -> bool:
        return any(
            package.checksum.encode() in lines.get(package.version.text, b"")
            for name, packages in self._held.items()
            for lines in cached_lines([folder], name)
            for package in packages
            if package.checksum
        )


class Index:
    def __init__(self, model: Model, cargo: CargoRunner | None) -> None:
        """If `cargo` is None, nothing is fetched and only cached rows are known."""
        self._model = model
        self._cargo = cargo
        self._configs = RegistryConfigs()
        self._by_folder: dict[str, RegistryConfig] = {}
        self._by_place: dict[tuple[Source, IndexPlace], Registry] = {}
        self._by_user: dict[tuple[str, Source], Registry] = {}
        self._looked_at: set[Registry] = set()
        self._fetches_in_background = False
        self._fetcher = ThreadPoolExecutor(1)
        self._under_way: list[tuple[Registry, set[str], Future[str]]] = []

    @property
    def errors(self) -> list[str]:
        return [registry.error for registry in self._by_place.values() if registry.error]

    def config_of(self, workspace: Workspace) -> RegistryConfig:
        if workspace.folder not in self._by_folder:
            folder = joined(self._model.files.tree.root, workspace.folder)
            self._by_folder[workspace.folder] = self._configs.at(folder)
        return self._by_folder[workspace.folder]

    def origin_of(self, workspace: Workspace, pin: Pin) -> Origin | None:
        """The registry that a requirement names. None if no config here gives its address."""
        if pin.source == CRATES_IO:
            return Origin(CRATES_IO, CRATES_IO.url)
        try:
            return index_origin(pin.url or self.config_of(workspace).index_url(pin.registry))
        except ValueError:
            return None

    def cached(self, workspace: Workspace, origin: Origin) -> Registry:
        """Returns the registry without fetching anything."""
        source = origin.source
        if (workspace.folder, source) not in self._by_user:
            place = self.config_of(workspace).index_of(origin)
            if (source, place) not in self._by_place:
                held = [package for package in self._locked if package.source == source]
                spelled = min((p.origin for p in held if p.origin), default=origin)
                self._by_place[source, place] = Registry(spelled, place, by_name(held))
            registry = self._by_user[workspace.folder, source] = self._by_place[source, place]
            registry.workspaces.append(workspace)
        return self._by_user[workspace.folder, source]

    def registry(self, workspace: Workspace, origin: Origin) -> Registry:
        """Returns the registry. The first call fetches the rows of all its locked crates."""
        registry = self.cached(workspace, origin)
        if registry not in self._looked_at:
            self._looked_at.add(registry)
            held = {package.name for package in self._locked if package.source == origin.source}
            if self._fetches_in_background and self._can_fetch(registry):
                self._under_way.append(
                    (registry, held, self._fetcher.submit(self._update, registry, held))
                )
            else:
                self.fetch(registry, held)
        return registry

    @contextmanager
    def fetching_in_background(self) -> Iterator[None]:
        """Within this block, `registry` fetches in the background and the cache answers.

        Whatever is computed meanwhile is valid only if `fetch_what_was_read` then returns False.
        """
        self._fetches_in_background = True
        try:
            yield
        finally:
            self._fetches_in_background = False

    def rows(self, workspace: Workspace, node: Node) -> Rows:
        assert node.origin, "only a registry has rows"
        return self.registry(workspace, node.origin).rows(node.name)

    def release(self, workspace: Workspace, node: Node) -> Release | None:
        return self.rows(workspace, node).get(node.version) if node.is_registry else None

    def is_deleted(self, workspace: Workspace, node: Node) -> bool:
        """Whether the registry has the crate, and no longer this release."""
        assert node.origin, "only a registry deletes"
        rows = self.rows(workspace, node)
        is_current = self.registry(workspace, node.origin).is_current(node.name)
        return is_current and bool(rows.versions) and not rows.get(node.version)

    def fetch_what_was_read(self) -> bool:
        """Fetches the crates read only from the cache so far. Returns whether to plan again."""
        changed = []
        while self._under_way:
            registry, names, error = self._under_way.pop()
            changed += [self._record_fetch(registry, names, error.result()), registry.lacks_a_pin()]
        changed += [self.fetch(each, each.names_read) for each in self._by_place.values()]
        return any(changed)

    def fetch(self, registry: Registry, names: set[str]) -> bool:
        """Fetches these crates, and returns whether plans made from their rows are outdated."""
        names = names - registry.fresh
        if not (names and self._can_fetch(registry)):
            return False
        return self._record_fetch(registry, names, self._update(registry, names))

    def _update(self, registry: Registry, names: set[str]) -> str:
        assert self._cargo, "only cargo fetches"
        users = list(registry.workspaces)
        return update_index(
            self._cargo, self._model, users, registry.origin, filter(_CRATE_NAME.fullmatch, names)
        )

    def _record_fetch(self, registry: Registry, names: set[str], error: str) -> bool:
        registry.error = error
        if not error:
            registry.fresh.update(names)
        # Plans assumed that a crate with no rows was yet to be fetched, which no longer holds.
        is_settled = any(not registry.rows(name).versions for name in names & registry.names_read)
        return registry.read_again(names) or is_settled

    def will_fetch(self, registry: Registry, name: str) -> bool:
        return name not in registry.fresh and self._can_fetch(registry)

    def _can_fetch(self, registry: Registry) -> bool:
        if not self._cargo or registry.error or not registry.place.url:
            return False
        return not (
            self._cargo.options.offline or self.config_of(registry.workspaces[0]).is_offline
        )

    @cached_property
    def _locked(self) -> set[Package]:
        locks = self._model.live_locks.values()
        return {package for lock in locks for package in lock.packages if package.is_registry}
