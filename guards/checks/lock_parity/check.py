"""Comparing the locks of each group."""

from collections import Counter
from collections.abc import Iterator

from guards.cargo.local_graph import local_crates_in_use
from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.source import CRATES_IO, Source
from guards.cargo.workspace import LOCK
from guards.checks.guard import Outcome, no_match, select
from guards.checks.lock_parity.checksums import checksum_findings
from guards.checks.unseen import counted, unseen_files
from guards.config.config import Config
from guards.errors import Unreadable
from guards.finding import Expected, Finding
from guards.policy import lock_groups as policy
from guards.policy.lock_groups import Holders, LockGroup
from guards.words import command, count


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
    findings += checksum_findings(references | seen_locks)
    counts = {"locks": len(seen_locks), "crates": len(seen_crates)}
    unseen = [each for each in unseen_files(model) if _is_compared(each.path, config)]
    return Outcome(findings, counts | counted(unseen), errors, unseen)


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
    direction = " down" if not up else " up" if not down else ""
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
        wanted = wanted or min(votes, key=lambda s: (-votes[s], s != {CRATES_IO}, _spell(s)))
        locations = tuple(
            locks[path].location(_oddest(held[path], wanted), "source", _spell(sources))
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
                expected=Expected(_spell(wanted), reason, votes[wanted]),
                release=range_,
            )


def _spell(sources: frozenset[Source]) -> str:
    return " and ".join(sorted(map(str, sources)))


def _oddest(packages: list[Package], wanted: frozenset[Source]) -> Package:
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
