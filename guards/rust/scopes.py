"""The blocks of a text in which a name can be declared: modules, braces, comments and fences."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node, Query, QueryCursor

from guards.repo.fences import code_blocks
from guards.repo.text import TextFile
from guards.rust.parser import COMMENTS, ParsedFile, language, parse, text_of

_TOKENS = """["{" "}" "use"] @mark
[(line_comment) (block_comment) (string_literal) (raw_string_literal)] @text"""
_GLOB = re.compile(r"(use\s++(?:crate|super|self)\b[\w\s:,{}]{0,1000}+\*)[^;]{0,1000}+;")
_MORE_COMMENTS = re.compile(r"//[^\n]*+(?:\n[ \t]*+//[^\n]*+)*+")
_PARENT_GLOB = re.compile(r"use\s+super\s*::\s*(?:\{(?:[^{}]*,)?\s*)?\*")


class Scope:
    def __init__(self, outer: "Scope | None", *, sees_outer: bool) -> None:
        self.outer = outer
        # A module does only through `use super::*`, and a fence is a program of its own.
        self.sees_outer = sees_outer
        # Whether it imports all that is in a module whose text may be elsewhere.
        self.has_glob = False


class Scopes:
    def __init__(self, file: TextFile) -> None:
        self._text = file.text_with_lf
        top = Scope(None, sees_outer=False)
        # Each scope holds from its offset up to the next one.
        self._offsets, self._scopes = [0], [top]
        if file.path.endswith(".rs"):
            self._read_code(top, 0, len(file.text))
        else:
            self._read_fences(top, 0, len(file.text), is_code=True)

    def at(self, offset: int) -> Scope:
        return self._scopes[bisect_right(self._offsets, offset) - 1]

    def _enter(self, scope: Scope, offset: int) -> Scope:
        self._offsets.append(offset)
        self._scopes.append(scope)
        return scope

    def _read_fences(self, outer: Scope, start: int, end: int, *, is_code: bool) -> None:
        start = self._text.rfind("\n", max(0, start - 200), start) + 1 or start
        for block in code_blocks(self._text, start, end):
            if block.language is not None:
                fence = self._enter(Scope(outer, sees_outer=False), block.start)
                if is_code:
                    self._read_code(fence, block.start, block.end)
                self._enter(outer, block.end)

    def _read_code(self, top: Scope, start: int, end: int) -> None:
        """By tokens and not by the tree, whose shape is a guess in a fragment or a macro."""
        scope, done = top, start
        for token, begin, stop in _tokens(self._text, start, end):
            if begin < done:
                continue
            if token.type == "{":
                scope = self._enter(Scope(scope, sees_outer=not _opens_a_module(token)), stop)
            elif token.type == "}":
                scope = (
                    self._enter(scope.outer, stop) if scope is not top and scope.outer else scope
                )
            elif token.type != "use":
                # Line comments that follow each other are one text.
                more = _MORE_COMMENTS.match(self._text, begin, end)
                done = max(stop, more.end()) if more else stop
                inner = self._enter(Scope(scope, sees_outer=True), begin)
                if token.type in COMMENTS:
                    self._read_fences(inner, begin, done, is_code=False)
                self._enter(scope, done)
            elif glob := _GLOB.match(self._text, begin, end):
                done = glob.end()
                if scope is not top and not scope.sees_outer and _PARENT_GLOB.fullmatch(glob[1]):
                    scope.sees_outer = True
                else:
                    scope.has_glob = True


@cache
def _query() -> Query:
    return Query(language(), _TOKENS)


def _tokens(text: str, start: int, end: int) -> list[tuple[Node, int, int]]:
    # With one byte for each character, the tree's offsets are the text's.
    root = parse(re.sub(r"[^\0-\x7f]", "x", text[start:end]).encode())
    found = (node for nodes in QueryCursor(_query()).captures(root).values() for node in nodes)
    spans = ((n, start + n.start_byte, start + n.end_byte) for n in found if not n.is_missing)
    return sorted(spans, key=lambda span: span[1])


def _opens_a_module(brace: Node) -> bool:
    """Whether `mod name` stands before it, in an item, among a macro's tokens or in an error."""
    node: Node | None = brace if brace.prev_sibling else brace.parent
    before: list[str] = []
    while node and (node := node.prev_sibling) and len(before) < 2:
        before += [] if node.type in COMMENTS else [text_of(node)]
    return before[1:] == ["mod"]


def declarations_of(name: str, file: TextFile) -> Iterator[bool]:
    """For each `mod NAME` and `as NAME` in the code, whether it is an `extern crate`."""
    parsed = ParsedFile(file)
    for match in re.finditer(rb"\b(?:mod|as) (?:r#)?%s\s*[;,{}]" % name.encode(), parsed.data):
        word = parsed.root.descendant_for_byte_range(match.start(), match.start() + 2)
        if word and word.type in ("mod", "as") and word.parent:
            is_crate = word.parent.type == "extern_crate_declaration"
            # `extern crate self as a` is how the crate `a` names itself.
            if not (is_crate and text_of(word.prev_sibling) == "self"):
                yield is_crate
