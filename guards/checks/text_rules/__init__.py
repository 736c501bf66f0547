"""`text-rules`: files hold the text that they must, and none that they must not."""

from guards.checks.guard import Guard
from guards.checks.named_entries import NamedEntries
from guards.checks.search.pattern import PatternShape
from guards.config.section import Key, Section, Table, optional, required
from guards.config.shape import ListOf, PatternList, Text, WholeNumber
from guards.finding import Code


class TextRule(Section):
    table = "text-rules"

    name = required(Text(), "what findings call the rule")
    paths = Key(PatternList(), "the files that the rule is for", ["**"])
    require = Key(ListOf(PatternShape()), "regular expressions that each file must match", [])
    forbid = Key(ListOf(PatternShape()), "regular expressions that no file may match", [])
    first_lines = optional(WholeNumber(1), "only so many lines of each file are searched")
    header = optional(
        Text(),
        "text without comment marks, which `--fix` adds as a comment; "
        "with no `require`, each of its lines is required",
    )
    help = optional(Text(), "what a finding advises")

    def validate(self) -> None:
        if not (self.require or self.forbid or self.header):
            raise self.invalid("a rule needs `require`, `forbid` or `header`")
        if self.header and self.header.lstrip().startswith(("//", "/*", "# ", "<!--")):
            cause = "write `header` without comment marks: each file gets its own kind"
            raise self.invalid(cause, "header")


GUARD = Guard(
    "text-rules",
    "Files hold the text that they must, such as a license header, and none that is forbidden.",
    NamedEntries(Table(TextRule)),
    (
        Code(
            "text-rules/required",
            "A file lacks text that a rule requires.",
            "A new script has no `SPDX-License-Identifier` in its first lines.",
            "Add the text. If the rule has a `header`, `guards --fix` adds that.",
        ),
        Code(
            "text-rules/forbidden",
            "A file has text that a rule forbids.",
            "A `dbg!` is left in a library.",
            "Remove the text, or excuse the file with [[allow]].",
        ),
    ),
    has_edits=True,
)
