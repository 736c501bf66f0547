"""`[[api-paths]]`, where the docs name a path of an in-tree crate."""

from collections.abc import Iterator

from guards.checks.api_paths.check import check
from guards.checks.proposal import Proposal, Trial, without_fixtures

_COMMENT = "Paths in docs and templates name something in the in-tree crates."


def propose(trial: Trial) -> Iterator[Proposal]:
    folders = (manifest.folder for manifest in trial.model.manifests)
    # A template is no fixture here: nothing else would notice its old paths.
    patterns = without_fixtures(folder for folder in folders if "template" not in folder.lower())
    proposal = Proposal("api-paths", _COMMENT, [{"paths": patterns}])
    outcome = check(trial.model, trial.config(proposal))
    if outcome.counts.get("paths"):
        yield proposal
