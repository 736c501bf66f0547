"""`api-paths`: text that no compiler checks names no Rust path that has moved or is banned."""

from guards.cargo.model import Model
from guards.checks.api_paths.rules import BANNED, MOVED, check_rules, read_path
from guards.checks.guard import Guard, Outcome
from guards.config.config import Config
from guards.config.shape import Key, ListOf, MapOf, PatternList, Table, Text
from guards.finding import Code


def check(model: Model, config: Config) -> Outcome:
    from guards.checks.api_paths.check import search

    return search(model.files, config)


_ENTRY = Table(
    {
        "paths": Key(PatternList(), "the text files to search", ["**"]),
        "moved": Key(MapOf(Text(read_path), read_path), "each old path, and its new one", {}),
        "banned": Key(MapOf(Text(), read_path), "each path, and what to do instead", {}),
    },
    check_rules,
)

GUARD = Guard(
    "api-paths",
    Key(ListOf(_ENTRY), "Docs, comments and templates name no path that has moved or is banned."),
    (
        Code(
            MOVED,
            "A text names a Rust path that has moved.",
            "A README has `use gpu::{Context, Config};` after `Config` moved to `gpu::launch`.",
            "`guards --fix`. A `guards: allow api-paths` comment keeps one that is on purpose.",
        ),
        Code(
            BANNED,
            "A text names a Rust path that the config bans.",
            "A book page still calls `Module::from_text`, which was removed.",
            "Follow the config's advice. A `guards: allow api-paths` comment keeps the path.",
        ),
    ),
    check,
)
