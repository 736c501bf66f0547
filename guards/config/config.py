"""A whole `guards.toml`."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from guards.config import CONFIG_NAME
from guards.config.allow import Allow, CodeName, excuse
from guards.config.section import Entry, Key, Section, Table, optional, required
from guards.config.shape import Invalid, ListOf, MapOf, PatternList, Text, WholeNumber
from guards.errors import CannotRun, Unreadable
from guards.finding import Finding
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile


def _rust_version(text: str) -> str:
    if not re.fullmatch(r"\d{1,9}\.\d{1,9}(\.\d{1,9})?", text):
        raise ValueError(f"`{text[:80]}` is not a Rust version such as 1.82")
    return text


class Releases(Section):
    min_age_days = optional(WholeNumber(), "how old a release must be for a fix to bring it in")
    rust_version = optional(
        Text(_rust_version), "the oldest Rust to build with, where a workspace states none"
    )
    hold = Key(MapOf(Text()), "crates, or patterns, that `upgrade` passes over, and why", {})


class Build(Section):
    command = Key(
        ListOf(Text(), may_be_empty=False),
        "what must pass in each workspace",
        ["cargo", "check", "--workspace", "--all-targets", "--locked"],
    )
    paths = Key(PatternList(), "the workspaces that can be built", ["**"])


class Top(Section):
    exclude = Key(PatternList(may_be_empty=True), "files that no guard checks", [])
    releases = Key(Table(Releases), "which releases a fix may choose", {})
    build = Key(Table(Build), "how a fix verifies its result", {})


def config_shape(guards: Mapping[str, Key[Any]], codes: Collection[str]) -> Table[Top]:
    class KnownAllow(Allow):
        code = required(CodeName(codes, guards), "a code, or a guard's name")

    class Whole(Top):
        allow = Key(ListOf(Table(KnownAllow)), "exceptions, for any guard", [])

    return Table(Whole, guards)


class Config:
    def __init__(self, shape: Table[Top], path: str = CONFIG_NAME, data: bytes = b"") -> None:
        self.path = path
        # With no config file, a check uses an advisory database that is on the machine.
        self.audits_unasked = False
        try:
            document = TomlFile(TextFile(path, data))
            try:
                self.top = shape.read(document.data, document, ())
            except Invalid as error:
                raise document.unreadable(error.at, str(error)) from None
        except Unreadable as error:
            raise CannotRun(str(error)) from None
        self.exclude = self.top.exclude
        self.allows = self.entries(Allow)

    def has(self, guard: str) -> bool:
        return bool(self.top.values.get(guard))

    def entries(self, kind: type[Entry]) -> list[Entry]:
        """Any number for `[[table]]`, at most one for `[table]`."""
        value = self.top.values.get(kind.table)
        return value if isinstance(value, list) else [value] if value else []

    def is_allowed(self, code: str, subject: str, path: str) -> bool:
        return any(allow.concerns(code, subject) and allow.covers(path) for allow in self.allows)

    def not_allowed(self, findings: Iterable[Finding]) -> list[Finding]:
        return [left for left, _ in excuse(findings, self.allows) if left]
