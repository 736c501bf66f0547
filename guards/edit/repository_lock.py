"""Allows one fix at a time in a repository. The system frees the lock when the process ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from guards.errors import CannotRun
from guards.toolchain.scratch import scratch_prefix


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if not _take_lock(root, stack):
            raise CannotRun(f"another guards fix is running in {root}; wait for it to end")
        yield


def is_fix_running(root: Path) -> bool:
    with ExitStack() as stack:
        return not _take_lock(root, stack)


def _take_lock(root: Path, stack: ExitStack) -> bool:
    """Locks the root folder itself, so that all shells, users and containers share one lock."""
    try:
        if sys.platform == "win32":
            from filelock import FileLock

            # Windows cannot lock a folder. Unlike TEMP, LOCALAPPDATA is the same in every shell.
            file = Path(os.environ["LOCALAPPDATA"], f"{scratch_prefix(root)}lock")
            stack.enter_context(FileLock(file, blocking=False))
        else:
            import fcntl

            folder = os.open(root, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, TimeoutError):
        return False
    return True
