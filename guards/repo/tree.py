"""`Tree` is a set of files to check, on the disk or in git. `Overlay` adds changes to one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from pathlib import Path, PurePath

from guards.errors import Unreadable
from guards.repo import paths

MAX_FILE_BYTES = 64 * 1024 * 1024
_MAX_LINKS = 40


class Tree(ABC):
    root: Path
    # Sorted. Symlinks are listed too.
    files: list[str]
    # Tracked files that a sparse checkout keeps off the disk.
    left_out: Sequence[str] = ()
    # The folders of the submodules, checked out or not.
    submodules: Sequence[str] = ()
    # The symlinks that git tracks, in a working tree.
    links: Sequence[str] = ()
    # The folders that may hold more files, but cannot be opened.
    unlisted: Sequence[Unreadable] = ()

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """The file's bytes, or None if there is no such file within the root.

        A symlink is followed while it stays within the root. Raises `Unreadable`.
        """

    @abstractmethod
    def is_link(self, path: str) -> bool:
        """Whether the path, or a folder on the way to it, is a symlink."""

    def real_path(self, path: str) -> str | None:
        """Where the symlinks on the way lead. None if that is outside the root, or a loop."""
        return path

    @abstractmethod
    def subfolders(self, folder: str) -> Collection[str]:
        """The names of its subfolders, including those whose files are not listed."""


class Overlay(Tree):
    """A tree as it would be after some changes. It reads each file of the base once."""

    def __init__(self, base: Tree, changes: Mapping[str, bytes] | None = None) -> None:
        self.root = base.root
        self.left_out = base.left_out
        self.submodules = base.submodules
        self.links = base.links
        self.unlisted = base.unlisted
        self.changes: dict[str, bytes] = dict(changes or {})
        self._originals: dict[str, bytes | None] = {}
        self._base: Tree = base
        if isinstance(base, Overlay):
            self.changes = base.changes | self.changes
            self._originals = base._originals
            self._base = base._base
        self.files = sorted({*base.files, *self.changes})

    def without(self, paths: Collection[str]) -> "Overlay":
        """The tree with the changes to these files taken back."""
        kept = Overlay(self._base, {p: data for p, data in self.changes.items() if p not in paths})
        kept._originals = self._originals
        return kept

    def original(self, path: str) -> bytes | None:
        """The bytes that the changes were planned from."""
        if path not in self._originals:
            self._originals[path] = self._base.read(path)
        return self._originals[path]

    def read(self, path: str) -> bytes | None:
        return self.changes[path] if path in self.changes else self.original(path)

    def is_link(self, path: str) -> bool:
        return self._base.is_link(path)

    def real_path(self, path: str) -> str | None:
        return self._base.real_path(path)

    def subfolders(self, folder: str) -> Collection[str]:
        return self._base.subfolders(folder)


class Links:
    """Follows symlinks without the operating system's help. `content` reads a link's target."""

    def __init__(self, root: Path, links: Set[str], content: Callable[[str], bytes]) -> None:
        self.paths = links
        self._top = list(root.parts)
        self._content = content

    def any_on_path(self, path: str) -> bool:
        return bool(self.paths) and not self.paths.isdisjoint((path, *paths.ancestors(path)))

    def follow(self, path: str) -> str | None:
        """Where the path leads. None if that is outside the root. Raises `Unreadable`."""
        if not self.any_on_path(path):
            return path
        top = self._top
        reached, ahead, followed = top.copy(), path.split("/")[::-1], 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                del reached[max(len(reached) - 1, 1) :]
                continue
            reached.append(part)
            here = "/".join(reached[len(top) :])
            if here in self.paths and reached[: len(top)] == top:
                followed += 1
                if followed > _MAX_LINKS:
                    raise symlink_loop(path)
                target = PurePath(paths.decode(self._content(here)))
                reached = [] if target.anchor else reached[:-1]
                ahead += target.parts[::-1]
        return "/".join(reached[len(top) :]) if reached[: len(top)] == top else None


def refuse_if_too_large(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES // 2**20
        raise Unreadable(path, f"the file has {size:,} bytes; the limit is {limit} MiB")


def symlink_loop(path: str) -> Unreadable:
    return Unreadable(path, "cannot open the file: it is a symlink loop")
