"""What one workspace depends on, as far as its manifests and the index rows tell."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.local_graph import activations, override_crates
from guards.cargo.lock import Slot
from guards.cargo.manifest import Declaration
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node, Resolution
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO, Origin, Source
from guards.edit.fix_run import FixRun
from guards.releases.index import Registry
from guards.releases.index_rows import Dependency, Release, dependency, index_origin
from guards.solve.goal import LockGoal

# Stands for the unknown features that a git package asks for: those that its lock shows to be on.
AS_LOCKED = "(as locked)"


class Link(NamedTuple):
    """A package and one of its dependencies on a registry."""

    dependent: Node
    dependency: Dependency
    # Where the repository's own manifests state it.
    place: Declaration | None = None


class Dependencies:
    def __init__(self, run: FixRun, lock: LockGoal, shape: Resolution, *, fetches: bool) -> None:
        """`shape` is the graph that tells of the packages whose manifests are not at hand."""
        self._model = run.model
        self._index = run.releases.index
        self._look_up = self._index.registry if fetches else self._index.cached
        self._lock = lock
        self._workspace = lock.workspace
        self.shape = shape
        self.registries: dict[Source, Registry] = {}
        self._as_locked: dict[tuple[Release, frozenset[str]], tuple[Dependency, ...]] = {}
        self.overridden = {override.crate for override in lock.workspace.overrides}
        # The names that a `[patch]` serves, with the versions that it has.
        self.patches: dict[str, list[Version]] = {}
        patched = {patch.crate for patch in lock.workspace.patches}
        for node in shape.nodes.values():
            if node.name in patched and node.is_git:
                self.patches.setdefault(node.name, []).append(node.version)
        for crate in self._patch_crates:
            if crate.name in patched and crate.version:
                self.patches.setdefault(crate.name, []).append(crate.version)

    def registry(self, origin: Origin) -> Registry:
        if origin.source not in self.registries:
            self.registries[origin.source] = self._look_up(self._workspace, origin)
        return self.registries[origin.source]

    def release(self, node: Node) -> Release | None:
        assert node.origin, "only a registry has rows"
        return self.registry(node.origin).rows(node.name).get(node.version)

    @cached_property
    def roots(self) -> list[Link]:
        """What the in-tree crates and the git packages take from registries."""
        patches = ((crate, frozenset[str]()) for crate in self._patch_crates)
        links, read = [], set()
        for crate, activation in activations(self._model, self._workspace, patches).items():
            if crate.version is None:
                continue
            node = Node(Slot(crate.name, crate.version.text, None), crate.version)
            read.add(crate.name)
            for declared, features in activation.dependencies:
                if origin := self._origin_of(declared.crate, declared.pin):
                    needs = dependency(
                        declared.crate, origin, str(declared.pin.requirement), features
                    )
                    links.append(Link(node, needs, declared.written))
        for node in self.shape.nodes.values():
            is_unread = node.is_git or (node.origin is None and node.name not in read)
            # A patch's features come from the crates that depend on it.
            if is_unread or (node.origin is None and node.name in self.overridden):
                links += (Link(node, needs) for needs in self._edges_of(node))
        return links

    def of(self, release: Release, features: frozenset[str]) -> tuple[Dependency, ...]:
        if AS_LOCKED not in features:
            return release.dependencies(features)
        if (release, features) not in self._as_locked:
            on = release.optional_on(self.locked_below(release.slot))
            self._as_locked[release, features] = tuple(
                dependency(d.name, d.origin, d.requirement.text, d.features | {AS_LOCKED})
                for d in release.dependencies((features | on) - {AS_LOCKED})
            )
        return self._as_locked[release, features]

    def locked_below(self, slot: Slot) -> set[str]:
        node = self.shape.nodes.get(slot)
        return {below.name for below in node.needs} if node else set()

    def is_patched(self, needs: Dependency) -> bool:
        """Whether a `[patch]` serves it. Cargo leaves one unused beside a locked pin."""
        if needs.name not in self.patches:
            return False
        fitting = list(filter(needs.requirement.matches, self.patches[needs.name]))
        return bool(fitting) and not any(
            node.version not in fitting and needs.requirement.matches(node.version)
            for node in self._lock.start.nodes.values()
            if node.name == needs.name and node.is_registry
        )

    @cached_property
    def _patch_crates(self) -> list[Crate]:
        """Those that `[patch]` and `[replace]` lead to, less those that the lock leaves unused."""
        unused = {(node.name, node.version) for node in self.shape.unused_patches}
        crates = filter(None, override_crates(self._model, self._workspace))
        is_open = self._lock.follows_manifests
        return [crate for crate in crates if is_open or (crate.name, crate.version) not in unused]

    def _origin_of(self, crate: str, pin: Pin) -> Origin | None:
        if pin.form != "registry":
            return None
        if pin.source == CRATES_IO:
            return Origin(CRATES_IO, CRATES_IO.url)
        try:
            return index_origin(
                pin.url or self._index.config_of(self._workspace).index_url(pin.registry)
            )
        except ValueError:
            # Cargo takes a relative `file:` URL too, and the lock holds what that leads to.
            held = (
                n.origin for n in self.shape.nodes.values() if n.name == crate and n.is_registry
            )
            return next((origin for origin in held if origin and origin.source != CRATES_IO), None)

    def _edges_of(self, node: Node) -> Iterator[Dependency]:
        """A lock has no requirements, so any release of the range is taken to do."""
        for below in (self.shape.nodes.get(slot) for slot in sorted(node.needs, key=str)):
            if below is None or below.origin is None or below.is_git:
                continue
            own = self._lock.start.nodes.get(below.slot, below).version
            text = range_requirement(below.version)
            # Where cargo has had to leave the lock's own pin, that one will not do.
            if below.version != own:
                text = f">{own}, {text}" if below.version > own else f"={below.version}"
            yield dependency(below.name, below.origin, text, frozenset([AS_LOCKED]))


def range_requirement(version: Version) -> str:
    """The requirement that takes the version and the releases of its compatible range."""
    return f"^{version}" if version.is_pre_release else f"^{version.range.removesuffix('.x')}"
