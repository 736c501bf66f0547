"""`guards workspaces`."""

import os
from collections.abc import Hashable
from pathlib import Path

import click

from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.cli import output
from guards.cli.project import open_project, project_options, warn_of_unread_files
from guards.report.terminal import plain


@click.command("workspaces")
@click.option("--distinct", is_flag=True, help="One for each distinct set of third-party packages.")
@click.option("-0", "--null", is_flag=True, help="End each path with NUL, for `xargs -0`.")
@project_options
def command(distinct: bool, null: bool, root: Path | None, config_file: Path | None) -> int:
    """List the root manifest of every workspace."""
    model = open_project(root, config_file).model()
    manifests = [w.manifest.path for w in (_distinct(model) if distinct else model.workspaces)]
    if null:
        output.show_bytes(b"".join(os.fsencode(path) + b"\0" for path in manifests))
    else:
        output.show_text("".join(plain(path) + "\n" for path in manifests))
    return warn_of_unread_files(model)


def _distinct(model: Model) -> list[Workspace]:
    first: dict[Hashable, Workspace] = {}
    for workspace in model.workspaces:
        lock = model.live_locks.get(workspace)
        # With no lock, nothing shows that another workspace stands for this one.
        first.setdefault(lock.third_party if lock else workspace, workspace)
    return list(first.values())
