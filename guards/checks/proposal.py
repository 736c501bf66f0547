"""What a guard offers to `guards init`: a commented piece of a config, tried on the repository."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from posixpath import commonpath
from typing import Any, NamedTuple, Protocol

from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.finding import Finding
from guards.policy.folders import examples_folder, is_own_code
from guards.repo import paths
from guards.repo.patterns import Patterns


class Proposal(NamedTuple):
    # A guard's name, or `exclude`.
    key: str
    # Our own words only: text from the repository could end the comment.
    comment: str
    # A dictionary for `[key]`, a list of them for `[[key]]`, or None for the comment alone.
    value: Any
    # One that is not active is a hint, written as a comment.
    is_active: bool = True
    # The comments above some keys of the table.
    remarks: Mapping[str, str] = {}
    # The `[[allow]]` entries that keep a first `--fix` off what may differ on purpose.
    allows: Sequence[dict[str, Any]] = ()


class Trial(Protocol):
    model: Model

    @property
    def stale_locks(self) -> set[str]:
        """The locks that no longer fit their manifests."""

    def config(self, proposal: Proposal | None = None) -> Config:
        """What earlier guards have proposed, and this proposal, with no `[[allow]]`."""

    def findings(self, proposal: Proposal) -> list[Finding]:
        """What the proposal's guard would find under that config."""


def allow(code: str, subject: str, files: Iterable[str], reason: str) -> list[dict[str, Any]]:
    """The `[[allow]]` entry for these files, if there are any."""
    patterns = [pattern_for(path) for path in sorted(files)]
    named = {"subject": subject} if subject else {}
    return [{"code": code, **named, "paths": patterns, "reason": reason}] if patterns else []


def without_fixtures(folders: Iterable[str]) -> list[str]:
    """Patterns for everything but the fixtures and vendored code that these folders lie in."""
    left_out = set()
    for folder in folders:
        foreign = [each for each in (folder, *paths.ancestors(folder)) if not is_own_code(each)]
        # Below `tests` or `templates`, every folder is a fixture.
        holder = paths.parent(foreign[-1]) if foreign else ""
        is_holder = holder and not is_own_code(paths.child(holder, "any"))
        left_out.update([holder] if is_holder else foreign[-1:])
    return ["**", *(f"!{pattern_for(folder)}" for folder in sorted(left_out))]


def pattern_for(path: str) -> str:
    """The pattern that stands for just this path. `?` takes the place of a byte that is no text."""
    literal = re.sub("[\ud800-\udfff]", "?", re.sub(r"[*?\[]", r"[\g<0>]", paths.shown(path)))
    return f"./{literal}" if literal.startswith("!") or not literal.strip() else literal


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
