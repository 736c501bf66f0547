"""What a fix returns: what it did, and what it left and why. Only `report` puts it in words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from guards.cargo.lock_diff import LockDiff

# A preview does all but write. A dry run does not ask cargo either.
Mode = Literal["write", "preview", "dry-run"]


class Done:
    """A step that was made or, in a dry run, would be."""


class Note:
    """Something that is worth knowing, and is no failure."""


class Left:
    """Something that was not done. It makes the exit status 1."""


@dataclass
class FixResult:
    done: list[Done] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)

    def add(self, *items: Done | Note | Left | FixResult) -> FixResult:
        for item in items:
            if isinstance(item, FixResult):
                self.add(*item.done, *item.notes, *item.left)
            elif isinstance(item, Done):
                self.done.append(item)
            elif isinstance(item, Note):
                self.notes.append(item)
            elif item not in self.left:
                self.left.append(item)
        return self


class FileChange(NamedTuple):
    # None for a new file.
    before: bytes | None
    after: bytes


class AdvisoryChange(NamedTuple):
    is_gained: bool
    id: str
    crate: str
    kind: str
    title: str
    locks: tuple[str, ...]
    # For one that is cleared, how many other locks still have it.
    remaining: int


class FixReport(NamedTuple):
    """A whole run. `files` and `diff` are what was really written, or would be."""

    result: FixResult
    files: Mapping[str, FileChange]
    diff: LockDiff
    # None where there is no database.
    advisories: list[AdvisoryChange] | None
    cargo_calls: int
    mode: Mode
