"""`guards diff`: what changed in the locks between two revisions, or in the working tree."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from guards.cargo.lock import Lock
from guards.cargo.lock_diff import LockDiff, diff_locks
from guards.cargo.model import Model
from guards.cargo.workspace import LOCK
from guards.commands.project import load_config
from guards.errors import CannotRun, Unreadable, attempt
from guards.fix_result import AdvisoryChange
from guards.releases.advisories import diff_advisories, find_database
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.git_store import GitStore
from guards.repo.history import find_commit, merge_base
from guards.repo.stored_tree import RevisionTree
from guards.repo.tree import Tree
from guards.repo.worktree import WorkingTree


class Review(NamedTuple):
    diff: LockDiff
    advisories: list[AdvisoryChange] | None
    # The locks that are left out, since one side cannot be read.
    errors: list[Unreadable]
    # The locks that changed, and that the config excludes.
    excluded: list[str]


def diff(
    root: Path, config_file: Path | None, base: str | None, head: str | None, since: str | None
) -> Review:
    store = GitStore(root)
    if base and ".." in base and head is None:
        # Accept git's range syntax: `A..B`, and `A...B` for what B adds.
        left, dots, right = base.partition("..." if "..." in base else "..")
        base, head = left or "HEAD", right or "HEAD"
        since = base if dots == "..." else None
    tip = find_commit(store, head) if head else None
    start = (
        find_commit(store, base) if base and not since else merge_base(store, since or "HEAD", tip)
    )
    if not (tip or store.has_work_tree):
        raise CannotRun(f"{root} has no working tree; name two revisions")
    with ExitStack() as stack:
        old = stack.enter_context(closing(RevisionTree(store, start)))
        new: Tree = (
            stack.enter_context(closing(RevisionTree(store, tip))) if tip else WorkingTree(root)
        )
        config = load_config(WorkingTree(root) if tip and store.has_work_tree else new, config_file)
        before, after = (Model(Files(tree, config.exclude)) for tree in (old, new))
        # What a sparse checkout lacks has not changed.
        sides = [_locks(model, set(new.left_out)) for model in (before, after)]
        every = {p for tree in (old, new) for p in tree.files if paths.base_name(p) == LOCK}
        hidden = sorted(path for path in every - set(new.left_out) if config.exclude.covers(path))
        excluded = [
            p for p in hidden if attempt(partial(old.read, p)) != attempt(partial(new.read, p))
        ]
    errors = {p: e for side in sides for p, e in side.items() if isinstance(e, Unreadable)}
    was, now = (
        {p: lock for p, lock in side.items() if isinstance(lock, Lock) and p not in errors}
        for side in sides
    )
    changes = diff_locks(_under_new_paths(was, now), now)
    advisories = diff_advisories(changes, find_database())
    return Review(changes, advisories, list(errors.values()), excluded)


def _locks(model: Model, absent: set[str]) -> dict[str, Lock | Unreadable | None]:
    """Reads every lock, even one with no workspace, since a reviewer sees them all."""
    listed = (path for path in model.files.named(LOCK) if path not in absent)
    return {path: model.read_lock(path) for path in listed if not model.files.tree.is_link(path)}


def _under_new_paths(was: dict[str, Lock], now: dict[str, Lock]) -> dict[str, Lock]:
    """Returns the old locks, with each one that has moved under its new path.

    A lock has moved if exactly one removed lock and one added lock have the same in-tree crates.
    """
    by_crates: dict[frozenset[str], tuple[list[str], list[str]]] = {}
    for number, (side, other) in enumerate(((was, now), (now, was))):
        for path in side.keys() - other.keys():
            local = frozenset(p.name for p in side[path].packages if not p.source)
            by_crates.setdefault(local, ([], []))[number].append(path)
    moves = {gone[0]: come[0] for gone, come in by_crates.values() if len(gone) == len(come) == 1}
    return {moves.get(path, path): lock for path, lock in was.items()}
