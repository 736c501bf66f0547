"""Results go to standard output; progress and failures go to standard error."""

import errno
import os
import sys
from contextlib import suppress
from typing import IO, AnyStr, TextIO

from guards.errors import CannotRun
from guards.report.terminal import Terminal, inert_in_workflows, plain, without_passwords


class PipeClosed(Exception):
    """The reader has gone, as after `guards | head`."""


def terminal(show_all: bool = False, stream: TextIO | None = None) -> Terminal:
    if not (stream or sys.stdout).isatty():
        return Terminal(show_all=show_all)
    from shutil import get_terminal_size

    if sys.platform == "win32":
        from colorama import just_fix_windows_console

        # Otherwise the console shows colour codes as text.
        just_fix_windows_console()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Terminal(colour, get_terminal_size().columns, show_all)


def show(text: str) -> None:
    """Writes a rendered report."""
    _write(sys.stdout, without_passwords(text))


def show_text(text: str) -> None:
    """Writes a report that is meant for people."""
    show(_for_the_log(text))


def show_bytes(data: bytes) -> None:
    _write(sys.stdout.buffer, data)


def _write(stream: IO[AnyStr], data: AnyStr) -> None:
    try:
        stream.write(data)
        stream.flush()
    except OSError as error:
        # Windows calls a closed pipe an invalid argument.
        if error.errno in (errno.EPIPE, errno.EINVAL):
            raise PipeClosed from None
        raise CannotRun(f"cannot write to standard output: {error.strerror}") from None


def tell(text: str) -> None:
    """Writes rendered text to standard error. If that fails, there is nowhere left to say so."""
    with suppress(CannotRun, PipeClosed):
        _write(sys.stderr, without_passwords(_for_the_log(text)))


def warn(message: str) -> None:
    tell("".join(plain(line) + "\n" for line in message.split("\n")))


def _for_the_log(text: str) -> str:
    return inert_in_workflows(text) if os.environ.get("GITHUB_ACTIONS") else text
