"""Which files of one tree are files of another under a new name.

Git can tell this for the working tree only by running the repository's filters.
"""

from collections.abc import Callable, Hashable, Iterable
from posixpath import splitext

from guards.errors import Unreadable
from guards.repo.tree import Tree

# As in git, a file that keeps half of its lines is the same file.
_LEAST_LIKENESS = 0.5
_MOST_COMPARISONS = 100_000

_Lines = frozenset[bytes]


def find_renames(before: Tree, after: Tree, of_interest: Iterable[str]) -> dict[str, str]:
    """The old path for each new one, among files of the same kinds as those of interest."""
    old_paths, new_paths = set(before.files), set(after.files)
    kinds = {splitext(path)[1] for path in of_interest if path not in old_paths}
    gone = _contents(before, old_paths - new_paths, kinds)
    come = _contents(after, new_paths - old_paths, kinds) if gone else {}
    renames: dict[str, str] = {}

    def pair(new: str, old: str) -> None:
        if new in come and old in gone and _likeness(come[new], gone[old]) >= _LEAST_LIKENESS:
            renames[new] = old
            del come[new], gone[old]

    # Locks look much alike, so a kept folder name says more than likeness does.
    signs: tuple[Callable[[str, _Lines], Hashable], ...] = (
        lambda path, lines: (_ending(path), lines),
        lambda path, lines: lines,
        lambda path, lines: _ending(path),
    )
    for sign in signs:
        waiting: dict[Hashable, list[str]] = {}
        for old in reversed(gone):
            waiting.setdefault(sign(old, gone[old]), []).append(old)
        for new in list(come):
            if candidates := waiting.get(sign(new, come[new])):
                pair(new, candidates.pop())
    if len(gone) * len(come) <= _MOST_COMPARISONS:
        ranked = sorted((-_likeness(come[n], gone[o]), n, o) for n in come for o in gone)
        for _, new, old in ranked:
            pair(new, old)
    return renames


def _contents(tree: Tree, paths: set[str], kinds: set[str]) -> dict[str, _Lines]:
    contents = {}
    for path in sorted(path for path in paths if splitext(path)[1] in kinds):
        try:
            data = tree.read(path)
        except Unreadable:
            continue
        if data is not None:
            contents[path] = frozenset(data.splitlines())
    return contents


def _ending(path: str) -> tuple[str, ...]:
    return tuple(path.split("/")[-2:])


def _likeness(one: _Lines, other: _Lines) -> float:
    return len(one & other) / max(len(one), len(other)) if one or other else 1
