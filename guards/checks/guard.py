"""What a guard is made of, and the findings that every guard has in common."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from guards.cargo.model import Model
from guards.cargo.workspace import LOCK, MANIFEST
from guards.config.config import Config
from guards.config.section import Section
from guards.config.shape import Shape
from guards.errors import InConflict, LostObject, Unreadable
from guards.finding import Code, Finding, Location, Undecided
from guards.repo import paths
from guards.repo.patterns import Patterns

if TYPE_CHECKING:
    from guards.checks.proposal import Proposal, Trial
    from guards.edit.fix_run import FixRun
    from guards.fix_result import Note


class Outcome(NamedTuple):
    findings: list[Finding]
    # How much the guard looked at, such as {"locks": 218}. "undecided" is what it could not judge.
    counts: dict[str, int]
    # The files that the guard needed and could not read.
    errors: Collection[Unreadable]
    # The places that the guard saw but could not judge. `counts["undecided"]` is their number.
    undecided: Collection[Undecided] = ()


class Guard(NamedTuple):
    """The declaration of a guard. Its module also defines `check`, and maybe `fix` and `propose`.

    If the guard is a folder, each of those functions is looked up in the module of its own name,
    and then in `check.py`. A module is imported only when its function is needed.
    """

    name: str
    # What it checks, in a sentence.
    purpose: str
    # Its table in the config, or its list of tables.
    config: Shape[Any]
    codes: tuple[Code, ...]
    # Whether `--fix` applies the edits that its findings carry. It then needs no `fix` function.
    has_edits: bool = False

    @property
    def check(self) -> Callable[[Model, Config], Outcome]:
        check: Callable[[Model, Config], Outcome] = self._function("check")
        return check

    @property
    def fix(self) -> Callable[[FixRun], list[Note]] | None:
        fix: Callable[[FixRun], list[Note]] | None = self._function("fix")
        return fix

    @property
    def propose(self) -> Callable[[Trial], Iterable[Proposal]] | None:
        propose: Callable[[Trial], Iterable[Proposal]] | None = self._function("propose")
        return propose

    def load_check(self) -> None:
        self._function("check")

    def _function(self, name: str) -> Any:
        home = import_module(package_of(self.name))
        if hasattr(home, "__path__"):
            own = f"{home.__name__}.{name}"
            home = import_module(own if find_spec(own) else f"{home.__name__}.check")
        return getattr(home, name, None)


def package_of(guard: str) -> str:
    return f"guards.checks.{guard.replace('-', '_')}"


def unreadable(error: Unreadable) -> Finding:
    finding = Finding(
        "files/unreadable",
        error.path,
        f"cannot read {error.path}: {error.cause}",
        "correct the file, or add it to `exclude` in guards.toml if it is so on purpose",
        (Location(error.path, error.line, error.column),),
    )
    if isinstance(error, InConflict) and paths.base_name(error.path) == LOCK:
        return finding._replace(help="`guards --fix` merges the two sides", fixable=True)
    if isinstance(error, LostObject):
        cause = "git lacks these files, as in a partial or damaged clone"
        return finding._replace(help=error.help, cause=cause)
    return finding


def no_match(location: Location, subject: str, message: str) -> Finding:
    """The finding for a path, pattern or crate in the config that matches nothing."""
    advice = f"correct it in {location.path}, or remove it: a guard that saw nothing has not passed"
    return Finding("config/no-match", subject, message, advice, (location,))


def select(
    section: Section, key: str, candidates: Sequence[str], noun: str = "file"
) -> tuple[list[str], list[Finding]]:
    """Return the candidates that the patterns match, and a finding for each unmatched pattern."""
    patterns: Patterns = section.values[key]
    selected, unmatched = patterns.select_with_unmatched(candidates)
    if key in section.written and unmatched:
        texts = [(patterns.texts[index], section.location(key, index)) for index in unmatched]
        findings = [no_match(at, text, f"`{text}` matches no {noun}") for text, at in texts]
        return selected, findings
    if not selected and patterns.texts:
        text = ", ".join(patterns.texts)
        return [], [no_match(section.location(key), text, f"`{key}` leaves no {noun} to check")]
    return selected, []


def unseen_files(model: Model) -> list[Undecided]:
    """The manifests and locks that would be checked, but are not there to be read."""
    return [Undecided(path, 1, reason) for path, reason in _unseen(model)]


def _unseen(model: Model) -> Iterator[tuple[str, str]]:
    files = model.files
    # A workspace that is left out whole counts once, as its lock.
    by_folder = {paths.parent(path): path for path in sorted(model.left_out, reverse=True)}
    yield from ((path, "it is not in the sparse checkout") for path in by_folder.values())
    for folder in model.listed_manifest_folders:
        if model.read_manifest(folder) is None:
            yield paths.child(folder, MANIFEST), "it is a symlink to nothing within the repository"
    for path in model.lock_paths.difference(model.locks_by_path):
        if files.tree.is_link(path):
            yield path, "the lock is a symlink"
        elif files.exclude.covers(paths.child(paths.parent(path), MANIFEST)):
            yield path, "the manifest beside it is excluded"


def undecided_count(undecided: Collection[Undecided]) -> dict[str, int]:
    return {"undecided": len(undecided)} if undecided else {}
