"""A stale snippet carries its own edit."""

from guards.checks.manifest_parity.check import check
from guards.checks.text_fix import apply_edits
from guards.edit.fix_run import FixRun
from guards.fix_result import Note


def fix(run: FixRun) -> list[Note]:
    return apply_edits(run, "manifest-parity", check)
