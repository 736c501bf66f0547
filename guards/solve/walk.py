"""Following one lock's dependencies through the index rows, under limits that change."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.releases.index_rows import IndexDependency, Release
from guards.releases.release_filter import Risk
from guards.solve.choices import Choices, Limit
from guards.solve.dependencies import AS_LOCKED

# A wide requirement is keyed by its dependent too, since each may stay in a different range.
_Key = IndexDependency | tuple[IndexDependency, Slot]
_ANY = Slot("", "", None)


class Link(NamedTuple):
    dependent: Node
    dependency: IndexDependency


class Blocker(NamedTuple):
    """Why no release serves a dependency."""

    # The limits involved, deepest first, each with the best version that it rules out.
    limits: dict[Limit, Version]
    # The dependency chain from the best release down to the `cause` that stops it.
    chain: tuple[Link, ...] = ()
    cause: "Limit | str" = ""
    # Set if the filter is what keeps the chain's last dependent from taking another release.
    aside: Risk | None = None

    def below(self, needs: IndexDependency, release: Release | None = None) -> "Blocker":
        dependent = needs.owner or (release and release.node)
        assert dependent, "a dependency with no owner is a row's"
        return self._replace(chain=(Link(dependent, needs), *self.chain))


class Walk:
    """Gives each dependency the best release whose own dependencies can all be satisfied.

    It ignores that a lock holds only one release per semver range; `forecast.py` handles that. A
    change of limits affects few dependencies, so the results for the others are cached.
    """

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self._dependencies = choices.dependencies
        self._urgent = choices.run.releases.urgent
        self._urgent_seen: set[tuple[Slot, Version]] = set()
        self._limits: set[Limit] = set()
        self._lifted: set[Limit] = set()
        self._first: Mapping[Slot, Version] = {}
        self._by_name: dict[str, list[Limit]] = {}
        # The value is None if the rows are not fetched yet, or within a dependency cycle.
        self._served: dict[_Key, Release | Blocker | None] = {}
        self._keys: dict[str, list[_Key]] = {}
        # For each dependency, the dependencies whose result was computed from it.
        self._askers: dict[_Key, set[_Key]] = {}

    def under(
        self, limits: Sequence[Limit], lifted: Collection[Limit], first: Mapping[Slot, Version] = {}
    ) -> "Walk":
        """Switches to these limits. The versions in `first` are tried before all others."""
        new, gone = set(limits) - self._limits, self._limits.difference(limits)
        changed = [
            limit.slot for limit in (*new, *gone, *self._lifted.symmetric_difference(lifted))
        ]
        changed += (slot for slot, _ in self._first.items() ^ first.items())
        changed += (slot for slot, _ in self._urgent - self._urgent_seen)
        for limit in gone:
            self._by_name[limit.slot.name].remove(limit)
        if new:
            for limit in filter(new.__contains__, limits):
                self._by_name.setdefault(limit.slot.name, []).append(limit)
        self._limits, self._lifted, self._first = set(limits), set(lifted), dict(first)
        self._urgent_seen |= self._urgent
        names = sorted({slot.name for slot in changed})
        self._serve_again([key for name in names for key in self._keys.get(name, ())])
        return self

    def _serve_again(self, keys: list[_Key]) -> None:
        """Invalidates these results, and those of dependents that may change as a consequence.

        A dependent cares only whether its dependency is satisfied, and not by which release.
        """
        served, had_release = self._served, []
        while keys:
            if (key := keys.pop()) in served:
                if isinstance(served.pop(key), Blocker):
                    keys += self._askers[key]
                else:
                    had_release.append(key)
        while had_release:
            if isinstance(self._serve(key := had_release.pop()), Blocker):
                for asker in self._askers[key]:
                    if isinstance(served.get(asker), Release):
                        del served[asker]
                        had_release.append(asker)

    def slots(self, dependent: Slot, needs: IndexDependency) -> tuple[Sequence[Slot], Limit | None]:
        """Returns the slots that could satisfy a dependency, and any limit on changing range."""
        if not needs.range:
            return self.choices.ranges(dependent, needs)
        self._dependencies.registry(needs.origin)
        return [Slot(needs.name, needs.range, needs.origin.source)], None

    def releases(self, slot: Slot) -> Iterator[Release]:
        """Returns the slot's releases that no limit rules out, best first."""
        found = filter(None, map(self.choices.rows(slot).get, self._versions(slot)))
        return (release for release in found if not self.limit_on(release))

    def _versions(self, slot: Slot) -> list[Version]:
        choices = self.choices
        if self._lifted and slot in choices.own and choices.floor(slot) in self._lifted:
            return [*choices.in_order(slot), *choices.below_floor(slot)]
        return choices.in_order(slot)

    def limit_on(self, release: Release, more: Limit | None = None) -> Limit | None:
        """Returns the strongest limit that rules the release out, if there is one."""
        ruling = self.choices.against(release)
        if ruling and (release.slot, release.version) in self._urgent:
            ruling = [limit for limit in ruling if not limit.is_age]
        for limit in self._by_name.get(release.slot.name, ()):
            if not limit.allows(release):
                ruling = [*ruling, limit]
        if more and not more.allows(release):
            ruling = [*ruling, more]
        if not ruling:
            return None
        live = (limit for limit in ruling if limit not in self._lifted)
        return max(live, key=lambda limit: limit.rank, default=None)

    def _serve(self, key: _Key) -> Release | Blocker | None:
        if key not in self._served:
            needs = _dependency_of(key)
            if key not in self._askers:
                self._askers[key] = set()
                self._keys.setdefault(needs.name, []).append(key)
            self._served[key] = None
            if not self._is_unknown(needs):
                self._served[key] = self._best(key, needs)
        return self._served[key]

    def _is_unknown(self, needs: IndexDependency) -> bool:
        # The solver fetches what was looked for, and then plans again.
        registry, index = self._dependencies.registry(needs.origin), self.choices.run.releases.index
        return not registry.rows(needs.name).versions and index.will_fetch(registry, needs.name)

    def _best(self, key: _Key, needs: IndexDependency) -> Release | Blocker:
        choices, matches = self.choices, needs.takes
        slots, in_range = self.slots(key[1] if isinstance(key, tuple) else _ANY, needs)
        deeper: dict[Limit, Version] = {}
        here: dict[Limit, Version] = {}
        reasons: list[Blocker] = []
        for slot in slots:
            rows, versions = choices.rows(slot), self._versions(slot)
            for version in [self._first[slot], *versions] if slot in self._first else versions:
                if not matches(version) or not (release := rows.get(version)):
                    continue
                if limit := self.limit_on(release, in_range):
                    here.setdefault(limit, version)
                    if limit.reason:
                        reasons.append(Blocker({}, (), limit))
                elif blocker := self.blocker_of(release, needs.features, key):
                    for each, best in blocker.limits.items():
                        deeper[each] = max(best, deeper.get(each, best))
                    reasons.append(blocker)
                else:
                    return release
            if lower := next(filter(matches, choices.below_floor(slot)), None):
                here.setdefault(choices.floor(slot), lower)
        first_limit = next(iter(here), "the index has no such release")
        why = reasons[0] if reasons else Blocker({}, (), first_limit)
        refused = (limit.risk for limit in here if limit.risk and len(why.chain) == 1)
        return why._replace(limits=deeper | here, aside=next(refused, why.aside))

    def blocker_of(
        self, release: Release, features: frozenset[str], asker: _Key | None = None
    ) -> Blocker | None:
        if lacking := [f for f in features if release.lacks(f) and f != AS_LOCKED]:
            return Blocker({}, (), f"{release} lacks the feature `{min(lacking)}`")
        for needs in self._dependencies.of(release, features):
            key = needs if needs.range else key_of(needs, release)
            served = self._served.get(key) or self._serve(key)
            if asker:
                self._askers[key].add(asker)
            if isinstance(served, Blocker):
                return served.below(needs, release)
        return None

    def blockers(self) -> list[Blocker]:
        """Returns a blocker for each dependency of the members that cannot be satisfied."""
        served = ((needs, self._serve(key_of(needs))) for needs in self._dependencies.roots)
        return [each.below(needs) for needs, each in served if isinstance(each, Blocker)]

    def graph(self) -> "Graph":
        found: dict[_Key, Release] = {}
        pending = list(map(key_of, self._dependencies.roots))
        for key in pending:
            if key not in found and isinstance(release := self._serve(key), Release):
                found[key] = release
                features = _dependency_of(key).features
                below = self._dependencies.of(release, features)
                pending += [needs if needs.range else key_of(needs, release) for needs in below]
        return Graph(found)


def key_of(needs: IndexDependency, release: Release | None = None) -> _Key:
    return needs if needs.range else (needs, needs.dependent(release))


def _dependency_of(key: _Key) -> IndexDependency:
    return key[0] if isinstance(key, tuple) else key


class Graph:
    """Each distinct dependency that a walk reaches, with its release."""

    def __init__(self, served: Mapping[_Key, Release]) -> None:
        self._served = served
        self.releases = dict.fromkeys(served.values())

    def split(self) -> dict[Slot, dict[Release, list[IndexDependency]]]:
        """Returns the slots whose dependents got different releases, and who got which."""
        by_slot: dict[Slot, dict[Release, list[IndexDependency]]] = {}
        for release in self.releases:
            by_slot.setdefault(release.slot, {})[release] = []
        split = {slot: chosen for slot, chosen in by_slot.items() if len(chosen) > 1}
        asked = {release: needs for chosen in split.values() for release, needs in chosen.items()}
        for key, release in self._served.items():
            if release in asked:
                asked[release].append(_dependency_of(key))
        return split

    def rivals(self) -> list[list[Release]]:
        """Returns each set of releases that conflict because they have the same `links` key."""
        by_library: dict[str, dict[Slot, Release]] = {}
        for release in self.releases:
            if release.links:
                by_library.setdefault(release.links, {})[release.slot] = release
        return [list(each.values()) for each in by_library.values() if len(each) > 1]

    def wide(self) -> Iterator[tuple[Slot, IndexDependency, Release]]:
        """Yields (dependent, requirement, release) for each requirement that may span ranges."""
        for key, release in self._served.items():
            if isinstance(key, tuple):
                yield key[1], key[0], release
            elif key.owner and AS_LOCKED in key.features:
                yield key.owner.slot, key, release
