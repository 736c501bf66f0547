"""A release has one checksum, whichever group its locks are in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from guards.cargo.lock import Lock, Package
from guards.cargo.source import CRATES_IO
from guards.finding import Expected, Finding
from guards.policy.lock_groups import MAJORITY

_SHOWN_DIGITS = 12


def checksum_findings(locks: Mapping[str, Lock]) -> Iterator[Finding]:
    by_release: dict[tuple[object, ...], list[Package]] = {}
    for package in set[Package]().union(*(lock.packages for lock in locks.values())):
        if package.checksum:
            by_release.setdefault((package.slot, package.pin), []).append(package)
    for entries in by_release.values():
        if len({entry.checksum for entry in entries}) > 1:
            yield _finding(set(entries), locks.values())


def _finding(entries: set[Package], locks: Iterable[Lock]) -> Finding:
    release = next(iter(entries))
    held = [(lock, p) for lock in locks for p in lock.named(release.name) if p in entries]
    votes = Counter(package.checksum for _, package in held)
    (usual, most), (_, second) = votes.most_common(2)
    # With no majority, every lock is in doubt.
    right = usual if most > second else None
    is_short_enough = len({checksum[:_SHOWN_DIGITS] for checksum in votes}) == len(votes)
    digits = _SHOWN_DIGITS if is_short_enough else 64
    origin = "" if release.source == CRATES_IO else f" from {release.source}"
    return Finding(
        "lock-parity/checksum",
        release.name,
        f"{release.name} {release.version}{origin} is locked with {len(votes)} checksums",
        "`cargo update --workspace --locked` fails where it is not the registry's; "
        "find out how that lock came by it, and restore it from git",
        tuple(
            lock.location(p, "version", p.checksum[:digits])
            for lock, p in held
            if p.checksum != right
        ),
        expected=Expected(right[:digits], MAJORITY, most) if right else None,
        release=release.version.text,
    )
