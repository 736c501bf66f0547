"""`guards align`: one version of each crate in every lock of a group."""

from collections.abc import Sequence

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, node_of
from guards.cargo.workspace import LOCK, Workspace
from guards.commands.selection import path_from_user, select_folders, workspaces_within
from guards.commands.unreadable import unreadable_problems
from guards.edit.transaction import Draft, Problem
from guards.errors import CannotRun
from guards.locks.batch import error_lines
from guards.locks.group_update import Aim
from guards.locks.lock_update import Campaign
from guards.locks.scheduler import SETTLE, Question, Task
from guards.locks.targets import group_catalog
from guards.policy.lock_groups import DRIFT, HIGHEST, MAJORITY, LockGroup, lock_groups
from guards.repo import paths
from guards.words import count, some_of


def align(draft: Draft, names: Sequence[str], to: str | None, *, verify: bool) -> None:
    model = draft.model
    groups = [_preferring(model, group, to) for group in lock_groups(model, draft.config)]
    folders = select_folders(model, names) or [""]
    written = _workspaces_to_write(model, groups, folders, are_named=bool(names))
    if not draft.dry_run:
        draft.cargo.require()
    draft.problems += unreadable_problems(draft, folders)
    campaign = Campaign(draft, groups, written)
    campaign.repeat(lambda group: _aim(draft, groups, group))
    if verify and not draft.dry_run:
        _verify(draft, campaign)
    draft.problems += campaign.misses(lambda *_: True)
    _report_what_never_moves(draft, {workspace.lock_path for workspace in written})
    idle = f"{count(len(written), 'lock')} already aligned"
    campaign.give_account(idle if written else "there is no lock to align")


def _preferring(model: Model, group: LockGroup, to: str | None) -> LockGroup:
    if to not in (None, MAJORITY, HIGHEST):
        path = path_from_user(model.files.tree.root, to)
        is_folder = path is not None and (model.files.tree.root / path).is_dir()
        to = to if path is None else paths.child(path, LOCK) if is_folder else path
    group = group._replace(prefer=to or group.prefer)
    if group.prefer not in (MAJORITY, HIGHEST) and group.reference(model) is None:
        fault = model.files.faults.get(group.prefer)
        wrong = f"`{group.prefer}` is not `majority`, `highest` or the path of a lock"
        raise CannotRun(f"cannot read the reference lock {fault}" if fault else wrong)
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
        seen = [*(workspace.lock_path for workspace in written), *model.files.faults]
        if not any(paths.is_within(path, folder) for path in seen):
            cause = "git ignores it, it is excluded, or it is a symlink"
            raise CannotRun(f"the lock of {paths.shown(folder)} cannot be written: {cause}")
    return written


def _aim(draft: Draft, groups: list[LockGroup], group: LockGroup) -> Aim:
    catalog = group_catalog(draft.model, draft.config, group)
    decided = _decided_earlier(draft, groups, group)
    catalog = catalog.with_targets(decided.values())
    slots = frozenset(slot for slot, node in catalog.targets.items() if node.is_registry)
    may_rise = slots.difference(decided) if group.prefer == MAJORITY else frozenset()
    return Aim(catalog, slots, may_rise)


def _decided_earlier(draft: Draft, groups: list[LockGroup], group: LockGroup) -> dict[Slot, Node]:
    """Where groups overlap, the later follows the locks that they share."""
    index = [each.section for each in groups].index(group.section)
    earlier = {workspace.lock_path for each in groups[:index] for workspace in each.workspaces}
    return {
        package.slot: node_of(package, lock)
        for lock in group.locks(draft.model)
        if lock.path in earlier
        for package in lock.packages
        if package.is_registry and not draft.config.is_allowed(DRIFT, package.name, lock.path)
    }


def _verify(draft: Draft, campaign: Campaign) -> None:
    """Has cargo confirm each lock's very bytes. One that it refuses is not written."""

    def confirm(workspace: Workspace) -> Task[str]:
        data = draft.tree.read(workspace.lock_path)
        return (yield Question(Resolution({}), (*SETTLE, "--locked"), data)).error

    able = campaign.written - campaign.failed.keys()
    errors = campaign.resolver.run(
        {w: confirm(w) for w in draft.model.live_locks if w.folder in able}
    )
    refused = {workspace.lock_path: error for workspace, error in errors.items() if error}
    for path, error in refused.items():
        message = f"cargo does not accept {path}: left as it was"
        # Cargo's own advice is to drop a flag that the user never gave.
        details = error_lines(error.partition("\nhelp:")[0])
        draft.problems.append(Problem(message, details, "`guards --fix` refreshes a stale lock"))
    draft.unstage(refused)
    draft.say(f"cargo confirmed {count(len(errors) - len(refused), 'lock')}")


def _report_what_never_moves(draft: Draft, lock_paths: set[str]) -> None:
    other = 0
    for finding in draft.findings("lock-parity"):
        places = [at for at in finding.locations if at.path in lock_paths]
        if finding.code == DRIFT and not finding.fixable and places:
            details = (some_of(f"{at.path}:{at.line} holds {at.found}" for at in places),)
            draft.problems.append(Problem(finding.message, details, finding.help))
        other += finding.code != DRIFT
    if other:
        draft.closing.append(f"`guards lock-parity` has {count(other, 'finding')} of other kinds")
