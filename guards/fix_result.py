"""What a fix returns: notes on what it did or left undone, and the changes that it made."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from guards.cargo.lock_diff import Change, LockDiff
from guards.errors import Unreadable
from guards.words import some_of

# A preview does everything except write. A dry run does not run cargo either.
Mode = Literal["write", "preview", "dry-run"]
# Why something was left undone. These names appear in the JSON report, so never rename one.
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
    """One message from a fix: a step that is `done`, a `remark`, a `warning` or a `LeftKind`.

    A `LeftKind` means that work was left undone, and makes the exit status 1. A `warning` also
    needs a person's attention, but does not change the status.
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
        """Turns a note on work left undone into a remark, so that it does not fail the run."""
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
    # For a cleared advisory, how many other locks are still affected.
    remaining: int


class FixReport(NamedTuple):
    """The result of a fix. `files` and `diff` hold what was written, or would be."""

    notes: list[Note]
    files: Mapping[str, FileChange]
    diff: LockDiff
    # The pins that a dry run would move.
    planned: list[Change]
    # None if there is no advisory database.
    advisories: list[AdvisoryChange] | None
    mode: Mode
    # Whether the result was built or a note says that it was not, so no reminder is needed.
    tells_of_builds: bool = False
    # Whether the notes already say what matters, so the lock changes can be abridged.
    is_brief: bool = False

    @property
    def warnings(self) -> list[Note]:
        return list(dict.fromkeys(note for note in self.notes if note.kind == "warning"))

    def messages(self, kind: Literal["done", "remark"]) -> list[str]:
        return list(dict.fromkeys(note.message for note in self.notes if note.kind == kind))
