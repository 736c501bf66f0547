"""Asking cargo for the newest releases that a workspace can take."""

from collections.abc import Collection

from guards.cargo.lock import Slot
from guards.cargo.resolution import above, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.locks.candidate import CandidateLock
from guards.locks.job import Job
from guards.locks.scheduler import Answer, Question, Task
from guards.locks.targets import Targets
from guards.toolchain.cargo_errors import read_conflict


def offer(run: FixRun, workspace: Workspace, slots: Collection[Slot]) -> Task[Answer]:
    """What the workspace would take for these slots, on its own."""
    model = run.model
    old = resolution_of(model.live_locks[workspace])
    # Cargo would pass over a release that needs a newer dependency than the lock has, so only the
    # dependents stay. A [replace] stands in for one version, so that stays too.
    movable = {slot for slot, node in old.nodes.items() if node.is_registry and not node.replace}
    freed = movable.difference(set(above(old.nodes, slots)).difference(slots))
    while True:
        job = Job(workspace, old, Targets(run.releases), released=frozenset(freed))
        answer = yield Question(CandidateLock(model, job).question())
        conflict = read_conflict(answer.error)
        if conflict is None:
            return answer
        # A yanked release can be kept, but not chosen afresh.
        involved = {name for name, _ in conflict.involved}
        kept = (
            {slot for slot in freed if slot.name == conflict.crate}
            or {slot for slot in freed if slot.name in involved}
            or freed.difference(slots)
        )
        if not kept:
            return answer
        freed -= kept
