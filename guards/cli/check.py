"""`guards check`."""

from pathlib import Path
from typing import Any

import click

from guards.checks.run import choose_guards, run_guards
from guards.cli import output
from guards.cli.cargo_options import cargo_options
from guards.cli.project import open_project, project_options
from guards.report.json_report import render_json
from guards.report.text_report import render_text


@click.command("check")
@click.argument("names", metavar="[GUARD]...", nargs=-1)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--all", "show_all", is_flag=True, help="Show every finding and every place.")
@click.option("--fix", is_flag=True, help="Mend what needs no judgment. It never aligns.")
@click.option("--prune", is_flag=True, help="With --fix: remove unused inventory rows.")
@cargo_options
@project_options
def command(
    names: tuple[str, ...],
    form: str,
    show_all: bool,
    fix: bool,
    prune: bool,
    root: Path | None,
    config_file: Path | None,
    **fix_options: Any,
) -> int:
    """Check the repository. This is the default command."""
    if not fix and (prune or fix_options["dry_run"]):
        raise click.UsageError("--dry-run and --prune go with --fix")
    status = _fix(names, prune, form != "text", root, config_file, fix_options) if fix else 0
    project = open_project(root, config_file)
    report = run_guards(project.model(), project.config, choose_guards(project.config, names))
    text = render_json(report) if form == "json" else render_text(report, output.terminal(show_all))
    output.show(text)
    return status or int(report.failed)


def _fix(
    names: tuple[str, ...],
    prune: bool,
    aside: bool,
    root: Path | None,
    config_file: Path | None,
    options: dict[str, Any],
) -> int:
    # Loaded here, so that a plain check does not pay for them.
    from guards.cli.fixing import drafting, give_account
    from guards.fixes.mend import mend

    with drafting(root, config_file, **options) as draft:
        mend(draft, [guard.name for guard in choose_guards(draft.config, names)], prune=prune)
        if not draft.dry_run:
            draft.write()
    if draft.said:
        draft.say("")
    return give_account(draft, aside=aside)
