"""The options of every command that may run cargo."""

import math

import click

from guards.cli.project import Command


def _refuse_nan(_: click.Context, __: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise click.BadParameter("nan is not a number of seconds.")
    return seconds


def cargo_options(command: Command) -> Command:
    """Adds the arguments `dry_run`, `preview`, `force`, `build`, `offline`, `jobs`, `timeout`."""
    options = (
        click.option("--dry-run", is_flag=True, help="Show the plan: no cargo, and no write."),
        click.option(
            "--preview", is_flag=True, help="Do all that the fix does, but write nothing."
        ),
        click.option(
            "--force", is_flag=True, help="Take releases and edits that add a risk or an error."
        ),
        click.option(
            "--build/--no-build",
            default=None,
            help="Leave out what breaks the build. Default: for `upgrade`, or with [build].",
        ),
        offline_option,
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
            callback=_refuse_nan,
            metavar="SECONDS",
            help="Give up on a cargo call or a build after this long. Default: 600 and 3600.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def format_option(command: Command) -> Command:
    """Adds the argument `form`."""
    forms = click.Choice(["text", "markdown", "json"])
    words = "The form of the report. Default: text."
    return click.option("--format", "form", type=forms, default="text", help=words)(command)


def atomic_option(command: Command) -> Command:
    words = "Write nothing if a workspace cannot be resolved."
    return click.option("--atomic", is_flag=True, help=words)(command)


def offline_option(command: Command) -> Command:
    return click.option("--offline", is_flag=True, help="Run cargo without the network.")(command)


def in_option(command: Command) -> Command:
    """Adds the argument `folders`."""
    words = "Only the workspaces at or below PATH. May be given again."
    return click.option("--in", "folders", metavar="PATH", multiple=True, help=words)(command)
