"""A regular expression from the config, which may run only for so long."""

import re
import signal
import threading
import time
from collections.abc import Callable
from functools import cache
from itertools import groupby, islice
from typing import Any, TypeVar

from guards.config.shape import Invalid, Schema, Shape, Text, regular_expression
from guards.errors import CannotRun
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

# Of processor time. Each character that a pattern searches earns it a little more.
LIMIT_SECONDS = 2.0
_CHARACTERS_A_SECOND = 1_000_000
_POSIX_CLASS = r"\[:(?:alnum|alpha|blank|cntrl|x?digit|graph|lower|print|punct|space|upper|word):\]"

_Found = TypeVar("_Found")


class Pattern:
    """`path` is the file that `text` comes from, for the message when time runs out."""

    def __init__(self, compiled: re.Pattern[str], config: TomlFile, at: KeyPath) -> None:
        self.text = compiled.pattern
        self._compiled = compiled
        self._config, self._at = config, at
        self._seconds_left = LIMIT_SECONDS
        self._literal = _literal_in_every_match(compiled)

    def search(self, text: str, path: str) -> re.Match[str] | None:
        if self._literal not in text:
            return None
        return self._timed(lambda: self._compiled.search(text), len(text), path)

    def match(self, text: str, start: int, path: str) -> re.Match[str] | None:
        return self._timed(lambda: self._compiled.match(text, start), len(text), path)

    def matches(self, text: str, path: str, most: int | None = None) -> list[re.Match[str]]:
        if self._literal not in text:
            return []
        found = islice(self._compiled.finditer(text), most)
        return self._timed(lambda: list(found), len(text), path)

    def values(self, text: str, path: str) -> list[re.Match[str]]:
        """The matches that have a value for `value_span`."""
        return [m for m in self.matches(text, path) if m[0] and (m.lastindex or not m.re.groups)]

    def _timed(self, search: Callable[[], _Found], size: int, path: str) -> _Found:
        # What is saved on one file can't be spent on another, but many slow files add up.
        seconds = min(self._seconds_left, LIMIT_SECONDS) + size / _CHARACTERS_A_SECOND
        start = time.process_time()
        try:
            found = _interrupted_after(seconds, search)
        except TimeoutError:
            at = self._config.location(self._at)
            raise CannotRun(
                f"{at.path}:{at.line}:{at.column}: the pattern `{self.text[:200]}` ran out of time "
                f"in {path}; the limit is {LIMIT_SECONDS:g} s, and 1 s more for each million "
                "characters. Look for repeats that can match the same text, as in `(a+)+`"
            ) from None
        self._seconds_left = seconds - (time.process_time() - start)
        return found


def value_span(match: re.Match[str]) -> tuple[int, int]:
    """Of group 1 or, in a pattern with alternatives, of the first group that took part."""
    groups = range(1, match.re.groups + 1)
    group = next((group for group in groups if match.start(group) >= 0), 0)
    # `(.*)$` takes a line's trailing spaces too, which are no part of a value.
    return match.start(group), match.start(group) + len(match[group].rstrip(" \t"))


def _literal_in_every_match(compiled: re.Pattern[str]) -> str:
    """`in` rules out a file many times faster than a pattern that starts with `^` or `.*`."""
    if compiled.flags & re.IGNORECASE:
        return ""
    steps = re._parser.parse(compiled.pattern, compiled.flags)  # type: ignore[attr-defined]
    runs = groupby(steps, key=lambda step: str(step[0]) == "LITERAL")
    literals = ("".join(chr(code) for _, code in run) for is_literal, run in runs if is_literal)
    return max(literals, key=len, default="")


def _interrupted_after(seconds: float, search: Callable[[], _Found]) -> _Found:
    """`re` has no timeout, but it heeds signals. Engines that have one read `\\b` otherwise."""
    if seconds <= 0:
        raise TimeoutError
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        return search()
    _handle_timer()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return search()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def _handle_timer() -> None:
    def time_out(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, time_out)


class PatternShape(Shape[Pattern]):
    """`^` and `$` match at each line."""

    def __init__(self, *, dot_crosses_lines: bool = False, refuses_posix: bool = True) -> None:
        self._dot_crosses_lines = dot_crosses_lines
        self._refuses_posix = refuses_posix

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Pattern:
        text = Text().read(value, document, at)
        # Python takes grep's `[[:space:]]` for something else, which then matches nothing.
        if self._refuses_posix and "[:" in text and (posix := re.search(_POSIX_CLASS, text)):
            raise Invalid(
                at, f"patterns have no `{posix[0]}`; write `\\s`, `\\d`, `\\w` or a range"
            )
        try:
            compiled = regular_expression(text)
        except ValueError as error:
            raise Invalid(at, str(error)) from None
        if self._dot_crosses_lines:
            compiled = re.compile(text, compiled.flags | re.DOTALL)
        return Pattern(compiled, document, at)

    def schema(self) -> Schema:
        return Text().schema()
