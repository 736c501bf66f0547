"""A first `guards.toml`, worked out from what the repository holds."""

from guards.checks.ffi_signatures.propose import propose_ffi
from guards.checks.licenses.propose import propose_licenses
from guards.checks.lock_parity.propose import propose_lock_groups, propose_required_locks
from guards.checks.pin_copies.propose import propose_toolchain
from guards.checks.published_crates.propose import propose_published_crates
from guards.checks.shared_pins.propose import propose_shared_pins
from guards.commands.init_exclusions import propose_exclusions
from guards.commands.init_trial import Trial
from guards.repo.tree import Tree

_HEADER = """\
# Written by `guards init` from what the repository held. Change it freely.
# `guards explain GUARD` lists a guard's keys.
"""
_PROPOSERS = (
    propose_lock_groups,
    propose_required_locks,
    propose_shared_pins,
    propose_published_crates,
    propose_licenses,
    propose_toolchain,
    propose_ffi,
)


def propose_config(tree: Tree) -> bytes:
    """An entry that would give a `config/*` finding is never written."""
    exclusions = list(propose_exclusions(Trial(tree).model))
    trial = Trial(tree, "".join(entry.text for entry in exclusions))
    proposed = (entry for propose in _PROPOSERS for entry in propose(trial))
    entries = [*exclusions, *(e for e in proposed if not e.is_active or trial.is_sound(e))]
    return "\n".join([_HEADER, *(entry.text for entry in entries)]).encode(errors="replace")
