"""The files on disk, as git lists them. Outside a git repository, the folders are walked."""

import errno
import os
import re
import stat
from collections.abc import Callable, Sequence, Set
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from guards.errors import CannotRun, Unreadable
from guards.repo import disk, git, paths
from guards.repo.tree import Links, Tree, refuse_if_too_large, symlink_loop

# Git only warns about a folder that it cannot open, and goes on.
_UNREADABLE_FOLDER = r"(?m)^warning: could not open directory '(.*?)/?': (.*)$"


class Listing(NamedTuple):
    files: list[str]
    unlisted: Sequence[Unreadable]
    left_out: Sequence[str] = ()
    submodules: Sequence[str] = ()
    # Under `core.symlinks=false`, git checks a symlink out as a file that holds its target.
    text_links: Set[str] = frozenset()
    # The symlinks that git tracks.
    links: Sequence[str] = ()


class WorkingTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._link_free_folders = {"": True}
        self._finish_listing = _start_listing(self.root)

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
        # A symlink checked out as text holds no newline. Testing for one first avoids waiting for
        # git's listing, so the config can be read while git still runs.
        if (data and b"\n" in data) or not self._text_links.any_on_path(path):
            return data
        target = self._text_links.follow(path)
        return None if target is None else self._bytes(target)

    def _bytes(self, path: str) -> bytes | None:
        name = disk.on_disk(self.root, path)
        try:
            status = os.lstat(name) if self._is_link_free(paths.parent(path)) else None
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
        if self._text_links.any_on_path(path):
            return True
        return not self._is_link_free(paths.parent(path)) or self._is_system_link(path)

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
        target = self.real_path(path) if self._text_links.any_on_path(path) else path
        return target is not None and os.path.isdir(disk.on_disk(self.root, target))

    def _is_link_free(self, folder: str) -> bool:
        """Whether neither the folder nor any folder above it is a link on the disk."""
        unseen = []
        while folder not in self._link_free_folders:
            unseen.append(folder)
            folder = paths.parent(folder)
        is_free = self._link_free_folders[folder]
        for below in reversed(unseen):
            is_free = self._link_free_folders[below] = is_free and not self._is_system_link(below)
        return is_free

    def _is_system_link(self, path: str) -> bool:
        try:
            return disk.is_link(os.lstat(disk.on_disk(self.root, path)))
        except (OSError, ValueError):
            # Reading or writing it will meet the same error.
            return False


def _start_listing(root: Path) -> Callable[[], Listing]:
    """Starts listing the files in the background, and returns a function that waits for them."""
    if git.enclosing_repository(root) is None:
        return lambda: _walk(root)
    call = git.Call(root, "ls-files", "-ztscod", "--exclude-standard")
    return lambda: _from_git(root, call.answer())


def _from_git(root: Path, answer: git.GitOutput) -> Listing:
    if answer.status:
        raise CannotRun(f"git cannot list the files of {root}:\n{answer.complaint}")
    # An ordered set. Git's order is nearly sorted, which makes the final sort fast.
    present: dict[str, None] = {}
    deleted, left_out, submodules, links, tracked_links = set(), [], [], set(), []
    for row in paths.decode(answer.output).split("\0")[:-1]:
        # Nearly every row is that of a regular file that git tracks.
        if row.startswith("H 100"):
            present[row.partition("\t")[2]] = None
            continue
        if row[0] == "?":
            # A nested repository is listed as a folder.
            if not row.endswith("/"):
                present[row[2:]] = None
            continue
        path, mode = row.partition("\t")[2], row[2:8]
        if row[0] == "R":
            # Git also reports a file as deleted if it lacks the permission to look at it.
            if _is_absent(root, path):
                deleted.add(path)
        elif mode == git.SUBMODULE_MODE:
            submodules.append(path)
        elif row[0] == "S" and _is_absent(root, path):
            left_out.append(path)
        else:
            present[path] = None
            if mode == git.LINK_MODE:
                tracked_links.append(path)
                if not os.path.islink(disk.on_disk(root, path)):
                    links.add(path)
    if not present and git.Call(root, "check-ignore", "-q", ".").answer().status == 0:
        return _walk(root)
    # If git does create symlinks here, these are real files that someone put in a link's place.
    if links and git.Call(root, "config", "--bool", "core.symlinks").answer().output != b"false":
        links.clear()
    return Listing(
        sorted(filterfalse(deleted.__contains__, present)),
        _unlisted(root, answer.complaint),
        left_out,
        submodules,
        links - deleted,
        tracked_links,
    )


def _is_absent(root: Path, path: str) -> bool:
    try:
        os.lstat(disk.on_disk(root, path))
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _unlisted(root: Path, complaint: str) -> list[Unreadable]:
    if not complaint:
        return []
    # These paths start at the top of the repository.
    start = disk.from_disk(git.folder_in_repository(root))
    closed = re.findall(_UNREADABLE_FOLDER, complaint)
    return [_cannot_list(paths.relative(folder, start), cause) for folder, cause in closed]


def _cannot_list(folder: str, cause: str | None) -> Unreadable:
    return Unreadable(paths.shown(folder), f"cannot list the folder: {cause}")


def _walk(root: Path) -> Listing:
    files, unlisted, pending = [], [], [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(disk.on_disk(root, folder)) as found:
                entries = {disk.from_disk(entry.name): entry for entry in found}
        except OSError as error:
            unlisted.append(_cannot_list(folder, error.strerror))
            continue
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if not is_folder or disk.is_link(entry.stat(follow_symlinks=False)):
                files.append(paths.child(folder, name))
            elif name != ".git" and not _is_cargo_output(entry, "Cargo.toml" in entries):
                pending.append(paths.child(folder, name))
    return Listing(sorted(files), unlisted)


def _is_cargo_output(folder: os.DirEntry[str], is_beside_manifest: bool) -> bool:
    """A source folder may be called `target` too, as in `src/target`."""
    if folder.name != "target":
        return False
    return is_beside_manifest or os.path.exists(os.path.join(folder, "CACHEDIR.TAG"))
