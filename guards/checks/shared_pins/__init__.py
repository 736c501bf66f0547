"""`shared-pins`: some crates carry one pin in every manifest, and one copy in every lock."""

from guards.checks.guard import Guard
from guards.config.section import Table
from guards.config.shape import ListOf
from guards.finding import Code
from guards.policy.pin_groups import LOCK_CODE, SharedPinsEntry

GUARD = Guard(
    "shared-pins",
    "The listed crates carry one pin in every manifest and lock.",
    ListOf(Table(SharedPinsEntry)),
    (
        Code(
            "shared-pins/version",
            "A declaration has another version requirement than the authority manifest.",
            'The root says `runtime = "0.3.1"`, and a nested example still says `"0.2"`.',
            "`guards --fix`; `guards repin` moves the pin itself.",
        ),
        Code(
            "shared-pins/source",
            "A declaration has another form, git URL, git ref or path than the authority manifest.",
            "The root moved to a release, and one example still follows a git branch.",
            "`guards --fix`; `guards repin` moves the pin itself.",
        ),
        Code(
            LOCK_CODE,
            "A lock holds the crate from another source, at another version or commit, or twice.",
            "A workspace lacks the [patch] for a vendored fork, and builds the registry's copy.",
            "`guards --fix` relocks. If a dependent or a missing [patch] is the cause, it says so.",
        ),
        Code(
            "shared-pins/feature",
            "A feature in `forbid-features` is turned on.",
            '`gpu = ["runtime/jit"]` in a [features] table, where `jit` is forbidden.',
            "Take the feature out, or turn the crate's defaults off.",
        ),
    ),
)
