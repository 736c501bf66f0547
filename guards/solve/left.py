"""What the solver has left, as notes: one for each cause."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.releases.advisories import HARMFUL
from guards.releases.index_rows import Release
from guards.releases.release_filter import Risk
from guards.solve.calls import Answer
from guards.solve.goal import Target
from guards.solve.reasons import Reason, Reasons
from guards.solve.solver import MOST_ROUNDS, Solver
from guards.toolchain.cargo_errors import advice_on, error_lines
from guards.words import command, count, in_locks, some_of

_MOST_NAMES = 8
# So many pins that stay for one cause are one note.
_FEWEST_TOGETHER = 3
_FORCE = "`--force` takes it all the same"
_ALLOW = "an [[allow]] entry accepts the difference"

# The locks of one group.
_Locks = list[Reasons]


class Stay(NamedTuple):
    """A pin that stays below, or above, the version that it was to take."""

    name: str
    held: Version
    wanted: Version
    reason: Reason

    def __str__(self) -> str:
        return f"{self.name} stays at {self.held}, not {self.wanted}"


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
        names = some_of(map(str, workspaces), _MOST_NAMES)
        names = f"{count(len(locks), 'workspace')} ({names})" if locks[1:] else names
        message = f"cargo cannot resolve {names}: {outcome}"
        yield Note("unresolved", message, locks, error_lines(cause), advice_on(cause))


def what_is_left(
    run: FixRun, solver: Solver, more: Callable[[list[_Locks]], Iterable[Note]] = lambda _: ()
) -> list[Note]:
    """After `Solver.repeat`: the missed targets, what `more` finds, and the failures."""
    failures = unresolved(solver.failed.values())
    if not solver.has_converged:
        message = f"the locks were still changing after {count(MOST_ROUNDS, 'round')}"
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
    """The group's highest pin, for each crate on which its locks agreed before the fix."""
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
    """Each pin with all its locks, and the pins together that have one cause in the same locks."""
    locks: dict[Stay, dict[str, None]] = {}
    for stay, path in found:
        locks.setdefault(stay, {})[path] = None
    alike: dict[tuple[str, tuple[str, ...]], list[Stay]] = {}
    for stay in sorted(locks, key=lambda stay: stay[:3]):
        alike.setdefault((stay.reason.cause, tuple(locks[stay])), []).append(stay)
    for (_, paths), stays in alike.items():
        is_many = len(stays) >= _FEWEST_TOGETHER
        yield from [(stays, paths)] if is_many else (([stay], paths) for stay in stays)


def _blocked(found: Iterable[tuple[Stay, str]]) -> Iterator[Note]:
    for stays, paths in _by_cause(found):
        first, names = stays[0], tuple(stay.name for stay in stays)
        message, details = f"{first}, in {in_locks(paths)}", first.reason.lines
        if stays[1:]:
            message = f"{count(len(stays), 'pin')} stay in {in_locks(paths)}: {first.reason.cause}"
            details = tuple(f"{stay}: {some_of(stay.reason.lines)}" for stay in stays)
        # A reason that has a cure of its own is the best guide.
        telling = max(
            stays, key=lambda stay: (stay.reason.is_our_requirement, bool(stay.reason.risk))
        )
        yield Note("blocked", message, paths, details, _advice(telling), names)


def _advice(stay: Stay) -> str:
    name, held, wanted, (_, _, risk, is_our_requirement) = stay
    bump = command("bump", f"{name}@{held}")
    if risk and risk.kind == "build":
        return "`--no-build` takes it all the same"
    if risk and risk.kind == "rust-version":
        return f"raise that Rust version, or {_ALLOW}"
    if risk and risk.kind in HARMFUL and risk.crate == name and held < wanted:
        return f"{bump} takes any lock that is ahead back; {_FORCE}"
    if risk:
        return _FORCE
    if is_our_requirement:
        move = command("repin", name, "--version", wanted.text.partition("+")[0])
        return f"change that requirement and run this again, or run {move}"
    if held > wanted:
        return f"{bump} moves the other locks up; {_ALLOW}"
    return f"{command('why', name)} shows what depends on it; {_ALLOW}"


def held_back(run: FixRun, groups: list[_Locks], named: Collection[str]) -> Iterator[Note]:
    """The bumped pins that end below their newest release.

    One is a failure if the filter keeps it where it was, or if it is named and no lock can move it.
    """
    failures, remarks = [], []
    for own, newest, cause, holders in (each for locks in groups for each in _behind(run, locks)):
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
    yield from _blocked(failures)
    for stays, folders in _by_cause(remarks):
        (name, held, wanted, reason), where = stays[0], some_of(folders)
        message = f"{name} stops at {held}, not {wanted}: in {where}, {some_of(reason.lines)}"
        if stays[1:]:
            pins = some_of((f"{stay.name} {stay.held}" for stay in stays), _MOST_NAMES)
            message = f"{pins} stop short of their newest releases: in {where}, {reason.cause}"
        yield Note("remark", message)


def _behind(run: FixRun, locks: _Locks) -> Iterator[tuple[Node, Release, Reasons, _Locks]]:
    """Each with the lock that holds the group back, and all the locks that have the pin."""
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
    """Of its range and above it, whether the filter passes it or not, unless it is yanked."""
    rows = run.releases.index.rows(workspace, pin)
    for version in reversed(rows.by_range.get(pin.slot.range, [])):
        if version <= pin.version:
            break
        is_alike = not version.is_pre_release or version[:3] == pin.version[:3]
        if is_alike and (release := rows.get(version)) and not release.is_yanked:
            return release
    return None


def still_affected(groups: list[_Locks]) -> Iterator[Note]:
    """One note for each pin, however many advisories it keeps."""
    locks: dict[tuple[str, bool, tuple[str, ...], str], list[str]] = {}
    for reasons in (each for group in groups for each in group):
        for slot, advisories in reasons.lock.advisories.items():
            own, ids = reasons.pins[slot], [advisory.id for advisory in advisories]
            keeps = f"{own.name} {own.version} keeps {some_of(ids, _MOST_NAMES)}"
            causes = (line for each in advisories for line in reasons.for_advisory(own, each))
            is_error = any(advisory.kind == "vulnerable" for advisory in advisories)
            key = keeps, is_error, tuple(dict.fromkeys(causes)), reasons.way_out(slot, advisories)
            locks.setdefault(key, []).append(reasons.workspace.lock_path)
    for (keeps, is_error, details, advice), paths in sorted(locks.items()):
        note = Note(
            "still-affected", f"{keeps} in {in_locks(paths)}", tuple(paths), details, advice
        )
        yield note if is_error else note.as_warning()
