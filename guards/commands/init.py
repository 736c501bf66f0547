"""A first `guards.toml`, worked out from what the repository holds."""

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
    exclusions = list(propose_exclusions(_Trial(tree).model))
    trial = _Trial(tree, "".join(proposal.toml for proposal in exclusions))
    proposed = (p for guard in GUARDS.values() if guard.propose for p in guard.propose(trial))
    kept = [*exclusions, *(p for p in proposed if not p.is_active or trial.is_sound(p))]
    return "\n".join([_HEADER, *(proposal.text for proposal in kept)]).encode(errors="replace")


class _Trial:
    def __init__(self, tree: Tree, exclusions: str = "") -> None:
        self.model = build_model(tree, _config(exclusions))
        self._findings: dict[str, list[Finding]] = {}

    def findings(self, proposal: Proposal) -> list[Finding]:
        text = proposal.toml
        if text not in self._findings:
            self._findings[text] = GUARDS[proposal.key].check(self.model, _config(text)).findings
        return self._findings[text]

    def is_sound(self, proposal: Proposal) -> bool:
        try:
            return not any(finding.guard == "config" for finding in self.findings(proposal))
        except CannotRun:
            return False


def _config(text: str) -> Config:
    return Config(CONFIG_SHAPE, data=text.encode(errors="replace"))
