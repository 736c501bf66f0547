"""Detects the files that were renamed between two trees.

Git could do this for the working tree only by running the repository's filters.
"""

from collections.abc import Callable, Hashable, Iterable
from posixpath import splitext

from guards.errors import Unreadable
from guards.repo.tree import Tree

# As in git, a file that keeps half of its lines is the same file.
_MIN_SIMILARITY = 0.5
_MAX_COMPARISONS = 100_000

_Lines = frozenset[bytes]


def find_renames(before: Tree, after: Tree, of_interest: Iterable[str]) -> dict[str, str]:
    """Maps new paths to old ones, for files with the extension of a new file `of_interest`."""
    old_paths, new_paths = set(before.files), set(after.files)
    extensions = {splitext(path)[1] for path in of_interest if path not in old_paths}
    removed = _contents(before, old_paths - new_paths, extensions)
    added = _contents(after, new_paths - old_paths, extensions) if removed else {}
    renames: dict[str, str] = {}

    def pair(new: str, old: str) -> None:
        is_unpaired = new in added and old in removed
        if is_unpaired and _similarity(added[new], removed[old]) >= _MIN_SIMILARITY:
            renames[new] = old
            del added[new], removed[old]

    # Locks are all much alike, so an unchanged folder name is better evidence than similarity.
    match_keys: tuple[Callable[[str, _Lines], Hashable], ...] = (
        lambda path, lines: (_folder_and_name(path), lines),
        lambda path, lines: lines,
        lambda path, lines: _folder_and_name(path),
    )
    for match_key in match_keys:
        waiting: dict[Hashable, list[str]] = {}
        for old in reversed(removed):
            waiting.setdefault(match_key(old, removed[old]), []).append(old)
        for new in list(added):
            if candidates := waiting.get(match_key(new, added[new])):
                pair(new, candidates.pop())
    if len(removed) * len(added) <= _MAX_COMPARISONS:
        ranked = sorted((-_similarity(added[n], removed[o]), n, o) for n in added for o in removed)
        for _, new, old in ranked:
            pair(new, old)
    return renames


def _contents(tree: Tree, paths: set[str], extensions: set[str]) -> dict[str, _Lines]:
    contents = {}
    for path in sorted(path for path in paths if splitext(path)[1] in extensions):
        try:
            data = tree.read(path)
        except Unreadable:
            continue
        if data is not None:
            contents[path] = frozenset(data.splitlines())
    return contents


def _folder_and_name(path: str) -> tuple[str, ...]:
    return tuple(path.split("/")[-2:])


def _similarity(one: _Lines, other: _Lines) -> float:
    return len(one & other) / max(len(one), len(other)) if one or other else 1
