"""Whether a lock still fits its manifests, as far as that can be told without cargo.

A cause is given only where `cargo update --workspace --locked` is sure to fail.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.features import Activation
from guards.cargo.local_graph import activations, patches_in_use, path_closure, reached_by_path
from guards.cargo.lock import Lock, Package, by_name
from guards.cargo.manifest import Declaration, replaced_package
from guards.cargo.model import Model
from guards.cargo.source import CRATES_IO, Source, canonical_url
from guards.cargo.workspace import Workspace
from guards.repo import paths


class Cause(NamedTuple):
    """Why a lock is stale. `who` and `what` make a sentence: "host" "now needs parser"."""

    crate: str
    who: str
    what: str
    # The entry that is out of date, if there is one.
    entry: Package | None = None


class StalenessCheck:
    def __init__(self, model: Model, workspace: Workspace, lock: Lock) -> None:
        self._model = model
        self._workspace = workspace
        self._lock = lock
        self._members = set(workspace.members)
        self._overrides = _Overrides(model, workspace, lock)
        self._closure, self._is_whole = path_closure(model, workspace)
        # The lock's entries for the in-tree crates that the members reach. `causes` fills it.
        self._in_use: set[Package | None] = set()
        # The reasons why the lock may be stale even if no cause is found.
        self.doubts = list(_unseen_inputs(model, workspace))

    @cached_property
    def _loadable(self) -> dict[str, list[Crate]]:
        named: dict[str, list[Crate]] = {}
        for crate in self._closure:
            named.setdefault(crate.name, []).append(crate)
        return named

    def causes(self) -> list[Cause]:
        if not (self._workspace.is_complete and self._workspace.settings.is_complete):
            return []
        patched = patches_in_use(self._model, self._workspace, self._lock)
        active = self._activations(patched)
        # Only the index says which features a registry crate turns on in a patched one.
        open_ended = reached_by_path(self._model, patched)
        found: list[Cause] = []
        entries = {crate: self._entry(crate) for crate in active}
        self._in_use = set(entries.values())
        for crate, entry in entries.items():
            activation = active[crate]
            edges = tuple(map(self._lock.follow, entry.links)) if entry else None
            if edges is None or not _fits_exactly(self._model, activation, edges):
                is_open = not self._is_whole or crate in open_ended
                found += self._crate_causes(crate, activation, is_open)
        found += self._override_causes()
        found += self._third_party_causes()
        # If an edge of the lock is broken, an unreachable entry may be its intended target.
        if found or None in self._lock.edge_targets or self._has_no_unused_entries(entries):
            return found
        return list(self._unreachable_causes())

    def leftovers(self) -> list[Package]:
        """Return the entries of deleted in-tree crates. Cargo drops them, unless `--locked`."""
        workspace = self._workspace
        if self.doubts or not (self._is_whole and workspace.is_complete):
            return []
        others = (entry for entry in self._lock.local_packages if entry not in self._in_use)
        return [entry for entry in others if not self._is_loadable(entry)]

    def _has_no_unused_entries(self, entries: Mapping[Crate, Package | None]) -> bool:
        """A fast test that avoids walking the graph. Only local crates can form a cycle."""
        lock = self._lock
        tops = set(lock.packages) - lock.edge_targets
        is_each_in_use = self._in_use.issuperset(lock.local_packages)
        return is_each_in_use and tops <= {entries[member] for member in self._members}

    def _activations(self, patched: list[Crate]) -> Mapping[Crate, Activation]:
        """Resolve features, repeating until those asked of the patched crates stop growing."""
        asked = {(crate, frozenset[str]()) for crate in patched}
        by_entry = {self._entry(crate): crate for crate in patched}
        while True:
            active = activations(self._model, self._workspace, asked)
            if not patched:
                return active
            more = set()
            for crate, activation in active.items():
                named = self._edges_by_name(self._entry(crate))
                for dependency, features in activation.dependencies:
                    edges = named.get(dependency.crate, [])
                    if dependency.pin.form != "path" and len(edges) == 1 and edges[0] in by_entry:
                        more.add((by_entry[edges[0]], features))
            if more <= asked:
                return active
            asked |= more

    def _edges_by_name(self, entry: Package | None) -> dict[str, list[Package]]:
        return by_name(self._lock.dependencies(entry) if entry else ())

    def _entry(self, crate: Crate) -> Package | None:
        return self._lock.local(crate.name, crate.version)

    def _crate_causes(self, crate: Crate, activation: Activation, is_open: bool) -> Iterator[Cause]:
        entry = self._entry(crate)
        if entry is None:
            if old := self._lock.local(crate.name, None):
                yield Cause(crate.name, crate.name, f"is now version {crate.version}", old)
            elif crate in self._members:
                yield Cause(crate.name, crate.name, "is a member that the lock lacks")
            return
        edges = self._edges_by_name(entry)
        explained = set()
        for dependency, _ in activation.dependencies:
            namesakes = edges.get(dependency.crate, [])
            satisfying = [package for package in namesakes if self._satisfies(package, dependency)]
            explained.update(satisfying or namesakes)
            if not satisfying:
                yield _unsatisfied_cause(crate, dependency, namesakes, entry)
        possible = {d.crate for d in crate.dependencies if is_open and d.kind != "dev"}
        for package in (p for namesakes in edges.values() for p in namesakes if p not in explained):
            if package.name in possible or not crate.is_complete:
                doubt = f"a third-party crate may have {crate.name} turn {package.name} on"
                self.doubts.append(doubt)
            elif self._is_loadable(package):
                yield Cause(package.name, crate.name, f"no longer needs {package.name}", entry)

    def _is_loadable(self, package: Package) -> bool:
        """Cargo drops, without complaint, the entry of a path package that nothing names."""
        if package.source:
            return True
        crates = self._loadable.get(package.name, [])
        return len(crates) == 1 or any(crate.version == package.version for crate in crates)

    def _satisfies(self, package: Package, dependency: Dependency) -> bool:
        pin = dependency.pin
        if pin.form == "path":
            crate = self._model.crate(pin.folder)
            # A changed version is a cause of its own.
            return package.source is None and (not crate or self._entry(crate) in (package, None))
        if not pin.accepts(package.version):
            return False
        source = self._workspace.settings.source_of(pin)
        if source is None and package.is_registry and package.source != CRATES_IO:
            self.doubts.append(
                f"no cargo config of the repository defines the registry `{pin.registry}`"
            )
            return True
        is_direct = _is_from(self._lock, package, source)
        return is_direct or self._overrides.is_patch_for(package, source)

    def _override_causes(self) -> Iterator[Cause]:
        yield from self._overrides.causes()
        for unused in self._lock.unused_patches:
            if unused.name not in self._overrides.by_crate and self._is_loadable(unused):
                yield Cause(unused.name, f"the [patch] for {unused.name}", "is gone")

    def _third_party_causes(self) -> Iterator[Cause]:
        """Find missing checksums, and entries left by a [patch] or [replace] that is gone."""
        lock = self._lock
        may_lack_checksums = self._workspace.settings.replaces_sources
        led_to = lock.third_party_targets
        suspects = [p for p in lock.packages if not (p.checksum and p.is_registry)]
        for package in suspects:
            name = package.name
            if package.is_registry:
                needs_checksum = not package.checksum and package.source == CRATES_IO
                if needs_checksum and not (may_lack_checksums or package.replace):
                    yield Cause(name, name, "has no checksum", package)
            elif package in led_to and name not in self._overrides.by_crate:
                # Only a patch can lead from a registry crate to git, or from either to a path.
                for dependent in lock.dependents(package):
                    if dependent.is_registry or (dependent.is_git and package.source is None):
                        table = "[replace]" if dependent.replace else "[patch]"
                        yield Cause(name, f"the {table} for {name}", "is gone", package)
                        break

    def _unreachable_causes(self) -> Iterator[Cause]:
        lock = self._lock
        members = [entry for member in self._workspace.members if (entry := self._entry(member))]
        local = lock.local_packages if self._is_whole else ()
        ignored = {package for package in local if not self._is_loadable(package)}
        reached = lock.reachable(members, avoiding=ignored)
        if len(reached) + len(ignored) == len(lock.packages):
            return
        left = [p for p in lock.packages if p not in reached and p not in ignored]
        left = [package for package in left if self._is_loadable(package)]
        unreached = set(left)
        tops = [package for package in left if unreached.isdisjoint(lock.dependents(package))]
        for package in tops or left[:1]:
            gone = next((d for d in lock.dependents(package) if d in ignored), package)
            yield Cause(gone.name, gone.name, "is no longer needed", gone)


class _Overrides:
    def __init__(self, model: Model, workspace: Workspace, lock: Lock) -> None:
        self._model = model
        self._settings = workspace.settings
        self._lock = lock
        self.by_crate: dict[str, list[Declaration]] = {}
        for override in workspace.overrides:
            self.by_crate.setdefault(override.crate, []).append(override)

    def is_patch_for(self, package: Package, source: Source | None) -> bool:
        """Whether the entry is what a `[patch]` puts in the place of that source's crate."""
        return any(
            self._stands_in(package, patch)
            and (source is None or self._settings.patched_url(patch) in (None, source.url))
            for patch in self.by_crate.get(package.name, ())
            if patch.kind == "patch"
        )

    def causes(self) -> Iterator[Cause]:
        for name, overrides in self.by_crate.items():
            for patch in (override for override in overrides if override.kind == "patch"):
                yield from self._patch_causes(patch)
            yield from self._replace_causes(name, [o for o in overrides if o.kind == "replace"])

    def _stands_in(self, package: Package, override: Declaration) -> bool:
        """Whether the entry is what a `[patch]` or `[replace]` line leads to."""
        pin = override.pin
        if pin is None or package.name != override.crate:
            return False
        if pin.form == "path":
            return package.source is None
        source = self._settings.source_of(pin)
        is_there = _is_from(self._lock, package, source) if source else package.is_registry
        return is_there and pin.accepts(package.version)

    def _patch_causes(self, patch: Declaration) -> Iterator[Cause]:
        """A lock lists every patch, as a package or as unused."""
        name, lock, pin = patch.crate, self._lock, patch.pin
        held = [p for p in (*lock.named(name), *lock.unused_patches) if self._stands_in(p, patch)]
        crate = self._model.crate(pin.folder) if pin and pin.form == "path" else None
        who = f"the [patch] for {name}"
        if not held:
            yield Cause(name, who, "is new, or leads elsewhere", next(iter(lock.named(name)), None))
        elif crate and all(crate.version not in (None, package.version) for package in held):
            yield Cause(name, name, f"is now version {crate.version}", lock.local(name, None))
        elif crate or len(held) == 1:
            # Cargo keeps a locked copy beside the patch only at another version.
            version = crate.version if crate else held[0].version
            url = self._settings.patched_url(patch)
            for original in lock.named(name):
                is_patched = original.source and original.source.url == url
                if is_patched and original.version == version and original not in held:
                    yield Cause(name, who, "is not in use yet", original)

    def _replace_causes(self, name: str, replacements: list[Declaration]) -> Iterator[Cause]:
        for held in self._lock.named(name):
            fitting = [replacement for replacement in replacements if _replaces(replacement, held)]
            stand_in = self._lock.follow(held.replace) if held.replace else None
            if fitting and not held.replace:
                yield Cause(name, f"a [replace] for {name}", "is new", held)
            elif stand_in and not any(self._stands_in(stand_in, each) for each in replacements):
                what = "leads elsewhere" if fitting else "is gone"
                yield Cause(name, f"the [replace] for {name}", what, stand_in)


def _unseen_inputs(model: Model, workspace: Workspace) -> Iterator[str]:
    """Describe each thing that affects the lock but cannot be read from the repository."""
    settings = workspace.settings
    yield from (f"{error.path} cannot be read: {error.cause}" for error in settings.errors)
    yield from (f"cargo's config {path} is no part of the repository" for path in settings.unseen)
    if settings.lock_path and model.within_root(settings.lock_path) != workspace.lock_path:
        yield f"cargo from 1.97 reads {settings.lock_path} instead, by `resolver.lockfile-path`"
    for patch in workspace.patches:
        if settings.patched_url(patch) is None:
            yield f"no cargo config of the repository defines the registry `{patch.at[1]}`"
    crates, is_whole = path_closure(model, workspace)
    if is_whole:
        return
    folders = sorted(model.member_folders(workspace.manifest))
    folders += (d.pin.folder for d in workspace.overrides if d.pin and d.pin.form == "path")
    folders += (folder for crate in crates for folder in crate.path_folders)
    for folder in folders:
        if (crate := model.crate(folder)) is None:
            yield model.why_unseen(folder) or f"there is no package in {paths.shown(folder)}"
        elif crate.root is None:
            yield f"the workspace root of {crate.manifest.path} cannot be read"


def _is_from(lock: Lock, package: Package, source: Source | None) -> bool:
    if source is None or package.source is None:
        return False
    # Formats 1 and 2 do not tell the branch `master` from the default branch.
    is_lax = lock.format < 3 and source[2:] == ("branch", "master")
    return package.source == source or (is_lax and package.source == Source("git", source.url))


def _replaces(replacement: Declaration, package: Package) -> bool:
    if package.source is None or replaced_package(replacement.key)[1] != package.version.text:
        return False
    url = replacement.key.rpartition("#")[0]
    with suppress(ValueError):
        plain = url.removeprefix(f"{package.source.kind}+")
        return package.source.url == (canonical_url(plain) if url else CRATES_IO.url)
    return False


@cache
def _fits_exactly(model: Model, activation: Activation, edges: tuple[Package | None, ...]) -> bool:
    """Whether the lock's edges match a crate's dependencies exactly. It is cached across locks."""
    named = by_name(filter(None, edges))
    satisfying = set()
    for dependency, _ in activation.dependencies:
        pin = dependency.pin
        crate = model.crate(pin.folder) if pin.form == "path" else None
        fitting = {
            package
            for package in named.get(dependency.crate, ())
            if package.source == pin.source and pin.accepts(package.version)
            if pin.source or (crate and crate.version == package.version)
        }
        if not fitting:
            return False
        satisfying |= fitting
    return satisfying == set(edges)


def _unsatisfied_cause(
    crate: Crate, dependency: Dependency, namesakes: list[Package], entry: Package
) -> Cause:
    name, pin = dependency.crate, dependency.pin
    if not namesakes:
        return Cause(name, crate.name, f"now needs {name}", entry)
    wanted = f"{name} {pin}" if pin.form == "registry" else f"{name} from {pin}"
    if pin.form == "registry" and not namesakes[0].is_registry:
        wanted += " from the registry"
    return Cause(name, crate.name, f"now needs {wanted}", namesakes[0])
