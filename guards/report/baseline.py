"""What `--since` compared a run with."""

from typing import NamedTuple

from guards.words import count


class Baseline(NamedTuple):
    revision: str
    # The merge base. None before the first commit.
    commit: str | None
    # How many wrong places it had too, which the report leaves out.
    known: int

    def __str__(self) -> str:
        at = f" ({self.commit[:10]})" if self.commit else ""
        left_out = f"; {count(self.known, 'older place')} left out" if self.known else ""
        return f"only what is new since {self.revision}{at}{left_out}"
