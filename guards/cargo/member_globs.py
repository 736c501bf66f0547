"""The folders that an entry of `workspace.members` stands for."""

from bisect import bisect_left
from fnmatch import fnmatchcase

from guards.cargo.workspace import MANIFEST
from guards.repo import paths
from guards.repo.patterns import WILDCARD
from guards.repo.tree import Tree


def member_folders(tree: Tree, root: str, entry: str) -> list[str]:
    """Less the matched folders in which git sees files, and no manifest among them."""
    return [
        folder
        for folder in matched_folders(tree, root, entry)
        if folder == entry or _has_manifest(tree, folder) or not has_files(tree, folder)
    ]


def matched_folders(tree: Tree, root: str, entry: str) -> list[str]:
    """Cargo looks at the disk, so a glob also finds submodules, symlinks and ignored folders."""
    start = root if paths.is_within(entry, root) else ""
    written = entry[len(start) :].lstrip("/")
    if not WILDCARD.search(written) or paths.leaves_root(entry):
        return [entry]
    # What a sparse checkout lacks is a member for everyone else.
    manifests = (path for path in tree.left_out if paths.base_name(path) == MANIFEST)
    left_out = {folder for path in manifests for folder in paths.ancestors(path) if folder}
    level = parents = {start}
    for part in written.split("/"):
        parents = level
        if part == "**":
            level = _with_all_below(tree, level)
        else:
            below = (paths.child(f, name) for f in level for name in tree.subfolders(f))
            absent = (folder for folder in left_out if paths.parent(folder) in level)
            level = {f for f in (*below, *absent) if fnmatchcase(paths.base_name(f), part)}
    if level:
        return sorted(level)
    # Cargo skips matched files, but reads a glob that matches nothing as a folder's name.
    names = (paths.base_name(path) for path in tree.files if paths.parent(path) in parents)
    return [] if any(fnmatchcase(name, paths.base_name(entry)) for name in names) else [entry]


def _with_all_below(tree: Tree, folders: set[str]) -> set[str]:
    found, pending = set(folders), list(folders)
    while pending:
        folder = pending.pop()
        below = {paths.child(folder, name) for name in tree.subfolders(folder)} - found
        found |= below
        pending += (child for child in below if not tree.is_link(child))
    return found


def has_files(tree: Tree, folder: str) -> bool:
    prefix = paths.child(folder, "")
    return _first_from(tree, prefix).startswith(prefix)


def _has_manifest(tree: Tree, folder: str) -> bool:
    manifest = paths.child(folder, MANIFEST)
    return _first_from(tree, manifest) == manifest


def _first_from(tree: Tree, prefix: str) -> str:
    index = bisect_left(tree.files, prefix)
    return tree.files[index] if index < len(tree.files) else ""
