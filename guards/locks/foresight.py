"""The moves that a lock will not make, where that is known before cargo is asked."""

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.fix_result.left import Objection
from guards.locks.demands import Demands
from guards.locks.job import Job


def foreseen_objections(model: Model, job: Job) -> dict[Slot, Objection]:
    releases, old = job.targets.releases, job.old.nodes
    demands = Demands(model, job.workspace, old, releases.index)
    objections: dict[Slot, Objection] = {}
    for slot, node in job.moves.items():
        # A [replace] stands in for one version, and any other would silently end it.
        if slot in old and old[slot].replace:
            objections[slot] = Objection((), "replace", slot.name, old[slot].version.text)
        elif risk := None if job.is_stated else releases.refusal(job.workspace, node):
            objections[slot] = Objection(risk=risk)
    while True:
        moves = {slot: node for slot, node in job.moves.items() if slot not in objections}
        unmet = {slot: demands.unmet_by(node, moves) for slot, node in moves.items()}
        if not any(unmet.values()):
            return objections
        objections |= {slot: Objection(found) for slot, found in unmet.items() if found}
