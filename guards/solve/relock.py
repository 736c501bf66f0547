"""Updates locks after their manifests got new pins, and reports the old copies that remain."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package, Slot, breadth_first
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.resolution import Node, Resolution, new_node, resolution_of
from guards.cargo.source import CRATES_IO, Origin, Source
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.policy.lock_groups import DRIFT, LockGroup, joined_groups
from guards.policy.pin_groups import Destination, copies_in_use
from guards.solve.calls import Answer
from guards.solve.choices import Choices
from guards.solve.forecast import dead_ends
from guards.solve.goals import Goal, LockGoal, PinsInUse, Target, pins_in_use, refresh_goals
from guards.solve.left import dead_end_in_words
from guards.solve.solver import Solver
from guards.solve.walk import Walk
from guards.words import command, count, some_of

# For each workspace, the crates that are to move in its lock.
Moving = Mapping[Workspace, Mapping[str, Destination]]
Failures = list[tuple[Workspace, Answer]]


class OldCopy(NamedTuple):
    """A copy of a crate that stayed behind in a lock."""

    lock: Lock
    package: Package
    destination: Destination


def reads_any_of(model: Model, workspace: Workspace, manifests: Collection[str]) -> bool:
    """Whether cargo reads one of these manifests when it resolves the workspace."""
    crates, _ = path_closure(model, workspace)
    read = [workspace.manifest, *(m for crate in crates for m in (crate.manifest, crate.root) if m)]
    return any(manifest.path in manifests for manifest in read)


def refresh(run: FixRun, locks: list[LockGoal], *, is_stated: bool = False) -> Failures:
    """Stages the locks that cargo can settle, and returns its answers for the others."""
    solver = Solver(run)
    solver.stage(solver.solve(lambda: refresh_goals(run, locks, is_stated=is_stated)))
    return list(solver.failed.values())


def relock(run: FixRun, by_lock: Moving, *, is_stated: bool = False) -> Failures:
    locks = [_lock_goal(run.model, workspace, moving) for workspace, moving in by_lock.items()]
    return refresh(run, locks, is_stated=is_stated)


def relock_upgrades(run: FixRun, by_lock: Moving, followers: Collection[str]) -> Failures:
    """Relocks for an upgrade. Workspaces in `followers` take the pins that rise in their group."""
    locks = [_upgrade_goal(run.model, workspace, moving) for workspace, moving in by_lock.items()]
    for group in joined_groups(run.model, run.config):
        members = set(group.workspaces)
        risen = {
            s: t for lock in locks if lock.workspace in members for s, t in lock.targets.items()
        }
        if not risen:
            continue
        for workspace in group.workspaces:
            held = run.model.live_locks.get(workspace)
            if held and workspace.folder in followers and workspace not in by_lock:
                targets = {
                    p.slot: risen[p.slot]
                    for p in held.packages
                    if p.slot in risen and p.version < risen[p.slot].node.version
                    if not run.config.is_allowed(DRIFT, p.name, held.path)
                }
                locks.append(LockGoal(workspace, resolution_of(held), targets=targets))
    return refresh(run, locks)


def foreseen_conflicts(
    run: FixRun, by_lock: Moving
) -> list[tuple[Workspace, str, tuple[str, ...]]]:
    """Returns the upgrades that the index rows rule out in the first lock with any, and why."""
    while True:
        found = []
        for workspace, moving in by_lock.items():
            lock = _upgrade_goal(run.model, workspace, moving)
            choices = Choices(run, Goal([lock], PinsInUse({}, {})), lock)
            if not choices.has_rows:
                continue
            for blocker in dead_ends(Walk(choices)):
                needs, last = blocker.chain[0].dependency, blocker.chain[-1].dependency
                # A dry run fetches nothing, so a crate with no rows may only be uncached.
                rows = run.releases.index.registry(workspace, last.origin).rows(last.name)
                if run.dry_run and not rows.versions:
                    continue
                to = moving.get(needs.name)
                if to and to.version and needs.takes(to.version):
                    found.append((workspace, needs.name, dead_end_in_words(blocker)))
            if found:
                break
        if not run.releases.index.fetch_what_was_read():
            return found


def relocked(run: FixRun, label: str, before: Model) -> Iterator[Note]:
    after = run.model
    old, new = before.locks_by_path, after.locks_by_path
    changed = [p for p in old if p in new and before.files.tree.read(p) != after.files.tree.read(p)]
    if created := new.keys() - old.keys():
        yield Note("done", f"{label}: {run.did('create', 'created')} {count(len(created), 'lock')}")
    if changed:
        verb = run.did("refresh", "refreshed")
        yield Note("done", f"{label}: {verb} {count(len(changed), 'lock')}")


def would_relock(label: str, locks: Collection[str]) -> list[Note]:
    extent = f"{count(len(locks), 'lock')}: {some_of(locks)}"
    return [Note("done", f"{label}: would have cargo settle {extent}")] if locks else []


def _upgrade_goal(
    model: Model, workspace: Workspace, moving: Mapping[str, Destination]
) -> LockGoal:
    """Like `_lock_goal`, but the targets are only floors, and higher ranges are left alone."""
    lock = _lock_goal(model, workspace, moving, leaves_higher=False)
    return lock._replace(targets={slot: Target(each.node) for slot, each in lock.targets.items()})


def _lock_goal(
    model: Model,
    workspace: Workspace,
    destinations: Mapping[str, Destination],
    *,
    leaves_higher: bool = True,
) -> LockGoal:
    lock = model.live_locks[workspace]
    targets: dict[Slot, Target] = {}
    commits: dict[Source, str] = {}
    # The old copies. A registry copy only loses its edges, so that it remains a floor for third
    # parties that still need its range. Any other copy is dropped.
    untied: set[Slot] = set()
    dropped: set[Slot] = set()
    for name, destination in destinations.items():
        pin, version, commit = destination
        source = workspace.settings.source_of(pin)
        if source and source.is_git:
            commits[source] = commit
        elif version and (origin := _registry(model, workspace, name, pin)):
            node = _with_build_metadata(model, new_node(name, version, origin))
            targets[node.slot] = Target(node, "required")
        for package in lock.named(name):
            is_old = (
                package.source and package.slot not in targets and package.source not in commits
            )
            if version and package.version > version and not leaves_higher:
                continue
            if is_old and not destination.is_reached_by(package, workspace):
                if package.is_registry and pin.form == "registry":
                    untied.add(package.slot)
                else:
                    dropped.add(package.slot)
    nodes, unused = resolution_of(lock)
    kept = {s: n._replace(needs=n.needs - untied) for s, n in nodes.items() if s not in dropped}
    return LockGoal(workspace, Resolution(kept, unused), "refresh", targets, commits=commits)


def _registry(model: Model, workspace: Workspace, name: str, pin: Pin) -> Origin | None:
    """Returns the pin's registry. If the repository does not define it, the locks tell."""
    if pin.form != "registry":
        return None
    if source := workspace.settings.source_of(pin):
        return Origin(source, pin.url.removeprefix("sparse+") or source.url)
    held = (p for copies in model.locked_copies(name).values() for p in copies if p.is_registry)
    return next((package.origin for package in held if package.source != CRATES_IO), None)


def _with_build_metadata(model: Model, node: Node) -> Node:
    """Adds the build metadata that users leave off, if a lock has it: `1.0.0+zstd.1.5`."""
    held = (
        p
        for copies in model.locked_copies(node.name).values()
        for p in copies
        if p.slot == node.slot
    )
    spelled = (p.version for p in held if p.version.is_same_release(node.version))
    return node._replace(version=next(spelled, node.version))


def is_open(destination: Destination) -> bool:
    """Whether the requirement leaves the version open, as `0.3` does."""
    return destination.pin.form == "registry" and not destination.version


def choose_versions(
    run: FixRun, moving: Mapping[str, Destination], by_lock: Moving, partial: Collection[str]
) -> dict[str, Destination]:
    """For each open requirement, chooses the newest release that all the locks can take.

    A crate in `partial` moves in only some locks, so it takes the version that the others have.
    """
    pins = {crate: to.pin for crate, to in moving.items() if is_open(to)}
    locks = []
    for workspace, destinations in by_lock.items():
        lock = _lock_goal(run.model, workspace, destinations)
        bumped = pins.keys() & destinations.keys() - set(partial)
        held = {s for s, n in lock.start.nodes.items() if s.name in bumped and n.is_registry}
        newest = {slot for slot in held if pins[slot.name].accepts(lock.start.nodes[slot].version)}
        for crate in bumped:
            origin = _registry(run.model, workspace, crate, pins[crate])
            requirement = pins[crate].requirement
            if origin and requirement and requirement.only_range:
                newest.add(Slot(crate, requirement.only_range, origin.source))
        locks.append(lock._replace(newest=newest))
    goal = Goal(locks, pins_in_use(run, LockGroup(run.model.workspaces)), is_stated=True)
    taken = [node for plan in Solver(run).solve(lambda: [goal]) for node in plan.pins.values()]
    fitting = (n for n in taken if n.name in pins and pins[n.name].accepts(n.version))
    lowest_first = sorted(fitting, key=lambda node: node.version)
    return {node.name: Destination(pins[node.name], node.version) for node in lowest_first}


def copies_left_behind(
    workspace: Workspace, lock: Lock, destinations: Mapping[str, Destination]
) -> Iterator[OldCopy]:
    for name, destination in destinations.items():
        for package in copies_in_use(workspace, lock, name, destinations):
            if not destination.is_reached_by(package, workspace):
                yield OldCopy(lock, package, destination)


def old_copies(found: list[OldCopy]) -> list[Note]:
    grouped: dict[tuple[str, str, str], list[OldCopy]] = {}
    for copy in found:
        key = copy.package.name, copy.package.described, str(copy.destination)
        grouped.setdefault(key, []).append(copy)
    # Related crates often stay behind for the same cause, and then share one note.
    by_cause: dict[tuple[str, tuple[str, ...]], list[tuple[str, Note]]] = {}
    for (name, held, wanted), alike in grouped.items():
        note = _old_copy_stays(name, held, wanted, alike)
        by_cause.setdefault((some_of(_kept_by(alike)) or name, note.paths), []).append((name, note))
    notes = []
    for (_, first), *rest in by_cause.values():
        likewise = f"; likewise {some_of(dict(rest))}" if rest else ""
        notes.append(first._replace(message=first.message + likewise))
    return notes


def _kept_by(alike: list[OldCopy]) -> list[str]:
    """Returns the other direct dependencies that pull in these copies."""
    above = (top.name for lock, package, _ in alike for top in _declared_above(lock, package))
    return sorted(set(above) - {alike[0].package.name})


def _old_copy_stays(name: str, held: str, wanted: str, alike: list[OldCopy]) -> Note:
    """Returns a note that names the copy's dependents and the direct dependencies above them."""
    locks = tuple(copy.lock.path for copy in alike)
    dependents = {f"{d.name} {d.version}" for lock, p, _ in alike for d in lock.dependents(p)}
    through = _kept_by(alike)
    details = [
        f"in {count(len(locks), 'lock')}: {some_of(locks)}",
        f"{name} is needed by {some_of(sorted(dependents))}",
    ]
    advice = f"{command('why', name)} shows the requirements"
    if through:
        details.append(f"the manifests bring that in through {some_of(through)}")
        advice = f"repin {some_of(through)} too, or [patch] {name} in those workspaces"
    elif any(patch.name == name for copy in alike for patch in copy.lock.unused_patches):
        advice = f"the [patch] for {name} is unused: its version must meet the requirements"
    elif alike[0].destination.pin.form != "registry":
        advice = f"declare {name} with that pin there, or [patch] it; {advice}"
    message = f"{name} {held} does not give way to {wanted}"
    return Note("old-copy-stays", message, locks, tuple(details), advice)


def _declared_above(lock: Lock, package: Package) -> Iterator[Package]:
    """Yields the direct third-party dependencies through which the lock has this package."""
    above = breadth_first([package], lambda each: (d for d in lock.dependents(each) if d.source))
    return (each for each in above if any(d.source is None for d in lock.dependents(each)))
