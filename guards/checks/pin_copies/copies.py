"""Finding the places that hold a value, by key or by pattern, and rewriting one."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from guards.checks.pin_copies import Finder
from guards.checks.pin_copies.dotted_key import DottedKey
from guards.checks.pin_copies.json_scalars import BARE_VALUE, Scalar, json_scalars
from guards.checks.text_files import searchable
from guards.config.config import Config
from guards.errors import Unreadable
from guards.finding import Edit
from guards.repo import paths
from guards.repo.files import Reader
from guards.repo.patterns import Glob
from guards.repo.text import TextFile
from guards.repo.toml import quote

_JSON_NAMES = (".json", ".jsonc", ".code-workspace")
_TOML_NAMES = (".toml",)
# How much text around a match its pattern is taken to look at.
_CONTEXT = 500


class Copy(NamedTuple):
    file: TextFile
    offset: int
    value: str
    # The edit that gives it another value, or why there is none.
    rewrite: Callable[[str], Edit | str]


def named_outright(patterns: Sequence[str], selected: Sequence[str]) -> set[str]:
    """The files that a pattern asks for by their name or a part of it, and not by their folder."""
    globs = [Glob(text) for text in patterns if paths.base_name(text).strip("*")]
    return {path for glob in globs for path in selected if glob.names(path)}


def copies_in(
    reader: Reader, config: Config, finder: Finder, selected: Sequence[str], named: Collection[str]
) -> Iterator[Copy]:
    """A file of no known format is read by key only if it is among `named`."""
    key, pattern = finder.key, finder.pattern
    if key is None:
        assert pattern is not None
        for file in searchable(reader, config, selected):
            yield from _by_pattern(file, pattern)
        return
    for path in selected:
        if path.lower().endswith(_JSON_NAMES + _TOML_NAMES) or path in named:
            yield from _by_key(reader, path, key, pattern)


def _by_pattern(file: TextFile, pattern: re.Pattern[str]) -> Iterator[Copy]:
    # A pattern's `$`, `.` and `\n` must mean the same under any line end.
    text = file.text.replace("\r\n", "\n").replace("\r", "\n")
    matches = list(_matches(pattern, text))
    if not matches:
        return
    breaks = [m.start() - n for n, m in enumerate(re.finditer("\r\n", file.text))]
    newline = file.newline

    def in_file(offset: int) -> int:
        return offset + bisect_left(breaks, offset)

    def rewrite(match: re.Match[str], value: str) -> Edit | str:
        start, end = map(in_file, _value_span(match))
        return _lost(match, value) or Edit(start, end, value.replace("\n", newline))

    for match in matches:
        start, end = _value_span(match)
        yield Copy(file, in_file(start), text[start:end], partial(rewrite, match))


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return (m for m in pattern.finditer(text) if m[0] and (m.lastindex or not pattern.groups))


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    """Of group 1 or, in a pattern with alternatives, of the first group that took part."""
    groups = range(1, match.re.groups + 1)
    group = next((group for group in groups if match.start(group) >= 0), 0)
    # `(.*)$` takes a line's trailing spaces too, which are no part of a value.
    return match.start(group), match.start(group) + len(match[group].rstrip(" \t"))


def _lost(match: re.Match[str], value: str) -> str:
    """Why the value must not be written, if the pattern would not read it back."""
    start, end = _value_span(match)
    first = max(0, match.start() - _CONTEXT)
    after = match.string[first:start] + value + match.string[end : match.end() + _CONTEXT]
    again = match.re.match(after, match.start() - first)
    if again and _value_span(again) == (start - first, start - first + len(value)):
        return ""
    return f"the pattern `{match.re.pattern}` would not match `{value}`; widen it"


def _by_key(
    reader: Reader, path: str, key: DottedKey, pattern: re.Pattern[str] | None
) -> Iterator[Copy]:
    file = reader.text(path)
    if file is None:
        return
    for scalar in reader.attempt(lambda: _scalars(reader, file, key)) or ():
        start, end = _inside_quotes(file.text, scalar)
        if pattern is None:
            yield Copy(file, start, scalar.value, partial(_rewrite_scalar, file, scalar))
            continue
        is_verbatim = file.text[start:end] == scalar.value
        for match in _matches(pattern, scalar.value):
            first, last = _value_span(match)
            rewrite = partial(_rewrite_part, file, scalar, match)
            yield Copy(
                file, start + first if is_verbatim else start, match.string[first:last], rewrite
            )


def _scalars(reader: Reader, file: TextFile, key: DottedKey) -> list[Scalar]:
    name = file.path.lower()
    if name.endswith((".yml", ".yaml")):
        raise Unreadable(file.path, "`key` reads TOML and JSON; find a YAML value with `pattern`")
    looks_like_json = file.text.lstrip().startswith(("{", "//", "/*"))
    if name.endswith(_JSON_NAMES) or (looks_like_json and not name.endswith(_TOML_NAMES)):
        return [scalar for scalar in json_scalars(file) if key.names(scalar.key)]
    document = reader.toml(file.path)
    scalars = []
    for path, value in key.paths_in(document.data) if document else ():
        # A table, as in `rust-version.workspace = true`, holds no copy.
        if document and not isinstance(value, dict | list):
            *_, start, end = document.spans[path]
            spelled = value if isinstance(value, str) else file.text[start:end]
            scalars.append(Scalar(path, spelled, start, end))
    return scalars


def _inside_quotes(text: str, scalar: Scalar) -> tuple[int, int]:
    is_long = text.startswith(('"""', "'''"), scalar.start)
    width = 3 if is_long else int(text[scalar.start] in "\"'")
    return scalar.start + width, scalar.end - width


def _needs_no_escape(value: str) -> bool:
    return value.isprintable() and not {*value} & {*"\"'\\"}


def _rewrite_scalar(file: TextFile, scalar: Scalar, value: str) -> Edit | str:
    start, end = _inside_quotes(file.text, scalar)
    if start == scalar.start:
        fits = BARE_VALUE.fullmatch(value)
        return Edit(start, end, value) if fits else f"`{value}` can't stand without quotes"
    if _needs_no_escape(value):
        return Edit(start, end, value)
    return Edit(scalar.start, scalar.end, quote(value, like=file.text[scalar.start]))


def _rewrite_part(file: TextFile, scalar: Scalar, match: re.Match[str], value: str) -> Edit | str:
    if lost := _lost(match, value):
        return lost
    start, end = _inside_quotes(file.text, scalar)
    first, last = _value_span(match)
    if start > scalar.start and end - start == len(scalar.value) and _needs_no_escape(value):
        return Edit(start + first, start + last, value)
    return _rewrite_scalar(file, scalar, scalar.value[:first] + value + scalar.value[last:])
