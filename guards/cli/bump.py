"""`guards bump`."""

from typing import Any

import click

from guards.cli.cargo_options import cargo_options
from guards.cli.fixing import fix_with, show_fix
from guards.cli.project import project_options
from guards.commands.bump import bump


@click.command("bump")
@click.argument("requests", metavar="[CRATE[@VERSION]]...", nargs=-1)
@cargo_options
@project_options
def command(requests: tuple[str, ...], **options: Any) -> int:
    """Refresh registry pins, and leave each group aligned.

    CRATE@VERSION sets that version in every lock that holds its range. Git pins never move.
    """
    return show_fix(
        fix_with(lambda run: bump(run, requests), are_files_independent=True, **options)
    )
