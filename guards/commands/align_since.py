"""`guards align --since REV`: the pins that changed since the merge base win in their group."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing

from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import node_of
from guards.cargo.semver import Version
from guards.checks.lock_parity.check import check
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun, Unreadable
from guards.fix_result import FixResult
from guards.fix_result.done import OtherFindings
from guards.fix_result.left import Blocked, StillFound, Unresolved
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


def follow_changes(
    run: FixRun, update: LockUpdate, base: Mapping[str, Lock]
) -> set[tuple[str, str]]:
    """Returns each crate that changed, with its range. A new lock has changed nothing."""
    had = {path: {p.slot: p.pin for p in lock.packages} for path, lock in base.items()}
    highest: dict[Slot, Version] = {}
    for package in {package for lock in base.values() for package in lock.packages}:
        highest[package.slot] = max(package.version, highest.get(package.slot, package.version))

    def changed_in(lock: Lock) -> Iterator[Package]:
        for package in lock.packages if lock.path in had else ():
            is_allowed = run.config.is_allowed(DRIFT, package.name, lock.path)
            if (
                package.source
                and had[lock.path].get(package.slot) != package.pin
                and not is_allowed
            ):
                yield package

    def wins(package: Package, path: str) -> bool:
        """A crate that is new to a lock wins only if it is ahead of the others. Else it follows."""
        is_ahead = package.slot not in highest or package.version > highest[package.slot]
        return package.is_registry and (package.slot in had[path] or is_ahead)

    changes = [(p, path) for path, lock in update.before.items() for p in changed_in(lock)]
    winners = {(p.slot, p.version) for p, path in changes if wins(p, path)}

    def plan(group: LockGroup) -> UpdatePlan:
        """Groups may share a lock, so a change can reach one group through another."""
        locks = [*group.locks(run.model), *filter(None, [group.reference(run.model)])]
        nodes = (node_of(p, lock) for lock in locks for p in changed_in(lock))
        lowest_first = sorted(nodes, key=lambda node: node.version)
        chosen = {n.slot: n for n in lowest_first if (n.slot, n.version) in winners}
        targets = group_targets(run, group).preferring(chosen.values())
        owners = {workspace.lock_path: workspace.folder for workspace in group.workspaces}
        followers: dict[Slot, set[str]] = {}
        for package, path in changes:
            slot = package.slot
            if path in owners and package.is_registry and slot in targets.preferred.keys() - chosen:
                followers.setdefault(slot, set()).add(owners[path])
        return UpdatePlan(targets, frozenset({*chosen, *followers}), only_in=followers)

    update.repeat(plan)
    update.repeat(lambda group: follow_up(run, update, group, {slot for slot, _ in winners}))
    return {(package.name, package.slot.range) for package, _ in changes}


def drift_left(
    run: FixRun, result: FixResult, changed: Collection[tuple[str, str]], locks: Collection[str]
) -> Iterator[StillFound | OtherFindings]:
    """What the result does not explain in these locks, such as a git commit or a preferred lock."""
    blocked = {item.crate for item in result.left if isinstance(item, Blocked)}
    has_failure = any(isinstance(item, Unresolved) for item in result.left)
    others = 0
    for finding in run.config.not_allowed(check(run.model, run.config).findings):
        places = tuple(at for at in finding.locations if at.path in locks)
        if finding.code != DRIFT or tuple(finding.message.split()[:2]) not in changed or not places:
            others += 1
        elif not (has_failure or finding.subject in blocked):
            yield StillFound(finding._replace(locations=places))
    yield OtherFindings("lock-parity", others)
