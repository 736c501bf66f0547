"""A table of the config as a class, whose keys are typed attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from guards.config.shape import Invalid, ListOf, Schema, Shape, Value, require
from guards.finding import Location
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.words import did_you_mean

Entry = TypeVar("Entry", bound="Section")


class Key(Generic[Value]):
    """One key of a section. `default` is given as TOML data; see also `required` and `optional`."""

    def __init__(self, shape: Shape[Value], description: str, default: object) -> None:
        self.shape = shape
        self.description = description
        self.default = default
        self.is_required = False

    def __set_name__(self, owner: type, name: str) -> None:
        # The attribute `in_` stands for the key `in`, which is a Python keyword.
        self.name = name.rstrip("_").replace("_", "-")

    def __get__(self, section: "Section", owner: type) -> Value:
        value: Value = section.values[self.name]
        return value


def required(shape: Shape[Value], description: str) -> Key[Value]:
    key = Key(shape, description, None)
    key.is_required = True
    return key


def optional(shape: Shape[Value], description: str) -> Key[Value | None]:
    untyped: Shape[Any] = shape
    return Key(untyped, description, None)


class Section:
    """One table of the config, with its defaults filled in and its location in the file."""

    # For a table at the top of the config, its name there.
    table: ClassVar[str]

    def __init__(
        self, document: TomlFile, at: KeyPath, values: dict[str, Any], written: frozenset[str]
    ) -> None:
        self._document = document
        # The table's key in the config, such as `("api-paths", 0)`.
        self.at = at
        self.values = values
        # The keys that the user wrote, as opposed to those that have their default.
        self.written = written

    def validate(self) -> None:
        """May raise `self.invalid(...)` for keys that clash."""

    def location(self, *key: str | int, found: str = "") -> Location:
        return self._document.location((*self.at, *key), found)

    def invalid(self, cause: str, *key: str | int) -> Invalid:
        return Invalid((*self.at, *key), cause)


class Table(Shape[Entry]):
    """The shape of a `Section` class. The extra keys in `more` are read only if present."""

    def __init__(self, kind: type[Entry], more: Mapping[str, Key[Any]] | None = None) -> None:
        self._kind = kind
        declared = (value for base in reversed(kind.__mro__) for value in vars(base).values())
        self._own = {key.name: key for key in declared if isinstance(key, Key)}
        self._more = {} if more is None else more

    @property
    def keys(self) -> dict[str, Key[Any]]:
        return {**self._own, **self._more}

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Entry:
        require(isinstance(value, dict), at, "a table")
        for name in value:
            if name not in self._own and name not in self._more:
                hint = did_you_mean(name, self.keys, cutoff=0)
                raise Invalid((*at, name), f"unknown key `{name[:80]}`{hint}")
        values = {}
        keys = self._own | {name: self._more[name] for name in value if name not in self._own}
        for name, key in keys.items():
            if key.is_required and name not in value:
                raise Invalid(at, f"`{name}` is missing: {key.description}")
            given = value.get(name, key.default)
            values[name] = None if given is None else key.shape.read(given, document, (*at, name))
        section = self._kind(document, at, values, frozenset(value))
        section.validate()
        return section

    def schema(self) -> Schema:
        properties = {
            name: {"description": key.description, **key.shape.schema()}
            | ({} if key.default is None else {"default": key.default})
            for name, key in self.keys.items()
        }
        needed = [name for name, key in self.keys.items() if key.is_required]
        table = {"type": "object", "additionalProperties": False, "properties": properties}
        return table | ({"required": needed} if needed else {})


class NamedEntries(ListOf[Entry]):
    """A list of tables whose `name` keys must be unique."""

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> list[Entry]:
        entries = super().read(value, document, at)
        first: dict[str, Entry] = {}
        for entry in entries:
            name = entry.values["name"]
            if first.setdefault(name, entry) is not entry:
                line = first[name].location("name").line
                raise entry.invalid(f"the name `{name}` is taken on line {line}", "name")
        return entries
