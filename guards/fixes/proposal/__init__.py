"""A first `guards.toml`, worked out from what the repository holds."""

from guards.fixes.proposal.exclusions import propose_exclusions
from guards.fixes.proposal.ffi import propose_ffi
from guards.fixes.proposal.licenses import propose_licenses
from guards.fixes.proposal.locks import propose_lock_groups, propose_required_locks
from guards.fixes.proposal.pins import propose_shared_pins
from guards.fixes.proposal.published import propose_published_crates
from guards.fixes.proposal.toolchain import propose_toolchain
from guards.fixes.proposal.trial import Trial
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
