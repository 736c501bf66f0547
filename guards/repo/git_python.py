"""GitPython's `Git` object, tied to one repository whatever the environment names.

Its `Repo`, `Tree` and `Blob` go unused: they follow a hook's variables, and refuse SHA-256.
"""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from guards.errors import CannotRun
from guards.repo import git

if TYPE_CHECKING:
    from git import Git


def open_git(folder: Path, *, work_tree: Path, git_dir: Path, common_dir: Path) -> "Git":
    """It runs in `folder`. `common_dir` is the `git_dir` of the main working tree."""
    commands = _load()(folder)
    commands.set_persistent_git_options(c=list(git.SETTINGS))
    commands.update_environment(GIT_DIR=str(git_dir), GIT_WORK_TREE=str(work_tree))
    # GitPython cannot leave a variable out, so each that a hook has set gets its right value.
    right = {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": "",
        "GIT_COMMON_DIR": str(common_dir),
        "GIT_INDEX_FILE": str(git_dir / "index"),
        "GIT_OBJECT_DIRECTORY": str(common_dir / "objects"),
    }
    commands.update_environment(**{name: right[name] for name in right if name in os.environ})
    return commands


@cache
def _load() -> "type[Git]":
    program = git.program()
    # GitPython seeks git, and runs it, as it is imported.
    with git.away_from_the_tree():
        try:
            from git import Git
        except ImportError as error:
            raise CannotRun(f"cannot load GitPython: {error}") from None
    Git.refresh(program)
    return Git
