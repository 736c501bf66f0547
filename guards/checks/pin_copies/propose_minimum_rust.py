"""For `init`: the places in docs and CI that repeat the root's `rust-version`."""

import re
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.pin_copies.propose_mentions import CI, DOCS, is_current, texts_in
from guards.checks.proposal import pattern_for
from guards.repo import paths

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
