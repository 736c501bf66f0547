"""Why a lock is stale."""

from typing import NamedTuple

from guards.cargo.lock import Package


class Cause(NamedTuple):
    """Reads as `who` followed by `what`: "host" "now needs parser"."""

    crate: str
    who: str
    what: str
    # The entry that is out of date, if there is one.
    entry: Package | None = None
