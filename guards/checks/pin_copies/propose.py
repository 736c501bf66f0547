"""Proposing `[[pin-copies]]` for the copies of the root's toolchain, its MSRV and shared pins."""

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

_DOCS = ("**/*.md", "**/*.mdx", "**/*.adoc", "**/*.rst")
_CI = (
    *(".github", ".gitlab-ci.yml", ".circleci", ".buildkite", ".forgejo", ".cirrus.yml"),
    *("azure-pipelines.yml", ".devcontainer", ".devcontainer.json"),
)
# These files describe the past, so the versions in them must not be updated.
_HISTORY = (
    *("**/CHANGELOG*", "**/changelog*", "**/CHANGES*", "**/HISTORY*", "**/NEWS*", "**/RELEASES*"),
    *("**/release-notes*", "**/[Mm]igrat*", "**/MIGRAT*", "**/UPGRAD*", "**/audits", "**/blog"),
    "**/versioned_docs",
)
_IS_HISTORY = Patterns(_HISTORY)
_TEMPLATES = re.compile(r"(?i)(?:^|/)[\w-]*(?:templates?|scaffolds?)/")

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
# A toolchain file that a scaffold holds in a Rust constant. Tests rarely use a constant.
_SCAFFOLD = r'const \w+: &str = r#+"\s*\[toolchain\]\s+channel = "([^"]+)"'
_TOOLCHAIN_PLACES = (
    *(*_CI, *_DOCS, "**/*.sh", "**/*.nix", "**/*Dockerfile*", "**/Containerfile*"),
    *("**/[Jj]ustfile", "**/Makefile"),
)
# The MSRV may equal the toolchain today, but must not move with it.
_MSRV_WORDS = re.compile(r"(?i)msrv|minimum|oldest")
_NAMES_RUST = re.compile(r"(?i)rust|toolchain")

# Ways to state an MSRV. `{}` stands for the version.
_MSRV_PHRASES = (
    r"(?i)(?:msrv|minimum (?:supported )?rust|at least rust)[^\d\n]{0,60}{}",
    r"(?i)\brustc?[ `*_-]{1,4}(?:version )?{}[`*_]*(?:\+|%2B| or (?:later|newer|higher|above))",
    # The toolchain of a job or a matrix entry that is named for it.
    r"(?i)msrv.*(?:\n(?!\n).*){0,10}?(?:toolchain|rust|rustup \w+(?: \w+)?)\W{1,3}{}",
)
_WITH_PATCH = r"(1\.\d\d+\.\d+)"
_WITHOUT_PATCH = r"(1\.\d\d+)(?!\.?\d)"
_OPTIONAL_ZERO_PATCH = r"(1\.\d\d+)(?:\.0)?(?!\.?\d)"

_SOURCES = "**/*.rs"
_PIN_PLACES = (*_DOCS, "**/Cargo.toml.*", "**/Cargo.*.toml", "**/_Cargo.toml", _SOURCES)


class _FoundCopies(NamedTuple):
    # The entries for the config's `copies` list.
    copies: list[dict[str, object]]
    # The files that those entries cover, but that name another value.
    differing: set[str]

    def join(self, other: "_FoundCopies") -> "_FoundCopies":
        return _FoundCopies(self.copies + other.copies, self.differing | other.differing)


class _Toolchain(NamedTuple):
    file: str
    channel: str
    # The config key that finds the channel in the file.
    finder: dict[str, str]

    @property
    def source(self) -> dict[str, str]:
        return {"file": self.file, **self.finder}


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    reader = Reader(files)
    if stated := _root_toolchain(reader):
        comment = "The toolchain is repeated in these places. `guards --fix` keeps them in step."
        yield from _entry(comment, "toolchain", stated.source, _toolchain_copies(reader, stated))
    for error in reader.errors.values():
        # `!a` escapes line breaks, which would end the comment.
        comment = f"Not searched for the toolchain, as it cannot be read: {str(error)!a}"
        yield Proposal("pin-copies", comment, None, is_active=False)
    if entries := list(_msrv_entries(trial.model)):
        comment = "Docs or CI repeat the minimum Rust version. `guards --fix` keeps them in step."
        yield Proposal("pin-copies", comment, entries)
    for group in pin_groups(trial.model, trial.config()):
        crate, pin = group.crates[0], group.common_pin
        if pin and pin.spelled_version:
            comment = "Docs or scaffolds repeat this shared pin. `guards repin` moves them along."
            found = _shared_pin_copies(files, group.crates, pin.spelled_version)
            yield from _entry(comment, f"{crate} version", {"shared-pin": crate}, found)


def _entry(
    comment: str, name: str, source: dict[str, str], found: _FoundCopies
) -> Iterator[Proposal]:
    if found.copies:
        entry = {"name": name, "source": source, "copies": found.copies}
        allows = allow("pin-copies", name, found.differing, _REASON)
        yield Proposal("pin-copies", comment, [entry], allows=allows)


def _texts_in(files: Files, places: Iterable[str]) -> list[TextFile]:
    read = map(files.text, Patterns(list(places)).select(files.checked))
    return [file for file in read if isinstance(file, TextFile) and not file.is_binary]


def _is_current(path: str) -> bool:
    """Whether the file describes the present, unlike a changelog, a fixture or vendored code."""
    return is_own_code(_TEMPLATES.sub("/", path)) and not is_history(path)


def _copies_by_pattern(
    files: Files, places: Collection[str], pattern: str, value: str, left_out: Collection[str] = ()
) -> _FoundCopies:
    """Return a `copies` entry for the files among `places` where `pattern` finds `value`.

    A glob such as `**/*.md` is kept if at least half of its files with a match name only `value`.
    Otherwise, the files that agree are listed by path.
    """
    search = re.compile(pattern, re.MULTILINE)
    named = {
        file.path: set(values)
        for file in _texts_in(files, places)
        if (values := search.findall(file.text.replace("\r\n", "\n")))
    }
    wanted = {path for path in named if _is_current(path) and path not in left_out}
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
    return _FoundCopies(copies, wanted.intersection(covered) - agreeing)


def _root_toolchain(reader: Reader) -> _Toolchain | None:
    """The root's toolchain file, if it pins a release or a date."""
    files = reader.files
    stated = next(
        (_read_toolchain(files, name) for name in TOOLCHAIN_FILES if name in files.checked), None
    )
    if stated and stated.file.endswith(".toml") and not reader.toml(stated.file):
        return None
    return stated if stated and _PINNED.fullmatch(stated.channel) else None


def _toolchain_copies(reader: Reader, root: _Toolchain) -> _FoundCopies:
    files, channel = reader.files, root.channel
    kind = channel.partition("-")[0]
    pattern = _RELEASE if kind == channel else rf"{kind}-\d{{4}}-\d\d-\d\d"
    by_key = {
        file.path: copies
        for file in _texts_in(files, _CI)
        if (copies := _copies_by_key(reader, file, pattern, channel)) is not None
    }
    oldest = filter(_MSRV_WORDS.search, files.checked)
    return (
        _toolchain_files(files, root)
        .join(_copies_by_pattern(files, _TOOLCHAIN_PLACES, pattern, channel, {*by_key, *oldest}))
        .join(_FoundCopies([copy for copies in by_key.values() for copy in copies], set()))
        .join(_copies_by_pattern(files, ["**/*.rs"], _SCAFFOLD, channel))
    )


def _read_toolchain(files: Files, path: str) -> _Toolchain:
    file = files.text(path)
    text = file.text if isinstance(file, TextFile) else ""
    if match := _CHANNEL.search(text):
        return _Toolchain(path, match[1], _KEY)
    return _Toolchain(path, text.strip(), _WHOLE_LINE)


def _toolchain_files(files: Files, root: _Toolchain) -> _FoundCopies:
    """Find the other toolchain files, except those on another kind of channel, such as `stable`."""
    found = _FoundCopies([], set())
    for name in TOOLCHAIN_FILES:
        every = files.named(name)
        finder = _KEY if name.endswith(".toml") else _WHOLE_LINE
        alike = {
            each.file: each.channel
            for each in (_read_toolchain(files, path) for path in every)
            if each.finder == finder
            and _PINNED.fullmatch(each.channel)
            and each.channel[0] == root.channel[0]
            and (_is_current(each.file) or _is_fixture_in_step(each, root))
        }
        if alike.keys() - {root.file}:
            others = sorted(set(every) - alike.keys())
            inverse = [f"**/{name}", *(f"!{pattern_for(path)}" for path in others)]
            found.copies.append(
                {"paths": min(inverse, list(map(pattern_for, sorted(alike))), key=len), **finder}
            )
            found.differing.update(path for path in alike if alike[path] != root.channel)
    return found


def _is_fixture_in_step(toolchain: _Toolchain, root: _Toolchain) -> bool:
    """Rustup obeys the file in a test's folder too, and one that equals the root's is a copy."""
    path = toolchain.file
    return toolchain.channel == root.channel and is_fixture(path) and not is_vendored(path)


def _copies_by_key(
    reader: Reader, file: TextFile, pattern: str, channel: str
) -> list[dict[str, object]] | None:
    """Return entries by key for a YAML or JSON file, or None if a plain pattern is enough.

    Keys are needed where a workflow has one job for the pinned toolchain and one for another.
    """
    kind = format_by_name(file.path)
    if kind not in ("yaml", "json") or channel not in file.text or _MSRV_WORDS.search(file.path):
        return None
    read = reader.attempt(lambda: read_nodes(file, kind))
    if read is None:
        return []
    nodes = [node for node in read if node.value]
    named = {node: set(re.findall(pattern, node.value or "")) for node in nodes}
    bare = {n for n in nodes if n.value == channel and _NAMES_RUST.search(str(n.key[-2:]))}
    copies = [n for n in nodes if n in bare or named[n] == {channel}]
    copies = [node for node in copies if not _MSRV_WORDS.search(str(node.key))]
    matches = list(re.finditer(pattern, file.text))
    is_seen = all(any(node.start < m.end() <= node.end for m in matches) for node in copies)
    is_alone = set(re.findall(pattern, file.text)) == {channel} and not _MSRV_WORDS.search(
        file.text
    )
    if is_seen and is_alone:
        return None
    finders = {}
    for node in copies:
        # A list index changes with each new step, so use `*` where it matches nothing else.
        rivals = (
            n for n in nodes if n not in copies and _dotted_key(n, True) == _dotted_key(node, True)
        )
        key = _dotted_key(node, not any(node in bare or named[rival] for rival in rivals))
        finders[key] = {} if node in bare else {"pattern": pattern}
    return [{"paths": [pattern_for(file.path)], "key": k, **how} for k, how in finders.items()]


def _dotted_key(node: ValueNode, any_item: bool) -> str:
    return "".join(_key_parts(node, any_item)).removeprefix(".")


def _key_parts(node: ValueNode, any_item: bool) -> Iterator[str]:
    for part in node.key:
        if isinstance(part, int):
            yield "[*]" if any_item else f"[{part}]"
        else:
            yield f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'


def _msrv_entries(model: Model) -> Iterator[dict[str, object]]:
    """Yield an entry for the copies that spell the MSRV as `1.85.0`, and one for `1.85`."""
    root = model.manifest("")
    if root is None:
        return
    tables = {"workspace.package": root.shared_package, root.package_key: root.package or {}}
    stated = {k: v for k, t in tables.items() if isinstance(v := t.get("rust-version"), str)}
    if not stated:
        return
    table, version = next(iter(stated.items()))
    source = {"file": MANIFEST, "key": f"{table}.rust-version"}
    has_patch = version.count(".") == 2
    if has_patch and (copies := _msrv_copies(model, version, _WITH_PATCH)):
        yield {"name": "minimum Rust", "source": source, "copies": copies}
    number = _WITHOUT_PATCH if has_patch else _OPTIONAL_ZERO_PATCH
    if copies := _msrv_copies(model, version, number):
        minor = source | {"pattern": r"^\d+\.\d+"}
        yield {"name": "minimum Rust release", "source": minor, "copies": copies}


def _msrv_copies(model: Model, version: str, number: str) -> list[dict[str, object]]:
    """A file that names several versions is a table or a history, and is left out."""
    patterns = [phrase.replace("{}", number) for phrase in _MSRV_PHRASES]
    by_pattern: dict[str, list[str]] = {}
    for file in _texts_in(model.files, (*_DOCS, *_CI)):
        own = patterns if file.path.endswith((".yml", ".yaml")) else patterns[:2]
        named = {pattern: re.findall(pattern, file.text.replace("\r\n", "\n")) for pattern in own}
        is_one = len({each for found in named.values() for each in found}) == 1
        if is_one and _is_current(file.path) and _has_root_msrv(model, file.path, version):
            for pattern in filter(named.__getitem__, own):
                by_pattern.setdefault(pattern, []).append(pattern_for(file.path))
    return [{"paths": files, "pattern": pattern} for pattern, files in by_pattern.items()]


def _has_root_msrv(model: Model, path: str, version: str) -> bool:
    """Whether the file belongs to the root, or to a package with the same `rust-version`."""
    folder = next(each for each in paths.ancestors(path) if not each or model.read_manifest(each))
    crate = model.crate(folder)
    return not folder or bool(crate and crate.field("rust-version") == version)


def _shared_pin_copies(files: Files, crates: list[str], version: str) -> _FoundCopies:
    # Crate names hold no regex metacharacters, so they need no escaping.
    names = crates[0] if len(crates) == 1 else f"(?:{'|'.join(crates)})"
    # This matches a manifest's dependency line, also in a Rust string with escaped quotes.
    dependency = rf'(?<![\w-]){names} *= *(?:\{{[^}}\n]*?\b(?:version|tag) *= *)?\\?"[=^~v]?'
    found = _copies_by_pattern(files, _PIN_PLACES, dependency + r"(\d[\w.+-]*)", version)
    interpolated = re.compile(dependency + r"\{([A-Z][A-Z0-9_]*)\}")
    constants = {
        name for file in _texts_in(files, [_SOURCES]) for name in interpolated.findall(file.text)
    }
    for name in sorted(constants):
        found = found.join(
            _copies_by_pattern(files, [_SOURCES], rf'\b{name}: &[^=]*= "(\d[^"]*)"', version)
        )
    return found
