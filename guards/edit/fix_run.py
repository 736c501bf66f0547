"""The context that every fix receives."""

from dataclasses import dataclass, field

from guards.cargo.lock import Lock
from guards.cargo.model import Model
from guards.config.config import Config
from guards.edit.transaction import Transaction
from guards.fix_result import Mode
from guards.releases.release_filter import ReleaseFilter
from guards.toolchain.builder import Builder
from guards.toolchain.runner import CargoRunner


@dataclass(frozen=True)
class FixRun:
    config: Config
    transaction: Transaction
    cargo: CargoRunner
    releases: ReleaseFilter
    mode: Mode = "write"
    # Whether a fix may delete what nothing uses.
    prune: bool = False
    # Whether guards, not the user, chose the edits outside the locks. If so, an edit that adds an
    # error or breaks the build is left out.
    chooses_edits: bool = False
    # None if the result is not to be built.
    builder: Builder | None = None
    # By path, the locks as a dry run expects them to become.
    planned: dict[str, Lock] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return self.transaction.model

    @property
    def dry_run(self) -> bool:
        """A dry run stages what needs no cargo, and says what the rest would be."""
        return self.mode == "dry-run"

    def did(self, verb: str, past: str) -> str:
        """`rewrote` in a run that writes, and else `would rewrite`."""
        return past if self.mode == "write" else f"would {verb}"
