"""Reading a JSON file's values with their offsets. Comments and trailing commas are allowed."""

import json
import re
from collections.abc import Iterator

from guards.checks.search.node import ValueNode
from guards.errors import Unreadable
from guards.repo.text import TextFile
from guards.repo.toml import MAX_NESTING
from guards.repo.toml_spans import KeyPath

_BLANK = re.compile(r"(?:[ \t\r\n]++|//[^\r\n]*+|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_BARE_VALUE = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|true|false")


def json_nodes(file: TextFile) -> Iterator[ValueNode]:
    """Yield every value, with each container after its items. Raises `Unreadable`."""
    reader = _JsonReader(file)
    yield from reader.value((), 0)
    if reader.peek():
        raise reader.syntax_error("the end of the file")


class _JsonReader:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.text = file.text
        self.at = 0

    def peek(self) -> str:
        blank = _BLANK.match(self.text, self.at)
        assert blank
        self.at = blank.end()
        return self.text[self.at : self.at + 1]

    def syntax_error(self, wanted: str) -> Unreadable:
        if error := self.file.conflict() or self.file.nul_byte():
            return error
        rest = self.text[self.at : self.at + 40]
        if not rest:
            found = "the end of the file"
        elif rest.startswith(("/*", '"')) and not _STRING.match(self.text, self.at):
            found = "a string or comment that is never closed"
        elif rest.startswith("```"):
            found = "a Markdown fence"
        elif not rest[0].isprintable():
            found = f"an invisible character, U+{ord(rest[0]):04X}"
        else:
            word = re.match(r"-?\w+", rest)
            found = f"`{word[0] if word else rest[0]}`"
        return self.file.unreadable(self.at, f"invalid JSON: expected {wanted}, found {found}")

    def value(self, key: KeyPath, name_start: int) -> Iterator[ValueNode]:
        opener = self.peek()
        start = self.at
        value = None
        if opener in ("{", "["):
            yield from self._container(key, "}" if opener == "{" else "]")
        elif bare := _BARE_VALUE.match(self.text, start):
            value, self.at = bare[0], bare.end()
        elif self.text.startswith("null", start):
            self.at += len("null")
        else:
            value = self._string("a value")
        yield ValueNode(key, value, start, self.at, name_start)

    def _container(self, key: KeyPath, closer: str) -> Iterator[ValueNode]:
        if len(key) >= MAX_NESTING:
            raise self.file.unreadable(self.at, f"values are nested more than {MAX_NESTING} deep")
        self.at += 1
        index = 0
        while self.peek() != closer:
            start = self.at
            yield from self.value((*key, index if closer == "]" else self._name()), start)
            index += 1
            if self.peek() == ",":
                self.at += 1
            elif self.peek() != closer:
                raise self.syntax_error(f"`,` or `{closer}`")
        self.at += 1

    def _name(self) -> str:
        name = self._string("a key in double quotes")
        if self.peek() != ":":
            raise self.syntax_error("`:`")
        self.at += 1
        return name

    def _string(self, wanted: str) -> str:
        match = _STRING.match(self.text, self.at)
        if not match:
            raise self.syntax_error(wanted)
        try:
            value: str = json.loads(match[0], strict=False) if "\\" in match[0] else match[0][1:-1]
        except json.JSONDecodeError as error:
            cause = "invalid JSON: a string has a bad escape"
            raise self.file.unreadable(self.at + error.pos, cause) from None
        self.at = match.end()
        return value
