"""One fix at a time in a repository. The system frees the hold however the process ends."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from guards.errors import CannotRun


def scratch_prefix(root: Path) -> str:
    """How the names of this repository's temporary files begin."""
    return f"guards-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}-"


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    try:
        try:
            # Holding the folder itself leaves no file behind.
            held = _hold(root, os.O_RDONLY)
        except BlockingIOError:
            raise
        except OSError:
            # Windows and NFS can only hold a file.
            stand_in = Path(tempfile.gettempdir(), scratch_prefix(root)[:-1] + ".lock")
            held = _hold(stand_in, os.O_RDWR | os.O_CREAT)
    except BlockingIOError:
        raise CannotRun(f"another guards fix is running in {root}; wait for it to end") from None
    try:
        yield
    finally:
        os.close(held)


def _hold(path: Path, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    try:
        _lock(descriptor)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
