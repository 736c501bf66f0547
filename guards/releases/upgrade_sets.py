"""Which crates must move together, and what to try next when a set of them fails."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from guards.cargo.semver import Requirement, Version, parse_requirement
from guards.releases.index_rows import Release, Rows
from guards.releases.outdated import DirectDependency

UpgradeSet = list[DirectDependency]
# For each crate, the versions that a release is compatible with. Its own crate is included.
_Needs = dict[str, frozenset[Version]]


class Coupling(NamedTuple):
    """Two crates that must be upgraded together, because they share a dependency's version."""

    first: DirectDependency
    second: DirectDependency
    # The shared crate, which may be one of the two. It is empty for a `shared-pins` group.
    through: str
    # A loose link may be a private dependency, so a build can prove that one crate may move alone.
    is_tight: bool


class UpgradeSets:
    """Tracks the release that each crate is to try. Each starts at its highest and steps down."""

    def __init__(self, crates: Sequence[DirectDependency], groups: Iterable[Collection[str]]):
        """`groups` are those of `shared-pins`."""
        self._needs = cache(self._find_needs)
        self._exact: dict[Release, set[str]] = {}
        self.steps = {crate: list(crate.steps) for crate in crates}
        self.links = list(self._find_links([crate for crate in crates if crate.steps]))
        for group in groups:
            members = [crate for crate in crates if crate.name in group]
            self.links += (Coupling(a, b, "", True) for a, b in combinations(members, 2))
        # For a crate that has stepped down only to stay with another, that other crate.
        self.follows: dict[DirectDependency, DirectDependency] = {}

    def link_by_any_dependency(self, crates: list[DirectDependency]) -> list[DirectDependency]:
        """Loosely links crates whose upgrades both move a shared dependency. Returns them."""
        new = [x for x in self._find_links(crates, by_any=True) if x not in self.links]
        self.links += new
        return [crate for link in new for crate in link[:2]]

    def choice(self, crate: DirectDependency) -> Release | None:
        """Returns the release to try for the crate, or None if it stays.

        A partner's exact pin, or a `shared-pins` group, may lower it within its semver range.
        """
        if not self.steps[crate]:
            return None
        best = self.steps[crate][0]
        limits = []
        for link in (link for link in self.links if link.is_tight and crate in link[:2]):
            other = link.first if link.second is crate else link.second
            for release in self.steps[other][:1]:
                if not link.through:
                    limits.append(release.version)
                elif wanted := self._needs(other, release).get(crate.name):
                    limits.append(max(wanted))
        lower = (crate.rows.get(v) for v in sorted(limits) if v.range == best.slot.range)
        return next((r for r in lower if r and r.version < best.version and not r.is_yanked), best)

    @property
    def moving(self) -> list[DirectDependency]:
        return [crate for crate, steps in self.steps.items() if steps]

    def sets(self, crates: Iterable[DirectDependency], *, tight: bool = False) -> list[UpgradeSet]:
        """Partitions the crates into sets that are linked, only by tight links if `tight`."""
        set_of = {crate: [crate] for crate in crates}
        for first, second, _, is_tight in self.links:
            is_joined = first in set_of and second in set_of and (is_tight or not tight)
            if is_joined and set_of[first] is not set_of[second]:
                joined = sorted(set_of[first] + set_of[second], key=str)
                set_of |= dict.fromkeys(joined, joined)
        return list({id(each): each for each in set_of.values()}.values())

    def step_down(self, crate: DirectDependency) -> None:
        del self.steps[crate][0]
        self.bring_in_step()

    def bring_in_step(self, loosely: Collection[DirectDependency] = ()) -> list[DirectDependency]:
        """Lowers whichever of two linked crates is ahead, and returns those it has lowered.

        A loose link counts only if both crates are in `loosely` and both still move.
        """
        lowered = []
        while found := next(filter(None, (self._ahead(x, loosely) for x in self.links)), None):
            ahead, behind = found
            self.follows[ahead] = behind
            del self.steps[ahead][0]
            lowered.append(ahead)
        return lowered

    def least_needed(self, crates: UpgradeSet) -> DirectDependency:
        """Returns the crate that can stay behind with the least effect on the others."""
        return min(crates, key=lambda crate: sum(x.through == crate.name for x in self.links))

    def _ahead(
        self, link: Coupling, loosely: Collection[DirectDependency]
    ) -> tuple[DirectDependency, DirectDependency] | None:
        """The crate that is ahead, and the other, if the two are out of step."""
        pair = link.first, link.second
        if not (link.is_tight or all(crate in loosely and self.steps[crate] for crate in pair)):
            return None
        first, second = (self._versions(crate, link.through) for crate in pair)
        if not (first and second and first.isdisjoint(second)):
            return None
        ahead, behind = pair if min(first) > min(second) else pair[::-1]
        return (ahead, behind) if self.steps[ahead] else None

    def _versions(self, crate: DirectDependency, through: str) -> frozenset[Version]:
        release = next(iter(self.steps[crate] or _in_use(crate)), None)
        if release is None:
            return frozenset()
        return self._needs(crate, release).get(through or crate.name, frozenset())

    def _find_links(
        self, crates: list[DirectDependency], *, by_any: bool = False
    ) -> Iterator[Coupling]:
        leaving: dict[str, list[tuple[DirectDependency, Release]]] = {}
        for crate in crates:
            for release in _in_use(crate):
                later = [self._needs(crate, s) for s in crate.steps if s.version > release.version]
                for name, now in self._needs(crate, release).items():
                    if any(name in needs and needs[name].isdisjoint(now) for needs in later):
                        leaving.setdefault(name, []).append((crate, release))
        links: dict[Coupling, None] = {}
        for name, users in leaving.items():
            for (a, old_a), (b, old_b) in combinations(users, 2):
                agree = not self._needs(a, old_a)[name].isdisjoint(self._needs(b, old_b)[name])
                if a is b or not agree or a.folders.isdisjoint(b.folders):
                    continue
                pins = [name in self._exact[old_a], name in self._exact[old_b]]
                native = a.registry.rows(name).get(max(self._needs(a, old_a)[name]))
                is_native = bool(native and native.links)
                if name in (a.name, b.name):
                    links[
                        Coupling(a, b, name, is_native or any(pins) or _have_related_names(a, b))
                    ] = None
                elif is_native or all(pins) or by_any:
                    links[Coupling(a, b, name, is_native or all(pins))] = None
        return iter(links)

    def _find_needs(self, crate: DirectDependency, release: Release) -> _Needs:
        """Returns what the release is compatible with, following `=` pins transitively."""
        own = parse_requirement(f"^{release.slot.range.removesuffix('.x')}")
        needs = {crate.name: _matching(crate.rows, own) | {release.version}}
        exact = self._exact[release] = set()
        pending = [(release, frozenset().union(*(use.features for use in crate.uses)))]
        for above, features in pending:
            for each in above.dependencies(features):
                if each.name in needs or each.origin.source != crate.registry.origin.source:
                    continue
                rows = crate.registry.rows(each.name)
                if versions := _matching(rows, each.requirement):
                    needs[each.name] = versions
                    if each.requirement.text.startswith("=") and (pin := rows.get(max(versions))):
                        exact.add(each.name)
                        pending.append((pin, each.features))
        return needs


@cache
def _matching(rows: Rows, requirement: Requirement) -> frozenset[Version]:
    only = requirement.only_range
    return frozenset(
        filter(requirement.matches, rows.by_range.get(only, ()) if only else rows.versions)
    )


def _in_use(crate: DirectDependency) -> list[Release]:
    """Returns the releases in use for the requirements that nothing holds, lowest first."""
    releases = {use.release for use in crate.uses if use.release and not use.hold}
    return sorted(releases, key=lambda release: release.version)


def _have_related_names(first: DirectDependency, second: DirectDependency) -> bool:
    """Whether the names share a word, as `opentelemetry` and `tracing-opentelemetry` do.

    Such crates may share state at run time, which no build would reveal.
    """
    words = [set(crate.name.replace("_", "-").split("-")) for crate in (first, second)]
    return not words[0].isdisjoint(words[1] - {"rs", "sys", "core", "derive", "macros", "util"})
