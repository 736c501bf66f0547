"""Auditing every lock against the advisory database, and proposing `[advisories]` to `init`."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from guards.cargo.lock import Lock, Package, breadth_first, path_to_start
from guards.cargo.model import Model
from guards.cargo.semver import Version, parse_version
from guards.cargo.workspace import LOCK
from guards.checks.advisories import AdvisoriesEntry
from guards.checks.advisories.ignore_lists import IgnoreLists
from guards.checks.guard import Outcome, select, unseen_files
from guards.checks.proposal import Proposal, Trial, allow
from guards.config.config import Config
from guards.errors import CannotRun, Unreadable
from guards.finding import Finding, Location, Undecided
from guards.policy.folders import is_fixture
from guards.releases.advisories import (
    HARMFUL,
    VARIABLE,
    Advisory,
    Database,
    find_clones,
    find_database,
    own_clone,
)
from guards.repo import paths
from guards.words import command, count, some_of

_MAX_ROUTES = 3
# The subject of a finding on the database itself.
_DATABASE = "advisory-db"


class AffectedPin(NamedTuple):
    advisory: Advisory
    lock: Lock
    package: Package
    is_denied: bool

    @property
    def code(self) -> str:
        return f"advisories/{self.advisory.kind}"


class Audit:
    """The locks to audit, and the ignore lists that apply to them."""

    def __init__(self, model: Model, config: Config) -> None:
        (self.section,) = config.entries(AdvisoriesEntry)
        self.ignore_lists = IgnoreLists(model.files, self.section)
        self.non_cargo_locks = _locks_without_workspace(model, self.section)
        chosen = self.section.paths.select([*model.locks_by_path, *self.non_cargo_locks])
        read = [model.read_lock(path) for path in chosen]
        self.locks = [lock for lock in read if isinstance(lock, Lock)]
        errors = [error for error in read if isinstance(error, Unreadable)]
        # A Cargo.lock with no manifest may be a placeholder or test input, so it is no error.
        self.unreadable_strays = [error for error in errors if paths.base_name(error.path) == LOCK]
        self.errors = [error for error in errors if error not in self.unreadable_strays]
        self._folders = {
            lock.path: workspace.folder for workspace, lock in model.live_locks.items()
        }
        self.ignored: set[str] = set()

    def hits(self, database: Database) -> Iterator[AffectedPin]:
        for lock in self.locks:
            folder = self._folders.get(lock.path, paths.parent(lock.path))
            ignored = self.ignore_lists.for_folder(folder)
            for package in (p for p in lock.packages if p.name in database.crates):
                for advisory in database.affecting(package):
                    if any(each.covers(advisory) for each in ignored):
                        self.ignored.add(advisory.id)
                    elif advisory.kind in (*HARMFUL, "unmaintained"):
                        is_denied = self.ignore_lists.denies(folder, advisory.kind)
                        yield AffectedPin(advisory, lock, package, is_denied)


def check(model: Model, config: Config) -> Outcome:
    outcome = _audit(model, config)
    if not config.audits_by_default:
        return outcome
    # The audit is not configured, so it only warns, and has no line of the config to point at.
    first_lock = tuple(map(Location, sorted(model.lock_paths)[:1]))
    warnings = [
        finding._replace(
            severity="warning",
            locations=first_lock if finding.subject == _DATABASE else finding.locations,
        )
        for finding in outcome.findings
        if finding.guard == "advisories" and first_lock
    ]
    return outcome._replace(findings=warnings, errors=())


def _audit(model: Model, config: Config) -> Outcome:
    audit = Audit(model, config)
    section = audit.section
    present = [w.lock_path for w in model.workspaces if w.lock_path in model.lock_paths]
    findings = [
        *select(section, "paths", present + audit.non_cargo_locks, "live lock")[1],
        *audit.ignore_lists.missing_file_findings(),
    ]
    by_advisory: dict[Advisory, list[AffectedPin]] = {}
    undecided = [each for each in unseen_files(model) if section.paths.covers(each.path)]
    undecided += (
        Undecided(error.path, error.line, error.cause) for error in audit.unreadable_strays
    )
    try:
        database = find_database()
        if database is None:
            raise CannotRun(f"there is none in {own_clone()}")
        for hit in audit.hits(database):
            by_advisory.setdefault(hit.advisory, []).append(hit)
        if database.head:
            findings += _age_findings(section, database)
        else:
            reason = "the advisory database is no git clone, so its age is not known"
            undecided.append(Undecided(*section.location()[:2], reason))
    except (CannotRun, Unreadable) as error:
        return Outcome([*findings, _no_database(section, error)], {"locks": 0}, ())
    causes = _shared_causes(by_advisory)
    findings += (
        _finding(advisory, hits, audit.non_cargo_locks)._replace(
            cause=causes[advisory.crate, advisory.kind]
        )
        for advisory, hits in by_advisory.items()
    )
    crates = {package.name for lock in audit.locks for package in lock.packages if package.source}
    counts = {"locks": len(audit.locks), "crates": len(crates)}
    counts |= {k: len(v) for k, v in (("ignored", audit.ignored), ("undecided", undecided)) if v}
    errors = [
        *model.read_errors.values(),
        *audit.errors,
        *audit.ignore_lists.reader.errors.values(),
    ]
    return Outcome(findings, counts, errors, undecided)


def _locks_without_workspace(model: Model, section: AdvisoriesEntry) -> list[str]:
    """Return the locks that another build tool may read: with no manifest, or of another name."""
    names = [paths.base_name(text) for text in section.paths.texts if text.endswith(".lock")]
    named = (
        path
        for path in (model.files.checked if names else ())
        if paths.base_name(path) != LOCK
        and any(fnmatchcase(paths.base_name(path), name) for name in names)
    )
    unowned = model.lock_paths - {workspace.lock_path for workspace in model.workspaces}
    alone = (path for path in unowned if model.read_manifest(paths.parent(path)) is None)
    return sorted(path for path in (*named, *alone) if not model.files.tree.is_link(path))


def _shared_causes(by_advisory: dict[Advisory, list[AffectedPin]]) -> dict[tuple[str, str], str]:
    """Return one cause per crate and kind, so the text report groups the advisories on a crate."""
    held: dict[tuple[str, str], set[Version]] = {}
    for advisory, hits in by_advisory.items():
        held.setdefault((advisory.crate, advisory.kind), set()).update(
            hit.package.version for hit in hits
        )
    return {
        (crate, kind): f"{crate} is {kind} at {some_of(map(str, sorted(versions)))}"
        for (crate, kind), versions in held.items()
    }


def _no_database(section: AdvisoriesEntry, error: Exception) -> Finding:
    return Finding(
        "advisories/no-database",
        _DATABASE,
        f"no lock was audited, for want of an advisory database: {error}",
        f"run `guards fetch`, or set {VARIABLE} to a clone of the RustSec database",
        (section.location(),),
    )


def _age_findings(section: AdvisoriesEntry, database: Database) -> Iterator[Finding]:
    if message := database.older_than(section.max_age_days):
        at = section.location("max-age-days")
        yield Finding("advisories/old-database", _DATABASE, message, "run `guards fetch`", (at,))


def _finding(advisory: Advisory, hits: list[AffectedPin], non_cargo_locks: list[str]) -> Finding:
    held = {hit.package.version for hit in hits if hit.lock.path not in non_cargo_locks}
    in_reach = [version for version in held if _has_compatible_safe_release(advisory, version)]
    patched = " or ".join(map(str, advisory.patched))
    is_fixable = bool(in_reach) and advisory.kind in HARMFUL
    if is_fixable:
        advice = "`guards advisories --fix` moves each pin to the nearest safe release"
    elif not held:
        advice = "cargo does not read that lock; update it with the tool that wrote it"
    elif patched and advisory.kind in HARMFUL:
        advice = "no release of that range is safe; `guards advisories --fix` finds what must move"
    else:
        advice = f"{command('why', advisory.crate)} shows who needs it; deny.toml can ignore the id"
    return Finding(
        hits[0].code,
        advisory.id,
        f"{advisory.id}: {advisory.crate} is {advisory.kind}: {advisory.title}".removesuffix(": "),
        advice,
        tuple(hit.lock.location(hit.package, "version", hit.package.version.text) for hit in hits),
        fixable=is_fixable,
        is_denied=any(hit.is_denied for hit in hits),
        notes=(f"patched: {patched or 'no release'}", *_route_notes(hits)),
    )


def _has_compatible_safe_release(advisory: Advisory, held: Version) -> bool:
    """Whether the fix is likely to find a semver-compatible release that is not affected.

    This goes by the advisory's version ranges alone, because a check does not read the index.
    """
    limits = (c for safe in (*advisory.patched, *advisory.unaffected) for c in safe.comparators)
    corners = [limit.floor() for limit in limits]
    corners += [(major, minor, patch + 1) for major, minor, patch in corners]
    versions = (parse_version(".".join(map(str, corner))) for corner in corners)
    if any(v > held and v.range == held.range and not advisory.affects(v) for v in versions):
        return True
    # The fix downgrades only from the first affected release, and only if there is no patch.
    first = (c for safe in advisory.unaffected for c in safe.comparators if c.operator == "<")
    is_first = any(limit.floor() == held[:3] for limit in first)
    has_compatible_predecessor = any(held[1:3] if held.major else held[2:3])
    return is_first and not advisory.patched and has_compatible_predecessor


def _route_notes(hits: list[AffectedPin]) -> Iterator[str]:
    routes = Counter(_route(hit.lock, hit.package) for hit in hits).most_common()
    for route, locks in routes[:_MAX_ROUTES]:
        way = f"through {' → '.join(route)}" if route[1:] else "a direct dependency"
        yield f"{way} in {count(locks, 'lock')}"
    if rest := sorted({route[0] for route, _ in routes[_MAX_ROUTES:]}):
        yield f"also through {some_of(rest)}"


def _route(lock: Lock, package: Package) -> tuple[str, ...]:
    """Return the shortest chain from a direct dependency of a local crate to the package."""
    above = breadth_first([package], lock.dependents)
    ours = next((each for each in above if each.source is None and each is not package), None)
    return tuple(each.name for each in (path_to_start(above, ours)[1:] if ours else [package]))


def propose(trial: Trial) -> Iterator[Proposal]:
    if trial.model.live_locks and find_clones():
        comment = "Audits every lock. `guards fetch` updates the database; CI must run it first."
        proposal = Proposal("advisories", comment, {})
        in_fixtures: dict[str, set[str]] = {}
        for finding in trial.findings(proposal):
            if finding.code.removeprefix("advisories/") in HARMFUL:
                locks = (at.path for at in finding.locations if is_fixture(paths.parent(at.path)))
                in_fixtures.setdefault(finding.code, set()).update(locks)
        reason = "Test input that had an advisory when `guards init` ran."
        allows = [a for code, locks in in_fixtures.items() for a in allow(code, "", locks, reason)]
        yield proposal._replace(allows=allows)
