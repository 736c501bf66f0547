"""What a fix returns: a list of notes, each worded where it arises."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from guards.cargo.lock_diff import Change, LockDiff
from guards.errors import Unreadable
from guards.words import some_of

# A preview does all but write. A dry run does not ask cargo either.
Mode = Literal["write", "preview", "dry-run"]
# The JSON report has these, so none is ever renamed.
LeftKind = Literal[
    "allowed-not-bumped",
    "behind-symlink",
    "blocked",
    "breaks-build",
    "cannot-read",
    "changed-meanwhile",
    "conflict-stays",
    "edits-undo-each-other",
    "no-index",
    "no-lock-to-bump",
    "no-rest",
    "no-row-written",
    "no-source",
    "not-accepted",
    "not-verified",
    "old-copy-stays",
    "refused",
    "sparse-checkout",
    "still-affected",
    "still-found",
    "unresolved",
    "unsafe-edit",
    "would-add-error",
]


class Note(NamedTuple):
    """A step that is `done`, a `remark`, or something that is left, which makes the status 1.

    A `warning` needs a person too, but leaves the status as it is.
    """

    kind: Literal["done", "remark", "warning"] | LeftKind
    message: str
    paths: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    help: str = ""
    # The crates that are blocked, or the guard or command that has edited files.
    subjects: tuple[str, ...] = ()

    @property
    def is_left(self) -> bool:
        return self.kind not in ("done", "remark", "warning")

    def as_warning(self) -> "Note":
        """For something that is left, but is no reason to fail."""
        parts = f"warning: {self.message}", *self.details, self.help
        return Note("remark", "; ".join(filter(None, parts)), self.paths)


def left_in(notes: Iterable[Note]) -> list[Note]:
    return list(dict.fromkeys(note for note in notes if note.is_left))


def cannot_read(error: Unreadable) -> Note:
    message = f"cannot read {error.path}:{error.line}: {error.cause}"
    return Note("cannot-read", message, (error.path,), help="correct it, or exclude it")


def sparse_checkout(absent: Sequence[str]) -> Note:
    message = f"the sparse checkout lacks {some_of(absent, 1)}"
    advice = "run `git sparse-checkout disable` first"
    return Note("sparse-checkout", message, tuple(absent), help=advice)


def behind_symlink(path: str) -> Note:
    return Note("behind-symlink", f"{path} is left alone: it is behind a symlink", (path,))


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

    notes: list[Note]
    files: Mapping[str, FileChange]
    diff: LockDiff
    # The pins that a dry run would move.
    planned: list[Change]
    # None where there is no database.
    advisories: list[AdvisoryChange] | None
    mode: Mode
    # Whether the result was built, or else a note says that it was not.
    tells_of_builds: bool = False
    # Whether the notes tell what matters, so that the changes to the locks can be brief.
    is_brief: bool = False

    @property
    def warnings(self) -> list[Note]:
        return list(dict.fromkeys(note for note in self.notes if note.kind == "warning"))

    def messages(self, kind: Literal["done", "remark"]) -> list[str]:
        return list(dict.fromkeys(note.message for note in self.notes if note.kind == kind))
