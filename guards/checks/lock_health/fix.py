"""`lock-health --fix`: refreshes stale locks and creates missing ones, moving little."""

from guards.cargo.resolution import resolution_of
from guards.checks.lock_health.check import check
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult
from guards.fix_result.done import WouldRelock
from guards.locks.batch import errors_of, relocked, settle_alike, stage_locks, unresolved
from guards.locks.group_targets import workspace_targets
from guards.locks.job import Job
from guards.locks.scheduler import Scheduler


def fix(run: FixRun) -> FixResult:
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
        ):
            continue
        wanted.update(places)
    workspaces = [workspace for workspace in model.workspaces if workspace.lock_path in wanted]
    if not workspaces:
        return FixResult()
    if run.dry_run:
        return FixResult([WouldRelock("lock-health", sorted(wanted))])
    by_workspace = workspace_targets(run)
    jobs = []
    for workspace in workspaces:
        old, targets = resolution_of(model.live_locks.get(workspace)), by_workspace[workspace]
        loose = {
            s.source for s in old.nodes if s.source and (workspace.lock_path, s.name) in floating
        }
        released = frozenset(
            s for s, node in old.nodes.items() if s.source in loose and not node.commit
        )
        commits = {source: targets.commit(source) for source in loose if source.is_git}
        jobs.append(
            Job(
                workspace,
                old,
                targets,
                released=released,
                commits=commits,
                follows_manifests=True,
                repairs=True,
            )
        )
    results = settle_alike(Scheduler(run), jobs)
    stage_locks(run.transaction, results)
    result = FixResult([relocked("lock-health", model, run.model)])
    return result.add(*unresolved(errors_of(results)))
