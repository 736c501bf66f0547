"""What may stand between two tokens of a path: space, comments, escapes and line leaders."""

import re
from functools import cache, cached_property

_SPACE = re.compile(r"(?:[ \t\r\f\xa0]++|\\[rt])*+")
# A line end, a string's `\n`, or a string's `\` at the end of a line.
_BREAK = re.compile(r"\n|\\n|\\\r?\n")
_LEADER = re.compile(r"(?:[ \t>#*+-]|//[/!]?)*+")
_COMMENT = re.compile(r"(?<!:)//")
# Looking no further back keeps one long line from taking quadratic time.
_LOOK_BACK = 400


class Lookahead:
    """Searches that would be quadratic if each path began them anew."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._found: dict[str, tuple[int, int]] = {}

    def next(self, needle: str, at: int) -> int:
        """Where it next occurs, or the end of the text."""
        searched_from, found = self._found.get(needle, (0, -1))
        if not searched_from <= at <= found:
            found = self.text.find(needle, at)
            found = len(self.text) if found < 0 else found
            self._found[needle] = at, found
        return found

    @cached_property
    def block_comment_ends(self) -> dict[int, int]:
        ends, opened = {}, []
        for match in re.finditer(r"/\*|\*/", self.text):
            if match[0] == "/*":
                opened.append(match.start())
            elif opened:
                ends[opened.pop()] = match.end()
        return ends


def line_before(text: str, at: int) -> str:
    return text[max(0, at - _LOOK_BACK) : at].rpartition("\n")[2]


@cache
def _continuation(comment_depth: int, has_star: bool) -> re.Pattern[str]:
    marks = r"(?:[ \t>+-]|#++(?!\S)" + (r"|\*(?=\s)" if has_star else "") + ")*+"
    return re.compile(f"{marks}(?://[/!]?{marks}){{{comment_depth}}}")


class Gaps:
    """For one tree. The line that it starts on tells whether `//` leads a line or is a comment."""

    def __init__(self, ahead: Lookahead, start: int, limit: int) -> None:
        self._ahead = ahead
        self._text = ahead.text
        self._start = start
        self._limit = limit
        self._saw_escape = False
        # The text of each comment that was stepped over.
        self.comments: dict[int, int] = {}

    @property
    def is_in_string(self) -> bool:
        before = line_before(self._text, self._start)
        return self._saw_escape or before.count('"') % 2 == 1 or "\\n" in before

    @cached_property
    def _next_leader(self) -> re.Pattern[str]:
        line = line_before(self._text, self._start).rpartition("\\n")[2]
        leader = _LEADER.match(line)
        assert leader
        depth = leader[0].count("//") or int(bool(_COMMENT.search(line)))
        return _continuation(min(depth, 4), "*" in leader[0])

    def skip(self, at: int, most: int = -1) -> int:
        """The next token, past at most so many line ends and comments."""
        text = self._text
        while True:
            space = _SPACE.match(text, at, self._limit)
            at = space.end() if space else at
            if most == 0 or at >= self._limit or text[at] not in "\n\\/":
                return at
            past = self._past_comment(at) if text[at] == "/" else self._past_break(at)
            if past is None:
                return at
            at, most = past, most - 1

    def _past_break(self, at: int) -> int | None:
        line_end = _BREAK.match(self._text, at, self._limit)
        if line_end is None:
            return None
        self._saw_escape |= line_end[0] != "\n"
        at = line_end.end()
        if line_end[0] == "\\n" and self._text.startswith(("\\\n", "\\\r\n"), at):
            return at
        leader = self._next_leader.match(self._text, at, self._limit)
        return leader.end() if leader else None

    def _past_comment(self, at: int) -> int | None:
        end = None
        if self._text.startswith("/*", at):
            end = self._ahead.block_comment_ends.get(at)
        elif self._text.startswith("//", at):
            end = min(self._ahead.next("\n", at), self._limit)
            if self.is_in_string:
                end = min(end, self._ahead.next("\\n", at))
        if end is None or end > self._limit:
            return None
        self.comments[at + 2] = end
        return end
