"""`[[published-crates]]`: the in-tree crates that are consumed from a registry."""

from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.checks.proposal import Proposal, Trial
from guards.policy.published import published_crates
from guards.repo import paths


def propose(trial: Trial) -> Iterator[Proposal]:
    found = list(published_crates(trial.model))
    for crate in (crate for crate, is_usual in found if is_usual):
        comment = "Developed here, but consumed as its release, which must be the in-tree version."
        yield Proposal("published-crates", comment, [_entry(crate)])
    if mixed := [crate for crate, is_usual in found if not is_usual]:
        comment = (
            "Mostly taken from the tree, but also as a release. If all should take the release:"
        )
        yield Proposal("published-crates", comment, [*map(_entry, mixed[:2])], is_active=False)


def _entry(crate: Crate) -> dict[str, str]:
    return {"path": paths.shown(crate.folder)}
