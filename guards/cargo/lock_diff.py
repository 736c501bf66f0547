"""Compares two sets of locks, and groups equal changes. It does no I/O."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from guards.cargo.lock import Lock, Package, by_name

Kind = Literal[
    "added", "removed", "upgraded", "downgraded", "source", "commit", "checksum", "edges"
]
# The `kind`, `old`, `new`, `before` and `after` of a `Change` in a single lock.
_EntryChange = tuple[Kind, str | None, str | None, Package | None, Package | None]


class Change(NamedTuple):
    """One change to one crate, with every lock in which it occurs."""

    kind: Kind
    name: str
    # Depending on `kind`: versions, sources, commits, checksums, or dependencies lost and gained.
    old: str | None
    new: str | None
    is_local: bool
    locks: tuple[str, ...]
    # The old and new entry in the first of those locks.
    before: Package | None = None
    after: Package | None = None


class LockDiff(NamedTuple):
    # All the locks of each side by path, changed or not.
    before: Mapping[str, Lock]
    after: Mapping[str, Lock]
    changes: list[Change]

    @property
    def created(self) -> list[str]:
        return sorted(self.after.keys() - self.before.keys())

    @property
    def deleted(self) -> list[str]:
        return sorted(self.before.keys() - self.after.keys())

    @property
    def updated(self) -> list[str]:
        """The locks that exist on both sides and differ."""
        changed = {path for change in self.changes for path in change.locks}
        return sorted(changed & self.before.keys() & self.after.keys())


def diff_locks(before: Mapping[str, Lock], after: Mapping[str, Lock]) -> LockDiff:
    first: dict[tuple[str, str, str, str, bool], Change] = {}
    locks: dict[tuple[str, str, str, str, bool], dict[str, None]] = {}
    for path in sorted({*before, *after}):
        for kind, old, new, was, now in _entry_changes(before.get(path), after.get(path)):
            package = now or was
            assert package is not None
            is_local = not any(each and each.source for each in (was, now))
            key = package.name, kind, old or "", new or "", is_local
            if key not in first:
                first[key] = Change(kind, package.name, old, new, is_local, (), was, now)
            locks.setdefault(key, {})[path] = None
    changes = [first[key]._replace(locks=tuple(locks[key])) for key in sorted(first)]
    return LockDiff(before, after, changes)


def _entry_changes(old: Lock | None, new: Lock | None) -> Iterator[_EntryChange]:
    # Equal entries of all locks are one object, so most cancel out here.
    had, has = (set(lock.packages if lock else ()) for lock in (old, new))
    gone, come = by_name(had - has), by_name(has - had)
    pairs = [
        pair
        for name in sorted({*gone, *come})
        for pair in _pairs(gone.get(name, []), come.get(name, []))
    ]
    successors = {was: now for was, now in pairs if was and now}
    for was, now in pairs:
        yield from _differences(was, now)
        if not (was and now and old and new and (was.pin == now.pin or not now.source)):
            continue
        needed = {successors.get(target, target) for target in old.dependencies(was)}
        needs = set(new.dependencies(now))
        if needed != needs:
            lost, gained = needed - needs, needs - needed
            yield "edges", _edge_names(lost, gained), _edge_names(gained, lost), was, now
            if not now.source:
                # Compare the old entries themselves: a successor in another range is only a guess.
                left = {t for t in old.dependencies(was) if successors.get(t, t) in lost}
                yield from _changes_of_range(left, gained)


def _changes_of_range(lost: set[Package], gained: set[Package]) -> Iterator[_EntryChange]:
    """Finds the dependencies of a path crate that moved to another semver-compatible range.

    Comparing entries misses these if the lock keeps the old version or already had the new one.
    """
    gone, come = by_name(lost), by_name(gained)
    for name in sorted(gone.keys() & come.keys()):
        for was, now in _pairs(gone[name], come[name]):
            if was and now and was.source and was.source == now.source:
                yield from _differences(was, now)


def _pairs(
    gone: list[Package], come: list[Package]
) -> Iterator[tuple[Package | None, Package | None]]:
    """Pairs each removed entry with the added entry of that name that most likely replaces it."""
    gone, come = (sorted(side, key=lambda p: p.order, reverse=True) for side in (gone, come))
    for match_key in (
        lambda p: (p.slot, p.version),
        lambda p: p.slot,
        lambda p: p.version.range,
        lambda p: p.source,
        lambda p: None,
    ):
        for was in gone[:]:
            if now := next((p for p in come if match_key(p) == match_key(was)), None):
                gone.remove(was)
                come.remove(now)
                yield was, now
    yield from ((was, None) for was in gone)
    yield from ((None, now) for now in come)


@cache
def _differences(was: Package | None, now: Package | None) -> list[_EntryChange]:
    if was is None or now is None:
        old, new = (_version_and_source(package) if package else None for package in (was, now))
        return [("removed" if was else "added", old, new, was, now)]
    found: list[_EntryChange] = []
    if was.source != now.source:
        found.append(("source", was.where_from, now.where_from, was, now))
    elif was.commit != now.commit:
        found.append(("commit", was.commit or None, now.commit or None, was, now))
    elif was.version == now.version and was.checksum != now.checksum:
        found.append(("checksum", was.checksum or None, now.checksum or None, was, now))
    if was.version != now.version:
        kind: Kind = "upgraded" if now.version > was.version else "downgraded"
        found.append((kind, was.version.text, now.version.text, was, now))
    return found


def _version_and_source(package: Package) -> str:
    """The version, followed by the source unless that is crates.io or a path."""
    return package.described if package.source else package.version.text


def _edge_names(targets: Iterable[Package], others: Iterable[Package]) -> str | None:
    """Lists the targets by name, adding the version if `others` has a crate of the same name."""
    moved = {package.name for package in others}
    names = (f"{p.name} {_version_and_source(p)}" if p.name in moved else p.name for p in targets)
    return ", ".join(sorted(names)) or None
