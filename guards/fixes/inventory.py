"""`guards licenses --fix`: not built yet."""

from guards.errors import CannotRun
from guards.fixes.draft import Draft


def mend_inventory(draft: Draft, *, prune: bool) -> None:
    raise CannotRun("`licenses --fix` is not built yet")
