"""`guards upgrade`: raises requirements across breaking releases, and keeps what still builds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from guards.cargo.model import Model
from guards.cargo.pin_edits import pin_edits
from guards.cargo.resolution import node_of
from guards.cargo.semver import raised_requirement
from guards.cargo.workspace import Workspace
from guards.checks.text_fix import stage_manifest_edits
from guards.commands.builds import build_failure, describe, find_culprit, not_verified, suspects
from guards.commands.follow_up import unreadable_file_notes, update_inventory, update_pin_copies
from guards.commands.moves import Comparison, next_step
from guards.commands.outdated import look_up
from guards.commands.selection import select_workspaces
from guards.edit.fix_run import FixRun
from guards.edit.writing import is_writable
from guards.fix_result import Note
from guards.policy.pin_groups import LOCK_CODE, Destination, pin_groups
from guards.policy.reach import reached_workspaces
from guards.releases.index_rows import Release
from guards.releases.outdated import DirectDependency, Hold
from guards.releases.upgrade_sets import UpgradeSet, UpgradeSets
from guards.solve.calls import Answer
from guards.solve.relock import (
    OldCopy,
    copies_left_behind,
    foreseen_conflicts,
    reads_any_of,
    relock_upgrades,
    would_relock,
)
from guards.toolchain.builder import Failure
from guards.toolchain.cargo_errors import gist_of
from guards.words import command, count, some_of

_MAX_NAMES = 6
_HOLDERS = {
    "hold": "`hold`",
    "allow": "an [[allow]]",
    "requirement": "a requirement",
    "advisory": "an advisory",
    "patch": "a [patch]",
    "check": "a guard",
}
_Choice = Mapping[DirectDependency, Release]


class Setback(NamedTuple):
    """The highest release that a crate could not take. One of the other fields says why."""

    release: Release
    failure: Failure | None = None
    # A feature that it has dropped, and the manifest that asks for that.
    lack: tuple[str, str] | None = None
    is_unverified: bool = False


def upgrade(run: FixRun, names: Sequence[str], folders: Sequence[str]) -> list[Note]:
    if not run.dry_run:
        run.cargo.require()
    notes = unreadable_file_notes(run)
    sets, named = look_up(run, names, folders)
    concerned = [
        crate
        for each in sets.sets(sets.steps)
        if not named or any(crate in named for crate in each)
        for crate in each
    ]
    for crate in sets.steps.keys() - concerned:
        sets.steps[crate] = []
    search = _Search(run, sets, {w.folder for w in select_workspaces(run.model, folders)})
    chosen = search.find()
    notes += search.notes
    notes += _upgrade_notes(run, sets, concerned, named, chosen, search.setbacks)
    return [*notes, *update_inventory(run), *next_step(run, {crate.name for crate in chosen})]


class _Search:
    """Tries all sets at once. Where a workspace fails, it finds the set at fault and lowers it."""

    def __init__(self, run: FixRun, sets: UpgradeSets, within: Collection[str]) -> None:
        self._run = run
        self._sets = sets
        self._within = within
        self._take_back = run.transaction.checkpoint()
        # The releases that are known to work in every workspace.
        self._proven: dict[DirectDependency, Release] = {}
        # The crates that have stepped down for a failure that may have been another's.
        self._doubtful: list[DirectDependency] = []
        # In the last pass, a loose link no longer makes one set of two crates.
        self._is_tight = False
        # The releases for which source code is rewritten to follow the API paths that they moved.
        self._with_moves: set[Release] = set()
        self._resolves_as_it_is: set[str] = set()
        self._unverified: dict[Workspace, str] = {}
        self._staging_notes: list[Note] = []
        self.setbacks: dict[DirectDependency, Setback] = {}

    @property
    def notes(self) -> list[Note]:
        # Those that changed are named after the last build.
        changed = {
            w.folder for w in reached_workspaces(self._run.model, self._run.transaction.changes)
        }
        others = {w: why for w, why in self._unverified.items() if w.folder not in changed}
        return [*self._staging_notes, *not_verified(self._run, others)]

    def find(self) -> _Choice:
        """Returns the releases that work, and leaves them staged."""
        self._drop_what_cannot_work()
        self._settle()
        # Two crates that failed separately may share a type from a common dependency.
        failed = [
            c for c, setback in self.setbacks.items() if setback.failure and self._first_steps[c]
        ]
        self._try_again(self._sets.link_by_any_dependency(failed))
        self._is_tight = True
        self._try_again(self._doubtful)
        return self._proven

    def _try_again(self, crates: Collection[DirectDependency]) -> None:
        """Retries these crates from their highest releases, on top of what is proven."""
        every = self._sets.sets(self._sets.steps, tight=True)
        if retried := _crates([each for each in every if any(c in crates for c in each)]):
            self._sets.steps |= {crate: list(self._first_steps[crate]) for crate in retried}
            self._settle()

    def _drop_what_cannot_work(self) -> None:
        """Drops the releases that the manifests and the index rule out without a build."""
        tree = self._run.transaction.tree
        for crate in self._sets.moving:
            for use in crate.uses:
                if not is_writable(tree, use.declaration.path):
                    use.hold = Hold("link", f"{use.declaration.path} is behind a symlink")
            for release in filter(crate.movers, list(self._sets.steps[crate])):
                if lack := next(_lacking_features(crate, release), None):
                    self.setbacks.setdefault(crate, Setback(release, lack=lack))
                    self._sets.steps[crate].remove(release)
        self._drop_idle_steps()
        self._drop_foreseen_conflicts()
        self._first_steps = {crate: list(steps) for crate, steps in self._sets.steps.items()}

    def _drop_foreseen_conflicts(self) -> None:
        fine: set[str] = set()
        while self._sets.moving:
            choice = self._choice(self._sets.moving)
            moving = self._stage_manifests(choice)
            # Most locks hold the same crates as another, and then have the same conflicts.
            locks = self._run.model.live_locks
            distinct = {(locks[w].third_party, frozenset(moving[w])): w for w in reversed(moving)}
            unchecked = [w for w in reversed(distinct.values()) if w.folder not in fine]
            conflicts = foreseen_conflicts(self._run, {w: moving[w] for w in unchecked})
            if not conflicts:
                return
            fine.update(w.folder for w in unchecked[: unchecked.index(conflicts[0][0])])
            for workspace, name, lines in conflicts:
                crate = next(c for c in choice if c.name == name and workspace.folder in c.folders)
                # It may have stepped down with another.
                if self._sets.choice(crate) is choice[crate]:
                    failure = Failure(workspace, lines, "", is_build=False)
                    self.setbacks.setdefault(crate, Setback(choice[crate], failure))
                    self._sets.step_down(crate)

    def _drop_idle_steps(self) -> None:
        for crate, steps in self._sets.steps.items():
            steps[:] = filter(crate.movers, steps)
        self._sets.bring_in_step()

    def _settle(self) -> None:
        while True:
            self._drop_unverifiable()
            choice = self._choice(self._sets.moving)
            failures = self._stage(choice) or list(filter(None, [build_failure(self._run)]))
            if not failures:
                self._proven = choice
                return
            # Workspaces with one error have one cause.
            for failure in {each.lines[0]: each for each in reversed(failures)}.values():
                self._lower_until_it_passes(
                    failure, is_current=self._choice(self._sets.moving) == choice
                )

    def _drop_unverifiable(self) -> None:
        """Drops each set for which no workspace built before, as no build can verify it."""
        builder, model = self._run.builder, self._run.transaction.first_model
        if builder is None:
            return
        for each in self._sets.sets(_crates(self._open_sets()), tight=True):
            uses = [use for crate in each for use in crate.movers(self._sets.steps[crate][0])]
            users = list(dict.fromkeys(workspace for use in uses for workspace in use.workspaces))
            if all(builder.why_not_verified(model, workspace) for workspace in users):
                self._unverified |= {w: builder.why_not_verified(model, w) for w in users}
                for crate in each:
                    setback = Setback(self._sets.steps[crate][0], is_unverified=True)
                    self.setbacks.setdefault(crate, setback)
                    self._sets.steps[crate] = []

    def _open_sets(self, crates: Collection[DirectDependency] | None = None) -> list[UpgradeSet]:
        """The sets of these crates, or of all, whose present choice is not proven yet."""
        choice = self._choice(self._sets.moving if crates is None else crates)
        unproven = (c for c in choice if choice[c] is not self._proven.get(c))
        return self._sets.sets(unproven, tight=self._is_tight)

    def _choice(self, crates: Collection[DirectDependency]) -> dict[DirectDependency, Release]:
        chosen = {crate: self._sets.choice(crate) for crate in crates}
        return self._proven | {crate: release for crate, release in chosen.items() if release}

    def _lower_until_it_passes(self, failure: Failure, *, is_current: bool) -> None:
        """Lowers sets until the workspace that failed passes.

        `is_current` says that no set has changed since the failure.
        """
        folder = failure.workspace.folder
        if not failure.is_build and self._is_stuck(folder):
            return

        def attempt(crates: Collection[DirectDependency]) -> Failure | None:
            failures = self._stage(self._choice(crates), alone)
            own = next((each for each in failures if each.workspace.folder == folder), None)
            return own or build_failure(self._run, [folder] if failure.is_build else [])

        # One lock is much quicker to solve, unless the fault is a pin that it takes from its group.
        alone: str | None = folder
        open_sets = [s for s in self._open_sets() if any(folder in crate.folders for crate in s)]
        found = attempt(self._sets.moving) if open_sets else None
        if not found and is_current:
            alone, found, open_sets = None, failure, self._open_sets()
        passing: list[DirectDependency] = []

        def lower_sets(sets: list[UpgradeSet], found: Failure | None) -> None:
            while found:
                fine, culprit, found = find_culprit(
                    sets, found, _names_in, lambda some: attempt([*passing, *_crates(some)])
                )
                passing.extend(_crates(fine))
                untried = set(filter(None, map(self._sets.choice, culprit))) - self._with_moves
                if found.is_build and untried:
                    self._with_moves |= untried
                else:
                    self._lower(culprit, found)
                rest = self._open_sets(culprit)
                lower_sets(rest, attempt([*passing, *_crates(rest)]) if rest else None)
                sets = [each for each in sets if each not in fine and each is not culprit]
                found = attempt([*passing, *_crates(sets)]) if sets else None
            passing.extend(_crates(sets))

        lower_sets(open_sets, found)

    def _lower(self, culprit: UpgradeSet, failure: Failure) -> None:
        sets, before = self._sets, self._choice(culprit)
        if not sets.bring_in_step(() if self._is_tight else culprit):
            named = suspects(culprit, lambda crate: _names_in([crate]), failure)
            blamed = named[0] if named else sets.least_needed(culprit)
            self.setbacks.setdefault(blamed, Setback(before[blamed], failure))
            sets.step_down(blamed)
        for crate, proven in self._proven.items():
            # A later pass goes no lower than the first did.
            if not sets.steps[crate] or sets.steps[crate][0].version < proven.version:
                sets.steps[crate] = []
        if sets.sets(culprit, tight=True)[1:]:
            self._doubtful += (c for c in culprit if sets.choice(c) is not before[c])

    def _is_stuck(self, folder: str) -> bool:
        """Whether cargo cannot resolve the workspace even unchanged. If so, holds its crates."""
        if folder in self._resolves_as_it_is:
            return False
        self._take_back()
        workspace = next(each for each in self._run.model.workspaces if each.folder == folder)
        failed = relock_upgrades(self._run, {workspace: {}}, ())
        if not failed:
            self._resolves_as_it_is.add(folder)
            return False
        cause = _failure(*failed[0]).lines[0]
        hold = Hold("workspace", f"cargo cannot resolve {workspace} as it is: {cause}")
        for use in (use for crate in self._sets.steps for use in crate.uses):
            if any(each.folder == folder for each in use.workspaces):
                use.hold = use.hold or hold
        self._drop_idle_steps()
        return True

    def _stage_manifests(self, choice: _Choice) -> dict[Workspace, dict[str, Destination]]:
        """Stages the raised requirements, and returns what is to move in each lock."""
        run = self._run
        self._take_back()
        places = []
        by_folder: dict[str, dict[str, Destination]] = {}
        for crate, release in choice.items():
            for use in crate.movers(release):
                pin = use.pin
                # Under a wide requirement, only the locks are behind.
                if not pin.accepts(release.version):
                    pin = pin._replace(
                        requirement=raised_requirement(use.requirement, release.version)
                    )
                    places.append(use.declaration.location(edits=pin_edits(use.declaration, pin)))
                for workspace in use.workspaces:
                    destination = Destination(pin, release.version)
                    by_folder.setdefault(workspace.folder, {})[crate.name] = destination
        stage_manifest_edits(run, places)
        return {w: by_folder[w.folder] for w in run.model.live_locks if w.folder in by_folder}

    def _stage(self, choice: _Choice, alone: str | None = None) -> list[Failure]:
        """Stages the manifests, and all the locks or only that in the folder `alone`."""
        run = self._run
        by_folder = {w.folder: moving for w, moving in self._stage_manifests(choice).items()}
        raised = dict(run.transaction.tree.changes)
        self._staging_notes = update_pin_copies(run)
        # A copy may be a requirement in another manifest.
        copies = {p for p, data in run.transaction.tree.changes.items() if data != raised.get(p)}
        moving = {
            workspace: by_folder.get(workspace.folder, {})
            for workspace in run.model.live_locks
            if workspace.folder in by_folder
            or (copies and reads_any_of(run.model, workspace, copies))
            if alone in (None, workspace.folder)
        }
        if run.dry_run:
            self._staging_notes += would_relock("upgrade", [w.lock_path for w in moving])
            return []
        failed = relock_upgrades(run, moving, self._within if alone is None else ())
        # A copy may be of a version that a lock states.
        self._staging_notes += update_pin_copies(run)
        names = {crate.name for crate, release in choice.items() if release in self._with_moves}
        if names:
            self._staging_notes += Comparison(run, run.transaction.first_model, (), names).rewrite()
        failures = [_failure(w, answer) for w, answer in failed if w in moving]
        failures += filter(None, (_made_worse(run, workspace) for workspace in moving))
        return failures or [
            each for each in _split_shared_pins(run) if alone in (None, each.workspace.folder)
        ]


def _crates(sets: list[UpgradeSet]) -> list[DirectDependency]:
    return [crate for each in sets for crate in each]


def _names_in(crates: UpgradeSet) -> set[str]:
    return {name for c in crates for use in c.uses for name in (c.name, use.declaration.key)}


def _lacking_features(crate: DirectDependency, release: Release) -> Iterator[tuple[str, str]]:
    """Each feature that the release has dropped, with the manifest that asks for it."""
    for use in crate.movers(release):
        lacking = sorted(f for f in use.features if release.lacks(f) or release.hides(f))
        yield from ((feature, use.declaration.path) for feature in lacking)


def _failure(workspace: Workspace, answer: Answer) -> Failure:
    said = str(answer.refusal) if answer.refusal else answer.error
    return Failure(workspace, gist_of(said), said, is_build=False)


def _left_worse(workspace: Workspace, said: str) -> Failure:
    return Failure(workspace, (said,), said, is_build=False, is_refused=True)


def _made_worse(run: FixRun, workspace: Workspace) -> Failure | None:
    """Returns a failure if following the manifests took a pin down or added a guard's error."""
    old = run.transaction.first_model.locks_by_path[workspace.lock_path]
    new = run.model.locks_by_path[workspace.lock_path]
    held = {package.slot: package.version for package in old.packages}
    for package in (p for p in new.packages if p.is_registry and held.get(p.slot) != p.version):
        said = ""
        if package.version < held.get(package.slot, package.version):
            said = f"{package.name} would go down from {held[package.slot]} to {package.version}"
        elif package.slot in run.releases.kept:
            said = str(run.releases.refusal(workspace, node_of(package, new)) or "")
        if said and not run.releases.is_forced:
            return _left_worse(workspace, said)
    return None


def _split_shared_pins(run: FixRun) -> Iterator[Failure]:
    """Yields a failure for each lock where a dependency now needs a shared crate's old range.

    `shared-pins` would report that, and no fix could clear it.
    """
    off_pin = [] if run.releases.is_forced else list(_copies_off_pin(run, run.model))
    if not off_pin:
        return
    first = run.transaction.first_model
    known = {(copy.lock.path, copy.package.name) for _, copy in _copies_off_pin(run, first)}
    for workspace, (lock, package, _) in off_pin:
        users = [f"{each.name} {each.version}" for each in lock.dependents(package) if each.source]
        if users and (lock.path, package.name) not in known:
            stays = f"{package.version} would stay for {some_of(users)}"
            yield _left_worse(workspace, f"{package.name} is a shared pin, and {stays}")


def _copies_off_pin(run: FixRun, model: Model) -> Iterator[tuple[Workspace, OldCopy]]:
    for group in pin_groups(model, run.config):
        standards = ((crate, group.standard(crate)) for crate in group.crates)
        pins = {crate: Destination(each.in_effect) for crate, each in standards if each}
        for workspace, lock in model.live_locks.items():
            for copy in copies_left_behind(workspace, lock, pins):
                if not run.config.is_allowed(LOCK_CODE, copy.package.name, lock.path):
                    yield workspace, copy


def _upgrade_notes(
    run: FixRun,
    sets: UpgradeSets,
    concerned: Sequence[DirectDependency],
    named: Collection[DirectDependency],
    chosen: _Choice,
    setbacks: Mapping[DirectDependency, Setback],
) -> Iterator[Note]:
    yield from _upgraded_notes(run, sets, chosen)
    short = [
        crate
        for crate in concerned
        if crate.steps and crate.movers(crate.steps[0])
        if crate not in chosen or chosen[crate].slot != crate.steps[0].slot
    ]
    for each in sets.sets(short, tight=True):
        if causes := [setbacks[crate] for crate in each if crate in setbacks]:
            yield _setback_note(each, causes[0], chosen)
        else:
            partner = next(filter(None, map(sets.follows.get, each)), None)
            yield Note("remark", f"{_moves(each)} waits for {partner}, which must move with it")
    yield from _hold_notes(concerned)
    yield from _outcome(run, concerned, named, chosen, setbacks)


def _as_locked(run: FixRun, crate: DirectDependency, release: Release) -> Release:
    """The locks may stop below the release that was tried, if its requirements cannot be met."""
    if run.dry_run:
        return release
    held = (p for copies in run.model.locked_copies(crate.name).values() for p in copies)
    highest = max((p.version for p in held if p.slot == release.slot), default=release.version)
    return crate.rows.get(min(highest, release.version)) or release


def _move(crate: DirectDependency, release: Release) -> str:
    """Describes one upgrade, such as `rand 0.7, 0.8 → 0.9.2`."""
    uses = crate.movers(release)
    lowest = (use.release.version if use.release else use.requirement.lower_bound for use in uses)
    ranges = dict.fromkeys(v.range.removesuffix(".x") for v in sorted(filter(None, lowest)))
    return f"{crate.name} {', '.join(ranges)} → {release.version.text.partition('+')[0]}"


def _moves(crates: UpgradeSet) -> str:
    return some_of(_move(crate, crate.steps[0]) for crate in crates)


def _upgraded_notes(run: FixRun, sets: UpgradeSets, chosen: _Choice) -> Iterator[Note]:
    if not chosen:
        return
    uses = [use for crate, release in chosen.items() for use in crate.movers(release)]
    manifests = count(len({use.declaration.path for use in uses}), "manifest")
    verb = run.did("upgrade", "upgraded")
    yield Note(
        "done", f"{verb} {count(len(chosen), 'crate')} in {manifests}:", subjects=("upgrade",)
    )
    for each in sets.sets(sorted(chosen, key=str), tight=True):
        moves = (_move(crate, _as_locked(run, crate, chosen[crate])) for crate in each)
        yield Note("done", "  " + "; ".join(moves))
    if run.builder is None:
        lockless = {str(w) for use in uses for w in use.workspaces if not run.model.live_lock(w)}
        message = "none of this was built"
        if lockless:
            message += f", nor resolved where there is no lock: {some_of(sorted(lockless))}"
        yield Note("remark", message)


def _setback_note(crates: UpgradeSet, setback: Setback, chosen: _Choice) -> Note:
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


def _hold_notes(crates: Sequence[DirectDependency]) -> Iterator[Note]:
    """Yields one note for each kind of hold."""
    by_kind: dict[str, dict[str, list[str]]] = {}
    for crate in crates:
        for kind, reason in dict(reversed(crate.breaking_holds())).items():
            by_kind.setdefault(kind, {}).setdefault(reason, []).append(crate.name)
    for kind, by_reason in sorted(by_kind.items()):
        listed = [f"{some_of(names, _MAX_NAMES)} ({why})" for why, names in by_reason.items()]
        others = [name for names in list(by_reason.values())[2:] for name in names]
        listed[2:] = [f"also {some_of(others, 2 * _MAX_NAMES)}"] if others else []
        yield Note("remark", f"held by {_HOLDERS.get(kind, f'the {kind}')}: {'; '.join(listed)}")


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
        note = Note("no-index", f"no index here lists {some_of(map(str, unknown), _MAX_NAMES)}")
        yield note if unknown == concerned else note.as_warning()
    if staying:
        message = f"{some_of(staying, _MAX_NAMES)} could not be upgraded"
        yield Note("blocked", message, subjects=tuple(staying))
    elif setbacks and not chosen and all(each.is_unverified for each in setbacks.values()):
        advice = "make a workspace build, or set `[build] command` in guards.toml"
        yield Note("not-verified", "nothing could be verified, so nothing is upgraded", help=advice)
    elif not any(crate.is_behind for crate in concerned):
        looked_at = count(len(concerned) - len(unknown), "direct dependency")
        yield Note("remark", f"of {looked_at}, none is a breaking release behind")
    elif not chosen:
        yield Note("remark", "nothing is upgraded")
