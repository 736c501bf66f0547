"""`[[published-crates]]`: the in-tree crates that are consumed from a registry."""

from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.checks.proposal import Proposal, Trial
from guards.policy.pin_groups import pin_groups
from guards.policy.published import publishable_crates, published_crates
from guards.repo import paths


def propose(trial: Trial) -> Iterator[Proposal]:
    found = dict(published_crates(trial.model))
    for crate in (crate for crate, is_usual in found.items() if is_usual):
        comment = "Developed here, but consumed as its release, which must be the in-tree version."
        yield Proposal("published-crates", comment, [_entry(crate)])
    if mixed := [crate for crate, is_usual in found.items() if not is_usual]:
        comment = (
            "Mostly taken from the tree, but also as a release. If all should take the release:"
        )
        yield Proposal("published-crates", comment, [*map(_entry, mixed[:2])], is_active=False)
    if needed := [crate for crate in _needed_by_shared_crates(trial) if crate not in found]:
        comment = (
            "Shared crates and other code both use these. Once `guards repin` moves the shared "
            "ones to a release, that may bring a second copy. To have all take the release then:"
        )
        yield Proposal("published-crates", comment, [*map(_entry, needed)], is_active=False)


def _needed_by_shared_crates(trial: Trial) -> list[Crate]:
    """The path dependencies of each in-tree group that some lock already takes from outside."""
    model = trial.model
    groups = pin_groups(model, trial.config())
    leaving = {
        folder
        for group in groups
        if any(map(model.is_locked_from_outside, group.crates))
        for declaration in group.dependencies.values()
        if declaration.pin and (folder := declaration.pin.folder)
    }
    by_shared: set[str] = set()
    by_others: set[str] = set()
    for crate in model.crates:
        pins = (d.pin for d in crate.dependencies if d.kind != "dev" and d.pin.form == "path")
        (by_shared if crate.folder in leaving else by_others).update(pin.folder for pin in pins)
    grouped = {name for group in groups for name in group.crates}
    both = by_shared & by_others
    return [c for c in publishable_crates(model) if c.folder in both and c.name not in grouped]


def _entry(crate: Crate) -> dict[str, str]:
    return {"path": paths.shown(crate.folder)}
