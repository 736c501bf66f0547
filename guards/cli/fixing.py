"""What the fixing commands share: the hold on the repository, progress, and the account."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from guards.cli import output
from guards.cli.project import find_root, load_config
from guards.edit.repository_lock import exclusive
from guards.edit.signals import stops_as_interrupts
from guards.edit.transaction import Draft
from guards.edit.writing import recover
from guards.repo.worktree import WorkingTree
from guards.report.fix_report import render_account, render_diff, render_problems
from guards.toolchain.runner import CargoOptions, CargoRunner
from guards.words import count, some_of

_BAR_WIDTH = 24


@contextmanager
def drafting(
    root: Path | None, config_file: Path | None, dry_run: bool, **cargo_options: Any
) -> Iterator[Draft]:
    root = find_root(root)
    options = CargoOptions(**{k: v for k, v in cargo_options.items() if v is not None})
    with ExitStack() as stack:
        stack.enter_context(stops_as_interrupts())
        if not dry_run:
            stack.enter_context(exclusive(root))
        disk = WorkingTree(root)
        if not dry_run and _recover(disk):
            disk = WorkingTree(root)
        cargo = stack.enter_context(closing(CargoRunner(root, options)))
        stack.callback(_show_progress, 0, 0)
        yield Draft(disk, load_config(disk, config_file), cargo, _show_progress, dry_run)


def _recover(disk: WorkingTree) -> bool:
    restored, kept = recover(disk)
    if restored:
        output.warn(f"restored {count(len(restored), 'file')} that an interrupted fix had changed")
    if kept:
        output.warn(f"kept {some_of(kept)}, edited since a fix was interrupted")
    return bool(restored)


def _show_progress(done: int, total: int) -> None:
    if not sys.stderr.isatty():
        return
    bar = ("=" * (_BAR_WIDTH * done // max(total, 1))).ljust(_BAR_WIDTH)
    line = f"resolving [{bar}] {done:,}/{total:,} workspaces" if done < total else ""
    print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


def give_account(draft: Draft, *, aside: bool = False) -> int:
    """Shows what the fix did or would do, and returns the exit status.

    `aside` keeps standard output free for a report that a program reads.
    """
    terminal = output.terminal()
    diff = render_diff(draft.diff(), terminal) if draft.dry_run else ""
    account = diff + render_account([*draft.said, *draft.closing], terminal)
    (output.tell if aside else output.show_text)(account)
    output.tell(render_problems(draft.problems, output.terminal(stream=sys.stderr)))
    return int(bool(draft.problems))
