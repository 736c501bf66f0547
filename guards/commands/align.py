"""`guards align`: one version of each crate in every lock of a group."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing

from guards.cargo.lock import Lock, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, node_of
from guards.cargo.workspace import LOCK, Workspace
from guards.checks.lock_parity import check as check_parity
from guards.commands.follow_up import outcome, unreadable_file_notes, were_stale
from guards.commands.selection import path_from_user, select_folders, workspaces_within
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun, Unreadable
from guards.finding import Finding
from guards.fix_result import Note, left_in
from guards.policy.lock_groups import DRIFT, HIGHEST, MAJORITY, LockGroup, lock_groups
from guards.repo import paths
from guards.repo.disk import joined
from guards.repo.files import Files
from guards.solve.calls import UPDATE_WORKSPACE, Calls, Question, Task
from guards.solve.goals import Goal, align_goal, changed_since, since_goal
from guards.solve.left import what_is_left
from guards.solve.solver import Solver
from guards.toolchain.cargo_errors import error_lines, without_help
from guards.words import count, some_of


def align(
    run: FixRun, names: Sequence[str], to: str | None, since: str | None, *, verify: bool
) -> list[Note]:
    model = run.model
    groups = [_preferring(model, group, to) for group in lock_groups(model, run.config)]
    folders = select_folders(model, names) or [""]
    written = _workspaces_to_write(model, groups, folders, are_named=bool(names))
    if not run.dry_run:
        run.cargo.require()
    notes = unreadable_file_notes(run, folders)
    selected, chosen = {w.lock_path for w in written}, {w.folder for w in written}
    busy = [group for group in groups if not chosen.isdisjoint(w.folder for w in group.workspaces)]
    base = _locks_at(run, since) if since else {}
    changes = {path: changed_since(run, model.locks_by_path[path], base) for path in base}

    def goal_for(group: LockGroup) -> Goal:
        if since:
            return since_goal(run, group, chosen, base, changes)
        return align_goal(run, group, chosen, _decided_earlier(run, groups, group))

    solver = Solver(run)
    solver.repeat(busy, goal_for)
    notes += (Note("remark", remark) for remark in solver.remarks)
    notes += what_is_left(run, solver)
    if verify and not run.dry_run:
        notes += _verify(run, chosen - solver.failed.keys())
    idle = "there is no lock to align"
    if selected:
        idle = f"{count(len(selected), 'lock')} already aligned"
        if since:
            idle += f" with what changed since {since}"
    findings = run.config.not_allowed(check_parity(run.model, run.config).findings)
    if since:
        changed = {(p.name, p.slot.range) for packages in changes.values() for p in packages}
        # Where only some locks may move, the rest of their group differs by design.
        whole = set() if names or run.dry_run else selected & base.keys()
        rest = list(_changes_not_followed(findings, notes, changed, whole))
    else:
        rest = list(_findings_align_cannot_fix(findings, selected))
    ending = outcome(run, busy, "no pin moved" if left_in([*notes, *rest]) else idle)
    return [*notes, *were_stale(run), *ending, *rest]


def _preferring(model: Model, group: LockGroup, to: str | None) -> LockGroup:
    if to not in (None, MAJORITY, HIGHEST):
        path = path_from_user(model.files.tree.root, to)
        if path is not None:
            is_folder = joined(model.files.tree.root, path).is_dir()
            to = paths.child(path, LOCK) if is_folder else path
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
    named = folders if are_named else []
    for folder in named:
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
    for folder in named:
        seen = [*(workspace.lock_path for workspace in written), *model.read_errors]
        if not any(paths.is_within(path, folder) for path in seen):
            cause = "git ignores it, it is excluded, or it is a symlink"
            raise CannotRun(f"the lock of {paths.shown(folder)} cannot be written: {cause}")
    return written


def _decided_earlier(run: FixRun, groups: list[LockGroup], group: LockGroup) -> dict[Slot, Node]:
    """Returns the pins of the locks shared with earlier groups, which this group follows."""
    index = [each.section for each in groups].index(group.section)
    earlier = {workspace.lock_path for each in groups[:index] for workspace in each.workspaces}
    return {
        package.slot: node_of(package, lock)
        for lock in group.locks(run.model)
        if lock.path in earlier
        for package in lock.packages
        if package.is_registry and not run.config.is_allowed(DRIFT, package.name, lock.path)
    }


def _locks_at(run: FixRun, since: str) -> Mapping[str, Lock]:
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


def _verify(run: FixRun, folders: Collection[str]) -> Iterator[Note]:
    """Has cargo confirm each lock exactly as staged. A lock that it refuses is not written."""

    def confirm(workspace: Workspace) -> Task[str]:
        data = run.transaction.tree.read(workspace.lock_path)
        question = Question(Resolution({}), (*UPDATE_WORKSPACE, "--locked"), verbatim=data)
        return (yield question).error

    errors = Calls(run).run({w: confirm(w) for w in run.model.live_locks if w.folder in folders})
    refused = {workspace.lock_path: error for workspace, error in errors.items() if error}
    run.transaction.unstage(refused)
    yield Note("done", f"cargo confirmed {count(len(errors) - len(refused), 'lock')}")
    for path, error in refused.items():
        # Cargo's own advice is to drop a flag that the user never gave.
        details = error_lines(without_help(error))
        message = f"cargo does not accept {path}: left as it was"
        yield Note(
            "not-accepted", message, (path,), details, "`guards --fix` refreshes a stale lock"
        )


def _findings_align_cannot_fix(findings: list[Finding], locks: Collection[str]) -> Iterator[Note]:
    for finding in findings:
        if finding.code == DRIFT and not finding.fixable:
            yield from _still_found(finding, locks)
    others = {(f.code, f.message) for f in findings if f.guard == "lock-parity" and f.code != DRIFT}
    yield from _other_findings(len(others))


def _changes_not_followed(
    findings: list[Finding],
    notes: list[Note],
    changed: Collection[tuple[str, str]],
    locks: Collection[str],
) -> Iterator[Note]:
    """Reports changed pins that still drift and that no note explains, such as git commits."""
    blocked = {crate for note in notes if note.kind == "blocked" for crate in note.subjects}
    has_failure = any(note.kind == "unresolved" for note in notes)
    others = 0
    for finding in findings:
        is_changed = finding.code == DRIFT and (finding.subject, finding.release) in changed
        if not (is_changed and any(at.path in locks for at in finding.locations)):
            others += 1
        elif not (has_failure or finding.subject in blocked):
            yield from _still_found(finding, locks)
    yield from _other_findings(others)


def _still_found(finding: Finding, locks: Collection[str]) -> Iterator[Note]:
    if found := sorted(at for at in finding.locations if at.path in locks):
        places = some_of(f"{at.path}:{at.line} holds {at.found}" for at in found)
        concerned = tuple(sorted({at.path for at in found}))
        yield Note("still-found", finding.message, concerned, (places,), finding.help)


def _other_findings(number: int) -> Iterator[Note]:
    if number:
        yield Note("remark", f"`guards lock-parity` has {count(number, 'other finding')}")
