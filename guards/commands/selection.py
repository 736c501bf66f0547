"""The workspaces and crates that a command line names."""

import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from guards.cargo.model import Model
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.errors import CannotRun
from guards.repo import paths
from guards.words import did_you_mean, some_of


def path_from_user(root: Path, text: str) -> str | None:
    """Resolves a typed path against the current folder, or else against the root.

    Returns it relative to the root, or None if it does not exist within the root.
    """
    for start in (Path.cwd(), root):
        whole = Path(os.path.normpath(start / text))
        for candidate in (whole, whole.resolve()):
            if candidate.is_relative_to(root) and candidate.exists():
                return paths.resolve("", candidate.relative_to(root).as_posix())
    return None


def select_folders(model: Model, names: Sequence[str]) -> list[str]:
    return [_folder(model, name) for name in names]


def workspaces_within(model: Model, folders: Sequence[str]) -> list[Workspace]:
    return [w for w in model.workspaces if any(paths.is_within(w.folder, f) for f in folders)]


def select_workspaces(model: Model, names: Sequence[str]) -> list[Workspace]:
    """Returns the workspaces at or below the paths of `--in`, or all if there is none.

    The root's own `Cargo.toml` or `Cargo.lock` selects only the root workspace.
    """
    roots = [n for n in names if path_from_user(model.files.tree.root, n) in (MANIFEST, LOCK)]
    folders = select_folders(model, [name for name in names if name not in roots])
    within = set(workspaces_within(model, folders if names else [""]))
    return [w for w in model.workspaces if w in within or (roots and not w.folder)]


def select_crates(patterns: Sequence[str], known: Collection[str], absent: str) -> list[str]:
    """Expands glob patterns. `absent` is the error for one with no match, which fills its `{}`."""
    chosen: dict[str, None] = {}
    for pattern in patterns:
        matching = sorted(name for name in known if fnmatchcase(name, pattern))
        if not matching:
            raise CannotRun(absent.replace("{}", f"`{pattern}`") + did_you_mean(pattern, known))
        chosen |= dict.fromkeys(matching)
    return list(chosen)


def _folder(model: Model, name: str) -> str:
    # A workspace with an unreadable manifest can be named too, to learn what is wrong with it.
    roots = [workspace.folder for workspace in model.workspaces]
    roots += [paths.parent(path) for path in model.read_errors if path.endswith(MANIFEST)]
    path = path_from_user(model.files.tree.root, name)
    if path is not None:
        folder = paths.parent(path) if paths.base_name(path) in (MANIFEST, LOCK) else path
        if any(paths.is_within(root, folder) for root in roots):
            return folder
    folders = {folder for root in roots for folder in (root, *paths.ancestors(root))}
    bare = name.rstrip("/")
    matching = [folder for folder in roots if paths.base_name(folder) == bare] or [
        folder for folder in folders if paths.base_name(folder) == bare
    ]
    if len(matching) > 1:
        raise CannotRun(f"`{name}` could be {some_of(sorted(matching), 5)}; give its path")
    if not matching or not bare:
        hint = did_you_mean(bare, map(paths.base_name, folders))
        raise CannotRun(f"`{name}` names no workspace{hint}")
    return matching[0]
