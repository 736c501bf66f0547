"""What a goal is, and the goals of `align`, `bump`, the advisories fix and a lock's refresh."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.resolution import Node, Nodes, Resolution, new_node, resolution_of
from guards.cargo.semver import Version
from guards.cargo.source import Source
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.policy import lock_groups as policy
from guards.policy.lock_groups import DRIFT, HIGHEST, Holders, LockGroup
from guards.releases.advisories import HARMFUL, Advisory
from guards.releases.release_filter import Risk

_WITHDRAWN = ("yanked", "deleted")
# These risks make a whole group choose another release. An MSRV concerns only one workspace.
_RULES_OUT_FOR_GROUP = (*HARMFUL, *_WITHDRAWN)

Affected = Mapping[Slot, Sequence[Advisory]]


class Target(NamedTuple):
    """A release that replaces a lock's own pin as the floor. It may be lower than that pin."""

    node: Node
    # For a `required` release, other pins go down if they must.
    rule: Literal["at-least", "exactly", "required"] = "at-least"


class LockGoal(NamedTuple):
    workspace: Workspace
    # Each pin is a floor, and is preferred to any other release.
    start: Resolution
    # `move`: the lock is written if a pin moves. `watch`: it is never written, but the group's
    # targets must suit it. `refresh`: it must catch up with changed manifests. `repair`: like
    # `refresh`, and the lock may be corrupt.
    role: Literal["move", "watch", "refresh", "repair"] = "move"
    targets: Mapping[Slot, Target] = {}
    # The pins that go to their newest release instead of staying where they are.
    newest: Collection[Slot] = frozenset()
    # The advisories that the lock is to be rid of.
    advisories: Mapping[Slot, Sequence[Advisory]] = {}
    # The commit that each git source must have. An empty string means the tip of its branch or tag.
    commits: Mapping[Source, str] = {}

    @property
    def follows_manifests(self) -> bool:
        return self.role in ("refresh", "repair")


class PinsInUse(NamedTuple):
    # The versions in the group's locks, lowest first, except pins that an [[allow]] excuses.
    held: Mapping[Slot, Sequence[Node]]
    # The version that a lock takes for a crate that is new to it.
    preferred: Nodes

    def commit(self, source: Source | None) -> str:
        return next((n.commit for n in self.preferred.values() if n.slot.source == source), "")


class Goal(NamedTuple):
    locks: Sequence[LockGoal]
    in_use: PinsInUse
    # Whether every pin is `newest`. Cargo then chooses among upgrades that exclude each other.
    bumps_all: bool = False
    # Whether the user gave the exact version. The filter then allows whatever that version needs.
    is_stated: bool = False
    # Lines for the report, which explain each target that is not the expected one.
    remarks: Sequence[str] = ()


def pins_in_use(run: FixRun, group: LockGroup) -> PinsInUse:
    return _pins_of(run, group, _voters(run, group))


def align_goal(
    run: FixRun, group: LockGroup, written: Collection[str], decided: Mapping[Slot, Node]
) -> Goal:
    """`decided` holds the pins that an earlier group has chosen for locks that this one shares."""
    voters = _voters(run, group)
    held, preferred = _pins_of(run, group, voters)
    reference = group.reference(run.model)
    fixed = {p.slot: _node(p) for p in (reference.packages if reference else ()) if p.is_registry}
    if group.prefer != HIGHEST:
        fixed |= decided
    targets = {slot: Target(node, "exactly") for slot, node in fixed.items()}
    remarks = []
    for slot, holders in voters.items():
        if slot not in targets and preferred[slot].is_registry:
            targets[slot] = Target(preferred[slot])
            if held[slot][1:] and (passed := _safer_target(run, group, preferred[slot], holders)):
                risk, instead = passed
                targets[slot] = Target(instead)
                remarks.append(f"the group takes {risk.crate} {instead.version}, since {risk}")
    in_use = PinsInUse(held, {**preferred, **{slot: t.node for slot, t in targets.items()}})
    goal = _goal_with_targets(run, group, written, in_use, lambda package, _: targets[package.slot])
    return goal._replace(remarks=remarks)


def _safer_target(
    run: FixRun, group: LockGroup, first: Node, holders: Holders
) -> tuple[Risk, Node] | None:
    """If aligning to `first` would spread a risk, returns it and a release to take instead."""
    owners = {workspace.lock_path: workspace for workspace in group.workspaces}

    def risk_of(node: Node) -> Risk | None:
        others = (
            path for p, paths in holders.items() if p.version != node.version for path in paths
        )
        risks = (run.releases.refusal(owners[path], node) for path in others)
        return next((risk for risk in risks if risk and risk.kind in _RULES_OUT_FOR_GROUP), None)

    if not (risk := risk_of(first)):
        return None
    votes, workspace = policy.tally(holders), owners[next(iter(holders.values()))[0]]
    in_use = sorted(map(_node, holders), key=lambda node: node.version, reverse=True)
    higher = [n for n in _published(run, workspace, first) if n.version > first.version]
    if group.prefer != HIGHEST:
        candidates = [*sorted(in_use, key=lambda node: -votes[node.version.text]), *higher]
    elif risk.kind in _WITHDRAWN:
        candidates = [*higher, *in_use]
    else:
        back = _one_release_back(run, workspace, first, run.releases.advisories(first))
        candidates = [*higher, *filter(None, [back])]
    instead = next((node for node in candidates if not risk_of(node)), None)
    return (risk, instead) if instead else None


def since_goal(
    run: FixRun,
    group: LockGroup,
    written: Collection[str],
    base: Mapping[str, Lock],
    changes: Mapping[str, Sequence[Package]],
) -> Goal:
    """The goal of `align --since`: the group follows the pins that changed since `base`.

    `changes` maps each lock's path to the entries that it has and its `base` version lacks.
    """
    highest: dict[Slot, Version] = {}
    for package in {package for lock in base.values() for package in lock.packages}:
        highest[package.slot] = max(package.version, highest.get(package.slot, package.version))
    # The versions that the group follows, each with whether it is a downgrade.
    winners: dict[tuple[Slot, Version], bool] = {}
    for path, package in ((at, p) for at in changes for p in changes[at] if p.is_registry):
        slot, version = package.slot, package.version
        old = next((p.version for p in base[path].named(slot.name) if p.slot == slot), None)
        # A crate that is new to a lock wins only if it is ahead of the others. Else it follows.
        if old or slot not in highest or version > highest[slot]:
            is_downgrade = bool(old and version < old)
            winners[slot, version] = is_downgrade or winners.get((slot, version), False)
    # Groups may share a lock, so a change can reach one group through another.
    locks = [*group.locks(run.model), *filter(None, [group.reference(run.model)])]
    changed = (p for lock in locks for p in changed_since(run, lock, base))
    won = {
        p.slot: _node(p)
        for p in sorted(changed, key=lambda p: p.version)
        if (p.slot, p.version) in winners
    }
    held, preferred = pins_in_use(run, group)

    def target_for(package: Package, lock: Lock) -> Target | None:
        if node := won.get(package.slot):
            if winners[node.slot, node.version] or group.prefer != HIGHEST:
                return Target(node, "exactly")
            # An upgrade takes no lock down: the group goes on to the highest in use.
            top = held[package.slot][-1]
            return Target(top if top.version > node.version else node)
        is_new = any(p.slot == package.slot for p in changes.get(lock.path, ()))
        return Target(preferred[package.slot]) if is_new else None

    return _goal_with_targets(
        run, group, written, PinsInUse(held, {**preferred, **won}), target_for
    )


def changed_since(run: FixRun, lock: Lock, base: Mapping[str, Lock]) -> list[Package]:
    """Returns the third-party entries that are new since `base`, or none for a new lock."""
    old = base.get(lock.path)
    new = lock.third_party - old.third_party if old else frozenset()
    changed = (package for package in lock.packages if (package.slot, package.pin) in new)
    return [p for p in changed if not run.config.is_allowed(DRIFT, p.name, lock.path)]


def bump_goal(
    run: FixRun,
    group: LockGroup,
    names: Collection[str],
    stated: Mapping[Slot, Node],
    *,
    bumps_all: bool,
) -> Goal:
    in_use = pins_in_use(run, group)
    locks = []
    for workspace in group.workspaces:
        if not (lock := run.model.live_locks.get(workspace)):
            continue
        bumped = [p for p in _movable(run, lock) if bumps_all or p.name in names]
        bumped = [
            package for package in bumped if package.slot not in stated and not package.replace
        ]
        targets = {p.slot: _bump_floor(run, workspace, in_use.held[p.slot][-1]) for p in bumped}
        targets |= {
            p.slot: Target(stated[p.slot], "required") for p in lock.packages if p.slot in stated
        }
        # With these known, the first release that fixes an advisory skips the minimum age.
        affected = {p.slot: found for p in bumped if (found := run.releases.advisories(p))}
        newest = frozenset(package.slot for package in bumped)
        locks.append(LockGoal(workspace, resolution_of(lock), "move", targets, newest, affected))
    return Goal(locks, in_use, bumps_all, is_stated=bool(stated))


def _bump_floor(run: FixRun, workspace: Workspace, highest: Node) -> Target:
    """Targets the group's highest pin, or the last good release if that pin is withdrawn.

    A withdrawn pin remains the floor if a good release exists above it.
    """
    index = run.releases.index
    release = index.release(workspace, highest)
    if (release and release.is_yanked) or index.is_deleted(workspace, highest):
        last = _published(run, workspace, highest)[-1:]
        if last and last[0].version < highest.version:
            return Target(last[0], "exactly")
    return Target(highest)


def advisories_goal(run: FixRun, group: LockGroup, affected: Mapping[str, Affected]) -> Goal:
    """The goal that clears the advisories in `affected`, which is keyed by lock path."""
    locks = []
    for workspace in group.workspaces:
        if lock := run.model.live_locks.get(workspace):
            start, here = resolution_of(lock), affected.get(lock.path, {})
            ways = (_one_release_back(run, workspace, start.nodes[s], here[s]) for s in here)
            targets = {node.slot: Target(node) for node in ways if node}
            locks.append(LockGoal(workspace, start, targets=targets, advisories=here))
    return Goal(locks, pins_in_use(run, group))


def refresh_goals(run: FixRun, locks: Sequence[LockGoal], *, is_stated: bool = False) -> list[Goal]:
    """The goals that update locks to their manifests. A new crate follows the other locks."""
    anywhere = pins_in_use(run, LockGroup(run.model.workspaces)).preferred
    by_workspace = {lock.workspace: lock for lock in locks}
    goals = []
    for group in policy.joined_groups(run.model, run.config):
        if here := [by_workspace[w] for w in group.workspaces if w in by_workspace]:
            held, preferred = pins_in_use(run, group)
            goals.append(
                Goal(here, PinsInUse(held, {**anywhere, **preferred}), is_stated=is_stated)
            )
    return goals


def _pins_of(run: FixRun, group: LockGroup, voters: Mapping[Slot, Holders]) -> PinsInUse:
    """The preferred pins are those that `lock-parity` expects."""
    reference = group.reference(run.model)
    preferred = {p.slot: _node(p) for p in (reference.packages if reference else ()) if p.source}
    held = {}
    for slot, holders in voters.items():
        held[slot] = sorted({p.pin: _node(p) for p in holders}.values(), key=lambda n: n.version)
        if slot not in preferred:
            preferred[slot] = _node(policy.preferred(slot, holders, group.prefer, None).package)
    return PinsInUse(held, preferred)


def _voters(run: FixRun, group: LockGroup) -> dict[Slot, Holders]:
    census = policy.census({lock.path: lock.packages for lock in group.locks(run.model)})
    return {slot: policy.drift_voters(slot, held, run.config) for slot, held in census.items()}


def _node(package: Package) -> Node:
    assert package.origin, "only packages with a source are compared"
    return new_node(package.name, package.version, package.origin)


def _movable(run: FixRun, lock: Lock) -> Iterator[Package]:
    """Returns the lock's registry pins, except those that an [[allow]] lets differ."""
    packages = (package for package in lock.packages if package.is_registry)
    return (p for p in packages if not run.config.is_allowed(DRIFT, p.name, lock.path))


def _goal_with_targets(
    run: FixRun,
    group: LockGroup,
    written: Collection[str],
    in_use: PinsInUse,
    target_for: Callable[[Package, Lock], Target | None],
) -> Goal:
    locks = []
    for workspace in group.workspaces:
        if lock := run.model.live_locks.get(workspace):
            targets = {p.slot: t for p in _movable(run, lock) if (t := target_for(p, lock))}
            goal = LockGoal(workspace, resolution_of(lock), targets=targets)
            locks.append(goal if workspace.folder in written else goal._replace(role="watch"))
        elif workspace.folder in written:
            locks.append(LockGoal(workspace, resolution_of(None), "refresh"))
    return Goal(locks, in_use)


def _published(run: FixRun, workspace: Workspace, like: Node) -> list[Node]:
    """Returns the stable, unyanked releases in the semver range of `like`, lowest first."""
    releases = run.releases.index.rows(workspace, like).of_range(like.slot.range)
    return [r.node for r in releases if not (r.is_yanked or r.version.is_pre_release)]


def _one_release_back(
    run: FixRun, workspace: Workspace, pin: Node, advisories: Iterable[Advisory]
) -> Node | None:
    """Returns the release before the pin, if the pin introduced an advisory with no patch."""
    later = [v for v in run.releases.index.rows(workspace, pin).versions if v > pin.version]
    before = [n for n in _published(run, workspace, pin) if n.version < pin.version][-1:]
    unpatched = (a for a in advisories if not a.patched and all(map(a.affects, later)))
    is_first = before and any(not advisory.affects(before[0].version) for advisory in unpatched)
    return before[0] if is_first else None
