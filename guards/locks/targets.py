"""Where a version is chosen: for `align`, `bump`, `repin` and every `--fix`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain, zip_longest

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.semver import RELEASE, Version
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.releases.release_filter import ReleaseFilter


class Targets:
    """The pins that some locks hold, and the releases that a slot could get, best first."""

    def __init__(
        self,
        releases: ReleaseFilter,
        preferred: Mapping[Slot, Node] | None = None,
        in_use: Mapping[Slot, list[Node]] | None = None,
    ) -> None:
        self.releases = releases
        self.preferred = dict(preferred or {})
        # Lowest first.
        self.in_use = dict(in_use or {})
        self._by_name: dict[str, list[Node]] = {}
        self._commits: dict[Source | None, str] = {}
        for node in self.preferred.values():
            self._by_name.setdefault(node.name, []).append(node)
            if node.commit:
                self._commits.setdefault(node.slot.source, node.commit)

    def named(self, name: str) -> list[Node]:
        """The preferred pins of that name, highest first."""
        return sorted(self._by_name.get(name, ()), key=lambda node: node.version, reverse=True)

    def commit(self, source: Source | None) -> str:
        return self._commits.get(source, "")

    def preferring(self, nodes: Iterable[Node]) -> "Targets":
        return Targets(self.releases, {node.slot: node for node in nodes}).over(self)

    def without(self, is_dropped: Callable[[Slot], bool]) -> "Targets":
        return Targets(
            self.releases,
            {slot: node for slot, node in self.preferred.items() if not is_dropped(slot)},
            {slot: nodes for slot, nodes in self.in_use.items() if not is_dropped(slot)},
        )

    def over(self, other: "Targets") -> "Targets":
        """These, with `other` for the slots that they lack."""
        rest = {slot: node for slot, node in other.preferred.items() if slot not in self.preferred}
        return Targets(self.releases, self.preferred | rest, other.in_use | self.in_use)

    def stated(self, node: Node) -> Node:
        """A release that a person spelled out, with its build metadata if a lock has that."""
        held = self.in_use.get(node.slot, ())
        return next((n for n in held if n.version.is_same_release(node.version)), node)

    def for_new_crate(self, workspace: Workspace, slot: Slot) -> Iterator[Node]:
        """The pins in use for a crate that a lock is about to take in. With none, cargo chooses."""
        in_use = self.in_use.get(slot, [])[::-1]
        return self._passing([workspace], [self.preferred.get(slot), *in_use])

    def instead_of(
        self,
        workspace: Workspace,
        failed: Node,
        tried: Collection[Version],
        old: Node | None,
        acceptable: Version | None,
    ) -> Node | None:
        """The next best pin where cargo refuses one. With None, cargo chooses.

        Requirements are ranges, so the pins beyond a failed one, seen from an `acceptable`
        version, would fail too.
        """
        in_use = self.in_use.get(failed.slot, [])
        is_up = acceptable is None or acceptable > failed.version
        nodes = (
            node
            for node in (old, self.preferred.get(failed.slot), *(in_use if is_up else in_use[::-1]))
            if node and node.version not in tried
            if acceptable is None or (node.version > failed.version) == is_up
        )
        return next(self._passing([workspace], nodes), None)

    def other_than(self, workspace: Workspace, refused: Node) -> Iterator[Node]:
        """For a release that cargo chose and that is not to stay: those in use, then the newest."""
        published = self._passing([workspace], self.published(workspace, refused)[::-1])
        nodes = chain(self.for_new_crate(workspace, refused.slot), published)
        return (node for node in nodes if node.version != refused.version)

    def next_higher(self, target: Node, needed: Node) -> Node | None:
        """One step up from a group's target, towards what one of its locks needs."""
        in_use = self.in_use.get(target.slot, [])
        return next(
            (node for node in in_use if target.version < node.version <= needed.version), None
        )

    def newest_first(
        self, workspaces: Collection[Workspace], highest: Node, above: Version | None = None
    ) -> Iterator[Node]:
        """The releases from `highest` down that each of the workspaces may take."""
        published = self.published(next(iter(workspaces)), highest)
        lower = [node for node in published if node.version < highest.version]
        nodes = (n for n in (highest, *lower[::-1]) if above is None or n.version > above)
        return self._passing(workspaces, nodes)

    def nearest_first(self, workspace: Workspace, held: Node) -> list[Node]:
        """For a security fix, which does not wait: those of its range in use, then the nearest."""
        published = self.published(workspace, held)
        higher = [node for node in published if node.version > held.version]
        lower = [node for node in published if node.version < held.version][::-1]
        by_distance = chain.from_iterable(zip_longest(higher, lower))
        nodes = self._passing([workspace], by_distance, is_urgent=True)
        found: dict[Version, Node] = {}
        for node in chain(self.for_new_crate(workspace, held.slot), nodes):
            found.setdefault(node.version, node)
        return [node for version, node in found.items() if version != held.version]

    def in_later_ranges(self, workspace: Workspace, held: Node) -> Iterator[Node]:
        """What a change of the manifests could lead to, lowest first."""
        later = (
            node
            for node in self.releases.index.releases(workspace, held)
            if node.version > held.version and node.slot != held.slot
            if node.version.pre == RELEASE
        )
        return self._passing([workspace], later, is_urgent=True)

    def published(self, workspace: Workspace, like: Node) -> list[Node]:
        """The releases of its range, lowest first. Pre-releases only count beside their like."""
        return [
            node
            for node in self.releases.index.releases(workspace, like)
            if node.slot == like.slot
            and (
                node.version.pre == RELEASE
                or (like.version.pre != RELEASE and node.version[:3] == like.version[:3])
            )
        ]

    def newest_published(self, workspace: Workspace, like: Node) -> Node:
        """Whether the filter passes it or not, unless it is yanked."""
        for node in self.published(workspace, like)[::-1]:
            release = self.releases.index.release(workspace, node)
            if node.version > like.version and release and not release.is_yanked:
                return node._replace(checksum=release.checksum)
        return like

    def _passing(
        self,
        workspaces: Collection[Workspace],
        nodes: Iterable[Node | None],
        is_urgent: bool = False,
    ) -> Iterator[Node]:
        for node in nodes:
            if node and not any(
                self.releases.refusal(each, node, is_urgent=is_urgent) for each in workspaces
            ):
                yield node


def newest_for_all(offers: Collection[Node], held: Collection[Node]) -> Node:
    """Each offer is the newest that one lock can take. None of `held` is to be downgraded."""
    highest = sorted(held, key=lambda node: node.version)[-1:]
    above = [offer for offer in offers if all(offer.version >= h.version for h in highest)]
    return min(above or highest, key=lambda node: node.version)
