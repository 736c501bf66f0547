"""Finds the locks that are stale because a feature changed, which only the index rows show."""

from collections.abc import Iterator, Sequence

from guards.cargo.lock import Slot
from guards.cargo.resolution import Nodes, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.releases.index import Registry
from guards.solve.dependencies import Dependencies
from guards.solve.goals import LockGoal

_STALE = "lock-health/stale"


def stale_by_features(run: FixRun, workspaces: Sequence[Workspace]) -> Iterator[Workspace]:
    """Yields the workspaces whose lock does not match the features that the manifests enable.

    A published release never changes its dependencies, so only missing rows are fetched.
    """
    index, locks = run.releases.index, run.model.live_locks
    missing: dict[Registry, set[str]] = {}
    if run.cargo.is_installed:
        for workspace in workspaces:
            for package in locks[workspace].packages:
                if package.origin and package.is_registry:
                    registry = index.cached(workspace, package.origin)
                    if package.version.text not in registry.rows(package.name).lines:
                        missing.setdefault(registry, set()).add(package.name)
    for registry, names in missing.items():
        index.fetch(registry, names)
    for workspace in (workspace for workspace in workspaces if workspace.is_complete):
        start = resolution_of(locks[workspace])
        dependencies = Dependencies(run, LockGoal(workspace, start), start, fetches=False)
        crates = _missing_or_unneeded(dependencies, start.nodes)
        if not all(run.config.is_allowed(_STALE, crate, workspace.lock_path) for crate in crates):
            yield workspace


def _missing_or_unneeded(dependencies: Dependencies, nodes: Nodes) -> set[str]:
    """Returns the transitive dependencies that the lock lacks, or has but does not need."""
    pins = {slot: dependencies.release(node) for slot, node in nodes.items() if node.is_registry}
    if None in pins.values():
        return set()
    lacking: set[str] = set()
    used: dict[Slot, set[Slot]] = {}
    seen = set()
    pending = [(needs.dependent(), needs) for needs in dependencies.roots]
    for dependent, needs in pending:
        edges = nodes[dependent].needs if dependent in nodes else frozenset()
        held = (pins.get(slot) for slot in edges if slot.name == needs.name)
        fitting = [release for release in held if release and needs.takes(release.version)]
        used.setdefault(dependent, set()).update(release.slot for release in fitting)
        # The `lock-health` check itself reports the direct dependencies of in-tree crates.
        if dependent.source and not fitting:
            lacking.add(needs.name)
        for release in fitting:
            if (release, needs.features) not in seen:
                seen.add((release, needs.features))
                used.setdefault(release.slot, set())
                below = dependencies.of(release, needs.features)
                pending += ((each.dependent(release), each) for each in below)
    third_parties = (slot for slot in used if slot.source and slot in nodes)
    spare = (s for slot in third_parties for s in nodes[slot].needs - used[slot] if s in pins)
    return lacking | {slot.name for slot in spare}
