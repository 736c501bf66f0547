"""Finding stale, corrupt, missing and orphaned locks, and manifests that no lock can fit."""

import posixpath
from collections.abc import Iterable, Iterator

from guards.cargo.lock import Lock, Package
from guards.cargo.lock_reader import damage_in
from guards.cargo.model import Model
from guards.cargo.source import COMMIT
from guards.checks.guard import Outcome, select, unseen_files
from guards.checks.lock_health import LockHealthEntry
from guards.checks.lock_health.manifests import Contradiction, contradictions_in, lost_roots
from guards.checks.lock_health.staleness import Cause, StalenessCheck
from guards.checks.proposal import Proposal, Trial, allow, covered, lock_families
from guards.config.config import Config
from guards.errors import Unreadable
from guards.finding import Finding, Location, Undecided
from guards.policy.folders import is_fixture, is_own_code
from guards.repo import paths
from guards.words import command, some_of

_UNPINNED_GIT = "lock-health/unpinned-git"
_FULL_HASH_LENGTH = 40

_Entries = list[tuple[Lock, Package]]


def check(model: Model, config: Config) -> Outcome:
    findings, undecided = _git_pin_findings(model)
    undecided += unseen_files(model)
    stale: dict[str, list[tuple[Lock, Cause]]] = {}
    leftovers: dict[str, list[Location]] = {}
    contradictions = set(lost_roots(model))
    for workspace in model.workspaces:
        own = contradictions_in(model, workspace)
        contradictions.update(own)
        if lock := model.live_locks.get(workspace):
            staleness = StalenessCheck(model, workspace, lock)
            causes = staleness.causes()
            if staleness.doubts and not (causes or own):
                undecided.append(Undecided(lock.path, 1, staleness.doubts[0]))
            if not (causes or own):
                for package in staleness.leftovers():
                    leftovers.setdefault(package.name, []).append(lock.location(package))
            # No lock can fit until the manifests agree on the crate.
            disputed = {contradiction.subject for contradiction in own}
            for cause in (cause for cause in causes if cause.crate not in disputed):
                stale.setdefault(cause.crate, []).append((lock, cause))
    findings += (_stale_finding(crate, causes) for crate, causes in stale.items())
    findings += (_leftover_finding(crate, places) for crate, places in leftovers.items())
    findings += _contradiction_findings(contradictions)
    findings += _corrupt_findings(model)
    findings += _missing_findings(model, config)
    findings += _orphan_findings(model)
    counts = {"workspaces": len(model.workspaces), "locks": len(model.live_locks)}
    counts["undecided"] = len(undecided)
    return Outcome(findings, counts, model.read_errors.values(), undecided)


def _stale_finding(crate: str, causes: list[tuple[Lock, Cause]]) -> Finding:
    places: dict[str, Location] = {}
    for lock, cause in causes:
        places.setdefault(lock.path, _cause_location(lock, cause))
    return Finding(
        "lock-health/stale",
        crate,
        _who_needs_what((cause.who, cause.what) for _, cause in causes),
        "`guards --fix` refreshes the locks",
        tuple(places.values()),
        fixable=True,
    )


def _leftover_finding(crate: str, places: list[Location]) -> Finding:
    return Finding(
        "lock-health/leftover",
        crate,
        f"{crate} is no longer a member or a path dependency, so cargo will rewrite the lock",
        "`guards --fix` drops its entry",
        tuple(places),
        fixable=True,
    )


def _contradiction_findings(contradictions: Iterable[Contradiction]) -> Iterator[Finding]:
    alike: dict[tuple[str, str, bool], list[Contradiction]] = {}
    for each in contradictions:
        alike.setdefault((each.subject, each.folder, bool(each.who)), []).append(each)
    # A repin is all or nothing, so crates that are released together must move in one command.
    released = sorted(
        (subject, folder) for subject, folder, is_version_mismatch in alike if is_version_mismatch
    )
    are_names_distinct = len(dict(released)) == len(released)
    for_all = _repin_by_path(released) if released and are_names_distinct else ""
    for (subject, folder, is_version_mismatch), found in alike.items():
        places = tuple({each.place for each in found})
        if is_version_mismatch:
            message = _who_needs_what((each.who, each.what) for each in found)
            repin = for_all or _repin_by_path([(subject, folder)])
            advice = f"{repin} makes the requirements fit, and relocks"
            yield Finding("lock-health/stale", subject, message, advice, places)
        else:
            message = _first_three(sorted({each.what for each in found}))
            advice = (
                "cargo fails here whatever the lock says: correct these lines, then `guards --fix`"
            )
            yield Finding("lock-health/manifest", subject, message, advice, places)


def _repin_by_path(crates: list[tuple[str, str]]) -> str:
    names, folders = zip(*crates, strict=True)
    above = paths.shown(posixpath.commonpath(folders))
    return command("repin", *names, "--path", above)


def _who_needs_what(pairs: Iterable[tuple[str, str]]) -> str:
    who_by_what: dict[str, set[str]] = {}
    for who, what in pairs:
        who_by_what.setdefault(what, set()).add(who)
    return _first_three(
        [
            f"{some_of(sorted(who))} {what if len(who) == 1 else what.replace('needs', 'need', 1)}"
            for what, who in sorted(who_by_what.items())
        ]
    )


def _first_three(statements: list[str]) -> str:
    return "; ".join(statements[:3]) + ("; and more" if statements[3:] else "")


def _cause_location(lock: Lock, cause: Cause) -> Location:
    entry = cause.entry
    if entry is None:
        return Location(lock.path)
    if entry.name != cause.crate:
        return lock.location(entry)
    return lock.location(entry, "version", entry.described)


def _missing_findings(model: Model, config: Config) -> Iterator[Finding]:
    by_lock = {workspace.lock_path: workspace for workspace in model.workspaces}
    for section in config.entries(LockHealthEntry):
        required, idle = select(section, "require-locks", list(by_lock), "workspace")
        yield from idle
        for path in required:
            if path in model.lock_paths or model.files.exclude.covers(path):
                continue
            workspace = by_lock[path]
            is_absent = model.lacks_lock(workspace)
            yield Finding(
                "lock-health/missing",
                path,
                f"the workspace {workspace} has no lock" + ("" if is_absent else " that git sees"),
                "`guards --fix` creates it" if is_absent else "take Cargo.lock out of .gitignore",
                (Location(workspace.manifest.path),),
                fixable=is_absent,
            )


def _orphan_findings(model: Model) -> Iterator[Finding]:
    files = model.files
    for path in model.lock_paths - {workspace.lock_path for workspace in model.workspaces}:
        folder = paths.parent(path)
        manifest = model.manifest(folder)
        if files.tree.is_link(path) or isinstance(model.read_crate(folder), Unreadable):
            continue
        workspace = model.workspace_of(manifest) if manifest else None
        if manifest is None:
            reason = "there is no manifest beside it"
        elif workspace and workspace.manifest is not manifest:
            reason = f"its package is a member of the workspace {workspace}"
        elif workspace and workspace.lock_path != path:
            reason = f"`resolver.lockfile-path` names {workspace.lock_path}"
        else:
            continue
        message = f"cargo never reads {path}: {reason}"
        advice = "delete it" if manifest else "if another build tool reads it, [[allow]] this"
        yield Finding("lock-health/orphan", path, message, advice, (Location(path),))


def _corrupt_findings(model: Model) -> Iterator[Finding]:
    for lock in model.live_locks.values():
        damage = damage_in(lock)
        if not damage:
            continue
        places = (
            lock.location(entry, each.field, f"{entry.name} {entry.short_pin}")
            for each in damage
            for entry in each.entries
        )
        split = [each.entries[0] for each in damage if not each.can_cargo_repair]
        yield Finding(
            "lock-health/corrupt",
            lock.path,
            f"{lock.path} is corrupt: {_first_three([each.what for each in damage])}",
            f"{command('repin', split[0].name, '--precise', 'COMMIT')} puts it on one commit"
            if split
            else "`guards --fix` has cargo repair it",
            tuple(places),
            fixable=not split,
        )


def _git_pin_findings(model: Model) -> tuple[list[Finding], list[Undecided]]:
    entries = [(lock, p) for lock in model.live_locks.values() for p in lock.git_packages]
    commits = {package.commit.lower() for _, package in entries}
    wrong: dict[str, _Entries] = {}
    doubtful: dict[str, _Entries] = {}
    undecided = []
    for lock, package in entries:
        rev = _mismatched_rev(package)
        if not package.commit or (rev and any(commit.startswith(rev) for commit in commits)):
            wrong.setdefault(package.name, []).append((lock, package))
        elif rev.isdigit() and len(rev) < _FULL_HASH_LENGTH:
            reason = f"{package.name}'s `rev`, {rev}, is a tag or is not the commit that is locked"
            undecided.append(Undecided(lock.path, lock.location(package, "source").line, reason))
        elif rev:
            doubtful.setdefault(package.name, []).append((lock, package))
    return [*_unpinned_git_errors(wrong), *_unpinned_git_warnings(doubtful)], undecided


def _mismatched_rev(package: Package) -> str:
    """Return the `rev` if it looks like a hash other than the locked commit, else a blank."""
    assert package.source is not None
    _, _, kind, reference = package.source
    is_id = kind == "rev" and COMMIT.fullmatch(reference)
    is_other = is_id and not package.commit.lower().startswith(reference.lower())
    return reference.lower() if is_other else ""


def _unpinned_git_errors(by_name: dict[str, _Entries]) -> Iterator[Finding]:
    for name, entries in by_name.items():
        mismatched = [package for _, package in entries if package.commit]
        faults = []
        if len(mismatched) < len(entries):
            faults.append("with no commit")
        if mismatched:
            faults.append("at a commit that is not its `rev`")
        yield Finding(
            _UNPINNED_GIT,
            name,
            f"{name} is locked from git {' or '.join(faults)}",
            _repin_help(mismatched[0])
            if mismatched
            else "`guards --fix` pins the commit that cargo would take today",
            _source_locations(entries),
            fixable=not mismatched,
        )


def _unpinned_git_warnings(by_name: dict[str, _Entries]) -> Iterator[Finding]:
    """These only warn: the `rev` may be an annotated tag's hash, which only the remote can tell."""
    for name, entries in by_name.items():
        yield Finding(
            _UNPINNED_GIT,
            name,
            f"{name} is locked at a commit that is not its `rev`, unless that is a tag",
            _repin_help(entries[0][1]),
            _source_locations(entries),
            severity="warning",
        )


def _repin_help(package: Package) -> str:
    repin = command("repin", package.name, "--rev", _mismatched_rev(package))
    return f"cargo builds the locked commit; {repin} locks the one that the manifests state"


def _source_locations(entries: _Entries) -> tuple[Location, ...]:
    return tuple(lock.location(p, "source", p.commit or "no commit") for lock, p in entries)


def propose(trial: Trial) -> Iterator[Proposal]:
    yield from _required_locks(trial)
    findings = trial.findings(Proposal("lock-health", "", None))
    reason = "Test input that was stale when `guards init` ran."
    allows = []
    for code in ("lock-health/stale", "lock-health/leftover"):
        locks = {at.path for f in findings if f.code == code for at in f.locations}
        allows += allow(code, "", [p for p in locks if is_fixture(paths.parent(p))], reason)
    if allows:
        comment = "A test may need these locks as they are, so `guards --fix` leaves them."
        yield Proposal("lock-health", comment, None, allows=allows)


def _required_locks(trial: Trial) -> Iterator[Proposal]:
    """Propose `require-locks` only where every workspace has a lock: libraries often have none."""
    model = trial.model
    everything = model.workspaces
    own = [w for w in everything if w.lock_path in model.lock_paths and is_own_code(w.folder)]
    for patterns in (["**"], *lock_families(model, own)):
        workspaces = covered(patterns, everything)
        if len(workspaces) > 1 and all(w.lock_path in model.lock_paths for w in workspaces):
            comment = "Each of these workspaces has a lock, and a new one must too."
            yield Proposal("lock-health", comment, {"require-locks": patterns})
            return
