"""`pin-copies`: a value that is written in many files is the same in all of them."""

from typing import Any

from guards.cargo.model import Model
from guards.checks.guard import Guard, Outcome
from guards.checks.pin_copies.dotted_key import DottedKey
from guards.config.config import Config
from guards.config.shape import (
    Key,
    ListOf,
    PatternList,
    Section,
    Table,
    Text,
    regular_expression,
    repository_path,
)
from guards.finding import Code
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath


def check(model: Model, config: Config) -> Outcome:
    from guards.checks.pin_copies.check import compare_entries

    return compare_entries(model, config)


def _check_source(source: Section) -> None:
    if "shared-pin" in source.written:
        if len(source.written) > 1:
            raise source.invalid("`shared-pin` can't go with `file`, `key` or `pattern`")
    elif "file" not in source.written or len(source.written) == 1:
        raise source.invalid("`source` needs `shared-pin`, or `file` with `key` or `pattern`")


def _check_copies(copies: Section) -> None:
    if not copies.written & {"key", "pattern"}:
        raise copies.invalid("each entry of `copies` needs `key` or `pattern`")


class _NamedEntries(ListOf):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        entries = super().read(value, document, at)
        first: dict[str, Section] = {}
        for entry in entries:
            earlier = first.setdefault(entry["name"], entry)
            if earlier is not entry:
                line = earlier.location("name").line
                raise entry.invalid(f"the name `{entry['name']}` is taken on line {line}", "name")
        return entries


_FINDERS = {
    "key": Key(Text(DottedKey), "a dotted key of a TOML or JSON file; `*` is any key or item"),
    "pattern": Key(
        Text(regular_expression),
        "a regular expression, whose group 1 is the value if it has one; "
        "beside `key`, it searches that key's value",
    ),
}
_SOURCE = Table(
    {
        "file": Key(Text(repository_path), "the file that states the value"),
        **_FINDERS,
        "shared-pin": Key(Text(), "a crate of a [[shared-pins]] group, for its version"),
    },
    _check_source,
)
_COPIES = Table(
    {"paths": Key(PatternList(), "the files that hold copies", ["**"]), **_FINDERS}, _check_copies
)
_ENTRY = Table(
    {
        "name": Key(Text(), "what findings call the value", required=True),
        "source": Key(_SOURCE, "where the right value is stated; without it, the majority stands"),
        "copies": Key(
            ListOf(_COPIES, may_be_empty=False), "where the value is repeated", required=True
        ),
    }
)

GUARD = Guard(
    "pin-copies",
    Key(_NamedEntries(_ENTRY), "Every copy of a pinned value agrees with its source."),
    (
        Code(
            "pin-copies/mismatch",
            "A copy of a value differs from its source or, with no source, from most other copies.",
            "rust-toolchain.toml moved to a new nightly, and the README installs the old one.",
            "`guards --fix` replaces the value in each copy.",
        ),
    ),
    check,
)
