"""`guards moves`."""

from typing import Any

import click

from guards.cli import output
from guards.cli.cargo_options import cargo_options, format_option
from guards.cli.fixing import fix_and_show
from guards.cli.project import find_root, project_options, warn_of_unread_files
from guards.commands.moves import compared_with, fix_moves, missing_sources, named_crates
from guards.commands.run_fix import FixOptions, read_only_run
from guards.report.moves_report import render_moves
from guards.toolchain.runner import CargoOptions


@click.command("moves")
@click.argument("crates", metavar="[CRATE]...", nargs=-1)
@click.option(
    "--since", metavar="REV", default="HEAD", help="Compare with this merge base. Default: HEAD."
)
@click.option("--fix", is_flag=True, help="Rewrite the paths whose move is certain.")
@format_option
@cargo_options
@project_options
def command(crates: tuple[str, ...], since: str, fix: bool, **options: Any) -> int:
    """List the API paths in use that a changed crate has moved or dropped."""
    if fix:
        return fix_and_show(
            "moves --fix", lambda run: fix_moves(run, crates, since), chooses_edits=True, **options
        )
    if options["form"] != "text" or any(
        options[k] for k in ("dry_run", "preview", "force", "build")
    ):
        raise click.UsageError("--format, --dry-run, --preview, --force and --build go with --fix")
    cargo = CargoOptions(options["offline"], options["jobs"], options["timeout"])
    with (
        read_only_run(FixOptions(find_root(options["root"]), options["config_file"], cargo)) as run,
        compared_with(run, since, named_crates(run.model, crates)) as comparison,
    ):
        output.show_text(render_moves(comparison, comparison.used_moves(), since))
    for note in missing_sources(comparison):
        output.warn(f"error: {note.message}")
    return warn_of_unread_files(run.model) or int(bool(comparison.without_source))
