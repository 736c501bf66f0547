"""`licenses`: every third-party crate of every workspace has a row in one inventory."""

from guards.cargo.manifest import DEPENDENCY_TABLES
from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table, optional, required
from guards.config.shape import Choice, Flag, ListOf, PatternList, Text, repository_path
from guards.finding import Code

MISSING = "licenses/missing-row"
NOT_ALLOWED = "licenses/not-allowed"
SOURCE_NOT_ALLOWED = "licenses/source-not-allowed"
INVALID = "licenses/invalid-spdx"
OUTDATED = "licenses/outdated-row"
UNUSED = "licenses/unused-row"

FIX_COMMAND = "guards licenses --fix"


def _file_path(text: str) -> str:
    path = repository_path(text)
    if not path or text.endswith(("/", "\\")) or "\0" in path:
        raise ValueError(f"`{text}` is not the path of a file")
    return path


class Columns(Section):
    name = optional(Text(), "the header over the crate's name")
    version = optional(Text(), "the header over its version")
    license = optional(Text(), "the header over its SPDX expression")
    source = optional(Text(), "the header over its source, as a lock spells it")
    party = optional(Text(), "the header over first or third party")
    repository = optional(Text(), "the header over its repository's URL")
    description = optional(Text(), "the header over its description")
    authors = optional(Text(), "the header over its authors")

    @property
    def by_role(self) -> dict[str, str]:
        return {role: header for role, header in self.values.items() if header}


class LicensesEntry(Section):
    table = "licenses"

    inventory = required(Text(_file_path), "the CSV file with a row for each crate")
    policy = optional(Text(_file_path), "a deny.toml whose licenses and sources are enforced")
    paths = Key(PatternList(), "the workspaces that the inventory covers", ["**"])
    direct_only = Key(
        PatternList(may_be_empty=True),
        "workspace roots that need rows only for what they declare",
        [],
    )
    members = Key(Flag(), "whether the members of those workspaces need rows too", False)
    kinds = Key(
        ListOf(Choice(*DEPENDENCY_TABLES), may_be_empty=False),
        "which declared dependencies count",
        list(DEPENDENCY_TABLES),
    )
    check_versions = optional(
        Flag(), "whether a lock must hold each row's version and source; on with a version column"
    )
    columns = Key(Table(Columns), "the headers of an inventory in a layout of its own", {})
    encoding = Key(
        Choice("utf-8", "windows-1252", "utf-16le", "utf-16be"),
        "the encoding of an inventory that has no byte order mark",
        "utf-8",
    )


GUARD = Guard(
    "licenses",
    "Every third-party crate has a row in the inventory, and meets the policy.",
    Table(LicensesEntry),
    (
        Code(
            MISSING,
            "A workspace uses a crate that has no row in the license inventory.",
            "A new example locks rayon, which nothing else in the repository uses.",
            "`guards licenses --fix` adds the row from cargo's metadata.",
        ),
        Code(
            NOT_ALLOWED,
            "The policy's allow list and exceptions do not satisfy a row's license expression.",
            "A row says `MIT AND GPL-3.0-only`, and deny.toml allows only MIT.",
            "Drop the dependency, or allow the license or add an exception in deny.toml.",
        ),
        Code(
            SOURCE_NOT_ALLOWED,
            "A crate comes from a git repository or registry that the policy's [sources] denies.",
            'An example takes a fork from git, and deny.toml has `unknown-git = "deny"`.',
            "Take the crate from an allowed source, or list the URL in deny.toml.",
        ),
        Code(
            INVALID,
            "A row's license is empty, or is no SPDX expression.",
            "The cell says `Apache 2`, or is empty because the crate has only a license file.",
            "Write the expression; `LicenseRef-name` stands for a license that SPDX does not list.",
        ),
        Code(
            OUTDATED,
            "With `check-versions`: no lock holds the version or source that a row states.",
            "The row says syn 2.0.114, and every lock has moved to 2.0.117.",
            "`guards licenses --fix` updates the row.",
        ),
        Code(
            UNUSED,
            "No checked lock or manifest names a row's crate.",
            "The last example that used libm was deleted.",
            "`guards licenses --fix --prune` removes the row.",
            severity="warning",
        ),
    ),
)
