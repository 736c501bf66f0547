"""`[lock-health]`: the workspaces that must have a lock, and the locks that may stay stale."""

from collections.abc import Iterator

from guards.checks.lock_families import covered, lock_families
from guards.checks.proposal import Proposal, Trial, allow
from guards.policy.folders import is_fixture, is_own_code
from guards.repo import paths


def propose(trial: Trial) -> Iterator[Proposal]:
    yield from _required_locks(trial)
    findings = trial.findings(Proposal("lock-health", "", None))
    reason = "Test input that was stale when `guards init` ran."
    allows = []
    for code in ("lock-health/stale", "lock-health/leftover"):
        locks = {at.path for f in findings if f.code == code for at in f.locations}
        allows += allow(code, "", [p for p in locks if is_fixture(paths.parent(p))], reason)
    if allows:
        comment = "A test may need these locks as they are, so `guards --fix` leaves them."
        yield Proposal("lock-health", comment, None, allows=allows)


def _required_locks(trial: Trial) -> Iterator[Proposal]:
    """Only where every workspace has a lock today: libraries often commit none."""
    model = trial.model
    everything = model.workspaces
    own = [w for w in everything if w.lock_path in model.lock_paths and is_own_code(w.folder)]
    for patterns in (["**"], *lock_families(model, own)):
        workspaces = covered(patterns, everything)
        if len(workspaces) > 1 and all(w.lock_path in model.lock_paths for w in workspaces):
            comment = "Each of these workspaces has a lock, and a new one must too."
            yield Proposal("lock-health", comment, {"require-locks": patterns})
            return
