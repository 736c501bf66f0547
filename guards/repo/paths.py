"""Repository paths: relative to the root, with `/`. The root folder itself is the empty string."""

import posixpath
from collections.abc import Iterator
from functools import cache


def decode(name: bytes) -> str:
    """Git and cargo take file names as UTF-8 in any locale."""
    return name.decode(errors="surrogateescape")


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def child(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def shown(folder: str) -> str:
    return folder or "."


@cache
def resolve(folder: str, written: str) -> str:
    """Where `written` leads from `folder`. As in cargo, `..` is resolved on the text alone."""
    written = written.replace("\\", "/")
    joined = posixpath.normpath(written if is_absolute(written) else child(folder, written))
    return "" if joined == "." else joined


def relative(target: str, folder: str) -> str:
    """The path to write in `folder` so that it leads to `target`."""
    if is_absolute(target):
        return target
    to, start = (path.split("/") if path else [] for path in (target, folder))
    while to and start and to[0] == start[0]:
        del to[0], start[0]
    return "/".join([".."] * len(start) + to) or "."


def is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def leaves_root(path: str) -> bool:
    return path == ".." or path.startswith("../") or is_absolute(path)


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def ancestors(folder: str) -> Iterator[str]:
    """The folders above `folder`, nearest first, ending with the root."""
    while folder:
        folder = parent(folder)
        yield folder
