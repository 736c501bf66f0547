"""A file as text, which can be written back in the form that it had."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from guards.errors import Unreadable
from guards.finding import Edit, Location

_MARKS = {
    mark: (mark, encoding)
    for mark, encoding in (
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    )
}
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?!\S)", re.MULTILINE)


class TextFile:
    """`text` has no byte order mark and keeps its line ends. Offsets count its characters.

    Bytes that are not UTF-8 survive as surrogates, so a legacy encoding is written back whole.
    """

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._mark, self.encoding = _MARKS.get(data[:3]) or _MARKS.get(data[:2]) or (b"", "utf-8")
        self._errors = "surrogateescape" if self.encoding == "utf-8" else "surrogatepass"
        try:
            self.text = data[len(self._mark) :].decode(self.encoding, self._errors)
        except UnicodeDecodeError as error:
            raise Unreadable(path, f"it starts as UTF-16, but has {error.reason}") from error

    @property
    def is_binary(self) -> bool:
        return "\0" in self.text

    @property
    def newline(self) -> str:
        first = self.text.find("\n")
        return "\r\n" if first > 0 and self.text[first - 1] == "\r" else "\n"

    def require_utf8(self) -> None:
        if self.encoding != "utf-8":
            raise Unreadable(self.path, "the file is UTF-16; save it as UTF-8")
        if not self.text.isascii():
            try:
                self.text.encode()
            except UnicodeEncodeError as error:
                raise self.unreadable(error.start, "this is not UTF-8; save it as UTF-8") from None

    def conflict(self, code: str | None = None) -> Unreadable | None:
        """The fault, if a merge left its markers. `code` is the text with its comments blanked."""
        text = self.text if code is None else code
        marker = _CONFLICT.search(text) if "<<<<<<<" in text or ">>>>>>>" in text else None
        if marker is None:
            return None
        return self.unreadable(marker.start(), f"it has a merge conflict marker, `{marker[0]}`")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *map(re.Match.end, re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def location(self, offset: int, found: str = "", edits: Iterable[Edit] = ()) -> Location:
        return Location(self.path, *self.position(offset), found, tuple(edits))

    def unreadable(self, offset: int, cause: str) -> Unreadable:
        return Unreadable(self.path, cause, *self.position(offset))

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding, with its byte order mark."""
        return self._mark + text.encode(self.encoding, self._errors)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The file's bytes after edits that do not overlap."""
        pieces, done = [], 0
        for edit in sorted(set(edits)):
            if edit.start < done:
                raise ValueError(f"edits overlap in {self.path} at {self.position(edit.start)}")
            pieces += [self.text[done : edit.start], edit.text]
            done = edit.end
        return self.encode("".join([*pieces, self.text[done:]]))
