"""`lock-health --fix`: refreshes stale locks, creates missing ones and merges conflicted ones."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from guards.cargo.local_graph import path_closure
from guards.cargo.lock_merge import merge_locks, sides_in, with_hand_resolved_pins
from guards.cargo.lock_reader import read_lock
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import LOCK, Workspace
from guards.checks.lock_health.check import check
from guards.edit.fix_run import FixRun
from guards.errors import Unreadable
from guards.finding import Edit
from guards.fix_result import Note
from guards.repo import paths
from guards.repo.git import enclosing_repository, unmerged_binaries
from guards.repo.text import TextFile
from guards.solve.features import stale_by_features
from guards.solve.goals import LockGoal
from guards.solve.left import unresolved
from guards.solve.relock import refresh, relocked, would_relock
from guards.words import in_locks

_FORMAT_LINE = re.compile(r"^version = \d+", re.MULTILINE)


def fix(run: FixRun) -> list[Note]:
    model = run.model
    wanted: set[str] = set()
    floating: set[tuple[str, str]] = set()
    for finding in run.config.not_allowed(check(model, run.config).findings):
        places = [at.path for at in finding.locations]
        if finding.code == "lock-health/unpinned-git":
            places = [at.path for at in finding.locations if at.found == "no commit"]
            floating.update((path, finding.subject) for path in places)
        elif finding.code == "lock-health/missing":
            places = [finding.subject] if finding.fixable else []
        elif not finding.fixable or finding.code not in (
            "lock-health/stale",
            "lock-health/corrupt",
            "lock-health/leftover",
        ):
            continue
        wanted.update(places)
    others = [workspace for workspace in model.live_locks if workspace.lock_path not in wanted]
    wanted.update(workspace.lock_path for workspace in stale_by_features(run, others))
    workspaces = [workspace for workspace in model.workspaces if workspace.lock_path in wanted]
    if run.dry_run or not workspaces:
        return would_relock("lock-health", [workspace.lock_path for workspace in workspaces])
    failures = refresh(run, [_lock_goal(run, workspace, floating) for workspace in workspaces])
    return [*relocked(run, "lock-health", model), *unresolved(failures)]


def merge_conflicted_locks(run: FixRun) -> list[Note]:
    """Merge the two sides of each lock that git left in conflict, and relock the result."""
    model = run.model
    notes: list[Note] = []
    marked = {
        p: f
        for p in model.read_errors
        if isinstance(f := model.files.text(p), TextFile) and f.conflict()
    }
    locks = [
        path for path in marked if paths.base_name(path) == LOCK
    ] + _conflicted_without_markers(model)
    if not locks:
        return []
    manifests = [path for path in marked if path not in locks]
    merged: dict[Workspace, tuple[TextFile, Resolution]] = {}
    owners = {workspace.lock_path: workspace for workspace in model.workspaces}
    for path, ours, (base, theirs) in _sides(model, locks):
        workspace = owners.get(path)
        if manifests and not (workspace and path_closure(model, workspace)[1]):
            near = (m for m in manifests if paths.is_within(m, paths.parent(path)))
            reason = f"{next(near, manifests[0])} is in conflict too"
            notes.append(_still_conflicted_note(path, reason, "resolve that, then run this again"))
            continue
        if workspace is None:
            continue
        try:
            lock = read_lock(ours)
            old, other = (resolution_of(read_lock(f) if f else None) for f in (base, theirs))
        except Unreadable as error:
            reason = f"one side cannot be read: {error.cause}"
            notes.append(_still_conflicted_note(path, reason, "resolve it by hand"))
            continue
        is_worse = partial(_has_new_faults, run, workspace)
        resolution, rivals = merge_locks(old, resolution_of(lock), other, is_worse)
        # The text on either side of the markers may not parse as a lock.
        with suppress(Unreadable):
            if path in marked:
                sides = map(partial(TextFile, path), sides_in(model.files.tree.read(path) or b""))
                resolution = with_hand_resolved_pins(
                    resolution, *map(resolution_of, map(read_lock, sides))
                )
        if rivals:
            advice = "take one side with `git checkout --ours` or `--theirs`, and `git add` it"
            notes.append(
                _still_conflicted_note(
                    path, f"each side moved {rivals[0]} to another commit", advice
                )
            )
        else:
            merged[workspace] = _in_merged_format(ours, base, theirs), resolution
    if run.dry_run or not merged:
        return notes + would_relock("lock-health", [w.lock_path for w in merged])
    return [*notes, *_resolve_merged(run, merged)]


def _lock_goal(run: FixRun, workspace: Workspace, floating: set[tuple[str, str]]) -> LockGoal:
    """Drop the git entries that have no commit, so that cargo resolves them afresh."""
    nodes, unused = resolution_of(run.model.live_locks.get(workspace))
    loose = {slot.source for slot in nodes if (workspace.lock_path, slot.name) in floating}
    kept = {s: n for s, n in nodes.items() if not (n.is_git and s.source in loose and not n.commit)}
    return LockGoal(workspace, Resolution(kept, unused), "repair")


def _conflicted_without_markers(model: Model) -> list[str]:
    """Where `.gitattributes` forbids a text merge, git stops with our side and no markers."""
    tree = model.files.tree
    if not enclosing_repository(tree.root) or not (stopped := unmerged_binaries(tree.root)):
        return []
    from guards.repo.git_store import GitStore
    from guards.repo.history import Conflicts

    conflicts = Conflicts(GitStore(tree.root))
    sides = {path: conflicts.sides(path) for path in stopped if path in model.locks_by_path}
    return [
        path
        for path, each in sides.items()
        if each and each.ours and each.theirs
        if each.ours.splitlines() == (tree.read(path) or b"").splitlines()
    ]


def _in_merged_format(ours: TextFile, base: TextFile | None, theirs: TextFile) -> TextFile:
    """Return our side, with their `version = N` line if only they changed the lock format."""
    mine, old, other = (each and _FORMAT_LINE.search(each.text) for each in (ours, base, theirs))
    if not (mine and old and other) or mine[0] != old[0]:
        return ours
    return TextFile(ours.path, ours.edited([Edit(*mine.span(), other[0])]))


def _still_conflicted_note(path: str, reason: str, advice: str) -> Note:
    return Note("conflict-stays", f"{path} stays in conflict: {reason}", (path,), help=advice)


def _has_new_faults(run: FixRun, workspace: Workspace, higher: Node, lower: Node) -> bool:
    faults = partial(run.releases.faults, workspace)
    return not run.releases.is_forced and not faults(higher) <= faults(lower)


def _sides(
    model: Model, locks: list[str]
) -> Iterator[tuple[str, TextFile, tuple[TextFile | None, TextFile]]]:
    """Yield `(path, ours, (base, theirs))` from git's index, or else from the conflict markers.

    Only the index has the base. Without it, the higher pin wins wherever the sides differ.
    """
    from guards.repo.git_store import GitStore
    from guards.repo.history import Conflicts

    tree = model.files.tree
    conflicts = Conflicts(GitStore(tree.root)) if enclosing_repository(tree.root) else None
    for path in locks:
        data = tree.read(path) or b""
        staged = conflicts.sides(path) if conflicts else None
        ours, theirs = sides_in(data)
        if staged and staged.ours and staged.theirs:
            ours, theirs = staged.ours, staged.theirs
            if b"\r\n" in data:
                ours = ours.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        base = TextFile(path, staged.base) if staged and staged.base else None
        yield path, TextFile(path, ours), (base, TextFile(path, theirs))


def _resolve_merged(
    run: FixRun, merged: dict[Workspace, tuple[TextFile, Resolution]]
) -> Iterator[Note]:
    transaction = run.transaction
    ours = {file.path: file.encode(file.text) for file, _ in merged.values()}
    # The report and the release filter then see what the merge changes from our side.
    transaction.compare_with(ours)
    run.releases.model = transaction.first_model
    transaction.stage(ours)
    starts = {workspace.lock_path: resolution for workspace, (_, resolution) in merged.items()}
    workspaces = (workspace for workspace in run.model.workspaces if workspace.lock_path in starts)
    failures = refresh(run, [LockGoal(w, starts[w.lock_path], "refresh") for w in workspaces])
    if written := sorted(starts.keys() - {workspace.lock_path for workspace, _ in failures}):
        verb = run.did("merge", "merged")
        yield Note("done", f"lock-health: {verb} both sides of {in_locks(written)}")
        yield Note("done", "`git add` marks each lock as resolved")
    yield from unresolved(failures)
