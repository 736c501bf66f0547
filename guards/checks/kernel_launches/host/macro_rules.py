"""Expands a call of a `macro_rules!` macro into text that can be parsed."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count, islice
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.kernel_launches.host.syntax import Item, Place, Source

_TOKEN = re.compile(
    rb"""//[^\n]*+|/\*.*?\*/|([bc]?r(\#*+)".*?"\2|[bc]?"(?:[^"\\]|\\.)*+"|'(?:\\.[^']*+|[^'\\])'
    |\d\w*+(?:\.\d\w*+)?|'?[\w\x80-\xff]++|::|=>|->|\S)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_SINGLE = (b"ident", b"tt", b"literal", b"block", b"lifetime")
_MOST_PIECES = 20_000
_expansions = count()


class Token(NamedTuple):
    """A word, a mark, or a pair of brackets with what is `inside`."""

    text: bytes
    start: int
    end: int
    inside: tuple["Token", ...] = ()


class _Fragment(NamedTuple):
    start: int
    end: int
    # An expression of several tokens stays one operand.
    needs_parentheses: bool


_Bound = dict[bytes, "_Fragment | list[_Bound]"]
_Piece = tuple[bytes, Place]


def _tokens(source: Source, node: Node) -> tuple[Token, ...]:
    levels: list[list[Token]] = [[]]
    for match in _TOKEN.finditer(source.data, node.start_byte, node.end_byte):
        text = match[1]
        if text in (b")", b"]", b"}") and levels[1:]:
            inside = tuple(levels.pop())
            levels[-1][-1] = levels[-1][-1]._replace(end=match.end(), inside=inside)
        elif text:
            levels[-1].append(Token(text, *match.span()))
            if text in _CLOSERS:
                levels.append([])
    return tuple(levels[0])


def _repetition(tokens: tuple[Token, ...], at: int) -> tuple[bytes, int] | None:
    """The separator and the end of a `$( ... ),*` that starts here."""
    texts = [token.text for token in tokens[at : at + 4]]
    if texts[:2] != [b"$", b"("] or len(texts) < 3:
        return None
    return (b"", at + 3) if texts[2] in (b"*", b"+", b"?") else (texts[2], at + 4)


def _match(
    pattern: tuple[Token, ...], given: tuple[Token, ...], at: int
) -> tuple[_Bound, int] | None:
    bound: _Bound = {}
    index = 0
    while index < len(pattern):
        token = pattern[index]
        if repetition := _repetition(pattern, index):
            inner, rounds = pattern[index + 1].inside, list[_Bound]()
            separator, index = repetition
            start = at
            while start < len(given) and (one := _match(inner, given, start)) and one[1] > start:
                rounds.append(one[0])
                at = one[1]
                if separator and (at == len(given) or given[at].text != separator):
                    break
                start = at + bool(separator)
            bound |= dict.fromkeys(_variables(inner), rounds)
        elif token.text == b"$" and index + 3 < len(pattern):
            kind = pattern[index + 3].text
            end = _fragment_end(kind, given, at)
            if end == at and kind != b"vis":
                return None
            span = (given[at].start, given[end - 1].end) if end > at else (0, 0)
            bound[pattern[index + 1].text] = _Fragment(*span, kind == b"expr" and end > at + 1)
            at, index = end, index + 4
        else:
            if at == len(given) or given[at].text != token.text:
                return None
            within = _match(token.inside, given[at].inside, 0)
            if within is None or within[1] < len(given[at].inside):
                return None
            bound |= within[0]
            at, index = at + 1, index + 1
    return bound, at


def _fragment_end(kind: bytes, given: tuple[Token, ...], at: int) -> int:
    first = given[at].text if at < len(given) else b""
    if kind == b"vis":
        has_scope = at + 1 < len(given) and given[at + 1].text == b"("
        return at + (first == b"pub") * (1 + has_scope)
    if kind in _SINGLE:
        is_word = first.decode(errors="replace").isidentifier()
        fits = {b"ident": is_word, b"literal": not is_word or first in (b"true", b"false")}
        return at + (bool(first) and fits.get(kind, True))
    angles = 0
    for end in range(at, len(given)):
        text = given[end].text
        is_end = text in (b",", b";", b"=>", b"@") or (kind == b"path" and text == b"(")
        if not angles and (is_end or (kind != b"expr" and text in (b"=", b"{"))):
            return end
        if text == b"<" and (kind != b"expr" or angles or given[end - 1].text == b"::"):
            angles += 1
        angles -= text == b">" and angles > 0
    return len(given)


def _variables(tokens: tuple[Token, ...]) -> Iterator[bytes]:
    for before, token in zip((None, *tokens), tokens, strict=False):
        if before and before.text == b"$" and token.text != b"(":
            yield token.text
        yield from _variables(token.inside)


@cache
def _rules(macro: Item) -> list[tuple[Token, Token, set[bytes]]]:
    """Each rule's pattern and text, and the variables that the text declares."""
    body = _tokens(macro.source, macro.node)
    tokens = [t for t in body[3].inside if t.text in _CLOSERS] if len(body) > 3 else []
    local = re.compile(rb"\blet\s++(?:mut\s++)?([a-z_]\w*+)")
    return [
        (pattern, text, set(local.findall(macro.source.data, text.start, text.end)))
        for pattern, text in zip(tokens[::2], tokens[1::2], strict=False)
    ]


def expand(macro: Item, caller: Source, call: Node, as_block: bool) -> Source | None:
    """None if no rule matches, or it makes too much. With `as_block`, it makes one block."""
    given = _tokens(caller, call)[-1].inside
    for pattern, text, variables in _rules(macro):
        matched = _match(pattern.inside, given, 0)
        if matched and matched[1] == len(given):
            # The macro's own variables must not hide those of its caller.
            suffix = b"__%d" % next(_expansions)
            renamed = {name: name + suffix for name in variables if as_block}
            written = _Writer(macro.source, caller, renamed).write(text.inside, matched[0])
            pieces = list(islice(written, _MOST_PIECES))
            if len(pieces) == _MOST_PIECES:
                return None
            here = Place(caller, call.start_byte)
            return joined(caller, [(b"{" * as_block, here), *pieces, (b"}" * as_block, here)])
    return None


def joined(caller: Source, pieces: list[_Piece]) -> Source:
    origins, size = [], 0
    for text, place in pieces:
        origins.append((size, place))
        size += len(text)
    return Source(caller.file, b"".join(text for text, _ in pieces), origins)


class _Writer(NamedTuple):
    macro: Source
    caller: Source
    renamed: dict[bytes, bytes]

    def write(self, tokens: tuple[Token, ...], bound: _Bound) -> Iterator[_Piece]:
        index = 0
        while index < len(tokens):
            token = tokens[index]
            here = Place(self.macro, token.start)
            after = tokens[index + 1].text if index + 1 < len(tokens) else b""
            if self.macro.data[token.start - 1 : token.start].isspace():
                yield b" ", Place(self.macro, token.start - 1)
            if repetition := _repetition(tokens, index):
                inner = tokens[index + 1].inside
                separator, index = repetition
                lists = [v for name in _variables(inner) if isinstance(v := bound.get(name), list)]
                for number, rounds in enumerate(zip(*lists, strict=False)):
                    yield separator * bool(number) + b" ", here
                    yield from self.write(inner, bound | {k: r[k] for r in rounds for k in r})
                continue
            if token.text == b"$" and isinstance(fragment := bound.get(after), _Fragment):
                start, end, is_wrapped = fragment
                yield b"(" * is_wrapped, here
                yield self.caller.data[start:end], Place(self.caller, start)
                yield b")" * is_wrapped + b" ", here
                index += 1
            elif token.text != b"$":
                is_member = index and tokens[index - 1].text in (b".", b"::")
                yield token.text if is_member else self.renamed.get(token.text, token.text), here
                if token.text in _CLOSERS:
                    yield from self.write(token.inside, bound)
                    yield _CLOSERS[token.text], Place(self.macro, token.end - 1)
            index += 1
