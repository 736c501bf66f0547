"""`api-paths`: text that no compiler checks names no Rust path that has moved or is banned."""

from guards.checks.api_paths.rules import BANNED, MOVED, ApiPathsEntry
from guards.checks.guard import Guard
from guards.config.section import Table
from guards.config.shape import ListOf
from guards.finding import Code

GUARD = Guard(
    "api-paths",
    "Docs, comments and templates name no path that has moved or is banned.",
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
    ),
)
