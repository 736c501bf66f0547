"""`--fix`: the fix of each guard, in an order that makes one run enough."""

from collections.abc import Sequence

from guards.checks.guard import Guard
from guards.checks.lock_health.fix import merge_conflicted_locks
from guards.checks.registry import FIX_ORDER
from guards.checks.run import choose_guards
from guards.checks.text_fix import apply_edits
from guards.edit.fix_run import FixRun
from guards.fix_result import Note


def fix(run: FixRun, names: Sequence[str]) -> list[Note]:
    chosen = {guard.name: guard for guard in choose_guards(run.config, names)}
    # First, since no other fix can read such a lock.
    notes = merge_conflicted_locks(run) if "lock-health" in chosen else []
    for name in FIX_ORDER:
        if name in chosen:
            notes += fix_of(chosen[name], run)
    return notes


def fix_of(guard: Guard, run: FixRun) -> list[Note]:
    if guard.has_edits:
        return apply_edits(run, guard.name, guard.check)
    return guard.fix(run) if guard.fix else []
