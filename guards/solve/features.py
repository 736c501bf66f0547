"""Finding the locks that a feature has made stale, which only the index rows show."""

from collections.abc import Iterator, Sequence

from guards.cargo.lock import Slot
from guards.cargo.resolution import resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.releases.index import Registry
from guards.solve.choices import Choices
from guards.solve.goal import Goal, LockGoal, PinsInUse

_STALE = "lock-health/stale"


def stale_by_features(run: FixRun, workspaces: Sequence[Workspace]) -> Iterator[Workspace]:
    """A release's row never changes in what it needs, so only the missing ones are fetched."""
    index, locks = run.releases.index, run.model.live_locks
    registries: dict[Registry, set[str]] = {}
    for workspace in workspaces if run.cargo.is_installed else ():
        for package in locks[workspace].packages:
            if package.origin and package.is_registry:
                registry = index.cached(workspace, package.origin)
                if package.version.text not in registry.rows(package.name).lines:
                    registries.setdefault(registry, set()).add(package.name)
    for registry, names in registries.items():
        index.fetch(registry, names)
    goal = Goal((), PinsInUse({}, {}))
    for workspace in workspaces:
        lock = LockGoal(workspace, resolution_of(locks[workspace]))
        crates = _misfits(Choices(run, goal, lock, fetches=False)) if workspace.is_complete else []
        if not all(run.config.is_allowed(_STALE, crate, workspace.lock_path) for crate in crates):
            yield workspace


def _misfits(choices: Choices) -> list[str]:
    """The pins that depend on other crates than those which the features that are on ask for."""
    dependencies, start = choices.dependencies, choices.lock.start.nodes
    if not all(map(dependencies.release, choices.own.values())):
        return []
    needed: dict[Slot, set[str]] = {}
    seen = set()
    pending = [(link.dependent.slot, link.dependency) for link in dependencies.roots]
    while pending:
        dependent, needs = pending.pop()
        edges = start[dependent].needs if dependent in start else ()
        held = (
            choices.own[slot] for slot in edges if slot.name == needs.name and slot in choices.own
        )
        for node in (n for n in held if needs.requirement.matches(n.version)):
            if (release := dependencies.release(node)) and (release, needs.features) not in seen:
                seen.add((release, needs.features))
                below = dependencies.of(release, needs.features)
                needed.setdefault(node.slot, set()).update(each.name for each in below)
                pending += ((node.slot, each) for each in below)
    return [
        slot.name
        for slot, crates in needed.items()
        if crates != dependencies.locked_below(slot) and not choices.own[slot].replace
    ]
