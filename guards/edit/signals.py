"""Handles SIGINT, SIGTERM and SIGHUP for code that must clean up after itself."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

# The files that this run has written. An interrupt after that must not suggest that none changed.
written: list[str] = []


def stops_as_interrupts() -> AbstractContextManager[None]:
    """Makes SIGTERM and SIGHUP unwind the stack as Ctrl-C does."""
    return _handled_by(signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds an interrupt back until the block has ended."""
    received: list[int] = []
    with _handled_by(lambda number, _: received.append(number)):
        yield
    if received:
        raise KeyboardInterrupt


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    # Under `nohup`, a hangup stays ignored.
    stops = [n for n in _STOP_SIGNALS if is_main and not (n.name == "SIGHUP" and _is_ignored(n))]
    previous = {number: signal.signal(number, handler) for number in stops}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def _is_ignored(number: int) -> bool:
    return signal.getsignal(number) == signal.SIG_IGN
