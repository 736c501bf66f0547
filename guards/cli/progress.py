"""How far cargo has come: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from contextlib import ExitStack
from typing import Any

import click

from guards.cli import output
from guards.report.terminal import plain
from guards.words import count

_FIRST_LINE_SECONDS = 2
_SECONDS_BETWEEN_LINES = 10


class Progress(ExitStack):
    """One bar for each batch of cargo calls."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._next_line = time.monotonic() + _FIRST_LINE_SECONDS

    def show(self, done: int, total: int, at_work: str) -> None:
        if sys.stderr.isatty():
            self._draw(done, total, at_work)
        elif done < total:
            self.say(f"resolving: {done:,} of {count(total, 'workspace')}, now {at_work}")

    def say(self, line: str) -> None:
        """Shows the line, unless the last one is recent."""
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            self.close()
            self._bar = None
            output.warn(line)

    def _draw(self, done: int, total: int, at_work: str) -> None:
        if self._bar and (total != self._bar.length or done < self._bar.pos):
            self.close()
            self._bar = None
        if self._bar is None and done < total:
            bar: Any = click.progressbar(
                length=total,
                label="resolving",
                show_pos=True,
                item_show_func=lambda name: plain(name or ""),
                file=sys.stderr,
            )
            self._bar = self.enter_context(bar)
        if self._bar:
            self._bar.current_item = at_work
            self._bar.update(done - self._bar.pos)
