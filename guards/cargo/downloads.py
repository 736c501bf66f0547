"""The sources that cargo keeps in its home: git checkouts, and unpacked releases."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from glob import escape
from pathlib import Path

from guards.cargo.config import cargo_home
from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.cargo.resolution import Node
from guards.cargo.semver import Version, parse_version
from guards.cargo.source import COMMIT
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.worktree import WorkingTree

# Cargo names a checkout's folder after its commit, abbreviated to at least this many digits.
_SHORTEST_ID = 7
# The checkouts of each commit. A miss is not cached, since any later cargo run may add one.
_checkouts: dict[str, list[Path]] = {}


def is_checked_out(commit: str) -> bool:
    return bool(_checkout_folders(commit))


def checked_out(package: Node) -> tuple[Model, Crate] | None:
    """The git package's repository and crate. None until cargo has checked its commit out."""
    for model in map(_model_of, _checkout_folders(package.commit)):
        for crate in model.crates:
            if (crate.name, crate.version) == (package.name, package.version):
                return model, crate
    return None


def downloaded(name: str, version: Version) -> tuple[Model, Crate] | None:
    for mark in cargo_home().glob(f"registry/src/*/{escape(f'{name}-{version}')}/.cargo-ok"):
        if crate := _model_of(mark.parent).crate(""):
            return _model_of(mark.parent), crate
    return None


def downloaded_versions(name: str) -> Iterator[Version]:
    for mark in cargo_home().glob(f"registry/src/*/{escape(name)}-[0-9]*/.cargo-ok"):
        with suppress(ValueError):
            yield parse_version(mark.parent.name[len(name) + 1 :])


def _checkout_folders(commit: str) -> list[Path]:
    if commit not in _checkouts and COMMIT.fullmatch(commit):
        done = cargo_home().glob(f"git/checkouts/*/{commit[:_SHORTEST_ID].lower()}*/.cargo-ok")
        if folders := [mark.parent for mark in done if commit.lower().startswith(mark.parent.name)]:
            _checkouts[commit] = folders
    return _checkouts.get(commit, [])


@cache
def _model_of(folder: Path) -> Model:
    return Model(Files(WorkingTree(folder), Patterns([])))
