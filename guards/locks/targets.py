"""Where a version is chosen: for `align`, `bump`, `repin` and every `--fix`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from guards.cargo.lock import Lock, Slot
from guards.cargo.resolution import Node, node_of
from guards.cargo.semver import Version
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.policy import lock_groups as policy
from guards.policy.lock_groups import LockGroup


class Targets:
    """The pins that some locks hold, and which of them each slot should get."""

    def __init__(
        self,
        preferred: Mapping[Slot, Node] | None = None,
        in_use: Mapping[Slot, list[Node]] | None = None,
    ) -> None:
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
        return Targets({node.slot: node for node in nodes}).over(self)

    def without(self, is_dropped: Callable[[Slot], bool]) -> "Targets":
        return Targets(
            {slot: node for slot, node in self.preferred.items() if not is_dropped(slot)},
            {slot: nodes for slot, nodes in self.in_use.items() if not is_dropped(slot)},
        )

    def over(self, other: "Targets") -> "Targets":
        """These, with `other` for the slots that they lack."""
        rest = {slot: node for slot, node in other.preferred.items() if slot not in self.preferred}
        return Targets(self.preferred | rest, other.in_use | self.in_use)

    def stated(self, node: Node) -> Node:
        """A release that a person spelled out, with its build metadata if a lock has that."""
        held = self.in_use.get(node.slot, ())
        return next((n for n in held if n.version.is_same_release(node.version)), node)

    def for_new_crate(self, slot: Slot) -> Node | None:
        """For a crate that a lock is about to take in. With None, cargo chooses."""
        return self.preferred.get(slot)

    def instead_of(
        self, failed: Node, tried: Collection[Version], old: Node | None, acceptable: Version | None
    ) -> Node | None:
        """The next best pin where one has failed. With None, cargo chooses.

        Requirements are ranges, so the pins beyond a failed one, seen from an `acceptable`
        version, would fail too.
        """
        in_use = self.in_use.get(failed.slot, [])
        is_up = acceptable is None or acceptable > failed.version
        for node in (old, self.preferred.get(failed.slot), *(in_use if is_up else in_use[::-1])):
            if node is None or node.version in tried:
                continue
            if acceptable is None or (node.version > failed.version) == is_up:
                return node
        return None

    def next_higher(self, target: Node, needed: Node) -> Node | None:
        """One step up from a group's target, towards what one of its locks needs."""
        in_use = self.in_use.get(target.slot, [])
        return next(
            (node for node in in_use if target.version < node.version <= needed.version), None
        )

    def newest_for_all(self, offers: Collection[Node], held: Collection[Node]) -> Node:
        """Each offer is the newest that one lock can take. None of `held` is to be downgraded."""
        highest = sorted(held, key=lambda node: node.version)[-1:]
        above = [offer for offer in offers if all(offer.version >= h.version for h in highest)]
        return min(above or highest, key=lambda node: node.version)


def group_targets(run: FixRun, group: LockGroup) -> Targets:
    """The group's preferred pins are those that `lock-parity` expects."""
    reference = group.reference(run.model)
    locks = {lock.path: lock for lock in group.locks(run.model)}
    preferred = {node.slot: node for node in _sourced_nodes(reference)}
    in_use = {}
    for slot, holders in policy.census({p: lock.packages for p, lock in locks.items()}).items():
        voting = policy.drift_voters(slot, holders, run.config)
        # Of the entries for one pin, the commonest stands for it.
        ranked = sorted(voting.items(), key=lambda holding: len(holding[1]))
        nodes = {package.pin: node_of(package, locks[held[0]]) for package, held in ranked}
        in_use[slot] = sorted(nodes.values(), key=lambda node: node.version)
        if slot not in preferred:
            preferred[slot] = nodes[policy.preferred(slot, voting, group.prefer, None).package.pin]
    return Targets(preferred, in_use)


def workspace_targets(run: FixRun) -> dict[Workspace, Targets]:
    """For each workspace its group's pins, and the whole repository's for all else."""
    workspaces = run.model.workspaces
    everywhere = group_targets(run, LockGroup(workspaces))
    targets = dict.fromkeys(workspaces, everywhere)
    for group in reversed(policy.lock_groups(run.model, run.config)):
        if group.section:
            own = group_targets(run, group).over(everywhere)
            targets.update(dict.fromkeys(group.workspaces, own))
    return targets


def _sourced_nodes(lock: Lock | None) -> Iterator[Node]:
    if lock:
        yield from (node_of(package, lock) for package in lock.packages if package.source)
