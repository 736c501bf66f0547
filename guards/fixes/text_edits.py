"""The fix of a guard whose findings carry their own edits."""

from collections.abc import Callable

from guards.finding import Finding
from guards.fixes.draft import Draft
from guards.words import count

# Edits that overlap take a pass each. The limit stops rules that undo each other.
_MOST_PASSES = 16


def mend_text(draft: Draft, guard: str, wanted: Callable[[Finding], bool] = bool) -> None:
    places, files = 0, set[str]()
    for _ in range(_MOST_PASSES):
        before = draft.tree
        findings = filter(wanted, draft.findings(guard))
        taken = draft.stage_edits(at for finding in findings for at in finding.locations)
        if draft.tree is before:
            break
        places += len(taken)
        files.update(location.path for location in taken)
    if places:
        verb = "would rewrite" if draft.dry_run else "rewrote"
        draft.say(f"{guard}: {verb} {count(places, 'place')} in {count(len(files), 'file')}")
