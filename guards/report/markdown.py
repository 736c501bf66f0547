"""Builds GitHub Markdown that fits in a comment, escaping any text from the repository."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from guards.report.terminal import clipped, plain
from guards.words import count

# GitHub's limit is in characters. Counting bytes is safe, since there are never fewer.
MAX_BYTES = 65_536
_ROOM_FOR_THE_END = 100
_LONGEST_TEXT = 2000

_WORD = re.compile(r"(?:`[^`]*`|\S)+")
_QUOTED = re.compile(r"([(\"']*)`([^`]+)`((?:'s)?[)\"'.,:;?]*)")
# GitHub makes mentions, links, emoji and formulas of these after it has read the escapes, and
# leaves only code alone.
_ACTIVE = re.compile(r"(?i)[@$`]|#\d|gh-\d|://|www\.|:[\w+-]+:|\b[0-9a-f]{7,40}\b")
_MARKUP = re.compile(r"[\\*_\[\]<>&|~#]|^[-+=:]|(?<=\d)[.)]$")


def code(text: str) -> str:
    """An inline code span, for prose or a table cell."""
    # In a code span, `\|` shows as `|` only inside a table. Between spans it does so anywhere.
    return r"\|".join(map(_span, plain(clipped(text, _LONGEST_TEXT)).split("|")))


def _span(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip(" ") and text != text.strip("` ") else ""
    return f"{ticks}{padding}{text}{padding}{ticks}" if text else ""


def text(text: str) -> str:
    """Escapes a line of prose. Text in backticks, and what GitHub would link, becomes code."""
    return " ".join(
        _MARKUP.sub(r"\\\g<0>", before) + code(quoted) + after
        for before, quoted, after in _words(text)
    )


def _words(text: str) -> Iterator[tuple[str, str, str]]:
    """Splits each word into (prose, code, punctuation after the code)."""
    for word in _WORD.findall(plain(clipped(text, _LONGEST_TEXT))):
        if quoted := _QUOTED.fullmatch(word):
            yield quoted[1], quoted[2], quoted[3]
        elif _ACTIVE.search(word):
            bare = word.rstrip(".,;")
            yield "", bare, word[len(bare) :]
        else:
            yield word, "", ""


def details(summary: str, lines: Iterable[str]) -> str:
    """A folded block of at most half a comment. `summary` is plain text; `lines` are Markdown."""
    # Markdown is not read within the tag.
    title = " ".join(
        html.escape(before) + (f"<code>{html.escape(quoted)}</code>" if quoted else "") + after
        for before, quoted, after in _words(summary)
    )
    every = list(lines)
    kept = _fitting(every, MAX_BYTES // 2 - len(title.encode()))
    if left := len(every) - len(kept):
        kept += ["", f"{count(left, 'more line')} did not fit."]
    return "\n".join([f"<details><summary>{title}</summary>", "", *kept, "", "</details>"])


def within_limit(blocks: Iterable[str]) -> str:
    """Joins the blocks, dropping those at the end that do not fit in a comment."""
    every = [block for block in blocks if block]
    kept = _fitting(every, MAX_BYTES)
    if left := len(every) - len(kept):
        kept.append(f"{count(left, 'more section')} did not fit in a comment.")
    return "\n\n".join(kept) + "\n"


def _fitting(pieces: Sequence[str], room: int) -> list[str]:
    room -= _ROOM_FOR_THE_END
    for number, piece in enumerate(pieces):
        room -= len(piece.encode()) + len("\n\n")
        if room < 0:
            return list(pieces[:number])
    return list(pieces)
