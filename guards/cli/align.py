"""`guards align`."""

from typing import Any

import click

from guards.cli.cargo_options import atomic_option, cargo_options, format_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import project_options
from guards.commands.align import align


@click.command("align")
@click.argument("names", metavar="[WORKSPACE]...", nargs=-1)
@click.option(
    "--to",
    metavar="highest|majority|LOCK",
    help="Which version wins. Default: each group's `prefer`, else highest.",
)
@click.option(
    "--since",
    metavar="REV",
    help="Follow only the pins that changed since the merge base with REV.",
)
@click.option("--verify", is_flag=True, help="Have cargo confirm every lock, one call each.")
@atomic_option
@format_option
@cargo_options
@project_options
def command(
    names: tuple[str, ...], to: str | None, since: str | None, verify: bool, **options: Any
) -> int:
    """Move the locks of each group to one version of each crate.

    A WORKSPACE is a path or a unique folder name, and takes those below it too. Only they are
    written, and one with no lock gets a new one.
    """
    if since is not None and (to is not None or not since):
        raise click.UsageError("--since needs a revision, and says which version wins: drop --to")
    return fix_and_show(
        "align",
        lambda run: align(run, names, to, since, verify=verify),
        are_files_independent=True,
        **options,
    )
