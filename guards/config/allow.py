"""`[[allow]]`: the one way to make an exception."""

from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase

from guards.config.shape import Choice, Day, Key, ListOf, PatternList, Section, Table, Text


def allow_shape(codes: Iterable[str]) -> ListOf:
    names = sorted({name for code in codes for name in (code, code.partition("/")[0])})
    keys = {
        "code": Key(Choice(*names), "a code, or a guard's name", required=True),
        "paths": Key(PatternList(), "drops the locations in these files"),
        "subject": Key(Text(), "the finding's subject; `*` matches any text"),
        "reason": Key(Text(), "why the exception is right", required=True),
        "expires": Key(Day(), "the last day on which the exception holds"),
    }
    return ListOf(Table(keys))


class Allow:
    def __init__(self, section: Section, today: date) -> None:
        self.section = section
        self.code: str = section["code"]
        self.guard = self.code.partition("/")[0]
        self.is_expired = section["expires"] is not None and section["expires"] < today
        self._covered: dict[str, bool] = {}

    def concerns(self, code: str, subject: str) -> bool:
        if self.is_expired or self.code not in (code, code.partition("/")[0]):
            return False
        wanted = self.section["subject"]
        return wanted in (None, subject) or fnmatchcase(subject, wanted)

    def covers(self, path: str) -> bool:
        if path not in self._covered:
            patterns = self.section["paths"]
            self._covered[path] = patterns is None or patterns.covers(path)
        return self._covered[path]
