"""`guards align`: one version of each crate in every lock of a group."""

from collections.abc import Sequence

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, node_of
from guards.cargo.workspace import LOCK, Workspace
from guards.checks.lock_parity.check import check
from guards.commands.align_since import drift_left, follow_changes, locks_at
from guards.commands.lock_state import unread_files, were_stale
from guards.commands.selection import path_from_user, select_folders, workspaces_within
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.fix_result import FixResult
from guards.fix_result.done import Aligned, OtherFindings, PassedOver, Verified
from guards.fix_result.left import NotAccepted, StillFound
from guards.locks.group_targets import choose_targets
from guards.locks.group_update import UpdatePlan
from guards.locks.lock_update import LockUpdate
from guards.locks.scheduler import SETTLE, Question, Task
from guards.policy.lock_groups import DRIFT, HIGHEST, MAJORITY, LockGroup, lock_groups
from guards.repo import paths
from guards.repo.disk import joined


def align(
    run: FixRun, names: Sequence[str], to: str | None, since: str | None, *, verify: bool
) -> FixResult:
    model = run.model
    groups = [_preferring(model, group, to) for group in lock_groups(model, run.config)]
    folders = select_folders(model, names) or [""]
    written = _workspaces_to_write(model, groups, folders, are_named=bool(names))
    if not run.dry_run:
        run.cargo.require()
    result = unread_files(run, folders)
    update = LockUpdate(run, groups, written)
    passed_over: dict[PassedOver, None] = {}
    if since is None:
        update.repeat(lambda group: _plan(run, groups, group, passed_over))
    else:
        base = locks_at(run, since)
        changed = follow_changes(run, update, base)
    if verify and not run.dry_run:
        result.add(_verify(run, update))
    selected = {workspace.lock_path for workspace in written}
    result.add(
        update.result(), *passed_over, were_stale(run), Aligned(selected, update.compared, since)
    )
    if since is None:
        return result.add(_what_never_moves(run, selected))
    # Where only some locks may move, the rest of their group differs by design.
    is_whole = not (names or run.dry_run)
    return result.add(*drift_left(run, result, changed, selected & base.keys() if is_whole else ()))


def _preferring(model: Model, group: LockGroup, to: str | None) -> LockGroup:
    if to not in (None, MAJORITY, HIGHEST):
        path = path_from_user(model.files.tree.root, to)
        is_folder = path is not None and (joined(model.files.tree.root, path)).is_dir()
        to = to if path is None else paths.child(path, LOCK) if is_folder else path
    group = group._replace(prefer=to or group.prefer)
    if group.prefer not in (MAJORITY, HIGHEST) and group.reference(model) is None:
        error = model.read_lock(group.prefer)
        wrong = f"`{group.prefer}` is not `majority`, `highest` or the path of a lock"
        raise CannotRun(f"cannot read the reference lock {error}" if error else wrong)
    return group


def _workspaces_to_write(
    model: Model, groups: list[LockGroup], folders: list[str], *, are_named: bool
) -> list[Workspace]:
    """Only a workspace that is asked for by name gets a new lock."""
    grouped = {workspace for group in groups for workspace in group.workspaces}
    for folder in folders if are_named else ():
        within = workspaces_within(model, [folder])
        if within and grouped.isdisjoint(within):
            raise CannotRun(f"{paths.shown(folder)} is in no [[lock-parity]] group")
    for group in groups:
        if group.section and not group.workspaces:
            at = group.section.location("paths")
            raise CannotRun(f"{at.path}:{at.line}: `paths` matches no workspace")
    written = [
        workspace
        for workspace in workspaces_within(model, folders)
        if workspace in grouped
        and (workspace in model.live_locks or (are_named and model.lacks_lock(workspace)))
    ]
    for folder in folders if are_named else ():
        seen = [*(workspace.lock_path for workspace in written), *model.read_errors]
        if not any(paths.is_within(path, folder) for path in seen):
            cause = "git ignores it, it is excluded, or it is a symlink"
            raise CannotRun(f"the lock of {paths.shown(folder)} cannot be written: {cause}")
    return written


def _plan(
    run: FixRun, groups: list[LockGroup], group: LockGroup, passed_over: dict[PassedOver, None]
) -> UpdatePlan:
    decided = _decided_earlier(run, groups, group)
    targets, notes = choose_targets(run, group)
    passed_over.update(dict.fromkeys(notes))
    targets = targets.preferring(decided.values())
    slots = frozenset(slot for slot, node in targets.preferred.items() if node.is_registry)
    may_rise = slots.difference(decided) if group.prefer == MAJORITY else frozenset()
    return UpdatePlan(targets, slots, may_rise)


def _decided_earlier(run: FixRun, groups: list[LockGroup], group: LockGroup) -> dict[Slot, Node]:
    """Where groups overlap, the later follows the locks that they share."""
    index = [each.section for each in groups].index(group.section)
    earlier = {workspace.lock_path for each in groups[:index] for workspace in each.workspaces}
    return {
        package.slot: node_of(package, lock)
        for lock in group.locks(run.model)
        if lock.path in earlier
        for package in lock.packages
        if package.is_registry and not run.config.is_allowed(DRIFT, package.name, lock.path)
    }


def _verify(run: FixRun, update: LockUpdate) -> FixResult:
    """Has cargo confirm each lock's very bytes. One that it refuses is not written."""

    def confirm(workspace: Workspace) -> Task[str]:
        data = run.transaction.tree.read(workspace.lock_path)
        return (yield Question(Resolution({}), (*SETTLE, "--locked"), data)).error

    able = update.written - update.failed.keys()
    errors = update.scheduler.run({w: confirm(w) for w in run.model.live_locks if w.folder in able})
    refused = {workspace.lock_path: error for workspace, error in errors.items() if error}
    run.transaction.unstage(refused)
    result = FixResult([Verified(len(errors) - len(refused))])
    return result.add(*(NotAccepted(path, error) for path, error in refused.items()))


def _what_never_moves(run: FixRun, lock_paths: set[str]) -> FixResult:
    findings = run.config.not_allowed(check(run.model, run.config).findings)
    result = FixResult()
    for finding in findings:
        places = tuple(sorted(at for at in finding.locations if at.path in lock_paths))
        if finding.code == DRIFT and not finding.fixable and places:
            result.add(StillFound(finding._replace(locations=places)))
    others = {(f.code, f.message) for f in findings if f.guard == "lock-parity" and f.code != DRIFT}
    return result.add(OtherFindings("lock-parity", len(others)))
