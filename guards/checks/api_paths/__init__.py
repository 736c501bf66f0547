"""`api-paths`: text that no compiler checks names only Rust paths that are there today."""

from guards.checks.api_paths.rules import BANNED, MOVED, NO_SOURCE, UNRESOLVED, ApiPathsEntry
from guards.checks.guard import Guard
from guards.config.section import Table
from guards.config.shape import ListOf
from guards.finding import Code

GUARD = Guard(
    "api-paths",
    "Docs, comments and templates name no path that is missing, has moved or is banned.",
    ListOf(Table(ApiPathsEntry)),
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
        Code(
            UNRESOLVED,
            "A path starts at a crate, and names nothing in its source. In a doc comment, it is a "
            "warning.",
            "A README has `use gpu::Config;`, and the crate has only `gpu::simt::Config`.",
            "Correct the path. `guards moves --since REV` finds where it went.",
        ),
        Code(
            NO_SOURCE,
            "The source of a crate in `crates` is not on the machine, so it was not read.",
            "A new CI runner has not downloaded the locked release.",
            "Run `guards fetch`.",
        ),
    ),
    has_edits=True,
)
