"""Results go to standard output; progress and failures go to standard error."""

import os
import sys
from typing import TextIO

from guards.report.terminal import Terminal, inert_in_workflows, plain


class PipeClosed(Exception):
    """The reader has gone, as after `guards | head`."""


def terminal(show_all: bool = False, stream: TextIO | None = None) -> Terminal:
    if not (stream or sys.stdout).isatty():
        return Terminal(show_all=show_all)
    from shutil import get_terminal_size

    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Terminal(colour, get_terminal_size().columns, show_all)


def show(text: str) -> None:
    """Writes a rendered report as it is."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise PipeClosed from None


def show_text(text: str) -> None:
    """Writes a report that is meant for people."""
    show(_for_the_log(text))


def show_bytes(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise PipeClosed from None


def tell(text: str) -> None:
    """Writes rendered text to standard error."""
    sys.stderr.write(_for_the_log(text))


def warn(message: str) -> None:
    tell("".join(plain(line) + "\n" for line in message.split("\n")))


def _for_the_log(text: str) -> str:
    return inert_in_workflows(text) if os.environ.get("GITHUB_ACTIONS") else text
