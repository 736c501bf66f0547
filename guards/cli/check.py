"""`guards check`. What only some runs need is loaded when they ask for it."""

import os
from pathlib import Path
from typing import Any

import click

from guards.cli import COMMANDS, output
from guards.cli.cargo_options import cargo_options
from guards.cli.project import Project, find_root, open_project, project_options
from guards.config import CONFIG_NAME
from guards.errors import CannotRun
from guards.finding import Baseline, Report
from guards.repo.git import folder_in_repository
from guards.report.text_report import render_first_screen, render_text
from guards.words import did_you_mean

_FIX_FLAGS = "dry_run", "preview", "force", "build"


def _guard_names(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    from guards.checks.registry import GUARDS

    given = context.params.get("names") or ()
    return [name for name in GUARDS if name.startswith(start) and name not in given]


@click.command("check")
@click.argument("names", metavar="[GUARD]...", nargs=-1, shell_complete=_guard_names)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json", "github", "sarif"]),
    default="text",
    help="The form of the report. Default: text.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every finding and every place.")
@click.option("--staged", is_flag=True, help="Check what would be committed.")
@click.option("--rev", metavar="REV", help="Check a commit, with no checkout.")
@click.option("--since", metavar="REV", help="Report what is new since the merge base with REV.")
@click.option("--fix", is_flag=True, help="Fix what needs no judgment. Drift is for `align`.")
@click.option("--prune", is_flag=True, help="With --fix: remove unused inventory rows.")
@cargo_options
@project_options
def command(
    names: tuple[str, ...],
    form: str,
    show_all: bool,
    staged: bool,
    rev: str | None,
    since: str | None,
    fix: bool,
    prune: bool,
    root: Path | None,
    config_file: Path | None,
    **fix_options: Any,
) -> int:
    """Check the repository. This is the default command."""
    reads_git = staged or rev is not None or since is not None
    if not fix and (prune or any(fix_options[flag] for flag in _FIX_FLAGS)):
        raise click.UsageError("--dry-run, --preview, --force, --build and --prune go with --fix")
    if fix and reads_git:
        raise click.UsageError("--fix edits the working tree: drop --staged, --rev and --since")
    if staged and rev is not None:
        raise click.UsageError("--staged and --rev each name what to check: give one of them")
    if "" in (rev, since):
        raise click.UsageError("--rev and --since need a revision, but got an empty string")
    if names:
        _refuse_misspelling(names[0])

    root = find_root(root)
    if fix:
        return _fix(names, form, show_all, root, config_file, fix_options | {"prune": prune})
    if reads_git:
        from guards.commands.check import Revisions, check_in_git

        report, baseline, tree = check_in_git(
            root, config_file, names, Revisions(staged, rev, since)
        )
        is_left_out = staged and not config_file and CONFIG_NAME not in tree.files
        if is_left_out and (root / CONFIG_NAME).exists():
            output.warn(f"warning: {CONFIG_NAME} is not staged, so --staged does not use it")
    else:
        report, baseline = _check(open_project(root, config_file, names), names), None
    has_config = config_file is not None or os.path.lexists(root / CONFIG_NAME)
    if form == "text" and not (has_config or names or show_all or reads_git):
        output.show_text(render_first_screen(report, output.terminal()))
    else:
        _show(report, baseline, form, show_all, root)
    return int(report.failed)


def _refuse_misspelling(word: str) -> None:
    """Suggests a guard or a command for a misspelled first word, which may be either."""
    from guards.checks.registry import GUARDS

    if word not in GUARDS and (hint := did_you_mean(word, [*GUARDS, *COMMANDS])):
        raise CannotRun(f"`{word}` is no guard or command{hint}")


def _check(project: Project, names: tuple[str, ...]) -> Report:
    from guards.commands.check import check

    return check(project.tree, project.config, names)


def _show(report: Report, baseline: Baseline | None, form: str, show_all: bool, root: Path) -> None:
    if form == "json":
        from guards.report.json_report import render_json

        output.show(render_json(report, baseline))
    elif form == "markdown":
        from guards.report.markdown_report import render_markdown

        output.show_text(render_markdown(report, baseline, show_all))
    elif form == "sarif":
        from guards.report.sarif_report import render_sarif

        output.show(render_sarif(report, folder_in_repository(root)))
    elif form == "github":
        from guards.report.github_report import render_github

        terminal = output.terminal(show_all)
        output.show(render_github(report, terminal, baseline, folder_in_repository(root)))
        _add_to_step_summary(report, baseline)
    else:
        output.show_text(render_text(report, output.terminal(show_all), baseline))


def _add_to_step_summary(report: Report, baseline: Baseline | None) -> None:
    from guards.report.github_report import MAX_SUMMARY_BYTES, render_summary

    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "ab") as file:
                room = MAX_SUMMARY_BYTES - os.fstat(file.fileno()).st_size
                file.write(render_summary(report, baseline, room))
        except OSError as error:
            output.warn(f"warning: cannot write the step summary to {path}: {error.strerror}")


def _fix(
    names: tuple[str, ...],
    form: str,
    show_all: bool,
    root: Path,
    config_file: Path | None,
    options: dict[str, Any],
) -> int:
    """Runs the fix, and then checks the result."""
    from guards.cli.fixing import fix_with, show_fix
    from guards.commands.fix import fix
    from guards.repo.tree import Overlay
    from guards.report.changes_json import fix_fields
    from guards.report.changes_markdown import fix_blocks
    from guards.report.json_report import render_json
    from guards.report.markdown_report import render_markdown

    options |= {"chooses_edits": True, "guards": names or None}
    fixed = fix_with(lambda run: fix(run, names), root, config_file, **options)
    status = show_fix(fixed, aside=form != "text", end="\n")
    project = open_project(root, config_file, names)
    if fixed.mode == "preview":
        staged = {path: change.after for path, change in fixed.files.items()}
        project = project._replace(tree=Overlay(project.tree, staged))
    report = _check(project, names)
    if form == "json":
        output.show(render_json(report, None, fix_fields(fixed)))
    elif form == "markdown":
        output.show_text(render_markdown(report, None, show_all, fix_blocks("--fix", fixed)))
    else:
        _show(report, None, form, show_all, root)
    return status or int(report.failed)
