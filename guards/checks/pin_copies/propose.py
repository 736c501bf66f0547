"""`[[pin-copies]]`: the places that repeat the root's pinned toolchain."""

import re
from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial, pattern_for
from guards.policy.folders import is_own_code
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile

# rustup's order: the older name wins.
_FILE_NAMES = ("rust-toolchain", "rust-toolchain.toml")
_KEY = {"key": "toolchain.channel"}
_WHOLE_LINE = {"pattern": r"^(\S+)$"}
_CHANNEL = re.compile(
    r"""^[ \t]*(?:toolchain\.)?channel[ \t]*=[ \t]*["']([^"'\n]+)""", re.MULTILINE
)
_PINNED = re.compile(r"(nightly|beta)-\d{4}-\d\d-\d\d|1\.\d+(?:\.\d+)?")
# A bare version number could be anything's, so it counts only where it names a toolchain.
_RELEASE = r"(?i)(?:toolchain(?:\w*| install)\W{1,3}|rustup \w+ |cargo \+|FROM rust:)(1\.[\d.]*\d)"
_PLACES = (
    *(".github", ".gitlab-ci.yml", ".circleci", ".devcontainer", "**/*.md", "**/*.sh", "**/*.nix"),
    *("**/*Dockerfile*", "**/[Jj]ustfile", "**/Makefile"),
)
# What these say was true when it was written.
_HISTORY = ("**/CHANGELOG*", "**/changelog*", "**/audits", "**/blog", "**/versioned_docs")


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    name = next((name for name in _FILE_NAMES if name in files.checked), None)
    channel, finder = _channel(files, name) if name else ("", {})
    pinned = _PINNED.fullmatch(channel)
    if not name or not pinned:
        return
    pattern = pinned[1] + r"-\d{4}-\d\d-\d\d" if pinned[1] else _RELEASE
    copies = [*_toolchain_files(files, name, channel), *_mentions(files, pattern, channel)]
    if copies:
        entry = {
            "name": "toolchain",
            "source": {"file": name, **finder},
            "copies": [{"paths": places, **how} for places, how in copies],
        }
        comment = "The toolchain is repeated in these places. `guards --fix` keeps them in step."
        yield Proposal("pin-copies", comment, [entry])


def _channel(files: Files, path: str) -> tuple[str, dict[str, str]]:
    """The channel that a toolchain file names, and the config key that finds it there."""
    file = files.text(path)
    text = file.text if isinstance(file, TextFile) else ""
    if match := _CHANNEL.search(text):
        return match[1], _KEY
    return text.strip(), _WHOLE_LINE


def _toolchain_files(
    files: Files, source: str, channel: str
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Leaves out fixtures, and files that follow another kind of channel, such as `stable`."""
    for name in _FILE_NAMES:
        found = {path: _channel(files, path) for path in files.named(name)}
        finder = _KEY if name.endswith(".toml") else _WHOLE_LINE
        alike = {
            path
            for path, (other, how) in found.items()
            if how == finder
            and _PINNED.fullmatch(other)
            and other[0] == channel[0]
            and is_own_code(paths.parent(path))
        }
        others = sorted(found.keys() - alike)
        if alike - {source}:
            inverse = [f"**/{name}", *(f"!{pattern_for(path)}" for path in others)]
            yield min(inverse, list(map(pattern_for, sorted(alike))), key=len), finder


def _mentions(
    files: Files, pattern: str, channel: str
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The kinds of file in which most toolchains that are named are this one."""
    search = re.compile(pattern)
    places: list[str] = []
    history: set[str] = set()
    for place in _PLACES:
        read = map(files.text, Patterns([place]).select(files.checked))
        texts = (file for file in read if isinstance(file, TextFile))
        named = {file.path: found for file in texts if (found := search.findall(file.text))}
        past = {text: Patterns([text]).select(list(named)) for text in _HISTORY}
        dated = {path for covered in past.values() for path in covered}
        values = [value for path in named.keys() - dated for value in named[path]]
        if values and 2 * values.count(channel) >= len(values):
            places.append(place)
            history.update(text for text, covered in past.items() if covered)
    if places:
        yield [*places, *(f"!{text}" for text in sorted(history))], {"pattern": pattern}
