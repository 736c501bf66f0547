"""Explains what the solver left undone: finds why each pin stays, and writes a note per cause."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.releases.advisories import HARMFUL, Advisory
from guards.releases.index_rows import Release
from guards.releases.release_filter import Risk
from guards.solve.calls import Answer
from guards.solve.choices import Choices, Limit, Rank, exactly, target_limit
from guards.solve.dependencies import AS_LOCKED
from guards.solve.forecast import blocker_of
from guards.solve.goals import LockGoal, Target
from guards.solve.solver import MAX_ROUNDS, GroupBounds, Plan, Solver
from guards.solve.walk import Blocker, Link, Walk
from guards.toolchain.cargo_errors import advice_on, crates_in_conflict, error_lines
from guards.words import command, count, in_locks, some_of

_MAX_NAMES = 8
# This many pins, or more, that stay for the same cause are reported in one note.
_FEWEST_TOGETHER = 3
_FORCE = "`--force` takes it all the same"
_ALLOW = "an [[allow]] entry accepts the difference"

# The locks of one group.
_Locks = list["Reasons"]


class Reason(NamedTuple):
    """Why a pin stays, as lines for the report."""

    lines: tuple[str, ...]
    # The root cause. Pins that stay for the same cause are reported together.
    cause: str
    # Set if the filter rules out the wanted release, or one of its dependencies.
    risk: Risk | None = None
    # Whether one of the repository's own requirements on this crate rules the release out.
    is_our_requirement: bool = False


class Stay(NamedTuple):
    """A pin that stays below, or above, the version that it was to take."""

    name: str
    held: Version
    wanted: Version
    reason: Reason

    def __str__(self) -> str:
        return f"{self.name} stays at {self.held}, not {self.wanted}"


class Reasons:
    """Finds out why the pins of one lock stay where the solver left them."""

    def __init__(self, group: GroupBounds, plan: Plan, conflict: str) -> None:
        """`conflict` is cargo's error, if it could not do what the forecast predicted."""
        self.group = group
        self.lock = lock = plan.choices.lock
        self.workspace = lock.workspace
        self._conflict = conflict
        self._run = plan.choices.run
        # Prefer every final pin, so that a blocker is found in the graph that the lock really has.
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
            return _plain_reason(
                f"cargo did not take it, and no index here lists {limit.slot.name}"
            )
        blocker = blocker_of(self._walk, limit, (), lifted)
        # A ceiling that this lock has set is the effect, and not the cause.
        ceilings = [] if blocker else self.group.limits(self.choices)
        if others := [each for each in ceilings if not self._is_own_ceiling(each.slot)]:
            blocker = blocker_of(self._walk, limit, others, lifted)
        if blocker:
            return self._explain(blocker, limit.slot)
        if limit.slot.name in crates_in_conflict(self._conflict):
            return _plain_reason(*error_lines(self._conflict))
        return _plain_reason(
            "cargo did not take it; a crate that guards cannot read may be in the way"
        )

    def _is_own_ceiling(self, slot: Slot) -> bool:
        return self.group.ceilings[slot].workspace is self.workspace

    def _explain(self, blocker: Blocker, slot: Slot) -> Reason:
        _, chain, cause, aside = blocker
        limit = None if isinstance(cause, str) else cause
        said = cause if isinstance(cause, str) else limit.reason if limit else ""
        if below := [at for at, link in enumerate(chain) if link.dependent.slot == slot]:
            links = list(chain[below[0] :])
        elif said and limit and limit.slot == slot:
            links = []
        else:
            # A dependent caps the crate. If that dependent is capped in turn, show the top of that
            # chain of caps too.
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
        deciding_line = lines[-1] if below else lines[0]
        return Reason(lines, self._cause_of(last) if last else deciding_line, risk, is_ours)

    def _cause_of(self, risk: Risk) -> str:
        compiler = self._run.releases.compilers.of(self.workspace)
        if risk.kind == "rust-version" and compiler:
            return f"they need a newer Rust than {compiler.stated_by} {compiler.version}"
        return "they wait for their minimum age" if risk.kind == "young" else str(risk)

    def way_out(self, slot: Slot, advisories: Sequence[Advisory]) -> str:
        """Returns advice on the commands that would clear the pin's advisories."""
        choices, why = self.choices, f"{command('why', slot.name)} shows what needs it"
        if not choices.has_rows:
            return why
        later = [v for v in choices.rows(slot).versions if v > self.pins[slot].version]
        patched = [advisory for advisory in advisories if not all(map(advisory.affects, later))]
        # Where a dependent could drop the crate, even an advisory with no patch has a way out.
        for cleared in filter(None, dict.fromkeys([tuple(advisories), tuple(patched)])):
            if repins := self._repin_commands(
                [choices.without(slot, advisory) for advisory in cleared]
            ):
                return f"a manifest must change: {some_of(repins, len(repins))}"
        if back := self._safe_downgrade(slot, advisories):
            bump = command("bump", f"{slot.name}@{back}")
            return f"{bump} goes back to before the fault, and may break the build"
        return why

    def _safe_downgrade(self, slot: Slot, advisories: Sequence[Advisory]) -> Version | None:
        choices = self.choices
        lower = filter(None, map(choices.rows(slot).get, choices.below_floor(slot)))
        safe = (r for r in lower if not any(advisory.affects(r.version) for advisory in advisories))
        nearest = next((release for release in safe if not choices.against(release)), None)
        if nearest is None:
            return None
        back = exactly(Rank.TARGET, slot, nearest.version)
        return None if blocker_of(self._walk, back, (), [choices.floor(slot)]) else nearest.version

    def _repin_commands(self, limits: list[Limit]) -> list[str]:
        """Returns the `guards repin` commands that would let the lock meet the limits.

        There are none unless every blocker starts at one of our own requirements, and another
        release of that dependency avoids it.
        """
        walk = self._walk.under(limits, ())

        def is_usable(release: Release | None, features: frozenset[str]) -> bool:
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
            found = next((v for v in candidates if is_usable(rows.get(v), needs.features)), None)
            if found is None:
                return []
            moved = f"{needs.name}@{lowest.range.removesuffix('.x')}"
            repins.add(command("repin", moved, "--version", found.text.partition("+")[0]))
        return sorted(repins)


def what_is_left(
    run: FixRun, solver: Solver, more: Callable[[list[_Locks]], Iterable[Note]] = lambda _: ()
) -> list[Note]:
    """Returns notes on missed targets, on what `more` finds, and on failed locks.

    Call it after `Solver.repeat`.
    """
    failures = unresolved(solver.failed.values())
    if not solver.has_converged:
        message = f"the locks were still changing after {count(MAX_ROUNDS, 'round')}"
        return [*failures, Note("no-rest", message, help="`guards lock-parity` shows what is left")]
    while True:
        groups = [
            [
                Reasons(group, plan, solver.conflicts.get(plan.workspace.folder, ""))
                for plan in group.plans
                if plan.choices.lock.role != "watch"
            ]
            for group in solver.groups
        ]
        missed = (each for locks in groups for each in _missed_targets(run, locks))
        notes = [*_blocked(missed), *more(groups)]
        if not run.releases.index.fetch_what_was_read():
            return [*notes, *failures]


def unresolved(
    failed: Iterable[tuple[Workspace, Answer]], outcome: str = "left as it was"
) -> Iterator[Note]:
    """Yields one note for each distinct failure, with all the workspaces that had it."""
    alike: dict[str | Risk, list[Workspace]] = {}
    for workspace, answer in failed:
        alike.setdefault(answer.refusal or answer.error, []).append(workspace)
    for cause, workspaces in alike.items():
        locks = tuple(workspace.lock_path for workspace in workspaces)
        if isinstance(cause, Risk):
            message = f"{cause}, and no other release will do: left as it was"
            advice = f"change the manifests; {_FORCE}"
            yield Note("refused", message, locks, (f"in {in_locks(locks)}",), advice)
            continue
        names = some_of(map(str, workspaces), _MAX_NAMES)
        names = f"{count(len(locks), 'workspace')} ({names})" if locks[1:] else names
        message = f"cargo cannot resolve {names}: {outcome}"
        yield Note("unresolved", message, locks, error_lines(cause), advice_on(cause))


def _missed_targets(run: FixRun, locks: _Locks) -> Iterator[tuple[Stay, str]]:
    for reasons in locks:
        lock, group = reasons.lock, reasons.group
        targets = {**_newly_drifting(run, reasons), **lock.targets}
        targets |= {slot: Target(node) for slot, node in group.raised.items()}
        for slot, target in targets.items():
            own, wanted = reasons.pins.get(slot), target.node.version
            if not own or wanted.is_same_release(own.version) or reasons.choices.is_excused(slot):
                continue
            is_met = own.version > wanted and (slot in lock.newest or slot not in lock.targets)
            is_still_affected = slot in lock.advisories and not lock.newest
            if not (is_met or is_still_affected):
                stay = Stay(slot.name, own.version, wanted, reasons.for_target(target))
                yield stay, reasons.workspace.lock_path


def _newly_drifting(run: FixRun, reasons: Reasons) -> dict[Slot, Target]:
    """Targets the group's highest pin of each crate that the fix itself has made drift."""
    first, goal = run.transaction.first_model.locks_by_path, reasons.group.goal
    held = goal.in_use.held
    split = [s for s in reasons.pins if s not in reasons.lock.targets and held.get(s, ())[1:]]
    paths = [lock.workspace.lock_path for lock in goal.locks] if split else []
    before = [first[path] for path in paths if path in first]
    return {
        slot: Target(held[slot][-1])
        for slot in split
        if len({p.version for lock in before for p in lock.named(slot.name) if p.slot == slot}) < 2
    }


def _by_cause(found: Iterable[tuple[Stay, str]]) -> Iterator[tuple[list[Stay], tuple[str, ...]]]:
    """Yields the pins for one note, with their locks. Many pins with one cause share a note."""
    locks: dict[Stay, dict[str, None]] = {}
    for stay, path in found:
        locks.setdefault(stay, {})[path] = None
    alike: dict[tuple[str, tuple[str, ...]], list[Stay]] = {}
    for stay in sorted(locks, key=lambda stay: stay[:3]):
        alike.setdefault((stay.reason.cause, tuple(locks[stay])), []).append(stay)
    for (_, paths), stays in alike.items():
        if len(stays) >= _FEWEST_TOGETHER:
            yield stays, paths
        else:
            yield from (([stay], paths) for stay in stays)


def _blocked(found: Iterable[tuple[Stay, str]], *, is_drift: bool = True) -> Iterator[Note]:
    """Only drift is an error of the check, so only there can an [[allow]] be advised."""
    for stays, paths in _by_cause(found):
        first, names = stays[0], tuple(stay.name for stay in stays)
        message, details = f"{first}, in {in_locks(paths)}", first.reason.lines
        if stays[1:]:
            message = f"{count(len(stays), 'pin')} stay in {in_locks(paths)}: {first.reason.cause}"
            details = tuple(f"{stay}: {some_of(stay.reason.lines)}" for stay in stays)
        # Take the advice from a pin that has a specific remedy, if there is one.
        telling = max(
            stays, key=lambda stay: (stay.reason.is_our_requirement, bool(stay.reason.risk))
        )
        yield Note("blocked", message, paths, details, _advice(telling, is_drift), names)


def _advice(stay: Stay, is_drift: bool) -> str:
    name, held, wanted, (_, _, risk, is_our_requirement) = stay
    bump = command("bump", f"{name}@{held}")
    if risk and risk.kind == "build":
        return "`--no-build` takes it all the same"
    if risk and risk.kind == "rust-version":
        return f"raise that Rust version, or {_ALLOW if is_drift else _FORCE}"
    if risk and risk.kind in HARMFUL and risk.crate == name and held < wanted:
        return f"{bump} takes any lock that is ahead back; {_FORCE}"
    if risk:
        return _FORCE
    if is_our_requirement:
        move = command("repin", name, "--version", wanted.text.partition("+")[0])
        return f"change that requirement and run this again, or run {move}"
    if held > wanted:
        return f"{bump} moves the other locks up; {_ALLOW}"
    insist = f"{command('bump', f'{name}@{wanted}')} tries it even if other pins must go down"
    return f"{command('why', name)} shows what depends on it; {_ALLOW if is_drift else insist}"


def held_back(run: FixRun, groups: list[_Locks], named: Collection[str]) -> Iterator[Note]:
    """Yields notes on the bumped pins that end below their newest release.

    A pin that did not move at all is a failure if the release filter stopped it, or if the user
    named it and no lock can move it. For a crate that was not named, waiting for the minimum age is
    only a remark.
    """
    failures, remarks = [], []
    for own, newest, cause, holders in (
        each for locks in groups for each in _below_newest(run, locks)
    ):
        reason, workspace = cause.for_target(Target(newest.node)), cause.workspace
        before = run.transaction.first_model.locks_by_path[workspace.lock_path].named(own.name)
        if reason.risk:
            is_failure = own.name in named or reason.risk.kind != "young"
        else:
            is_failure = own.name in named and not any(
                r.can_rise(own.slot) for r in holders if r is not cause
            )
        stay = Stay(own.name, own.version, newest.version, reason)
        if is_failure and any(package.version == own.version for package in before):
            failures.append((stay, workspace.lock_path))
        else:
            remarks.append((stay, workspace.folder or "the root"))
    yield from _blocked(failures, is_drift=False)
    for stays, folders in _by_cause(remarks):
        (name, held, wanted, reason), where = stays[0], some_of(folders)
        message = f"{name} stops at {held}, not {wanted}: in {where}, {some_of(reason.lines)}"
        if stays[1:]:
            pins = some_of((f"{stay.name} {stay.held}" for stay in stays), _MAX_NAMES)
            message = f"{pins} stop short of their newest releases: in {where}, {reason.cause}"
        yield Note("remark", message)


def _below_newest(run: FixRun, locks: _Locks) -> Iterator[tuple[Node, Release, Reasons, _Locks]]:
    """Yields (pin, newest release, the lock that holds it back, all locks with that pin)."""
    holders: dict[Slot, _Locks] = {}
    for reasons in locks:
        held = reasons.group.goal.in_use.held
        for slot, own in reasons.pins.items():
            if slot in reasons.lock.newest and own.version == held[slot][-1].version:
                holders.setdefault(slot, []).append(reasons)
    for slot, among in holders.items():
        own, ceiling = among[0].pins[slot], among[0].group.ceilings.get(slot)
        if newest := newest_release(run, among[0].workspace, own):
            causes = (r for r in among if ceiling and r.workspace is ceiling.workspace)
            yield own, newest, next(causes, among[0]), among


def newest_release(run: FixRun, workspace: Workspace, pin: Node) -> Release | None:
    """Returns the newest unyanked, semver-compatible release above the pin, ignoring the filter."""
    rows = run.releases.index.rows(workspace, pin)
    for version in reversed(rows.by_range.get(pin.slot.range, [])):
        if version <= pin.version:
            break
        is_alike = not version.is_pre_release or version[:3] == pin.version[:3]
        if is_alike and (release := rows.get(version)) and not release.is_yanked:
            return release
    return None


def still_affected(groups: list[_Locks]) -> Iterator[Note]:
    """Yields one note for each pin that still has advisories, however many it has."""
    locks: dict[tuple[str, bool, tuple[str, ...], str], list[str]] = {}
    for reasons in (each for group in groups for each in group):
        for slot, advisories in reasons.lock.advisories.items():
            own, ids = reasons.pins[slot], [advisory.id for advisory in advisories]
            keeps = f"{own.name} {own.version} keeps {some_of(ids, _MAX_NAMES)}"
            causes = (line for each in advisories for line in reasons.for_advisory(own, each))
            is_error = any(advisory.kind == "vulnerable" for advisory in advisories)
            key = keeps, is_error, tuple(dict.fromkeys(causes)), reasons.way_out(slot, advisories)
            locks.setdefault(key, []).append(reasons.workspace.lock_path)
    for (keeps, is_error, details, advice), paths in sorted(locks.items()):
        note = Note(
            "still-affected", f"{keeps} in {in_locks(paths)}", tuple(paths), details, advice
        )
        yield note if is_error else note.as_warning()


def dead_end_in_words(blocker: Blocker) -> tuple[str, ...]:
    cause = blocker.cause if isinstance(blocker.cause, str) else blocker.cause.reason
    return (*map(_requires, blocker.chain[1:][-2:]), *filter(None, [cause]))


def _plain_reason(*lines: str) -> Reason:
    return Reason(lines, lines[0])


def _is_a_cap(link: Link) -> bool:
    """Whether the requirement has an explicit upper bound, as `=1.2.3`, `<1.5` and `~1.2` do."""
    operators = {each.operator for each in link.dependency.requirement.comparators}
    return not operators.isdisjoint(("=", "<", "<=", "~"))


def _requires(link: Link) -> str:
    dependent, needs = link
    what = f"requires {needs.name} {needs.requirement}"
    if at := needs.place and needs.place.location():
        return f"{dependent.name} {what} ({at.path}:{at.line})"
    return f"{dependent.name} {dependent.version} {what}"
