"""`guards set-version`: a new version for in-tree crates, and for all that states it."""

from collections.abc import Iterator, Mapping, Sequence

from guards.cargo.crate import Crate
from guards.cargo.local_graph import activations, override_crates, path_closure
from guards.cargo.lock import Lock, Slot
from guards.cargo.lock_reader import damage_in
from guards.cargo.lock_writer import rewrite_lock
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin_edits import pin_edits
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.semver import Version, parse_version, raised_requirement
from guards.cargo.workspace import MANIFEST, Workspace
from guards.checks.manifest_parity import ManifestParityEntry
from guards.checks.manifest_parity.check import released_together
from guards.checks.manifest_parity.snippets import documented_crates, snippets_in
from guards.checks.published_crates import PublishedCrateEntry
from guards.checks.text_fix import rewrite_notes, stage_manifest_edits
from guards.commands.follow_up import unreadable_file_notes, update_inventory, update_pin_copies
from guards.commands.moves import next_step
from guards.commands.selection import path_from_user, select_crates
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun
from guards.finding import Location
from guards.fix_result import Note, behind_symlink, left_in
from guards.policy.folders import is_own_code
from guards.policy.pin_moves import is_self_dependency
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.solve.goals import LockGoal
from guards.solve.left import unresolved
from guards.solve.relock import refresh, relocked, would_relock
from guards.words import command, count, in_locks, some_of

_PARTS = ("major", "minor", "patch")
_SHARED_VERSION = ("workspace", "package", "version")
_MAX_NAMED = 8

# Where a version is written: in a package, or in the workspace that its members inherit from.
_Place = tuple[TomlFile, KeyPath]
_Released = Mapping[Crate, Version]


def set_version(run: FixRun, wanted: str, names: Sequence[str]) -> list[Note]:
    model = run.model
    named = _named_crates(model, names)
    versions = _new_versions(run, wanted, [c.place_of("version") for c in named] or [_root(model)])
    released = {c: versions[at] for c in model.crates if (at := c.place_of("version")) in versions}
    take_back = run.transaction.checkpoint()
    requirements, from_registry = _requirements(model, released)
    places = [
        document.location(key, edits=[document.replace_string(key, version.text)])
        for (document, key), version in versions.items()
        if document.value(key) != version.text
    ]
    taken = set(stage_manifest_edits(run, [*places, *requirements]))
    linked = sorted({at.path for at in (*places, *requirements) if at not in taken})
    notes = [*unreadable_file_notes(run), *map(behind_symlink, linked)]
    notes += rewrite_notes(run, "set-version", requirements, "requirement", "manifest")
    if not left_in(notes):
        notes += [*_relock(run, model, released), *_patches_lost_without_a_lock(run, released)]
    notes += [*update_pin_copies(run), *_raise_snippets(run, released), *update_inventory(run)]
    if left := left_in(notes):
        take_back()
        return [Note("remark", "nothing was written"), *left]
    if not run.transaction.changes:
        return [Note("remark", "nothing changed: all is at that version already")]
    return [
        *_what_was_set(run, released, named),
        *notes,
        *_broken_but_excluded(run, released),
        *next_step(run, {crate.name for crate in released}),
        *_after_publishing(run, released, from_registry),
    ]


def _named_crates(model: Model, names: Sequence[str]) -> list[Crate]:
    by_name: dict[str, list[Crate]] = {}
    for crate in model.crates:
        by_name.setdefault(crate.name, []).append(crate)
    chosen = []
    for text in names:
        path = None if text in by_name else path_from_user(model.files.tree.root, text)
        if path is not None and (at := model.crate(path.removesuffix(MANIFEST).rstrip("/"))):
            chosen.append(at)
            continue
        matching = [by_name[n] for n in select_crates([text], by_name, "there is no package {}")]
        # A pattern passes over fixtures, and over what has no version to set.
        meant = [
            [c for c in each if is_own_code(c.folder) and c.field("version")] for each in matching
        ]
        for namesakes in filter(None, meant if any(meant) else matching):
            if namesakes[1:]:
                folders = some_of(paths.shown(crate.folder) for crate in namesakes)
                raise CannotRun(f"`{namesakes[0].name}` could be {folders}; give its folder")
            chosen += namesakes
    for crate in chosen:
        if not crate.field("version"):
            raise CannotRun(f"{crate.manifest.path} states no `version`; write one there first")
    return chosen


def _root(model: Model) -> _Place:
    if error := model.read_errors.get(MANIFEST):
        raise error
    manifest, crate = model.manifest(""), model.crate("")
    own = crate.place_of("version") if crate and crate.field("version") else None
    if manifest and manifest.shared_version:
        shared = manifest.document, _SHARED_VERSION
        is_inherited = any(each.place_of("version") == shared for each in model.crates)
        return shared if is_inherited else own or shared
    if own:
        return own
    raise CannotRun("the root has no `version` in [workspace.package]; name the crates")


def _new_versions(run: FixRun, wanted: str, named: list[_Place]) -> dict[_Place, Version]:
    """The places of a `same-version` entry go on from the highest of them."""
    together = [{place} for place in named]
    for section in run.config.entries(ManifestParityEntry):
        crates = released_together(section, run.model.crates)
        together.append({crate.place_of("version") for crate in crates if crate.field("version")})
    versions: dict[_Place, Version] = {}
    for place in named:
        moving: set[_Place] = {place}
        while more := [each for each in together if each & moving and not each <= moving]:
            moving.update(*more)
        old, path = max((parse_version(file.value(key).strip()), file.path) for file, key in moving)
        new = _next_version(old, wanted)
        if new[:4] < old[:4] and not run.releases.is_forced:
            raise CannotRun(f"{new} is below {old}, which {path} has; `--force` goes down")
        versions |= dict.fromkeys(moving, new)
    return versions


def _next_version(old: Version, wanted: str) -> Version:
    if wanted not in _PARTS:
        try:
            return parse_version(wanted.removeprefix("v"))
        except ValueError as error:
            raise CannotRun(f"{error}, nor `major`, `minor` or `patch`") from None
    at = _PARTS.index(wanted)
    # The pre-release 2.0.0-rc.1 has made its major step already.
    step = 0 if old.is_pre_release and not any(old[at + 1 : 3]) else 1
    numbers = old.major, old.minor, old.patch
    return parse_version(".".join(map(str, (*numbers[:at], numbers[at] + step, 0, 0)[:3])))


def _requirements(model: Model, released: _Released) -> tuple[list[Location], list[Declaration]]:
    """The edits of those that lead to the tree, and the declarations that lead to a registry."""
    patched = _patched_declarations(model, released)
    edits, from_registry = [], []
    for crate, version in released.items():
        for declaration in model.declarations_of(crate.name):
            pin = declaration.pin
            if pin is None or pin.requirement is None:
                continue
            target = model.crate(pin.folder) if pin.form == "path" else patched.get(declaration)
            if target and target.manifest.path == crate.manifest.path:
                new = raised_requirement(pin.requirement, version, excludes_older=True)
                if new != pin.requirement:
                    changes = pin_edits(declaration, pin._replace(requirement=new))
                    edits.append(declaration.location(edits=changes))
            elif pin.form == "registry":
                from_registry.append(declaration)
    return edits, from_registry


def _patched_declarations(model: Model, released: _Released) -> dict[Declaration, Crate | None]:
    """A requirement leads to the tree if every workspace that builds it patches the crate in."""
    names = {crate.name for crate in released}
    found: dict[Declaration, Crate | None] = {}
    for workspace in model.workspaces:
        patches = {crate.name: crate for crate in override_crates(model, workspace) if crate}
        also = [(crate, frozenset(["default"])) for crate in patches.values()]
        for activation in activations(model, workspace, also).values():
            for dependency, _ in activation.dependencies:
                if dependency.crate in names and dependency.pin.form != "path":
                    patch = patches.get(dependency.crate)
                    is_used = patch and patch.version and dependency.pin.accepts(patch.version)
                    agrees = found.get(dependency.written, patch) is patch
                    found[dependency.written] = patch if is_used and agrees else None
    return found


def _relock(run: FixRun, before: Model, released: _Released) -> list[Note]:
    """A path package's entry is only its name and version, so no cargo and no network is needed.

    Only where a `[patch]` may come into use or fall out of it does cargo have to decide.
    """
    files, in_doubt, notes = {}, set(), []
    by_path = {crate.manifest.path: version for crate, version in released.items()}
    for workspace, lock in before.live_locks.items():
        crates = [c for c in path_closure(before, workspace)[0] if c.manifest.path in by_path]
        versions = {slot: by_path[c.manifest.path] for c in crates for slot in _slots(lock, c)}
        old, new = resolution_of(lock), _with_versions(resolution_of(lock), versions)
        if new == old:
            continue
        if damage := damage_in(lock):
            message = f"{lock.path} is corrupt: {damage[0].what}"
            notes.append(
                Note("cannot-read", message, (lock.path,), help="run `guards --fix` first")
            )
        file = TextFile(lock.path, run.transaction.tree.read(lock.path) or b"")
        files[lock.path] = rewrite_lock(file, lock, new)
        if _bears_on_a_patch(run.model, workspace, old, versions):
            in_doubt.add(lock.path)
    run.transaction.stage(files)
    if run.dry_run:
        notes += would_relock("set-version", sorted(in_doubt))
    elif in_doubt:
        notes += _settle_patches(run, before, in_doubt)
    return [*notes, *relocked(run, "set-version", before)]


def _slots(lock: Lock, crate: Crate) -> list[Slot]:
    """Its entry, even if a hand-made release has left that at an older version."""
    entries = (*lock.named(crate.name), *lock.unused_patches)
    local = [entry for entry in entries if entry.name == crate.name and entry.source is None]
    return [entry.slot for entry in local if entry.version == crate.version or not local[1:]]


def _with_versions(resolution: Resolution, versions: Mapping[Slot, Version]) -> Resolution:
    def slot(old: Slot) -> Slot:
        return old._replace(range=versions[old].text) if old in versions else old

    def node(old: Node) -> Node:
        return old._replace(
            slot=slot(old.slot),
            version=versions.get(old.slot, old.version),
            needs=frozenset(map(slot, old.needs)),
            replace=old.replace and slot(old.replace),
        )

    nodes = map(node, resolution.nodes.values())
    return Resolution({n.slot: n for n in nodes}, tuple(map(node, resolution.unused_patches)))


def _bears_on_a_patch(
    model: Model, workspace: Workspace, old: Resolution, versions: Mapping[Slot, Version]
) -> bool:
    """Whether a patch is unused, or serves a requirement that we cannot read or have not raised."""
    patched = {slot for slot in versions if any(o.crate == slot.name for o in workspace.overrides)}
    if not patched:
        return False
    new = {slot.name: versions[slot] for slot in patched}
    declared = (d for c in path_closure(model, _same(model, workspace))[0] for d in c.dependencies)
    return (
        not patched <= old.nodes.keys()
        or any(
            node.origin and (node.needs & patched or node.replace) for node in old.nodes.values()
        )
        or any(d.crate in new and not d.pin.accepts(new[d.crate]) for d in declared)
    )


def _same(model: Model, workspace: Workspace) -> Workspace:
    return next(each for each in model.workspaces if each.folder == workspace.folder)


def _settle_patches(run: FixRun, before: Model, locks: set[str]) -> Iterator[Note]:
    live = run.model.live_locks.items()
    goals = [LockGoal(w, resolution_of(lock), "refresh") for w, lock in live if lock.path in locks]
    yield from unresolved(refresh(run, goals, is_stated=True), "the release cannot finish")
    old, new = before.locks_by_path, run.model.locks_by_path
    gained = {path: new[path].third_party - old[path].third_party for path in sorted(locks)}
    if (moved := [path for path in gained if gained[path]]) and not run.releases.is_forced:
        names = {slot.name for path in moved for slot, _ in gained[path]}
        yield _patch_lost(names, moved, f"in {in_locks(moved)}")


def _patches_lost_without_a_lock(run: FixRun, released: _Released) -> Iterator[Note]:
    """With no lock to compare, the manifests tell whether a patch still fits."""
    model, old_versions = run.model, {crate.folder: crate.version for crate in released}
    unlocked = [w for w in model.workspaces if w.overrides and w not in model.live_locks]
    unmet: dict[str, set[str]] = {}
    for workspace in unlocked:
        declared = [d for crate in path_closure(model, workspace)[0] for d in crate.dependencies]
        for patch in filter(None, override_crates(model, workspace)):
            old, new = old_versions.get(patch.folder), patch.version
            for each in (d for d in declared if d.crate == patch.name and d.pin.form != "path"):
                if old and new and each.pin.accepts(old) and not each.pin.accepts(new):
                    unmet.setdefault(each.written.path, set()).add(patch.name)
    if unmet and not run.releases.is_forced:
        manifests = sorted(unmet)
        yield _patch_lost(set().union(*unmet.values()), manifests, f"for {some_of(manifests)}")


def _patch_lost(crates: set[str], files: list[str], where: str) -> Note:
    names = some_of(sorted(crates))
    message = f"the [patch] would no longer serve all, and {names} would come from outside"
    advice = "raise the requirements that it no longer meets; `--force` writes it all the same"
    return Note("refused", message, tuple(files), (where,), advice)


def _broken_but_excluded(run: FixRun, released: _Released) -> Iterator[Note]:
    """An excluded manifest is never written, though its requirement may no longer be met."""
    if not run.config.exclude.texts:
        return
    files = run.model.files
    whole = Model(Files(files.tree, Patterns([])))
    broken = {
        declaration.path
        for crate, version in released.items()
        for declaration in whole.declarations_of(crate.name)
        if (pin := declaration.pin) and pin.form == "path" and pin.folder == crate.folder
        if crate.version and pin.accepts(crate.version) and not pin.accepts(version)
    }
    if excluded := sorted(filter(files.exclude.covers, broken)):
        message = f"`exclude` keeps the old requirement in {some_of(excluded)}, which cargo refuses"
        yield Note("warning", message, tuple(excluded), help="raise it by hand")


def _raise_snippets(run: FixRun, released: _Released) -> list[Note]:
    """They follow a compatible release too, as far as their precision shows, and a step down."""
    model, old_versions = run.model, {crate.folder: crate.version for crate in released}
    places = set()
    for section in run.config.entries(ManifestParityEntry):
        selected = section.paths.select(model.files.checked)
        crates = documented_crates(c for c in model.crates if section.paths.covers(c.manifest.path))
        for snippet in snippets_in(Reader(model.files), selected, crates):
            crate, at = snippet.crate, snippet.raised()
            is_allowed = run.config.is_allowed("manifest-parity/snippet", crate.name, at.path)
            if (old := old_versions.get(crate.folder)) is None or is_allowed:
                continue
            goes_down = snippet.version < old and snippet.requirement.matches(old)
            if (snippet.may_rise or goes_down) and at.edits[0].text != at.found:
                places.add(at)
    taken = run.transaction.stage_edits(sorted(places))
    return rewrite_notes(run, "set-version", taken, "snippet", "file")


def _what_was_set(run: FixRun, released: _Released, named: list[Crate]) -> Iterator[Note]:
    if not released:
        yield Note(
            "done", f"{run.did('set', 'set')} the workspace's version, which no crate inherits"
        )
    by_move: dict[tuple[Version | None, Version], list[str]] = {}
    for crate, version in released.items():
        by_move.setdefault((crate.version, version), []).append(crate.name)
    for (old, new), names in by_move.items():
        which = some_of(sorted(names), _MAX_NAMED)
        which = f"{count(len(names), 'crate')} ({which})" if names[_MAX_NAMED:] else which
        yield Note("done", f"{run.did('set', 'set')} {which} from {old} to {new}")
    if along := sorted(crate.name for crate in released if named and crate not in named):
        cause = "which inherit the version or share `same-version`"
        yield Note("remark", f"moved along: {some_of(along, len(along))}, {cause}")


def _after_publishing(
    run: FixRun, released: _Released, from_registry: list[Declaration]
) -> Iterator[Note]:
    published = {section.path for section in run.config.entries(PublishedCrateEntry)}
    by_version: dict[str, dict[str, None]] = {}
    for crate, version in released.items():
        lowest = (
            d.pin.requirement.lower_bound
            for d in from_registry
            if d.crate == crate.name and d.pin and d.pin.requirement
        )
        behind = sorted(bound for bound in lowest if bound and bound < version)
        pins = (d.pin for d in run.model.declarations_of(crate.name) if not is_self_dependency(d))
        # With a range, `repin` leaves alone those who take the crate by path.
        is_whole = crate.folder in published or all(p and p.form == "registry" for p in pins)
        for bound in behind:
            name = crate.name if is_whole else f"{crate.name}@{bound.range.removesuffix('.x')}"
            by_version.setdefault(version.text.partition("+")[0], {})[name] = None
    for version_text, names in by_version.items():
        repin = command("repin", *names, "--version", version_text)
        yield Note("remark", f"next: publish, then {repin} for what takes it from the registry")
