"""Expands a call of a `macro_rules!` macro into text that can be parsed."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import count, islice
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.kernel_launches.host.syntax import HostItem, HostPosition, HostSource
from guards.rust.parser import COMMENTS, parts

_GROUPS = ("token_tree", "token_tree_pattern")
_REPETITIONS = ("token_repetition", "token_repetition_pattern")
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_SINGLE = (b"ident", b"tt", b"literal", b"block", b"lifetime")
_LOCAL_VARIABLE = re.compile(rb"\blet\s++(?:mut\s++)?([a-z_]\w*+)")
_MAX_PIECES = 20_000
_expansions = count()


class _MacroToken:
    """A node of a macro's rules or of its input. A group or a repetition has tokens `inside`."""

    def __init__(self, node: Node, data: bytes) -> None:
        self._node, self._data = node, data
        self.kind = node.type
        self.start, self.end = node.byte_range
        # A group goes by its opening bracket.
        self.text = data[self.start : self.start + 1 if self.kind in _GROUPS else self.end]

    @cached_property
    def inside(self) -> list["_MacroToken"]:
        if self.kind not in _GROUPS + _REPETITIONS:
            return []
        children = self._node.children
        found: list[_MacroToken] = []
        for child in children[1:-1] if self.kind in _GROUPS else children[2:-2]:
            if found and found[-1].text == b"'":
                # The grammar splits a lifetime in two, where rustc has one token.
                found[-1].text += child.text or b""
                found[-1].end = child.end_byte
            elif child.type not in COMMENTS:
                found.append(_MacroToken(child, self._data))
        return found

    @cached_property
    def separator(self) -> bytes:
        """The `,` of the repetition `$( ... ),*`, for which the grammar has no node."""
        *_, closer, operator = self._node.children
        return self._data[closer.end_byte : operator.start_byte].strip()

    @cached_property
    def variables(self) -> list[bytes]:
        """The names such as `$x` that this token is, binds or holds."""
        if self.kind in ("metavariable", "token_binding_pattern"):
            return [self.text.partition(b":")[0].strip()]
        return [name for token in self.inside for name in token.variables]


class _Capture(NamedTuple):
    """The part of the input that a variable has matched."""

    start: int
    end: int
    # An expression of several tokens must stay one operand.
    needs_parentheses: bool


_Captures = dict[bytes, "_Capture | list[_Captures]"]


def _match(
    pattern: list[_MacroToken], given: list[_MacroToken], at: int
) -> tuple[_Captures, int] | None:
    """Matches the input from `at` on. It returns the captures, and where the match ends."""
    bound: _Captures = {}
    for token in pattern:
        if token.kind in _REPETITIONS:
            rounds: list[_Captures] = []
            start, separator = at, token.separator
            while start < len(given):
                one = _match(token.inside, given, start)
                if one is None or one[1] == start:
                    break
                rounds.append(one[0])
                at = one[1]
                if separator and (at == len(given) or given[at].text != separator):
                    break
                start = at + bool(separator)
            bound |= dict.fromkeys(token.variables, rounds)
        elif token.kind == "token_binding_pattern":
            kind = token.text.partition(b":")[2].strip()
            end = _fragment_end(kind, given, at)
            if end == at and kind != b"vis":
                return None
            span = (given[at].start, given[end - 1].end) if end > at else (0, 0)
            bound[token.variables[0]] = _Capture(*span, kind == b"expr" and end > at + 1)
            at = end
        else:
            if at == len(given) or given[at].text != token.text:
                return None
            within = _match(token.inside, given[at].inside, 0)
            if within is None or within[1] < len(given[at].inside):
                return None
            bound |= within[0]
            at += 1
    return bound, at


def _fragment_end(kind: bytes, given: list[_MacroToken], at: int) -> int:
    """Returns where a fragment such as `expr` or `ty` ends, if it starts at `at`."""
    first = given[at].text if at < len(given) else b""
    if kind == b"vis":
        has_scope = at + 1 < len(given) and given[at + 1].text == b"("
        return at + (first == b"pub") * (1 + has_scope)
    if kind in _SINGLE:
        is_word = first.removeprefix(b"r#").decode(errors="replace").isidentifier()
        fits = {b"ident": is_word, b"literal": not is_word or first in (b"true", b"false")}
        return at + (bool(first) and fits.get(kind, True))
    angles = 0
    for end in range(at, len(given)):
        text = given[end].text
        is_end = text in (b",", b";", b"=>", b"@") or (kind == b"path" and text == b"(")
        if not angles and (is_end or (kind != b"expr" and text in (b"=", b"{"))):
            return end
        if text in (b"<", b"<<") and (kind != b"expr" or angles or given[end - 1].text == b"::"):
            angles += len(text)
        elif text in (b">", b">>"):
            angles = max(0, angles - len(text))
    return len(given)


@cache
def _rules(macro: HostItem) -> list[tuple[_MacroToken, _MacroToken, set[bytes]]]:
    """Returns each rule's pattern and body, and the variables that the body declares."""
    data = macro.source.data
    sides = (parts(rule) for rule in macro.node.children if rule.type == "macro_rule")
    return [
        (
            _MacroToken(pattern, data),
            _MacroToken(body, data),
            set(_LOCAL_VARIABLE.findall(data, *body.byte_range)),
        )
        for pattern, *_, body in sides
    ]


def expand(macro: HostItem, caller: HostSource, call: Node, as_block: bool) -> HostSource | None:
    """Returns None if no rule matches or the result is too long. `as_block` puts it in braces."""
    given = _MacroToken(parts(call)[-1], caller.data).inside
    for pattern, body, variables in _rules(macro):
        matched = _match(pattern.inside, given, 0)
        if matched and matched[1] == len(given):
            # The macro's own variables must not hide those of its caller.
            suffix = b"__%d" % next(_expansions)
            renamed = {name: name + suffix for name in variables if as_block}
            written = _Transcriber(macro.source, caller, renamed).write(body.inside, matched[0])
            pieces = list(islice(written, _MAX_PIECES))
            if len(pieces) == _MAX_PIECES:
                return None
            here = HostPosition(caller, call.start_byte)
            return HostSource(
                caller.file, [(b"{" * as_block, here), *pieces, (b"}" * as_block, here)]
            )
    return None


class _Transcriber(NamedTuple):
    """Writes a rule's body with the captures in place of its variables."""

    macro: HostSource
    caller: HostSource
    renamed: dict[bytes, bytes]

    def write(
        self, tokens: list[_MacroToken], bound: _Captures
    ) -> Iterator[tuple[bytes, HostPosition]]:
        for index, token in enumerate(tokens):
            here = HostPosition(self.macro, token.start)
            if self.macro.data[token.start - 1] in b" \t\r\n/":
                yield b" ", HostPosition(self.macro, token.start - 1)
            if token.kind in _REPETITIONS:
                lists = [v for name in token.variables if isinstance(v := bound.get(name), list)]
                for number, rounds in enumerate(zip(*lists, strict=False)):
                    yield (token.separator if number else b"") + b" ", here
                    yield from self.write(
                        token.inside, bound | {k: r[k] for r in rounds for k in r}
                    )
            elif isinstance(capture := bound.get(token.text), _Capture):
                start, end, is_wrapped = capture
                yield b"(" if is_wrapped else b"", here
                yield self.caller.data[start:end], HostPosition(self.caller, start)
                yield b") " if is_wrapped else b" ", here
            else:
                is_member = index and tokens[index - 1].text in (b".", b"::")
                text = token.text if is_member else self.renamed.get(token.text, token.text)
                # `$crate` is the one variable that nothing captures.
                yield text.removeprefix(b"$"), here
                if token.kind in _GROUPS:
                    yield from self.write(token.inside, bound)
                    yield _CLOSERS[token.text], HostPosition(self.macro, token.end - 1)
