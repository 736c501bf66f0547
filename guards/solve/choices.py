"""The releases that one lock may take: in which order, and what rules each one out."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache, cached_property, partial

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Resolution
from guards.cargo.semver import Requirement, Version
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.policy.lock_groups import DRIFT
from guards.releases.advisories import Advisory
from guards.releases.index_rows import IndexDependency, Release, Rows
from guards.releases.release_filter import Risk
from guards.solve.dependencies import Dependencies
from guards.solve.goals import Goal, LockGoal, Target


class Rank(IntEnum):
    """The strength of a limit, weakest first. When limits conflict, the weakest is lifted."""

    # A guess at the one release that all the dependents of a crate will share.
    GUESS = auto()
    # A third party's wide requirement stays in the range that it has.
    THEIR_RANGE = auto()
    TARGET = auto()
    # A limit that prevents new drift within the group.
    GROUP = auto()
    # A pin that an [[allow]] excuses stays, unless the advisories fix needs it to move.
    ALLOWED = auto()
    # An in-tree crate's wide requirement stays in its range, since the code may not build
    # otherwise.
    OUR_RANGE = auto()
    # The minimum age ranks here only against a security fix. Otherwise it is part of the filter.
    AGE = auto()
    ADVISORY = auto()
    # The lock's own pin.
    FLOOR = auto()
    FILTER = auto()
    REQUIRED = auto()
    # These never give way.
    FIXED = auto()


@dataclass(frozen=True, eq=False)
class Limit:
    rank: Rank
    slot: Slot
    allows: Callable[[Release], bool]
    # The explanation for the report. It is empty if the limit is the goal itself.
    reason: str = ""
    risk: Risk | None = None
    # Makes the limit that replaces this one when it is lifted, from the best version it ruled out.
    fallback: "Callable[[Version], Limit | None] | None" = None

    @property
    def is_age(self) -> bool:
        return self.risk is not None and self.risk.kind == "young"


def at_least(rank: Rank, slot: Slot, version: Version, reason: str = "") -> Limit:
    return Limit(rank, slot, lambda r: r.slot != slot or r.version >= version, reason)


def exactly(rank: Rank, slot: Slot, version: Version, reason: str = "") -> Limit:
    return Limit(rank, slot, lambda r: r.slot != slot or r.version.is_same_release(version), reason)


def target_limit(target: Target) -> Limit:
    node, rule = target
    rank = Rank.REQUIRED if rule == "required" else Rank.TARGET
    return (at_least if rule == "at-least" else exactly)(rank, node.slot, node.version)


class Choices:
    def __init__(
        self,
        run: FixRun,
        goal: Goal,
        lock: LockGoal,
        shape: Resolution | None = None,
    ) -> None:
        self.run = run
        self.goal = goal
        self.lock = lock
        self.dependencies = Dependencies(run, lock, shape or lock.start, fetches=True)
        self.own = {slot: node for slot, node in lock.start.nodes.items() if node.is_registry}
        self._orders: dict[Slot, list[Version]] = {}
        self._against: dict[Release, list[Limit]] = {}
        self.floor = cache(self._floor)
        self.ranges = cache(self._ranges)
        self.ceiling = cache(self._ceiling)
        self.following = cache(partial(at_least, Rank.TARGET))

    def rows(self, slot: Slot) -> Rows:
        assert slot.source, "only a registry has rows"
        return self.dependencies.registries[slot.source].rows(slot.name)

    @cached_property
    def has_rows(self) -> bool:
        """Whether the index is complete enough for a forecast.

        Each registry pin must have a row, or be known to be deleted from the registry.
        """
        dependencies = self.dependencies
        origins = {needs.origin for needs in dependencies.roots}
        if any(dependencies.registry(origin).is_vendored for origin in origins):
            return False
        unlisted = [node for node in self.own.values() if not dependencies.release(node)]
        # If no crate at all has rows, the cache is at fault and not the lock.
        if self.own and not any(self.rows(slot).versions for slot in self.own):
            return False
        return all(
            n.origin and dependencies.registry(n.origin).is_current(n.name) for n in unlisted
        )

    def is_excused(self, slot: Slot) -> bool:
        """Whether an [[allow]] lets the pin differ from its group's."""
        config, lock = self.run.config, self.lock
        if not config.allows or slot in lock.targets or slot in lock.newest:
            return False
        return config.is_allowed(DRIFT, slot.name, lock.workspace.lock_path)

    def takes_newest(self, slot: Slot) -> bool:
        return slot in self.lock.newest or (self.goal.bumps_all and slot not in self.own)

    def in_order(self, slot: Slot) -> list[Version]:
        """Returns the versions from the floor up, best first. Nothing else ranks versions."""
        if slot in self._orders:
            return self._orders[slot]
        published = self.rows(slot).by_range.get(slot.range, [])
        in_use = [node.version for node in self.goal.in_use.held.get(slot, ())]
        own, target = self.own.get(slot), self.lock.targets.get(slot)
        higher = published[bisect_right(published, own.version) :] if own else published
        lower: list[Version] = []
        if own and target and target.node.version < own.version:
            between = (v for v in in_use if target.node.version < v < own.version)
            lower = [target.node.version, *(between if target.rule == "at-least" else ())]
        if self.takes_newest(slot):
            order = [*higher[::-1], *([own.version] if own else ()), *lower]
        elif own:
            # Prefer the own pin, then a version that the group uses, then the nearest one above.
            order = [*lower, own.version, *(v for v in in_use if v > own.version), *higher]
        else:
            preferred = self.goal.in_use.preferred.get(slot)
            order = [*([preferred.version] if preferred else ()), *in_use[::-1], *higher[::-1]]
        self._orders[slot] = list(dict.fromkeys(order))
        return self._orders[slot]

    def below_floor(self, slot: Slot) -> list[Version]:
        """Returns the semver-compatible versions below the lock's own pin, highest first."""
        published = self.rows(slot).by_range.get(slot.range, [])
        own = self.own.get(slot)
        return published[: bisect_left(published, own.version)][::-1] if own else []

    def _floor(self, slot: Slot) -> Limit:
        own = self.own[slot].version
        return at_least(Rank.FLOOR, slot, own, f"{slot.name} would have to go below {own}")

    def against(self, release: Release) -> list[Limit]:
        """Returns the standing limits that rule the release out. The lock's own pins have none."""
        if release not in self._against:
            own = self.own.get(release.slot)
            is_own = own is not None and own.version == release.version
            self._against[release] = [] if is_own else list(self._find_against(release, own))
        return self._against[release]

    def _find_against(self, release: Release, own: Node | None) -> Iterator[Limit]:
        slot, name, lock = release.slot, release.slot.name, self.lock

        def limit(rank: Rank, reason: str, risk: Risk | None = None) -> Limit:
            return Limit(rank, slot, lambda other: other is not release, reason, risk)

        if not lock.follows_manifests:
            if own and own.replace:
                yield limit(Rank.FIXED, f"a [replace] stands in for {name} {own.version}")
            for patch in self.dependencies.patches(name):
                was, now = patch.slot.source or "a path", slot.source
                # Cargo takes a patch in place of the release of the same version.
                if own and patch.version == release.version and patch.slot != slot:
                    yield limit(Rank.FIXED, f"it would take {name} from {was} rather than {now}")
                if not own and self._could_displace_patch(patch, slot):
                    yield limit(Rank.FIXED, f"it would take {name} from {now} rather than {was}")
            if own and self.is_excused(slot):
                is_security_fix = lock.advisories and not lock.newest
                rank = Rank.ALLOWED if is_security_fix else Rank.FIXED
                yield limit(rank, f"an [[allow]] keeps {name} at {own.version}")
        target = lock.targets.get(slot)
        leaves_stable = own and release.version.is_pre_release and not own.version.is_pre_release
        is_required = target and target.rule == "required"
        if own and leaves_stable and release.version < own.version and not is_required:
            yield limit(Rank.FLOOR, f"{name} {release.version} is a pre-release")
        risk = self.run.releases.refusal(lock.workspace, release.node)
        # Even under `--force`, only a target is reason enough to take a yanked release.
        is_target = target and target.node.version == release.version
        if not risk and release.is_yanked and not is_target:
            risk = Risk("yanked", name, release.version, "is yanked")
        if risk:
            yield limit(Rank.FILTER, str(risk), risk)
        held = self.goal.in_use.held.get(slot, ())
        if not own and len(held) == 1 and release.version < held[0].version:
            yield limit(Rank.GROUP, f"the group holds {name} at {held[0].version}")

    def _could_displace_patch(self, patch: Node, slot: Slot) -> bool:
        """Whether adding the slot to the lock could make cargo drop a [patch] that is in use.

        It cannot if an in-tree crate uses the patch and the slot is another semver range.
        """
        nodes = self.lock.start.nodes
        is_ours = any(patch.slot in node.needs for node in nodes.values() if node.origin is None)
        return patch.slot in nodes and not (is_ours and slot.range != patch.version.range)

    @cached_property
    def wishes(self) -> list[Limit]:
        """The limits that this goal adds."""
        lock = self.lock
        wishes = [
            target_limit(target)
            for slot, target in lock.targets.items()
            if target.rule != "at-least"
            or slot not in self.own
            or self.own[slot].version < target.node.version
        ]
        for slot, advisories in lock.advisories.items():
            wishes += (self.without(slot, advisory) for advisory in advisories)
        if self.goal.bumps_all:
            return wishes
        for slot in sorted(self.own.keys() & lock.newest, key=str):
            releases = filter(None, map(self.rows(slot).get, self.in_order(slot)))
            best = next((release for release in releases if not self.against(release)), None)
            if best and (wish := self._as_high_as_it_goes(slot, best.version)):
                wishes.append(wish)
        return wishes

    def _ceiling(self, slot: Slot, version: Version, workspace: Workspace) -> Limit:
        """Rules out the releases above the version, except the lock's own pin."""
        own = self.own[slot].version if slot in self.own else version
        return Limit(
            Rank.GROUP,
            slot,
            lambda r: r.slot != slot or r.version <= version or r.version == own,
            f"{slot.name} cannot go above {version} in {workspace}",
        )

    def without(self, slot: Slot, advisory: Advisory) -> Limit:
        """Returns the limit that rules out the releases which the advisory affects."""

        def allows(release: Release) -> bool:
            # Another range that the lock holds has limits of its own.
            is_elsewhere = release.slot != slot and release.slot in self.own
            return is_elsewhere or not advisory.affects(release.version)

        return Limit(Rank.ADVISORY, slot, allows)

    def _as_high_as_it_goes(self, slot: Slot, version: Version) -> Limit | None:
        """Demands this version of a crate that is bumped by name, so that other pins make way.

        If that is impossible, the limit falls back to the next lower release.
        """
        if slot not in self.own or version <= self.own[slot].version:
            return None
        allows = at_least(Rank.TARGET, slot, version).allows
        return Limit(
            Rank.TARGET, slot, allows, fallback=lambda v: self._as_high_as_it_goes(slot, v)
        )

    def _ranges(
        self, dependent: Slot, needs: IndexDependency
    ) -> tuple[Sequence[Slot], Limit | None]:
        """Returns the slots that could satisfy a wide requirement, best first.

        The second value is the limit that keeps the requirement in its locked range, if any.
        """
        rows = self.dependencies.registry(needs.origin).rows(needs.name)
        source, shape = needs.origin.source, self.dependencies.shape.nodes
        slots = [Slot(needs.name, each, source) for each in _ranges_of(rows, needs.requirement)]
        edges = shape[dependent].needs if dependent in shape else frozenset()
        held = [s for s in slots if s in edges and needs.requirement.matches(shape[s].version)]
        is_ours = dependent.source is None
        if held and not is_ours:
            del slots[slots.index(held[-1]) + 1 :]
        # As in `cargo update`, a third party goes on to the newest range that it takes.
        if self.goal.bumps_all and not is_ours and not any(map(self.is_excused, held)):
            return slots, None
        places = held, self.lock.targets, self.lock.newest, self.own, self.goal.in_use.held
        slots.sort(key=lambda slot: [slot not in place for place in places])
        if not held:
            return slots, None
        rank = Rank.OUR_RANGE if is_ours else Rank.THEIR_RANGE
        reason = f"{dependent.name} would leave {needs.name} {held[-1].range} for another range"
        return slots, Limit(rank, held[-1], lambda release: release.slot in held, reason)


@cache
def _ranges_of(rows: Rows, requirement: Requirement) -> list[str]:
    """Returns the semver ranges in which a release matches the requirement, highest first."""
    ranges = reversed(rows.by_range.items())
    return [each for each, versions in ranges if any(map(requirement.matches, versions))]
