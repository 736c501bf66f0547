"""Settling many locks, and staging what came of it."""

from collections.abc import Iterable, Mapping

from guards.cargo.lock import Slot
from guards.cargo.lock_reader import read_lock
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.transaction import Draft, Problem
from guards.locks.job import Job, Settled
from guards.locks.scheduler import Resolver
from guards.locks.settle import settle
from guards.repo.text import TextFile
from guards.words import count, some_of

_MOST_ROUNDS = 4
_MOST_ERROR_LINES = 12


def settle_all(resolver: Resolver, jobs: Iterable[Job]) -> dict[Workspace, Settled]:
    return resolver.run({job.workspace: settle(resolver.model, job) for job in jobs})


def settle_alike(resolver: Resolver, jobs: list[Job]) -> dict[Workspace, Settled]:
    """Like `settle_all`, but where cargo had to choose a pin, all the locks get the same."""
    results = settle_all(resolver, jobs)
    for _ in range(_MOST_ROUNDS):
        # Each lock got the highest that it can take, so the lowest suits most.
        agreed = [min(nodes, key=_age) for nodes in _disagreements(jobs, results)]
        if not agreed:
            break
        commits = {node.slot.source: node.commit for node in agreed if node.is_git}
        catalogs = {job.catalog: job.catalog.with_targets(agreed) for job in jobs}
        jobs = [
            job._replace(
                catalog=catalogs[job.catalog],
                commits={s: given or commits.get(s, "") for s, given in job.commits.items()},
            )
            for job in jobs
        ]
        results = settle_all(resolver, jobs)
    return results


def _age(node: Node) -> tuple[object, ...]:
    return node.version, node.commit


def _disagreements(jobs: list[Job], results: Mapping[Workspace, Settled]) -> list[list[Node]]:
    chosen: dict[Slot, dict[tuple[object, ...], Node]] = {}
    for job in jobs:
        for slot, node in results[job.workspace].resolution.nodes.items():
            known = job.catalog.targets.get(slot), *job.catalog.in_use.get(slot, ())
            if slot.source not in job.commits:
                known += job.old.nodes.get(slot), job.moves.get(slot)
            if slot.source and all(_age(node) != _age(other) for other in known if other):
                chosen.setdefault(slot, {})[_age(node)] = node
    return [list(nodes.values()) for nodes in chosen.values() if len(nodes) > 1]


def stage_locks(draft: Draft, results: Mapping[Workspace, Settled]) -> None:
    """Stages each lock whose content is new, in the form that its file has."""
    files = {}
    for workspace, settled in results.items():
        if settled.error:
            continue
        path = workspace.lock_path
        lock = draft.model.lock(path) if path in draft.model.lock_paths else None
        file = TextFile(path, (lock and draft.tree.read(path)) or settled.written)
        if lock is None:
            files[path] = rewrite_lock(file, read_lock(file), settled.resolution)
        elif len(lock.packages) != len(settled.resolution.nodes) or (
            resolution_of(lock) != settled.resolution
        ):
            files[path] = rewrite_lock(file, lock, settled.resolution)
    draft.stage(files)


def errors_of(results: Mapping[Workspace, Settled]) -> dict[Workspace, str]:
    return {workspace: settled.error for workspace, settled in results.items() if settled.error}


def failures(errors: Mapping[Workspace, str], outcome: str) -> list[Problem]:
    """One problem for each distinct error. `outcome` says what became of the locks."""
    by_error: dict[str, list[Workspace]] = {}
    for workspace, error in errors.items():
        by_error.setdefault(error, []).append(workspace)
    return [
        Problem(
            f"cargo cannot resolve {_named(workspaces)}: {outcome}",
            error_lines(error),
            "set RUSTUP_TOOLCHAIN to an installed toolchain, or install this one"
            if "toolchain" in error.partition("\n")[0]
            else "",
        )
        for error, workspaces in by_error.items()
    ]


def _named(workspaces: list[Workspace]) -> str:
    names = some_of(map(str, workspaces), most=len(workspaces))
    return names if len(workspaces) == 1 else f"{count(len(workspaces), 'workspace')} ({names})"


def error_lines(error: str) -> tuple[str, ...]:
    lines = [line.strip() for line in error.removeprefix("error: ").splitlines()]
    lines = [line for line in lines if line and line != "Caused by:"]
    if len(lines) > _MOST_ERROR_LINES:
        lines[_MOST_ERROR_LINES - 3 : -2] = ["..."]
    return tuple(lines)
