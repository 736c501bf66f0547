"""What the fixing commands share: their progress bar and their output."""

import sys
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
from guards.fix_result import FixReport, FixResult
from guards.report.fix_text import render_account, render_left, render_recovery
from guards.toolchain.runner import DEFAULT_TIMEOUT, CargoOptions


def fix_with(
    work: Callable[[FixRun], FixResult],
    root: Path | None,
    config_file: Path | None,
    offline: bool,
    jobs: int | None,
    timeout: float | None,
    **flags: Any,
) -> FixReport:
    cargo = CargoOptions(offline, jobs, timeout or DEFAULT_TIMEOUT)
    with _ProgressBar() as progress:
        options = FixOptions(find_root(root), config_file, cargo, **flags)
        return run_fix(work, options, progress.show, _tell_of_recovery)


def _tell_of_recovery(recovery: Recovery) -> None:
    output.tell(render_recovery(recovery))


class _ProgressBar(ExitStack):
    """One bar for each batch of cargo calls."""

    _bar: Any = None

    def show(self, done: int, total: int) -> None:
        if self._bar and (total != self._bar.length or done < self._bar.pos):
            self._end()
        if self._bar is None and done < total and sys.stderr.isatty():
            bar: Any = click.progressbar(
                length=total, label="resolving", show_pos=True, file=sys.stderr
            )
            self._bar = self.enter_context(bar)
        if self._bar:
            self._bar.update(done - self._bar.pos)

    def _end(self) -> None:
        self.close()
        self._bar = None


def show_fix(report: FixReport, *, aside: bool = False, end: str = "") -> int:
    """Shows what the fix did or would do, and returns the exit status.

    `aside` keeps standard output free for a report that a program reads.
    """
    account = render_account(report, output.terminal())
    (output.tell if aside else output.show_text)(account and account + end)
    output.tell(render_left(report.result.left, output.terminal(stream=sys.stderr)))
    return int(bool(report.result.left))
