"""Finding who keeps a lock from a version."""

from collections.abc import Mapping

from guards.cargo.model import Model
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.fix_result.left import Blocked, Objection
from guards.locks.demands import Demands, is_met
from guards.locks.scheduler import Question, Scheduler, Task, specification
from guards.releases.index import Index
from guards.toolchain.cargo_errors import read_conflict

# For each workspace, the pins that it did not take, each with what is known of the reason.
Misses = Mapping[Workspace, Mapping[Node, Objection | None]]
_Cause = tuple[str, Version, Version, Objection]


def explain_misses(scheduler: Scheduler, index: Index, misses: Misses) -> list[Blocked]:
    """One for each crate and reason. The scheduler's model holds the locks as they end."""
    tasks = {
        w: _explain(scheduler.model, index, w, missed) for w, missed in misses.items() if missed
    }
    locks: dict[_Cause, list[str]] = {}
    for workspace, causes in scheduler.run(tasks).items():
        for cause in causes:
            locks.setdefault(cause, []).append(workspace.lock_path)
    return [
        Blocked(*cause[:3], tuple(locks[cause]), cause[3])
        for cause in sorted(locks, key=lambda cause: cause[:3])
    ]


def _explain(
    model: Model, index: Index, workspace: Workspace, missed: Mapping[Node, Objection | None]
) -> Task[list[_Cause]]:
    resolution = resolution_of(model.live_locks[workspace])
    demands = Demands(model, workspace, resolution.nodes, index)
    causes = []
    for target, objection in missed.items():
        held = resolution.nodes[target.slot]
        if known := demands.unmet_by(target):
            objection = Objection(tuple(d for d in known if d.place) or known)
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
