"""The in-tree crates that are consumed from a registry."""

from collections import Counter
from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.policy.folders import examples_folder, is_own_code
from guards.policy.pin_groups import OVERRIDE_KINDS
from guards.policy.pin_locks import copies_in_use


def published_crates(model: Model) -> Iterator[tuple[Crate, bool]]:
    """Each crate that is taken from a registry, and whether that is the usual way to take it."""
    namesakes = Counter(crate.name for crate in model.crates)
    for crate in model.crates:
        name, version = crate.name, crate.version
        is_library = is_own_code(crate.folder) and not examples_folder(crate.folder)
        if not (version and is_library) or namesakes[name] > 1:
            continue
        declarations = model.pinning(name)
        # A [patch] says that the tree's copy is the one to use.
        is_fork = any(d.kind in OVERRIDE_KINDS for d in declarations)
        if is_fork or crate.field("publish") in (False, []):
            continue
        pins = [d.pin for d in declarations if d.pin]
        locked = [
            copy
            for workspace, lock in model.live_locks.items()
            if lock.named(name)
            for copy in copies_in_use(workspace, lock, name, [name])
        ]
        required = [p.requirement for p in pins if p.form == "registry" and p.requirement]
        releases = [copy.version for copy in locked if copy.is_registry]
        releases += [bound for requirement in required if (bound := requirement.lower_bound)]
        # A release that is ahead of the tree belongs to a stranger of the same name.
        if not releases or max(releases) > version:
            continue
        # What only third parties ask for is their choice, and no rule of this repository.
        is_chosen = bool(required) or not pins
        is_usual = is_chosen and 2 * len(releases) >= len(pins) + len(locked)
        if is_usual or (required and any(r.range == version.range for r in releases)):
            yield crate, is_usual
