"""Why a pin stays where it is, found in the index rows for the lock as it ends."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.releases.advisories import Advisory
from guards.releases.index_rows import Release
from guards.releases.release_filter import Risk
from guards.solve.choices import Choices, Limit, Rank, exactly, target_limit
from guards.solve.dependencies import AS_LOCKED
from guards.solve.forecast import blocker_of
from guards.solve.goal import LockGoal, Target
from guards.solve.solver import Group, Plan
from guards.solve.walk import Blocker, Link, Walk
from guards.toolchain.cargo_errors import crates_in_conflict, error_lines
from guards.words import command, some_of


class Reason(NamedTuple):
    lines: tuple[str, ...]
    # What it comes down to. Pins that stay for one cause are reported together.
    cause: str
    # Set if the filter rules out the very release, or one that it needs.
    risk: Risk | None = None
    # Whether a requirement in the repository's own manifests is in the way of the crate itself.
    is_our_requirement: bool = False


def _said(*lines: str) -> Reason:
    return Reason(lines, lines[0])


class Reasons:
    """For one lock."""

    def __init__(self, group: Group, plan: Plan, conflict: str) -> None:
        """`conflict` is cargo's error, if it could not do what the rows promised."""
        self.group = group
        self.lock = lock = plan.choices.lock
        self.workspace = lock.workspace
        self._conflict = conflict
        self._run = plan.choices.run
        # Each pin comes first here, so that what is in the way shows on the lock's own graph.
        end = plan.answer.resolution if plan.answer else lock.start
        targets = {slot: Target(end.nodes[slot]) for slot in lock.targets.keys() & end.nodes}
        advisories = {} if lock.newest else lock.advisories
        at_rest = LockGoal(lock.workspace, end, targets=targets, advisories=advisories)
        self.choices = Choices(self._run, group.goal._replace(bumps_all=False), at_rest)
        self.pins = self.choices.own

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self.choices)

    def for_target(self, target: Target) -> Reason:
        node, own = target.node, self.pins[target.node.slot]
        is_filtered = target.rule != "required"
        if is_filtered and (risk := self._run.releases.refusal(self.workspace, node)):
            return Reason((str(risk),), self._cause_of(risk), risk)
        if node.version >= own.version:
            return self._for_limit(target_limit(target))
        exact = target._replace(rule="exactly") if is_filtered else target
        return self._for_limit(target_limit(exact), [self.choices.floor(node.slot)])

    def can_rise(self, slot: Slot) -> bool:
        own = self.pins[slot].version
        higher = Limit(Rank.TARGET, slot, lambda r: r.slot != slot or r.version > own)
        return self.choices.has_rows and not blocker_of(self._walk, higher)

    def for_advisory(self, own: Node, advisory: Advisory) -> tuple[str, ...]:
        name, rows = own.name, self._run.releases.index.rows(self.workspace, own)
        safe = [v for v in rows.versions if v > own.version and not advisory.affects(v)]
        if advisory.patched and not rows.versions:
            bump = command("bump", f"{name}@VERSION")
            return (f"no index here lists {name}; {bump} names a release",)
        if not safe:
            return ("no release is patched",)
        if not any(version.range == own.slot.range for version in safe):
            return (f"no later {name} {own.slot.range} is safe",)
        return self._for_limit(self.choices.without(own.slot, advisory)).lines

    def _for_limit(self, limit: Limit, lifted: Sequence[Limit] = ()) -> Reason:
        if not self.choices.has_rows:
            return _said(f"cargo did not take it, and no index here lists {limit.slot.name}")
        blocker = blocker_of(self._walk, limit, (), lifted)
        # A ceiling that this lock has set is the effect, and not the cause.
        ceilings = [] if blocker else self.group.limits(self.choices)
        if others := [each for each in ceilings if not self._has_set(each.slot)]:
            blocker = blocker_of(self._walk, limit, others, lifted)
        if blocker:
            return self._in_words(blocker, limit.slot)
        if limit.slot.name in crates_in_conflict(self._conflict):
            return _said(*error_lines(self._conflict))
        return _said("cargo did not take it; a crate that guards cannot read may be in the way")

    def _has_set(self, slot: Slot) -> bool:
        return self.group.ceilings[slot].workspace is self.workspace

    def _in_words(self, blocker: Blocker, slot: Slot) -> Reason:
        _, chain, cause, aside = blocker
        limit = None if isinstance(cause, str) else cause
        said = cause if isinstance(cause, str) else limit.reason if limit else ""
        if below := [at for at, link in enumerate(chain) if link.dependent.slot == slot]:
            links = list(chain[below[0] :])
        elif said and limit and limit.slot == slot:
            links = []
        else:
            # A dependent caps the crate, and the first of these caps is what holds that dependent.
            caps = list(takewhile(_is_a_cap, reversed(chain[:-1])))
            links = [*caps[-1:], chain[-1]]
        links = [
            link
            for link in links
            if not (link.dependency.owner and AS_LOCKED in link.dependency.features)
        ]
        is_ours = any(link.dependency.place and link.dependency.name == slot.name for link in links)
        lines = (*map(_requires, links), *filter(None, [said or (str(aside) if aside else "")]))
        lines = lines or (f"{chain[-1].dependent.name} needs {slot.name} {slot.range}",)
        risk = limit.risk if limit else None
        last = risk or (None if said else aside)
        return Reason(lines, self._cause_of(last) if last else lines[-bool(below)], risk, is_ours)

    def _cause_of(self, risk: Risk) -> str:
        compiler = self._run.releases.compilers.of(self.workspace)
        if risk.kind == "rust-version" and compiler:
            return f"they need a newer Rust than {compiler.stated_by} {compiler.version}"
        return "they wait for their minimum age" if risk.kind == "young" else str(risk)

    def way_out(self, slot: Slot, advisories: Sequence[Advisory]) -> str:
        """The commands that a person can run to be rid of all of the pin's advisories."""
        choices, why = self.choices, f"{command('why', slot.name)} shows what needs it"
        if not choices.has_rows:
            return why
        later = [v for v in choices.rows(slot).versions if v > self.pins[slot].version]
        patched = [advisory for advisory in advisories if not all(map(advisory.affects, later))]
        # Where a dependent could drop the crate, even an advisory with no patch has a way out.
        for cleared in filter(None, dict.fromkeys([tuple(advisories), tuple(patched)])):
            if repins := self._repins([choices.without(slot, advisory) for advisory in cleared]):
                return f"a manifest must change: {some_of(repins, len(repins))}"
        if back := self._way_back(slot, advisories):
            bump = command("bump", f"{slot.name}@{back}")
            return f"{bump} goes back to before the fault, and may break the build"
        return why

    def _way_back(self, slot: Slot, advisories: Sequence[Advisory]) -> Version | None:
        choices = self.choices
        lower = filter(None, map(choices.rows(slot).get, choices.below_floor(slot)))
        safe = (r for r in lower if not any(advisory.affects(r.version) for advisory in advisories))
        nearest = next((release for release in safe if not choices.against(release)), None)
        if nearest is None:
            return None
        back = exactly(Rank.TARGET, slot, nearest.version)
        return None if blocker_of(self._walk, back, (), [choices.floor(slot)]) else nearest.version

    def _repins(self, limits: list[Limit]) -> list[str]:
        """Empty unless each requirement in the way is ours, and a later release gets past it."""
        walk = self._walk.under(limits, ())

        def is_a_way(release: Release | None, features: frozenset[str]) -> bool:
            if release is None or release.version.is_pre_release:
                return False
            limit = walk.limit_on(release)
            return (limit is None or limit.is_age) and not walk.blocker_of(release, features)

        repins = set()
        for blocker in walk.blockers():
            needs = blocker.chain[0].dependency
            if not (needs.place and (lowest := needs.requirement.lower_bound)):
                return []
            slot = Slot(needs.name, lowest.range, needs.origin.source)
            rows = self.choices.rows(slot)
            later = (v for v in rows.versions if v.range != slot.range and v > lowest)
            candidates = (*self.choices.in_order(slot), *later)
            found = next((v for v in candidates if is_a_way(rows.get(v), needs.features)), None)
            if found is None:
                return []
            moved = f"{needs.name}@{lowest.range.removesuffix('.x')}"
            repins.add(command("repin", moved, "--version", found.text.partition("+")[0]))
        return sorted(repins)


def dead_end_in_words(blocker: Blocker) -> tuple[str, ...]:
    cause = blocker.cause if isinstance(blocker.cause, str) else blocker.cause.reason
    return (*map(_requires, blocker.chain[1:][-2:]), *filter(None, [cause]))


def _is_a_cap(link: Link) -> bool:
    operators = {each.operator for each in link.dependency.requirement.comparators}
    return not operators.isdisjoint(("=", "<", "<=", "~"))


def _requires(link: Link) -> str:
    dependent, needs = link
    what = f"requires {needs.name} {needs.requirement}"
    if at := needs.place and needs.place.location():
        return f"{dependent.name} {what} ({at.path}:{at.line})"
    return f"{dependent.name} {dependent.version} {what}"
