"""`guards diff`."""

from pathlib import Path

import click

from guards.cli import output
from guards.cli.cargo_options import format_option
from guards.cli.project import find_root, project_options
from guards.commands.diff import diff


@click.command("diff")
@click.argument("base", required=False)
@click.argument("head", required=False)
@click.option("--since", metavar="REV", help="Start from the merge base with REV.")
@format_option
@click.option("--all", "show_all", is_flag=True, help="Show every change and name every lock.")
@project_options
def command(
    base: str | None,
    head: str | None,
    since: str | None,
    form: str,
    show_all: bool,
    root: Path | None,
    config_file: Path | None,
) -> int:
    """Say what changed in the locks, from BASE to HEAD.

    By default, that is from the last commit to the working tree.
    """
    from guards.report.changes_json import render_review_json
    from guards.report.changes_markdown import render_review_markdown
    from guards.report.changes_text import render_review

    if since is not None and base is not None:
        raise click.UsageError("--since names the base; to end at a commit, write `REV...HEAD`")
    if "" in (base, head, since):
        raise click.UsageError("a revision is an empty string")
    review = diff(find_root(root), config_file, base, head, since)
    if form == "json":
        output.show(render_review_json(review))
    elif form == "markdown":
        output.show_text(render_review_markdown(review, show_all))
    else:
        output.show_text(render_review(review, output.terminal(show_all)))
    for error in review.errors:
        output.warn(f"error: left out, as one side cannot be read: {error}")
    return int(bool(review.errors))
