"""The config of a repository."""

from pathlib import Path

from guards.checks.registry import CONFIG_SHAPE
from guards.config import CONFIG_NAME
from guards.config.config import Config
from guards.errors import CannotRun, Unreadable
from guards.repo.tree import Tree


def load_config(tree: Tree, config_file: Path | None) -> Config:
    """The named config, else the tree's own, else the defaults."""
    if config_file is None:
        try:
            data = tree.read(CONFIG_NAME)
        except Unreadable as error:
            raise CannotRun(str(error)) from None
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
