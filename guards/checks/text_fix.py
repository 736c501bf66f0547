"""The fix of a guard whose findings carry their own edits."""

from collections.abc import Callable

from guards.edit.transaction import Draft, Problem
from guards.finding import Finding, Location
from guards.words import count

# Edits that overlap take a pass each. The limit stops rules that undo each other.
_MOST_PASSES = 16


def mend_text(draft: Draft, guard: str, wanted: Callable[[Finding], bool] = bool) -> None:
    take_back = draft.checkpoint()
    restless: set[str] = set()
    while len(passes := _passes(draft, guard, wanted, restless)) == _MOST_PASSES:
        take_back()
        restless.update(location.path for location in passes[-1])
    for path in sorted(restless):
        message = f"{path} is left alone: the {guard} fixes undo each other there"
        draft.problems.append(Problem(message, help="let only one entry cover each place"))
    if places := [location.path for taken in passes for location in taken]:
        verb = "would rewrite" if draft.dry_run else "rewrote"
        extent = f"{count(len(places), 'place')} in {count(len(set(places)), 'file')}"
        draft.say(f"{guard}: {verb} {extent}")


def _passes(
    draft: Draft, guard: str, wanted: Callable[[Finding], bool], skipped: set[str]
) -> list[list[Location]]:
    """Stages edits until none is left, and returns the places that each pass took."""
    passes: list[list[Location]] = []
    while len(passes) < _MOST_PASSES:
        before = draft.tree
        findings = filter(wanted, draft.findings(guard))
        places = (at for finding in findings for at in finding.locations if at.path not in skipped)
        taken = draft.stage_edits(places)
        if draft.tree is before:
            break
        passes.append(taken)
    return passes
