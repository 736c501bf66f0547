"""What every fix is handed."""

from dataclasses import dataclass

from guards.cargo.model import Model
from guards.config.config import Config
from guards.edit.transaction import Transaction
from guards.toolchain.runner import CargoRunner


@dataclass(frozen=True)
class FixRun:
    config: Config
    transaction: Transaction
    cargo: CargoRunner
    # A dry run stages what needs no cargo, and says what the rest would be.
    dry_run: bool = False
    # Whether a fix may delete what nothing uses.
    prune: bool = False

    @property
    def model(self) -> Model:
        return self.transaction.model
