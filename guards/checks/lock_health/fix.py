"""`lock-health --fix`: refreshes stale locks and creates missing ones, moving little."""

from guards.cargo.resolution import Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.checks.lock_health.check import check
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.solve.features import stale_by_features
from guards.solve.goal import LockGoal
from guards.solve.left import unresolved
from guards.solve.relock import refresh, relocked, would_relock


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


def _lock_goal(run: FixRun, workspace: Workspace, floating: set[tuple[str, str]]) -> LockGoal:
    """A git entry with no commit is left out, so that it comes in as a new one would."""
    nodes, unused = resolution_of(run.model.live_locks.get(workspace))
    loose = {slot.source for slot in nodes if (workspace.lock_path, slot.name) in floating}
    kept = {s: n for s, n in nodes.items() if not (n.is_git and s.source in loose and not n.commit)}
    return LockGoal(workspace, Resolution(kept, unused), "repair")
