"""`guards each`."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import click

from guards.cargo.workspace import Workspace
from guards.cli import output
from guards.cli.project import open_project, project_options, warn_of_unread_files
from guards.cli.workspaces import chosen_workspaces, selection_options
from guards.edit.signals import stops_as_interrupts
from guards.errors import CannotRun
from guards.repo.disk import joined
from guards.report.terminal import plain
from guards.toolchain.processes import Finished, find_command, run_command
from guards.words import count, some_of

_MAX_NAMED = 20


@click.command("each", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@selection_options
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many run at once. Default: one a processor.",
)
@project_options
def command(
    words: tuple[str, ...],
    since: str | None,
    distinct: bool,
    jobs: int | None,
    root: Path | None,
    config_file: Path | None,
) -> int:
    """Run a command in the folder of each workspace. The status is 1 if any failed."""
    model = open_project(root, config_file).model()
    workspaces = chosen_workspaces(model, since, distinct)
    arguments = [find_command(words[0], Path.cwd()), *words[1:]]
    is_stopped = threading.Event()

    def stop_if_asked(_: float) -> None:
        if is_stopped.is_set():
            raise KeyboardInterrupt

    def run_in(workspace: Workspace) -> Finished:
        folder = joined(model.files.tree.root, workspace.folder)
        try:
            return run_command(arguments, folder, {}, stop_if_asked)
        except CannotRun as error:
            # A script that one workspace lacks is that workspace's failure.
            return Finished(127, f"error: {error}\n".encode(errors="replace"))

    failed = []
    with stops_as_interrupts(), ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        try:
            running = {pool.submit(run_in, workspace): workspace for workspace in workspaces}
            for done in as_completed(running):
                workspace, (status, said) = running[done], done.result()
                verdict = f"failed with status {status}" if status else "ok"
                output.show_text(f"--- {plain(str(workspace))}: {verdict}\n")
                output.show_bytes(said if said[-1:] in b"\n" else said + b"\n")
                if status:
                    failed.append(str(workspace))
        finally:
            is_stopped.set()
            pool.shutdown(cancel_futures=True)
    summary = f"{count(len(workspaces), 'workspace')}: {len(workspaces) - len(failed):,} ok"
    if failed:
        summary += f", {len(failed):,} failed: {some_of(sorted(failed), _MAX_NAMED)}"
    output.show_text(plain(summary) + "\n")
    return warn_of_unread_files(model) or int(bool(failed))
