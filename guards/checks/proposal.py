"""What a guard proposes to `guards init`: a commented piece of config, tried on the repository."""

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

_MIN_FAMILY_SIZE = 3
_MAX_LISTED_FOLDERS = 6


class Proposal(NamedTuple):
    # A guard's name, or `exclude`.
    key: str
    # This must not hold text from the repository, where a line break would end the comment.
    comment: str
    # A dictionary for `[key]`, a list of them for `[[key]]`, or None for the comment alone.
    value: Any
    # An inactive proposal is only a hint, and is written commented out.
    is_active: bool = True
    # The comments above some keys of the table.
    remarks: Mapping[str, str] = {}
    # `[[allow]]` entries that stop a first `--fix` from changing what may differ on purpose.
    allows: Sequence[dict[str, Any]] = ()


class Trial(Protocol):
    """Lets a guard try a proposal on the repository before it makes it."""

    model: Model

    @property
    def stale_locks(self) -> set[str]:
        """The locks that no longer fit their manifests."""

    def config(self, proposal: Proposal | None = None) -> Config:
        """Return the earlier guards' proposals plus this one as a config, with no `[[allow]]`."""

    def findings(self, proposal: Proposal) -> list[Finding]:
        """Return what the proposal's guard would find under `config(proposal)`."""


def allow(code: str, subject: str, files: Iterable[str], reason: str) -> list[dict[str, Any]]:
    """Return a list with one `[[allow]]` entry for the files, or an empty list for no files."""
    patterns = [pattern_for(path) for path in sorted(files)]
    named = {"subject": subject} if subject else {}
    return [{"code": code, **named, "paths": patterns, "reason": reason}] if patterns else []


def without_fixtures(folders: Iterable[str]) -> list[str]:
    """Return patterns for everything but the fixtures and vendored code that hold these folders."""
    left_out = set()
    for folder in folders:
        foreign = [each for each in (folder, *paths.ancestors(folder)) if not is_own_code(each)]
        if not foreign:
            continue
        # Below `tests` or `templates`, every folder is a fixture.
        parent = paths.parent(foreign[-1])
        holds_only_fixtures = parent and not is_own_code(paths.child(parent, "any"))
        left_out.add(parent if holds_only_fixtures else foreign[-1])
    return ["**", *(f"!{pattern_for(folder)}" for folder in sorted(left_out))]


def pattern_for(path: str) -> str:
    """Return the glob that matches just this path. A byte that is not UTF-8 becomes `?`."""
    literal = re.sub("[\ud800-\udfff]", "?", re.sub(r"[*?\[]", r"[\g<0>]", paths.shown(path)))
    return f"./{literal}" if literal.startswith("!") or not literal.strip() else literal


def covered(patterns: list[str], workspaces: list[Workspace]) -> list[Workspace]:
    """Return the workspaces whose lock the patterns cover."""
    chosen = set(Patterns(patterns).select([workspace.lock_path for workspace in workspaces]))
    return [workspace for workspace in workspaces if workspace.lock_path in chosen]


def lock_families(model: Model, workspaces: list[Workspace]) -> Iterator[list[str]]:
    """Yield the patterns of each family of locks: the examples, then other sibling workspaces."""
    examples = [folder for w in workspaces if (folder := examples_folder(w.folder))]
    taken: list[Workspace] = []
    if len(examples) > 1:
        folders = sorted(set(examples))
        patterns = [pattern_for(folder) for folder in folders]
        if len(folders) > _MAX_LISTED_FOLDERS:
            patterns = sorted({f"**/{paths.base_name(folder)}" for folder in folders})
        taken = covered(patterns, workspaces)
        yield patterns
    by_top: dict[str, list[str]] = {}
    for workspace in set(workspaces).difference(taken):
        is_nested = any(f and model.manifest(f) for f in paths.ancestors(workspace.folder))
        if "/" in workspace.folder and not is_nested:
            by_top.setdefault(workspace.folder.partition("/")[0], []).append(workspace.folder)
    for _, folders in sorted(by_top.items()):
        if len(folders) >= _MIN_FAMILY_SIZE:
            # No lock may be in two groups, which could prefer different versions.
            common = commonpath(folders)
            inner = sorted({f for f in examples if taken and paths.is_within(f, common)})
            yield [pattern_for(common), *(f"!{pattern_for(folder)}" for folder in inner)]
