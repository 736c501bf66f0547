"""Where a name stands."""

from typing import NamedTuple

from guards.finding import Location
from guards.repo.text import TextFile


class Place(NamedTuple):
    """Its line is worked out only if it is reported."""

    # Text for a folder, and for a list that no one file holds.
    file: TextFile | str
    offset: int = 0

    def location(self, found: str = "") -> Location:
        if isinstance(self.file, str):
            return Location(self.file, found=found)
        return self.file.location(self.offset, found)

    def __str__(self) -> str:
        at = self.location()
        return f"{at.path}:{at.line}" if self.offset else at.path


class Part(NamedTuple):
    """The names of one file, or of one match of `within`."""

    start: Place
    names: list[tuple[str, Place]]
