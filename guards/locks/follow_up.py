"""Aligning the pins that a move took along to a version that their group did not have."""

from collections.abc import Collection

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node, node_of
from guards.cargo.semver import Version
from guards.edit.fix_run import FixRun
from guards.locks.group_targets import group_targets
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import LockUpdate
from guards.locks.targets import Targets, newest_for_all
from guards.policy.lock_groups import LockGroup


def follow_up(
    run: FixRun, update: LockUpdate, group: LockGroup, moved: Collection[Slot]
) -> UpdatePlan:
    """The pins that were `moved` on purpose stay."""
    now = run.model.locks_by_path
    had: dict[Slot, set[Version]] = {}
    changes: list[tuple[Node, Version | None]] = []
    for path in (w.lock_path for w in group.workspaces if w.lock_path in update.before):
        old = {package.slot: package.version for package in update.before[path].packages}
        for slot, version in old.items():
            had.setdefault(slot, set()).add(version)
        changes += (
            (node_of(p, now[path]), old.get(p.slot))
            for p in now[path].packages
            if p.is_registry and p.slot not in moved and p.version != old.get(p.slot)
        )
    novel: dict[Slot, dict[Version, Node]] = {}
    for node, _ in changes:
        if node.version not in had.get(node.slot, ()):
            novel.setdefault(node.slot, {})[node.version] = node
    if not novel:
        return UpdatePlan(Targets(run.releases), frozenset())
    # Other locks move down only after one that had to.
    lowered = {node.slot for node, old in changes if old and node.version < old}
    targets = group_targets(run, group)
    chosen = []
    for slot, nodes in novel.items():
        held = [node for node in targets.in_use[slot] if node.version not in nodes]
        chosen.append(newest_for_all(nodes.values(), () if slot in lowered else held))
    slots = frozenset(novel)
    return UpdatePlan(targets.preferring(chosen), slots, slots, frozen=frozenset(moved))
