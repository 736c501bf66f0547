"""The registries' indexes, by way of cargo: its credentials, mirrors and `--offline` count."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import urlsplit

from guards.cargo.config_files import cargo_home
from guards.cargo.lock import Package, by_name
from guards.cargo.model import Model
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO
from guards.cargo.workspace import Workspace
from guards.releases.index_rows import Release, Rows, cached_rows, local_rows
from guards.releases.registry_config import IndexPlace, RegistryConfig, RegistryConfigs
from guards.repo.disk import joined
from guards.toolchain.index_turns import IndexTurns
from guards.toolchain.index_update import update_index
from guards.toolchain.runner import CargoRunner


class Index:
    def __init__(self, model: Model, cargo: CargoRunner | None) -> None:
        """Without `cargo`, only what is on the machine is known."""
        self._model = model
        self._cargo = cargo
        self._turns = cargo.index_turns if cargo else IndexTurns()
        self._configs = RegistryConfigs()
        self._place = cache(RegistryConfig.index_of)
        self._rows: dict[tuple[IndexPlace, str], Rows] = {}
        # For each index that was to be updated, cargo's error if it could not be.
        self._updated: dict[IndexPlace, str] = {}
        self._by_folder: dict[str, RegistryConfig] = {}
        # The crates whose rows cargo has fetched in this run.
        self.fresh: set[str] = set()

    @property
    def errors(self) -> list[str]:
        return list(filter(None, self._updated.values()))

    def config_of(self, workspace: Workspace) -> RegistryConfig:
        if workspace.folder not in self._by_folder:
            folder = joined(self._model.files.tree.root, workspace.folder)
            self._by_folder[workspace.folder] = self._configs.at(folder)
        return self._by_folder[workspace.folder]

    def release(self, workspace: Workspace, node: Node) -> Release | None:
        return self._rows_of(workspace, node, node.version).get(node.version)

    def releases(self, workspace: Workspace, node: Node) -> Iterator[Node]:
        """Every release of the node's crate, lowest first."""
        for version in self._rows_of(workspace, node).versions:
            yield Node(node.slot._replace(range=version.range), version, node.origin)

    def is_fresh(self, workspace: Workspace, node: Node) -> bool:
        """Whether cargo's cache has the crate as its remote registry has it now."""
        return bool(self._updated_place(workspace, node).url) and node.name in self.fresh

    def add_fresh(self, names: Iterable[str]) -> None:
        """For the crates that cargo has fetched in the course of other work."""
        if self.fresh:
            new = set(names) - self.fresh
            self._rows = {key: rows for key, rows in self._rows.items() if key[1] not in new}
            self.fresh |= new

    def _rows_of(self, workspace: Workspace, node: Node, wanted: Version | None = None) -> Rows:
        place = self._updated_place(workspace, node)
        rows = self._rows.get((place, node.name))
        # A cargo call since the last look may have fetched more.
        if rows is None or not rows.versions or (wanted and not rows.get(wanted)):
            rows = self._rows[place, node.name] = self._read(place, node)
        return rows

    def _updated_place(self, workspace: Workspace, node: Node) -> IndexPlace:
        """The first look at a registry updates all that any lock takes from there."""
        if node.origin is None or not node.is_registry:
            return IndexPlace()
        cargo, config = self._cargo, self.config_of(workspace)
        place = self._place(config, node.origin)
        is_known = place in self._updated and node.name in self.fresh
        if is_known or not (cargo and place.url) or self._updated.get(place):
            return place
        if not (cargo.options.offline or config.is_offline):
            held = (
                p for copies in self._locked.values() for p in copies if place not in self._updated
            )
            names = {node.name, *(p.name for p in held if p.source == node.slot.source)}
            self._updated[place] = update_index(cargo, self._model, workspace, node.origin, names)
            self.fresh.update(() if self._updated[place] else names)
        return place

    @cached_property
    def _locked(self) -> dict[str, list[Package]]:
        return by_name({p for lock in self._model.live_locks.values() for p in lock.packages})

    def _read(self, place: IndexPlace, node: Node) -> Rows:
        if not place.url:
            return local_rows(place.folder, node.name) if place.folder else Rows()
        held = [p for p in self._locked.get(node.name, ()) if p.source == node.slot.source]

        def agreement(rows: Rows) -> bool:
            return any((r := rows.get(p.version)) and r.checksum == p.checksum for p in held)

        # Cargo names a folder for the host and a hash of its own. Where one host has several
        # registries, the checksums tell them apart.
        with self._turns.take(writes=False):
            found = cached_rows(_cache_folders(place.url), node.name)
        return max(found, key=agreement) if found[1:] else next(iter(found), Rows())


def _cache_folders(url: str) -> list[Path]:
    hosts = [urlsplit(url.removeprefix("sparse+")).hostname or "_empty"]
    # By default, cargo reads crates.io through its sparse index.
    hosts += ["*.crates.io"] if url == CRATES_IO.url else []
    caches = cargo_home() / "registry" / "index"
    return [folder for host in hosts for folder in caches.glob(f"{host}-{'?' * 16}")]
