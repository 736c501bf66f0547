"""Finding the enclosing repository, and running git so that it only reads.

This is all that a plain check needs of git, so it goes without GitPython, which is slow to import.
"""

import os
import shutil
import subprocess
import sys
from contextlib import AbstractContextManager, chdir
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from guards.errors import CannotRun

# Git sets these for its hooks. They would point git, and cargo's git, at the wrong repository.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)

LINK_MODE = "120000"
SUBMODULE_MODE = "160000"

# `core.fsmonitor` is off because it would run a program that the repository's config names.
SETTINGS = ("core.fsmonitor=false", "core.longpaths=true")
READ_ONLY_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # Stops a partial clone from fetching where git is too old for the variable above.
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
}


class GitOutput(NamedTuple):
    status: int
    # Standard output, without its final newline.
    output: bytes
    complaint: str


class Call:
    """A git command that runs in the background until `answer` waits for its result."""

    def __init__(self, folder: Path, *arguments: str, variables: dict[str, str] | None = None):
        if variables is None:
            variables = _repository_from_environment(folder)
        self._process = subprocess.Popen(
            [program(), *(word for setting in SETTINGS for word in ("-c", setting)), *arguments],
            cwd=folder,
            env=environment_outside_hooks() | READ_ONLY_VARIABLES | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        # Read the output in a thread, or git would block once the pipe is full.
        self._reader = Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        self._streams = self._process.communicate()

    def answer(self) -> GitOutput:
        self._reader.join()
        output, complaint = self._streams
        said = complaint.decode(errors="surrogateescape").strip()
        return GitOutput(self._process.returncode, output.removesuffix(b"\n"), said)


def enclosing_repository(folder: Path) -> Path | None:
    """The top of the working tree that holds the folder."""
    named = _repository_from_environment(folder)
    return Path(named["GIT_WORK_TREE"]) if named else _nearest_dot_git(folder)


def _nearest_dot_git(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def _repository_from_environment(folder: Path) -> dict[str, str]:
    """`GIT_DIR` and `GIT_WORK_TREE` as absolute paths, if they locate the folder's repository.

    Otherwise the result is empty. In a hook they may belong to another repository, or be relative
    to the folder in which the hook started.
    """
    given = {name: os.environ[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ}
    if "GIT_DIR" not in given:
        return {}
    nearest = _nearest_dot_git(folder)
    if nearest and "GIT_WORK_TREE" not in given:
        return {}
    found = Call(Path(), "rev-parse", "--show-toplevel", variables=given).answer()
    top, git_dir = Path(os.fsdecode(found.output)).resolve(), Path(given["GIT_DIR"]).resolve()
    if found.status or not folder.is_relative_to(top):
        return {}
    if nearest and (nearest / ".git" == git_dir or not top.is_relative_to(nearest)):
        return {}
    return {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(top)}


def folder_in_repository(root: Path) -> str:
    """The root's path from the top of its repository, which is empty for the top itself."""
    return "/".join(root.relative_to(enclosing_repository(root) or root).parts)


def environment_outside_hooks() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def program() -> str:
    found = find_program("git")
    if found is None:
        raise CannotRun("this needs git, which is not on PATH")
    return found


def find_program(name: str) -> str | None:
    with away_from_the_tree():
        found = shutil.which(name)
        return found and os.path.abspath(found)


def away_from_the_tree() -> AbstractContextManager[None]:
    """Leaves the current folder, so that no program in the checked tree is found and run.

    Windows searches the current folder for programs, and so does a `.` in PATH.
    """
    return chdir(sys.base_prefix)


def unmerged_binaries(root: Path) -> list[str]:
    """The files in conflict that git was told not to merge as text."""
    patterns = (f":(attr:{each})" for each in ("-merge", "merge=binary"))
    rows = os.fsdecode(Call(root, "ls-files", "--unmerged", "-z", "--", *patterns).answer().output)
    return sorted({row.partition("\t")[2] for row in rows.split("\0")[:-1]})
