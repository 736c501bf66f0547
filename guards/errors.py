"""The errors that end a run (`CannotRun`) or become a finding (`Unreadable`)."""

from collections.abc import Callable
from typing import TypeVar

Parsed = TypeVar("Parsed")


class CannotRun(Exception):
    """The command cannot go on: bad usage, a bad config or a missing program. Exit status 2."""


class Unreadable(Exception):
    """One file cannot be understood. It becomes a finding, and the run goes on."""

    def __init__(self, path: str, cause: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"{path}:{line}:{column}: {cause}")
        self.path = path
        self.cause = cause
        self.line = line
        self.column = column


class InConflict(Unreadable):
    """A merge has left its markers in the file."""


class LostObject(Unreadable):
    """Git lists the file but does not have its content, as in a partial clone."""

    help = "`git fetch --refetch --no-filter` gets what a partial clone left out"

    def __str__(self) -> str:
        return f"{super().__str__()}\n  help: {self.help}"


def attempt(read: Callable[[], Parsed]) -> Parsed | Unreadable:
    """Calls `read`, and returns an `Unreadable` error instead of raising it."""
    try:
        return read()
    except Unreadable as error:
        return error
