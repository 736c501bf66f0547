"""The toolchain file that rustup obeys in a folder, and the Rust version that it stands for."""

import re
from contextlib import suppress
from datetime import date
from functools import cache

from guards.repo import paths
from guards.repo.files import Files
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

# Rustup takes the first where a folder has both.
TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")
RUST_VERSION = re.compile(r"\d+\.\d+(?:\.\d+)?")
_DATED = re.compile(r"(stable|beta|nightly)-(\d{4}-\d\d-\d\d)")
# Since Rust 1.5, a release has come out every six weeks.
_RUST_1_5, _DAYS_PER_RELEASE = date(2015, 12, 10), 42


@cache
def rust_numbers(rust_version: str) -> tuple[int, ...]:
    """The version as three numbers, for comparing. An empty string sorts lowest."""
    return (*map(int, re.findall(r"\d{1,9}", rust_version)), 0, 0, 0)[:3]


def toolchain_file(files: Files, manifest: str) -> str | None:
    folders = paths.ancestors(manifest)
    candidates = (paths.child(folder, name) for folder in folders for name in TOOLCHAIN_FILES)
    return next(filter(files.text, candidates), None)


def channel_in(files: Files, path: str) -> str:
    document, file = files.toml(path), files.text(path)
    if isinstance(document, TomlFile):
        table = document.data.get("toolchain")
        return str(table.get("channel", "")) if isinstance(table, dict) else ""
    # The older form of the file is the channel alone.
    return file.text.strip() if isinstance(file, TextFile) else ""


def version_of(channel: str, days_early: int = 0) -> str:
    """The Rust version of a channel, or "" for one that moves, such as `stable`.

    Nightly takes its next number a few days before a release, which `days_early` allows for.
    """
    if numbered := RUST_VERSION.match(channel):
        # Rustup reads `1.82` as the latest 1.82.x, but a crate's MSRV rarely names a patch release.
        return numbered[0]
    with suppress(ValueError):
        if dated := _DATED.match(channel):
            days = (date.fromisoformat(dated[2]) - _RUST_1_5).days + days_early
            ahead = ("stable", "beta", "nightly").index(dated[1])
            return f"1.{5 + days // _DAYS_PER_RELEASE + ahead}"
    return ""
