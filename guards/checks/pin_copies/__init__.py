"""`pin-copies`: a value that is written in many files is the same in all of them."""

from guards.checks.guard import Guard
from guards.checks.search.node import DottedKey
from guards.checks.search.pattern import PatternShape
from guards.config.section import Key, NamedEntries, Section, Table, optional, required
from guards.config.shape import ListOf, Parsed, PatternList, Text, repository_path
from guards.finding import Code


class Finder(Section):
    key = optional(
        Parsed(DottedKey), "a dotted key of a TOML, JSON or YAML file; `*` is any key or item"
    )
    pattern = optional(
        PatternShape(),
        "a regular expression, whose group 1 is the value if it has one; "
        "beside `key`, it searches that key's value",
    )


class PinSource(Finder):
    file = optional(Text(repository_path), "the file that states the value")
    shared_pin = optional(Text(), "a crate of a [[shared-pins]] group, for its version")

    def validate(self) -> None:
        if self.shared_pin:
            if len(self.written) > 1:
                raise self.invalid("`shared-pin` can't go with `file`, `key` or `pattern`")
        elif "file" not in self.written or len(self.written) == 1:
            raise self.invalid("`source` needs `shared-pin`, or `file` with `key` or `pattern`")


class Copies(Finder):
    paths = Key(PatternList(), "the files that hold copies", ["**"])

    def validate(self) -> None:
        if not self.written & {"key", "pattern"}:
            raise self.invalid("each entry of `copies` needs `key` or `pattern`")


class PinCopiesEntry(Section):
    table = "pin-copies"

    name = required(Text(), "what findings call the value")
    source = optional(
        Table(PinSource), "where the right value is stated; without it, the majority stands"
    )
    copies = required(ListOf(Table(Copies), may_be_empty=False), "where the value is repeated")


GUARD = Guard(
    "pin-copies",
    "Every copy of a pinned value agrees with its source.",
    NamedEntries(Table(PinCopiesEntry)),
    (
        Code(
            "pin-copies/mismatch",
            "A copy of a value differs from its source or, with no source, from most other copies.",
            "rust-toolchain.toml moved to a new nightly, and the README installs the old one.",
            "`guards --fix` replaces the value in each copy.",
        ),
    ),
    has_edits=True,
)
