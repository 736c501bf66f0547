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

# A move can add or remove crates, which gives the same goal more to do in the next round.
MAX_ROUNDS = 8

_Pins = frozenset[tuple[Slot, Version]]


class Ceiling(NamedTuple):
    """The highest version of a slot that a group may take, and the workspace that limits it."""

    version: Version
    workspace: Workspace


@dataclass
class Plan:
    """What a goal does to one lock: first the forecast, then cargo's answer."""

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


class GroupBounds:
    """The locks of one goal, and the bounds that make them agree."""

    def __init__(self, goal: Goal, plans: list[Plan], answers: dict[tuple[str, _Pins], Answer]):
        self.goal = goal
        self.plans = plans
        self._answers = answers
        # The versions that one lock needs, and that the other locks must therefore take too.
        self.raised: dict[Slot, Node] = {}
        self.ceilings: dict[Slot, Ceiling] = {}
        self._holders: dict[Slot, set[Workspace]] = {}
        for plan in plans:
            self._note_holder(plan, plan.choices.own)

    def agree(self) -> None:
        """Step one, plan: adjusts the bounds until the forecasts agree. Cargo does not run."""
        for plan in self.plans:
            self._lower_ceilings(plan)
        while True:
            for plan in self.plans:
                if plan.forecast is None and plan.has_work:
                    self._plan(plan)
            if outdated := [plan for plan in self.plans if self._unmet(plan) - plan.unmet]:
                for plan in outdated:
                    self._plan(plan)
            elif not self._raise_targets() and not self._cap_unreachable_targets():
                return

    def limits(self, choices: Choices) -> list[Limit]:
        """Returns the ceilings as limits on one lock, except on crates that only it has."""
        workspace = choices.lock.workspace
        shared = (
            s
            for s, c in self.ceilings.items()
            if c.workspace is not workspace or len(self._holders[s]) > 1
        )
        slots = (slot for slot in shared if not choices.is_excused(slot))
        return [choices.ceiling(slot, *self.ceilings[slot]) for slot in slots]

    def take(self, plan: Plan, answer: Answer) -> None:
        """Step three, verify: cargo's answer replaces the forecast for this lock."""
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
        plan.forecast = plan.forecast or self._forecast_without_rows(choices)
        plan.answer = None
        foreseen = self._unmet(plan)
        plan.answer = self._answers.get((plan.workspace.folder, _key(plan.forecast.pins)))
        # Drop an earlier answer that exceeds a ceiling which was set after it.
        if any(plan.pins[slot].version > bound for slot, bound in self._unmet(plan) - foreseen):
            plan.answer = None
        plan.unmet = self._unmet(plan)
        self._lower_ceilings(plan)

    def _forecast_without_rows(self, choices: Choices) -> Forecast:
        """Assumes that the lock reaches each target, unless something is known to forbid it."""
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
        """Returns the group's ceilings and raised targets that the plan's pins violate."""
        pins = plan.pins
        over = (
            (slot, ceiling.version)
            for slot, ceiling in self.ceilings.items()
            if slot in pins and pins[slot].version > ceiling.version
        )
        under = (
            (slot, node.version)
            for slot, node in self.raised.items()
            if slot in pins and pins[slot].version < node.version
        )
        return {bound for bound in chain(over, under) if not plan.choices.is_excused(bound[0])}

    def _lower_ceilings(self, plan: Plan) -> None:
        """In a bump, caps the group at the newest version that this lock can take."""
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
        """Makes the whole group follow a lock that needs a higher or a new version.

        Returns whether any target changed.
        """
        before = dict(self.raised)
        for plan in self.plans:
            for slot, node in plan.pins.items():
                ceiling, raised = self.ceilings.get(slot), self.raised.get(slot)
                is_within = ceiling is None or node.version <= ceiling.version
                is_higher = raised is None or node.version > raised.version
                if is_within and is_higher and self._must_be_followed(plan, node):
                    self.raised[slot] = node
        return self.raised != before

    def _must_be_followed(self, plan: Plan, node: Node) -> bool:
        choices, slot = plan.choices, node.slot
        if choices.takes_newest(slot) or choices.is_excused(slot):
            return False
        if target := choices.lock.targets.get(slot):
            return target.rule == "at-least" and node.version > target.node.version
        held = self.goal.in_use.held.get(slot, ())
        return all(node.version != other.version for other in held)

    def _cap_unreachable_targets(self) -> bool:
        """Puts a ceiling below each raised target that some lock cannot reach.

        That also rules out the move which raised the target, so all locks are planned again.
        Returns whether a ceiling was set.
        """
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
        if not target and len(held) > 1:
            # The group disagreed on this crate already.
            return None
        agreed = target.node if target else held[0]
        if pin.version < agreed.version:
            return None
        published = plan.choices.run.releases.index.rows(plan.workspace, pin).versions
        return max([pin.version, *(version for version in published if version < bound)])


class Solver:
    """Reaches goals and stages the resulting locks.

    Workspaces are keyed by folder, because each staged change creates a new model.
    """

    def __init__(self, run: FixRun) -> None:
        self._run = run
        self._answers: dict[tuple[str, _Pins], Answer] = {}
        self._tips: dict[Source | None, str] = {}
        # The locks whose git sources cargo has fetched. The value is cargo's graph if those sources
        # are to move, and None otherwise.
        self._shapes: dict[str, Resolution | None] = {}
        self.remarks: list[str] = []
        self.failed: dict[str, tuple[Workspace, Answer]] = {}
        # The groups of the last round. `left.py` uses them to explain the pins that did not move.
        self.groups: list[GroupBounds] = []
        # Cargo's error, for each lock where it could not do what the forecast predicted.
        self.conflicts: dict[str, str] = {}
        self.has_converged = True

    def repeat(self, groups: Sequence[LockGroup], goal_for: Callable[[LockGroup], Goal]) -> None:
        """Solves and stages until nothing changes, so that a second run has nothing to do."""
        transaction = self._run.transaction

        def goals_for(layer: list[LockGroup]) -> list[Goal]:
            now = {workspace.folder: workspace for workspace in self._run.model.workspaces}
            current = (g._replace(workspaces=[now[w.folder] for w in g.workspaces]) for g in layer)
            return list(map(goal_for, current))

        for _ in range(MAX_ROUNDS):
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
            with index.fetching_in_background():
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
        """Step two, ask. The question is built now, so that the rows it reads get fetched."""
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
        """Has cargo fetch the lock's git packages, whose requirements are in no index."""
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
        """Stages each lock that has changed, keeping the format of its file."""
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
        # A lock that has failed is left as it was, even if an earlier round changed it.
        transaction.unstage([workspace.lock_path for workspace, _ in self.failed.values()])


def _key(pins: Nodes) -> _Pins:
    return frozenset((slot, node.version) for slot, node in pins.items() if node.is_registry)


def _with_commits(lock: LockGoal, shape: Resolution | None) -> LockGoal:
    """Fixes each git source at the commit that cargo chose for it in `shape`."""
    nodes = (*shape.nodes.values(), *shape.unused_patches) if shape else ()
    commits = {node.slot.source: node.commit for node in nodes if node.slot.source and node.commit}
    return lock._replace(commits=commits) if shape else lock


def _disjoint_layers(groups: Sequence[LockGroup]) -> list[list[LockGroup]]:
    """Splits the groups, in order, into batches in which no two groups share a lock."""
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
