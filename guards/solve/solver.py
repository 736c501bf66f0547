"""The one loop that moves pins: plan, ask, verify.

Plan: forecast each lock from the index rows, and move the group's bounds until the forecasts agree.
Ask: give cargo each lock that is to change, with an index of only the rows that it may have.
Verify: put cargo's answer in the forecast's place. If the locks then differ, plan again.

The loop ends because a ceiling only falls, and under the same ceilings a target only rises.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.lock_reader import damage_in, read_lock
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.resolution import Node, Nodes, Resolution, resolution_of
from guards.cargo.semver import Version
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.policy.lock_groups import LockGroup
from guards.repo.text import TextFile
from guards.solve.calls import Answer, Calls, Task
from guards.solve.choices import Choices, Limit
from guards.solve.forecast import Forecast, forecast
from guards.solve.goals import Goal, LockGoal
from guards.solve.settle import Settler
from guards.solve.walk import Walk

# What a move brings in or lets go may give the same goal more to do.
MOST_ROUNDS = 8

_Pins = frozenset[tuple[Slot, Version]]


class Ceiling(NamedTuple):
    """The highest release of a slot that the group takes, and the workspace that it waits for."""

    version: Version
    workspace: Workspace


@dataclass
class Plan:
    """One lock's part in a goal."""

    walk: Walk
    forecast: Forecast | None = None
    answer: Answer | None = None
    # The group's bounds that the lock is known to be unable to meet.
    unmet: set[tuple[Slot, Version]] = field(default_factory=set)

    @property
    def choices(self) -> Choices:
        return self.walk.choices

    @property
    def workspace(self) -> Workspace:
        return self.choices.lock.workspace

    @property
    def pins(self) -> Nodes:
        if self.answer:
            return {s: node for s, node in self.answer.resolution.nodes.items() if node.is_registry}
        return self.forecast.pins if self.forecast else self.choices.own

    @property
    def has_work(self) -> bool:
        lock, own = self.choices.lock, self.choices.own
        held = (target.node for slot, target in lock.targets.items() if slot in own)
        is_off = any(own[node.slot].version != node.version for node in held)
        return is_off or lock.follows_manifests or bool(lock.newest or lock.advisories)

    @property
    def needs_cargo(self) -> bool:
        lock = self.choices.lock
        if self.answer or not self.forecast or lock.role == "watch":
            return False
        is_open = not self.forecast.is_from_rows and bool(lock.newest or lock.advisories)
        return lock.follows_manifests or is_open or _key(self.pins) != _key(self.choices.own)


def _key(pins: Nodes) -> _Pins:
    return frozenset((slot, node.version) for slot, node in pins.items() if node.is_registry)


class GroupBounds:
    """The locks of one goal, and the bounds that make them agree."""

    def __init__(self, goal: Goal, plans: list[Plan], answers: dict[tuple[str, _Pins], Answer]):
        self.goal = goal
        self.plans = plans
        self._answers = answers
        # A version that one lock must have, and that the others follow.
        self.raised: dict[Slot, Node] = {}
        self.ceilings: dict[Slot, Ceiling] = {}
        self._holders: dict[Slot, set[Workspace]] = {}
        for plan in plans:
            self._note_holder(plan, plan.choices.own)

    def agree(self) -> None:
        """Step one: plan. No cargo runs here."""
        for plan in self.plans:
            self._hold_others_back(plan)
        while True:
            for plan in self.plans:
                if plan.forecast is None and plan.has_work:
                    self._plan(plan)
            if outdated := [plan for plan in self.plans if self._unmet(plan) - plan.unmet]:
                for plan in outdated:
                    self._plan(plan)
            elif not self._raise_targets() and not self._give_up_rises():
                return

    def limits(self, choices: Choices) -> list[Limit]:
        """The ceilings. Cargo is left free with a crate that no other lock has."""
        workspace = choices.lock.workspace
        shared = (
            s
            for s, c in self.ceilings.items()
            if c.workspace is not workspace or len(self._holders[s]) > 1
        )
        slots = (slot for slot in shared if not choices.is_excused(slot))
        return [choices.ceiling(slot, *self.ceilings[slot]) for slot in slots]

    def take(self, plan: Plan, answer: Answer) -> None:
        """Step three: verify. From now on, the answer stands for the lock."""
        assert plan.forecast, "cargo was asked about a forecast"
        for pins in (plan.forecast.pins, answer.resolution.nodes):
            self._answers[plan.workspace.folder, _key(pins)] = answer
        plan.answer = answer
        plan.unmet = self._unmet(plan)

    def _plan(self, plan: Plan) -> None:
        choices = plan.choices
        plan.forecast = None
        if choices.has_rows:
            followed = (slot for slot in self.raised if not choices.is_excused(slot))
            limits = [choices.following(slot, self.raised[slot].version) for slot in followed]
            plan.forecast = forecast(plan.walk, [*choices.wishes, *self.limits(choices), *limits])
        plan.forecast = plan.forecast or self._wished(choices)
        plan.answer = None
        foreseen = self._unmet(plan)
        plan.answer = self._answers.get((plan.workspace.folder, _key(plan.forecast.pins)))
        # An answer that went above its forecast may not do under a ceiling that has come since.
        if any(plan.pins[slot].version > bound for slot, bound in self._unmet(plan) - foreseen):
            plan.answer = None
        plan.unmet = self._unmet(plan)
        self._hold_others_back(plan)

    def _wished(self, choices: Choices) -> Forecast:
        """With no rows to tell more, each target that nothing is known against."""
        lock, pins = choices.lock, dict(choices.own)
        wished = {slot: target.node for slot, target in lock.targets.items()} | self.raised
        for slot, node in wished.items():
            is_stated = self.goal.is_stated and slot in lock.targets and slot not in lock.newest
            is_refused = not is_stated and choices.run.releases.refusal(lock.workspace, node)
            is_kept = choices.is_excused(slot) or (slot in pins and pins[slot].replace)
            if (slot in pins or lock.follows_manifests) and not (is_refused or is_kept):
                pins[slot] = node
        seeds = self.goal.in_use.preferred if lock.follows_manifests else {}
        pins = {slot: node for slot, node in seeds.items() if node.is_registry} | pins
        return Forecast(pins, is_from_rows=False)

    def _unmet(self, plan: Plan) -> set[tuple[Slot, Version]]:
        pins = plan.pins
        over = (
            (s, c.version)
            for s, c in self.ceilings.items()
            if s in pins and pins[s].version > c.version
        )
        under = (
            (s, n.version)
            for s, n in self.raised.items()
            if s in pins and pins[s].version < n.version
        )
        return {bound for bound in chain(over, under) if not plan.choices.is_excused(bound[0])}

    def _hold_others_back(self, plan: Plan) -> None:
        """Where each lock takes the newest that it can, the group takes the lowest of those."""
        choices, held = plan.choices, self.goal.in_use.held
        if not (plan.answer or (plan.forecast and plan.forecast.is_from_rows)):
            return
        self._note_holder(plan, plan.pins)
        for slot, node in plan.pins.items():
            if not choices.takes_newest(slot) or choices.is_excused(slot):
                continue
            # A lock that cannot even reach the group's highest pin holds nobody back.
            is_level = slot not in held or node.version >= held[slot][-1].version
            ceiling = self.ceilings.get(slot)
            if is_level and (ceiling is None or node.version < ceiling.version):
                self.ceilings[slot] = Ceiling(node.version, plan.workspace)

    def _note_holder(self, plan: Plan, slots: Iterable[Slot]) -> None:
        for slot in slots:
            self._holders.setdefault(slot, set()).add(plan.workspace)

    def _raise_targets(self) -> bool:
        """A lock that needs more than its target, or a version that is new, takes all along."""
        before = dict(self.raised)
        for plan in self.plans:
            for slot, node in plan.pins.items():
                ceiling, raised = self.ceilings.get(slot), self.raised.get(slot)
                is_within = ceiling is None or node.version <= ceiling.version
                is_higher = raised is None or node.version > raised.version
                if is_within and is_higher and self._leads(plan, node):
                    self.raised[slot] = node
        return self.raised != before

    def _leads(self, plan: Plan, node: Node) -> bool:
        choices, slot = plan.choices, node.slot
        if choices.takes_newest(slot) or choices.is_excused(slot):
            return False
        if target := choices.lock.targets.get(slot):
            return target.rule == "at-least" and node.version > target.node.version
        held = self.goal.in_use.held.get(slot, ())
        return all(node.version != other.version for other in held)

    def _give_up_rises(self) -> bool:
        """A rise that would make a lock drift is ruled out, and with it what has caused it."""
        fallen = {
            slot: Ceiling(ceiling, plan.workspace)
            for plan in self.plans[::-1]
            for slot, bound in plan.unmet
            if (ceiling := self._ceiling_for(plan, plan.pins[slot], bound))
        }
        if fallen:
            self.ceilings |= fallen
            self.raised.clear()
            for plan in self.plans:
                plan.forecast, plan.answer, plan.unmet = None, None, set()
        return bool(fallen)

    def _ceiling_for(self, plan: Plan, pin: Node, bound: Version) -> Version | None:
        held = self.goal.in_use.held.get(pin.slot, ())
        target = plan.choices.lock.targets.get(pin.slot)
        if pin.version >= bound:
            return None
        if not (held or target):
            # A crate that is new to the group lands as high as it can.
            return pin.version
        level = target.node if target else None if held[1:] else held[0]
        if level is None or pin.version < level.version:
            return None
        published = plan.choices.run.releases.index.rows(plan.workspace, pin).versions
        return max([pin.version, *(version for version in published if version < bound)])


class Solver:
    """Workspaces are known by folder here, since each staged change makes a new model."""

    def __init__(self, run: FixRun) -> None:
        self._run = run
        self._answers: dict[tuple[str, _Pins], Answer] = {}
        self._tips: dict[Source | None, str] = {}
        # For each lock whose git sources cargo has fetched, its graph if those are to move.
        self._shapes: dict[str, Resolution | None] = {}
        self.remarks: list[str] = []
        self.failed: dict[str, tuple[Workspace, Answer]] = {}
        # The groups of the last round, which tell what is left and why.
        self.groups: list[GroupBounds] = []
        # Cargo's words, where it could not do what the rows promised.
        self.conflicts: dict[str, str] = {}
        self.has_converged = True

    def repeat(self, groups: Sequence[LockGroup], goal_for: Callable[[LockGroup], Goal]) -> None:
        """Stages the locks, until that changes nothing, as a second run then would not."""
        transaction = self._run.transaction

        def goals_for(layer: list[LockGroup]) -> list[Goal]:
            now = {workspace.folder: workspace for workspace in self._run.model.workspaces}
            current = (g._replace(workspaces=[now[w.folder] for w in g.workspaces]) for g in layer)
            return list(map(goal_for, current))

        for _ in range(MOST_ROUNDS):
            before, self.groups = transaction.tree, []
            for layer in _disjoint_layers(groups):
                self.stage(self.solve(partial(goals_for, layer)))
            if transaction.tree is before:
                return
        self.has_converged = False

    def solve(self, goals: Callable[[], Sequence[Goal]]) -> list[Plan]:
        """Returns the plans that cargo has answered. No two goals may share a lock."""
        run, index, calls = self._run, self._run.releases.index, Calls(self._run)
        groups: list[GroupBounds] = []
        while True:
            with index.ahead_of_the_fetch():
                groups = groups or [self._group(calls, goal) for goal in goals()]
                for group in groups:
                    group.agree()
                asked = [(g, plan) for g in groups for plan in g.plans if plan.needs_cargo]
                tasks = {} if run.dry_run else {p.workspace: self._task(p) for _, p in asked}
            if index.fetch_what_was_read():
                self._answers.clear()
                groups = []
                continue
            if not tasks:
                break
            answers = calls.run(tasks)
            for group, plan in asked:
                if self._is_usable(plan.workspace, answers[plan.workspace]):
                    group.take(plan, answers[plan.workspace])
                else:
                    # A lock that has failed no longer holds the others back.
                    groups = []
        self.remarks += (remark for group in groups for remark in group.goal.remarks)
        if run.dry_run:
            run.planned.update((plan.workspace.lock_path, _as_lock(plan)) for _, plan in asked)
            return []
        self.groups += groups
        return [plan for group in groups for plan in group.plans if plan.answer]

    def _task(self, plan: Plan) -> Task[Answer]:
        """Step two: ask. The question is built at once, to learn which rows it needs."""
        assert plan.forecast, "only a forecast needs cargo"
        settler = Settler(plan.walk, self._tips)
        return settler.settle(plan.forecast, settler.question(plan.forecast))

    def _group(self, calls: Calls, goal: Goal) -> GroupBounds:
        plans = []
        for lock in goal.locks:
            is_done = lock.workspace.folder in self._shapes or lock.workspace.folder in self.failed
            if not (is_done or self._run.dry_run):
                self._settle_git(calls, lock, goal)
            if lock.workspace.folder not in self.failed:
                shape = self._shapes.get(lock.workspace.folder) if lock.follows_manifests else None
                plans.append(
                    Plan(Walk(Choices(self._run, goal, _with_commits(lock, shape), shape)))
                )
        return GroupBounds(goal, plans, self._answers)

    def _settle_git(self, calls: Calls, lock: LockGoal, goal: Goal) -> None:
        """Only cargo can fetch a git package, and only its manifest tells what it needs."""
        workspace = lock.workspace
        plan = Plan(Walk(Choices(self._run, goal, lock)))
        settler = Settler(plan.walk, self._tips)
        is_moving = lock.follows_manifests and settler.needs_git()
        if is_moving or (lock.role != "watch" and plan.has_work and settler.lacks_checkout()):
            answer = calls.run({workspace: settler.settle_git()})[workspace]
            if self._is_usable(workspace, answer):
                self._shapes[workspace.folder] = answer.resolution if is_moving else None

    def _is_usable(self, workspace: Workspace, answer: Answer) -> bool:
        if answer.conflict:
            self.conflicts[workspace.folder] = answer.conflict
        if answer.error or answer.refusal:
            self.failed[workspace.folder] = workspace, answer
        return workspace.folder not in self.failed

    def stage(self, plans: Iterable[Plan]) -> None:
        """Stages each lock whose content is new, in the form that its file has."""
        transaction, model = self._run.transaction, self._run.model
        files = {}
        for plan in plans:
            assert plan.answer, "only cargo's answer is written"
            path, resolution = plan.workspace.lock_path, plan.answer.resolution
            lock = model.lock(path) if path in model.lock_paths else None
            file = TextFile(path, (lock and transaction.tree.read(path)) or plan.answer.written)
            if lock is None:
                files[path] = rewrite_lock(file, read_lock(file), resolution)
            elif resolution_of(lock) != resolution or damage_in(lock):
                files[path] = rewrite_lock(file, lock, resolution)
        transaction.stage(files)
        # One that has failed is left as it was, even if an earlier round has moved it.
        transaction.unstage([workspace.lock_path for workspace, _ in self.failed.values()])


def _with_commits(lock: LockGoal, shape: Resolution | None) -> LockGoal:
    """Once cargo has settled the git sources, each has one commit to keep."""
    nodes = (*shape.nodes.values(), *shape.unused_patches) if shape else ()
    commits = {node.slot.source: node.commit for node in nodes if node.slot.source and node.commit}
    return lock._replace(commits=commits) if shape else lock


def _disjoint_layers(groups: Sequence[LockGroup]) -> list[list[LockGroup]]:
    """Groups that share no lock are solved side by side, and the others in their order."""
    layers: list[list[LockGroup]] = []
    taken: set[Workspace] = set()
    for group in groups:
        if not layers or group.has_reference or not taken.isdisjoint(group.workspaces):
            layers.append([])
            taken.clear()
        layers[-1].append(group)
        taken.update(group.workspaces)
    return layers


def _as_lock(plan: Plan) -> Lock:
    nodes = {**plan.choices.lock.start.nodes, **plan.pins}.values()
    packages = [Package(node.name, node.version, node.origin) for node in nodes]
    return Lock(plan.workspace.lock_path, 4, packages, lambda *_: (1, 1))
