"""The locks and manifests that a fix could not take into account, or found stale."""

from collections.abc import Sequence

from guards.cargo.workspace import LOCK, MANIFEST
from guards.checks.registry import GUARDS
from guards.edit.fix_run import FixRun
from guards.fix_result import FixResult
from guards.fix_result.done import WereStale
from guards.fix_result.left import CannotRead, SparseCheckout
from guards.repo import paths


def unread_files(run: FixRun, folders: Sequence[str] = ("",)) -> FixResult:
    def is_concerned(path: str) -> bool:
        return any(paths.is_within(path, folder) for folder in folders)

    absent = tuple(filter(is_concerned, run.model.left_out))
    errors = (
        CannotRead(error)
        for path, error in run.model.read_errors.items()
        if paths.base_name(path) in (MANIFEST, LOCK)
        and is_concerned(path)
        and not run.config.is_allowed("files/unreadable", path, path)
    )
    return FixResult(left=[SparseCheckout(absent)] if absent else []).add(*errors)


def were_stale(run: FixRun) -> WereStale:
    """Cargo settles a lock against its manifests, so more may have moved than was planned."""
    changes = run.transaction.changes
    found = (
        GUARDS["lock-health"].check(run.transaction.first_model, run.config) if changes else None
    )
    findings = run.config.not_allowed(found.findings if found else ())
    stale = (at.path for f in findings if f.code == "lock-health/stale" for at in f.locations)
    return WereStale(sorted(changes.keys() & stale))
