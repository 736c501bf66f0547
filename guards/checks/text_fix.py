"""The fix of a guard whose findings carry their own edits."""

from collections.abc import Callable

from guards.cargo.model import Model
from guards.checks.guard import Outcome
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.finding import Finding, Location
from guards.fix_result import Note
from guards.words import count

# Edits that overlap take a pass each. The limit stops rules that undo each other.
_MOST_PASSES = 16


def apply_edits(
    run: FixRun,
    guard: str,
    check: Callable[[Model, Config], Outcome],
    wanted: Callable[[Finding], bool] = bool,
) -> list[Note]:
    def places(skipped: set[str]) -> list[Location]:
        findings = run.config.not_allowed(filter(wanted, check(run.model, run.config).findings))
        return sorted({at for f in findings for at in f.locations if at.path not in skipped})

    take_back = run.transaction.checkpoint()
    restless: set[str] = set()
    while len(passes := _passes(run, lambda: places(restless))) == _MOST_PASSES:
        take_back()
        restless.update(location.path for location in passes[-1])
    notes = rewrote(run, guard, [at for taken in passes for at in taken], "place", "file")
    for path in sorted(restless):
        message = f"{path} is left alone: the {guard} fixes undo each other there"
        advice = "let only one entry cover each place"
        notes.append(Note("edits-undo-each-other", message, (path,), help=advice))
    return notes


def rewrote(run: FixRun, label: str, places: list[Location], unit: str, kind: str) -> list[Note]:
    """Such as `repin: rewrote 3 pins in 2 manifests`."""
    extent = f"{count(len(places), unit)} in {count(len({at.path for at in places}), kind)}"
    message = f"{label}: {run.did('rewrite', 'rewrote')} {extent}"
    return [Note("done", message, subjects=(label,))] if places else []


def _passes(run: FixRun, places: Callable[[], list[Location]]) -> list[list[Location]]:
    """Stages edits until none is left, and returns the places that each pass took."""
    passes: list[list[Location]] = []
    while len(passes) < _MOST_PASSES:
        before = run.transaction.tree
        taken = run.transaction.stage_edits(places())
        if run.transaction.tree is before:
            break
        passes.append(taken)
    return passes
