"""Tries an entry on the repository before it is proposed."""

from guards.checks.guard import Outcome
from guards.checks.proposal import Entry
from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model
from guards.config.config import Config
from guards.errors import CannotRun
from guards.repo.tree import Tree


class Trial:
    def __init__(self, tree: Tree, exclusions: str = "") -> None:
        self.model = build_model(tree, _config(exclusions))
        self._outcomes: dict[str, Outcome] = {}

    def outcome(self, entry: Entry) -> Outcome:
        """What the entry's guard would say with this entry alone."""
        text = "\n".join(entry.lines)
        if text not in self._outcomes:
            self._outcomes[text] = GUARDS[entry.guard].check(self.model, _config(text))
        return self._outcomes[text]

    def is_sound(self, entry: Entry) -> bool:
        try:
            return not any(finding.guard == "config" for finding in self.outcome(entry).findings)
        except CannotRun:
            return False


def _config(text: str) -> Config:
    return Config(CONFIG_SHAPE, data=text.encode(errors="replace"))
