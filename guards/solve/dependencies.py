"""Finds one workspace's registry dependencies, from manifests, git checkouts and index rows.

Other packages are transparent: a dependency on an in-tree crate, a git package or a `[patch]` is
replaced by that package's own registry dependencies.
"""

from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.downloads import checked_out
from guards.cargo.features import Activation, activate
from guards.cargo.local_graph import activations
from guards.cargo.lock import Slot
from guards.cargo.manifest import Declaration, replaced_package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node, Resolution
from guards.cargo.semver import Requirement, Version
from guards.cargo.source import CRATES_IO, Origin, Source
from guards.edit.fix_run import FixRun
from guards.releases.index import Registry
from guards.releases.index_rows import IndexDependency, Release, dependency
from guards.solve.goals import LockGoal

# A pseudo-feature that means "whatever the lock shows to be enabled". It is used for a dependent
# whose manifest cannot be read, such as a path crate outside the repository.
AS_LOCKED = "(as locked)"

_Seen = set[tuple[Slot, frozenset[str]]]


class _UnindexedPackage(NamedTuple):
    """A package that is in no index. If `crate` is None, only its lock entry is known."""

    node: Node
    model: Model | None = None
    crate: Crate | None = None


class Dependencies:
    def __init__(self, run: FixRun, lock: LockGoal, shape: Resolution, *, fetches: bool) -> None:
        """`shape` supplies the git commits, and the edges of packages with no readable manifest."""
        self._model = run.model
        self._index = run.releases.index
        self._look_up = self._index.registry if fetches else self._index.cached
        self._lock = lock
        self._workspace = lock.workspace
        self.shape = shape
        self.registries: dict[Source, Registry] = {}
        self._of: dict[tuple[Release, frozenset[str]], tuple[IndexDependency, ...]] = {}
        self.overridden = {override.crate for override in lock.workspace.overrides}

    def registry(self, origin: Origin) -> Registry:
        if origin.source not in self.registries:
            self.registries[origin.source] = self._look_up(self._workspace, origin)
        return self.registries[origin.source]

    def release(self, node: Node) -> Release | None:
        assert node.origin, "only a registry has rows"
        return self.registry(node.origin).rows(node.name).get(node.version)

    @cached_property
    def roots(self) -> list[IndexDependency]:
        """The registry dependencies of the workspace's members. Each has an `owner`."""
        active = activations(self._model, self._workspace)
        packages = {crate: _in_tree(self._model, crate) for crate in active}
        seen: _Seen = set()
        return [
            needs
            for crate, package in packages.items()
            if package
            for needs in self._declared(package, active[crate], seen, known=active)
        ]

    def of(self, release: Release, features: frozenset[str]) -> tuple[IndexDependency, ...]:
        """Returns a release's dependencies. Those of a `[patch]` or `[replace]` have an `owner`."""
        if not self.overridden and AS_LOCKED not in features:
            return release.dependencies(features)
        if (release, features) not in self._of:
            self._of[release, features] = tuple(self._find_of(release, features))
        return self._of[release, features]

    def _find_of(self, release: Release, features: frozenset[str]) -> Iterator[IndexDependency]:
        seen: _Seen = set()
        if stand_in := self._replacement(release.node):
            yield from self._dependencies_of_unindexed(stand_in, features, seen)
            return
        rows = release.dependencies(features)
        if AS_LOCKED in features:
            on = release.optional_on(self.locked_below(release.slot))
            rows = tuple(
                dependency(d.name, d.origin, d.requirement.text, d.features | {AS_LOCKED})
                for d in release.dependencies((features | on) - {AS_LOCKED})
            )
        for needs in rows:
            yield from self._patched(needs, seen)

    def locked_below(self, slot: Slot) -> set[str]:
        node = self.shape.nodes.get(slot)
        return {below.name for below in node.needs} if node else set()

    def patches(self, name: str) -> list[Node]:
        """Returns the packages that `[patch]` offers for the crate, whether used or not."""
        found = (self._package_for(p) for p in self._workspace.patches if p.crate == name)
        return [package.node for package in found if package]

    def _patched(self, needs: IndexDependency, seen: _Seen) -> Iterable[IndexDependency]:
        patch = self._patch_for(needs.name, needs.origin.source, needs.requirement, needs.features)
        if patch is None:
            return [needs]
        if patch.node.origin and patch.node.is_registry:
            exactly = f"={patch.node.version}"
            return [dependency(needs.name, patch.node.origin, exactly, needs.features, needs.owner)]
        return self._dependencies_of_unindexed(patch, needs.features, seen)

    def _patch_for(
        self, name: str, source: Source, wanted: Requirement | None, features: frozenset[str]
    ) -> _UnindexedPackage | None:
        """Returns the `[patch]` that cargo would use. It uses none if another version is locked."""

        def fits(version: Version) -> bool:
            return wanted is None or wanted.matches(version)

        if name not in self.overridden:
            return None
        pins = (
            n for s, n in self._lock.start.nodes.items() if s.name == name and s.source == source
        )
        held = {node.version for node in pins if fits(node.version)}
        settings = self._workspace.settings
        for patch in self._workspace.patches:
            is_meant = patch.crate == name and settings.patched_url(patch) in (source.url, None)
            package = self._package_for(patch) if is_meant else None
            if package and fits(package.node.version) and held <= {package.node.version}:
                asked = features - {"default", AS_LOCKED}
                if not package.crate or asked <= package.crate.feature_names:
                    return package
        return None

    def _replacement(self, node: Node) -> _UnindexedPackage | None:
        for replacement in self._workspace.manifest.replacements:
            name, version = replaced_package(replacement.key)
            if name == node.name and version in ("", node.version.text):
                return self._package_for(replacement)
        return None

    def _package_for(self, override: Declaration) -> _UnindexedPackage | None:
        return self._find(self._model, None, override.crate, override.pin) if override.pin else None

    def _find(
        self, model: Model, above: Node | None, name: str, pin: Pin
    ) -> _UnindexedPackage | None:
        """Returns the package that a pin in the manifest of `above` refers to."""
        is_in_git = above is not None and above.is_git
        crate = model.crate(pin.folder) if pin.form == "path" else None
        if crate and not is_in_git:
            return _in_tree(model, crate)
        origin = self._origin_of(name, pin)
        source = origin.source if origin else pin.source
        # A path dependency of a git package is in the same git repository.
        source = above.slot.source if above and pin.form == "path" else source
        for node in self._locked.get(name, ()):
            if node.slot.source == source and pin.accepts(node.version):
                if crate:
                    return _UnindexedPackage(node, model, crate)
                checkout = checked_out(node) if node.is_git else None
                return _UnindexedPackage(node, *(checkout or ()))
        if above and crate and crate.version:
            slot = Slot(name, crate.version.range, source)
            return _UnindexedPackage(Node(slot, crate.version, above.origin), model, crate)
        return None

    @cached_property
    def _locked(self) -> dict[str, list[Node]]:
        by_name: dict[str, list[Node]] = {}
        for node in (*self.shape.nodes.values(), *self.shape.unused_patches):
            by_name.setdefault(node.name, []).append(node)
        return by_name

    def _dependencies_of_unindexed(
        self, package: _UnindexedPackage, features: frozenset[str], seen: _Seen
    ) -> Iterable[IndexDependency]:
        if (package.node.slot, features) in seen:
            return ()
        seen.add((package.node.slot, features))
        if package.crate is None or AS_LOCKED in features:
            return self._edges_of(package.node, seen)
        return self._declared(package, activate(package.crate, features), seen)

    def _declared(
        self,
        package: _UnindexedPackage,
        activation: Activation,
        seen: _Seen,
        known: Container[Crate] = (),
    ) -> Iterator[IndexDependency]:
        """Yields a manifest's registry dependencies, skipping path crates that are `known`."""
        node, model, _ = package
        assert model, "a crate has its model"
        for declared, features in activation.dependencies:
            name, pin = declared.crate, declared.pin
            if origin := self._origin_of(name, pin):
                place = None if node.is_git else declared.written
                needs = dependency(name, origin, str(pin.requirement), features, node, place)
                yield from self._patched(needs, seen)
            elif pin.form != "path" or model.crate(pin.folder) not in known:
                patch = pin.source and self._patch_for(name, pin.source, pin.requirement, features)
                if below := patch or self._find(model, node, name, pin):
                    yield from self._dependencies_of_unindexed(below, features, seen)

    def _edges_of(self, package: Node, seen: _Seen) -> Iterator[IndexDependency]:
        """Infers dependencies from lock edges, assuming that any compatible release will do."""
        nodes, features = self.shape.nodes, frozenset([AS_LOCKED])
        edges = nodes[package.slot].needs if package.slot in nodes else frozenset()
        for below in filter(None, map(nodes.get, sorted(edges, key=str))):
            if below.origin is None or below.is_git:
                yield from self._dependencies_of_unindexed(_UnindexedPackage(below), features, seen)
                continue
            own = self._lock.start.nodes.get(below.slot, below).version
            text = range_requirement(below.version)
            # If cargo had to move off the lock's own pin, the real requirement excludes that pin.
            if below.version != own:
                text = f">{own}, {text}" if below.version > own else f"={below.version}"
            yield dependency(below.name, below.origin, text, features, package)

    def _origin_of(self, crate: str, pin: Pin) -> Origin | None:
        if pin.form != "registry":
            return None
        # Cargo takes a relative `file:` URL too, and the lock holds what that leads to.
        held = (node.origin for node in self._locked.get(crate, ()) if node.is_registry)
        others = (origin for origin in held if origin and origin.source != CRATES_IO)
        return self._index.origin_of(self._workspace, pin) or next(others, None)


def _in_tree(model: Model, crate: Crate) -> _UnindexedPackage | None:
    version = crate.version
    node = Node(Slot(crate.name, version.text, None), version) if version else None
    return _UnindexedPackage(node, model, crate) if node else None


def range_requirement(version: Version) -> str:
    """Returns the requirement for the version's whole semver range: `^0.8` for 0.8.5."""
    return f"^{version}" if version.is_pre_release else f"^{version.range.removesuffix('.x')}"
