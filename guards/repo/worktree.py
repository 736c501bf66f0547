"""The files on disk."""

import errno
import os
import stat
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from guards.errors import CannotRun, Unreadable
from guards.repo import git, paths
from guards.repo.tree import Tree, refuse_if_too_large


class WorkingTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._prefix = os.path.join(self.root, "")
        self._plain_folders = {"": True}
        # Git lists the files while the caller goes on, until it asks for them.
        in_git = git.enclosing_repository(self.root)
        self._git = (
            git.Call(self.root, "ls-files", "-ztscod", "--exclude-standard") if in_git else None
        )

    @cached_property
    def _listing(self) -> tuple[list[str], list[str]]:
        listed = _git_files(self.root, self._git) if self._git else None
        return listed or (sorted(_walk(self.root)), [])

    @cached_property
    def files(self) -> list[str]:  # type: ignore[override]
        return self._listing[0]

    @cached_property
    def left_out(self) -> Sequence[str]:  # type: ignore[override]
        return self._listing[1]

    def read(self, path: str) -> bytes | None:
        if paths.leaves_root(path) or "\0" in path:
            return None
        on_disk = self._prefix + path
        try:
            status = os.lstat(on_disk) if self._is_plain(paths.parent(path)) else None
            if status is None or stat.S_ISLNK(status.st_mode):
                on_disk = os.path.realpath(on_disk)
                if not on_disk.startswith(self._prefix):
                    return None
                status = os.stat(on_disk)
            if stat.S_ISDIR(status.st_mode):
                return None
            # Opening a pipe or a device could block for ever.
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable(path, "it is not a regular file")
            refuse_if_too_large(path, status.st_size)
            return _contents(on_disk, status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            cause = "it is a symlink loop" if error.errno == errno.ELOOP else error.strerror
            raise Unreadable(path, f"cannot open the file: {cause}") from error

    def is_link(self, path: str) -> bool:
        return not self._is_plain(paths.parent(path)) or os.path.islink(self._prefix + path)

    def subfolders(self, folder: str) -> list[str]:
        on_disk = os.path.join(os.path.realpath(self._prefix + folder), "")
        try:
            names = os.listdir(on_disk) if on_disk.startswith(self._prefix) else []
        except (OSError, ValueError):
            return []
        return [name for name in names if name != ".git" and os.path.isdir(on_disk + name)]

    def _is_plain(self, folder: str) -> bool:
        """Whether no symlink lies on the way to the folder."""
        unseen = []
        while folder not in self._plain_folders:
            unseen.append(folder)
            folder = paths.parent(folder)
        plain = self._plain_folders[folder]
        for below in reversed(unseen):
            plain = self._plain_folders[below] = plain and not os.path.islink(self._prefix + below)
        return plain


def _contents(path: str, size: int) -> bytes:
    """Without Python's file objects, which take half the time of reading a small file."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        data = os.read(descriptor, size + 1)
        while len(data) != size and (more := os.read(descriptor, len(data) + 1)):
            data += more
        return data
    finally:
        os.close(descriptor)


def _git_files(root: Path, listing: git.Call) -> tuple[list[str], list[str]] | None:
    """The files, and those that a sparse checkout leaves out. None if git ignores the root."""
    status, rows, cause = listing.answer()
    if status:
        raise CannotRun(f"git cannot list the files of {root}:\n{cause}")
    # In git's order, which is nearly the sorted one.
    present: dict[str, None] = {}
    deleted, left_out = set(), []
    for row in os.fsdecode(rows).split("\0")[:-1]:
        if row[0] == "?":
            # A nested repository is listed as a folder.
            if not row.endswith("/"):
                present[row[2:]] = None
            continue
        path = row.partition("\t")[2]
        if row[0] == "R":
            deleted.add(path)
        elif row[0] == "S" and not os.path.lexists(root / path):
            left_out.append(path)
        elif not row.startswith(git.SUBMODULE_MODE, 2):
            present[path] = None
    if not present and git.Call(root, "check-ignore", "-q", ".").answer().status == 0:
        return None
    return sorted(path for path in present if path not in deleted), left_out


def _walk(root: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        raise CannotRun(f"cannot list {error.filename}: {error.strerror}")

    found = []
    for on_disk, folders, names in os.walk(root, onerror=refuse):
        folder = paths.resolve("", os.path.relpath(on_disk, root))
        found += [paths.child(folder, name) for name in names]
        folders[:] = [
            name
            for name in folders
            if name != ".git" and not _is_cargo_output(Path(on_disk, name), names)
        ]
    return found


def _is_cargo_output(folder: Path, siblings: list[str]) -> bool:
    """A source folder may be called `target` too, as in `src/target`."""
    if folder.name != "target":
        return False
    return "Cargo.toml" in siblings or os.path.exists(folder / "CACHEDIR.TAG")
