"""`guards align --since REV`: the pins that changed since the merge base win in their group."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.resolution import node_of
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun, Unreadable
from guards.locks.follow_up import follow_up
from guards.locks.group_targets import group_targets
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import LockUpdate
from guards.policy.lock_groups import DRIFT, LockGroup
from guards.repo.files import Files


def locks_at(run: FixRun, since: str) -> Mapping[str, Lock]:
    """The model's locks, as they were at the merge base."""
    from guards.repo.git_store import GitStore
    from guards.repo.history import merge_base
    from guards.repo.stored_tree import RevisionTree

    model = run.model
    store = GitStore(model.files.tree.root)
    with closing(RevisionTree(store, merge_base(store, since, None))) as tree:
        base = Model(Files(tree, run.config.exclude))
        read = {path: base.read_lock(path) for path in model.locks_by_path}
    for path, lock in read.items():
        if isinstance(lock, Unreadable):
            raise CannotRun(f"cannot tell what changed in {path}: at the merge base, {lock.cause}")
    return {path: lock for path, lock in read.items() if isinstance(lock, Lock)}


def follow_changes(run: FixRun, update: LockUpdate, base: Mapping[str, Lock]) -> None:
    had = {path: {p.slot: p.version for p in lock.packages} for path, lock in base.items()}

    def changed_in(lock: Lock) -> Iterator[Package]:
        old = had.get(lock.path)
        for package in lock.packages if old is not None else ():
            slot, version = package.slot, package.version
            if not package.is_registry or run.config.is_allowed(DRIFT, slot.name, lock.path):
                continue
            # A crate that is new to a lock wins only if it is ahead of all the others.
            others = (pins[slot] for pins in had.values() if slot in pins)
            if old[slot] != version if old and slot in old else all(version > v for v in others):
                yield package

    winners = {(p.slot, p.version) for lock in update.before.values() for p in changed_in(lock)}

    def plan(group: LockGroup) -> UpdatePlan:
        """Groups may share a lock, so a change can reach one group through another."""
        locks = [*group.locks(run.model), *filter(None, [group.reference(run.model)])]
        nodes = (node_of(p, lock) for lock in locks for p in changed_in(lock))
        lowest_first = sorted(nodes, key=lambda node: node.version)
        chosen = {n.slot: n for n in lowest_first if (n.slot, n.version) in winners}
        return UpdatePlan(group_targets(run, group).preferring(chosen.values()), frozenset(chosen))

    update.repeat(plan)
    update.repeat(lambda group: follow_up(run, update, group, {slot for slot, _ in winners}))
