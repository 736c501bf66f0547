"""`[[manifest-parity]]`, with an exception for each split that exists today."""

from collections.abc import Iterator

from guards.checks.manifest_parity.check import Requirements, requirements_in
from guards.checks.proposal import Proposal, Trial, allow, without_fixtures
from guards.repo.patterns import Patterns

_CODE = "manifest-parity/range"
_COMMENT = "Manifests agree on ranges and Rust versions, and the docs' snippets follow them."
_REASON = "Required another range when `guards init` ran."


def propose(trial: Trial) -> Iterator[Proposal]:
    if not trial.model.crates:
        return
    patterns = without_fixtures(manifest.folder for manifest in trial.model.manifests)
    proposal = Proposal("manifest-parity", _COMMENT, [{"paths": patterns}])
    splits = {
        finding.subject: {at.path for at in finding.locations}
        for finding in trial.findings(proposal)
        if finding.code == _CODE
    }
    covered = Patterns(patterns).covers
    for required in requirements_in(m for m in trial.model.manifests if covered(m.path)):
        if required.crate in splits:
            splits[required.crate] = min([splits[required.crate], *_ways_out(required)], key=len)
    allows = [
        each for crate in sorted(splits) for each in allow(_CODE, crate, splits[crate], _REASON)
    ]
    yield proposal._replace(allows=allows)


def _ways_out(required: Requirements) -> Iterator[set[str]]:
    """For each range, the manifests to excuse if it stands, since the odd one may be ahead."""
    for standard in required.stated:
        apart = required.apart_from(standard)
        odd = {each.path for declarations in apart.values() for each in declarations}
        rest = required.stated.keys() - apart.keys()
        agree = all(rest.isdisjoint(required.apart_from(each)) for each in rest)
        if odd and agree and odd.isdisjoint(required.paired):
            yield odd
