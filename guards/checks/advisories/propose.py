"""`[advisories]`, where the machine has a database."""

from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial
from guards.releases.advisories import find_database


def propose(trial: Trial) -> Iterator[Proposal]:
    if trial.model.live_locks and find_database():
        comment = "Audits every lock. `guards fetch` updates the database; CI must run it first."
        yield Proposal("advisories", comment, {})
