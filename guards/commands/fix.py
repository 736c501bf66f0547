"""`--fix`: every fix that needs no judgment, in an order that leaves the tree clean in one run."""

from collections.abc import Callable, Collection

from guards.checks.licenses.fix import mend_inventory
from guards.checks.lock_health.fix import refresh_locks
from guards.checks.shared_pins.fix import mend_stragglers
from guards.checks.text_fix import mend_text
from guards.edit.transaction import Draft


def mend(draft: Draft, guards: Collection[str], *, prune: bool) -> None:
    # Copies may lie in manifests, manifests decide the locks, and locks decide the inventory.
    # Copies come twice, since their source may be a lock.
    steps: list[tuple[str, Callable[[], None]]] = [
        ("pin-copies", lambda: mend_text(draft, "pin-copies")),
        ("shared-pins", lambda: mend_stragglers(draft)),
        ("lock-health", lambda: refresh_locks(draft)),
        ("pin-copies", lambda: mend_text(draft, "pin-copies")),
        ("api-paths", lambda: mend_text(draft, "api-paths")),
        ("licenses", lambda: mend_inventory(draft, prune=prune)),
    ]
    for guard, step in steps:
        if guard in guards:
            step()
