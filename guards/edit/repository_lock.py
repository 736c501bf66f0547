"""One fix at a time in a repository. The system frees the lock however the process ends."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from guards.errors import CannotRun
from guards.toolchain.scratch import scratch_prefix


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    # Outside the repository, so that git never sees it.
    lock = FileLock(Path(tempfile.gettempdir(), f".{scratch_prefix(root)}lock"), mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CannotRun(f"another guards fix is running in {root}; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()
