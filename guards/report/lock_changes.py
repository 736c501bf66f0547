"""What changed in the locks, in words."""

from collections.abc import Iterator

from guards.cargo.lock_diff import Change, LockDiff
from guards.cargo.semver import parse_version
from guards.words import count, some_of


def describe_diff(diff: LockDiff) -> Iterator[str]:
    kept = set(diff.updated)
    changes = [c for c in diff.changes if not c.is_local and not kept.isdisjoint(c.locks)]
    yield from describe_moves([c for c in changes if c.kind in ("upgraded", "downgraded")], "moved")
    for verb, kind in (("brought in", "added"), ("dropped", "removed")):
        if names := sorted(f"{c.name} {c.new or c.old}" for c in changes if c.kind == kind):
            yield f"{verb} {some_of(names, most=8)}"
    for path, lock in diff.after.items():
        old = diff.before.get(path)
        known = {patch.name for patch in old.unused_patches} if old else ()
        for patch in lock.unused_patches:
            if patch.name not in known and lock.named(patch.name):
                yield f"{path} leaves the [patch] {patch.name} {patch.version} unused"


def describe_moves(moves: list[Change], verb: str) -> Iterator[str]:
    """The totals, then each crate. Downgrades stand apart, since one may undo a security fix."""
    if not moves:
        return
    up, down = ([m for m in moves if m.kind == kind] for kind in ("upgraded", "downgraded"))
    locks = count(len({path for move in moves for path in move.locks}), "lock")
    yield (
        f"{verb} {count(_pins(moves), 'pin')} in {locks}: "
        f"{count(_pins(up), 'upgrade')}, {count(_pins(down), 'downgrade')}"
    )
    width = max(len(move.name) for move in moves)
    for title, listed in (("upgrades:", up), ("downgrades (one may undo a security fix):", down)):
        if listed:
            yield title
            yield from _rows(listed, width)


def _pins(moves: list[Change]) -> int:
    return sum(len(move.locks) for move in moves)


def _rows(moves: list[Change], width: int) -> Iterator[str]:
    by_target: dict[tuple[str, str], list[Change]] = {}
    for move in moves:
        by_target.setdefault((move.name, str(move.new)), []).append(move)
    for (crate, new), alike in sorted(by_target.items()):
        versions = ", ".join(sorted((str(move.old) for move in alike), key=parse_version))
        yield f"  {crate:<{width}}  {versions} → {new}  ({count(_pins(alike), 'lock')})"
