"""Rounds of moves over the lock groups, as `align` and `bump` make them."""

from collections.abc import Callable, Collection, Iterable, Iterator

from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.lock_diff import diff_locks
from guards.cargo.resolution import Node, is_spelling_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult
from guards.fix_result.done import WouldMove
from guards.fix_result.left import NoRest, Objection
from guards.locks.batch import stage_locks, unresolved
from guards.locks.blockers import explain_misses
from guards.locks.group_update import GroupUpdate, UpdatePlan
from guards.locks.job import Failure
from guards.locks.scheduler import Scheduler
from guards.policy.lock_groups import LockGroup

# A move can bring in a crate, or free a pin, that the next round aligns.
MOST_ROUNDS = 8


class LockUpdate:
    """Workspaces are known by folder here, since each staged change makes a new model."""

    def __init__(self, run: FixRun, groups: list[LockGroup], written: Iterable[Workspace]) -> None:
        self._run = run
        self._groups = groups
        self.written = {workspace.folder for workspace in written}
        self.before = run.model.locks_by_path
        self.failed: dict[str, tuple[Workspace, Failure]] = {}
        self._planned: dict[str, dict[Slot, Node]] = {}
        # By group too: a lock may suit one of its groups and not another.
        self._misses: dict[tuple[object, str, Slot], tuple[Node, Objection | None]] = {}
        self._scheduler: Scheduler | None = None
        self._is_at_rest = True

    @property
    def scheduler(self) -> Scheduler:
        if self._scheduler is None or self._scheduler.model is not self._run.model:
            self._scheduler = Scheduler(self._run)
        return self._scheduler

    def groups(self) -> Iterator[LockGroup]:
        """Each group that has something to write, as it is when its turn comes."""
        for group in self._groups:
            folders = {workspace.folder for workspace in group.workspaces}
            if not folders.isdisjoint(self.written):
                now = [w for w in self._run.model.workspaces if w.folder in folders]
                yield group._replace(workspaces=now)

    @property
    def compared(self) -> list[str]:
        """The locks of those groups."""
        return sorted({w.lock_path for group in self.groups() for w in group.workspaces})

    def repeat(self, plan_for: Callable[[LockGroup], UpdatePlan]) -> None:
        """Applies the plans until that changes nothing, as a second run then would not."""
        for _ in range(MOST_ROUNDS):
            before = self._run.transaction.tree
            for group in self.groups():
                self.apply(group, plan_for(group))
            if self._run.transaction.tree is before:
                return
        self._is_at_rest = False

    def give_up_on(self, workspace: Workspace, error: Failure) -> None:
        """Leaves the lock as it was, even if an earlier round has moved it."""
        self.failed[workspace.folder] = workspace, error
        self._run.transaction.unstage([workspace.lock_path])

    def apply(self, group: LockGroup, plan: UpdatePlan) -> GroupUpdate:
        able = [w for w in group.workspaces if w.folder not in self.failed]
        written = dict.fromkeys(w for w in able if w.folder in self.written)
        update = GroupUpdate(self.scheduler, self._run.config, plan, able, written)
        if self._run.dry_run:
            for workspace in written:
                self._planned.setdefault(workspace.lock_path, {}).update(
                    (slot, node)
                    for slot, node in update.moves(workspace).items()
                    if plan.is_stated or not self._run.releases.refusal(workspace, node)
                )
            return update
        results = update.run()
        for workspace in written:
            for slot in plan.slots if self._misses else ():
                self._misses.pop((group.section, workspace.folder, slot), None)
        for workspace, settled in results.items():
            if settled.error:
                self.give_up_on(workspace, settled.error)
                continue
            for slot, node in settled.resolution.nodes.items():
                target = update.chosen.get(slot, node)
                if target.version != node.version and update.concerns(workspace, slot):
                    self._misses[group.section, workspace.folder, slot] = (
                        target,
                        settled.objections.get(slot),
                    )
        stage_locks(self._run.transaction, results)
        return update

    def objection(self, workspace: Workspace, slot: Slot) -> Objection | None:
        """Why the lock missed its last target there, if that is known."""
        return self._misses.get((None, workspace.folder, slot), (None, None))[1]

    def drifts(self, workspace: Workspace, slot: Slot) -> bool:
        groups = (group for group in self.groups() if workspace in group.workspaces)
        locks = [lock for group in groups for lock in group.locks(self._run.model)]
        return len({p.pin for lock in locks for p in lock.named(slot.name) if p.slot == slot}) > 1

    def result(self, matters: Callable[[Workspace, Slot], bool] = lambda *_: True) -> FixResult:
        """What failed, and who is in the way of each missed pin that `matters`."""
        model = self._run.model
        if self._run.dry_run:
            return FixResult([self._plan()])
        by_folder = {workspace.folder: workspace for workspace in model.live_locks}
        missed: dict[Workspace, dict[Node, Objection | None]] = {}
        for (_, folder, slot), (target, objection) in self._misses.items():
            if folder in self.failed:
                continue
            workspace = by_folder[folder]
            held = model.live_locks[workspace].named(slot.name)
            is_off = any(p.slot == slot and not is_spelling_of(target, p.version) for p in held)
            if is_off and matters(workspace, slot):
                missed.setdefault(workspace, {})[target] = objection
        result = FixResult(left=[] if self._is_at_rest else [NoRest(MOST_ROUNDS)])
        result.add(*explain_misses(self.scheduler, self._run.releases.index, missed))
        return result.add(*unresolved(dict(self.failed.values())))

    def _plan(self) -> WouldMove:
        after = {
            path: _with_pins(lock, self._planned.get(path, {}).values())
            for path, lock in self.before.items()
        }
        changes = diff_locks(self.before, after).changes
        moves = [change for change in changes if change.kind in ("upgraded", "downgraded")]
        return WouldMove(moves, sorted(self._planned.keys() - self.before.keys()))


def _with_pins(lock: Lock, pins: Collection[Node]) -> Lock:
    new = {node.slot: Package(node.name, node.version, node.origin) for node in pins}
    packages = [new.get(package.slot, package) for package in lock.packages]
    return Lock(lock.path, lock.format, packages, lambda *_: (1, 1))
