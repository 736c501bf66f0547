"""`guards repin`: moves crates to another pin in every manifest and lock."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from guards.cargo.lock import Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import Requirement, parse_requirement
from guards.cargo.source import COMMIT, CRATES_IO, git_source
from guards.cargo.workspace import Workspace
from guards.checks.text_fix import rewrite_notes, stage_manifest_edits
from guards.commands.follow_up import unreadable_file_notes, update_inventory, update_pin_copies
from guards.commands.moves import next_step
from guards.commands.selection import path_from_user, select_crates
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.finding import Location
from guards.fix_result import Note, behind_symlink, left_in
from guards.policy.pin_groups import LOCK_CODE, OVERRIDE_KINDS, Destination, pin_groups
from guards.policy.pin_moves import aliases_that_must_stay, edits_towards, is_self_dependency
from guards.repo import paths
from guards.solve.left import unresolved
from guards.solve.relock import (
    Moving,
    OldCopy,
    choose_versions,
    copies_left_behind,
    is_open,
    old_copies,
    reads_any_of,
    relock,
    relocked,
    would_relock,
)
from guards.words import count, did_you_mean, some_of

# For each crate that is given as `CRATE@RANGE`, the semver ranges that move.
Ranges = Mapping[str, Collection[str]]
_DECLARATION_CODES = ("shared-pins/source", "shared-pins/version", "manifest-parity/range")


class RepinRequest(NamedTuple):
    crates: Sequence[str]
    version: str | None = None
    git: str | None = None
    # Such as ("tag", "v1.0.0").
    reference: tuple[str, str] | None = None
    path: str | None = None
    precise: str | None = None

    @property
    def names(self) -> list[str]:
        return [text.partition("@")[0] for text in self.crates]

    @property
    def ranges(self) -> dict[str, set[str]]:
        """For the crates that are given as `rand@0.8`, the ranges that move."""
        ranges: dict[str, set[str]] = {}
        for name, at, text in (each.partition("@") for each in self.crates):
            if at:
                ranges.setdefault(name, set()).add(_range(name, text))
        return ranges


def repin(run: FixRun, request: RepinRequest, *, keep_going: bool) -> list[Note]:
    before = run.model
    request = _expand_patterns(before, request)
    moving = _destinations(before, run.config, request)
    if not run.dry_run:
        run.cargo.require()
    take_back = run.transaction.checkpoint()
    notes = unreadable_file_notes(run)
    staying = [
        d for crate, to in moving.items() for d in aliases_that_must_stay(before, crate, to.pin)
    ]
    # A renamed second dependency moves if its range is named, unless its manifest already has the
    # crate in the new range.
    staying = [
        d for d in staying if d.crate not in request.ranges or _has_twin(before, d, moving[d.crate])
    ]

    def rewrite(is_final: bool) -> tuple[list[Note], set[str], Moving]:
        rewritten = []
        if not request.precise:
            rewritten += _rewrite_manifests(run, moving, request.ranges, staying, is_final=is_final)
        edited = set(run.transaction.changes)
        rewritten += update_pin_copies(run)
        return rewritten, edited, _workspaces_to_relock(run, moving, request.ranges, edited)

    if not run.dry_run and any(map(is_open, moving.values())):
        # An exact requirement needs the version, which only cargo can tell.
        moving |= choose_versions(run, moving, rewrite(is_final=False)[2], request.ranges)
        take_back()
    rewritten, edited, by_lock = rewrite(is_final=True)
    notes += rewritten
    if run.dry_run:
        notes += would_relock("repin", [workspace.lock_path for workspace in by_lock])
        return [*notes, *_outcome(run, request, moving, has_failed=bool(left_in(notes)))]
    if keep_going or not left_in(notes):
        failures = relock(run, by_lock, is_stated=True)
        notes += unresolved(failures, "left stale" if keep_going else "the repin cannot finish")
        failed = {workspace for workspace, _ in failures}
        settled = {w.folder: here for w, here in by_lock.items() if w not in failed}
        notes += _old_copy_notes(run, before, settled, staying, request.ranges)
        notes += relocked(run, "repin", before)
    if left_in(notes) and not keep_going:
        take_back()
        nothing = Note("remark", "nothing was written; `--keep-going` writes all that can be moved")
        return [nothing, *(note for note in notes if note.kind != "done")]
    lockless = (w for w in run.model.workspaces if w not in run.model.live_locks)
    if untried := [str(w) for w in lockless if reads_any_of(run.model, w, edited)]:
        message = f"cargo has not tried the pin where there is no lock: {some_of(untried)}"
        notes.insert(0, Note("remark", message))
    notes += [*update_inventory(run), *next_step(run, moving)]
    return [*_outcome(run, request, moving, has_failed=bool(left_in(notes))), *notes]


def _range(name: str, text: str) -> str:
    with suppress(ValueError):
        if text[:1].isdigit() and (lowest := parse_requirement(text).lower_bound):
            return lowest.range
    raise CannotRun(f"`{name}@{text}` names no range; write it as `{name}@1` or `{name}@0.8`")


def _is_in_ranges(ranges: Collection[str], pin: Pin) -> bool:
    """Whether the lowest version that the pin's requirement matches is in one of the ranges."""
    lowest = pin.requirement.lower_bound if pin.requirement else None
    return lowest is not None and lowest.range in ranges


def _expand_patterns(model: Model, request: RepinRequest) -> RepinRequest:
    """Replaces each glob pattern with the declared crates that it matches.

    Without `--path`, a pattern skips the crates that are only ever path dependencies, unless it
    matches no others.
    """
    declared = [d for manifest in model.manifests for d in manifest.declarations if d.pin]
    crates: list[str] = []
    for text in request.crates:
        name, at, version = text.partition("@")
        if "*" not in name:
            crates.append(text)
            continue
        fitting = [
            d
            for d in declared
            if d.pin and (not at or _is_in_ranges([_range(name, version)], d.pin))
        ]
        if request.path is None:
            outside = {d.crate for d in fitting if d.pin and d.pin.form != "path"}
            known = outside if fnmatch.filter(outside, name) else {d.crate for d in fitting}
        else:
            known = {d.crate for d in fitting if model.package_folders(d.crate)}
        crates += (
            each + at + version for each in select_crates([name], known, "no manifest names {}")
        )
    return request._replace(crates=crates)


def _destinations(model: Model, config: Config, request: RepinRequest) -> dict[str, Destination]:
    crates = _with_their_groups(model, config, request.names)
    for name, ranges in request.ranges.items():
        pins = [d.pin for d in model.declarations_of(name) if d.pin and d.pin.requirement]
        if missing := [
            each for each in ranges if not any(_is_in_ranges([each], pin) for pin in pins)
        ]:
            stated = some_of(sorted({str(pin.requirement) for pin in pins})) or "no version of it"
            raise CannotRun(f"no manifest requires {name} {missing[0]}; they require {stated}")
    try:
        if request.version is not None:
            return {crate: _to_release(model, crate, request.version) for crate in crates}
        if request.path is not None:
            return {crate: _to_folder(model, crate, request.path) for crate in crates}
        if request.precise is not None:
            return dict.fromkeys(crates, _to_commit(model, config, crates, request.precise))
        url = request.git or _present_git_pin(model, config, crates, by_url=True).url
        source = git_source(url, *(request.reference or ()))
    except ValueError as error:
        raise CannotRun(str(error)) from None
    return dict.fromkeys(crates, Destination(Pin("git", None, source, url)))


def _with_their_groups(model: Model, config: Config, named: Sequence[str]) -> list[str]:
    locked = {p.name for lock in model.live_locks.values() for p in lock.packages}
    known = locked.union(d.crate for m in model.manifests for d in m.declarations if d.pin)
    for name in named:
        if name not in known:
            raise CannotRun(f"no manifest or lock names `{name}`{did_you_mean(name, known)}")
    crates = dict.fromkeys(named)
    for group in pin_groups(model, config):
        if not crates.keys().isdisjoint(group.crates):
            crates.update(dict.fromkeys(c for c in group.crates if c in known))
    return list(crates)


def _to_release(model: Model, crate: str, text: str) -> Destination:
    """Returns a pin on the registry that the crate comes from now, or else on crates.io."""
    requirement = parse_requirement(text)
    pins = [d.pin for d in model.declarations_of(crate) if d.pin and d.pin.form == "registry"]
    registries = Counter(pin._replace(requirement=requirement) for pin in pins)
    pin = max(
        registries, key=registries.__getitem__, default=Pin("registry", requirement, CRATES_IO)
    )
    return Destination(pin, requirement.stated_version)


def _to_folder(model: Model, crate: str, text: str) -> Destination:
    top = path_from_user(model.files.tree.root, text)
    if top is None:
        raise CannotRun(f"`{text}` is no folder within the repository")
    found = [folder for folder in model.package_folders(crate) if paths.is_within(folder, top)]
    if not found:
        raise CannotRun(f"there is no package `{crate}` below {paths.shown(top)}")
    if len(found) > 1:
        raise CannotRun(f"`{crate}` could be {some_of(found)}; give a narrower --path")
    return Destination(Pin("path", folder=found[0]))


def _to_commit(model: Model, config: Config, crates: list[str], commit: str) -> Destination:
    if not COMMIT.fullmatch(commit):
        raise CannotRun(f"--precise takes a commit hash, not `{commit}`")
    commit = commit.lower()
    pin = _present_git_pin(model, config, crates, by_url=False)
    assert pin.source is not None
    _, _, kind, reference = pin.source
    is_fixed = kind == "rev" and re.fullmatch("[0-9a-f]{7,64}", reference)
    if is_fixed and not (commit.startswith(reference) or reference.startswith(commit)):
        raise CannotRun(f'the manifests state `rev = "{reference}"`; move it with --rev {commit}')
    return Destination(pin, commit=commit)


def _present_git_pin(model: Model, config: Config, crates: list[str], *, by_url: bool) -> Pin:
    """Returns the `shared-pins` authority's git pin, else the manifests', else the locks'."""
    standards = (g.standard(c) for g in pin_groups(model, config) for c in crates if c in g.crates)
    locked = (p for lock in model.live_locks.values() for c in crates for p in lock.named(c))
    for pins in (
        [standard.in_effect for standard in standards if standard],
        [d.pin for crate in crates for d in model.declarations_of(crate) if d.pin],
        [Pin("git", None, p.source, p.origin.url) for p in locked if p.origin and p.is_git],
    ):
        git = {
            p.source.url if by_url else str(p.source): p
            for p in pins
            if p.source and p.form == "git"
        }
        if len(git) > 1:
            advice = "name one with --git" if by_url else "first move them to one with --git"
            raise CannotRun(f"{some_of(crates)} come from {some_of(sorted(git))}; {advice}")
        if git:
            return next(iter(git.values()))._replace(requirement=None)
    advice = "give the URL with --git" if by_url else "--precise moves only a git pin"
    raise CannotRun(f"nothing takes {some_of(crates)} from git; {advice}")


def _has_twin(model: Model, declaration: Declaration, to: Destination) -> bool:
    """Whether the same manifest has the crate in the destination's range under another key."""
    lowest = to.pin.requirement.lower_bound if to.pin.requirement else None
    others = (d for d in model.declarations_of(declaration.crate) if d.key != declaration.key)
    beside = (d.pin for d in others if d.path == declaration.path and d.pin)
    return lowest is not None and any(_is_in_ranges([lowest.range], pin) for pin in beside)


def _outcome(
    run: FixRun, request: RepinRequest, moving: Mapping[str, Destination], *, has_failed: bool
) -> Iterator[Note]:
    files = run.transaction.changes
    if not files:
        reason = "" if has_failed else f": {some_of(moving)} already had that pin"
        yield Note("remark", f"nothing moved{reason}")
        return
    if along := [crate for crate in moving if crate not in request.names]:
        shared = "moved along, to keep the pin that they share"
        yield Note("remark", f"{some_of(along, len(along))} {shared}")
    extent = f"{count(len(files), 'file')}, {count(run.cargo.calls, 'cargo call')}"
    yield Note("remark", f"{run.did('repin', 'repinned')} {some_of(moving, len(moving))}: {extent}")


def _workspaces_to_relock(
    run: FixRun, moving: Mapping[str, Destination], ranges: Ranges, edited: set[str]
) -> Moving:
    model, config = run.model, run.config
    by_lock = {}
    for workspace, lock in model.live_locks.items():
        here = {c: d for c, d in moving.items() if not config.is_allowed(LOCK_CODE, c, lock.path)}
        held = [p for p in (*lock.packages, *lock.unused_patches) if p.name in moving]
        # Where only a range moves, the manifests say which locks are meant.
        is_meant = any(package.name in here and package.name not in ranges for package in held)
        if is_meant or (held and reads_any_of(model, workspace, edited)):
            by_lock[workspace] = {
                crate: _not_below(to, lock.named(crate)) if crate in ranges else to
                for crate, to in here.items()
            }
    return by_lock


def _not_below(destination: Destination, held: Iterable[Package]) -> Destination:
    pin, version, _ = destination
    fitting = [p.version for p in held if p.is_registry and version and pin.accepts(p.version)]
    return destination._replace(version=max([version, *fitting])) if version else destination


def _rewrite_manifests(
    run: FixRun,
    moving: Mapping[str, Destination],
    ranges: Ranges,
    staying: list[Declaration],
    *,
    is_final: bool,
) -> list[Note]:
    """Stages the new pins. Unless `is_final`, they stay loose so that cargo can choose."""
    model, remarks = run.model, []
    # These must be spelled alike everywhere.
    shared = {crate for group in pin_groups(model, run.config) for crate in group.crates}
    places: list[Location] = []
    for crate, destination in moving.items():
        for declaration, old in _selected(model, crate, ranges):
            if not _must_change(model, declaration, old, destination.pin):
                continue
            pin = (
                destination.pin
                if crate in shared
                else _as_tight_as(old, destination, is_final, may_lower=crate not in ranges)
            )
            place = declaration.location(edits=edits_towards(model, declaration, pin))
            at = f"{place.path}:{place.line}"
            if any(run.config.is_allowed(code, crate, place.path) for code in _DECLARATION_CODES):
                remarks.append(f"{at} is left alone: it is allowed to differ")
            elif declaration in staying:
                remarks.append(f"{at} is left alone: `{declaration.key}` is a second {crate}")
            elif not place.edits:
                remarks.append(f"{at} keeps `{old.requirement}`, which is tighter")
            else:
                places.append(place)
    taken = stage_manifest_edits(run, places)
    linked = sorted({at.path for at in places} - {at.path for at in taken})
    notes = rewrite_notes(run, "repin", taken, "pin", "manifest")
    return [*notes, *(Note("remark", line) for line in remarks), *map(behind_symlink, linked)]


def _selected(model: Model, crate: str, ranges: Ranges) -> list[tuple[Declaration, Pin]]:
    """Returns the declarations that move.

    `CRATE@RANGE` selects the plain registry requirements in that range. Only if there are none does
    it select path dependencies, or keys that name their range, such as `http02`.
    """
    pins = [(d, d.pin) for d in model.declarations_of(crate) if d.pin]
    if crate not in ranges:
        return pins
    pins = [(d, pin) for d, pin in pins if _is_in_ranges(ranges[crate], pin)]
    return [
        (d, pin) for d, pin in pins if pin.form == "registry" and not d.is_renamed_for_version
    ] or pins


def _must_change(model: Model, declaration: Declaration, old: Pin, pin: Pin) -> bool:
    if old.agrees_with(pin):
        # After a breaking release, the `version` beside a path no longer fits.
        crate = model.crate(pin.folder) if pin.form == "path" else None
        return bool(crate and crate.version and not old.accepts(crate.version))
    if is_self_dependency(declaration):
        return False
    if old.form != "registry" or pin.form == "registry" or declaration.kind in OVERRIDE_KINDS:
        return True
    # Where a [patch] carries the pin, the requirement under it stays.
    manifest = model.manifest(declaration.folder)
    workspace = model.workspace_of(manifest) if manifest else None
    return not (workspace and any(o.crate == declaration.crate for o in workspace.overrides))


def _as_tight_as(old: Pin, destination: Destination, is_final: bool, *, may_lower: bool) -> Pin:
    """Returns the new pin without loosening the old: for `0.9`, `0.9.3` stays and `=` is kept."""
    new = destination.pin
    was, wanted = old.requirement, new.requirement
    if not (was and wanted and old.form == new.form == "registry" and wanted.text[0].isdigit()):
        return new
    is_lowered = may_lower and wanted.stated_version and not was.matches(wanted.stated_version)
    if was.is_within(wanted) and not is_lowered:
        return new._replace(requirement=was)
    tight = _with_operator(was, wanted, destination) if is_final else None
    return new._replace(requirement=tight or wanted)


def _with_operator(
    was: Requirement, wanted: Requirement, destination: Destination
) -> Requirement | None:
    version = destination.version or wanted.lower_bound
    if len(was.comparators) != 1 or version is None or was.text[0] not in "=~":
        return None
    # `=1.2` and `~1.2` hold the minor version, and `=1.2.3` the whole.
    parts = len(was.comparators[0].numbers)
    is_whole = parts == 3 or wanted.stated_version
    numbers = version.text.partition("+")[0] if is_whole else ".".join(map(str, version[:parts]))
    tight = parse_requirement(f"{was.text[0]}{numbers}")
    return tight if tight.is_within(wanted) else None


def _old_copy_notes(
    run: FixRun,
    before: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
    ranges: Ranges,
) -> list[Note]:
    behind = _left_behind(before, run.model, settled, staying, ranges)
    shared = {crate for group in pin_groups(before, run.config) for crate in group.crates}
    kept = [h for h in behind if h.package.name not in shared and _is_only_transitive(h, before)]
    failed = [copy for copy in behind if copy not in kept]
    return [*map(Note.as_warning, old_copies(kept)), *old_copies(failed)]


def _is_only_transitive(copy: OldCopy, before: Model) -> bool:
    """Whether the copy is in an old semver range that only third parties still require."""
    lock, package, destination = copy
    if not (
        package.is_registry
        and destination.pin.form == "registry"
        and before.declarations_of(package.name)
    ):
        return False
    is_other_range = destination.version is None or destination.version.range != package.slot.range
    return is_other_range and all(dependent.source for dependent in lock.dependents(package))


def _left_behind(
    before: Model,
    after: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
    ranges: Ranges,
) -> list[OldCopy]:
    """The copies that should have moved, in the workspaces that cargo has settled."""
    left = []
    # A repin that no manifest and no lock follows has failed, whatever ranges the locks hold.
    accounted_for = {c for here in settled.values() for c in here if before.declarations_of(c)}
    for workspace, lock in after.live_locks.items():
        here = settled.get(workspace.folder, {})
        for crate, destination in here.items():
            if any(destination.is_reached_by(p, workspace) for p in lock.named(crate)):
                accounted_for.add(crate)
        for copy in copies_left_behind(workspace, lock, here):
            package = copy.package
            is_selected = package.slot.range in ranges.get(package.name, [package.slot.range])
            if not (is_selected or copy.destination.pin.accepts(package.version)):
                continue
            keepers = {d.path for d in staying if _asks_for(d, copy.package, workspace)}
            if not (keepers and reads_any_of(after, workspace, keepers)):
                left.append(copy)
    return [h for h in left if h.package.name not in accounted_for or _was_meant_to_move(before, h)]


def _asks_for(declaration: Declaration, package: Package, workspace: Workspace) -> bool:
    pin = declaration.pin
    if pin is None or declaration.crate != package.name:
        return False
    return Destination(pin).is_reached_by(package, workspace)


def _was_meant_to_move(before: Model, copy: OldCopy) -> bool:
    """False for a range that only third parties ever required, such as an old major version."""
    package, destination = copy.package, copy.destination
    if not package.is_registry:
        return True
    pins = [destination.pin, *(d.pin for d in before.declarations_of(package.name) if d.pin)]
    ranges = {p.version.range for p in copy.lock.named(package.name) if not p.is_registry}
    return (
        package.slot.range in ranges
        or any(pin.form == "registry" and pin.accepts(package.version) for pin in pins)
        or (destination.version is not None and destination.version.range == package.slot.range)
    )
