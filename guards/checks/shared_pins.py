"""`shared-pins`: not built yet."""

from guards.cargo.model import Model
from guards.checks.guard import Guard, Outcome
from guards.config.config import Config
from guards.config.shape import Key, ListOf, Table, Text, repository_path
from guards.errors import CannotRun


def check(model: Model, config: Config) -> Outcome:
    raise CannotRun("`shared-pins` is not built yet")


GUARD = Guard(
    "shared-pins",
    Key(
        ListOf(
            Table(
                {
                    "crates": Key(ListOf(Text(), may_be_empty=False), "the crates", required=True),
                    "authority": Key(Text(repository_path), "the manifest", "Cargo.toml"),
                    "forbid-features": Key(ListOf(Text()), "features", []),
                }
            )
        ),
        "Not built yet.",
    ),
    (),
    check,
)
