"""What every guard of locks and pins must leave undecided, and how it says so."""

from collections.abc import Collection

from guards.cargo.model import Model
from guards.finding import Undecided
from guards.repo import paths


def unseen_files(model: Model) -> list[Undecided]:
    """The manifests and locks that would be checked, but are not there to be read."""
    # A workspace that is left out whole counts once, as its lock.
    by_folder = {paths.parent(path): path for path in sorted(model.left_out, reverse=True)}
    absent = [Undecided(path, 1, "it is not in the sparse checkout") for path in by_folder.values()]
    linked = (
        Undecided(workspace.lock_path, 1, "the lock is a symlink")
        for workspace in model.workspaces
        if workspace.lock_path in model.lock_paths and workspace not in model.live_locks
        if model.files.tree.is_link(workspace.lock_path)
    )
    return [*absent, *linked]


def counted(undecided: Collection[Undecided]) -> dict[str, int]:
    return {"undecided": len(undecided)} if undecided else {}
