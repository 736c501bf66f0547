"""The files on disk."""

import errno
import os
import stat
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from guards.errors import Unreadable
from guards.repo import disk, paths
from guards.repo.links import Links, symlink_loop
from guards.repo.listing import Listing, start_listing
from guards.repo.tree import Tree, refuse_if_too_large


class WorkingTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._plain_folders = {"": True}
        self._finish_listing = start_listing(self.root)

    @cached_property
    def _listing(self) -> Listing:
        return self._finish_listing()

    @property
    def files(self) -> list[str]:  # type: ignore[override]
        return self._listing.files

    @property
    def left_out(self) -> Sequence[str]:  # type: ignore[override]
        return self._listing.left_out

    @property
    def submodules(self) -> Sequence[str]:  # type: ignore[override]
        return self._listing.submodules

    @property
    def links(self) -> Sequence[str]:  # type: ignore[override]
        return self._listing.links

    @property
    def unlisted(self) -> Sequence[Unreadable]:  # type: ignore[override]
        return self._listing.unlisted

    @cached_property
    def _text_links(self) -> Links:
        return Links(self.root, self._listing.text_links, lambda link: self._bytes(link) or b"")

    def read(self, path: str) -> bytes | None:
        if paths.leaves_root(path) or "\0" in path:
            return None
        data = self._bytes(path)
        # A link's text has no line end. That lets the config be read while git is still listing.
        if (data and b"\n" in data) or not self._text_links.lie_on(path):
            return data
        target = self._text_links.follow(path)
        return None if target is None else self._bytes(target)

    def _bytes(self, path: str) -> bytes | None:
        name = disk.on_disk(self.root, path)
        try:
            status = os.lstat(name) if self._is_plain(paths.parent(path)) else None
            if status is None or disk.is_link(status):
                if disk.resolved(self.root, path) is None:
                    return None
                status = os.stat(name)
            if stat.S_ISDIR(status.st_mode):
                return None
            # Opening a pipe or a device could block for ever.
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable(path, "it is not a regular file")
            refuse_if_too_large(path, status.st_size)
            with open(name, "rb", buffering=0) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            if disk.is_impossible_name(error) and path not in self.files:
                return None
            if error.errno == errno.ELOOP:
                raise symlink_loop(path) from error
            raise Unreadable(path, f"cannot open the file: {error.strerror}") from error

    def is_link(self, path: str) -> bool:
        is_behind_one = self._text_links.lie_on(path) or not self._is_plain(paths.parent(path))
        return is_behind_one or self._is_system_link(path)

    def real_path(self, path: str) -> str | None:
        if not self.is_link(path):
            return path
        try:
            target = self._text_links.follow(path)
        except Unreadable:
            return None
        real = None if target is None else disk.resolved(self.root, target)
        # Only a loop leaves a link unresolved.
        return None if real is None or self.is_link(real) else real

    def subfolders(self, folder: str) -> list[str]:
        real = None if paths.leaves_root(folder) else self.real_path(folder)
        if real is None:
            return []
        try:
            names = map(disk.from_disk, os.listdir(disk.on_disk(self.root, real)))
        except (OSError, ValueError):
            # A folder that is there, and that git does not ignore, is in `unlisted`.
            return []
        return [n for n in names if n != ".git" and self._is_folder(paths.child(real, n))]

    def _is_folder(self, path: str) -> bool:
        target = self.real_path(path) if self._text_links.lie_on(path) else path
        return target is not None and os.path.isdir(disk.on_disk(self.root, target))

    def _is_plain(self, folder: str) -> bool:
        """Whether the system has no link on the way to the folder."""
        unseen = []
        while folder not in self._plain_folders:
            unseen.append(folder)
            folder = paths.parent(folder)
        plain = self._plain_folders[folder]
        for below in reversed(unseen):
            plain = self._plain_folders[below] = plain and not self._is_system_link(below)
        return plain

    def _is_system_link(self, path: str) -> bool:
        try:
            return disk.is_link(os.lstat(disk.on_disk(self.root, path)))
        except (OSError, ValueError):
            # Reading or writing it will meet the same error.
            return False
