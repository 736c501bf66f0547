"""A first `guards.toml`, worked out from what the repository holds."""

from functools import cached_property

from guards.checks.proposal import Proposal
from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model
from guards.commands.init_exclusions import propose_exclusions
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding
from guards.repo.tree import Tree

_HEADER = """\
# Written by `guards init` from what the repository held. Change it freely.
# `guards explain GUARD` lists a guard's keys.
"""


def propose_config(tree: Tree) -> bytes:
    """An entry that would give a `config/*` finding is never written."""
    trial = _Trial(tree, list(propose_exclusions(_Trial(tree, []).model)))
    for guard in GUARDS.values():
        for proposal in guard.propose(trial) if guard.propose else ():
            if not proposal.is_active or trial.is_sound(proposal):
                trial.kept.append(proposal)
    return "\n".join([_HEADER, *(proposal.text for proposal in trial.kept)]).encode(
        errors="replace"
    )


class _Trial:
    def __init__(self, tree: Tree, kept: list[Proposal]) -> None:
        self.kept = kept
        self.model = build_model(tree, self.config())
        self._findings: dict[tuple[str, str], list[Finding]] = {}

    def config(self, proposal: Proposal | None = None) -> Config:
        others = [p for p in self.kept if p.is_active and not (proposal and p.key == proposal.key)]
        text = "".join(each.toml for each in (*others, proposal) if each)
        return Config(CONFIG_SHAPE, data=text.encode(errors="replace"))

    def findings(self, proposal: Proposal) -> list[Finding]:
        key = proposal.key, proposal.toml
        if key not in self._findings:
            outcome = GUARDS[proposal.key].check(self.model, self.config(proposal))
            self._findings[key] = outcome.findings
        return self._findings[key]

    @cached_property
    def stale_locks(self) -> set[str]:
        findings = self.findings(Proposal("lock-health", "", None))
        return {at.path for f in findings if f.code == "lock-health/stale" for at in f.locations}

    def is_sound(self, proposal: Proposal) -> bool:
        try:
            return not any(finding.guard == "config" for finding in self.findings(proposal))
        except CannotRun:
            return False
