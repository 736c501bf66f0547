"""`--root` and `--config`, which every command takes, and the project that they name.

The guards are loaded only once git is listing the files, so that the two take their time together.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from guards.cli import output
from guards.config import CONFIG_NAME
from guards.errors import CannotRun, Unreadable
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


def open_project(root: Path | None, config_file: Path | None) -> Project:
    tree = WorkingTree(find_root(root))
    return Project(tree, load_config(tree, config_file))


def warn_of_unread_files(model: Model) -> int:
    """For a command that lists: says what its list may lack, and returns the exit status."""
    faults = model.files.checked_faults.values()
    for fault in faults:
        output.warn(f"error: cannot read {fault}")
    if faults:
        output.warn("  help: mend such a file, or add it to `exclude` in guards.toml")
    return int(bool(faults))


def load_config(tree: Tree, config_file: Path | None) -> Config:
    """The named config, else the tree's own, else the defaults."""
    from guards.checks.registry import CONFIG_SHAPE
    from guards.config.config import Config

    if config_file is None:
        try:
            data = tree.read(CONFIG_NAME)
        except Unreadable as fault:
            raise CannotRun(str(fault)) from None
        if data is None and CONFIG_NAME in tree.files:
            raise CannotRun(
                f"{CONFIG_NAME} leads to no file within the root; name it with --config"
            )
        return Config(CONFIG_SHAPE, CONFIG_NAME, data or b"")
    try:
        data = config_file.read_bytes()
    except OSError as error:
        raise CannotRun(f"cannot read the config {config_file}: {error.strerror}") from None
    whole = config_file.resolve()
    shown = whole.relative_to(tree.root) if whole.is_relative_to(tree.root) else config_file
    return Config(CONFIG_SHAPE, shown.as_posix(), data)
