"""The features' side of `shared-pins`: who turns on one that is forbidden."""

from collections.abc import Collection, Iterator

from guards.cargo.crate import Crate, Dependency
from guards.cargo.features import activate, split_feature
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.finding import Finding, Location
from guards.words import some_of


def feature_findings(
    model: Model, crate: str, in_effect: Pin, forbidden: Collection[str]
) -> Iterator[Finding]:
    turned_on: set[str] = set()
    places = set()

    def note(feature: str, in_tree: Crate | None, place: Location) -> None:
        implied = activate(in_tree, frozenset([feature])).features if in_tree else {feature}
        for name in sorted(set(forbidden).intersection(implied)):
            turned_on.add(name)
            places.add(place._replace(found=name if name == feature else f"{name}, by {feature}"))

    def source_of(pin: Pin) -> Crate | None:
        """The crate's own manifest, where it is in the tree."""
        return next((model.crate(p.folder) for p in (pin, in_effect) if p.form == "path"), None)

    for declaration in model.pinning(crate):
        for feature in declaration.features:
            note(feature, source_of(declaration.pin or in_effect), declaration.location())
    for user in model.crates:
        for dependency in (d for d in user.dependencies if d.crate == crate):
            for feature, place in _requests(user, dependency):
                note(feature, source_of(dependency.pin), place)
    if places:
        names = some_of(f"`{name}`" for name in sorted(turned_on))
        yield Finding(
            "shared-pins/feature",
            crate,
            f"{crate} is used with the forbidden feature{'s' * (len(turned_on) > 1)} {names}",
            "take it out, or set `default-features = false` where the defaults bring it in",
            tuple(places),
        )


def _requests(user: Crate, dependency: Dependency) -> Iterator[tuple[str, Location]]:
    """The features that a dependent asks for, beyond those listed where the pin is written."""
    declared, written = dependency.declared, dependency.written
    if declared is not written:
        yield from ((feature, declared.location()) for feature in declared.features)
    if dependency.default_features:
        yield "default", (declared if written.default_features is False else written).location()
    document = user.manifest.document
    for name, values in user.manifest.features.items():
        for index, value in enumerate(values):
            key, feature = split_feature(value)
            if key == dependency.key:
                yield feature, document.location(("features", name, index))
