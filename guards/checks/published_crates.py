"""`published-crates`: not built yet."""

from guards.cargo.model import Model
from guards.checks.guard import Guard, Outcome
from guards.config.config import Config
from guards.config.shape import Key, ListOf, Table
from guards.errors import CannotRun


def check(model: Model, config: Config) -> Outcome:
    raise CannotRun("`published-crates` is not built yet")


GUARD = Guard("published-crates", Key(ListOf(Table({})), "Not built yet."), (), check)
