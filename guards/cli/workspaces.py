"""`guards workspaces`."""

import json
import os
from collections.abc import Hashable
from pathlib import Path

import click

from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.cli import output
from guards.cli.project import Command, open_project, project_options, warn_of_unread_files
from guards.policy.reach import reached_workspaces
from guards.report.json_report import SCHEMA_VERSION
from guards.report.terminal import plain


def selection_options(command: Command) -> Command:
    """Adds the arguments `since` and `distinct`."""
    since = click.option(
        "--since", metavar="REV", help="Only those that the changes since the merge base reach."
    )
    words = "One for each distinct set of third-party packages."
    return since(click.option("--distinct", is_flag=True, help=words)(command))


@click.command("workspaces")
@selection_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    help="The form of the list. Default: text.",
)
@click.option("-0", "--null", is_flag=True, help="End each path with NUL, for `xargs -0`.")
@project_options
def command(
    since: str | None,
    distinct: bool,
    form: str,
    null: bool,
    root: Path | None,
    config_file: Path | None,
) -> int:
    """List the root manifest of every workspace."""
    model = open_project(root, config_file).model()
    workspaces = chosen_workspaces(model, since, distinct)
    if form == "json":
        listed = [{"manifest": w.manifest.path, "folder": str(w)} for w in workspaces]
        output.show(json.dumps({"schema": SCHEMA_VERSION, "workspaces": listed}) + "\n")
    elif null:
        output.show_bytes(b"".join(os.fsencode(w.manifest.path) + b"\0" for w in workspaces))
    else:
        output.show_text("".join(plain(w.manifest.path) + "\n" for w in workspaces))
    return warn_of_unread_files(model)


def chosen_workspaces(model: Model, since: str | None, distinct: bool) -> list[Workspace]:
    workspaces = model.workspaces
    if since == "":
        raise click.UsageError("--since needs a revision, but got an empty string")
    if since:
        from guards.repo.history import changed_files

        workspaces = list(reached_workspaces(model, changed_files(model.files.tree, since)))
    if not distinct:
        return workspaces
    first: dict[Hashable, Workspace] = {}
    for workspace in workspaces:
        lock = model.live_locks.get(workspace)
        # With no lock, nothing shows that another workspace stands for this one.
        first.setdefault(lock.third_party if lock else workspace, workspace)
    return list(first.values())
