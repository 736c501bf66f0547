"""Keeps whoever reads cargo's cached index, without cargo's lock, from meeting a writer.

Cargo rewrites a file there in place, and an offline cargo deletes one that it finds half written.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class IndexTurns:
    """Readers go together. So do writers, which take cargo's own lock."""

    def __init__(self) -> None:
        # Held while one waits, so that a stream of the other kind cannot starve it.
        self._queue = threading.Lock()
        self._left = threading.Condition()
        self._inside: list[bool] = []

    @contextmanager
    def take(self, *, writes: bool) -> Iterator[None]:
        with self._queue, self._left:
            self._left.wait_for(lambda: all(other == writes for other in self._inside))
            self._inside.append(writes)
        try:
            yield
        finally:
            with self._left:
                self._inside.remove(writes)
                self._left.notify_all()
