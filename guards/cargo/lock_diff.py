"""What differs between two sets of locks, as a few facts. It reads nothing and runs nothing."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from guards.cargo.lock import Lock, Package, by_name

Kind = Literal[
    "added", "removed", "upgraded", "downgraded", "source", "commit", "checksum", "edges"
]


class Change(NamedTuple):
    """One fact, with every lock that it is true of."""

    kind: Kind
    name: str
    # Versions; or sources, commits, checksums, or the dependencies lost and gained.
    old: str | None
    new: str | None
    is_local: bool
    locks: tuple[str, ...]
    # The entries as one of those locks had and has them.
    before: Package | None = None
    after: Package | None = None


class LockDiff(NamedTuple):
    # By path: all the locks of each side, changed or not.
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
        """The locks of both sides that differ."""
        changed = {path for change in self.changes for path in change.locks}
        return sorted(changed & self.before.keys() & self.after.keys())


_Fact = tuple[Kind, str | None, str | None, Package | None, Package | None]


def diff_locks(before: Mapping[str, Lock], after: Mapping[str, Lock]) -> LockDiff:
    first: dict[tuple[str, str, str, str, bool], Change] = {}
    locks: dict[tuple[str, str, str, str, bool], dict[str, None]] = {}
    for path in sorted({*before, *after}):
        for kind, old, new, was, now in _facts(before.get(path), after.get(path)):
            package = now or was
            assert package is not None
            is_local = not any(each and each.source for each in (was, now))
            key = package.name, kind, old or "", new or "", is_local
            if key not in first:
                first[key] = Change(kind, package.name, old, new, is_local, (), was, now)
            locks.setdefault(key, {})[path] = None
    changes = [first[key]._replace(locks=tuple(locks[key])) for key in sorted(first)]
    return LockDiff(before, after, changes)


def _facts(old: Lock | None, new: Lock | None) -> Iterator[_Fact]:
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
        if was and now and old and new and (was.pin == now.pin or not now.source):
            needed = {successors.get(target, target) for target in old.dependencies(was)}
            needs = set(new.dependencies(now))
            if needed != needs:
                lost, gained = needed - needs, needs - needed
                yield "edges", _edges(lost, gained), _edges(gained, lost), was, now
                if not now.source:
                    # From the entries that it had: a successor in another range is only a guess.
                    left = {t for t in old.dependencies(was) if successors.get(t, t) in lost}
                    yield from _changes_of_range(left, gained)


def _changes_of_range(lost: set[Package], gained: set[Package]) -> Iterator[_Fact]:
    """A member may move to another range while the lock keeps the old, or has had the new."""
    gone, come = by_name(lost), by_name(gained)
    for name in sorted(gone.keys() & come.keys()):
        for was, now in _pairs(gone[name], come[name]):
            if was and now and was.source and was.source == now.source:
                yield from _differences(was, now)


def _pairs(
    gone: list[Package], come: list[Package]
) -> Iterator[tuple[Package | None, Package | None]]:
    """Of namesakes, each old entry with the new one that is most likely to stand for it."""
    gone, come = (sorted(side, key=lambda p: p.order, reverse=True) for side in (gone, come))
    for part in (
        lambda p: (p.slot, p.version),
        lambda p: p.slot,
        lambda p: p.version.range,
        lambda p: p.source,
        lambda p: None,
    ):
        for was in gone[:]:
            if now := next((p for p in come if part(p) == part(was)), None):
                gone.remove(was)
                come.remove(now)
                yield was, now
    yield from ((was, None) for was in gone)
    yield from ((None, now) for now in come)


@cache
def _differences(was: Package | None, now: Package | None) -> list[_Fact]:
    if was is None or now is None:
        old, new = (_release(package) if package else None for package in (was, now))
        return [("removed" if was else "added", old, new, was, now)]
    facts: list[_Fact] = []
    if was.source != now.source:
        facts.append(("source", was.where_from, now.where_from, was, now))
    elif was.commit != now.commit:
        facts.append(("commit", was.commit or None, now.commit or None, was, now))
    elif was.version == now.version and was.checksum != now.checksum:
        facts.append(("checksum", was.checksum or None, now.checksum or None, was, now))
    if was.version != now.version:
        kind: Kind = "upgraded" if now.version > was.version else "downgraded"
        facts.append((kind, was.version.text, now.version.text, was, now))
    return facts


def _release(package: Package) -> str:
    """With its source, unless that is crates.io or the repository itself."""
    return package.described if package.source else package.version.text


def _edges(targets: Iterable[Package], others: Iterable[Package]) -> str | None:
    """Names, with the version where an edge has only moved to a namesake."""
    moved = {package.name for package in others}
    names = (f"{p.name} {_release(p)}" if p.name in moved else p.name for p in targets)
    return ", ".join(sorted(names)) or None
