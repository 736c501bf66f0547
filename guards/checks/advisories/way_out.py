"""The fewest moves that take one lock off a release, as far as the index tells."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.resolution import Node
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Repin
from guards.locks.demands import Demands, is_met
from guards.locks.targets import Targets

_MOST_STEPS = 200
# How many safe releases its dependents are asked to make room for.
_MOST_TARGETS = 3

IsSafe = Callable[[Node], bool]


class Way(NamedTuple):
    # By the slot that is left, which a wide requirement may let a move leave for good.
    moves: dict[Slot, Node]
    repins: frozenset[Repin] = frozenset()


class WayOut:
    def __init__(
        self,
        workspace: Workspace,
        targets: Targets,
        demands: Demands,
        is_untried: IsSafe = bool,
        *,
        may_repin: bool = False,
    ) -> None:
        self._workspace = workspace
        self._targets = targets
        self._demands = demands
        self._is_untried = is_untried
        self._may_repin = may_repin
        self._steps = 0

    def find(self, held: Node, is_safe: IsSafe) -> Way | None:
        """Moves the pin itself; else its dependents too; else has those leave its range."""
        self._steps += 1
        if self._steps > _MOST_STEPS or not held.is_registry or held.replace:
            return None
        demands, slot = self._demands, held.slot
        nearest = self._targets.nearest_first(self._workspace, held)
        safe = [node for node in nearest if is_safe(node) and self._is_untried(node)]
        if target := next((node for node in safe if not demands.unmet_by(node)), None):
            return Way({slot: target})
        dependents = demands.dependents(slot)
        later = next(filter(is_safe, self._targets.in_later_ranges(self._workspace, held)), None)
        if later and not safe and self._is_untried(later) and self._do_all_accept(slot, later):
            return Way({slot: later})
        for target in safe[:_MOST_TARGETS]:
            in_the_way = [each for each in dependents if demands.refusal(each, slot, target)]
            if way := self._make_room(in_the_way, held, target, is_safe):
                return way._replace(moves=way.moves | {slot: target})
        return self._make_room(dependents, held, later, is_safe) if dependents else None

    def _do_all_accept(self, slot: Slot, node: Node) -> bool:
        """For a release of another range, which only a wide requirement takes."""
        asked = [self._demands.of(each, slot) for each in self._demands.dependents(slot)]
        return bool(asked) and all(some and all(is_met(d, node) for d in some) for some in asked)

    def _make_room(
        self, dependents: Iterable[Node], held: Node, target: Node | None, is_safe: IsSafe
    ) -> Way | None:
        moves: dict[Slot, Node] = {}
        repins: set[Repin] = set()
        for dependent in dependents:
            if dependent.origin is None and self._may_repin and target:
                repins.add(Repin(held.name, held.slot.range, target.version))
            elif way := self.find(dependent, self._lets_go(dependent, held, target, is_safe)):
                moves |= way.moves
                repins |= way.repins
            else:
                return None
        return Way(moves, frozenset(repins))

    def _lets_go(self, now: Node, held: Node, target: Node | None, is_safe: IsSafe) -> IsSafe:
        """Whether a dependent's release takes the target, or a safe release of another range."""
        index = self._targets.releases.index
        others = [n for n in index.releases(self._workspace, held) if n.slot != held.slot]
        choices = [*filter(None, [target]), *others[::-1]]

        present = index.release(self._workspace, now)
        # What a later release has made optional is probably off. Cargo will tell.
        was_required = present and any(
            n.crate == held.name and not n.is_optional for n in present.needs
        )

        @cache
        def lets_go(dependent: Node) -> bool:
            release = index.release(self._workspace, dependent)
            return release is not None and all(
                any(need.requirement.matches(n.version) and is_safe(n) for n in choices)
                for need in release.needs
                if need.crate == held.name and not (need.is_optional and was_required)
            )

        return lets_go
