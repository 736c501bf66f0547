"""What the solver left, and why. Each reason is found in the index rows, for the lock as it ends."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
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
from guards.solve.choices import Choices, Limit, Rank, at_least, exactly, target_limit
from guards.solve.dependencies import Link
from guards.solve.forecast import blocker_of
from guards.solve.goal import LockGoal, Target
from guards.solve.solver import MOST_ROUNDS, Group, Plan, Solver, has_rows
from guards.solve.walk import Blocker, Walk
from guards.toolchain.cargo_errors import advice_on, error_lines
from guards.words import count, in_locks, some_of

_MOST_WORKSPACES = 8
_FORCE = "`--force` takes it all the same"
_ALLOW = "an [[allow]] entry accepts the difference"


class Reason(NamedTuple):
    lines: tuple[str, ...]
    risk: Risk | None = None
    # Whether a requirement in the repository's own manifests is in the way of the crate itself.
    is_our_requirement: bool = False


def unresolved(
    failed: Iterable[tuple[Workspace, Answer]], outcome: str = "left as it was"
) -> Iterator[Note]:
    """One for each distinct failure."""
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
        names = some_of(map(str, workspaces), _MOST_WORKSPACES)
        names = f"{count(len(locks), 'workspace')} ({names})" if locks[1:] else names
        message = f"cargo cannot resolve {names}: {outcome}"
        yield Note("unresolved", message, locks, error_lines(cause), advice_on(cause))


def what_is_left(
    run: FixRun, solver: Solver, *more: "Callable[[GroupReasons], Iterable[Note]]"
) -> list[Note]:
    """The failures and the missed targets of `Solver.repeat`, and what `more` finds."""
    notes = list(unresolved(solver.failed.values()))
    if not solver.has_converged:
        message = f"the locks were still changing after {count(MOST_ROUNDS, 'round')}"
        return [*notes, Note("no-rest", message, help="`guards lock-parity` shows what is left")]
    while True:
        groups = [GroupReasons(run, solver, group) for group in solver.groups]
        found = [
            note
            for group in groups
            for step in (GroupReasons.blocked, *more)
            for note in step(group)
        ]
        if not run.releases.index.fetch_what_was_read():
            return [*_merged(found), *notes]


def _merged(notes: list[Note]) -> Iterator[Note]:
    """Notes that differ only in their locks are one, with those locks in place of `{locks}`."""
    locks: dict[Note, list[str]] = {}
    for note in notes:
        locks.setdefault(note._replace(paths=()), []).extend(note.paths)
    for note, listed in sorted(locks.items(), key=lambda each: each[0].message):
        paths = tuple(dict.fromkeys(listed))
        message = note.message.replace("{locks}", in_locks(paths), 1) if paths else note.message
        yield note._replace(message=message, paths=paths)


class GroupReasons:
    def __init__(self, run: FixRun, solver: Solver, group: Group) -> None:
        self._run = run
        self._solver = solver
        self._group = group
        self._goal = group.goal
        self._written = [
            (plan.choices.lock, self._as_it_ends(plan))
            for plan in group.plans
            if plan.choices.lock.role != "watch"
        ]

        self._walk = cache(Walk)

    def _as_it_ends(self, plan: Plan) -> Choices:
        """Each pin comes first in these, so that what is in the way shows on the lock's own graph."""
        lock = plan.choices.lock
        start = plan.answer.resolution if plan.answer else lock.start
        targets = {slot: Target(start.nodes[slot]) for slot in lock.targets.keys() & start.nodes}
        at_rest = LockGoal(lock.workspace, start, targets=targets)
        return Choices(self._run, self._goal._replace(bumps_all=False), at_rest)

    def blocked(self) -> Iterator[Note]:
        """The pins that stay off their targets, or behind a version that the fix has brought in."""
        risen = self._risen()
        for lock, choices in self._written:
            for slot, own in choices.own.items():
                target = self._wanted(lock, slot, risen)
                if not target or target.node.version.is_same_release(own.version):
                    continue
                is_above = own.version > target.node.version
                is_met = is_above and (slot in lock.newest or slot not in lock.targets)
                is_told = slot in lock.advisories and not lock.newest
                if not (is_met or is_told or choices.is_excused(slot)):
                    limit = target_limit(
                        target._replace(rule="exactly")
                        if is_above and target.rule == "at-least"
                        else target
                    )
                    reason = self._why(choices, limit, target.node)
                    yield _blocked(lock.workspace, own, target.node.version, reason)

    def _wanted(self, lock: LockGoal, slot: Slot, risen: dict[Slot, Node]) -> Target | None:
        if raised := self._group.raised.get(slot):
            return Target(raised)
        return lock.targets.get(slot) or (Target(risen[slot]) if slot in risen else None)

    def _risen(self) -> dict[Slot, Node]:
        """The group's highest pins, where no lock of it had them before."""
        first = self._run.transaction.first_model.locks_by_path
        before = (first.get(plan.workspace.lock_path) for plan in self._group.plans)
        had = {(p.slot, p.version) for lock in before if lock for p in lock.packages}
        highest = (nodes[-1] for nodes in self._goal.in_use.held.values() if nodes[1:])
        return {node.slot: node for node in highest if (node.slot, node.version) not in had}

    def _why(self, choices: Choices, limit: Limit, wanted: Node | None = None) -> Reason:
        slot = limit.slot
        is_filtered = wanted and limit.rank < Rank.FILTER
        if (
            risk := wanted
            and is_filtered
            and self._run.releases.refusal(choices.lock.workspace, wanted)
        ):
            return Reason((str(risk),), risk)
        if not has_rows(choices):
            return Reason((f"cargo did not take it, and no index here lists {slot.name}",))
        is_lower = wanted and wanted.version < choices.own[slot].version
        lifted = [choices.floor(slot)] if is_lower else []
        blocker = blocker_of(self._walk(choices), limit, (), lifted)
        if ceilings := [] if blocker else self._group.limits(choices):
            blocker = blocker_of(self._walk(choices), limit, ceilings, lifted)
        if blocker:
            return _reason(blocker, limit.slot)
        conflict = self._solver.conflicts.get(choices.lock.workspace.folder)
        unseen = "cargo did not take it, for a `links` key or a git package's requirement"
        return Reason(error_lines(conflict) if conflict else (unseen,))

    def held_back(self, named: Collection[str]) -> Iterator[Note]:
        """The bumped pins that end below their newest release."""
        holders: dict[Slot, list[Choices]] = {}
        for lock, choices in self._written:
            for slot in choices.own.keys() & lock.newest:
                if choices.own[slot].version == self._goal.in_use.held[slot][-1].version:
                    holders.setdefault(slot, []).append(choices)
        for slot, among in holders.items():
            own = among[0].own[slot]
            newest = newest_release(self._run, among[0].lock.workspace, own)
            if not newest:
                continue
            ceiling = self._group.ceilings.get(slot)
            is_cause = (c for c in among if ceiling and c.lock.workspace is ceiling.workspace)
            choices = next(is_cause, among[0])
            yield self._held_back(choices, own, newest, among, is_named=slot.name in named)

    def _held_back(
        self, choices: Choices, own: Node, newest: Release, among: list[Choices], *, is_named: bool
    ) -> Note:
        """It is a failure if the filter keeps the pin where it was, or if no lock can move it."""
        workspace, limit = choices.lock.workspace, at_least(Rank.TARGET, own.slot, newest.version)
        reason = self._why(choices, limit, newest.node)
        before = self._run.transaction.first_model.locks_by_path[workspace.lock_path]
        has_stayed = any(package.version == own.version for package in before.named(own.name))
        if reason.risk:
            is_failure = is_named or reason.risk.kind != "young"
        else:
            higher = Limit(
                Rank.TARGET, own.slot, lambda r: r.slot != own.slot or r.version > own.version
            )
            is_failure = is_named and all(
                not has_rows(c) or blocker_of(self._walk(c), higher) for c in among
            )
        if has_stayed and is_failure:
            return _blocked(workspace, own, newest.version, reason)
        stop = f"{own.name} stops at {own.version}, not {newest.version}"
        return Note("remark", f"{stop}: in {workspace}, {some_of(reason.lines)}")

    def still_affected(self) -> Iterator[Note]:
        for lock, choices in self._written:
            for slot, advisories in lock.advisories.items():
                advice = _way_out(self._walk(choices), slot, advisories)
                for advisory in advisories:
                    yield self._still_affected(choices, choices.own[slot], advisory, advice)

    def _still_affected(self, choices: Choices, own: Node, advisory: Advisory, advice: str) -> Note:
        name, rows = own.name, self._run.releases.index.rows(choices.lock.workspace, own)
        safe = [v for v in rows.versions if v > own.version and not advisory.affects(v)]
        lines: tuple[str, ...] = ()
        if advisory.patched and not rows.versions:
            lines = (f"no index here lists {name}; `guards bump {name}@VERSION` names a release",)
        elif not safe:
            lines = ("no release is patched",)
        elif not any(version.range == own.slot.range for version in safe):
            lines = (f"no later {name} {own.slot.range} is safe",)
        details = lines or self._why(choices, choices.without(own.slot, advisory)).lines
        message = f"{name} {own.version} keeps {advisory.id} in {{locks}}"
        note = Note("still-affected", message, (choices.lock.workspace.lock_path,), details, advice)
        return note if advisory.kind == "vulnerable" else note.as_warning()


def newest_release(run: FixRun, workspace: Workspace, pin: Node) -> Release | None:
    """Of its range and above it, whether the filter passes it or not, unless it is yanked."""
    rows = run.releases.index.rows(workspace, pin)
    for version in reversed(rows.by_range.get(pin.slot.range, [])):
        if version <= pin.version:
            break
        is_alike = not version.is_pre_release or version[:3] == pin.version[:3]
        if is_alike and (release := rows.get(version)) and not release.is_yanked:
            return release
    return None


def _reason(blocker: Blocker, slot: Slot) -> Reason:
    _, chain, cause, aside = blocker
    said = cause if isinstance(cause, str) else cause.reason if cause.rank > Rank.GUESS else ""
    below = [at for at, link in enumerate(chain) if link.dependent.slot == slot]
    if below:
        links = list(chain[below[0] :])
    elif said and isinstance(cause, Limit) and cause.slot == slot:
        links = []
    else:
        # A dependent keeps the crate where it is, and is kept where it is by the first of these.
        caps = list(takewhile(_is_a_cap, reversed(chain[:-1])))
        links = [*caps[-1:], chain[-1]]
    links = [link for link in links if not link.dependent.is_git]
    is_ours = any(link.place and link.dependency.name == slot.name for link in links)
    lines = (*map(_requires, links), *filter(None, [said or aside]))
    risk = None if isinstance(cause, str) else cause.risk
    unread = f"{chain[-1].dependent.name} needs {slot.name} {slot.range}"
    return Reason(lines or (unread,), risk, is_ours)


def _is_a_cap(link: Link) -> bool:
    return any(
        each.operator in ("=", "<", "<=", "~") for each in link.dependency.requirement.comparators
    )


def _requires(link: Link) -> str:
    dependent, needs, place = link
    what = f"requires {needs.name} {needs.requirement}"
    if at := place and place.location():
        return f"{dependent.name} {what} ({at.path}:{at.line})"
    return f"{dependent.name} {dependent.version} {what}"


def _blocked(workspace: Workspace, own: Node, wanted: Version, reason: Reason) -> Note:
    name, risk = own.name, reason.risk
    if risk and risk.kind == "rust-version":
        advice = f"raise that Rust version, or {_ALLOW}"
    elif risk and risk.kind in HARMFUL and risk.crate == name and own.version < wanted:
        advice = f"`guards bump {name}@{own.version}` takes any lock that is ahead back; {_FORCE}"
    elif risk:
        advice = _FORCE
    elif reason.is_our_requirement:
        move = f"guards repin {name} --version {wanted}"
        advice = f"change that requirement and run this again, or run `{move}`"
    elif own.version > wanted:
        advice = f"`guards bump {name}@{own.version}` moves the other locks up; {_ALLOW}"
    else:
        advice = f"`guards why {name}` shows what depends on it; {_ALLOW}"
    message = f"{name} stays at {own.version}, not {wanted}, in {{locks}}"
    return Note("blocked", message, (workspace.lock_path,), reason.lines, advice, name)


def _way_out(walk: Walk, slot: Slot, advisories: Sequence[Advisory]) -> str:
    """The commands that a person can run to be rid of all of the pin's advisories."""
    choices = walk.choices
    own, why = choices.own[slot], f"`guards why {slot.name}` shows what needs it"
    if not has_rows(choices):
        return why
    versions = choices.rows(slot).versions
    # Where a dependent could drop the crate, even one with no patch has a way out.
    patched = [a for a in advisories if not all(a.affects(v) for v in versions if v > own.version)]
    for cleared in (advisories, patched) if 0 < len(patched) < len(advisories) else (advisories,):
        if repins := _repins(walk, [choices.without(slot, advisory) for advisory in cleared]):
            return f"a manifest must change: {some_of(repins, len(repins))}"
    lower = (choices.rows(slot).get(version) for version in choices.below_floor(slot))
    for release in filter(None, lower):
        is_safe = not any(advisory.affects(release.version) for advisory in advisories)
        if is_safe and not choices.against(release):
            back = exactly(Rank.TARGET, slot, release.version)
            if not blocker_of(walk, back, lifted=[choices.floor(slot)]):
                command = f"guards bump {slot.name}@{release.version}"
                return f"`{command}` goes back to before the fault, and may break the build"
            break
    return why


def _repins(walk: Walk, limits: list[Limit]) -> list[str]:
    """Empty unless each requirement in the way is one of ours, and a later release gets past it."""
    choices = walk.under(limits, ()).choices

    def is_a_way(release: Release | None, features: frozenset[str]) -> bool:
        if release is None or release.version.is_pre_release:
            return False
        limit = walk.limit_on(release)
        is_open = limit is None or limit.is_age
        return is_open and not walk.blocker_of(release, features)

    repins = set()
    for blocker in walk.blockers():
        _, needs, place = blocker.chain[0]
        lowest = needs.requirement.lower_bound
        if not (place and lowest):
            return []
        slot = Slot(needs.name, lowest.range, needs.origin.source)
        rows = choices.rows(slot)
        later = (v for v in rows.versions if v.range != slot.range and v > lowest)
        candidates = (*choices.in_order(slot), *later)
        found = next((v for v in candidates if is_a_way(rows.get(v), needs.features)), None)
        if found is None:
            return []
        repins.add(
            f"`guards repin {needs.name}@{lowest.range.removesuffix('.x')} --version {found.text.partition('+')[0]}`"
        )
    return sorted(repins)
