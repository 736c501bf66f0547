"""Finding who keeps a lock from a version."""

from collections.abc import Iterator, Mapping

from guards.cargo.local_graph import activations
from guards.cargo.model import Model
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.semver import Version, parse_requirement
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Blocked, Demand, Objection
from guards.locks.scheduler import Question, Scheduler, Task, specification
from guards.toolchain.cargo_errors import read_conflict

# For each workspace, the pins that it did not take, each with what is known of the reason.
Misses = Mapping[Workspace, Mapping[Node, Objection | None]]
_Cause = tuple[str, Version, Version, Objection]


def explain_misses(scheduler: Scheduler, misses: Misses) -> list[Blocked]:
    """One for each crate and reason. The scheduler's model holds the locks as they end."""
    tasks = {w: _explain(scheduler.model, w, missed) for w, missed in misses.items() if missed}
    locks: dict[_Cause, list[str]] = {}
    for workspace, causes in scheduler.run(tasks).items():
        for cause in causes:
            locks.setdefault(cause, []).append(workspace.lock_path)
    return [
        Blocked(*cause[:3], tuple(locks[cause]), cause[3])
        for cause in sorted(locks, key=lambda cause: cause[:3])
    ]


def _explain(
    model: Model, workspace: Workspace, missed: Mapping[Node, Objection | None]
) -> Task[list[_Cause]]:
    resolution = resolution_of(model.live_locks[workspace])
    causes = []
    for target, objection in missed.items():
        held = resolution.nodes[target.slot]
        demands = dict.fromkeys(manifest_demands(model, workspace, held))
        if written := tuple(demand for demand in demands if not is_met(demand, target)):
            objection = Objection(written)
        if objection is None:
            precise = ("--precise", target.version.text)
            arguments = ("update", specification(held.slot, resolution), *precise)
            error = (yield Question(resolution, arguments)).error
            conflict = read_conflict(error)
            objection = Objection(conflict.demands if conflict else (), "cargo", new=error)
        unmet = tuple(demand for demand in objection.demands if not is_met(demand, target))
        objection = Objection(unmet) if unmet else objection._replace(demands=())
        causes.append((target.name, held.version, target.version, objection))
    return causes


def manifest_demands(model: Model, workspace: Workspace, held: Node) -> Iterator[Demand]:
    """The requirements in the repository's own manifests that the pin serves."""
    for crate, activation in activations(model, workspace).items():
        for dependency, _ in activation.dependencies:
            pin = dependency.pin
            is_concerned = dependency.crate == held.name and pin.form == "registry"
            if is_concerned and pin.accepts(held.version):
                at = dependency.written.location()
                yield Demand(crate.name, str(crate.version), held.name, str(pin.requirement), at)


def is_met(demand: Demand, target: Node) -> bool:
    try:
        requirement = parse_requirement(demand.requirement)
    except ValueError:
        return False
    return demand.crate == target.name and requirement.matches(target.version)
