"""`advisories --fix`: moves each affected pin to the nearest safe release, with its group."""

from functools import cache

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.checks.advisories.check import Audit
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.policy.lock_groups import joined_groups
from guards.releases.advisories import HARMFUL, Advisory
from guards.solve.goals import advisories_goal
from guards.solve.left import still_affected, what_is_left
from guards.solve.solver import Solver


def fix(run: FixRun) -> list[Note]:
    @cache
    def affected(model: Model) -> dict[str, dict[Slot, list[Advisory]]]:
        by_lock: dict[str, dict[Slot, list[Advisory]]] = {}
        database = run.releases.database
        if not database:
            return by_lock
        for hit in Audit(model, run.config).hits(database):
            is_allowed = run.config.is_allowed(hit.code, hit.advisory.id, hit.lock.path)
            is_live = hit.lock.path in model.locks_by_path
            if hit.advisory.kind in HARMFUL and is_live and not is_allowed:
                slots = by_lock.setdefault(hit.lock.path, {})
                slots.setdefault(hit.package.slot, []).append(hit.advisory)
        return by_lock

    if not affected(run.model):
        return []
    solver = Solver(run)
    groups = joined_groups(run.model, run.config)
    solver.repeat(groups, lambda group: advisories_goal(run, group, affected(run.model)))
    return what_is_left(run, solver, still_affected)
