"""`guards bump`."""

from typing import Any

import click

from guards.cli.cargo_options import atomic_option, cargo_options, format_option, in_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import project_options
from guards.commands.bump import bump


@click.command("bump")
@click.argument("requests", metavar="[CRATE[@VERSION]]...", nargs=-1)
@in_option
@atomic_option
@format_option
@cargo_options
@project_options
def command(requests: tuple[str, ...], folders: tuple[str, ...], **options: Any) -> int:
    """Refresh registry pins, and leave each group aligned.

    CRATE@VERSION sets that version in every lock that holds its range. Git pins never move.
    """
    return fix_and_show(
        "bump", lambda run: bump(run, requests, folders), are_files_independent=True, **options
    )
