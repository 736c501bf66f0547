"""Each file that lacks a header carries the edit that adds it."""

from guards.checks.text_fix import apply_edits
from guards.checks.text_rules.check import check
from guards.edit.fix_run import FixRun
from guards.fix_result import Note


def fix(run: FixRun) -> list[Note]:
    return apply_edits(run, "text-rules", check)
