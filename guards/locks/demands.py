"""Who requires what of a pin, as far as the manifests and the index tell without cargo."""

from functools import cache

from guards.cargo.local_graph import activations
from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Nodes
from guards.cargo.semver import parse_requirement
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Demand
from guards.releases.index import Index


class Demands:
    """Of one resolution. A git package's manifest is not at hand, so it demands nothing here."""

    def __init__(self, model: Model, workspace: Workspace, nodes: Nodes, index: Index) -> None:
        self._model = model
        self._workspace = workspace
        self._index = index
        self.nodes = nodes
        self._dependents: dict[Slot, list[Node]] = {}
        for node in nodes.values():
            for slot in node.needs:
                self._dependents.setdefault(slot, []).append(node)

    def dependents(self, slot: Slot) -> list[Node]:
        return self._dependents.get(slot, [])

    def unmet_by(self, target: Node, moves: Nodes | None = None) -> tuple[Demand, ...]:
        """What rules the target out, whether its dependents make their `moves` or not."""
        unmet: list[Demand] = []
        for dependent in self.dependents(target.slot):
            moved = moves.get(dependent.slot) if moves else None
            if not moved or self.refusal(moved, target.slot, target):
                unmet += self.refusal(dependent, target.slot, target)
        return tuple(dict.fromkeys(unmet))

    def refusal(self, dependent: Node, slot: Slot, target: Node) -> list[Demand]:
        """The dependent's requirements on what fills the slot, where the target fails them."""
        demands = self.of(dependent, slot)
        unmet = [demand for demand in demands if not is_met(demand, target)]
        # A row also lists optional dependencies that may be off, so only all together are sure.
        return unmet if unmet == demands or not dependent.is_registry else []

    def of(self, dependent: Node, slot: Slot) -> list[Demand]:
        held = self.nodes[slot]
        if dependent.origin is None:
            written = _written(self._model, self._workspace).get((dependent.name, held.name), ())
            fitting = (demand for demand in written if demand.version == dependent.version.text)
            # Where it takes two copies, a wide requirement may mean either.
            others = [self.nodes[s] for s in dependent.needs if s.name == held.name and s != slot]
            return [
                demand
                for demand in fitting
                if is_met(demand, held) and not any(is_met(demand, other) for other in others)
            ]
        release = self._index.release(self._workspace, dependent)
        return [
            Demand(dependent.name, dependent.version.text, held.name, requirement.text)
            for requirement in (release.requirements_on(held.name, held.version) if release else ())
        ]

    def need_alike(self, one: Node, other: Node, crate: str) -> bool:
        """Whether two releases ask the same of a crate, so that neither is a way round it."""
        releases = (self._index.release(self._workspace, node) for node in (one, other))
        first, second = ({n for n in r.needs if n.crate == crate} if r else None for r in releases)
        return first == second


@cache
def _written(model: Model, workspace: Workspace) -> dict[tuple[str, str], list[Demand]]:
    written: dict[tuple[str, str], list[Demand]] = {}
    for crate, activation in activations(model, workspace).items():
        for dependency, _ in activation.dependencies:
            if dependency.pin.form == "registry":
                requirement = str(dependency.pin.requirement)
                demand = Demand(
                    crate.name,
                    str(crate.version),
                    dependency.crate,
                    requirement,
                    dependency.written,
                )
                written.setdefault((crate.name, dependency.crate), []).append(demand)
    return written


def is_met(demand: Demand, target: Node) -> bool:
    try:
        requirement = parse_requirement(demand.requirement)
    except ValueError:
        return False
    return demand.crate == target.name and requirement.matches(target.version)
