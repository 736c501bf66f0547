"""Arranges lock changes into sections and rows, in the order in which a reviewer needs them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from posixpath import commonpath
from typing import NamedTuple

from guards.cargo.lock import Package
from guards.cargo.lock_diff import Change, LockDiff
from guards.cargo.semver import parse_version
from guards.fix_result import AdvisoryChange
from guards.repo import paths
from guards.words import count, some_of

_MAX_LOCKS_NAMED = 3


class ChangeRow(NamedTuple):
    names: Sequence[str]
    change: str
    locks: Sequence[str]
    remark: str = ""


class ChangeSection(NamedTuple):
    title: str
    rows: list[ChangeRow]
    is_folded: bool = False


def sections(diff: LockDiff, advisories: list[AdvisoryChange] | None) -> list[ChangeSection]:
    third_party = [change for change in diff.changes if not change.is_local]

    def of_kind(kind: str, changes: list[Change] = third_party) -> list[Change]:
        return [change for change in changes if change.kind == kind]

    created = set(diff.created)
    added = of_kind("added")
    held = {p for lock in diff.before.values() for p in lock.packages} if added else set()
    known, pins = {(p.name, p.source) for p in held}, {(p.slot, p.pin, p.checksum) for p in held}
    new, in_more_locks, copied_to_new_locks = [], [], []
    for change, package in ((c, c.after) for c in added if c.after):
        if (package.name, package.source) not in known:
            new.append(change)
        elif (
            created.issuperset(change.locks)
            and (package.slot, package.pin, package.checksum) in pins
        ):
            copied_to_new_locks.append(change)
        else:
            in_more_locks.append(change)
    local = [c for c in diff.changes if c.is_local and c.kind != "edges"]
    # With an advisory database, any security fix that is undone shows under "advisories gained".
    warning = " (one may undo a security fix)" if advisories is None else ""
    changed_source = {(change.before, change.after) for change in of_kind("source")}
    upgrades = [c for c in of_kind("upgraded") if (c.before, c.after) not in changed_source]
    breaking = [change for change in upgrades if _is_breaking(change)]
    every = [
        ChangeSection("advisories gained", _advisory_rows(advisories, is_gained=True)),
        ChangeSection("changed sources", _source_rows(of_kind("source"))),
        ChangeSection("new third-party crates", [_added_row(diff, change) for change in new]),
        ChangeSection("changed checksums", _group_rows(of_kind("checksum"), _hash_text)),
        ChangeSection("changed commits", _group_rows(of_kind("commit"), _hash_text)),
        ChangeSection(f"downgrades{warning}", move_rows(of_kind("downgraded"), diff)),
        ChangeSection("breaking upgrades", move_rows(breaking, diff)),
        ChangeSection("advisories cleared", _advisory_rows(advisories, is_gained=False)),
        ChangeSection(
            "third-party crates that more locks now hold", _rows_by_locks(in_more_locks, diff)
        ),
        ChangeSection("upgrades", move_rows([c for c in upgrades if not _is_breaking(c)]), True),
        ChangeSection("dropped", _rows_by_locks(of_kind("removed")), True),
        ChangeSection("in the new locks, as in others", _rows_by_locks(copied_to_new_locks), True),
        ChangeSection("in-tree crates", _group_rows(local, _local_text), True),
        ChangeSection(
            "changed dependencies", _group_rows(of_kind("edges", diff.changes), _edges_text), True
        ),
    ]
    return [section for section in every if section.rows]


def totals(diff: LockDiff, *, asks_for_a_build: bool = True) -> Iterator[str]:
    moves = [c for c in diff.changes if c.kind in ("upgraded", "downgraded") and not c.is_local]
    yield from move_totals(moves, "moved")
    for verb, locks in (("created", diff.created), ("deleted", diff.deleted)):
        if locks:
            yield f"{verb} {some_of(locks, 5)}"
    not_built = "nothing was built for this report: build it"
    if asks_for_a_build and _needs_a_build(diff):
        yield f"a direct dependency changed incompatibly, and {not_built}"
    elif asks_for_a_build and any(move.kind == "downgraded" for move in moves):
        yield f"a pin went down, and {not_built}"
    for path, lock in diff.after.items():
        old = diff.before.get(path)
        known = {patch.name for patch in old.unused_patches} if old else ()
        for patch in lock.unused_patches:
            if patch.name not in known and lock.named(patch.name):
                yield f"{path} leaves the [patch] {patch.name} {patch.version} unused"


def move_totals(moves: list[Change], verb: str) -> Iterator[str]:
    up, down = (sum(len(m.locks) for m in moves if m.kind == k) for k in ("upgraded", "downgraded"))
    if moves:
        extent = f"{count(up + down, 'pin')} in {count(len(_locks(moves)), 'lock')}"
        yield f"{verb} {extent}: {count(up, 'upgrade')}, {count(down, 'downgrade')}"


def changed_locks(diff: LockDiff) -> int:
    return len(diff.updated) + len(diff.created) + len(diff.deleted)


def where(locks: Sequence[str], *, every: bool = False) -> str:
    """`2 locks: a and b`, or for many the folder that holds them all."""
    above = commonpath(locks) if locks[1:] else ""
    folders = [paths.relative(paths.parent(path), above) for path in locks]
    folders = [folder if above or folder != "." else "the root" for folder in folders]
    number = count(len(locks), "lock") + (f" in {above}" if above else "")
    if every or len(locks) <= _MAX_LOCKS_NAMED:
        return f"{number}: {some_of(folders, len(folders))}"
    return number if above else f"{number}: {some_of(folders, 1)}"


def move_rows(moves: list[Change], diff: LockDiff | None = None) -> list[ChangeRow]:
    """One row for each crate and new version. With `diff`, a breaking move names dependents."""
    by_target: dict[tuple[str, str], list[Change]] = {}
    for move in moves:
        by_target.setdefault((move.name, str(move.new)), []).append(move)
    rows = []
    for (crate, new), alike in sorted(by_target.items()):
        olds = ", ".join(sorted({str(move.old) for move in alike}, key=parse_version))
        cause = _dependents_remark(diff, list(filter(_is_breaking, alike))) if diff else ""
        rows.append(ChangeRow([crate], f"{olds} → {new}", _locks(alike), cause))
    return rows


def _is_breaking(change: Change) -> bool:
    was, now = change.before, change.after
    return was is not None and now is not None and was.version.range != now.version.range


def _needs_a_build(diff: LockDiff) -> bool:
    """Whether a direct dependency has moved to a semver-incompatible version."""
    return any(
        dependent.source is None
        for change in diff.changes
        if not change.is_local and _is_breaking(change)
        for dependent in _dependents(diff, change)
    )


def _locks(changes: Iterable[Change]) -> list[str]:
    return sorted({path for change in changes for path in change.locks})


def _advisory_rows(advisories: list[AdvisoryChange] | None, *, is_gained: bool) -> list[ChangeRow]:
    return [
        ChangeRow(
            [each.crate], each.id, each.locks, f"{each.kind}: {each.title}{_remaining_remark(each)}"
        )
        for each in advisories or ()
        if each.is_gained == is_gained
    ]


def _remaining_remark(advisory: AdvisoryChange) -> str:
    return f"; still in {count(advisory.remaining, 'other lock')}" if advisory.remaining else ""


def _added_row(diff: LockDiff, change: Change) -> ChangeRow:
    return ChangeRow(
        [change.name], str(change.new), change.locks, _dependents_remark(diff, [change])
    )


def _dependents_remark(diff: LockDiff, changes: list[Change]) -> str:
    """`for a and b`: the other crates that depend on these, those in the most locks first."""
    own = {change.name for change in changes}
    names = Counter(d.name for c in changes for d in _dependents(diff, c) if d.name not in own)
    return f"for {some_of(sorted(names, key=lambda name: (-names[name], name)))}" if names else ""


def _dependents(diff: LockDiff, change: Change) -> Iterator[Package]:
    for lock in (diff.after[path] for path in change.locks):
        for copy in lock.named(change.name):
            if change.after and copy.slot == change.after.slot:
                yield from lock.dependents(copy)


def _source_rows(changes: list[Change]) -> list[ChangeRow]:
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for change in changes:
        was, now = (each.version if each else "" for each in (change.before, change.after))
        text = f"{was} from {change.old} → {now} from {change.new}"
        grouped.setdefault((text, change.locks), []).append(change.name)
    return _most_locks_first(ChangeRow(names, *key) for key, names in grouped.items())


def _most_locks_first(rows: Iterable[ChangeRow]) -> list[ChangeRow]:
    return sorted(rows, key=lambda row: -len(row.locks))


def _group_rows(changes: list[Change], describe: Callable[[Change], str]) -> list[ChangeRow]:
    """One row for the crates that changed in the same way, those of the most locks first."""
    grouped: dict[str, list[Change]] = {}
    for change in changes:
        grouped.setdefault(describe(change), []).append(change)
    rows = (
        ChangeRow(sorted({c.name for c in same}), text, _locks(same))
        for text, same in grouped.items()
    )
    return _most_locks_first(rows)


def _rows_by_locks(changes: list[Change], diff: LockDiff | None = None) -> list[ChangeRow]:
    """One row for the crates that came or went in the same locks."""
    grouped: dict[tuple[str, ...], list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.locks, []).append(change)
    return _most_locks_first(
        ChangeRow(
            [f"{c.name} {c.new or c.old}" for c in same],
            "",
            locks,
            _dependents_remark(diff, same) if diff else "",
        )
        for locks, same in grouped.items()
    )


def _hash_text(change: Change) -> str:
    old, new = change.old or "none", change.new or "none"
    length = 10 if old[:10] != new[:10] else None
    return f"{old[:length]} → {new[:length]}"


def _local_text(change: Change) -> str:
    return f"{change.old} → {change.new}" if change.old and change.new else change.kind


def _edges_text(change: Change) -> str:
    parts = (("now needs", change.new), ("no longer needs", change.old))
    return "; ".join(f"{verb} {names}" for verb, names in parts if names)
