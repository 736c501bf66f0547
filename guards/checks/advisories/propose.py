"""`[advisories]`, where the machine has a database."""

from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial, allow
from guards.policy.folders import is_fixture
from guards.releases.advisories import HARMFUL, find_clones
from guards.repo import paths


def propose(trial: Trial) -> Iterator[Proposal]:
    if trial.model.live_locks and find_clones():
        comment = "Audits every lock. `guards fetch` updates the database; CI must run it first."
        proposal = Proposal("advisories", comment, {})
        in_fixtures: dict[str, set[str]] = {}
        for finding in trial.findings(proposal):
            if finding.code.removeprefix("advisories/") in HARMFUL:
                locks = (at.path for at in finding.locations if is_fixture(paths.parent(at.path)))
                in_fixtures.setdefault(finding.code, set()).update(locks)
        reason = "Test input that had an advisory when `guards init` ran."
        allows = [a for code, locks in in_fixtures.items() for a in allow(code, "", locks, reason)]
        yield proposal._replace(allows=allows)
