"""A list of config tables, no two of which have the same `name`."""

from typing import Any

from guards.config.section import Entry
from guards.config.shape import ListOf
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath


class NamedEntries(ListOf[Entry]):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> list[Entry]:
        entries = super().read(value, document, at)
        first: dict[str, Entry] = {}
        for entry in entries:
            name = entry.values["name"]
            if first.setdefault(name, entry) is not entry:
                line = first[name].location("name").line
                raise entry.invalid(f"the name `{name}` is taken on line {line}", "name")
        return entries
