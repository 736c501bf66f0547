"""The edit that gives a copy another value, or the reason why there is none."""

import re

from guards.checks.pin_copies.copies import Copy
from guards.checks.pin_copies.digests import is_tied_to_digest
from guards.checks.pin_copies.scalars import Scalar, Scalars, as_number
from guards.checks.search.pattern import value_span
from guards.checks.text_files import BEHIND_LINK
from guards.errors import Unreadable
from guards.finding import Edit
from guards.repo.toml import quote
from guards.repo.tree import Tree

# How much text around a match its pattern is taken to look at.
_CONTEXT = 500
_VARIABLE = r"\$[\w{(]|\{\{"


def rewrite(copy: Copy, value: str, scalars: Scalars, tree: Tree) -> Edit | str:
    if tree.is_link(copy.file.path):
        return BEHIND_LINK
    if copy.node and copy.node.is_alias:
        return "the value comes through a YAML alias; change its anchor, or add that to `copies`"
    if re.search(_VARIABLE, copy.value) and not re.search(_VARIABLE, value):
        return "the copy is a variable, not a value"
    if is_tied_to_digest(copy):
        return "a digest or commit beside the value decides what is used; change both"
    if lost := _lost(copy, value):
        return lost
    plain = Edit(copy.start, copy.end, value.replace("\n", copy.file.newline))
    scalar = scalars.around(copy)
    if isinstance(scalar, Unreadable):
        is_quoted = copy.file.text.endswith(('"', "'"), 0, copy.start)
        if as_number(value) != value and not is_quoted:
            return f"`{value}` may need quotes, but the text around it can't be parsed"
        return plain
    return _within(scalar, copy, plain) if scalar else plain


def _within(scalar: Scalar, copy: Copy, plain: Edit) -> Edit | str:
    """Keeps the file valid, and the scalar what it was: a string, or a number that reads back."""
    text, value = copy.file.text, plain.text
    first, last = scalar.inside
    if copy.node is None or copy.is_verbatim:
        whole = text[first : copy.start] + value + text[copy.end : last]
    else:
        old = copy.node.value or ""
        start, end = value_span(copy.match) if copy.match else (0, len(old))
        whole = old[:start] + value + old[end:]
    opener = text[scalar.start]
    is_safe = value.isprintable() and not {*value} & {*"\"'\\"}
    if opener in "|>":
        fits = value.isprintable() and (copy.node is None or copy.is_verbatim)
        return plain if fits else "the value is spread over a YAML block"
    if opener in "\"'":
        if copy.node is None:
            # A pattern reads and writes the text as it is spelled.
            is_closed = opener in value.replace("\\" + opener, "") and scalar.start + 1 == first
            return f"`{value}` would end the string that it stands in" if is_closed else plain
        if is_safe and copy.is_verbatim:
            return plain
        if copy.is_verbatim and text[first:last] != copy.node.value:
            return f"`{value}` can't be written between the escapes of its string"
        return Edit(scalar.start, scalar.end, quote(whole, like=opener))
    if scalar.may_stay_bare(text[first:last], whole) and copy.is_verbatim:
        return plain
    if scalar.format != "yaml" or "\n" in whole or not copy.is_verbatim:
        return f"`{whole}` can't stand without quotes"
    quoted = quote(whole)
    lost = "" if copy.node else _lost(copy, value, (copy.start - first, last - copy.end))
    if lost or (copy.node is None and quoted != f'"{whole}"'):
        return f"`{whole}` needs quotes in YAML, and the pattern would not match them; widen it"
    return Edit(scalar.start, scalar.end, quoted)


def _lost(copy: Copy, value: str, quoted: tuple[int, int] | None = None) -> str:
    """Why the value must not be written, if the pattern would not read it back.

    `quoted` is how many characters before and after the value go into quotes with it.
    """
    pattern, match = copy.pattern, copy.match
    if pattern is None or match is None:
        return ""
    start, end = value_span(match)
    first = max(0, match.start() - _CONTEXT)
    head, tail = match.string[first:start], match.string[end : match.end() + _CONTEXT]
    if quoted:
        opens, closes = len(head) - quoted[0], quoted[1]
        head, tail = f'{head[:opens]}"{head[opens:]}', f'{tail[:closes]}"{tail[closes:]}'
    # A match that starts within the quotes has moved on by one.
    for at in range(match.start() - first, match.start() - first + 1 + bool(quoted)):
        again = pattern.match(head + value + tail, at, copy.file.path)
        if again and value_span(again) == (len(head), len(head) + len(value)):
            return ""
    return f"the pattern `{pattern.text}` would not match `{value}`; widen it"
