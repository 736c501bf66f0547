"""`lock-health --fix`: refreshes stale locks and creates missing ones, moving little."""

from guards.cargo.resolution import resolution_of
from guards.edit.transaction import Draft
from guards.locks.batch import errors_of, failures, settle_alike, stage_locks
from guards.locks.job import Job
from guards.locks.movement import describe_changes, locks_by_path
from guards.locks.scheduler import Resolver
from guards.locks.targets import workspace_catalogs
from guards.words import count, some_of


def refresh_locks(draft: Draft) -> None:
    model = draft.model
    wanted: set[str] = set()
    floating: set[tuple[str, str]] = set()
    for finding in draft.findings("lock-health"):
        places = [at.path for at in finding.locations]
        if finding.code == "lock-health/unpinned-git":
            places = [at.path for at in finding.locations if at.found == "no commit"]
            floating.update((path, finding.subject) for path in places)
        elif finding.code == "lock-health/missing":
            places = [finding.subject] if finding.fixable else []
        elif finding.code != "lock-health/stale":
            continue
        wanted.update(places)
    workspaces = [workspace for workspace in model.workspaces if workspace.lock_path in wanted]
    if not workspaces:
        return
    if draft.dry_run:
        named = f"{count(len(wanted), 'lock')}: {some_of(sorted(wanted))}"
        draft.say(f"lock-health: would have cargo write {named}")
        return
    catalogs = workspace_catalogs(model, draft.config)
    jobs = []
    for workspace in workspaces:
        old, catalog = resolution_of(model.live_locks.get(workspace)), catalogs[workspace]
        loose = {
            s.source for s in old.nodes if s.source and (workspace.lock_path, s.name) in floating
        }
        released = frozenset(
            s for s, node in old.nodes.items() if s.source in loose and not node.commit
        )
        commits = {source: catalog.commit(source) for source in loose if source.is_git}
        jobs.append(
            Job(workspace, old, catalog, released=released, commits=commits, follows_manifests=True)
        )
    results = settle_alike(Resolver(draft), jobs)
    stage_locks(draft, results)
    draft.problems += failures(errors_of(results), "left as it was")
    draft.said += describe_changes("lock-health", locks_by_path(model), locks_by_path(draft.model))
