"""`guards set-version`."""

from typing import Any

import click

from guards.cli.cargo_options import cargo_options, format_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import project_options
from guards.commands.set_version import set_version


@click.command("set-version")
@click.argument("version", metavar="VERSION|major|minor|patch")
@click.argument("crates", metavar="[CRATE]...", nargs=-1)
@format_option
@cargo_options
@project_options
def command(version: str, crates: tuple[str, ...], **options: Any) -> int:
    """Give in-tree crates a new version, in every manifest and lock.

    With no CRATE, it sets the root's [workspace.package] version, or else that of the root package.
    It is all or nothing, and does not commit, tag or publish.
    """
    return fix_and_show("set-version", lambda run: set_version(run, version, crates), **options)
