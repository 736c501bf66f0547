"""A piece of text to search, with a mapping from its offsets to those of its file."""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from guards.repo.text import TextFile


class Excerpt(NamedTuple):
    file: TextFile
    text: str
    # Converts an offset in `text` to an offset in the file.
    in_file: Callable[[int], int]

    def part(self, start: int, end: int) -> "Excerpt":
        return Excerpt(self.file, self.text[start:end], lambda at: self.in_file(start + at))


def file_excerpt(file: TextFile) -> Excerpt:
    """Return the file with LF line ends, so that `$`, `.` and `\\n` always mean the same."""
    if "\r" not in file.text:
        return Excerpt(file, file.text, lambda at: at)

    @cache
    def crlf_offsets() -> list[int]:
        return [m.start() - n for n, m in enumerate(re.finditer("\r\n", file.text))]

    text = file.text.replace("\r\n", "\n").replace("\r", "\n")
    return Excerpt(file, text, lambda at: at + bisect_left(crlf_offsets(), at))
