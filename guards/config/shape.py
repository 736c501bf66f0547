"""The shapes of config values. Each one reads a value and states its own JSON Schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import date
from typing import Any, Generic, TypeVar

from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.words import did_you_mean

Schema = dict[str, Any]
Value = TypeVar("Value")


class Invalid(Exception):
    def __init__(self, at: KeyPath, cause: str) -> None:
        super().__init__(cause)
        self.at = at


class Shape(ABC, Generic[Value]):
    @abstractmethod
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Value:
        """The value as the program uses it. Raises `Invalid`."""

    @abstractmethod
    def schema(self) -> Schema: ...


def require(holds: bool, at: KeyPath, wanted: str) -> None:
    if not holds:
        name = next(part for part in reversed(at) if isinstance(part, str))
        subject = f"each entry of `{name}`" if isinstance(at[-1], int) else f"`{name}`"
        raise Invalid(at, f"{subject} must be {wanted}")


class Parsed(Shape[Value]):
    """A string that is not blank. `convert` may raise ValueError with the cause."""

    def __init__(self, convert: Callable[[str], Value]) -> None:
        self._convert = convert

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Value:
        require(isinstance(value, str), at, "a string")
        require(bool(value.strip()), at, "a string that is not blank")
        try:
            return self._convert(value)
        except ValueError as error:
            raise Invalid(at, str(error)) from None

    def schema(self) -> Schema:
        return {"type": "string", "minLength": 1}


class Text(Parsed[str]):
    def __init__(self, convert: Callable[[str], str] = str) -> None:
        super().__init__(convert)


class Choice(Shape[str]):
    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> str:
        if value not in self._choices:
            hint = did_you_mean(str(value), self._choices)
            listed = f"one of {', '.join(self._choices)}" if len(self._choices) < 8 else "known"
            raise Invalid(at, f"`{str(value)[:80]}` is not {listed}{hint}")
        return str(value)

    def schema(self) -> Schema:
        return {"enum": list(self._choices)}


class Flag(Shape[bool]):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> bool:
        require(isinstance(value, bool), at, "true or false")
        return bool(value)

    def schema(self) -> Schema:
        return {"type": "boolean"}


class WholeNumber(Shape[int]):
    def __init__(self, least: int = 0) -> None:
        self._least = least

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> int:
        holds = type(value) is int and value >= self._least
        require(holds, at, f"a whole number, {self._least} or more")
        return int(value)

    def schema(self) -> Schema:
        return {"type": "integer", "minimum": self._least}


class Day(Shape[date]):
    def read(self, value: Any, document: TomlFile, at: KeyPath) -> date:
        require(type(value) is date, at, "a date without quotes, such as 2030-06-30")
        day: date = value
        return day

    def schema(self) -> Schema:
        return {"type": "string", "format": "date"}


class ListOf(Shape[list[Value]]):
    def __init__(self, item: Shape[Value], *, may_be_empty: bool = True) -> None:
        self._item = item
        self._may_be_empty = may_be_empty

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> list[Value]:
        if not isinstance(value, list):
            of_tables = self._item.schema().get("type") == "object"
            header = f": write [[{at[0]}]]" if len(at) == 1 else ""
            require(False, at, f"a list of tables{header}" if of_tables else "a list")
        require(bool(value) or self._may_be_empty, at, "a list that is not empty")
        return [self._item.read(item, document, (*at, index)) for index, item in enumerate(value)]

    def schema(self) -> Schema:
        least = {} if self._may_be_empty else {"minItems": 1}
        return {"type": "array", "items": self._item.schema(), **least}


class PatternList(Shape[Patterns]):
    def __init__(self, *, may_be_empty: bool = False) -> None:
        self._texts = ListOf(Text(_pattern), may_be_empty=may_be_empty)

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Patterns:
        return Patterns(self._texts.read(value, document, at))

    def schema(self) -> Schema:
        return self._texts.schema()


class MapOf(Shape[dict[str, Value]]):
    """A table with keys of the user's choice. `check_key` may raise ValueError with the cause."""

    def __init__(self, item: Shape[Value], check_key: Callable[[str], object] = str) -> None:
        self._item = item
        self._key = Parsed(check_key)

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> dict[str, Value]:
        require(isinstance(value, dict), at, "a table")
        for key in value:
            self._key.read(key, document, (*at, key))
        return {key: self._item.read(item, document, (*at, key)) for key, item in value.items()}

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self._item.schema()}


def repository_path(text: str) -> str:
    path = paths.resolve("", text)
    if paths.leaves_root(path):
        raise ValueError(f"`{text}` is not a path within the repository")
    return path


def _pattern(text: str) -> str:
    if ".." in text.removeprefix("!").split("/"):
        raise ValueError(f"`{text}` has `..`, but patterns start at the root and stay below it")
    return text
