"""`guards bump`: newer registry pins, with each group left aligned."""

from collections.abc import Collection, Iterator, Sequence

from guards.cargo.lock import Slot
from guards.cargo.resolution import node_of
from guards.cargo.workspace import Workspace
from guards.commands.bump_request import read_requests
from guards.commands.lock_state import unread_files, were_stale
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult, Left, Note
from guards.fix_result.done import Bumped, LocksNotSeen, Tolerated, WouldLookForReleases
from guards.fix_result.left import AllowedNotBumped, NoLockToBump
from guards.locks.follow_up import follow_up
from guards.locks.group_targets import group_targets, joined_groups
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import LockUpdate
from guards.locks.newest import move_to_newest
from guards.locks.targets import Targets
from guards.policy.lock_groups import DRIFT


def bump(run: FixRun, requests: Sequence[str]) -> FixResult:
    model = run.model
    unseen = LocksNotSeen(_ignored_locks(run))
    if not model.live_locks:
        return unread_files(run).add(unseen, NoLockToBump())
    stated, names = read_requests(model, requests)
    if not run.dry_run:
        run.cargo.require()
    result = unread_files(run)
    update = LockUpdate(run, joined_groups(model, run.config), model.live_locks)
    wanted = _wanted(run, names) if names or not requests else {}
    bumped = {*stated, *(slot for slots in wanted.values() for slot in slots)}
    if wanted and run.dry_run:
        crates = {slot.name for slots in wanted.values() for slot in slots}
        result.add(WouldLookForReleases(len(crates), len(wanted)))
    elif wanted:
        result.add(move_to_newest(run, update, wanted, names))
    for group in update.groups() if stated else ():
        targets = group_targets(run, group).preferring(stated.values())
        plan = UpdatePlan(targets, frozenset(stated), overrules_allow=True, is_stated=True)
        update.apply(group, plan)
    update.repeat(lambda group: follow_up(run, update, group, bumped))
    if names or not requests:
        result.add(*_allowed_to_lag(run, names))

    # A version that no lock of the group could take is no fault.
    missed = update.result(lambda workspace, slot: slot in stated or update.drifts(workspace, slot))
    is_newest = not (stated or result.notes or unseen.locks)
    result.notes[:0] = were_stale(run), Bumped(update.compared, is_newest), unseen
    return result.add(missed)


def _ignored_locks(run: FixRun) -> list[str]:
    model = run.model
    lockless = (w for w in model.workspaces if w.lock_path not in model.lock_paths)
    paths = (w.lock_path for w in lockless if not model.files.exclude.covers(w.lock_path))
    return [path for path in paths if model.files.text(path)]


def _wanted(run: FixRun, names: Collection[str]) -> dict[Workspace, set[Slot]]:
    wanted = {
        workspace: {
            package.slot
            for package in lock.packages
            if package.is_registry
            and (not names or package.name in names)
            and not run.config.is_allowed(DRIFT, package.name, lock.path)
        }
        for workspace, lock in run.model.live_locks.items()
    }
    return {workspace: slots for workspace, slots in wanted.items() if slots}


def _allowed_to_lag(run: FixRun, names: Collection[str]) -> Iterator[Left | Note]:
    """The pins that an [[allow]] kept from a newer release. It fails if they were all there was."""
    targets = Targets(run.releases)
    lagging = [
        (package.name, lock.path)
        for workspace, lock in (run.model.live_locks.items() if run.config.allows else ())
        for package in lock.packages
        if package.is_registry and (not names or package.name in names)
        if run.config.is_allowed(DRIFT, package.name, lock.path)
        if targets.newest_published(workspace, node_of(package, lock)).version > package.version
    ]
    if lagging:
        crates, locks = (tuple(sorted(set(each))) for each in zip(*lagging, strict=True))
        left = AllowedNotBumped(crates, locks)
        yield Tolerated(left) if run.transaction.changes or run.dry_run else left
