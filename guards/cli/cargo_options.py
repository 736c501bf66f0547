"""The options of every command that may run cargo."""

import click

from guards.cli.project import Command


def cargo_options(command: Command) -> Command:
    """Gives the command the arguments `dry_run`, `offline`, `jobs` and `timeout`."""
    options = (
        click.option("--dry-run", is_flag=True, help="Show the plan: no cargo, and no write."),
        click.option("--offline", is_flag=True, help="Run cargo without the network."),
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(min=1),
            metavar="N",
            help="How many cargo calls run at once. Default: one a processor.",
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(min=0, min_open=True, max=1e6),
            metavar="SECONDS",
            help="Give up on a cargo call after this long. Default: 600.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
