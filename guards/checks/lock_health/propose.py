"""`[lock-health]`: the workspaces that must have a lock."""

from collections.abc import Iterator

from guards.checks.lock_families import covered, lock_families
from guards.checks.proposal import Proposal, Trial
from guards.policy.folders import is_own_code


def propose(trial: Trial) -> Iterator[Proposal]:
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
