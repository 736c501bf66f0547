"""`--root` and `--config`, which every command takes, and the project that they name.

The guards are imported only after git has started listing the files, so that the two overlap.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from guards.cli import output
from guards.config import CONFIG_NAME
from guards.repo.git import enclosing_repository
from guards.repo.tree import Tree
from guards.repo.worktree import WorkingTree

if TYPE_CHECKING:
    from guards.cargo.model import Model
    from guards.config.config import Config

Command = TypeVar("Command", bound=Callable[..., Any])


def project_options(command: Command) -> Command:
    """Gives the command the arguments `root` and `config_file`."""
    root = click.option(
        "--root",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        help="The repository. Default: the enclosing git repository, else this folder.",
    )
    config = click.option(
        "--config",
        "config_file",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        help=f"The config. Default: {CONFIG_NAME} at the root.",
    )
    return root(config(command))


class Project(NamedTuple):
    tree: Tree
    config: Config

    def model(self) -> Model:
        from guards.checks.run import build_model

        return build_model(self.tree, self.config)


def find_root(root: Path | None) -> Path:
    return (root or enclosing_repository(Path.cwd()) or Path.cwd()).resolve()


def open_project(
    root: Path | None, config_file: Path | None, named: Sequence[str] | None = None
) -> Project:
    tree = WorkingTree(find_root(root))
    from guards.commands.project import load_config

    return Project(tree, load_config(tree, config_file, named))


def warn_of_unread_files(model: Model) -> int:
    """Warns of unreadable files, which make a listing incomplete. Returns the exit status."""
    errors = model.read_errors.values()
    for error in errors:
        output.warn(f"error: cannot read {error}")
    if errors:
        output.warn("  help: correct such a file, or add it to `exclude` in guards.toml")
    return int(bool(errors))
