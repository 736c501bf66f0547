"""A parsed TOML file that can point at, and rewrite, any of its values."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import tomli

from guards.errors import Unreadable
from guards.finding import Edit, Location
from guards.repo.text import TextFile
from guards.repo.toml_spans import KeyPath, Span, scan

MAX_NESTING = 100


class TomlFile:
    def __init__(self, file: TextFile) -> None:
        file.require_utf8()
        self.file = file
        self.path = file.path
        try:
            self.data: dict[str, Any] = tomli.loads(file.text)
        except tomli.TOMLDecodeError as error:
            raise _syntax_error(file, error) from None
        except RecursionError:
            raise _too_deep(file) from None
        except ValueError as error:
            raise Unreadable(file.path, f"invalid TOML: {error}") from None
        if file.text.count("[") + file.text.count("{") > MAX_NESTING and _is_deep(self.data):
            raise _too_deep(file)

    @cached_property
    def spans(self) -> dict[KeyPath, Span]:
        return scan(self.file.text)

    @cached_property
    def _starts(self) -> dict[KeyPath, int]:
        """The offset of each key. An implicit table starts where its first key does."""
        starts: dict[KeyPath, int] = {}
        for key, span in self.spans.items():
            starts[key] = span.start
            for length in range(1, len(key)):
                starts.setdefault(key[:length], span.start)
        return starts

    def value(self, key: KeyPath) -> Any:
        return value_at(self.data, key)

    def offset(self, key: KeyPath) -> int:
        """Where the key is written, or else the nearest table above it."""
        while key and key not in self._starts:
            key = key[:-1]
        return self._starts.get(key, 0)

    def location(self, key: KeyPath, found: str = "", edits: Iterable[Edit] = ()) -> Location:
        """The place of the key's value. Reports show `found`, the wrong value, beside it."""
        return self.file.location(self.offset(key), found, edits)

    def unreadable(self, key: KeyPath, cause: str) -> Unreadable:
        return self.file.unreadable(self.offset(key), cause)

    def replace_string(self, key: KeyPath, value: str) -> Edit:
        """An edit that gives the key a new string, in the quotes that it has."""
        span = self.spans[key]
        quoted = quote(value, like=self.file.text[span.value_start])
        return Edit(span.value_start, span.value_end, quoted)


def value_at(data: Any, key: KeyPath) -> Any:
    for part in key:
        data = data[part]
    return data


def quote(value: str, like: str = '"') -> str:
    if like == "'" and "'" not in value and value.isprintable():
        return f"'{value}'"
    if '"' not in value and "\\" not in value and value.isprintable():
        return f'"{value}"'
    import json

    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _syntax_error(file: TextFile, error: tomli.TOMLDecodeError) -> Unreadable:
    if conflict := file.conflict():
        return conflict
    line = file.text.split("\n", error.lineno)[error.lineno - 1].removesuffix("\r")
    hint = "; the line looks like a template" if "{{" in line or "{%" in line else ""
    if line.startswith("```"):
        hint = "; the line is a Markdown fence, so remove it"
    # Name a character that editors do not show, such as a no-break space or a lone CR.
    if not (found := line[error.colno - 1 : error.colno].strip(" \t")).isprintable():
        hint = f"; there is an invisible character here, U+{ord(found):04X}"
    cause = f"invalid TOML: {error.msg[:1].lower()}{error.msg[1:200]}{hint}"
    return Unreadable(file.path, cause, error.lineno, error.colno)


def _too_deep(file: TextFile) -> Unreadable:
    return Unreadable(file.path, f"values are nested more than {MAX_NESTING} deep")


def _is_deep(data: dict[str, Any]) -> bool:
    level: list[Any] = [data]
    for _ in range(MAX_NESTING + 1):
        level = [
            item
            for value in level
            for item in (value.values() if isinstance(value, dict) else value)
            if isinstance(item, dict | list)
        ]
    return bool(level)
