"""`exclude`: the fixtures and templates that cannot be read, and are so on purpose."""

import re
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.cargo.workspace import LOCK, MANIFEST
from guards.checks.proposal import Proposal, pattern_for
from guards.policy.folders import is_fixture
from guards.repo import paths
from guards.repo.text import TextFile

_PLACEHOLDER = re.compile(r"\{\{|\{%|<%|\$\{\w|@[A-Z_]{2,40}@")
_MOST_LISTED = 6


def propose_exclusions(model: Model) -> Iterator[Proposal]:
    readable = {crate.folder for crate in model.crates} | {w.folder for w in model.live_locks}
    members = {
        folder
        for workspace in model.workspaces
        if not is_fixture(workspace.folder)
        for folder in model.listed_folders(workspace.manifest)
        if not workspace.manifest.excludes(folder)
    }
    files = model.files
    faulty = [
        path for path in (*files.named(MANIFEST), *files.named(LOCK)) if path in model.read_errors
    ]
    meant = {p for p in faulty if paths.parent(p) not in members and _is_meant(model, p)}
    if not meant:
        return
    folders = set(map(paths.parent, meant))
    to_correct = {paths.parent(path) for path in faulty if path not in meant}
    real = {folder for folder in readable if not is_fixture(folder)} - folders
    # A folder is excluded whole only if nothing that should be checked lies in it.
    needed = {f for folder in (*real, *to_correct) for f in (folder, *paths.ancestors(folder))} | {
        ""
    }
    chosen = {path if paths.parent(path) in needed else paths.parent(path) for path in meant}
    if len(chosen) > _MOST_LISTED:
        chosen = {_outermost_fixture(path, needed) for path in chosen}
    outermost = sorted(path for path in chosen if chosen.isdisjoint(paths.ancestors(path)))
    comment = "Fixtures and templates that cargo cannot read. No guard checks them."
    yield Proposal("exclude", comment, list(map(pattern_for, outermost)))


def _is_meant(model: Model, path: str) -> bool:
    """A merge conflict is never meant, wherever it is."""
    file = model.files.text(path)
    if not isinstance(file, TextFile) or file.conflict():
        return False
    # A placeholder elsewhere, as in a release's file name, does not make a template.
    line = model.read_errors[path].line
    at_fault = file.text.split("\n", line)[line - 1 : line]
    return is_fixture(paths.parent(path)) or any(map(_PLACEHOLDER.search, at_fault))


def _outermost_fixture(path: str, needed: set[str]) -> str:
    holders = (f for f in paths.ancestors(path) if f not in needed and is_fixture(f + "/"))
    return [path, *holders][-1]
