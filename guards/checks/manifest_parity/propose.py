"""`[[manifest-parity]]`, with an exception for each split that exists today."""

from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial, allow, without_fixtures

_COMMENT = "Manifests agree on ranges and Rust versions, and the docs' snippets follow them."
_REASON = "Required another range when `guards init` ran."


def propose(trial: Trial) -> Iterator[Proposal]:
    if not trial.model.crates:
        return
    patterns = without_fixtures(manifest.folder for manifest in trial.model.manifests)
    proposal = Proposal("manifest-parity", _COMMENT, [{"paths": patterns}])
    allows = [
        entry
        for finding in sorted(trial.findings(proposal), key=lambda finding: finding.subject)
        if finding.code == "manifest-parity/range"
        for entry in allow(
            finding.code, finding.subject, {at.path for at in finding.locations}, _REASON
        )
    ]
    yield proposal._replace(allows=allows)
