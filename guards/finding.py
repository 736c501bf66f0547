"""What a check returns: findings, their locations, and the edits that fix them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from guards.words import count

Severity = Literal["error", "warning"]


class Edit(NamedTuple):
    """Put `text` in place of the characters `start:end` of a file's decoded text."""

    start: int
    end: int
    text: str


class Location(NamedTuple):
    """A place that is wrong. `--fix` applies its `edits`, all of them or none."""

    path: str
    line: int = 1
    column: int = 1
    found: str = ""
    edits: tuple[Edit, ...] = ()


class Expected(NamedTuple):
    """The value that the wrong locations should have, why, and how many others have it."""

    value: str
    reason: str
    holders: int = 0


class Finding(NamedTuple):
    code: str
    subject: str
    message: str
    help: str
    locations: tuple[Location, ...]
    fixable: bool = False
    severity: Severity = "error"
    expected: Expected | None = None
    # Lines shown as they are, under the message.
    notes: tuple[str, ...] = ()
    # What this has in common with other findings of its code, as a message that is true of them
    # all. The text and Markdown reports show those that share a cause as one entry.
    cause: str = ""
    # For a finding on a locked crate, the compatible range or the version that it is about.
    release: str = ""
    # Whether this finding is an error although its code is normally a warning.
    is_denied: bool = False

    @property
    def guard(self) -> str:
        return self.code.partition("/")[0]


class Code(NamedTuple):
    """One kind of finding, with what `guards explain` says of it."""

    name: str
    meaning: str
    example: str
    fix: str
    severity: Severity = "error"


class Undecided(NamedTuple):
    """Something that a guard saw but could not judge. It never fails a run."""

    path: str
    line: int
    reason: str


class Report(NamedTuple):
    """The result of a run: sorted findings, and how much each guard looked at."""

    findings: list[Finding]
    counts: dict[str, dict[str, int]]
    undecided: Mapping[str, list[Undecided]] = {}

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


class Baseline(NamedTuple):
    revision: str
    # The merge base. None before the first commit.
    commit: str | None
    # How many wrong locations the merge base already had. The report leaves them out.
    known: int

    def __str__(self) -> str:
        at = f" ({self.commit[:10]})" if self.commit else ""
        left_out = f"; {count(self.known, 'older place')} left out" if self.known else ""
        return f"only what is new since {self.revision}{at}{left_out}"
