"""Files as git keeps them: in the index, or in a commit."""

import os
from functools import cached_property
from pathlib import Path

from guards.errors import CannotRun, LostObject, Unreadable
from guards.repo import disk, paths
from guards.repo.git import LINK_MODE, SUBMODULE_MODE
from guards.repo.git_store import GitStore, TreeEntry
from guards.repo.tree import Links, Tree


class StoredTree(Tree):
    def __init__(self, store: GitStore, entries: dict[str, TreeEntry]) -> None:
        self.root = store.root
        self.files = sorted(path for path in entries if entries[path].mode != SUBMODULE_MODE)
        self.submodules = [path for path in entries if entries[path].mode == SUBMODULE_MODE]
        # The files that were read but whose content git does not have.
        self.lost: dict[str, LostObject] = {}
        self._store = store
        self._entries = entries
        links = {path for path, entry in entries.items() if entry.mode == LINK_MODE}
        self._links = Links(self.root, links, lambda link: self._bytes(link, entries[link]))
        self._opened: dict[str, StoredTree | None] = {}

    def read(self, path: str) -> bytes | None:
        if paths.leaves_root(path):
            return None
        try:
            target = self._links.follow(path)
            if target is None:
                return None
            entry = self._entries.get(target)
            if entry is None:
                return self._read_in_submodule(target)
            return None if entry.mode == SUBMODULE_MODE else self._bytes(path, entry)
        except LostObject as fault:
            self.lost[path] = fault
            raise

    def is_link(self, path: str) -> bool:
        return self._links.any_on_path(path)

    def subfolders(self, folder: str) -> set[str]:
        target = self.real_path(folder)
        if target is None:
            return set()
        submodule, inner = self._submodule_around(paths.child(target, ""))
        if submodule:
            return submodule.subfolders(inner)
        links = (link for link in self._links.paths if paths.parent(link) == target)
        linked = (link for link in links if self.real_path(link) in self._folders)
        return self._folders.get(target, set()).union(map(paths.base_name, linked))

    def real_path(self, path: str) -> str | None:
        try:
            return self._links.follow(path)
        except Unreadable as error:
            if isinstance(error, LostObject):
                self.lost[error.path] = error
            return None

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        """Maps each folder to the names of its subfolders. A submodule counts as a folder."""
        folders: dict[str, set[str]] = {"": set()}
        for path, entry in self._entries.items():
            folder = path if entry.mode == SUBMODULE_MODE else paths.parent(path)
            folders.setdefault(folder, set())
            for above in paths.ancestors(folder):
                folders.setdefault(above, set()).add(paths.base_name(folder))
                folder = above
        return folders

    def close(self) -> None:
        self._store.close()
        for submodule in filter(None, self._opened.values()):
            submodule.close()

    def _bytes(self, path: str, entry: TreeEntry) -> bytes:
        if entry.object_id is None:
            raise Unreadable(path, "it has a merge conflict; resolve it, then `git add` it")
        return self._store.blob(path, entry.object_id)

    def _read_in_submodule(self, path: str) -> bytes | None:
        """A submodule's files are not checked, but a workspace may depend on a crate in one."""
        submodule, inner = self._submodule_around(path)
        try:
            return submodule.read(inner) if submodule else None
        except Unreadable as fault:
            raise type(fault)(path, fault.cause) from None

    def _submodule_around(self, path: str) -> tuple["StoredTree | None", str]:
        """The submodule that holds the path, and the path within it."""
        for folder in paths.ancestors(path):
            entry = self._entries.get(folder)
            if entry and entry.mode == SUBMODULE_MODE and entry.object_id:
                if folder not in self._opened:
                    self._opened[folder] = self._open_submodule(folder, entry.object_id)
                return self._opened[folder], path[len(folder) + 1 :]
        return None, ""

    def _open_submodule(self, folder: str, commit: str) -> "StoredTree | None":
        """None if the submodule is not initialised or lacks the commit. It then reads as empty."""
        on_disk = Path(disk.on_disk(self.root, folder))
        if disk.resolved(self.root, folder) != folder or not os.path.exists(on_disk / ".git"):
            return None
        try:
            return RevisionTree(GitStore(on_disk), commit)
        except CannotRun:
            return None


class IndexTree(StoredTree):
    """What would be committed."""

    def __init__(self, store: GitStore) -> None:
        super().__init__(store, store.index_entries())


class RevisionTree(StoredTree):
    """The files of a commit. A commit of None gives the empty tree."""

    def __init__(self, store: GitStore, commit: str | None) -> None:
        super().__init__(store, store.revision_entries(commit) if commit else {})
