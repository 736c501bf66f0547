"""The pins that other locks already hold, for a lock that must take something new."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from guards.cargo.lock import Lock, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, node_of
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.policy import lock_groups as policy
from guards.policy.lock_groups import LockGroup


class Catalog:
    def __init__(
        self,
        targets: Mapping[Slot, Node] | None = None,
        in_use: Mapping[Slot, list[Node]] | None = None,
    ) -> None:
        # The pin that a slot should get.
        self.targets = dict(targets or {})
        # Every pin that a slot has somewhere, lowest first.
        self.in_use = dict(in_use or {})
        self._by_name: dict[str, list[Node]] = {}
        self._commits: dict[Source | None, str] = {}
        for node in self.targets.values():
            self._by_name.setdefault(node.name, []).append(node)
            if node.commit:
                self._commits.setdefault(node.slot.source, node.commit)

    def named(self, name: str) -> list[Node]:
        """The targets of that name, highest first."""
        return sorted(self._by_name.get(name, ()), key=lambda node: node.version, reverse=True)

    def commit(self, source: Source | None) -> str:
        return self._commits.get(source, "")

    def with_targets(self, nodes: Iterable[Node]) -> "Catalog":
        return Catalog({node.slot: node for node in nodes}).over(self)

    def without(self, is_dropped: Callable[[Slot], bool]) -> "Catalog":
        return Catalog(
            {slot: node for slot, node in self.targets.items() if not is_dropped(slot)},
            {slot: nodes for slot, nodes in self.in_use.items() if not is_dropped(slot)},
        )

    def over(self, other: "Catalog") -> "Catalog":
        """This catalog, with `other` for the slots that it lacks."""
        rest = {slot: node for slot, node in other.targets.items() if slot not in self.targets}
        return Catalog(self.targets | rest, other.in_use | self.in_use)


def group_catalog(model: Model, config: Config, group: LockGroup) -> Catalog:
    """The group's preferred pins: those that `lock-parity` expects."""
    reference = group.reference(model)
    locks = {lock.path: lock for lock in group.locks(model)}
    targets = {node.slot: node for node in _sourced_nodes(reference)}
    in_use = {}
    for slot, holders in policy.census({p: lock.packages for p, lock in locks.items()}).items():
        voting = policy.drift_voters(slot, holders, config)
        # Of the entries for one pin, the commonest stands for it.
        ranked = sorted(voting.items(), key=lambda holding: len(holding[1]))
        nodes = {package.pin: node_of(package, locks[held[0]]) for package, held in ranked}
        in_use[slot] = sorted(nodes.values(), key=lambda node: node.version)
        if slot not in targets:
            targets[slot] = nodes[policy.preferred(slot, voting, group.prefer, None).package.pin]
    return Catalog(targets, in_use)


def workspace_catalogs(model: Model, config: Config) -> dict[Workspace, Catalog]:
    """For each workspace its group's pins, and the whole repository's for all else."""
    everywhere = group_catalog(model, config, LockGroup(model.workspaces))
    catalogs = dict.fromkeys(model.workspaces, everywhere)
    for group in reversed(policy.lock_groups(model, config)):
        if group.section:
            catalog = group_catalog(model, config, group).over(everywhere)
            catalogs.update(dict.fromkeys(group.workspaces, catalog))
    return catalogs


def _sourced_nodes(lock: Lock | None) -> Iterator[Node]:
    if lock:
        yield from (node_of(package, lock) for package in lock.packages if package.source)
