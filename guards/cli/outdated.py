"""`guards outdated`."""

from pathlib import Path

import click

from guards.cli import output
from guards.cli.cargo_options import format_option, in_option, offline_option
from guards.cli.project import find_root, project_options, warn_of_unread_files
from guards.commands.outdated import outdated
from guards.commands.run_fix import FixOptions, read_only_run
from guards.report.outdated_report import (
    render_outdated,
    render_outdated_json,
    render_outdated_markdown,
)
from guards.toolchain.cargo_errors import root_cause
from guards.toolchain.runner import CargoOptions
from guards.words import some_of


@click.command("outdated")
@click.argument("crates", metavar="[CRATE]...", nargs=-1)
@in_option
@click.option("--all", "show_all", is_flag=True, help="Show every row in full.")
@format_option
@offline_option
@project_options
def command(
    crates: tuple[str, ...],
    folders: tuple[str, ...],
    show_all: bool,
    form: str,
    offline: bool,
    root: Path | None,
    config_file: Path | None,
) -> int:
    """List the direct dependencies that are behind, breaking upgrades first.

    It writes nothing. The status is 1 only if something could not be looked up.
    """
    with read_only_run(FixOptions(find_root(root), config_file, CargoOptions(offline))) as run:
        report = outdated(run, crates, folders)
    if form == "json":
        output.show(render_outdated_json(report))
    elif form == "markdown":
        output.show_text(render_outdated_markdown(report, show_all))
    else:
        output.show_text(render_outdated(report, output.terminal(show_all)))
    for error in report.errors[:1]:
        output.warn(f"error: the index could not be updated: {root_cause(error)}")
    if report.unknown:
        output.warn(f"error: no index here lists {some_of(report.unknown)}")
    return warn_of_unread_files(run.model) or int(bool(report.errors or report.unknown))
