"""What the fixing commands share: their options, their progress and their output."""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from guards.cli import output
from guards.cli.project import find_root
from guards.commands.run_fix import FixOptions, run_fix
from guards.edit.fix_run import FixRun
from guards.edit.writing import Recovery
from guards.fix_result import FixReport, Mode, Note, left_in
from guards.report.changes_json import as_document, fix_fields
from guards.report.changes_markdown import fix_blocks
from guards.report.changes_text import render_fix, render_recovery, render_unfinished
from guards.report.markdown import within_limit
from guards.report.terminal import plain
from guards.toolchain.runner import CargoOptions
from guards.words import count

_RARE_COLLECTIONS = 200_000, 3, 3
_FIRST_LINE_SECONDS = 2
_SECONDS_BETWEEN_LINES = 10


def fix_and_show(
    command: str, work: Callable[[FixRun], list[Note]], form: str, **options: Any
) -> int:
    report = fix_with(work, **options)
    if form == "json":
        output.show(as_document(fix_fields(report)))
    elif form == "markdown":
        output.show_text(within_limit(fix_blocks(command, report)))
    return show_fix(report, aside=form != "text")


def fix_with(
    work: Callable[[FixRun], list[Note]],
    root: Path | None,
    config_file: Path | None,
    offline: bool,
    jobs: int | None,
    timeout: float | None,
    dry_run: bool,
    preview: bool,
    **flags: Any,
) -> FixReport:
    if dry_run and preview:
        raise click.UsageError("--dry-run asks no cargo and --preview does: give one of them")
    mode: Mode = "dry-run" if dry_run else "preview" if preview else "write"
    cargo = CargoOptions(offline, jobs, timeout)
    # Unlike a check, a fix builds a model for each try, and must free those that it is done with.
    gc.set_threshold(*_RARE_COLLECTIONS)
    gc.enable()
    with Progress() as progress:
        options = FixOptions(find_root(root), config_file, cargo, mode, **flags)
        return run_fix(work, options, progress.show, progress.say, _tell_of_recovery)


def _tell_of_recovery(recovery: Recovery) -> None:
    output.tell(render_recovery(recovery))


def show_fix(report: FixReport, *, aside: bool = False, end: str = "") -> int:
    """Shows what the fix did or would do, and returns the exit status.

    `aside` keeps standard output free for a report that a program reads.
    """
    account = render_fix(report, output.terminal())
    write = output.tell if aside else output.show_text
    write(account + end if account else "")
    output.tell(render_unfinished(report, output.terminal(stream=sys.stderr)))
    return int(bool(left_in(report.notes)))


class Progress(ExitStack):
    """Shows a bar for each batch of cargo calls, or an occasional line without a terminal."""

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
