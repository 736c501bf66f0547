"""The shapes of config values. Each one reads a value and states its own JSON Schema."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple

from guards.finding import Location
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.words import did_you_mean

Schema = dict[str, Any]


class Invalid(Exception):
    def __init__(self, at: KeyPath, cause: str) -> None:
        super().__init__(cause)
        self.at = at


class Section:
    """A table of the config, with its defaults filled in. It knows where it is written."""

    def __init__(
        self, document: TomlFile, at: KeyPath, values: dict[str, Any], written: frozenset[str]
    ) -> None:
        self._document = document
        self._values = values
        self.at = at
        self.written = written

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def location(self, *key: str | int, found: str = "") -> Location:
        return self._document.location((*self.at, *key), found)

    def invalid(self, cause: str, *key: str | int) -> Invalid:
        return Invalid((*self.at, *key), cause)


class Shape(ABC):
    @abstractmethod
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        """The value as the program uses it. Raises `Invalid`."""

    @abstractmethod
    def schema(self) -> Schema: ...


def _require(holds: bool, at: KeyPath, wanted: str) -> None:
    if not holds:
        name = next(part for part in reversed(at) if isinstance(part, str))
        subject = f"each entry of `{name}`" if isinstance(at[-1], int) else f"`{name}`"
        raise Invalid(at, f"{subject} must be {wanted}")


class Text(Shape):
    """A string that is not blank. `convert` may raise ValueError with the cause."""

    def __init__(self, convert: Callable[[str], Any] = str) -> None:
        self._convert = convert

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        _require(isinstance(value, str), at, "a string")
        _require(bool(value.strip()), at, "a string that is not blank")
        try:
            return self._convert(value)
        except ValueError as error:
            raise Invalid(at, str(error)) from None

    def schema(self) -> Schema:
        return {"type": "string", "minLength": 1}


class Choice(Shape):
    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        if value not in self._choices:
            hint = did_you_mean(str(value), self._choices)
            listed = f"one of {', '.join(self._choices)}" if len(self._choices) < 8 else "known"
            raise Invalid(at, f"`{str(value)[:80]}` is not {listed}{hint}")
        return value

    def schema(self) -> Schema:
        return {"enum": list(self._choices)}


class Flag(Shape):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        _require(isinstance(value, bool), at, "true or false")
        return value

    def schema(self) -> Schema:
        return {"type": "boolean"}


class Day(Shape):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        _require(type(value) is date, at, "a date without quotes, such as 2030-06-30")
        return value

    def schema(self) -> Schema:
        return {"type": "string", "format": "date"}


class ListOf(Shape):
    def __init__(self, item: Shape, *, may_be_empty: bool = True) -> None:
        self._item = item
        self._may_be_empty = may_be_empty

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        of_tables = isinstance(self._item, Table)
        header = f": write [[{at[0]}]]" if of_tables and len(at) == 1 else ""
        _require(
            isinstance(value, list), at, f"a list of tables{header}" if of_tables else "a list"
        )
        _require(bool(value) or self._may_be_empty, at, "a list that is not empty")
        return [self._item.read(item, document, (*at, index)) for index, item in enumerate(value)]

    def schema(self) -> Schema:
        least = {} if self._may_be_empty else {"minItems": 1}
        return {"type": "array", "items": self._item.schema(), **least}


class PatternList(ListOf):
    """Read as `Patterns`."""

    def __init__(self, *, may_be_empty: bool = False) -> None:
        super().__init__(Text(_pattern), may_be_empty=may_be_empty)

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        return Patterns(super().read(value, document, at))


class MapOf(Shape):
    """A table whose keys are the user's. `check_key` may raise ValueError with the cause."""

    def __init__(self, item: Shape, check_key: Callable[[str], object] = str) -> None:
        self._item = item
        self._key = Text(check_key)

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        _require(isinstance(value, dict), at, "a table")
        for key in value:
            self._key.read(key, document, (*at, key))
        return {key: self._item.read(item, document, (*at, key)) for key, item in value.items()}

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self._item.schema()}


class Key(NamedTuple):
    shape: Shape
    description: str
    # As it would be written. With none, an absent key reads as None.
    default: Any = None
    required: bool = False


class Table(Shape):
    """Read as a `Section`. `check` may raise `section.invalid(...)` for keys that clash."""

    def __init__(
        self, keys: Mapping[str, Key], check: Callable[[Section], None] | None = None
    ) -> None:
        self.keys = keys
        self._check = check

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Any:
        _require(isinstance(value, dict), at, "a table")
        for name in value:
            if name not in self.keys:
                hint = did_you_mean(name, self.keys, cutoff=0)
                raise Invalid((*at, name), f"unknown key `{name[:80]}`{hint}")
        values = {}
        for name, key in self.keys.items():
            if key.required and name not in value:
                raise Invalid(at, f"`{name}` is missing: {key.description}")
            given = value.get(name, key.default)
            values[name] = None if given is None else key.shape.read(given, document, (*at, name))
        section = Section(document, at, values, frozenset(value))
        if self._check:
            self._check(section)
        return section

    def schema(self) -> Schema:
        properties = {
            name: {"description": key.description, **key.shape.schema()}
            | ({} if key.default is None else {"default": key.default})
            for name, key in self.keys.items()
        }
        required = [name for name, key in self.keys.items() if key.required]
        table = {"type": "object", "additionalProperties": False, "properties": properties}
        return table | ({"required": required} if required else {})


def repository_path(text: str) -> str:
    path = paths.resolve("", text)
    if paths.leaves_root(path):
        raise ValueError(f"`{text}` is not a path within the repository")
    return path


def regular_expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _pattern(text: str) -> str:
    if ".." in text.removeprefix("!").split("/"):
        raise ValueError(f"`{text}` has `..`, but patterns start at the root and stay below it")
    return text
