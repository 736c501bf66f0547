"""Feature resolution: which features and dependencies a set of features turns on."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from guards.cargo.crate import Crate, Dependency


class Activation:
    """A crate's enabled features and dependencies. It hashes by identity, which is cheap."""

    def __init__(
        self, features: frozenset[str], dependencies: tuple[tuple[Dependency, frozenset[str]], ...]
    ) -> None:
        self.features = features
        # Each dependency that a lock then holds, with the features that are asked of it.
        self.dependencies = dependencies


def split_feature(value: str) -> tuple[str, str]:
    """Splits `dep/feature` or `dep?/feature` in two. Any other value gives `("", "")`."""
    key, slash, feature = value.partition("/")
    return (key.removesuffix("?"), feature) if slash else ("", "")


@cache
def activate(crate: Crate, features: frozenset[str]) -> Activation:
    """Turns on features of a crate that is not a member, so its dev-dependencies are ignored."""
    on, asked = _follow(crate, features)
    wanted = (
        dependency
        for dependency in crate.dependencies
        if dependency.kind != "dev" and (not dependency.optional or dependency.key in asked)
    )
    return Activation(on, _with_features(wanted, asked))


def activate_member(crate: Crate) -> Activation:
    """Turns on all of a member's features, as cargo does when it resolves a lock."""
    on, asked = _follow(crate, crate.manifest.features)
    return Activation(on, _with_features(crate.dependencies, asked))


def _follow(crate: Crate, features: Iterable[str]) -> tuple[frozenset[str], dict[str, set[str]]]:
    optional = {dependency.key for dependency in crate.dependencies if dependency.optional}
    return follow_features(crate.manifest.features, optional, features)


def follow_features(
    table: Mapping[str, list[str]], optional: Collection[str], features: Iterable[str]
) -> tuple[frozenset[str], dict[str, set[str]]]:
    """Returns the features that end up on, and the features requested of each dependency key."""
    on: set[str] = set()
    asked: dict[str, set[str]] = {}
    pending = list(features)
    while pending:
        value = pending.pop()
        key, feature = split_feature(value)
        if key:
            # For the lock, even a weak `key?/feature` brings the dependency in.
            asked.setdefault(key, set()).add(feature)
            if "?" not in value and key in optional:
                pending.append(key)
        elif value.startswith("dep:"):
            asked.setdefault(value.removeprefix("dep:"), set())
        elif value not in on:
            on.add(value)
            if value in table:
                pending += table[value]
            elif value != "default":
                # An optional dependency is a feature of its own name.
                asked.setdefault(value, set())
    return frozenset(on), asked


def _with_features(
    dependencies: Iterable[Dependency], asked: dict[str, set[str]]
) -> tuple[tuple[Dependency, frozenset[str]], ...]:
    pairs = []
    for dependency in dependencies:
        features = [*dependency.features, *asked.get(dependency.key, ())]
        if dependency.default_features:
            features.append("default")
        pairs.append((dependency, frozenset(features)))
    return tuple(pairs)
