"""Finding the enclosing repository, and running git so that it only reads."""

import os
from pathlib import Path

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

SUBMODULE_MODE = "160000"

# A file monitor is a program that the repository's config names.
READ_ONLY_OPTIONS = ("-c", "core.fsmonitor=false")
READ_ONLY_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # Stops a partial clone from fetching where git is too old for the variable above.
    "GIT_ALLOW_PROTOCOL": "none",
}


def enclosing_repository(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def folder_in_repository(root: Path) -> str:
    """The root's path from the top of its repository, which is empty for the top itself."""
    return "/".join(root.relative_to(enclosing_repository(root) or root).parts)


def environment_outside_hooks() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def find_program(name: str) -> str | None:
    """Like `shutil.which`, but never from the current folder, which is the checked tree's."""
    suffixes = ("", ".exe") if os.name == "nt" else ("",)
    for folder in filter(os.path.isabs, os.get_exec_path()):
        for suffix in suffixes:
            candidate = os.path.join(folder, name + suffix)
            if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
                return candidate
    return None
