"""Moving a group of locks to its targets, which rise where some lock needs a newer version."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.locks.batch import settle_all
from guards.locks.job import Job, Settled
from guards.locks.scheduler import Scheduler
from guards.locks.targets import Targets
from guards.policy.lock_groups import DRIFT


class UpdatePlan(NamedTuple):
    targets: Targets
    # The registry slots that move to their preferred pins.
    slots: frozenset[Slot]
    may_rise: frozenset[Slot] = frozenset()
    frozen: frozenset[Slot] = frozenset()
    # Whether a pin that an [[allow]] excuses moves too.
    overrules_allow: bool = False


class GroupUpdate:
    def __init__(
        self,
        scheduler: Scheduler,
        config: Config,
        plan: UpdatePlan,
        group: Collection[Workspace],
        written: Collection[Workspace],
    ) -> None:
        """Targets must suit the whole `group`, though only some of it is `written`."""
        self._scheduler = scheduler
        self._config = config
        self._plan = plan
        self._written = written
        locks = scheduler.model.live_locks
        self._locks = {workspace: locks[workspace] for workspace in group if workspace in locks}
        self._old: dict[Workspace, Resolution] = {}
        self._relevant = {p.slot for w in written if w in locks for p in locks[w].packages}
        self.chosen = {slot: plan.targets.preferred[slot] for slot in plan.slots}

    def is_excused(self, workspace: Workspace, slot: Slot) -> bool:
        if self._plan.overrules_allow or not self._config.allows:
            return False
        return self._config.is_allowed(DRIFT, slot.name, workspace.lock_path)

    def moves(self, workspace: Workspace) -> dict[Slot, Node]:
        lock = self._locks.get(workspace)
        return {
            package.slot: target
            for package in (lock.packages if lock else ())
            if (target := self.chosen.get(package.slot))
            and target.version != package.version
            and not self.is_excused(workspace, package.slot)
        }

    def run(self) -> dict[Workspace, Settled]:
        """Settles the written workspaces that have something to take. `chosen` is then final."""
        first = dict(self.chosen)
        may_rise = set(self._plan.may_rise & self._relevant)
        # While a target rises, only the lock that is furthest above it is asked about each step.
        highest: list[Workspace] = []
        while True:
            jobs = self._jobs(first, may_rise, highest or [*self._written, *self._locks])
            results = settle_all(self._scheduler, jobs)
            missed = sorted(self._missed(results), key=lambda miss: miss[0].version)
            risen = {
                held.slot: (higher, workspace)
                for held, workspace in missed
                if held.slot in may_rise
                and (higher := self._plan.targets.next_higher(self.chosen[held.slot], held))
            }
            refused = {n.slot for n, _ in missed if self.chosen[n.slot] != first[n.slot]}
            if risen or highest:
                self.chosen |= {slot: higher for slot, (higher, _) in risen.items()}
                highest = [workspace for _, workspace in risen.values()]
            elif refused:
                # No version in use suits all. The rest may have risen for these, so start over.
                may_rise -= refused
                self.chosen = dict(first)
            else:
                return {w: settled for w, settled in results.items() if w in self._written}

    def _jobs(
        self, first: Mapping[Slot, Node], may_rise: set[Slot], asked: Iterable[Workspace]
    ) -> Iterator[Job]:
        targets = self._plan.targets.preferring(self.chosen.values())
        for workspace in dict.fromkeys(asked):
            moves = self.moves(workspace)
            lock = self._locks.get(workspace)
            if lock and not moves:
                continue
            if workspace not in self._old:
                self._old[workspace] = resolution_of(lock)
            old = self._old[workspace]
            # A lock that is not written is asked only where its answer could change a target.
            if workspace in self._written or any(
                slot in may_rise and (node != first[slot] or node.version < old.nodes[slot].version)
                for slot, node in moves.items()
            ):
                excused = (slot for slot in old.nodes if self.is_excused(workspace, slot))
                frozen = self._plan.frozen.intersection(old.nodes).union(excused)
                yield Job(workspace, old, targets, moves, frozen, follows_manifests=lock is None)

    def _missed(self, results: Mapping[Workspace, Settled]) -> Iterator[tuple[Node, Workspace]]:
        for workspace, settled in results.items():
            for slot, node in () if settled.error else settled.resolution.nodes.items():
                is_missed = slot in self.chosen and node.version != self.chosen[slot].version
                if is_missed and not self.is_excused(workspace, slot):
                    yield node, workspace
