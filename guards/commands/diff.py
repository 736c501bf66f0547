"""`guards diff`: what changed in the locks between two revisions, or in the working tree."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from guards.cargo.lock import Lock
from guards.cargo.lock_diff import LockDiff, diff_locks
from guards.cargo.model import Model
from guards.cargo.workspace import LOCK
from guards.commands.project import load_config
from guards.errors import CannotRun, Unreadable
from guards.fix_result import AdvisoryChange
from guards.releases.advisories import find_database
from guards.releases.advisory_diff import diff_advisories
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


def diff(
    root: Path, config_file: Path | None, base: str | None, head: str | None, since: str | None
) -> Review:
    store = GitStore(root)
    if base and ".." in base and head is None:
        # As git spells them: `A..B`, and `A...B` for what B adds.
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
        before, after = (_locks(Model(Files(tree, config.exclude))) for tree in (old, new))
    errors = {
        p: e for side in (before, after) for p, e in side.items() if isinstance(e, Unreadable)
    }
    changes = diff_locks(
        *(
            {p: lock for p, lock in side.items() if isinstance(lock, Lock) and p not in errors}
            for side in (before, after)
        )
    )
    return Review(changes, diff_advisories(changes, find_database()), list(errors.values()))


def _locks(model: Model) -> dict[str, Lock | Unreadable | None]:
    """Every lock, live or not: a reviewer sees them all, and no manifest need be read."""
    tree = model.files.tree
    return {
        path: model.read_lock(path) for path in model.files.named(LOCK) if not tree.is_link(path)
    }
