"""`[[pin-copies]]`: the places that repeat a Rust version of the root, or a shared pin."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from guards.cargo.model import Model
from guards.cargo.toolchain_file import TOOLCHAIN_FILES
from guards.cargo.workspace import MANIFEST
from guards.checks.proposal import Proposal, Trial, allow, pattern_for
from guards.checks.search.keys import format_by_name, read_nodes
from guards.checks.search.node import ValueNode
from guards.policy.folders import is_fixture, is_history, is_own_code, is_vendored
from guards.policy.pin_groups import pin_groups
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile

_REASON = "Named another version when `guards init` ran."


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    reader = Reader(files)
    if stated := toolchain_source(reader):
        comment = "The toolchain is repeated in these places. `guards --fix` keeps them in step."
        yield from _entry(comment, "toolchain", stated.source, toolchain_copies(reader, stated))
    for error in reader.errors.values():
        # `!a` leaves nothing that could end the comment.
        comment = f"Not searched for the toolchain, as it cannot be read: {str(error)!a}"
        yield Proposal("pin-copies", comment, None, is_active=False)
    if entries := list(minimum_rust_entries(trial.model)):
        comment = "Docs or CI repeat the minimum Rust version. `guards --fix` keeps them in step."
        yield Proposal("pin-copies", comment, entries)
    for group in pin_groups(trial.model, trial.config()):
        crate, pin = group.crates[0], group.common_pin
        if pin and pin.spelled_version:
            comment = "Docs or scaffolds repeat this shared pin. `guards repin` moves them along."
            found = shared_pin_copies(files, group.crates, pin.spelled_version)
            yield from _entry(comment, f"{crate} version", {"shared-pin": crate}, found)


def _entry(comment: str, name: str, source: dict[str, str], found: Found) -> Iterator[Proposal]:
    if found.copies:
        entry = {"name": name, "source": source, "copies": found.copies}
        allows = allow("pin-copies", name, found.differing, _REASON)
        yield Proposal("pin-copies", comment, [entry], allows=allows)


DOCS = ("**/*.md", "**/*.mdx", "**/*.adoc", "**/*.rst")
CI = (
    *(".github", ".gitlab-ci.yml", ".circleci", ".buildkite", ".forgejo", ".cirrus.yml"),
    *("azure-pipelines.yml", ".devcontainer", ".devcontainer.json"),
)
# What these say was true when it was written.
_HISTORY = (
    *("**/CHANGELOG*", "**/changelog*", "**/CHANGES*", "**/HISTORY*", "**/NEWS*", "**/RELEASES*"),
    *("**/release-notes*", "**/[Mm]igrat*", "**/MIGRAT*", "**/UPGRAD*", "**/audits", "**/blog"),
    "**/versioned_docs",
)
_IS_HISTORY = Patterns(_HISTORY)
_TEMPLATES = re.compile(r"(?i)(?:^|/)[\w-]*(?:templates?|scaffolds?)/")


class Found(NamedTuple):
    # The tables of `copies`.
    copies: list[dict[str, object]]
    # The files that they cover, and that name another value.
    differing: set[str]

    def join(self, other: Found) -> Found:
        return Found(self.copies + other.copies, self.differing | other.differing)


def texts_in(files: Files, places: Iterable[str]) -> list[TextFile]:
    read = map(files.text, Patterns(list(places)).select(files.checked))
    return [file for file in read if isinstance(file, TextFile) and not file.is_binary]


def is_current(path: str) -> bool:
    """Whether the file speaks of today: it is no history and no test input."""
    return is_own_code(_TEMPLATES.sub("/", path)) and not is_history(path)


def mentions(
    files: Files, places: Collection[str], pattern: str, value: str, left_out: Collection[str] = ()
) -> Found:
    """A kind of file counts whole if half of those that name any value name just this one."""
    search = re.compile(pattern, re.MULTILINE)
    named = {
        file.path: set(values)
        for file in texts_in(files, places)
        if (values := search.findall(file.text.replace("\r\n", "\n")))
    }
    wanted = {path for path in named if is_current(path) and path not in left_out}
    agreeing = {path for path in wanted if named[path] == {value}}
    undated = [path for path in named if not _IS_HISTORY.covers(path)]
    kinds = [
        place
        for place in places
        if (held := Patterns([place]).select(undated))
        and 2 * len(agreeing.intersection(held)) >= len(held)
    ]
    covered = Patterns(kinds).select(files.checked)
    history = [text for text in _HISTORY if Patterns([text]).select(covered)]
    unwanted = set(undated).intersection(covered) - wanted
    patterns = [
        *kinds,
        *map(pattern_for, sorted(agreeing.difference(covered))),
        *(f"!{text}" for text in (*history, *map(pattern_for, sorted(unwanted)))),
    ]
    copies: list[dict[str, object]] = [{"paths": patterns, "pattern": pattern}] if agreeing else []
    return Found(copies, wanted.intersection(covered) - agreeing)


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
_TOOLCHAIN_PLACES = (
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
        .join(mentions(files, _TOOLCHAIN_PLACES, pattern, channel, {*by_key, *oldest}))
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


def _key(node: ValueNode, any_item: bool) -> str:
    return "".join(_parts(node, any_item)).removeprefix(".")


def _parts(node: ValueNode, any_item: bool) -> Iterator[str]:
    for part in node.key:
        if isinstance(part, int):
            yield "[*]" if any_item else f"[{part}]"
        else:
            yield f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'


# Each is a way to say that a version is the oldest one. `{}` stands for the version.
_PHRASES = (
    r"(?i)(?:msrv|minimum (?:supported )?rust|at least rust)[^\d\n]{0,60}{}",
    r"(?i)\brustc?[ `*_-]{1,4}(?:version )?{}[`*_]*(?:\+|%2B| or (?:later|newer|higher|above))",
    # The toolchain of a job or a matrix entry that is named for it.
    r"(?i)msrv.*(?:\n(?!\n).*){0,10}?(?:toolchain|rust|rustup \w+(?: \w+)?)\W{1,3}{}",
)
_WHOLE, _MINOR, _ROUND = r"(1\.\d\d+\.\d+)", r"(1\.\d\d+)(?!\.?\d)", r"(1\.\d\d+)(?:\.0)?(?!\.?\d)"


def minimum_rust_entries(model: Model) -> Iterator[dict[str, object]]:
    """One for the copies that spell the version in full, and one for those that leave off `.0`."""
    root = model.manifest("")
    if root is None:
        return
    tables = {"workspace.package": root.shared_package, root.package_key: root.package or {}}
    stated = {k: v for k, t in tables.items() if isinstance(v := t.get("rust-version"), str)}
    for table, version in list(stated.items())[:1]:
        source = {"file": MANIFEST, "key": f"{table}.rust-version"}
        is_whole = version.count(".") == 2
        if copies := _copies(model, version, _WHOLE) if is_whole else []:
            yield {"name": "minimum Rust", "source": source, "copies": copies}
        if copies := _copies(model, version, _MINOR if is_whole else _ROUND):
            minor = source | {"pattern": r"^\d+\.\d+"}
            yield {"name": "minimum Rust release", "source": minor, "copies": copies}


def _copies(model: Model, version: str, number: str) -> list[dict[str, object]]:
    """A file that names several versions is a table or a history, and is left out."""
    patterns = [phrase.replace("{}", number) for phrase in _PHRASES]
    by_pattern: dict[str, list[str]] = {}
    for file in texts_in(model.files, (*DOCS, *CI)):
        own = patterns if file.path.endswith((".yml", ".yaml")) else patterns[:2]
        named = {pattern: re.findall(pattern, file.text.replace("\r\n", "\n")) for pattern in own}
        is_one = len({each for found in named.values() for each in found}) == 1
        if is_one and is_current(file.path) and _speaks_for_the_root(model, file.path, version):
            for pattern in filter(named.__getitem__, own):
                by_pattern.setdefault(pattern, []).append(pattern_for(file.path))
    return [{"paths": files, "pattern": pattern} for pattern, files in by_pattern.items()]


def _speaks_for_the_root(model: Model, path: str, version: str) -> bool:
    """A page within a package with another `rust-version`, or with none, is that package's own."""
    folder = next(each for each in paths.ancestors(path) if not each or model.read_manifest(each))
    crate = model.crate(folder)
    return not folder or bool(crate and crate.field("rust-version") == version)


_SOURCES = "**/*.rs"
_PIN_PLACES = (*DOCS, "**/Cargo.toml.*", "**/Cargo.*.toml", "**/_Cargo.toml", _SOURCES)


def shared_pin_copies(files: Files, crates: list[str], version: str) -> Found:
    # Crate names hold nothing that a pattern would read as its own.
    names = crates[0] if len(crates) == 1 else f"(?:{'|'.join(crates)})"
    # As in a manifest, which Rust source may hold with its quotes escaped.
    dependency = rf'(?<![\w-]){names} *= *(?:\{{[^}}\n]*?\b(?:version|tag) *= *)?\\?"[=^~v]?'
    found = mentions(files, _PIN_PLACES, dependency + r"(\d[\w.+-]*)", version)
    interpolated = re.compile(dependency + r"\{([A-Z][A-Z0-9_]*)\}")
    constants = {
        name for file in texts_in(files, [_SOURCES]) for name in interpolated.findall(file.text)
    }
    for name in sorted(constants):
        found = found.join(mentions(files, [_SOURCES], rf'\b{name}: &[^=]*= "(\d[^"]*)"', version))
    return found
