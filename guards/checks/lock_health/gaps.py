"""Why a workspace's lock cannot be judged whole from the repository."""

from collections.abc import Iterator

from guards.cargo.local_graph import path_closure
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.repo import paths


def gaps_in(model: Model, workspace: Workspace) -> Iterator[str]:
    settings = workspace.settings
    yield from (f"{error.path} cannot be read: {error.cause}" for error in settings.errors)
    yield from (f"cargo's config {path} is no part of the repository" for path in settings.unseen)
    if settings.lock_path and model.within_root(settings.lock_path) != workspace.lock_path:
        yield f"cargo from 1.97 reads {settings.lock_path} instead, by `resolver.lockfile-path`"
    for patch in workspace.patches:
        if settings.patched_url(patch) is None:
            yield f"no cargo config of the repository defines the registry `{patch.at[1]}`"
    crates, is_whole = path_closure(model, workspace)
    if is_whole:
        return
    folders = sorted(model.member_folders(workspace.manifest))
    folders += (d.pin.folder for d in workspace.overrides if d.pin and d.pin.form == "path")
    folders += (folder for crate in crates for folder in crate.path_folders)
    for folder in folders:
        if (crate := model.crate(folder)) is None:
            yield model.why_unseen(folder) or f"there is no package in {paths.shown(folder)}"
        elif crate.root is None:
            yield f"the workspace root of {crate.manifest.path} cannot be read"
