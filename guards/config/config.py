"""A whole `guards.toml`, with the `[[allow]]` entries that make exceptions for any guard."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from guards.config import CONFIG_NAME
from guards.config.section import Entry, Key, Section, Table, optional, required
from guards.config.shape import (
    Choice,
    Day,
    Invalid,
    ListOf,
    MapOf,
    PatternList,
    Schema,
    Shape,
    Text,
    WholeNumber,
)
from guards.errors import CannotRun, Unreadable
from guards.finding import Finding
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath


def _rust_version(text: str) -> str:
    if not re.fullmatch(r"\d{1,9}\.\d{1,9}(\.\d{1,9})?", text):
        raise ValueError(f"`{text[:80]}` is not a Rust version such as 1.82")
    return text


class Allow(Section):
    table = "allow"

    code = required(Text(), "a code, or a guard's name")
    paths = optional(PatternList(), "drops the locations in these files")
    subject = optional(Text(), "the finding's subject; `*` matches any text")
    reason = required(Text(), "why the exception is right")
    expires = optional(Day(), "the last day on which the exception holds")

    @property
    def guard(self) -> str:
        return self.code.partition("/")[0]

    @cached_property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires < date.today()

    def concerns(self, code: str, subject: str) -> bool:
        """Whether the exception is unexpired and matches the code and subject."""
        if self.is_expired or self.code not in (code, code.partition("/")[0]):
            return False
        return self.subject is None or self.subject == subject or fnmatchcase(subject, self.subject)

    @cached_property
    def _covered(self) -> dict[str, bool]:
        return {}

    def covers(self, path: str) -> bool:
        if path not in self._covered:
            self._covered[path] = self.paths is None or self.paths.covers(path)
        return self._covered[path]


class CodeName(Shape[str]):
    """A finding code or a guard's name.

    Listing the codes imports every guard, so that is done only for an error or the schema.
    """

    def __init__(self, codes: Collection[str], guards: Collection[str]) -> None:
        self._codes = codes
        self._guards = guards

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> str:
        is_known = isinstance(value, str) and (value in self._guards or value in self._codes)
        return str(value) if is_known else self._choice().read(value, document, at)

    def schema(self) -> Schema:
        return self._choice().schema()

    def _choice(self) -> Choice:
        names = {name for code in self._codes for name in (code, code.partition("/")[0])}
        return Choice(*sorted(names))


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
        # Set when there is no config file. A check then uses an advisory database if one is on the
        # machine.
        self.audits_by_default = False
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
        """The sections of a kind: any number for `[[table]]`, at most one for `[table]`."""
        value = self.top.values.get(kind.table)
        return value if isinstance(value, list) else [value] if value else []

    def is_allowed(self, code: str, subject: str, path: str) -> bool:
        return any(allow.concerns(code, subject) and allow.covers(path) for allow in self.allows)

    def not_allowed(self, findings: Iterable[Finding]) -> list[Finding]:
        return [left for left, _ in excuse(findings, self.allows) if left]


def excuse(
    findings: Iterable[Finding], allows: list[Allow]
) -> Iterator[tuple[Finding | None, set[Allow]]]:
    """Applies the exceptions. Yields what is left of each finding, and the exceptions used."""
    for finding in findings:
        concerned = [allow for allow in allows if allow.concerns(finding.code, finding.subject)]
        if not concerned:
            yield finding, set()
            continue
        places = finding.locations
        used = {allow for allow in concerned if any(allow.covers(at.path) for at in places)}
        left = tuple(at for at in places if not any(allow.covers(at.path) for allow in used))
        yield finding._replace(locations=left) if left else None, used
