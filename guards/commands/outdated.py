"""`guards outdated`: one row for each direct dependency that is behind anywhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.commands.selection import select_crates, select_workspaces
from guards.edit.fix_run import FixRun
from guards.policy.pin_groups import pin_groups
from guards.releases.index_rows import Release
from guards.releases.outdated import DirectDependency, Hold, direct_dependencies
from guards.releases.upgrade_sets import UpgradeSets


class OutdatedCrate(NamedTuple):
    name: str
    locked: list[Version]
    required: list[str]
    compatible: Version
    latest: Version
    # Whether a newer range exists, even if something holds it back.
    is_breaking: bool
    moves_with: list[str]
    held_by: list[Hold]
    manifests: list[str]


class Outdated(NamedTuple):
    rows: list[OutdatedCrate]
    looked_at: int
    # The crates that the index has no rows for, and why it could not be updated.
    unknown: list[str]
    errors: list[str]


def outdated(run: FixRun, names: Sequence[str], folders: Sequence[str]) -> Outdated:
    sets, named = look_up(run, names, folders)
    crates = named or list(sets.steps)
    together = {crate: each for each in sets.sets(sets.moving) for crate in each}
    found = (_row(run, crate, together.get(crate, [])) for crate in crates)
    rows = sorted(filter(None, found), key=lambda row: (not row.is_breaking, -len(row.manifests)))
    unknown = [crate.name for crate in crates if not crate.rows.versions]
    return Outdated(rows, len(crates), unknown, run.releases.index.errors)


def look_up(
    run: FixRun, names: Sequence[str], folders: Sequence[str]
) -> tuple[UpgradeSets, list[DirectDependency]]:
    """Returns the upgrade sets of these workspaces' direct dependencies, and the named crates."""
    model, within = run.model, select_workspaces(run.model, folders)
    groups = [group.crates for group in pin_groups(model, run.config)]
    while True:
        with run.releases.index.fetching_in_background():
            crates = direct_dependencies(model, run.config, run.releases, within)
            known = {crate.name for crate in crates}
            chosen = select_crates(names, known, "no manifest takes {} from a registry")
            sets = UpgradeSets(crates, groups)
        if not run.releases.index.fetch_what_was_read():
            return sets, [crate for crate in crates if crate.name in chosen]


def _row(
    run: FixRun, crate: DirectDependency, together: list[DirectDependency]
) -> OutdatedCrate | None:
    in_use = [*crate.locked, *(use.release.version for use in crate.uses if use.release)]
    if crate.newest is None or not in_use:
        return None
    holds, is_behind, top = crate.breaking_holds(), crate.is_behind, max(in_use)
    compatible = top
    for version, workspaces in crate.locked.items():
        best, hold = crate.best_of(version.range, workspaces)
        newest = next(crate.published(version.range), None)
        if newest and newest.version > version:
            is_behind = True
            holds += filter(None, [hold])
        if best and best.version > version:
            holds += _caps(run, crate, version, best, workspaces)
            compatible = max(compatible, best.version)
    everywhere = {workspace for use in crate.uses for workspace in use.workspaces}
    passing = (crate.best_of(each, everywhere)[0] for each in reversed(crate.rows.by_range))
    latest = [*crate.steps[:1], next(filter(None, passing), None)]
    if not is_behind:
        return None
    return OutdatedCrate(
        crate.name,
        sorted(crate.locked),
        sorted({use.requirement.text for use in crate.uses}),
        compatible,
        max([compatible, *(release.version for release in latest if release)]),
        crate.is_behind,
        [other.name for other in together if other is not crate],
        list(dict.fromkeys(holds)),
        sorted({use.declaration.path for use in crate.uses}),
    )


def _caps(
    run: FixRun, crate: DirectDependency, held: Version, best: Release, users: list[Workspace]
) -> Iterator[Hold]:
    """The requirements, ours and those of third parties, that rule out a compatible release."""
    for use in crate.uses:
        if use.requirement.matches(held) and not use.requirement.matches(best.version):
            yield Hold("requirement", f"`{use.requirement}` in {use.declaration.path}")
    locks = (run.model.locks_by_path[workspace.lock_path] for workspace in users)
    copies = ((lock, p) for lock in locks for p in lock.named(crate.name) if p.version == held)
    above = {d for lock, package in copies for d in lock.dependents(package) if d.is_registry}
    for dependent in sorted(above, key=lambda package: (package.name, package.version)):
        release = crate.registry.rows(dependent.name).get(dependent.version)
        if release is None:
            continue
        for needs in release.dependencies(release.optional_on([crate.name])):
            if needs.name == crate.name and needs.takes(held) and not needs.takes(best.version):
                yield Hold("requirement", f"`{needs.requirement}` of {release}")
