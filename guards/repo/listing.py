"""Which files a working tree has: git says, or outside git a walk of the folders."""

import os
import re
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from guards.errors import CannotRun, Unreadable
from guards.repo import disk, git, paths

# Git only warns of such a folder, and goes on.
_CLOSED_FOLDER = r"(?m)^warning: could not open directory '(.*?)/?': (.*)$"


class Listing(NamedTuple):
    files: list[str]
    unlisted: Sequence[Unreadable]
    left_out: Sequence[str] = ()
    submodules: Sequence[str] = ()
    # Under `core.symlinks=false`, git checks a symlink out as a file that holds its target.
    text_links: Set[str] = frozenset()
    # The symlinks that git tracks.
    links: Sequence[str] = ()


def start_listing(root: Path) -> Callable[[], Listing]:
    """Git lists the files while the caller goes on, until it calls for them."""
    if git.enclosing_repository(root) is None:
        return lambda: _walk(root)
    call = git.Call(root, "ls-files", "-ztscod", "--exclude-standard")
    return lambda: _from_git(root, call.answer())


def _from_git(root: Path, answer: git.Answer) -> Listing:
    if answer.status:
        raise CannotRun(f"git cannot list the files of {root}:\n{answer.complaint}")
    # In git's order, which is nearly the sorted one.
    present: dict[str, None] = {}
    deleted, left_out, submodules, links, tracked_links = set(), [], [], set(), []
    for row in paths.decode(answer.output).split("\0")[:-1]:
        if row[0] == "?":
            # A nested repository is listed as a folder.
            if not row.endswith("/"):
                present[row[2:]] = None
            continue
        path, mode = row.partition("\t")[2], row[2:8]
        if row[0] == "R":
            # Git calls a file deleted that it merely may not look at.
            deleted.update([path] if _is_absent(root, path) else [])
        elif mode == git.SUBMODULE_MODE:
            submodules.append(path)
        elif row[0] == "S" and _is_absent(root, path):
            left_out.append(path)
        else:
            present[path] = None
            if mode == git.LINK_MODE:
                tracked_links.append(path)
                links.update([] if os.path.islink(disk.on_disk(root, path)) else [path])
    if not present and git.Call(root, "check-ignore", "-q", ".").answer().status == 0:
        return _walk(root)
    # Where git does make symlinks, someone has put a real file in the link's place.
    if links and git.Call(root, "config", "--bool", "core.symlinks").answer().output != b"false":
        links.clear()
    files = sorted(path for path in present if path not in deleted)
    return Listing(
        files,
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
    closed = re.findall(_CLOSED_FOLDER, complaint)
    return [_closed(paths.relative(folder, start), cause) for folder, cause in closed]


def _closed(folder: str, cause: str | None) -> Unreadable:
    return Unreadable(paths.shown(folder), f"cannot list the folder: {cause}")


def _walk(root: Path) -> Listing:
    files, unlisted, pending = [], [], [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(disk.on_disk(root, folder)) as found:
                entries = {disk.from_disk(entry.name): entry for entry in found}
        except OSError as error:
            unlisted.append(_closed(folder, error.strerror))
            continue
        for name, entry in entries.items():
            if not entry.is_dir(follow_symlinks=False) or disk.is_link(
                entry.stat(follow_symlinks=False)
            ):
                files.append(paths.child(folder, name))
            elif name != ".git" and not _is_cargo_output(entry, "Cargo.toml" in entries):
                pending.append(paths.child(folder, name))
    return Listing(sorted(files), unlisted)


def _is_cargo_output(folder: os.DirEntry[str], is_beside_manifest: bool) -> bool:
    """A source folder may be called `target` too, as in `src/target`."""
    if folder.name != "target":
        return False
    return is_beside_manifest or os.path.exists(os.path.join(folder, "CACHEDIR.TAG"))
