"""Moving each group to the newest releases that pass the filter and that all its locks can take.

First, cargo says what each lock would take on its own, and the group takes the lowest of that.
Then each release that is newer still gets a try, which either takes it or shows what is in its way.
"""

from collections.abc import Collection, Iterator, Mapping

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult
from guards.fix_result.done import HeldBack, WouldLeaveRange
from guards.fix_result.left import Blocked
from guards.locks.blockers import explain_misses
from guards.locks.group_targets import group_targets
from guards.locks.group_update import Fall, Floor, UpdatePlan
from guards.locks.job import Settled
from guards.locks.lock_update import LockUpdate
from guards.locks.offers import offer
from guards.locks.targets import newest_for_all
from guards.policy.lock_groups import DRIFT, LockGroup

# For each slot, what each workspace would take there, by folder.
_Offered = Mapping[Slot, Mapping[str, Node]]


def move_to_newest(
    run: FixRun, update: LockUpdate, wanted: Mapping[Workspace, set[Slot]], named: Collection[str]
) -> FixResult:
    every_slot = {slot for slots in wanted.values() for slot in slots}
    answers = update.scheduler.run({w: offer(run, w, slots) for w, slots in wanted.items()})
    offers: dict[str, Settled] = {}
    abandoned: dict[str, set[Slot]] = {}
    for workspace, answer in answers.items():
        if answer.error:
            update.give_up_on(workspace, answer.error)
            continue
        offers[workspace.folder] = Settled(answer.resolution, answer.written)
        old = resolution_of(run.model.live_locks[workspace])
        abandoned[workspace.folder] = set(_abandoned(old, answer.resolution))
    usable = {folder: offers[folder] for folder in offers if not abandoned[folder]}

    offered = [_offered(run, group, offers) for group in update.groups()]
    for group, among in zip(update.groups(), offered, strict=True):
        update.apply(group, _lowest_offers(run, group, among, every_slot)._replace(offers=usable))
    falls: list[dict[Slot, Fall]] = []
    for group, among in zip(update.groups(), offered, strict=True):
        falls.append(update.apply(group, _newer_still(run, update, group, among, every_slot)).falls)
    # Of two upgrades that exclude each other, each may have lost in another lock.
    for number, slot in [(n, slot) for n, fallen in enumerate(falls) for slot in _rivals(fallen)]:
        group = list(update.groups())[number]
        plan = _newer_still(run, update, group, offered[number], {slot})
        falls[number] |= update.apply(group, plan).falls
    # A lock that could not reach the group's highest pin may reach the one that is highest now.
    for group in update.groups():
        targets = group_targets(run, group)
        highest = [
            pins[-1] for slot, pins in targets.in_use.items() if pins[1:] and slot in every_slot
        ]
        update.apply(
            group, UpdatePlan(targets.preferring(highest), frozenset(n.slot for n in highest))
        )
    result = FixResult()
    for group, fallen in zip(update.groups(), falls, strict=True):
        result.add(*_held_back(run, update, group, _offered(run, group, usable), fallen, named))
    unknown = {
        f"{slot.name} {slot.range}"
        for workspace, lock in run.model.live_locks.items()
        for slot in abandoned.get(workspace.folder, set()) & every_slot
        if (node := resolution_of(lock).nodes.get(slot))
        if not run.releases.index.release(workspace, node)
    }
    return result.add(WouldLeaveRange(sorted(unknown))) if unknown else result


def _rivals(falls: Mapping[Slot, Fall]) -> list[Slot]:
    """Those that fell for no known reason, or because of another that fell too."""
    names = {slot.name for slot, fall in falls.items() if not fall.is_foreseen}
    return [
        slot
        for slot, (_, _, objection, is_foreseen) in sorted(
            falls.items(), key=lambda fall: str(fall[0])
        )
        if not is_foreseen and len(names) > 1
        if not objection
        or not names.isdisjoint([objection.crate, *(d.dependent for d in objection.demands)])
    ]


def _abandoned(old: Resolution, new: Resolution) -> Iterator[Slot]:
    """What a dependent gave up for a namesake, as a wide requirement or a [patch] lets it."""
    for slot in old.nodes.keys() & new.nodes.keys():
        before, after = old.nodes[slot], new.nodes[slot]
        if before.version == after.version:
            gained = {need.name for need in after.needs - before.needs}
            yield from (need for need in before.needs - after.needs if need.name in gained)


def _offered(run: FixRun, group: LockGroup, offers: Mapping[str, Settled]) -> _Offered:
    offered: dict[Slot, dict[str, Node]] = {}
    for workspace in (w for w in group.workspaces if w.folder in offers):
        for slot, node in offers[workspace.folder].resolution.nodes.items():
            if node.is_registry and not run.config.is_allowed(
                DRIFT, slot.name, workspace.lock_path
            ):
                offered.setdefault(slot, {})[workspace.folder] = node
    return offered


def _lowest_offers(
    run: FixRun, group: LockGroup, offered: _Offered, slots: set[Slot]
) -> UpdatePlan:
    targets = group_targets(run, group)
    chosen = []
    floors = {}
    for slot, by_folder in offered.items():
        held = targets.in_use.get(slot, [])
        if slot in slots or not held:
            chosen.append(newest_for_all(by_folder.values(), held))
        if slot in slots and held:
            # A lock that cannot even reach the group's highest pin holds nobody back.
            voters = (
                workspace.folder
                for workspace in group.workspaces
                if workspace.folder in by_folder
                and by_folder[workspace.folder].version >= held[-1].version
                and not run.releases.refusal(workspace, held[-1])
            )
            floors[slot] = Floor(held[-1], frozenset(voters))
    moving = frozenset(node.slot for node in chosen)
    return UpdatePlan(targets.preferring(chosen), moving, may_fall=floors)


def _newer_still(
    run: FixRun, update: LockUpdate, group: LockGroup, offered: _Offered, slots: set[Slot]
) -> UpdatePlan:
    targets = group_targets(run, group)
    holders: dict[tuple[Slot, object], list[Workspace]] = {}
    for workspace in (w for w in group.workspaces if w.folder not in update.failed):
        lock = run.model.live_locks.get(workspace)
        for package in lock.packages if lock else ():
            is_open = package.slot in slots and not package.replace
            if is_open and not run.config.is_allowed(DRIFT, package.name, workspace.lock_path):
                holders.setdefault((package.slot, package.version), []).append(workspace)
    chosen = []
    floors = {}
    for slot, (*_, highest) in targets.in_use.items():
        if voters := holders.get((slot, highest.version)):
            known = *offered.get(slot, {}).values(), targets.newest_published(voters[0], highest)
            newest = max(known, key=lambda node: node.version)
            if newest.version > highest.version:
                chosen.append(newest)
                floors[slot] = Floor(highest, frozenset(voter.folder for voter in voters))
    only_in = {slot: floor.voters for slot, floor in floors.items()}
    return UpdatePlan(
        targets.preferring(chosen),
        frozenset(floors),
        may_fall=floors,
        only_in=only_in,
        is_upward=True,
    )


def _held_back(
    run: FixRun,
    update: LockUpdate,
    group: LockGroup,
    offered: _Offered,
    falls: Mapping[Slot, Fall],
    named: Collection[str],
) -> Iterator[HeldBack | Blocked]:
    """A pin that stays is a failure if the filter keeps it, or it was named and none can move."""
    by_folder = {w.folder: w for w in group.workspaces if w.folder not in update.failed}
    for slot, (newest, workspace, objection, _) in sorted(falls.items(), key=lambda f: str(f[0])):
        now = by_folder.get(workspace.folder)
        held = now and resolution_of(run.model.live_locks[now]).nodes.get(slot)
        if not now or not held or held.version == newest.version:
            continue
        (blocked,) = explain_misses(
            update.scheduler, run.releases.index, {now: {newest: objection}}
        )
        has_moved = all(
            p.version != held.version for p in update.before[now.lock_path].named(slot.name)
        )
        # An offer that pushes out a [patch] is none.
        could_move = blocked.objection.kind != "source" and any(
            node.version > held.version for node in offered.get(slot, {}).values()
        )
        if not has_moved and (blocked.objection.risk or (slot.name in named and not could_move)):
            yield blocked
        else:
            yield HeldBack(slot.name, held.version, newest.version, str(now), blocked.objection)
