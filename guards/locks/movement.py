"""The account of what moved in the locks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from guards.cargo.lock import Lock
from guards.cargo.model import Model
from guards.cargo.resolution import resolution_of
from guards.cargo.semver import Version
from guards.words import count, some_of


class Move(NamedTuple):
    lock: str
    crate: str
    old: Version
    new: Version


def locks_by_path(model: Model) -> dict[str, Lock]:
    return {lock.path: lock for lock in model.live_locks.values()}


def moves_between(before: Mapping[str, Lock], after: Mapping[str, Lock]) -> list[Move]:
    """The registry pins that have another version in the same slot."""
    moves = []
    for path in before.keys() & after.keys():
        now = {package.slot: package.version for package in after[path].packages}
        moves += [
            Move(path, old.name, old.version, now[old.slot])
            for old in before[path].packages
            if old.is_registry and now.get(old.slot, old.version) != old.version
        ]
    return sorted(moves)


def describe_moves(moves: list[Move], verb: str) -> Iterator[str]:
    """The totals, then each crate. Downgrades stand apart, since one may undo a security fix."""
    down = [move for move in moves if move.new < move.old]
    up = [move for move in moves if move.new > move.old]
    locks = count(len({move.lock for move in moves}), "lock")
    yield (
        f"{verb} {count(len(moves), 'pin')} in {locks}: "
        f"{count(len(up), 'upgrade')}, {count(len(down), 'downgrade')}"
    )
    width = max((len(move.crate) for move in moves), default=0)
    for title, listed in (("upgrades:", up), ("downgrades (one may undo a security fix):", down)):
        if listed:
            yield title
            yield from _rows(listed, width)


def _rows(moves: list[Move], width: int) -> Iterator[str]:
    sources: dict[tuple[str, Version], Counter[Version]] = {}
    for move in moves:
        sources.setdefault((move.crate, move.new), Counter())[move.old] += 1
    for (crate, new), old in sorted(sources.items()):
        versions = ", ".join(map(str, sorted(old)))
        yield f"  {crate:<{width}}  {versions} → {new}  ({count(old.total(), 'lock')})"


def describe_turnover(before: Mapping[str, Lock], after: Mapping[str, Lock]) -> Iterator[str]:
    """The packages that came into or left a lock that was there before."""
    added: set[str] = set()
    dropped: set[str] = set()
    for path in before.keys() & after.keys():
        old, new = (
            {p.slot: p for p in locks[path].packages if p.source} for locks in (before, after)
        )
        added.update(f"{new[slot].name} {new[slot].version}" for slot in new.keys() - old.keys())
        dropped.update(f"{old[slot].name} {old[slot].version}" for slot in old.keys() - new.keys())
    for verb, names in (("brought in", added), ("dropped", dropped)):
        if names:
            yield f"{verb} {some_of(sorted(names), most=8)}"


def describe_changes(
    label: str, before: Mapping[str, Lock], after: Mapping[str, Lock]
) -> Iterator[str]:
    """All that a fix did to the locks, under its label. Nothing if it did nothing."""
    created = sorted(after.keys() - before.keys())
    kept = before.keys() & after.keys()
    changed = sum(resolution_of(before[path]) != resolution_of(after[path]) for path in kept)
    if created:
        yield f"{label}: created {some_of(created)}"
    if changed:
        yield f"{label}: refreshed {count(changed, 'lock')}"
    yield from describe_turnover(before, after)
    if moves := moves_between(before, after):
        yield from describe_moves(moves, "moved")
    for path in sorted(after):
        known = {patch.name for patch in before[path].unused_patches} if path in before else ()
        for patch in (patch for patch in after[path].unused_patches if patch.name not in known):
            if after[path].named(patch.name):
                yield f"{path} leaves the [patch] {patch.name} {patch.version} unused"


def distinct_resolutions(locks: Iterable[Lock]) -> int:
    """How many different sets of third-party packages CI has to build."""
    return len({lock.third_party for lock in locks})
