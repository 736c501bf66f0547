"""`guards bump`: newer registry pins, with each group left aligned."""

from collections.abc import Collection, Iterator, Sequence

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, node_of, resolution_of
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.commands.bump_request import read_requests
from guards.commands.lock_state import unread_files, were_stale
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult, Note
from guards.fix_result.done import Bumped, HeldBack, WouldLeaveRange, WouldLookForReleases
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import LockUpdate
from guards.locks.offers import offer
from guards.locks.targets import Targets, group_targets
from guards.policy.lock_groups import DRIFT, LockGroup, lock_groups


def bump(run: FixRun, requests: Sequence[str]) -> FixResult:
    model = run.model
    stated, names = read_requests(model, requests)
    if not run.dry_run:
        run.cargo.require()
    result = unread_files(run)
    update = LockUpdate(run, _groups_of_all(model, run), model.live_locks)
    wanted = _wanted(run, names) if names or not requests else {}
    bumped = {*stated, *(slot for slots in wanted.values() for slot in slots)}
    if wanted:
        result.add(_refresh(run, update, wanted))
    for group in update.groups() if stated else ():
        targets = group_targets(run, group).preferring(stated.values())
        update.apply(group, UpdatePlan(targets, frozenset(stated), overrules_allow=True))
    update.repeat(lambda group: _follow_up(run, update, group, bumped))

    def matters(workspace: Workspace, slot: Slot) -> bool:
        return slot in stated or _drifts(run.model, update, workspace, slot)

    is_newest = not (stated or result.notes)
    result.notes[:0] = were_stale(run), Bumped(update.compared, is_newest)
    return result.add(update.result(matters))


def _groups_of_all(model: Model, run: FixRun) -> list[LockGroup]:
    """Groups that share a lock, or follow one, move as one. A lock in no group moves alone."""
    owners = {lock.path: workspace for workspace, lock in model.live_locks.items()}
    joined: list[set[Workspace]] = []
    for group in lock_groups(model, run.config):
        linked = {*group.workspaces, *filter(None, [owners.get(group.prefer)])}
        linked.update(*(other for other in joined if other & linked))
        joined = [*(other for other in joined if not other & linked), linked]
    grouped = {workspace for linked in joined for workspace in linked}
    joined += ({workspace} for workspace in model.live_locks if workspace not in grouped)
    return [LockGroup(sorted(linked, key=str)) for linked in joined]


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


def _refresh(run: FixRun, update: LockUpdate, wanted: dict[Workspace, set[Slot]]) -> FixResult:
    model, result = run.model, FixResult()
    every_slot = {slot for slots in wanted.values() for slot in slots}
    if run.dry_run:
        return result.add(WouldLookForReleases(len({s.name for s in every_slot}), len(wanted)))
    answers = update.scheduler.run({w: offer(model, w, slots) for w, slots in wanted.items()})
    offers = {}
    for workspace, answer in answers.items():
        if answer.error:
            update.give_up_on(workspace, answer.error)
        else:
            offers[workspace.folder] = answer.resolution
    for group in update.groups():
        among = {w: offers[w.folder] for w in group.workspaces if w.folder in offers}
        plan, held_back = _newest_for_all(run, group, among, every_slot)
        update.apply(group, plan)
        result.add(*held_back)
    offered = {slot for resolution in offers.values() for slot in resolution.nodes}
    passed_over = {
        f"{slot.name} {slot.range}"
        for workspace, lock in model.live_locks.items()
        if workspace.folder in offers
        for slot in _abandoned(resolution_of(lock), offers[workspace.folder])
        if slot in every_slot and slot not in offered
    }
    return result.add(WouldLeaveRange(sorted(passed_over))) if passed_over else result


def _abandoned(old: Resolution, new: Resolution) -> Iterator[Slot]:
    """What a dependent gave up for a namesake, as a wide requirement or a [patch] lets it."""
    for slot in old.nodes.keys() & new.nodes.keys():
        before, after = old.nodes[slot], new.nodes[slot]
        if before.version == after.version:
            gained = {need.name for need in after.needs - before.needs}
            yield from (need for need in before.needs - after.needs if need.name in gained)


def _newest_for_all(
    run: FixRun, group: LockGroup, offers: dict[Workspace, Resolution], slots: set[Slot]
) -> tuple[UpdatePlan, list[Note]]:
    targets = group_targets(run, group)
    offered: dict[Slot, dict[Version, tuple[Node, Workspace]]] = {}
    for workspace, resolution in offers.items():
        for slot, node in resolution.nodes.items():
            is_open = node.is_registry and (slot in slots or slot not in targets.preferred)
            if is_open and not run.config.is_allowed(DRIFT, slot.name, workspace.lock_path):
                offered.setdefault(slot, {}).setdefault(node.version, (node, workspace))
    chosen = []
    held_back: list[Note] = []
    for slot, by_version in offered.items():
        held = targets.in_use.get(slot, [])
        chosen.append(targets.newest_for_all([node for node, _ in by_version.values()], held))
        version, newest = chosen[-1].version, max(by_version)
        if held and version in by_version and version < newest:
            held_back.append(HeldBack(slot.name, version, newest, str(by_version[version][1])))
    return UpdatePlan(targets.preferring(chosen), frozenset(offered)), held_back


def _follow_up(run: FixRun, update: LockUpdate, group: LockGroup, bumped: set[Slot]) -> UpdatePlan:
    """Aligns the pins that the bumped ones took to a version that the group did not have."""
    now = run.model.locks_by_path
    had: dict[Slot, set[Version]] = {}
    changes: list[tuple[Node, Version | None]] = []
    for path in (w.lock_path for w in group.workspaces if w.lock_path in now):
        old = {package.slot: package.version for package in update.before[path].packages}
        for slot, version in old.items():
            had.setdefault(slot, set()).add(version)
        changes += (
            (node_of(p, now[path]), old.get(p.slot))
            for p in now[path].packages
            if p.is_registry and p.slot not in bumped and p.version != old.get(p.slot)
        )
    novel: dict[Slot, dict[Version, Node]] = {}
    for node, _ in changes:
        if node.version not in had.get(node.slot, ()):
            novel.setdefault(node.slot, {})[node.version] = node
    if not novel:
        return UpdatePlan(Targets(), frozenset())
    # Other locks move down only after one that had to.
    lowered = {node.slot for node, old in changes if old and node.version < old}
    targets = group_targets(run, group)
    chosen = []
    for slot, nodes in novel.items():
        held = [node for node in targets.in_use[slot] if node.version not in nodes]
        chosen.append(targets.newest_for_all(nodes.values(), () if slot in lowered else held))
    slots = frozenset(novel)
    return UpdatePlan(targets.preferring(chosen), slots, slots, frozen=frozenset(bumped))


def _drifts(model: Model, update: LockUpdate, workspace: Workspace, slot: Slot) -> bool:
    """A version that no lock of the group could take is no fault."""
    groups = (group for group in update.groups() if workspace in group.workspaces)
    locks = [lock for group in groups for lock in group.locks(model)]
    return len({p.pin for lock in locks for p in lock.named(slot.name) if p.slot == slot}) > 1
