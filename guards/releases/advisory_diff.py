"""The advisories that a change of locks brings in, and those that it clears."""

from guards.cargo.lock import Lock
from guards.cargo.lock_diff import LockDiff
from guards.fix_result import AdvisoryChange
from guards.releases.advisories import Advisory, Database


def diff_advisories(diff: LockDiff, database: Database | None) -> list[AdvisoryChange] | None:
    """None if there is no database to tell."""
    if database is None:
        return None

    def advisories(lock: Lock | None) -> set[Advisory]:
        packages = (p for p in lock.packages if p.name in names) if lock else ()
        return {advisory for package in packages for advisory in database.affecting(package)}

    changes = [change for change in diff.changes if change.name in database.crates]
    names = {change.name for change in changes}
    locks: dict[tuple[bool, Advisory], list[str]] = {}
    for path in sorted({path for change in changes for path in change.locks}):
        had, has = advisories(diff.before.get(path)), advisories(diff.after.get(path))
        cleared = (each for each in had - has if _is_cleared(each, diff.after.get(path)))
        for advisory in (*cleared, *has - had):
            locks.setdefault((advisory in has, advisory), []).append(path)

    def holders(advisory: Advisory) -> int:
        copies = (lock.named(advisory.crate) for lock in diff.after.values())
        return sum(any(advisory in database.affecting(p) for p in each) for each in copies)

    return sorted(
        AdvisoryChange(
            is_gained, a.id, a.crate, a.kind, a.title, tuple(paths), 0 if is_gained else holders(a)
        )
        for (is_gained, a), paths in locks.items()
    )


def _is_cleared(advisory: Advisory, lock: Lock | None) -> bool:
    """Not where the lock is gone, or has the affected version from a source that is not audited."""
    copies = lock.named(advisory.crate) if lock else None
    return copies is not None and not any(advisory.affects(copy.version) for copy in copies)
