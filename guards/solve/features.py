"""Finding the locks that a feature has made stale, which only the index rows show."""

from collections.abc import Iterator, Sequence

from guards.cargo.resolution import resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.releases.index import Registry
from guards.solve.choices import Choices
from guards.solve.goal import Goal, LockGoal, PinsInUse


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
        if workspace.is_complete and _is_stale(Choices(run, goal, lock, fetches=False)):
            yield workspace


def _is_stale(choices: Choices) -> bool:
    """Whether the features that are on need other crates than those that each pin has now."""
    dependencies, start = choices.dependencies, choices.lock.start.nodes
    if not all(map(dependencies.release, choices.own.values())):
        return False
    needed: dict[object, set[str]] = {}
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
    return any(
        needed[slot] != dependencies.locked_below(slot)
        for slot, node in choices.own.items()
        if slot in needed and not node.replace
    )
