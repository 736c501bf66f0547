"""For `init`: the folders whose workspaces look alike."""

from collections.abc import Iterator
from posixpath import commonpath

from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.checks.proposal import pattern_for
from guards.policy.folders import examples_folder
from guards.repo import paths
from guards.repo.patterns import Patterns

_LEAST_SIBLINGS = 3
_MOST_LISTED = 6


def covered(patterns: list[str], workspaces: list[Workspace]) -> list[Workspace]:
    chosen = set(Patterns(patterns).select([workspace.lock_path for workspace in workspaces]))
    return [workspace for workspace in workspaces if workspace.lock_path in chosen]


def lock_families(model: Model, workspaces: list[Workspace]) -> Iterator[list[str]]:
    """The patterns for all the examples, and for each other folder of like workspaces."""
    examples = [folder for w in workspaces if (folder := examples_folder(w.folder))]
    taken: list[Workspace] = []
    if len(examples) > 1:
        folders = sorted(set(examples))
        patterns = [pattern_for(folder) for folder in folders]
        if len(folders) > _MOST_LISTED:
            patterns = sorted({f"**/{paths.base_name(folder)}" for folder in folders})
        taken = covered(patterns, workspaces)
        yield patterns
    by_top: dict[str, list[str]] = {}
    for workspace in set(workspaces).difference(taken):
        is_nested = any(f and model.manifest(f) for f in paths.ancestors(workspace.folder))
        if "/" in workspace.folder and not is_nested:
            by_top.setdefault(workspace.folder.partition("/")[0], []).append(workspace.folder)
    for _, folders in sorted(by_top.items()):
        if len(folders) >= _LEAST_SIBLINGS:
            # No lock may be in two groups, which could prefer different versions.
            common = commonpath(folders)
            inner = sorted({f for f in examples if taken and paths.is_within(f, common)})
            yield [pattern_for(common), *(f"!{pattern_for(folder)}" for folder in inner)]
