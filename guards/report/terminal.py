"""Prepares text for output: colours and wraps it, and hides control characters and passwords."""

import re
from typing import NamedTuple

# Control characters, line separators, bidirectional overrides, and bytes that were not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_STYLES = {
    "error": "1;31",
    "warning": "1;33",
    "good": "1;32",
    "help": "1;36",
    "bold": "1",
    "dim": "2",
    "added": "32",
    "removed": "31",
}
# In an HTTP URL the user name may be a token, so it is hidden too.
_CREDENTIALS = r"""(?i)(https?://|://(?=[^\s/@:"`\\]*+:))[^\s/?#"`\\]+@"""


def plain(text: str) -> str:
    """Escapes control characters, so that the text cannot move the cursor or start a new line."""
    if text.isascii() and text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


def clipped(text: str, most: int = 500) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def inert_in_workflows(text: str) -> str:
    """Escapes GitHub's workflow commands: `::` at the start of a line, and `##[` anywhere."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", text).replace("##[", "##\\[")


def without_passwords(text: str) -> str:
    return re.sub(_CREDENTIALS, r"\1***@", text) if "@" in text else text


class Terminal(NamedTuple):
    colour: bool = False
    # None if the output is not a terminal. Lines are then never wrapped.
    width: int | None = None
    show_all: bool = False

    def fits(self, line: str) -> bool:
        return self.width is None or len(line) <= self.width

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and text else text

    def fold(self, text: str, first: int, indent: int) -> str:
        """Wraps text that starts in column `first`. A command in backticks is never split."""
        if self.width is None or first + len(text) <= self.width:
            return text
        lines, room = [""], self.width - first
        for word in re.findall(r"(?:`[^`]*`|\S)+", text):
            fits_only_below = not lines[-1] and indent < first and len(word) <= self.width - indent
            if (lines[-1] or fits_only_below) and len(f"{lines[-1]} {word}".lstrip()) > room:
                lines.append("")
                room = self.width - indent
            lines[-1] += f" {word}" if lines[-1] else word
        return ("\n" + " " * indent).join(lines)
