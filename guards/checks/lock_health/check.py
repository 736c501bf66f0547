"""Finding stale, missing and orphaned locks, and git sources with no commit."""

from collections.abc import Iterator

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.source import COMMIT
from guards.cargo.workspace import LOCK
from guards.checks.guard import Outcome, select
from guards.checks.lock_health import LockHealthEntry
from guards.checks.lock_health.staleness import Cause, Fit
from guards.config.config import Config
from guards.errors import Unreadable
from guards.finding import Finding, Location
from guards.repo import paths
from guards.words import some_of


def check(model: Model, config: Config) -> Outcome:
    stale: dict[str, list[tuple[Lock, Cause]]] = {}
    undecided = sum(path.endswith(LOCK) for path in model.left_out)
    for workspace, lock in model.live_locks.items():
        fit = Fit(model, workspace, lock)
        causes = fit.causes()
        undecided += fit.is_undecided and not causes
        for cause in causes:
            stale.setdefault(cause.crate, []).append((lock, cause))
    findings = [_stale_finding(crate, causes) for crate, causes in stale.items()]
    findings += _missing_findings(model, config)
    findings += _orphan_findings(model)
    findings += _unpinned_findings(model)
    counts = {"workspaces": len(model.workspaces), "locks": len(model.live_locks)}
    return Outcome(findings, counts | {"undecided": undecided}, model.read_errors.values())


def _stale_finding(crate: str, causes: list[tuple[Lock, Cause]]) -> Finding:
    who_by_what: dict[str, set[str]] = {}
    places: dict[str, Location] = {}
    for lock, cause in causes:
        who_by_what.setdefault(cause.what, set()).add(cause.who)
        places.setdefault(lock.path, _place(lock, cause))
    statements = [
        f"{some_of(sorted(who))} {what if len(who) == 1 else what.replace('needs', 'need', 1)}"
        for what, who in sorted(who_by_what.items())
    ]
    is_fixable = all(cause.is_fixable for _, cause in causes)
    return Finding(
        "lock-health/stale",
        crate,
        "; ".join(statements[:3]) + ("; and more" if statements[3:] else ""),
        "`guards --fix` refreshes the locks" if is_fixable else "make the two manifests agree",
        tuple(places.values()),
        fixable=is_fixable,
    )


def _place(lock: Lock, cause: Cause) -> Location:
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
        yield Finding("lock-health/orphan", path, message, "delete it", (Location(path),))


def _unpinned_findings(model: Model) -> Iterator[Finding]:
    loose: dict[str, list[tuple[Lock, Package]]] = {}
    for lock in model.live_locks.values():
        for package in lock.git_packages:
            if not package.commit or _contradicts_rev(package):
                loose.setdefault(package.name, []).append((lock, package))
    for name, entries in loose.items():
        contrary = [package for _, package in entries if package.commit]
        faults = ["with no commit"] * (len(contrary) < len(entries))
        faults += ["at a commit that is not its `rev`"] * bool(contrary)
        advice = "`guards --fix` pins the commit that cargo would take today"
        if contrary and contrary[0].source:
            advice = (
                f"cargo builds the locked commit; `guards repin {name} --rev "
                f"{contrary[0].source.reference}` locks the one that the manifests state"
            )
        yield Finding(
            "lock-health/unpinned-git",
            name,
            f"{name} is locked from git {' or '.join(faults)}",
            advice,
            tuple(lock.location(p, "source", p.commit or "no commit") for lock, p in entries),
            fixable=not contrary,
        )


def _contradicts_rev(package: Package) -> bool:
    """A `rev` may also name a ref, such as `refs/pull/7/head`, which no commit contradicts."""
    assert package.source is not None
    _, _, kind, reference = package.source
    is_commit = kind == "rev" and COMMIT.fullmatch(reference)
    return bool(is_commit) and not package.commit.lower().startswith(reference.lower())
