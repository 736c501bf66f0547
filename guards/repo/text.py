"""A file as text, which can be written back in the form that it had."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

import webencodings

from guards.errors import InConflict, Unreadable
from guards.finding import Edit, Location

STRAY_BYTE = "[\udc80-\udcff]"
_CONFLICT = r"(?m)^(?:<{7,}(?= )|<{7}|>{7})(?!\S)"
_TEXT_NAME = (
    r"(?i)(?:\.(?:md|mdx|markdown|rst|adoc|txt|html?|rs|toml|ya?ml|jsonc?|sh|ps1|py|nix|c|h|cpp|cuh?)"
    r"|(?:^|/)(?:readme|rust-toolchain|(?:docker|just|make)file))\Z"
)
_CONTROL_CHARACTER = r"[\x01-\x08\x0e-\x19]"


class TextFile:
    """`text` has no byte order mark and keeps its line ends. Offsets count its characters.

    A byte order mark outranks `encoding`. Bytes that are not UTF-8 survive as surrogates, so a
    file in a legacy encoding is written back whole.
    """

    def __init__(self, path: str, data: bytes, encoding: str = "utf-8") -> None:
        self.path = path
        try:
            self.text, used = webencodings.decode(data, encoding, "surrogateescape")
            self.encoding = used.name
            if self.encoding.startswith("utf-16"):
                # Refuse invalid UTF-16 now, since it could not be written back.
                self.text.encode()
        except UnicodeError as error:
            raise Unreadable(path, "it starts as UTF-16, but does not go on as UTF-16") from error
        mark = "\ufeff".encode(self.encoding, "ignore")
        self._mark = mark if data.startswith(mark) else b""

    @cached_property
    def _first_nul(self) -> int:
        return self.text.find("\0")

    @property
    def is_binary(self) -> bool:
        """False for a text file that has a stray NUL byte, which `nul_byte` reports."""
        nul = self._first_nul
        if nul < 0 or re.search(_TEXT_NAME, self.path):
            return False
        return self.text.find("\n", 0, nul) < 0 or bool(re.search(_CONTROL_CHARACTER, self.text))

    def nul_byte(self) -> Unreadable | None:
        """An error for the first NUL byte, if any. A shell that appends UTF-16 leaves these."""
        cause = "it has a NUL byte, as a binary file or UTF-16 does; save it as text in UTF-8"
        return None if self._first_nul < 0 else self.unreadable(self._first_nul, cause)

    def stray_byte(self) -> int | None:
        """The offset of the first byte that could not be decoded."""
        stray = None if self.text.isascii() else re.search(STRAY_BYTE, self.text)
        return stray.start() if stray else None

    @cached_property
    def text_with_lf(self) -> str:
        """The text with LF for each line end. A space pads a CRLF, so no offset changes."""
        return self.text.replace("\r\n", " \n").replace("\r", "\n")

    @property
    def newline(self) -> str:
        first = self.text.find("\n")
        if first < 0 and "\r" in self.text:
            return "\r"
        return "\r\n" if first > 0 and self.text[first - 1] == "\r" else "\n"

    def require_utf8(self) -> None:
        if self.encoding != "utf-8":
            raise Unreadable(self.path, "the file is UTF-16; save it as UTF-8")
        if (offset := self.stray_byte()) is not None:
            raise self.unreadable(offset, "this is not UTF-8; save it as UTF-8")

    def conflict(self, code: str | None = None) -> Unreadable | None:
        """An error for the first conflict marker, if any.

        If given, `code` is searched instead: it is the text with its comments blanked.
        """
        text = self.text if code is None else code
        marker = re.search(_CONFLICT, text) if "<<<<<<<" in text or ">>>>>>>" in text else None
        if marker is None:
            return None
        cause = f"it has a merge conflict marker, `{marker[0]}`"
        return InConflict(self.path, cause, *self.position(marker.start()))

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
        return self._mark + text.encode(self.encoding, "surrogateescape")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The file's bytes after edits that do not overlap."""
        pieces, done = [], 0
        for edit in sorted(set(edits)):
            if edit.start < done:
                raise ValueError(f"edits overlap in {self.path} at {self.position(edit.start)}")
            pieces += [self.text[done : edit.start], edit.text]
            done = edit.end
        return self.encode("".join([*pieces, self.text[done:]]))
