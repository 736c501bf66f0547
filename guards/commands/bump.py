"""`guards bump`: newer registry pins, with each group left aligned."""

from collections.abc import Collection, Iterator, Sequence

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, node_of, resolution_of
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.commands.bump_request import read_requests
from guards.commands.unreadable import unreadable_problems
from guards.edit.transaction import Draft
from guards.locks.group_update import Aim
from guards.locks.lock_update import Campaign
from guards.locks.movement import locks_by_path
from guards.locks.offers import common_version, offer
from guards.locks.targets import Catalog, group_catalog
from guards.policy.lock_groups import DRIFT, LockGroup, lock_groups
from guards.words import count, some_of


def bump(draft: Draft, requests: Sequence[str]) -> None:
    model = draft.model
    stated, names = read_requests(model, requests)
    if not draft.dry_run:
        draft.cargo.require()
    draft.problems += unreadable_problems(draft)
    campaign = Campaign(draft, _groups_of_all(model, draft), model.live_locks)
    bumped: set[Slot] = set()
    if names or not requests:
        bumped |= _refresh(draft, campaign, names)
    for group in campaign.groups() if stated else ():
        catalog = group_catalog(draft.model, draft.config, group).with_targets(stated.values())
        campaign.pursue(group, Aim(catalog, frozenset(stated), overrules_allow=True))
    bumped.update(stated)
    campaign.repeat(lambda group: _follow_up(draft, campaign, group, bumped))

    def matters(workspace: Workspace, slot: Slot) -> bool:
        return slot in stated or _drifts(draft.model, campaign, workspace, slot)

    draft.problems += campaign.misses(matters)
    if stated or not draft.dry_run:
        idle = (
            "no pin moved"
            if stated or draft.closing
            else "every pin is already as new as it can be"
        )
        campaign.give_account(idle)


def _groups_of_all(model: Model, draft: Draft) -> list[LockGroup]:
    """Groups that share a lock, or follow one, move as one. A lock in no group moves alone."""
    owners = {lock.path: workspace for workspace, lock in model.live_locks.items()}
    joined: list[set[Workspace]] = []
    for group in lock_groups(model, draft.config):
        linked = {*group.workspaces, *filter(None, [owners.get(group.prefer)])}
        linked.update(*(other for other in joined if other & linked))
        joined = [*(other for other in joined if not other & linked), linked]
    grouped = {workspace for linked in joined for workspace in linked}
    joined += ({workspace} for workspace in model.live_locks if workspace not in grouped)
    return [LockGroup(sorted(linked, key=str)) for linked in joined]


def _refresh(draft: Draft, campaign: Campaign, names: Collection[str]) -> set[Slot]:
    model = draft.model
    wanted = {
        workspace: {
            package.slot
            for package in lock.packages
            if package.is_registry
            and (not names or package.name in names)
            and not draft.config.is_allowed(DRIFT, package.name, lock.path)
        }
        for workspace, lock in model.live_locks.items()
    }
    wanted = {workspace: slots for workspace, slots in wanted.items() if slots}
    every_slot = {slot for slots in wanted.values() for slot in slots}
    if draft.dry_run:
        crates = count(len({slot.name for slot in every_slot}), "crate")
        draft.say(f"would ask cargo for newer releases of {crates} in {count(len(wanted), 'lock')}")
        return every_slot
    answers = campaign.resolver.run({w: offer(model, w, slots) for w, slots in wanted.items()})
    offers = {}
    for workspace, answer in answers.items():
        if answer.error:
            campaign.give_up_on(workspace, answer.error)
        else:
            offers[workspace.folder] = answer.resolution
    for group in campaign.groups():
        among = {w: offers[w.folder] for w in group.workspaces if w.folder in offers}
        campaign.pursue(group, _common_ground(draft, group, among, every_slot))
    offered = {slot for resolution in offers.values() for slot in resolution.nodes}
    passed_over = {
        f"{slot.name} {slot.range}"
        for workspace, lock in model.live_locks.items()
        if workspace.folder in offers
        for slot in _abandoned(resolution_of(lock), offers[workspace.folder])
        if slot in every_slot and slot not in offered
    }
    if passed_over:
        draft.closing.append(
            f"not refreshed, since cargo would leave the range or source: "
            f"{some_of(sorted(passed_over), 8)}; `guards bump CRATE@VERSION` sets one within it"
        )
    return every_slot


def _abandoned(old: Resolution, new: Resolution) -> Iterator[Slot]:
    """What a dependent gave up for a namesake, as a wide requirement or a [patch] lets it."""
    for slot in old.nodes.keys() & new.nodes.keys():
        before, after = old.nodes[slot], new.nodes[slot]
        if before.version == after.version:
            gained = {need.name for need in after.needs - before.needs}
            yield from (need for need in before.needs - after.needs if need.name in gained)


def _common_ground(
    draft: Draft, group: LockGroup, offers: dict[Workspace, Resolution], slots: set[Slot]
) -> Aim:
    catalog = group_catalog(draft.model, draft.config, group)
    offered: dict[Slot, dict[Version, tuple[Node, Workspace]]] = {}
    for workspace, resolution in offers.items():
        for slot, node in resolution.nodes.items():
            is_open = node.is_registry and (slot in slots or slot not in catalog.targets)
            if is_open and not draft.config.is_allowed(DRIFT, slot.name, workspace.lock_path):
                offered.setdefault(slot, {}).setdefault(node.version, (node, workspace))
    targets = []
    for slot, by_version in offered.items():
        held = {node.version: node for node in catalog.in_use.get(slot, ())}
        version, newest = common_version(by_version, held), max(by_version)
        targets.append(by_version[version][0] if version in by_version else held[version])
        if held and version in by_version and version < newest:
            limiter = by_version[version][1]
            draft.closing.append(
                f"{slot.name} stops at {version}, not {newest}: {limiter} can take no newer"
            )
    return Aim(catalog.with_targets(targets), frozenset(node.slot for node in targets))


def _follow_up(draft: Draft, campaign: Campaign, group: LockGroup, bumped: set[Slot]) -> Aim:
    """Aligns the pins that the bumped ones took to a version that the group did not have."""
    now = locks_by_path(draft.model)
    had: dict[Slot, set[Version]] = {}
    changes: list[tuple[Node, Version | None]] = []
    for path in (w.lock_path for w in group.workspaces if w.lock_path in now):
        old = {package.slot: package.version for package in campaign.before[path].packages}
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
        return Aim(Catalog(), frozenset())
    # Other locks move down only after one that had to.
    lowered = {node.slot for node, old in changes if old and node.version < old}
    catalog = group_catalog(draft.model, draft.config, group)
    targets = []
    for slot, nodes in novel.items():
        held = {node.version: node for node in catalog.in_use[slot] if node.version not in nodes}
        targets.append((held | nodes)[common_version(nodes, () if slot in lowered else held)])
    slots = frozenset(novel)
    return Aim(catalog.with_targets(targets), slots, may_rise=slots, frozen=frozenset(bumped))


def _drifts(model: Model, campaign: Campaign, workspace: Workspace, slot: Slot) -> bool:
    """A version that no lock of the group could take is no fault."""
    groups = (group for group in campaign.groups() if workspace in group.workspaces)
    locks = [lock for group in groups for lock in group.locks(model)]
    return len({p.pin for lock in locks for p in lock.named(slot.name) if p.slot == slot}) > 1
