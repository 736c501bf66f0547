"""`--fix`: every fix that needs no judgment, in an order that leaves the tree clean in one run."""

from collections.abc import Callable, Collection

from guards.fixes.draft import Draft
from guards.fixes.inventory import mend_inventory
from guards.fixes.text_edits import mend_text


def mend(draft: Draft, guards: Collection[str], *, prune: bool) -> None:
    # Copies may lie in manifests, manifests decide the locks, and locks decide the inventory.
    steps: dict[str, Callable[[], None]] = {
        "pin-copies": lambda: mend_text(draft, "pin-copies"),
        "api-paths": lambda: mend_text(draft, "api-paths"),
        "licenses": lambda: mend_inventory(draft, prune=prune),
    }
    for guard, step in steps.items():
        if guard in guards:
            step()
