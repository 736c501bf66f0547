"""Building a fix's staged result, and finding the move that breaks it."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from guards.cargo.crate import Crate, Dependency
from guards.cargo.lock import Lock, Slot
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.policy.reach import reached_workspaces
from guards.repo import paths
from guards.toolchain.builder import Builder, Failure
from guards.words import count, some_of

_Move = TypeVar("_Move")
# After this many guesses from the error text, bisection is quicker.
_MAX_GUESSES = 2
# After this many releases of a crate have broken a build, its pin stays where it is.
_MAX_RELEASES = 3
_MAX_NAMED = 6
_WITHOUT_BUILD = "`--no-build` makes the change all the same"


class _StagedChange(NamedTuple):
    """A pin that has moved in the lock of the workspace in this folder, or an edited file."""

    name: str
    pin: tuple[str, Slot] | None = None
    # The release that the pin has moved to. None stands for any.
    version: Version | None = None


def without_broken_builds(
    run: FixRun, builder: Builder, work: Callable[[], list[Note]], trial: Callable[[], object]
) -> list[Note]:
    """Repeats the work, leaving out one more move each time, until all builds as before.

    `trial` does the work without its checks, which is enough to tell which move is at fault.
    """
    take_back = run.transaction.checkpoint()
    left: dict[_StagedChange, Note] = {}
    while True:
        notes = work()
        failure = build_failure(run)
        if failure is None:
            # The solver names most pins that stay, with the cause that it was given.
            said = "\n".join(line for note in notes for line in (note.message, *note.details))
            stayed = (note for change, note in left.items() if not _has_moved(run, change))
            unsaid = (note for note in stayed if note.message.partition(": ")[2] not in said)
            return [*notes, *what_was_built(run, builder), *unsaid]
        culprit, failure = _culprit(run, failure, take_back, trial)
        take_back()
        if culprit is None:
            message = f"nothing was written: after the fix, {describe(failure)}"
            return [Note("breaks-build", message, (), failure.lines, _WITHOUT_BUILD)]
        cause = f"breaks the build of {failure.workspace}: {', '.join(failure.lines)}"
        tries = 1 + sum(change.pin == culprit.pin for change in left)
        ruled_out = culprit if tries < _MAX_RELEASES else culprit._replace(version=None)
        _leave_out(run, [ruled_out], cause)
        where = failure.workspace.lock_path if culprit.pin else culprit.name
        message = f"{culprit.name} is left alone, since its change: {cause}"
        left[culprit] = Note("breaks-build", message, (where,), help=_WITHOUT_BUILD)


def build_failure(run: FixRun, folders: Collection[str] | None = None) -> Failure | None:
    """Returns the failure of the first changed workspace that built before and no longer does."""
    if run.builder is None:
        return None
    reached = reached_workspaces(run.model, run.transaction.changes)
    failures = (
        run.builder.failure(run.model, workspace, changed, _moved_crates(run, workspace))
        for workspace, changed in reached.items()
        if folders is None or workspace.folder in folders
    )
    return next(filter(None, failures), None)


def _moved_crates(run: FixRun, workspace: Workspace) -> set[str]:
    return {dependency.crate for _, dependency in _moved_dependencies(run, workspace)}


def _moved_dependencies(run: FixRun, workspace: Workspace) -> Iterator[tuple[Crate, Dependency]]:
    """Yields the members' dependencies whose requirement or locked release has changed."""
    before = run.transaction.first_model
    old, new = (model.locks_by_path.get(workspace.lock_path) for model in (before, run.model))
    for member in workspace.members:
        was = before.crate(member.folder)
        stated = {(each.key, each.pin) for each in was.dependencies} if was else set()
        # The member's own version may have changed, so each lock is asked for the one that it has.
        risen = {name for name, _ in _locked_below(new, member) - _locked_below(old, was or member)}
        for each in member.dependencies:
            has_changed = each.crate in risen or (each.key, each.pin) not in stated
            if each.pin.form != "path" and has_changed:
                yield member, each


def _locked_below(lock: Lock | None, member: Crate) -> set[tuple[str, str]]:
    own = lock.local(member.name, member.version) if lock else None
    below = lock.dependencies(own) if lock and own else ()
    return {(each.name, each.pin) for each in below}


def suspects(
    moves: Sequence[_Move], names: Callable[[_Move], Iterable[str]], failure: Failure
) -> list[_Move]:
    """Returns the moves whose crates the failure names, in the order that it names them."""

    def position(name: str) -> int:
        spelled = re.sub(r"\\?[-_]", "[-_]", re.escape(name))
        found = re.search(rf"(?<![\w-]){spelled}(?:(?![\w-])|-\d)", failure.clues)
        return found.start() if found else len(failure.clues)

    positions = [min(map(position, names(move))) for move in moves]
    named = sorted((at, n) for n, at in enumerate(positions) if at < len(failure.clues))
    return [moves[n] for _, n in named]


def find_culprit(
    moves: Sequence[_Move],
    failure: Failure,
    names: Callable[[_Move], Iterable[str]],
    attempt: Callable[[list[_Move]], Failure | None],
) -> tuple[list[_Move], _Move, Failure]:
    """Bisects moves that fail together.

    Returns some moves that pass, one move that fails on top of those, and its failure.
    """
    passing: list[_Move] = []
    remaining, guesses = list(moves), _MAX_GUESSES
    while remaining[1:]:
        guess = suspects(remaining, names, failure)[:1] if guesses else []
        guesses -= len(guess)
        tried = guess or remaining[: len(remaining) // 2]
        if result := attempt(passing + tried):
            remaining, failure = tried, result
        else:
            passing += tried
            remaining = [move for move in remaining if move not in tried]
    return passing, remaining[0], failure


def describe(failure: Failure) -> str:
    verb = "does not build" if failure.is_build else "does not resolve"
    if failure.is_refused:
        verb = "would be left worse off"
    return f"{failure.workspace.folder or 'the root workspace'} {verb}"


def what_was_built(run: FixRun, builder: Builder) -> Iterator[Note]:
    reached = reached_workspaces(run.model, run.transaction.changes)
    reasons = {workspace: builder.why_not_verified(run.model, workspace) for workspace in reached}
    if built := sum(not reason for reason in reasons.values()):
        verb = "builds" if built == 1 else "build"
        tries = count(builder.builds, "build")
        yield Note("done", f"{count(built, 'changed workspace')} still {verb}, after {tries}")
    yield from not_verified(run, reasons)
    yield from _not_compiled(run, builder, [w for w, reason in reasons.items() if not reason])


def _not_compiled(run: FixRun, builder: Builder, built: list[Workspace]) -> Iterator[Note]:
    """Warns of moved crates that no build compiled, such as those for another platform."""
    idle: dict[str, set[str]] = {}
    for workspace in built:
        compiled = builder.compiled.get(workspace.folder, set())
        for member, dependency in _moved_dependencies(run, workspace):
            given = {_bare(name) for package, name in compiled if package == member.name}
            # A library may have another name than its package, as `md-5` has.
            unclaimed = given - {_bare(each.key) for each in member.dependencies}
            names = {_bare(dependency.key), *(n for n in unclaimed if n in _bare(dependency.crate))}
            if given.isdisjoint(names):
                idle.setdefault(dependency.crate, set()).add(member.manifest.path)
    if idle:
        message = f"not verified: {some_of(sorted(idle), _MAX_NAMED)}, which no build has compiled"
        manifests = tuple(sorted(set().union(*idle.values())))
        advice = "build for the other targets or features too, or add them to `[build] command`"
        yield Note("warning", message, manifests, (f"for {some_of(manifests)}",), advice)


def _bare(name: str) -> str:
    return re.sub("[-_]", "", name)


def not_verified(run: FixRun, reasons: dict[Workspace, str]) -> Iterator[Note]:
    by_reason: dict[str, list[Workspace]] = {}
    for workspace, reason in reasons.items():
        if reason:
            by_reason.setdefault(reason, []).append(workspace)
    if by_reason:
        every = [workspace for alike in by_reason.values() for workspace in alike]
        message = f"not verified: {count(len(every), 'workspace')}"
        details = (f"{some_of(map(str, alike))}: {reason}" for reason, alike in by_reason.items())
        build = shlex.join(run.config.top.build.command)
        advice = f"the build is `{build}`; `guards explain build` shows how to change it"
        yield Note(
            "warning", message, tuple(w.manifest.path for w in every), tuple(details), advice
        )


def _has_moved(run: FixRun, change: _StagedChange) -> bool:
    """Whether another release has taken the place of the one that broke the build."""
    here = (w for w in run.model.workspaces if change.pin and w.folder == change.pin[0])
    return any(each.pin == change.pin for w in here for each in _optional_changes(run, w))


def _culprit(
    run: FixRun, failure: Failure, take_back: Callable[[], None], trial: Callable[[], object]
) -> tuple[_StagedChange | None, Failure]:
    """Finds the change that breaks the build. It is None if no optional change is at fault."""
    folder, changes = failure.workspace.folder, _optional_changes(run, failure.workspace)
    kept_files, kept_pins = set(run.transaction.kept), dict(run.releases.breaks_build)

    def attempt(made: list[_StagedChange]) -> Failure | None:
        take_back()
        others = [each._replace(version=None) for each in changes if each not in made]
        _leave_out(run, others, "is left out")
        trial()
        run.transaction.kept, run.releases.breaks_build = set(kept_files), dict(kept_pins)
        return build_failure(run, [folder])

    if not changes or attempt([]):
        return None, failure
    return find_culprit(changes, failure, lambda c: [paths.base_name(c.name)], attempt)[1:]


def _optional_changes(run: FixRun, workspace: Workspace) -> list[_StagedChange]:
    """Returns the changes to the workspace that the fix chose itself, and so may leave out."""
    old, new = (
        model.locks_by_path.get(workspace.lock_path)
        for model in (run.transaction.first_model, run.model)
    )
    held = {package.slot: package.version for package in old.packages} if old else {}
    pins = [
        _StagedChange(package.name, (workspace.folder, package.slot), package.version)
        for package in (new.packages if new else ())
        if package.is_registry and held.get(package.slot, package.version) != package.version
    ]
    reached = reached_workspaces(run.model, run.transaction.changes if run.chooses_edits else ())
    files = sorted(reached.get(workspace, set()) - run.model.lock_paths)
    ruled_out = run.releases.breaks_build.keys()
    chosen = (
        p for p in pins if p.pin and ruled_out.isdisjoint([(*p.pin, p.version), (*p.pin, None)])
    )
    return [*chosen, *map(_StagedChange, files)]


def _leave_out(run: FixRun, changes: list[_StagedChange], cause: str) -> None:
    run.releases.breaks_build |= {(*c.pin, c.version): cause for c in changes if c.pin}
    run.transaction.kept |= {change.name for change in changes if not change.pin}
