"""Settling many locks, and staging what came of it."""

from collections.abc import Iterable, Mapping
from typing import Literal

from guards.cargo.lock import Slot
from guards.cargo.lock_damage import damage_in
from guards.cargo.lock_reader import read_lock
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.model import Model
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.transaction import Transaction
from guards.fix_result.done import Relocked
from guards.fix_result.left import Refused, Unresolved
from guards.locks.job import Failure, Job, Settled
from guards.locks.scheduler import Scheduler
from guards.locks.settle import settle
from guards.locks.targets import newest_for_all
from guards.repo.text import TextFile

_MOST_ROUNDS = 4


def settle_all(scheduler: Scheduler, jobs: Iterable[Job]) -> dict[Workspace, Settled]:
    return scheduler.run({job.workspace: settle(scheduler.model, job) for job in jobs})


def settle_alike(scheduler: Scheduler, jobs: list[Job]) -> dict[Workspace, Settled]:
    """Like `settle_all`, but where cargo had to choose a pin, all the locks get the same."""
    results = settle_all(scheduler, jobs)
    for _ in range(_MOST_ROUNDS):
        agreed = [
            newest_for_all(sorted(nodes, key=_age), ()) for nodes in _disagreements(jobs, results)
        ]
        if not agreed:
            break
        commits = {node.slot.source: node.commit for node in agreed if node.is_git}
        targets = {each: each.preferring(agreed) for each in {job.targets for job in jobs}}
        jobs = [
            job._replace(
                targets=targets[job.targets],
                commits={s: given or commits.get(s, "") for s, given in job.commits.items()},
            )
            for job in jobs
        ]
        results = settle_all(scheduler, jobs)
    return results


def _age(node: Node) -> tuple[object, ...]:
    return node.version, node.commit


def _disagreements(jobs: list[Job], results: Mapping[Workspace, Settled]) -> list[list[Node]]:
    chosen: dict[Slot, dict[tuple[object, ...], Node]] = {}
    for job in jobs:
        for slot, node in results[job.workspace].resolution.nodes.items():
            known = job.targets.preferred.get(slot), *job.targets.in_use.get(slot, ())
            if slot.source not in job.commits:
                known += job.old.nodes.get(slot), job.moves.get(slot)
            if slot.source and all(_age(node) != _age(other) for other in known if other):
                chosen.setdefault(slot, {})[_age(node)] = node
    return [list(nodes.values()) for nodes in chosen.values() if len(nodes) > 1]


def stage_locks(transaction: Transaction, results: Mapping[Workspace, Settled]) -> None:
    """Stages each lock whose content is new, in the form that its file has."""
    files = {}
    for workspace, settled in results.items():
        if settled.error or not settled.written:
            continue
        path = workspace.lock_path
        lock = transaction.model.lock(path) if path in transaction.model.lock_paths else None
        file = TextFile(path, (lock and transaction.tree.read(path)) or settled.written)
        if lock is None:
            files[path] = rewrite_lock(file, read_lock(file), settled.resolution)
        elif resolution_of(lock) != settled.resolution or damage_in(lock):
            files[path] = rewrite_lock(file, lock, settled.resolution)
    transaction.stage(files)


def errors_of(results: Mapping[Workspace, Settled]) -> dict[Workspace, Failure]:
    return {workspace: settled.error for workspace, settled in results.items() if settled.error}


def unresolved(
    errors: Mapping[Workspace, Failure],
    outcome: Literal["unchanged", "stale", "stopped"] = "unchanged",
) -> list[Unresolved | Refused]:
    """One for each distinct error."""
    by_error: dict[Failure, list[Workspace]] = {}
    for workspace, error in errors.items():
        by_error.setdefault(error, []).append(workspace)
    return [
        Unresolved(tuple(map(str, alike)), tuple(w.lock_path for w in alike), error, outcome)
        if isinstance(error, str)
        else Refused(tuple(w.lock_path for w in alike), error)
        for error, alike in by_error.items()
    ]


def relocked(label: str, before: Model, after: Model) -> Relocked:
    old, new = before.locks_by_path, after.locks_by_path
    changed = [p for p in old if p in new and before.files.tree.read(p) != after.files.tree.read(p)]
    return Relocked(label, changed, sorted(new.keys() - old.keys()))
