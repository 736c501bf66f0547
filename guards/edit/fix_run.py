"""What every fix is handed."""

from dataclasses import dataclass

from guards.cargo.model import Model
from guards.config.config import Config
from guards.edit.transaction import Transaction
from guards.releases.release_filter import ReleaseFilter
from guards.toolchain.runner import CargoRunner


@dataclass(frozen=True)
class FixRun:
    config: Config
    transaction: Transaction
    cargo: CargoRunner
    releases: ReleaseFilter
    # A dry run stages what needs no cargo, and says what the rest would be.
    dry_run: bool = False
    # Whether a fix may delete what nothing uses.
    prune: bool = False
    # Whether the edits outside locks are ours, and so yield to a new error; or the user's.
    chooses_edits: bool = False

    @property
    def model(self) -> Model:
        return self.transaction.model
