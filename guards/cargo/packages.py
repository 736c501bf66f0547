"""The manifest and the package in any folder, and the members of a workspace root."""

from bisect import bisect_left
from collections.abc import Iterator
from fnmatch import fnmatchcase

from guards.cargo.crate import Crate
from guards.cargo.manifest import Manifest
from guards.cargo.workspace import MANIFEST
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.patterns import WILDCARD
from guards.repo.toml import TomlFile
from guards.repo.tree import Tree


class Packages:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._manifests: dict[str, Manifest | Unreadable | None] = {}
        self._crates: dict[str, Crate | Unreadable | None] = {}
        self._members: dict[Manifest, set[str]] = {}

    def read_manifest(self, folder: str) -> Manifest | Unreadable | None:
        """The manifest in a folder, excluded or not."""
        if folder not in self._manifests:
            within = self.within_root(folder)
            if within != folder:
                self._manifests[folder] = self.read_manifest(within)
            else:
                toml = self.files.toml(self._real_path_if_checked(paths.child(folder, MANIFEST)))
                self._manifests[folder] = (
                    attempt(lambda: Manifest(toml, folder)) if isinstance(toml, TomlFile) else toml
                )
        return self._manifests[folder]

    def _real_path_if_checked(self, path: str) -> str:
        """Follows symlinks to a checked file, so that findings and edits go to the file itself."""
        real = None if paths.leaves_root(path) else self.files.tree.real_path(path)
        return real if real and real != path and real in self.files.checked else path

    def manifest(self, folder: str) -> Manifest | None:
        manifest = self.read_manifest(folder)
        return manifest if isinstance(manifest, Manifest) else None

    def within_root(self, folder: str) -> str:
        """Makes a path root-relative if it is absolute, or leaves the root and comes back in."""
        if not paths.leaves_root(folder):
            return folder
        root = self.files.tree.root.as_posix()
        absolute = paths.resolve(root, folder)
        return absolute[len(root) + 1 :] if paths.is_within(absolute, root) else folder

    def read_crate(self, folder: str) -> Crate | Unreadable | None:
        """The package in a folder, excluded or not."""
        if folder not in self._crates:
            manifest = self.read_manifest(folder)
            if not isinstance(manifest, Manifest):
                self._crates[folder] = manifest
            elif manifest.package is None:
                self._crates[folder] = None
            elif manifest.folder != folder:
                self._crates[folder] = self.read_crate(manifest.folder)
            else:
                root = self.root_of(manifest)
                self._crates[folder] = attempt(lambda: Crate(manifest, root))
        return self._crates[folder]

    def crate(self, folder: str) -> Crate | None:
        crate = self.read_crate(folder)
        return crate if isinstance(crate, Crate) else None

    def error_in(self, folder: str) -> Unreadable | None:
        """The error in the folder's manifest or in the root that it inherits from, if any."""
        crate = self.read_crate(folder)
        if not isinstance(crate, Crate):
            return crate
        if crate.is_complete:
            return None
        manifest = crate.manifest
        place = self._root_folder(manifest)
        if isinstance(root := self.read_manifest(place), Unreadable):
            return root
        cause = f"it inherits from a workspace in {paths.shown(place)}, where none can be read"
        return manifest.document.unreadable((manifest.package_key, "workspace"), cause)

    def why_unseen(self, folder: str) -> str:
        """Why a package in the folder could not be seen, or "" if there is certainly none."""
        folder, tree = self.within_root(folder), self.files.tree
        path = paths.child(folder, MANIFEST)
        if isinstance(error := self.read_crate(folder), Unreadable):
            return f"{error.path} cannot be read: {error.cause}"
        if self.manifest(folder):
            return ""
        if paths.leaves_root(folder) or tree.real_path(path) is None:
            return f"{folder} is outside the repository"
        if path in tree.left_out:
            return f"{path} is not in the sparse checkout"
        real = tree.real_path(path) or path
        for submodule in tree.submodules:
            if paths.is_within(real, submodule):
                return f"{folder} is in the submodule {submodule}, which may not be checked out"
        return ""

    def root_of(self, manifest: Manifest) -> Manifest | None:
        """The manifest that cargo takes as the root: itself, if there is no other."""
        if manifest.workspace is not None:
            return manifest
        return self.manifest(self._root_folder(manifest))

    def _root_folder(self, manifest: Manifest) -> str:
        if manifest.root_pointer is not None:
            return manifest.root_pointer
        for folder in paths.ancestors(manifest.folder):
            above = self.read_manifest(folder)
            if above is None:
                continue
            if isinstance(above, Unreadable):
                return folder
            if above.workspace is not None:
                if not above.excludes(manifest.folder):
                    return folder
            elif above.root_pointer is not None:
                return above.root_pointer
        return manifest.folder

    def member_folders(self, root: Manifest) -> set[str]:
        """The folders of listed members and of path dependencies that join, readable or not."""
        if root not in self._members:
            self._members[root] = self._find_members(root)
        return self._members[root]

    def _find_members(self, root: Manifest) -> set[str]:
        found = {root.folder} if root.package is not None else set()
        if root.workspace is None:
            return found
        listed = (self.within_root(f) for f in self.listed_folders(root) if not root.excludes(f))
        # A virtual root may list itself.
        found.update(folder for folder in listed if folder != root.folder)
        pending = list(found)
        while pending:
            crate = self.crate(pending.pop())
            for folder in map(self.within_root, crate.path_folders if crate else ()):
                if folder not in found and self._joins(folder, root):
                    found.add(folder)
                    pending.append(folder)
        return found

    def _joins(self, folder: str, root: Manifest) -> bool:
        """Whether a member's path dependency becomes a member too."""
        if paths.leaves_root(folder) or root.excludes(folder):
            return False
        if paths.is_within(folder, root.folder):
            return True
        crate = self.crate(folder)
        return crate is not None and crate.root is root

    def listed_folders(self, root: Manifest) -> Iterator[str]:
        """What `members` lists, with its globs expanded."""
        for entry in sorted(root.members):
            yield from member_folders(self.files.tree, root.folder, entry)


def member_folders(tree: Tree, root: str, entry: str) -> list[str]:
    """The folders that a `members` entry matches.

    A glob's match is dropped if git lists files in it but no manifest.
    """
    return [
        folder
        for folder in matched_folders(tree, root, entry)
        if folder == entry or _has_manifest(tree, folder) or not has_files(tree, folder)
    ]


def matched_folders(tree: Tree, root: str, entry: str) -> list[str]:
    """Expands a `members` glob. As in cargo, it matches submodules, links and ignored folders."""
    start = root if paths.is_within(entry, root) else ""
    written = entry[len(start) :].lstrip("/")
    if not WILDCARD.search(written) or paths.leaves_root(entry):
        return [entry]
    # A member that this sparse checkout lacks is still a member.
    manifests = (path for path in tree.left_out if paths.base_name(path) == MANIFEST)
    left_out = {folder for path in manifests for folder in paths.ancestors(path) if folder}
    level = parents = {start}
    for part in written.split("/"):
        parents = level
        if part == "**":
            level = _with_descendants(tree, level)
        else:
            below = (paths.child(f, name) for f in level for name in tree.subfolders(f))
            absent = (folder for folder in left_out if paths.parent(folder) in level)
            level = {f for f in (*below, *absent) if fnmatchcase(paths.base_name(f), part)}
    if level:
        return sorted(level)
    # Cargo skips matched files, but reads a glob that matches nothing as a folder's name.
    names = (paths.base_name(path) for path in tree.files if paths.parent(path) in parents)
    return [] if any(fnmatchcase(name, paths.base_name(entry)) for name in names) else [entry]


def _with_descendants(tree: Tree, folders: set[str]) -> set[str]:
    found, pending = set(folders), list(folders)
    while pending:
        folder = pending.pop()
        below = {paths.child(folder, name) for name in tree.subfolders(folder)} - found
        found |= below
        pending += (child for child in below if not tree.is_link(child))
    return found


def has_files(tree: Tree, folder: str) -> bool:
    prefix = paths.child(folder, "")
    return _first_file_at_or_after(tree, prefix).startswith(prefix)


def _has_manifest(tree: Tree, folder: str) -> bool:
    manifest = paths.child(folder, MANIFEST)
    return _first_file_at_or_after(tree, manifest) == manifest


def _first_file_at_or_after(tree: Tree, prefix: str) -> str:
    index = bisect_left(tree.files, prefix)
    return tree.files[index] if index < len(tree.files) else ""
