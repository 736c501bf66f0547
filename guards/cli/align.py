"""`guards align`."""

from typing import Any

import click

from guards.cli.cargo_options import cargo_options
from guards.cli.fixing import fix_with, show_fix
from guards.cli.project import project_options
from guards.commands.align import align


@click.command("align")
@click.argument("names", metavar="[WORKSPACE]...", nargs=-1)
@click.option(
    "--to",
    metavar="majority|highest|LOCK",
    help="Which version wins. Default: each group's `prefer`, else majority.",
)
@click.option("--verify", is_flag=True, help="Have cargo confirm every lock, one call each.")
@cargo_options
@project_options
def command(names: tuple[str, ...], to: str | None, verify: bool, **options: Any) -> int:
    """Move the locks of each group to one version of each crate.

    A WORKSPACE is a path or a unique folder name, and takes those below it too. Only they are
    written, and one with no lock gets a new one.
    """
    return show_fix(
        fix_with(
            lambda run: align(run, names, to, verify=verify), are_files_independent=True, **options
        )
    )
