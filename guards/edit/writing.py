"""Writing a fix's files so that a failed or killed run loses nothing.

Each file is replaced in one rename. Until the last is done, a record and copies of the old bytes
let this run, or the next, put everything back.
"""

import errno
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from guards.edit.signals import uninterrupted, written
from guards.errors import CannotRun
from guards.fix_result import FileChange
from guards.repo import paths
from guards.repo.disk import on_disk
from guards.repo.recovery_record import (
    RECORD_FOLDER,
    RECORD_PATH,
    RecordEntry,
    encode_record,
    read_record,
)
from guards.repo.tree import Tree


class Recovery(NamedTuple):
    restored: list[str]
    # The files that were edited since the killed run, and so are left as they are.
    kept: list[str]


def is_writable(tree: Tree, path: str) -> bool:
    return not (paths.leaves_root(path) or ".git" in path.split("/") or tree.is_link(path))


def write_all(disk: Tree, changes: Mapping[str, FileChange]) -> None:
    """Writes every file or none. Raises `CannotRun` with the cause."""
    record = [
        RecordEntry(path, _digest(change.before), _digest(change.after) or "")
        for path, change in changes.items()
    ]
    path, is_finished = RECORD_PATH, False
    try:
        _write_record(disk, record, changes)
        for path, change in changes.items():
            _refuse_unless_writable(disk, path)
            _write_pending(disk, path, change.after)
        for path, change in changes.items():
            if disk.read(path) != change.before:
                raise CannotRun(f"{path} changed while the fix ran, so nothing was written")
            _put_in_place(disk, path)
        with uninterrupted():
            _drop_record(disk)
            written.extend(changes)
            is_finished = True
    except BaseException as error:
        # An interrupt that comes this late has nothing left to stop.
        if is_finished:
            return
        with uninterrupted():
            _undo(disk, record)
        if isinstance(error, OSError):
            cause = error.strerror or error
            raise CannotRun(f"cannot write {path}: {cause}; every file is as it was") from error
        raise


def recover(disk: Tree) -> Recovery:
    """Undoes a killed run, if there was one."""
    if not os.path.lexists(disk.root / RECORD_FOLDER):
        return Recovery([], [])
    _refuse_unless_writable(disk, RECORD_PATH)
    with uninterrupted():
        return _undo(disk, read_record(disk) or [])


def _undo(disk: Tree, record: list[RecordEntry]) -> Recovery:
    recovery = Recovery([], [])
    record = [entry for entry in record if is_writable(disk, entry.path)]
    try:
        # Delete the pending files first: on a full disk, that makes room for the rest.
        for entry in record:
            for pending in (
                _pending_file(disk, entry.path),
                _pending_sibling(_disk_path(disk, entry.path)),
            ):
                if os.path.lexists(pending):
                    pending.unlink()
        for entry in record:
            now = _digest(disk.read(entry.path))
            if now == entry.after:
                _restore(disk, entry)
                recovery.restored.append(entry.path)
            elif now != entry.before:
                recovery.kept.append(entry.path)
        _drop_record(disk)
    except OSError as error:
        cause = f"cannot put {error.filename or 'the files'} back: {error.strerror}"
        raise CannotRun(f"{cause}; the next fix tries again from {RECORD_FOLDER}") from error
    return recovery


def _restore(disk: Tree, entry: RecordEntry) -> None:
    if entry.before is None:
        _disk_path(disk, entry.path).unlink()
        return
    copy = f"{RECORD_FOLDER}/{entry.before}"
    old = disk.read(copy)
    if old is None or _digest(old) != entry.before:
        advice = f"look over the files that {RECORD_PATH} lists, then delete its folder"
        raise CannotRun(f"cannot put {entry.path} back: {copy} is damaged; {advice}")
    _write_pending(disk, entry.path, old)
    _put_in_place(disk, entry.path)


def _write_record(disk: Tree, record: list[RecordEntry], changes: Mapping[str, FileChange]) -> None:
    folder = disk.root / RECORD_FOLDER
    folder.mkdir(mode=0o700)
    # Git never lists a file named `.git`, so it sees nothing here even if this write is cut short.
    _write_new(folder / ".git", b"*\n")
    os.replace(folder / ".git", folder / ".gitignore")
    for name, old in {entry.before: changes[entry.path].before for entry in record}.items():
        if name and old is not None:
            _write_new(folder / name, old)
    _write_pending(disk, RECORD_PATH, encode_record(record))
    _put_in_place(disk, RECORD_PATH)


def _drop_record(disk: Tree) -> None:
    # The record goes first: without it, what is left of the folder means nothing.
    with suppress(FileNotFoundError):
        (disk.root / RECORD_PATH).unlink()
    folder = disk.root / RECORD_FOLDER
    with suppress(OSError):
        for file in sorted(folder.iterdir(), key=lambda file: file.name == ".gitignore"):
            file.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _refuse_unless_writable(disk: Tree, path: str) -> None:
    if not is_writable(disk, path):
        raise CannotRun(f"refusing to write {path}: it is behind a symlink or outside the root")


def _disk_path(disk: Tree, path: str) -> Path:
    return Path(on_disk(disk.root, path))


def _pending_file(disk: Tree, path: str) -> Path:
    """Where a file's new bytes wait: in the record's folder, which git ignores."""
    return disk.root / RECORD_FOLDER / f"{_digest(path.encode(errors='surrogateescape'))}.new"


def _pending_sibling(target: Path) -> Path:
    return target.with_name(f".{target.name}.guards-new")


def _write_pending(disk: Tree, path: str, data: bytes) -> None:
    _write_like(_disk_path(disk, path), _pending_file(disk, path), data)


def _put_in_place(disk: Tree, path: str) -> None:
    target, pending = _disk_path(disk, path), _pending_file(disk, path)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _replace(pending, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # The target is on another file system, which a rename cannot cross.
        _write_like(target, _pending_sibling(target), pending.read_bytes())
        os.replace(_pending_sibling(target), target)


def _replace(source: Path, target: Path) -> None:
    """Like `os.replace`, but retries on Windows, where a virus scanner may hold a file open."""
    if sys.platform == "win32":
        for pause in (0.05, 0.1, 0.25, 0.5, 1):
            with suppress(PermissionError):
                return os.replace(source, target)
            time.sleep(pause)
    return os.replace(source, target)


def _write_like(target: Path, new: Path, data: bytes) -> None:
    """Writes the file that will replace `target`, with its mode and owner."""
    new.unlink(missing_ok=True)
    _write_new(new, data)
    if target.exists():
        old = target.stat()
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(new, old.st_uid, old.st_gid)
        # On Windows the only mode is read-only, and such a file could not be deleted again.
        if sys.platform != "win32":
            new.chmod(stat.S_IMODE(old.st_mode))


def _write_new(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
