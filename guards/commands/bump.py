"""`guards bump`: newer registry pins, with each group left aligned."""

from collections.abc import Collection, Iterator, Sequence

from guards.cargo.lock import Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, new_node, node_of
from guards.cargo.semver import Version, parse_version
from guards.commands.follow_up import outcome, unreadable_file_notes, were_stale
from guards.commands.selection import select_crates, select_workspaces
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.fix_result import Note
from guards.policy.lock_groups import DRIFT, joined_groups
from guards.solve.goals import bump_goal
from guards.solve.left import held_back, newest_release, what_is_left
from guards.solve.solver import Solver
from guards.words import command, count, did_you_mean, in_locks, some_of


def bump(run: FixRun, requests: Sequence[str], folders: Sequence[str]) -> list[Note]:
    model = run.model
    notes = [*unreadable_file_notes(run), *_ignored_locks(run)]
    if not model.live_locks:
        advice = "commit a Cargo.lock, or run `cargo update` where git ignores it"
        return [*notes, Note("no-lock-to-bump", "there is no lock to bump", help=advice)]
    stated, names = _read_requests(model, requests)
    within, solver = set(select_workspaces(model, folders)), Solver(run)
    groups = [
        group._replace(workspaces=chosen)
        for group in joined_groups(model, run.config)
        if (chosen := [workspace for workspace in group.workspaces if workspace in within])
    ]
    looks_for_releases = bool(names or not requests)
    if run.dry_run:
        # What is newest depends on the index, which a dry run does not update.
        solver.repeat(groups, lambda group: bump_goal(run, group, (), stated, bumps_all=False))
        if looks_for_releases:
            notes += _would_look(run, names)
    else:
        run.cargo.require()
        solver.repeat(
            groups, lambda group: bump_goal(run, group, names, stated, bumps_all=not requests)
        )
    notes += what_is_left(run, solver, lambda locks: held_back(run, locks, names))
    if looks_for_releases:
        notes += _allowed_to_lag(run, names)
    is_newest = not (stated or notes or run.releases.index.errors)
    idle = "every pin is already as new as it can be" if is_newest else "no pin moved"
    ending = outcome(run, groups, "" if run.dry_run and looks_for_releases else idle)
    return [*were_stale(run), *ending, *notes]


def _ignored_locks(run: FixRun) -> Iterator[Note]:
    model = run.model
    lockless = (w for w in model.workspaces if w.lock_path not in model.lock_paths)
    paths = (w.lock_path for w in lockless if not model.files.exclude.covers(w.lock_path))
    if ignored := [path for path in paths if model.files.text(path)]:
        yield Note("remark", f"not bumped, since git ignores them: {in_locks(ignored)}")


def _would_look(run: FixRun, names: Collection[str]) -> Iterator[Note]:
    wanted = [
        (package.name, path)
        for path, lock in run.model.locks_by_path.items()
        for package in lock.packages
        if package.is_registry and (not names or package.name in names)
        if not run.config.is_allowed(DRIFT, package.name, path)
    ]
    crates, locks = {name for name, _ in wanted}, {path for _, path in wanted}
    extent = f"{count(len(crates), 'crate')} in {count(len(locks), 'lock')}"
    yield Note("done", f"would ask cargo for newer releases of {extent}")


def _allowed_to_lag(run: FixRun, names: Collection[str]) -> Iterator[Note]:
    """Reports the pins that an [[allow]] holds back. That is a failure if nothing else moved."""
    if not run.config.allows:
        return
    lagging = [
        (package.name, lock.path)
        for workspace, lock in run.model.live_locks.items()
        for package in lock.packages
        if package.is_registry and (not names or package.name in names)
        if run.config.is_allowed(DRIFT, package.name, lock.path)
        if newest_release(run, workspace, node_of(package, lock))
    ]
    if lagging:
        crates, locks = (tuple(sorted(set(each))) for each in zip(*lagging, strict=True))
        kept = f"an [[allow]] keeps the pin in {in_locks(locks)}"
        message = f"{some_of(crates)} could be newer, but {kept}"
        advice = "`guards bump CRATE@VERSION` moves it there too"
        note = Note("allowed-not-bumped", message, locks, help=advice)
        yield note.as_warning() if run.transaction.changes or run.dry_run else note


def _read_requests(model: Model, requests: Sequence[str]) -> tuple[dict[Slot, Node], set[str]]:
    """The pins that are stated as `crate@version`, and the crates that are only named."""
    held = {package for lock in model.live_locks.values() for package in lock.packages}
    stated: dict[Slot, Node] = {}
    names = set()
    for request in _expand_patterns(requests, held):
        name, at, text = request.partition("@")
        copies = [package for package in held if package.name == name and package.is_registry]
        if not copies:
            raise CannotRun(_why_not_bumpable(name, held))
        if not at:
            names.add(name)
            continue
        try:
            version = parse_version(text)
        except ValueError as error:
            raise CannotRun(f"{request}: {error}") from None
        nodes = _nodes_at(copies, version)
        if any(stated.get(node.slot, node) != node for node in nodes):
            raise CannotRun(f"{name} {version.range} is given two versions")
        stated.update((node.slot, node) for node in nodes)
    return stated, names


def _expand_patterns(requests: Sequence[str], held: set[Package]) -> Iterator[str]:
    known = {package.name for package in held if package.is_registry}
    for name, at, text in (request.partition("@") for request in requests):
        names = select_crates([name], known, "no lock holds {}") if "*" in name else [name]
        yield from (each + at + text for each in names)


def _why_not_bumpable(name: str, held: set[Package]) -> str:
    if any(package.name == name for package in held):
        advice = f"{command('repin', name)} moves a git pin or path"
        return f"no lock takes {name} from a registry; {advice}"
    return f"no lock holds `{name}`{did_you_mean(name, {package.name for package in held})}"


def _nodes_at(copies: list[Package], version: Version) -> list[Node]:
    name = copies[0].name
    in_range = [package for package in copies if package.slot.range == version.range]
    if not in_range:
        ranges = some_of(sorted({package.slot.range for package in copies}))
        move = command("repin", name, "--version", version)
        raise CannotRun(f"the locks hold {name} {ranges}, not {version.range}; try {move}")
    # A lock spells out build metadata, which people leave off.
    spelled = (
        p.version for p in in_range if not version.build and p.version.is_same_release(version)
    )
    version = next(spelled, version)
    return list({p.slot: new_node(name, version, p.origin) for p in in_range if p.origin}.values())
