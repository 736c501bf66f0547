"""`lock-parity`: the locks of a group hold each crate at one version, from the same sources."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from guards.cargo.local_graph import local_crates_in_use, path_closure
from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.source import CRATES_IO, Source
from guards.cargo.workspace import LOCK, Workspace
from guards.checks.guard import Guard, Outcome, no_match, select, undecided_count, unseen_files
from guards.checks.proposal import Proposal, Trial, covered, lock_families, pattern_for
from guards.config.config import Config
from guards.config.section import Table
from guards.config.shape import ListOf
from guards.errors import Unreadable
from guards.finding import Code, Expected, Finding
from guards.policy import lock_groups as policy
from guards.policy.folders import is_own_code, nearest_root
from guards.policy.lock_groups import DRIFT, MAJORITY, Holders, LockGroup, LockParityEntry
from guards.repo import paths
from guards.words import command, count

_SHOWN_DIGITS = 12

GUARD = Guard(
    "lock-parity",
    "The locks of a group hold each crate at one version and source.",
    ListOf(Table(LockParityEntry)),
    (
        Code(
            DRIFT,
            "One source's crate is held at several compatible versions, or at several commits.",
            "104 locks hold syn 2.0.117 and 66 hold 2.0.119, so CI builds both.",
            "`guards --align`, or `guards repin CRATE --precise COMMIT` for a git source.",
        ),
        Code(
            "lock-parity/source",
            "Two locks that hold a crate take it from different sets of sources.",
            "One example takes sha2 0.10 from a git fork, and the rest from crates.io.",
            "Give the workspaces the same dependency or [patch]; `guards repin` moves a pin.",
        ),
        Code(
            "lock-parity/checksum",
            "Two locks give one release of a crate different checksums.",
            "A version was edited by hand, and the old checksum stayed.",
            "Find out how the odd lock came by it, and restore that lock from git.",
        ),
        Code(
            "lock-parity/duplicate-local",
            "Two folders hold local crates of one name and version, and share a target folder.",
            "Two examples each have their own `helper` 0.1.0.",
            "Rename one, or change its version.",
        ),
    ),
)


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    errors = [*model.read_errors.values()]
    seen_locks: dict[str, Lock] = {}
    references: dict[str, Lock] = {}
    seen_crates: set[str] = set()
    for group in policy.lock_groups(model, config):
        locks = {lock.path: lock for lock in group.locks(model)}
        slots = policy.census({path: lock.packages for path, lock in locks.items()})
        reference = group.reference(model)
        findings += _config_findings(model, group)
        if group.has_reference and isinstance(read := model.read_lock(group.prefer), Unreadable):
            errors.append(read)
        for slot, holders in slots.items():
            findings += _version_findings(slot, holders, locks, group, reference, config)
        findings += _source_findings(slots, locks, reference, config)
        if group.section and group.section.unique_local_crates:
            findings += _duplicate_findings(model, group)
        seen_locks |= locks
        references |= {reference.path: reference} if reference else {}
        seen_crates.update(slot.name for slot in slots)
    findings += _checksum_findings(references | seen_locks)
    counts = {"locks": len(seen_locks), "crates": len(seen_crates)}
    unseen = [each for each in unseen_files(model) if _is_compared(each.path, config)]
    return Outcome(findings, counts | undecided_count(unseen), errors, unseen)


def _is_compared(path: str, config: Config) -> bool:
    sections = config.entries(policy.LockParityEntry)
    return path.endswith(LOCK) and (not sections or any(s.paths.covers(path) for s in sections))


def _config_findings(model: Model, group: LockGroup) -> Iterator[Finding]:
    if group.section is None:
        return
    present = [w.lock_path for w in model.workspaces if w.lock_path in model.lock_paths]
    yield from select(group.section, "paths", present, "live lock")[1]
    if group.has_reference and model.read_lock(group.prefer) is None:
        message = f"`{group.prefer}` is not `majority`, `highest` or the path of a lock"
        yield no_match(group.section.location("prefer"), group.prefer, message)


def _version_findings(
    slot: Slot,
    holders: Holders,
    locks: dict[str, Lock],
    group: LockGroup,
    reference: Lock | None,
    config: Config,
) -> Iterator[Finding]:
    if len(holders) == 1 and not reference:
        return
    voting = policy.drift_voters(slot, holders, config)
    target, reason = policy.preferred(slot, voting, group.prefer, reference)
    locations = tuple(
        locks[path].location(package, "version", package.short_pin)
        for package, holding in holders.items()
        if package.pin != target.pin
        for path in holding
    )
    if not locations:
        return
    votes = policy.tally(voting)
    origin = "" if slot.source == CRATES_IO else f" from {slot.source}"
    held = count(len({target.pin, *votes}), "commit" if target.is_git else "version")
    yield Finding(
        policy.DRIFT,
        slot.name,
        f"{slot.name} {slot.range}{origin} is locked at {held}",
        _repin_help(target) if target.is_git else _align_help(target, voting, reason),
        locations,
        fixable=not target.is_git,
        expected=Expected(target.short_pin, reason, votes[target.pin]),
        release=slot.range,
    )


def _repin_help(target: Package) -> str:
    repin = command("repin", target.name, "--precise", target.commit or "COMMIT")
    return f"`--align` never moves a git pin; {repin} puts every lock on one commit"


def _align_help(target: Package, holders: Holders, reason: str) -> str:
    highest = max(target.version, *(package.version for package in holders))
    up = sum(len(held) for package, held in holders.items() if package.version < target.version)
    down = sum(len(held) for package, held in holders.items() if package.version > target.version)
    direction = ""
    if not up:
        direction = " down"
    elif not down:
        direction = " up"
    moves = f"moves {count(up + down, 'pin')}{direction} to {target.version}"
    if not down or reason != policy.MAJORITY:
        return f"`guards --align` {moves}"
    below_highest = sum(len(held) for p, held in holders.items() if p.version < highest)
    # A newer outlier may be a security fix, so moving up comes first.
    return (
        f"`guards --align --to highest` moves {count(below_highest, 'pin')} up to {highest}; "
        f"`guards --align` {moves}" + (f", {down:,} of them down" if up else "")
    )


def _source_findings(
    slots: dict[Slot, Holders], locks: dict[str, Lock], reference: Lock | None, config: Config
) -> Iterator[Finding]:
    by_range: dict[tuple[str, str], list[Slot]] = {}
    for slot in slots:
        by_range.setdefault(slot[:2], []).append(slot)
    for (name, range_), siblings in by_range.items():
        wanted = frozenset(
            package.source
            for package in (reference.named(name) if reference else ())
            if package.source and package.slot.range == range_
        )
        if len(siblings) == 1 and not wanted:
            continue
        held: dict[str, list[Package]] = {}
        for slot in siblings:
            for package, holding in slots[slot].items():
                for path in holding:
                    held.setdefault(path, []).append(package)
        sets = {path: frozenset(p.source for p in held[path] if p.source) for path in held}
        code = "lock-parity/source"
        voting = [
            sources for path, sources in sets.items() if not config.is_allowed(code, name, path)
        ]
        votes = Counter(voting or sets.values())
        reason = reference.path if reference and wanted else policy.MAJORITY
        wanted = wanted or min(votes, key=lambda s: (-votes[s], s != {CRATES_IO}, _sources_text(s)))
        locations = tuple(
            locks[path].location(
                _entry_to_blame(held[path], wanted), "source", _sources_text(sources)
            )
            for path, sources in sets.items()
            if sources != wanted
        )
        if locations:
            yield Finding(
                code,
                name,
                f"{name} {range_} comes from different sources in different locks",
                f"{command('why', name)} shows who asks for each; "
                f"{command('repin', name)} moves them",
                locations,
                expected=Expected(_sources_text(wanted), reason, votes[wanted]),
                release=range_,
            )


def _sources_text(sources: frozenset[Source]) -> str:
    return " and ".join(sorted(map(str, sources)))


def _entry_to_blame(packages: list[Package], wanted: frozenset[Source]) -> Package:
    """Return the lock entry to point at, preferring one from an unwanted source."""
    return min(packages, key=lambda package: (package.source in wanted, package.order))


def _duplicate_findings(model: Model, group: LockGroup) -> Iterator[Finding]:
    """Under one target folder, two packages of one name and version overwrite each other."""
    namesakes: dict[tuple[str, str], dict[str, Manifest]] = {}
    for crate in local_crates_in_use(model, group.workspaces):
        # Symlinks may lead to one crate from several folders.
        files = namesakes.setdefault((crate.name, str(crate.version)), {})
        files[crate.manifest.path] = crate.manifest
    for (name, version), files in namesakes.items():
        manifests = files.values()
        if len(manifests) > 1:
            yield Finding(
                "lock-parity/duplicate-local",
                name,
                f"{len(manifests)} different local crates are all {name} {version}",
                "rename them or change a version: their builds collide in a shared target folder",
                tuple(m.document.location((m.package_key, "name"), version) for m in manifests),
                release=version,
            )


def _checksum_findings(locks: Mapping[str, Lock]) -> Iterator[Finding]:
    by_release: dict[tuple[object, ...], list[Package]] = {}
    for package in set[Package]().union(*(lock.packages for lock in locks.values())):
        if package.checksum:
            by_release.setdefault((package.slot, package.pin), []).append(package)
    for entries in by_release.values():
        if len({entry.checksum for entry in entries}) > 1:
            yield _checksum_finding(set(entries), locks.values())


def _checksum_finding(entries: set[Package], locks: Iterable[Lock]) -> Finding:
    release = next(iter(entries))
    held = [(lock, p) for lock in locks for p in lock.named(release.name) if p in entries]
    votes = Counter(package.checksum for _, package in held)
    (usual, most), (_, second) = votes.most_common(2)
    # With no majority, every lock is in doubt.
    right = usual if most > second else None
    is_short_enough = len({checksum[:_SHOWN_DIGITS] for checksum in votes}) == len(votes)
    digits = _SHOWN_DIGITS if is_short_enough else 64
    origin = "" if release.source == CRATES_IO else f" from {release.source}"
    return Finding(
        "lock-parity/checksum",
        release.name,
        f"{release.name} {release.version}{origin} is locked with {len(votes)} checksums",
        "`cargo update --workspace --locked` fails where it is not the registry's; "
        "find out how that lock came by it, and restore it from git",
        tuple(
            lock.location(p, "version", p.checksum[:digits])
            for lock, p in held
            if p.checksum != right
        ),
        expected=Expected(right[:digits], MAJORITY, most) if right else None,
        release=release.version.text,
    )


def propose(trial: Trial) -> Iterator[Proposal]:
    model = trial.model
    locked = [w for w in model.workspaces if w.lock_path in model.lock_paths]
    if len(locked) < 2:
        return
    own = [workspace for workspace in locked if is_own_code(workspace.folder)]
    families = list(lock_families(model, own))
    grouped: set[Workspace] = set()
    entries = []
    for patterns in families:
        members = covered(patterns, locked)
        grouped.update(members)
        comment = (
            f"These {len(members)} locks hold each crate at one version, so CI builds it once."
        )
        entries.append(_group_proposal(comment, patterns))
    rest = [workspace for workspace in own if workspace not in grouped]
    core = _sharing_root_crates(model, rest) or ([] if families else rest)
    if len(core) > 1:
        comment = f"These {len(core)} locks hold each crate at one version."
        entry = _group_proposal(comment, _patterns(core, locked))
        drift = len(trial.findings(entry)) if families else 0
        if drift:
            comment = (
                f"{len(core)} more locks build the same in-tree crates, and differ in "
                f"{count(drift, 'crate')}. To hold them together too:"
            )
            entry = entry._replace(comment=comment, is_active=False, remarks={})
        else:
            grouped.update(core)
        entries.append(entry)
    if not grouped:
        # With no entry all locks would form one group, and a fix would change the fixtures' locks
        # too.
        chosen = own or locked
        patterns = ["**"] if chosen == locked else _patterns(chosen, locked)
        but = "" if chosen == locked else ", but for fixtures and vendored code"
        yield _group_proposal(f"Every lock holds each crate at one version{but}.", patterns)
        return
    yield from entries
    if left := len(locked) - len(grouped):
        comment = f'Compared with no other: {count(left, "lock")}. `paths = ["**"]` takes in all.'
        yield Proposal("lock-parity", comment, None, is_active=False)


def _group_proposal(comment: str, patterns: list[str]) -> Proposal:
    remarks = {
        "prefer": "`guards --align` never moves a pin down: the newer may be a security fix."
    }
    entry = {"paths": patterns, "prefer": "highest"}
    return Proposal("lock-parity", comment, [entry], remarks=remarks)


def _sharing_root_crates(model: Model, workspaces: list[Workspace]) -> list[Workspace]:
    """Return the outermost workspace and all that share a local crate with it, if any do."""
    if not workspaces:
        return []
    first = min(workspaces, key=lambda workspace: nearest_root(workspace.folder))
    crates = set(path_closure(model, first)[0])
    linked = [w for w in workspaces if w is first or crates.intersection(path_closure(model, w)[0])]
    return linked if len(linked) > 1 else []


def _patterns(chosen: list[Workspace], locked: list[Workspace]) -> list[str]:
    """Return the shorter list: the chosen locks by path, or `**` with the others negated."""
    listed = [pattern_for(workspace.lock_path) for workspace in chosen]
    kept = {folder for w in chosen for folder in (w.folder, *paths.ancestors(w.folder))}
    others = set()
    for workspace in set(locked).difference(chosen):
        # Negate the outermost folder that holds no chosen lock, or else the lock itself.
        free = [folder for folder in paths.ancestors(workspace.lock_path) if folder not in kept]
        others.add(free[-1] if free else workspace.lock_path)
    inverse = ["**", *(f"!{pattern_for(path)}" for path in sorted(others))]
    return min(inverse, listed, key=len)
