"""A whole `guards.toml`."""

from collections.abc import Iterable, Mapping
from datetime import date

from guards.config import CONFIG_NAME
from guards.config.allow import Allow, allow_shape
from guards.config.shape import Invalid, Key, PatternList, Section, Table
from guards.errors import CannotRun, Unreadable
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile


def config_shape(guards: Mapping[str, Key], codes: Iterable[str]) -> Table:
    return Table(
        {
            "exclude": Key(PatternList(may_be_empty=True), "files that no guard checks", []),
            **guards,
            "allow": Key(allow_shape(codes), "exceptions, for any guard", []),
        }
    )


class Config:
    def __init__(self, shape: Table, path: str = CONFIG_NAME, data: bytes = b"") -> None:
        self.path = path
        try:
            document = TomlFile(TextFile(path, data))
            try:
                self.top: Section = shape.read(document.data, document, ())
            except Invalid as error:
                raise document.unreadable(error.at, str(error)) from None
        except Unreadable as fault:
            raise CannotRun(str(fault)) from None
        self.exclude: Patterns = self.top["exclude"]
        self.allows = [Allow(section, date.today()) for section in self.top["allow"]]

    def entries(self, guard: str) -> list[Section]:
        """A guard's tables: any number for `[[guard]]`, at most one for `[guard]`."""
        value = self.top[guard]
        return value if isinstance(value, list) else [value] if value else []

    def is_allowed(self, code: str, subject: str, path: str) -> bool:
        return any(allow.concerns(code, subject) and allow.covers(path) for allow in self.allows)
