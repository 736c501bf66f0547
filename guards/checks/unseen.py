"""What every guard of locks and pins must leave undecided, and how it says so."""

from collections.abc import Collection, Iterator

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.finding import Undecided
from guards.repo import paths


def unseen_files(model: Model) -> list[Undecided]:
    """The manifests and locks that would be checked, but are not there to be read."""
    return [Undecided(path, 1, reason) for path, reason in _unseen(model)]


def _unseen(model: Model) -> Iterator[tuple[str, str]]:
    files = model.files
    # A workspace that is left out whole counts once, as its lock.
    by_folder = {paths.parent(path): path for path in sorted(model.left_out, reverse=True)}
    yield from ((path, "it is not in the sparse checkout") for path in by_folder.values())
    for folder in model.listed_manifest_folders:
        if model.read_manifest(folder) is None:
            yield paths.child(folder, MANIFEST), "it is a symlink to nothing within the repository"
    for path in model.lock_paths.difference(model.locks_by_path):
        if files.tree.is_link(path):
            yield path, "the lock is a symlink"
        elif files.exclude.covers(paths.child(paths.parent(path), MANIFEST)):
            yield path, "the manifest beside it is excluded"


def counted(undecided: Collection[Undecided]) -> dict[str, int]:
    return {"undecided": len(undecided)} if undecided else {}
