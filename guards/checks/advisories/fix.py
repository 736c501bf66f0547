"""`advisories --fix`: moves each affected pin to the nearest safe release, with its group."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.checks.advisories.check import Audit
from guards.checks.advisories.way_out import IsSafe, Way, WayOut
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult, Left, Note
from guards.fix_result.done import Tolerated
from guards.fix_result.left import Objection, StillAffected
from guards.locks.demands import Demands
from guards.locks.follow_up import follow_up
from guards.locks.group_targets import group_targets, joined_groups, workspace_targets
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import MOST_ROUNDS, LockUpdate
from guards.policy.lock_groups import DRIFT, LockGroup
from guards.releases.advisories import HARMFUL, Advisory

_Affected = dict[Workspace, dict[Slot, list[Advisory]]]
# A workspace's folder, and a release that was put to it.
_Try = tuple[str, Slot, Version]


def fix(run: FixRun) -> FixResult:
    if not _affected(run):
        return FixResult()
    update = LockUpdate(run, joined_groups(run.model, run.config), run.model.live_locks)
    tried: set[_Try] = set()
    moved: set[Slot] = set()
    for _ in range(1 if run.dry_run else MOST_ROUNDS):
        locks, is_at_rest = run.model.locks_by_path, True
        affected = {w.folder: slots for w, slots in _affected(run).items()}
        for group in update.groups():
            able = (w for w in group.workspaces if w.folder not in update.failed)
            if here := {w: affected[w.folder] for w in able if w.folder in affected}:
                plan = _Planner(run, update, group, here, tried).plan()
                is_at_rest &= not plan.only_in
                moved.update(plan.only_in)
                update.apply(group, plan)
        if is_at_rest:
            break
        # What failed in a lock may work once something else has moved there.
        now = run.model.live_locks.items()
        changed = {w.folder for w, lock in now if lock.third_party != locks[lock.path].third_party}
        tried -= {each for each in tried if each[0] in changed}
    update.repeat(lambda group: follow_up(run, update, group, moved))
    result = update.result(lambda w, slot: slot not in moved and update.drifts(w, slot))
    return result if run.dry_run else result.add(*_still_affected(run, update))


def _affected(run: FixRun) -> _Affected:
    affected: _Affected = {}
    database = run.releases.database
    for hit in Audit(run.model, run.config).hits(database) if database else ():
        is_allowed = run.config.is_allowed(hit.code, hit.advisory.id, hit.lock.path)
        if hit.advisory.kind in HARMFUL and not is_allowed:
            slots = affected.setdefault(hit.workspace, {})
            slots.setdefault(hit.package.slot, []).append(hit.advisory)
    return affected


def _clear_of(advisories: Collection[Advisory]) -> IsSafe:
    return lambda node: not any(advisory.affects(node.version) for advisory in advisories)


def _demands(run: FixRun, workspace: Workspace) -> Demands:
    nodes = resolution_of(run.model.live_locks[workspace]).nodes
    return Demands(run.model, workspace, nodes, run.releases.index)


class _Planner:
    """One round in one group. A lock that cannot follow the others goes its own way in the next."""

    def __init__(
        self,
        run: FixRun,
        update: LockUpdate,
        group: LockGroup,
        affected: _Affected,
        tried: set[_Try],
    ) -> None:
        self._run = run
        self._update = update
        self._group = group
        self._affected = affected
        self._tried = tried
        self._targets = group_targets(run, group)
        self._demands = {workspace: _demands(run, workspace) for workspace in affected}

    def plan(self) -> UpdatePlan:
        chosen: dict[Slot, Node] = {}
        movers: dict[Slot, set[Workspace]] = {}
        for slot in sorted({slot for slots in self._affected.values() for slot in slots}, key=str):
            for workspace, way in self._ways(slot):
                for moved, node in way.moves.items():
                    chosen[moved] = max(node, chosen.get(moved, node), key=lambda n: n.version)
                    movers.setdefault(moved, set()).add(workspace)
        for slot, node in chosen.items():
            self._run.releases.urgent.add((node.slot, node.version))
            self._tried.update((workspace.folder, slot, node.version) for workspace in movers[slot])
        only_in = {slot: self._with_their_like(slot, movers[slot]) for slot in chosen}
        targets = self._targets.preferring(n for slot, n in chosen.items() if n.slot == slot)
        switches = {slot: node for slot, node in chosen.items() if node.slot != slot}
        slots = frozenset(chosen.keys() - switches.keys())
        return UpdatePlan(targets, slots, only_in=only_in, switches=switches, overrules_allow=True)

    def _ways(self, slot: Slot) -> Iterator[tuple[Workspace, Way]]:
        holders = [workspace for workspace, slots in self._affected.items() if slot in slots]
        if target := self._for_all(slot, holders):
            yield from ((workspace, Way({slot: target})) for workspace in holders)
            return
        for workspace in holders:
            demands, every = self._demands[workspace], self._affected[workspace][slot]
            # Where no release is clear of them all, one less is still better.
            for advisories in (every, *([each] for each in every if every[1:])):
                search = WayOut(
                    workspace, self._targets, demands, partial(self._is_untried, workspace)
                )
                if way := search.find(demands.nodes[slot], _clear_of(advisories)):
                    yield workspace, way
                    break

    def _for_all(self, slot: Slot, holders: list[Workspace]) -> Node | None:
        highest = max(holders, key=lambda w: self._demands[w].nodes[slot].version)
        is_clear = _clear_of({advisory for w in holders for advisory in self._affected[w][slot]})
        for node in self._targets.nearest_first(highest, self._demands[highest].nodes[slot]):
            if is_clear(node) and not any(
                not self._is_untried(w, node)
                or self._demands[w].unmet_by(node)
                or self._run.releases.refusal(w, node, is_urgent=True)
                for w in holders
            ):
                return node
        return None

    def _is_untried(self, workspace: Workspace, node: Node) -> bool:
        """Nor does it ask the same of the crate through which another release has failed."""
        tried = [
            v
            for folder, slot, v in self._tried
            if (folder, slot.name) == (workspace.folder, node.name)
        ]
        objection = self._update.objection(workspace, node.slot) or Objection()
        through = objection.crate if objection.crate != node.name else ""
        alike = self._demands[workspace].need_alike
        return node.version not in tried and not any(
            through and alike(node, node._replace(version=version), through) for version in tried
        )

    def _with_their_like(self, slot: Slot, movers: set[Workspace]) -> set[str]:
        """The locks that agreed with a mover go with it, so that the group stays aligned."""
        run = self._run
        versions = {self._demands[workspace].nodes[slot].version for workspace in movers}
        return {workspace.folder for workspace in movers} | {
            workspace.folder
            for workspace in self._group.workspaces
            if (lock := run.model.live_locks.get(workspace))
            and any(p.slot == slot and p.version in versions for p in lock.named(slot.name))
            and not run.config.is_allowed(DRIFT, slot.name, lock.path)
        }


def _still_affected(run: FixRun, update: LockUpdate) -> Iterator[Left | Note]:
    by_workspace = workspace_targets(run)
    locks: dict[tuple[StillAffected, str], list[str]] = {}
    for workspace, slots in _affected(run).items():
        if workspace.folder in update.failed:
            continue
        demands, targets = _demands(run, workspace), by_workspace[workspace]
        for slot, advisory in ((s, each) for s, listed in slots.items() for each in listed):
            held, is_clear = demands.nodes[slot], _clear_of([advisory])
            way = WayOut(workspace, targets, demands, may_repin=True).find(held, is_clear)
            objection = update.objection(workspace, slot)
            if safe := next(filter(is_clear, targets.published(workspace, held)[::-1]), None):
                risk = run.releases.refusal(workspace, safe)
                objection = objection or Objection(demands.unmet_by(safe), risk=risk)
            repins = tuple(sorted(way.repins)) if way else ()
            left = StillAffected(
                advisory.id,
                slot.name,
                held.version,
                (),
                repins,
                objection,
                bool(advisory.patched),
                bool(targets.published(workspace, held)),
            )
            locks.setdefault((left, advisory.kind), []).append(workspace.lock_path)
    for (left, kind), paths in locks.items():
        left = replace(left, locks=tuple(paths))
        yield left if kind == "vulnerable" else Tolerated(left)
