"""Converts between repository paths and the operating system's file names.

Git and cargo take file names as UTF-8 in any locale, and so does a repository path.
"""

import os
import stat
import sys
from pathlib import Path

# Windows refuses a longer folder name unless it has the prefix that `_extended` adds.
_LONGEST_PLAIN_NAME = 247
# Set in the reparse tags of symlinks and junctions, but not in those of a cloud drive's files.
_NAME_SURROGATE = 0x20000000
_ERROR_INVALID_NAME = 123


def on_disk(root: Path, path: str) -> str:
    """The name that the system knows the path by."""
    name = f"{root}{os.sep}{_to_disk(path)}"
    is_too_long = sys.platform == "win32" and len(name) > _LONGEST_PLAIN_NAME
    return _extended(name) if is_too_long else name


def joined(root: Path, path: str) -> Path:
    """Like `on_disk`, but without Windows's long-path prefix, which other programs may refuse.

    An absolute `path` is not joined to the root.
    """
    return root / _to_disk(path)


def _to_disk(path: str) -> str:
    return path if path.isascii() else os.fsdecode(path.encode(errors="surrogateescape"))


def from_disk(name: str) -> str:
    return os.fsencode(name).decode(errors="surrogateescape")


def resolved(root: Path, path: str) -> str | None:
    """Where the system's links lead the path, or None if that is outside the root."""
    real, top = (os.path.realpath(on_disk(root, start)) for start in (path, ""))
    if sys.platform == "win32":
        real, top = _extended(real), _extended(top)
    if not Path(real).is_relative_to(top):
        return None
    return from_disk("/".join(Path(real).relative_to(top).parts))


def is_link(status: os.stat_result) -> bool:
    """Whether it is a symlink or a Windows junction. `os.path.islink` misses junctions."""
    tag = getattr(status, "st_reparse_tag", 0)
    return stat.S_ISLNK(status.st_mode) or bool(tag & _NAME_SURROGATE)


def is_impossible_name(error: OSError) -> bool:
    """Whether Windows refused the file name itself, as it does one with `*` or `?`."""
    return getattr(error, "winerror", None) == _ERROR_INVALID_NAME


def _extended(name: str) -> str:
    name = os.path.normpath(name)
    if name.startswith("\\\\?\\"):
        return name
    return "\\\\?\\UNC" + name[1:] if name.startswith("\\\\") else "\\\\?\\" + name
