"""`manifest-parity`: manifests agree with each other, and with the docs, where no lock shows it."""

from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table
from guards.config.shape import ListOf, PatternList, Text
from guards.finding import Code


class ManifestParityEntry(Section):
    table = "manifest-parity"

    paths = Key(PatternList(), "the manifests and docs of one group", ["**"])
    same_version = Key(ListOf(Text()), "in-tree crates that are released together", [])


GUARD = Guard(
    "manifest-parity",
    "Manifests agree on ranges, Rust versions and releases, and the docs follow them.",
    ListOf(Table(ManifestParityEntry)),
    (
        Code(
            "manifest-parity/range",
            "A crate is required at ranges that exclude each other.",
            "Forty manifests take heapless 0.9, and three still take 0.8.",
            "`guards repin CRATE@OLD --version NEW`, or `guards upgrade CRATE`.",
        ),
        Code(
            "manifest-parity/rust-version",
            "A crate promises an older Rust than a path dependency needs, or needs a newer one "
            "than its pinned toolchain.",
            'A crate has `rust-version = "1.70"`, and builds one that has 1.80.',
            "Raise the `rust-version`, or the toolchain.",
        ),
        Code(
            "manifest-parity/version",
            "The crates of `same-version` differ.",
            "A release raised all of them to 0.5.0 but the macros crate.",
            "`guards set-version VERSION CRATE`.",
        ),
        Code(
            "manifest-parity/snippet",
            "A dependency line in Markdown asks for an in-tree crate at a range that it has left.",
            'The README says `mast = "0.4"`, and the crate is at 0.5.0.',
            "`guards --fix` rewrites it, at the same precision.",
        ),
    ),
    has_edits=True,
)
