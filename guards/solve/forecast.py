"""Predicts from the index rows what cargo will resolve a lock to.

A forecast lets a group agree on its targets, so that one cargo call per lock is enough. It also
explains why a pin stays. Only cargo's answer is ever written.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Nodes
from guards.cargo.semver import Version
from guards.releases.index_rows import IndexDependency, Release
from guards.releases.release_filter import Risk
from guards.solve.choices import Choices, Limit, Rank, at_least
from guards.solve.walk import Blocker, Graph, Walk

# No real lock needs this many. Beyond it, the forecast is left as it is and cargo decides.
_MAX_GUESSES = 200


class Forecast(NamedTuple):
    pins: Nodes
    # The limits of the goal and the group that still hold, and all limits that were lifted.
    limits: Sequence[Limit] = ()
    lifted: Collection[Limit] = frozenset()
    # Each wide requirement, with its dependent and the release that serves it.
    wide: Iterable[tuple[Slot, IndexDependency, Release]] = ()
    # A risk that no graph avoids with these manifests.
    refusal: Risk | None = None
    # False if the index rows gave no forecast, so that the pins are merely the targets.
    is_from_rows: bool = True


def forecast(walk: Walk, limits: list[Limit]) -> Forecast | None:
    """Lifts as few limits as possible, weakest first. Returns None if no graph exists at all."""
    lifted: dict[Limit, Blocker] = {}
    while True:
        graph, blockers = _Unifier(walk, limits, lifted).find()
        if not blockers:
            break
        before = set(lifted)
        for blocker in blockers:
            if not before.issuperset(lifted.keys() & blocker.limits):
                continue
            if not (limit := _weakest(blocker, lifted)):
                return None
            lifted[limit] = blocker
            if limit.fallback and (lower := limit.fallback(blocker.limits[limit])):
                limits = [*limits, lower]
    # If a later limit of the same blocker had to be lifted too, the earlier one may hold after all.
    order = list(lifted)
    doubtful = [
        x for at, x in enumerate(order) if not lifted[x].limits.keys().isdisjoint(order[at + 1 :])
    ]
    for limit in sorted(doubtful, key=lambda limit: -limit.rank):
        better, blockers = _Unifier(walk, limits, lifted.keys() - {limit}).find()
        if not blockers:
            graph = better
            del lifted[limit]
    return _as_forecast(walk.choices, graph, limits, lifted)


def blocker_of(
    walk: Walk, wish: Limit, others: Sequence[Limit] = (), lifted: Collection[Limit] = ()
) -> Blocker | None:
    """Returns what keeps the lock from meeting `wish`, after lifting all weaker limits."""
    lifted = set(lifted)
    while blockers := _Unifier(walk, [wish, *others], lifted).find()[1]:
        weakest = _weakest(blockers[0], lifted)
        if weakest is None or weakest is wish or wish not in blockers[0].limits:
            return blockers[0]
        lifted.add(weakest)
    return None


def dead_ends(walk: Walk) -> list[Blocker]:
    """Returns the blockers that remain when no pin may go down and no risk may come in."""
    lifted: set[Limit] = set()
    while blockers := _Unifier(walk, walk.choices.wishes, lifted).find()[1]:
        weakest = [_weakest(blocker, lifted) for blocker in blockers]
        yielding = {limit for limit in weakest if limit and limit.rank < Rank.FLOOR}
        if not yielding:
            return blockers
        lifted |= yielding
    return []


class _Unifier:
    """Searches for a graph with one release per semver range and per `links` key.

    A walk may reach several, so this guesses which one wins, and reverses a guess that fails.
    """

    def __init__(self, walk: Walk, limits: Sequence[Limit], lifted: Collection[Limit]) -> None:
        self._walk, self._limits, self._lifted = walk, limits, lifted
        # Each guess has its opposite as its fallback.
        self._guesses: list[Limit] = []
        # The opposite of each guess that failed, with that failure.
        self._reversed: dict[Limit, Blocker] = {}
        self._first: dict[Slot, Version] = {}
        self._tried: set[Release] = set()

    def find(self) -> tuple[Graph, list[Blocker]]:
        graph, blockers = self._search()
        if blockers:
            return graph, blockers
        # A guess may have failed on a release that a later failure has ruled out.
        for doubtful, failure in list(self._reversed.items())[:-1]:
            culprit = failure.chain[-1].dependent
            if culprit.is_registry and all(release.node != culprit for release in graph.releases):
                del self._reversed[doubtful]
                self._forget_preferences()
                better, has_failed = self._search()
                if has_failed:
                    break
                graph = better
        return graph, blockers

    def _search(self) -> tuple[Graph, list[Blocker]]:
        graph = Graph({})
        for _ in range(_MAX_GUESSES):
            limits = (*self._limits, *self._guesses, *self._reversed)
            walk = self._walk.under(limits, self._lifted, self._first)
            if blockers := list(map(self._with_causes, walk.blockers())):
                if certain := [b for b in blockers if b.limits.keys().isdisjoint(self._guesses)]:
                    return graph, certain
                self._reverse_guesses(blockers)
            elif not self._unify(graph := walk.graph()):
                break
        return graph, []

    def _with_causes(self, blocker: Blocker) -> Blocker:
        limits: dict[Limit, Version] = {}
        for limit, version in blocker.limits.items():
            limits |= self._reversed[limit].limits if limit in self._reversed else {limit: version}
        if isinstance(blocker.cause, Limit) and (why := self._reversed.get(blocker.cause)):
            return Blocker(limits, blocker.chain + why.chain[-1:], why.cause)
        return blocker._replace(limits=limits)

    def _unify(self, graph: Graph) -> bool:
        """Adds a preference or a guess for each conflict. Returns False if there is none."""
        split = graph.split()
        guesses = []
        for slot, chosen in split.items():
            asked = [needs.requirement for each in chosen.values() for needs in each]
            fitting = (r for r in self._walk.releases(slot) if r not in self._tried)
            shared = next((r for r in fitting if all(a.matches(r.version) for a in asked)), None)
            if shared:
                self._first[slot] = shared.version
                self._tried.add(shared)
            else:
                guesses.append(_highest_wins(slot, max(r.version for r in chosen)))
        if not split:
            guesses += map(self._guess_links_winner, graph.rivals())
        if guesses:
            self._guesses += guesses
            self._forget_preferences()
        return bool(split or guesses)

    def _guess_links_winner(self, rivals: list[Release]) -> Limit:
        """Guesses that the release in the lock wins a `links` conflict, or else the highest."""
        own = self._walk.choices.own
        *_, loser, winner = sorted(rivals, key=lambda r: (r.slot in own, r.version, r.slot.name))
        reason = f"{loser} and {winner} both link to `{winner.links}`"

        def without(rival: Release) -> Limit:
            slot, library = rival.slot, rival.links
            return Limit(Rank.GUESS, slot, lambda r: (r.slot, r.links) != (slot, library), reason)

        return replace(without(loser), fallback=lambda _: without(winner))

    def _reverse_guesses(self, blockers: list[Blocker]) -> None:
        for blocker in blockers:
            if guess := next((limit for limit in blocker.limits if limit in self._guesses), None):
                self._guesses.remove(guess)
                if guess.fallback and (opposite := guess.fallback(blocker.limits[guess])):
                    self._reversed[opposite] = blocker
        self._forget_preferences()

    def _forget_preferences(self) -> None:
        self._first.clear()
        self._tried.clear()


def _highest_wins(slot: Slot, high: Version) -> Limit:
    """Guesses that the highest version wins, where no release suits all the dependents.

    If that fails, the fallback caps the slot at the best version that the guess ruled out.
    """

    def opposite(best: Version) -> Limit:
        # A limit needs a reason to count as a cause. `_with_causes` replaces this placeholder.
        return Limit(Rank.GUESS, slot, lambda r: r.slot != slot or r.version <= best, "failed")

    return replace(at_least(Rank.GUESS, slot, high), fallback=opposite)


def _weakest(blocker: Blocker, lifted: Collection[Limit]) -> Limit | None:
    live = [x for x in blocker.limits if Rank.GUESS < x.rank < Rank.FIXED and x not in lifted]
    if any(limit.rank == Rank.ADVISORY for limit in live):
        # Of the releases that are too young, the first that fixes the advisory does not wait.
        young = min(
            (limit for limit in live if limit.is_age), key=blocker.limits.__getitem__, default=None
        )
        if young and all(limit.rank > Rank.AGE for limit in live):
            return young
    return min(live, key=lambda limit: limit.rank, default=None)


def _as_forecast(
    choices: Choices, graph: Graph, limits: list[Limit], lifted: dict[Limit, Blocker]
) -> Forecast:
    pins = {release.slot: release.node for release in graph.releases}
    refusal = None
    for limit, blocker in lifted.items():
        risk, pin = limit.risk, pins.get(limit.slot)
        if not (risk and pin and pin.version == risk.version):
            continue
        ranks = {each.rank for each in blocker.limits}
        if limit.is_age and Rank.ADVISORY in ranks:
            choices.run.releases.urgent.add((pin.slot, pin.version))
        elif not (choices.goal.is_stated or risk.kind == "new-error"):
            refusal = refusal or risk
    holding = [limit for limit in limits if limit not in lifted]
    return Forecast(pins, holding, lifted.keys(), list(graph.wide()), refusal)
