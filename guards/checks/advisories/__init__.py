"""`advisories`: no lock holds a release that the RustSec database warns of."""

from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table, optional
from guards.config.shape import Choice, ListOf, PatternList, Text, WholeNumber, repository_path
from guards.finding import Code

MAX_AGE_DAYS = 90


class AdvisoriesEntry(Section):
    table = "advisories"

    paths = Key(PatternList(), "the locks to audit", ["**"])
    max_age_days = Key(WholeNumber(), "how old the database's last commit may be", MAX_AGE_DAYS)
    deny = Key(ListOf(Choice("unsound", "unmaintained")), "the warnings that are errors", [])
    ignore_lists = optional(
        ListOf(Text(repository_path)),
        "whose `advisories.ignore` counts; default: the nearest deny.toml and audit.toml",
    )


GUARD = Guard(
    "advisories",
    "No lock holds a release that the RustSec database warns of.",
    Table(AdvisoriesEntry),
    (
        Code(
            "advisories/vulnerable",
            "A locked release has a known vulnerability.",
            "A hundred locks hold a parser that reads past the end of a buffer.",
            "`guards advisories --fix` moves each pin to the nearest safe release.",
        ),
        Code(
            "advisories/no-database",
            "There is no advisory database that can be read, so nothing was audited.",
            "A new CI runner has never fetched it.",
            "Run `guards fetch`, or set GUARDS_ADVISORY_DB to a clone.",
        ),
        Code(
            "advisories/unsound",
            "A locked release lets safe code cause undefined behaviour.",
            "A crate's safe function can hand out two mutable references.",
            "`guards advisories --fix` moves each pin to the nearest safe release.",
            "warning",
        ),
        Code(
            "advisories/unmaintained",
            "A locked crate is no longer maintained.",
            "Its repository is archived.",
            "Move to another crate, or list the advisory as ignored.",
            "warning",
        ),
        Code(
            "advisories/old-database",
            "The database is older than `max-age-days`, so advisories may be missing.",
            "The clone was fetched last year.",
            "Run `guards fetch`.",
            "warning",
        ),
    ),
)
