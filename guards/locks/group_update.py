"""Moving a group of locks to its targets, which rise or fall until they suit every lock."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Resolution, above, node_of, resolution_of
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.fix_result.left import Objection
from guards.locks.batch import settle_all
from guards.locks.demands import Demands
from guards.locks.foresight import foreseen_objections
from guards.locks.job import Job, Settled
from guards.locks.scheduler import Scheduler
from guards.locks.targets import Targets
from guards.policy.lock_groups import DRIFT


class Floor(NamedTuple):
    """How far a target may fall, and the folders of the workspaces that it falls for."""

    node: Node
    voters: frozenset[str]


class UpdatePlan(NamedTuple):
    targets: Targets
    # The registry slots that move to their preferred pins.
    slots: frozenset[Slot]
    may_rise: frozenset[Slot] = frozenset()
    frozen: frozenset[Slot] = frozenset()
    may_fall: Mapping[Slot, Floor] = {}
    # For a slot that does not move in every lock, the folders where it does.
    only_in: Mapping[Slot, Collection[str]] = {}
    # Pins that give way to one of another range, as a wide requirement lets them.
    switches: Mapping[Slot, Node] = {}
    # Whether a pin that an [[allow]] excuses moves too.
    overrules_allow: bool = False
    # These three are handed on to each `Job`; the offers are by folder.
    is_stated: bool = False
    is_upward: bool = False
    offers: Mapping[str, Settled] = {}


class Fall(NamedTuple):
    """The highest target that was given up, the workspace that could not take it, and why."""

    node: Node
    workspace: Workspace
    objection: Objection | None
    is_foreseen: bool


_Results = Mapping[Workspace, Settled]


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
        self.falls: dict[Slot, Fall] = {}

    def concerns(self, workspace: Workspace, slot: Slot) -> bool:
        folders = self._plan.only_in.get(slot)
        is_meant = folders is None or workspace.folder in folders
        return is_meant and not self._is_excused(workspace, slot)

    def _is_excused(self, workspace: Workspace, slot: Slot) -> bool:
        if self._plan.overrules_allow or not self._config.allows:
            return False
        return self._config.is_allowed(DRIFT, slot.name, workspace.lock_path)

    def moves(self, workspace: Workspace) -> dict[Slot, Node]:
        lock = self._locks.get(workspace)
        return {node.slot: node for node in self._switches(workspace).values()} | {
            package.slot: target
            for package in (lock.packages if lock else ())
            if (target := self.chosen.get(package.slot))
            and target.version != package.version
            and self.concerns(workspace, package.slot)
        }

    def _switches(self, workspace: Workspace) -> dict[Slot, Node]:
        lock = self._locks.get(workspace)
        return {
            slot: next((node_of(p, lock) for p in lock.named(slot.name) if p.slot == new.slot), new)
            for slot, new in self._plan.switches.items()
            if lock and self.concerns(workspace, slot)
        }

    def run(self) -> dict[Workspace, Settled]:
        """Settles the written workspaces that have something to take. `chosen` is then final."""
        first = dict(self.chosen)
        may_rise = set(self._plan.may_rise & self._relevant)
        # While a target rises, only the lock that is furthest above it is asked about each step.
        highest: list[Workspace] = []
        while True:
            jobs = list(self._jobs(first, may_rise, highest or [*self._written, *self._locks]))
            # What the manifests and the index tell is put right before cargo is asked.
            foreseen = {job.workspace: self._foresee(job) for job in jobs}
            if self._fall(foreseen, is_foreseen=True) or self._rise(foreseen, may_rise, True):
                continue
            results = settle_all(self._scheduler, jobs)
            if self._fall(results):
                continue
            risen = self._rise(results, may_rise)
            missed = (held.slot for held, _ in self._missed(results))
            refused = {s for s in missed if s in may_rise and self.chosen[s] != first[s]}
            if risen or highest:
                highest = risen
            elif refused:
                # No version in use suits all. The rest may have risen for these, so start over.
                may_rise -= refused
                self.chosen = dict(first)
            else:
                return {w: settled for w, settled in results.items() if w in self._written}

    def _foresee(self, job: Job) -> Settled:
        return Settled(job.old, objections=foreseen_objections(self._scheduler.model, job))

    def _rise(
        self, results: _Results, may_rise: set[Slot], is_foreseen: bool = False
    ) -> list[Workspace]:
        """One step, where a lock needs more than the target. Returns those locks."""
        risen = {
            held.slot: (higher, workspace)
            for held, workspace in sorted(self._missed(results), key=lambda miss: miss[0].version)
            if held.slot in may_rise
            and (not is_foreseen or held.slot in results[workspace].objections)
            and (higher := self._plan.targets.next_higher(self.chosen[held.slot], held))
        }
        self.chosen |= {slot: higher for slot, (higher, _) in risen.items()}
        return [workspace for _, workspace in risen.values()]

    def _fall(self, results: _Results, is_foreseen: bool = False) -> bool:
        """Lowers each target that a lock could not reach. False if there is none."""
        missed: dict[Workspace, set[Slot]] = {}
        for held, workspace in self._missed(results) if self._plan.may_fall else ():
            floor, target = self._plan.may_fall.get(held.slot), self.chosen[held.slot]
            is_known = not is_foreseen or held.slot in results[workspace].objections
            can_fall = floor and max(held.version, floor.node.version) < target.version
            if is_known and floor and can_fall and workspace.folder in floor.voters:
                missed.setdefault(workspace, set()).add(held.slot)
        lowered: dict[Slot, Node] = {}
        for workspace, slots in missed.items():
            settled = results[workspace]
            # A pin below one that missed has not had a fair try yet.
            nodes = settled.resolution.nodes
            for slot in [s for s in slots if slots.isdisjoint(above(nodes, [s]))] or slots:
                objection = settled.objections.get(slot)
                self.falls.setdefault(
                    slot, Fall(self.chosen[slot], workspace, objection, is_foreseen)
                )
                lower = self._next_lower(workspace, settled, slot, is_foreseen)
                lowered[slot] = min(lower, lowered.get(slot, lower), key=lambda n: n.version)
        self.chosen |= lowered
        return bool(lowered)

    def _next_lower(
        self, workspace: Workspace, settled: Settled, slot: Slot, is_foreseen: bool
    ) -> Node:
        targets, floor, failed = self._plan.targets, self._plan.may_fall[slot], self.chosen[slot]
        nodes, objection = settled.resolution.nodes, settled.objections.get(slot, Objection())
        demands = Demands(self._scheduler.model, workspace, nodes, targets.releases.index)
        moves = self.moves(workspace) if is_foreseen else {}
        lowest = max(floor.node, nodes[slot], key=lambda node: node.version)
        # The dependency through which the target failed, if it was not refused itself.
        through = next((d.crate for d in objection.demands), objection.crate)
        through = "" if through == slot.name else through
        if not (through or objection.risk or demands.unmet_by(failed, moves)):
            return lowest
        voters = [each for each in self._locks if each.folder in floor.voters]
        for node in targets.newest_first(voters, failed, above=lowest.version):
            is_no_help = node == failed or (through and demands.need_alike(failed, node, through))
            if not is_no_help and not demands.unmet_by(node, moves):
                return node
        return lowest

    def _jobs(
        self, first: Mapping[Slot, Node], may_rise: set[Slot], asked: Iterable[Workspace]
    ) -> Iterator[Job]:
        plan = self._plan
        targets = plan.targets.preferring(self.chosen.values())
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
                excused = (slot for slot in old.nodes if self._is_excused(workspace, slot))
                yield Job(
                    workspace,
                    old,
                    targets,
                    moves,
                    plan.frozen.intersection(old.nodes).union(excused),
                    frozenset(self._switches(workspace)),
                    follows_manifests=lock is None,
                    is_stated=plan.is_stated,
                    capped=plan.may_fall,
                    is_upward=plan.is_upward,
                    offered=plan.offers.get(workspace.folder),
                )

    def _missed(self, results: _Results) -> Iterator[tuple[Node, Workspace]]:
        for workspace, settled in results.items():
            for slot, node in () if settled.error else settled.resolution.nodes.items():
                is_missed = slot in self.chosen and node.version != self.chosen[slot].version
                if is_missed and self.concerns(workspace, slot):
                    yield node, workspace
