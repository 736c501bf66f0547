"""`guards upgrade`."""

from typing import Any

import click

from guards.cli.cargo_options import cargo_options, format_option, in_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import project_options
from guards.commands.upgrade import upgrade


@click.command("upgrade")
@click.argument("crates", metavar="[CRATE]...", nargs=-1)
@in_option
@format_option
@cargo_options
@project_options
def command(
    crates: tuple[str, ...], folders: tuple[str, ...], build: bool | None, **options: Any
) -> int:
    """Raise requirements across breaking releases, and keep what still builds.

    A named CRATE takes along those that must move with it. The status is 1 only if a named crate
    stays, or if nothing could be verified.
    """
    options |= {"build": build is not False, "is_upgrade": True}
    return fix_and_show("upgrade", lambda run: upgrade(run, crates, folders), **options)
