"""What `upgrade` says: what has landed, what needs a person, and what is held on purpose."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from guards.commands.builds import describe
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.releases.index_rows import Release
from guards.releases.outdated import DirectDependency
from guards.releases.upgrade_sets import UpgradeSet, UpgradeSets
from guards.toolchain.builder import Failure
from guards.words import command, count, some_of

_MOST_NAMES = 6

_Choice = Mapping[DirectDependency, Release]


class Setback(NamedTuple):
    """The highest release that a crate could not take, with one of three causes."""

    release: Release
    failure: Failure | None = None
    # A feature that it has dropped, and the manifest that asks for that.
    lack: tuple[str, str] | None = None
    is_unverified: bool = False


def upgrade_notes(
    run: FixRun,
    sets: UpgradeSets,
    concerned: Sequence[DirectDependency],
    named: Collection[DirectDependency],
    chosen: _Choice,
    setbacks: Mapping[DirectDependency, Setback],
) -> Iterator[Note]:
    yield from _landed(run, sets, chosen)
    short = [
        crate
        for crate in concerned
        if crate.steps and crate.movers(crate.steps[0])
        if crate not in chosen or chosen[crate].slot != crate.steps[0].slot
    ]
    for each in sets.sets(short, tight=True):
        if causes := [setbacks[crate] for crate in each if crate in setbacks]:
            yield _needs_a_person(each, causes[0], chosen)
        else:
            partner = next(filter(None, map(sets.follows.get, each)), None)
            yield Note("remark", f"{_moves(each)} waits for {partner}, which must move with it")
    yield from _held(concerned)
    yield from _outcome(run, concerned, named, chosen, setbacks)


def _move(crate: DirectDependency, release: Release) -> str:
    """Such as `rand 0.7, 0.8 → 0.9.2`."""
    uses = crate.movers(release)
    lowest = (use.release.version if use.release else use.requirement.lower_bound for use in uses)
    ranges = dict.fromkeys(v.range.removesuffix(".x") for v in sorted(filter(None, lowest)))
    return f"{crate.name} {', '.join(ranges)} → {release.version.text.partition('+')[0]}"


def _moves(crates: UpgradeSet) -> str:
    return some_of(_move(crate, crate.steps[0]) for crate in crates)


def _landed(run: FixRun, sets: UpgradeSets, chosen: _Choice) -> Iterator[Note]:
    if not chosen:
        return
    uses = [use for crate, release in chosen.items() for use in crate.movers(release)]
    manifests = count(len({use.declaration.path for use in uses}), "manifest")
    verb = run.did("upgrade", "upgraded")
    yield Note(
        "done", f"{verb} {count(len(chosen), 'crate')} in {manifests}:", subjects=("upgrade",)
    )
    for each in sets.sets(sorted(chosen, key=str), tight=True):
        yield Note("done", "  " + "; ".join(_move(crate, chosen[crate]) for crate in each))
    if run.builder is None:
        lockless = {str(w) for use in uses for w in use.workspaces if not run.model.live_lock(w)}
        untried = f"; cargo has not resolved {some_of(sorted(lockless))}, which has no lock"
        yield Note("remark", f"none of this was built{untried * bool(lockless)}")


def _needs_a_person(crates: UpgradeSet, setback: Setback, chosen: _Choice) -> Note:
    names = tuple(crate.name for crate in crates)
    advice = f"{command('upgrade', *names, '--no-build')} makes the change all the same"
    details: tuple[str, ...] = ()
    if setback.lack:
        feature, manifest = setback.lack
        cause = f"{setback.release} has no feature `{feature}`, which {manifest} needs"
        advice = f"change that feature, and run {command('upgrade', *names)}"
    elif setback.failure:
        cause, details = describe(setback.failure), setback.failure.lines
        if not setback.failure.is_build:
            advice = f"remove that cause, and run {command('upgrade', *names)}"
    else:
        cause = "no workspace that uses it built before"
    reached = [f"{crate.name} {chosen[crate].version}" for crate in crates if crate in chosen]
    stops = [f"it stops at {some_of(reached)}"] if reached else []
    uses = (use for crate in crates for use in crate.movers(crate.steps[0]))
    manifests = tuple(sorted({use.declaration.path for use in uses}))
    return Note(
        "warning", f"{_moves(crates)}: {cause}", manifests, (*details, *stops), advice, names
    )


def _held(crates: Sequence[DirectDependency]) -> Iterator[Note]:
    """One line for each kind of hold."""
    by_kind: dict[str, dict[str, list[str]]] = {}
    for crate in crates:
        for kind, reason in dict(reversed(crate.breaking_holds())).items():
            by_kind.setdefault(kind, {}).setdefault(reason, []).append(crate.name)
    for kind, by_reason in sorted(by_kind.items()):
        listed = [f"{some_of(names, _MOST_NAMES)} ({why})" for why, names in by_reason.items()]
        others = [name for names in list(by_reason.values())[2:] for name in names]
        listed[2:] = [f"also {some_of(others, 2 * _MOST_NAMES)}"] if others else []
        yield Note("remark", f"held by {_HOLDERS.get(kind, f'the {kind}')}: {'; '.join(listed)}")


_HOLDERS = {
    "hold": "`hold`",
    "allow": "an [[allow]]",
    "requirement": "a requirement",
    "advisory": "an advisory",
    "patch": "a [patch]",
    "check": "a guard",
}


def _outcome(
    run: FixRun,
    concerned: Sequence[DirectDependency],
    named: Collection[DirectDependency],
    chosen: _Choice,
    setbacks: Mapping[DirectDependency, Setback],
) -> Iterator[Note]:
    unknown = [crate for crate in concerned if not crate.rows.versions]
    staying = [c.name for c in named if c not in chosen and (c.is_behind or c in unknown)]
    if unknown:
        note = Note("no-index", f"no index here lists {some_of(map(str, unknown), _MOST_NAMES)}")
        yield note if unknown == concerned else note.as_warning()
    if staying:
        message = f"{some_of(staying, _MOST_NAMES)} could not be upgraded"
        yield Note("blocked", message, subjects=tuple(staying))
    elif setbacks and not chosen and all(each.is_unverified for each in setbacks.values()):
        advice = "make a workspace build, or set `[build] command` in guards.toml"
        yield Note("not-verified", "nothing could be verified, so nothing is upgraded", help=advice)
    elif not any(crate.is_behind for crate in concerned):
        looked_at = count(len(concerned) - len(unknown), "direct dependency")
        yield Note("remark", f"of {looked_at}, none is a breaking release behind")
    elif not chosen:
        yield Note("remark", "nothing is upgraded")
