"""What `align` and `bump` share: rounds of moves over the lock groups, and the account of them."""

from collections.abc import Callable, Collection, Iterable, Iterator

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, is_spelling_of
from guards.cargo.workspace import Workspace
from guards.checks.registry import GUARDS
from guards.checks.run import run_guards
from guards.edit.transaction import Draft, Problem
from guards.locks.batch import failures, stage_locks
from guards.locks.blockers import explain_misses
from guards.locks.group_update import Aim, Pursuit
from guards.locks.job import Objection
from guards.locks.movement import (
    Move,
    describe_moves,
    describe_turnover,
    distinct_resolutions,
    locks_by_path,
    moves_between,
)
from guards.locks.scheduler import Resolver
from guards.policy.lock_groups import LockGroup
from guards.words import count, some_of

# A move can bring in a crate, or free a pin, that the next round aligns.
_MOST_ROUNDS = 8


class Campaign:
    """Workspaces are known by folder here, since each staged change makes a new model."""

    def __init__(self, draft: Draft, groups: list[LockGroup], written: Iterable[Workspace]) -> None:
        self._draft = draft
        self._first_model = draft.model
        self._groups = groups
        self.written = {workspace.folder for workspace in written}
        self.before = locks_by_path(draft.model)
        self.failed: dict[str, tuple[Workspace, str]] = {}
        self._planned: set[Move] = set()
        self._misses: dict[tuple[str, Slot], tuple[Node, Objection | None]] = {}
        self._resolver: Resolver | None = None

    @property
    def resolver(self) -> Resolver:
        if self._resolver is None or self._resolver.model is not self._draft.model:
            self._resolver = Resolver(self._draft)
        return self._resolver

    def groups(self) -> Iterator[LockGroup]:
        """Each group that has something to write, as it is when its turn comes."""
        for group in self._groups:
            folders = {workspace.folder for workspace in group.workspaces}
            if not folders.isdisjoint(self.written):
                now = [w for w in self._draft.model.workspaces if w.folder in folders]
                yield group._replace(workspaces=now)

    def repeat(self, aim_of: Callable[[LockGroup], Aim]) -> None:
        """Pursues the aims until that changes nothing, as a second run then would not."""
        for _ in range(_MOST_ROUNDS):
            before = self._draft.tree
            for group in self.groups():
                self.pursue(group, aim_of(group))
            if self._draft.tree is before:
                return
        message = f"the locks did not come to rest in {_MOST_ROUNDS} rounds"
        self._draft.problems.append(
            Problem(message, help="`guards lock-parity` shows what is left")
        )

    def give_up_on(self, workspace: Workspace, error: str) -> None:
        """Leaves the lock as it was, even if an earlier round has moved it."""
        self.failed[workspace.folder] = workspace, error
        if workspace.lock_path in self._draft.tree.changes:
            self._draft.unstage([workspace.lock_path])

    def pursue(self, group: LockGroup, aim: Aim) -> None:
        able = [w for w in group.workspaces if w.folder not in self.failed]
        written = dict.fromkeys(w for w in able if w.folder in self.written)
        pursuit = Pursuit(self.resolver, self._draft.config, aim, able, written)
        if self._draft.dry_run:
            self._plan(pursuit, written)
            return
        results = pursuit.run()
        for workspace in written:
            for slot in aim.slots if self._misses else ():
                self._misses.pop((workspace.folder, slot), None)
        for workspace, settled in results.items():
            if settled.error:
                self.give_up_on(workspace, settled.error)
                continue
            for slot, node in settled.resolution.nodes.items():
                target = pursuit.targets.get(slot, node)
                if target.version != node.version and not pursuit.is_excused(workspace, slot):
                    self._misses[workspace.folder, slot] = target, settled.objections.get(slot)
        stage_locks(self._draft, results)

    def _plan(self, pursuit: Pursuit, written: Collection[Workspace]) -> None:
        for workspace in written:
            moves = pursuit.moves(workspace)
            lock = self.before.get(workspace.lock_path)
            self._planned.update(
                Move(workspace.lock_path, old.name, old.version, moves[old.slot].version)
                for old in (lock.packages if lock else ())
                if old.slot in moves and moves[old.slot].version != old.version
            )

    def misses(self, matters: Callable[[Workspace, Slot], bool]) -> list[Problem]:
        """The pins that did not take their target, each with who is in the way."""
        by_folder = {workspace.folder: workspace for workspace in self._draft.model.live_locks}
        missed: dict[Workspace, dict[Node, Objection | None]] = {}
        for (folder, slot), (target, objection) in self._misses.items():
            if folder in self.failed:
                continue
            workspace = by_folder[folder]
            held = self._draft.model.live_locks[workspace].named(slot.name)
            is_off = any(p.slot == slot and not is_spelling_of(target, p.version) for p in held)
            if is_off and matters(workspace, slot):
                missed.setdefault(workspace, {})[target] = objection
        return explain_misses(self.resolver, missed)

    def give_account(self, when_idle: str) -> None:
        draft = self._draft
        draft.problems += failures(dict(self.failed.values()), "left as it was")
        after = locks_by_path(draft.model)
        moves = sorted(self._planned) or moves_between(self.before, after)
        lockless = [w for w in draft.model.workspaces if w.lock_path not in self.before]
        created = [
            w.lock_path
            for w in lockless
            if w.folder in self.written and (draft.dry_run or w.lock_path in after)
        ]
        for path in created:
            draft.say(f"{'would create' if draft.dry_run else 'created'} {path}")
        if moves:
            draft.said += describe_moves(moves, "would move" if draft.dry_run else "moved")
            draft.said += describe_turnover(self.before, after)
            if stale := self._were_stale(draft.changes):
                draft.say(f"{count(len(stale), 'stale lock')} got refreshed too: {some_of(stale)}")
        elif not created:
            draft.say("no pin moved" if draft.problems else when_idle)
        if draft.dry_run and (moves or created):
            draft.say("this plan is provisional: cargo has the last word on each lock")
        elif moves:
            paths = {w.lock_path for group in self.groups() for w in group.workspaces}
            old, new = (
                distinct_resolutions(locks[path] for path in paths & locks.keys())
                for locks in (self.before, after)
            )
            gain = f"{count(old, 'distinct resolution')} → {new:,}"
            draft.say(f"{gain}, in {count(draft.cargo.calls, 'cargo call')}")

    def _were_stale(self, paths: Collection[str]) -> list[str]:
        """Cargo settles a lock against its manifests, so more may have moved than was aimed at."""
        report = run_guards(self._first_model, self._draft.config, [GUARDS["lock-health"]])
        stale = (finding for finding in report.findings if finding.code == "lock-health/stale")
        return sorted(
            {at.path for finding in stale for at in finding.locations if at.path in paths}
        )
