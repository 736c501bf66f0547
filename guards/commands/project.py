"""The config of a repository."""

from collections.abc import Sequence
from pathlib import Path

from guards.checks.registry import CONFIG_SHAPE
from guards.config import CONFIG_NAME
from guards.config.config import Config
from guards.errors import CannotRun, Unreadable
from guards.repo.tree import Tree


def load_config(tree: Tree, config_file: Path | None, named: Sequence[str] | None = None) -> Config:
    """Loads the config file that is named, else the tree's own, else the defaults.

    `named` are the guards on the command line. It is empty for a check of everything, and None for
    a command that does not check.
    """
    if config_file is None:
        try:
            data = tree.read(CONFIG_NAME)
        except Unreadable as error:
            raise CannotRun(str(error)) from None
        if data is None and CONFIG_NAME in tree.files:
            raise CannotRun(
                f"{CONFIG_NAME} leads to no file within the root; name it with --config"
            )
        return _defaults(named) if data is None else Config(CONFIG_SHAPE, CONFIG_NAME, data)
    try:
        data = config_file.read_bytes()
    except OSError as error:
        raise CannotRun(f"cannot read the config {config_file}: {error.strerror}") from None
    whole = config_file.resolve()
    shown = whole.relative_to(tree.root) if whole.is_relative_to(tree.root) else config_file
    return Config(CONFIG_SHAPE, shown.as_posix(), data)


def _defaults(named: Sequence[str] | None) -> Config:
    """Returns the default config, with `advisories` on if it is named or a database exists."""
    if named is None or (named and "advisories" not in named):
        return Config(CONFIG_SHAPE)
    from guards.releases.advisories import find_clones

    config = Config(CONFIG_SHAPE, data=b"[advisories]" if named or find_clones() else b"")
    config.audits_by_default = not named
    return config
