"""The in-tree crates that are consumed from a registry."""

from collections import Counter
from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.policy.folders import examples_folder, is_own_code
from guards.policy.pin_groups import OVERRIDE_KINDS, copies_in_use


def publishable_crates(model: Model) -> Iterator[Crate]:
    namesakes = Counter(crate.name for crate in model.crates)
    for crate in model.crates:
        is_library = is_own_code(crate.folder) and not examples_folder(crate.folder)
        # A [patch] says that the tree's copy is the one to use.
        is_fork = any(d.kind in OVERRIDE_KINDS for d in model.declarations_of(crate.name))
        is_private = crate.field("publish") in (False, [])
        if is_library and namesakes[crate.name] == 1 and not (is_fork or is_private):
            yield crate


def published_crates(model: Model) -> Iterator[tuple[Crate, bool]]:
    """Each in-tree crate that is also used from a registry, and whether that is its usual use."""
    for crate in publishable_crates(model):
        name, version = crate.name, crate.version
        if not version:
            continue
        pins = [d.pin for d in model.declarations_of(name) if d.pin]
        by_lock = [
            copies_in_use(workspace, model.live_locks[workspace], name, [name])
            for workspace in model.locked_copies(name)
        ]
        locked = [copy for copies in by_lock for copy in copies]
        required = [p.requirement for p in pins if p.form == "registry" and p.requirement]
        releases = [copy.version for copy in locked if copy.is_registry]
        releases += [bound for requirement in required if (bound := requirement.lower_bound)]
        # A release newer than the tree's version must be an unrelated crate of the same name.
        if not releases or max(releases) > version:
            continue
        # A release that only third-party crates depend on was not this repository's choice, unless
        # most locks hold no other copy.
        only_released = sum(
            bool(copies) and all(c.is_registry and c.version.range == version.range for c in copies)
            for copies in by_lock
        )
        is_chosen = bool(required) or not pins or only_released > max(1, len(by_lock) / 2)
        is_usual = is_chosen and 2 * len(releases) >= len(pins) + len(locked)
        if is_usual or (required and any(r.range == version.range for r in releases)):
            yield crate, is_usual
