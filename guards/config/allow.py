"""`[[allow]]`: an exception, for any guard."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from guards.config.section import Section, optional, required
from guards.config.shape import Choice, Day, PatternList, Schema, Shape, Text
from guards.finding import Finding
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath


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
    """One of the codes, or a guard's name. Listing them all would load every guard."""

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


def excuse(
    findings: Iterable[Finding], allows: list[Allow]
) -> Iterator[tuple[Finding | None, set[Allow]]]:
    """What is left of each finding, and the exceptions that took the rest."""
    for finding in findings:
        concerned = [allow for allow in allows if allow.concerns(finding.code, finding.subject)]
        if not concerned:
            yield finding, set()
            continue
        places = finding.locations
        used = {allow for allow in concerned if any(allow.covers(at.path) for at in places)}
        left = tuple(at for at in places if not any(allow.covers(at.path) for allow in used))
        yield finding._replace(locations=left) if left else None, used
