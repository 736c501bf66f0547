"""A regular expression from the config, with a limit on how long it may run."""

import re
import time
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar, cast

from guards.config.shape import Invalid, Schema, Shape, Text
from guards.errors import CannotRun
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

# The limit is on processor time, and grows with the length of the text that is searched.
LIMIT_SECONDS = 2.0
_CHARACTERS_PER_SECOND = 1_000_000
# Patterns follow Python's `re`, but run on `regex` for its timeout. Untranslated, that would read
# `{e}` as fuzzy matching, and an emoji's variation selector as a part of the next word.
_TOKENS = r"(?s)\\N\{|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(?!\d*+,?\d*+\})"
_AS_IN_RE = {"{": r"\{", r"\b": r"(?:\b|(?<=\ufe0f)(?=\w))"}
# A short run of characters and digits, such as `nightly-\d{4}`, has nothing to backtrack over.
_CANNOT_RUN_LONG = r"(?a)(?:\\d(?:\{\d\})?|\\\W|[^][\\{}()|*+?]){1,60}"

Match = re.Match[str]
_Found = TypeVar("_Found")


class Pattern:
    """Each method takes the `path` of the searched text, only to name it if time runs out."""

    def __init__(self, text: str, flags: int, config: TomlFile, at: KeyPath) -> None:
        self.text = text
        self._config, self._at = config, at
        self._seconds_left = LIMIT_SECONDS
        # Importing `regex` takes a twentieth of a check, so it is left to patterns that need it.
        self._needs_limit = not re.fullmatch(_CANNOT_RUN_LONG, text)
        flags |= re.MULTILINE
        self._compiled = (
            _compile_with_limit(text, flags, at) if self._needs_limit else re.compile(text, flags)
        )

    def search(self, text: str, path: str) -> Match | None:
        return self._timed(lambda limit: self._compiled.search(text, **limit), text, path)

    def match(self, text: str, start: int, path: str) -> Match | None:
        return self._timed(lambda limit: self._compiled.match(text, start, **limit), text, path)

    def matches(self, text: str, path: str, most: int | None = None) -> list[Match]:
        find = self._compiled.finditer
        return self._timed(lambda limit: list(islice(find(text, **limit), most)), text, path)

    def values(self, text: str, path: str) -> list[Match]:
        """Return the non-empty matches in which a group took part, if the pattern has groups."""
        return [m for m in self.matches(text, path) if m[0] and (m.lastindex or not m.re.groups)]

    def _timed(self, search: Callable[[dict[str, Any]], _Found], text: str, path: str) -> _Found:
        if not self._needs_limit:
            return search({})
        # Time saved on one file does not raise the limit, but many slow files use it up.
        seconds = min(self._seconds_left, LIMIT_SECONDS) + len(text) / _CHARACTERS_PER_SECOND
        start = time.process_time()
        try:
            found = search({"timeout": max(seconds, 0.001)})
        except TimeoutError:
            at = self._config.location(self._at)
            raise CannotRun(
                f"{at.path}:{at.line}:{at.column}: the pattern `{self.text[:200]}` ran out of time "
                f"in {path}; the limit is {LIMIT_SECONDS:g} s, and 1 s more for each million "
                "characters. Look for repeats that can match the same text, as in `(a+)+`"
            ) from None
        self._seconds_left = seconds - (time.process_time() - start)
        return found


def _compile_with_limit(text: str, flags: int, at: KeyPath) -> re.Pattern[str]:
    """Compile with `regex`, whose patterns are those of `re` plus a `timeout` argument."""
    import regex

    translated = re.sub(_TOKENS, lambda token: _AS_IN_RE.get(token[0], token[0]), text)
    try:
        return cast("re.Pattern[str]", regex.compile(translated, int(flags)))
    except (regex.error, RecursionError, OverflowError) as error:
        raise Invalid(at, f"not a regular expression: {error}") from None


def value_span(match: Match) -> tuple[int, int]:
    """Return the span of the first group that took part, or of the whole match if none did."""
    groups = range(1, match.re.groups + 1)
    group = next((group for group in groups if match.start(group) >= 0), 0)
    # `(.*)$` takes a line's trailing spaces too, which are no part of a value.
    return match.start(group), match.start(group) + len(match[group].rstrip(" \t"))


class PatternShape(Shape[Pattern]):
    """Reads a config value as a `Pattern`, in which `^` and `$` match at each line."""

    def __init__(self, *, dot_crosses_lines: bool = False) -> None:
        self._flags = re.DOTALL if dot_crosses_lines else 0

    def read(self, value: Any, document: TomlFile, at: KeyPath) -> Pattern:
        return Pattern(Text().read(value, document, at), self._flags, document, at)

    def schema(self) -> Schema:
        return Text().schema()
