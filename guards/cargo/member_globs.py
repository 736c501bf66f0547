"""The folders that an entry of `workspace.members` stands for."""

from bisect import bisect_left
from fnmatch import fnmatchcase

from guards.cargo.workspace import MANIFEST
from guards.repo import paths
from guards.repo.patterns import WILDCARD
from guards.repo.tree import Tree


def member_folders(tree: Tree, root: str, entry: str) -> list[str]:
    """Cargo looks at the disk, so a glob also finds submodules, symlinks and ignored folders."""
    start = root if paths.is_within(entry, root) else ""
    written = entry[len(start) :].lstrip("/")
    if not WILDCARD.search(written) or paths.leaves_root(entry):
        return [entry]
    level = {start}
    for part in written.split("/"):
        if part == "**":
            level = _with_all_below(tree, level)
        else:
            below = (paths.child(f, name) for f in level for name in tree.subfolders(f))
            level = {folder for folder in below if fnmatchcase(paths.base_name(folder), part)}
    # Cargo reads a glob that matches nothing as a folder's name, and fails on it.
    return sorted(folder for folder in level if _may_be_a_package(tree, folder)) or [entry]


def _with_all_below(tree: Tree, folders: set[str]) -> set[str]:
    found, pending = set(folders), list(folders)
    while pending:
        folder = pending.pop()
        below = {paths.child(folder, name) for name in tree.subfolders(folder)} - found
        found |= below
        pending += (child for child in below if not tree.is_link(child))
    return found


def _may_be_a_package(tree: Tree, folder: str) -> bool:
    """Not if git sees files in it, and no manifest among them."""

    def first_from(prefix: str) -> str:
        index = bisect_left(tree.files, prefix)
        return tree.files[index] if index < len(tree.files) else ""

    manifest, prefix = paths.child(folder, MANIFEST), paths.child(folder, "")
    return first_from(manifest) == manifest or not first_from(prefix).startswith(prefix)
