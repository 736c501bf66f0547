"""For `init`: the copies of the root's pinned toolchain."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guards.cargo.toolchain_file import TOOLCHAIN_FILES
from guards.checks.pin_copies.propose_mentions import (
    CI,
    DOCS,
    Found,
    is_current,
    mentions,
    texts_in,
)
from guards.checks.proposal import pattern_for
from guards.checks.search.keys import format_by_name, read_nodes
from guards.checks.search.node import Node
from guards.policy.folders import is_fixture, is_vendored
from guards.repo.files import Files, Reader
from guards.repo.text import TextFile

_KEY = {"key": "toolchain.channel"}
_WHOLE_LINE = {"pattern": r"^(\S+)$"}
_CHANNEL = re.compile(
    r"""^[ \t]*(?:toolchain\.)?channel[ \t]*=[ \t]*["']([^"'\n]+)""", re.MULTILINE
)
_PINNED = re.compile(r"(nightly|beta)-\d{4}-\d\d-\d\d|1\.\d+(?:\.\d+)?")
# A bare version number could be anything's, so it counts only where it names a toolchain.
_RELEASE = (
    r"(?i)(?:(?:toolchain(?:\w*| install)|RUST_VERSION)\W{1,3}|rustup \w+ |cargo \+|\brust:)"
    r"(1\.\d\d[\d.]*(?<!\.))"
)
# The toolchain file that a scaffold writes. Tests hold theirs in no constant.
_SCAFFOLD = r'const \w+: &str = r#+"\s*\[toolchain\]\s+channel = "([^"]+)"'
_PLACES = (
    *(*CI, *DOCS, "**/*.sh", "**/*.nix", "**/*Dockerfile*", "**/Containerfile*"),
    *("**/[Jj]ustfile", "**/Makefile"),
)
# The oldest supported compiler may equal the toolchain today, and must not move with it.
_OLDEST = re.compile(r"(?i)msrv|minimum|oldest")
_NAMES_RUST = re.compile(r"(?i)rust|toolchain")


class Toolchain(NamedTuple):
    file: str
    channel: str
    # The config key that finds the channel in the file.
    finder: dict[str, str]

    @property
    def source(self) -> dict[str, str]:
        return {"file": self.file, **self.finder}


def toolchain_source(reader: Reader) -> Toolchain | None:
    """The root's toolchain file, if it pins a release or a date."""
    files = reader.files
    stated = next((_read(files, name) for name in TOOLCHAIN_FILES if name in files.checked), None)
    if stated and stated.file.endswith(".toml") and not reader.toml(stated.file):
        return None
    return stated if stated and _PINNED.fullmatch(stated.channel) else None


def toolchain_copies(reader: Reader, root: Toolchain) -> Found:
    files, channel = reader.files, root.channel
    kind = channel.partition("-")[0]
    pattern = _RELEASE if kind == channel else rf"{kind}-\d{{4}}-\d\d-\d\d"
    by_key = {
        file.path: copies
        for file in texts_in(files, CI)
        if (copies := _copies_by_key(reader, file, pattern, channel)) is not None
    }
    oldest = filter(_OLDEST.search, files.checked)
    return (
        _toolchain_files(files, root)
        .join(mentions(files, _PLACES, pattern, channel, {*by_key, *oldest}))
        .join(Found([copy for copies in by_key.values() for copy in copies], set()))
        .join(mentions(files, ["**/*.rs"], _SCAFFOLD, channel))
    )


def _read(files: Files, path: str) -> Toolchain:
    file = files.text(path)
    text = file.text if isinstance(file, TextFile) else ""
    if match := _CHANNEL.search(text):
        return Toolchain(path, match[1], _KEY)
    return Toolchain(path, text.strip(), _WHOLE_LINE)


def _toolchain_files(files: Files, root: Toolchain) -> Found:
    """Leaves out the files that follow another kind of channel, such as `stable`."""
    found = Found([], set())
    for name in TOOLCHAIN_FILES:
        every = files.named(name)
        finder = _KEY if name.endswith(".toml") else _WHOLE_LINE
        alike = {
            each.file: each.channel
            for each in (_read(files, path) for path in every)
            if each.finder == finder
            and _PINNED.fullmatch(each.channel)
            and each.channel[0] == root.channel[0]
            and (is_current(each.file) or _is_fixture_in_step(each, root))
        }
        if alike.keys() - {root.file}:
            others = sorted(set(every) - alike.keys())
            inverse = [f"**/{name}", *(f"!{pattern_for(path)}" for path in others)]
            found.copies.append(
                {"paths": min(inverse, list(map(pattern_for, sorted(alike))), key=len), **finder}
            )
            found.differing.update(path for path in alike if alike[path] != root.channel)
    return found


def _is_fixture_in_step(toolchain: Toolchain, root: Toolchain) -> bool:
    """Rustup obeys the file in a test's folder too, and one that equals the root's is a copy."""
    path = toolchain.file
    return toolchain.channel == root.channel and is_fixture(path) and not is_vendored(path)


def _copies_by_key(
    reader: Reader, file: TextFile, pattern: str, channel: str
) -> list[dict[str, object]] | None:
    """The copies in a YAML or JSON file, or None if a pattern over its text finds just those.

    One workflow often has a job for the pinned toolchain, and one for an older or a newer.
    """
    kind = format_by_name(file.path)
    if kind not in ("yaml", "json") or channel not in file.text or _OLDEST.search(file.path):
        return None
    read = reader.attempt(lambda: read_nodes(file, kind))
    if read is None:
        return []
    nodes = [node for node in read if node.value]
    named = {node: set(re.findall(pattern, node.value or "")) for node in nodes}
    bare = {n for n in nodes if n.value == channel and _NAMES_RUST.search(str(n.key[-2:]))}
    copies = [n for n in nodes if n in bare or named[n] == {channel}]
    copies = [node for node in copies if not _OLDEST.search(str(node.key))]
    matches = list(re.finditer(pattern, file.text))
    is_seen = all(any(node.start < m.end() <= node.end for m in matches) for node in copies)
    is_alone = set(re.findall(pattern, file.text)) == {channel} and not _OLDEST.search(file.text)
    if is_seen and is_alone:
        return None
    finders = {}
    for node in copies:
        # A place in a list changes with each new step, so `*` stands for it where that is safe.
        rivals = (n for n in nodes if n not in copies and _key(n, True) == _key(node, True))
        key = _key(node, not any(node in bare or named[rival] for rival in rivals))
        finders[key] = {} if node in bare else {"pattern": pattern}
    return [{"paths": [pattern_for(file.path)], "key": k, **how} for k, how in finders.items()]


def _key(node: Node, any_item: bool) -> str:
    return "".join(_parts(node, any_item)).removeprefix(".")


def _parts(node: Node, any_item: bool) -> Iterator[str]:
    for part in node.key:
        if isinstance(part, int):
            yield "[*]" if any_item else f"[{part}]"
        else:
            yield f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'
