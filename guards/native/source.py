"""Cuts a C, C++ or CUDA file into its outermost statements, skipping every body.

A parser that is given a whole file stumbles on macros and kernel launches, and then loses the
functions that follow. Counting braces does not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guards.repo.text import TextFile

LANGUAGES = {
    **dict.fromkeys(("c", "h"), "C"),
    **dict.fromkeys(("cc", "cpp", "cxx", "c++", "C", "hh", "hpp", "hxx", "h++", "inl"), "C++"),
    **dict.fromkeys(("cu", "cuh"), "CUDA"),
}

_COMMENT = r"//[^\n\\]*+(?:\\\r?\n?[^\n\\]*+)*+|/\*[^*]*+(?:\*(?!/)[^*]*+)*+\*/"
_RAW_STRING = r'"(?<=R")(?P<fence>[^\s()\\"]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)'
_STRING_REST = r'[^"\\\n]*+(?:\\\r?(?s:.)[^"\\\n]*+)*+"?'
_CHARACTER = r"'(?:\\.|[^\\'\n])'"
_LITERAL = f'{_RAW_STRING}|"{_STRING_REST}|{_CHARACTER}'
_DIRECTIVE = rf"#(?:[^\n\\/\"]++|\\\r?\n?|{_COMMENT}|\"{_STRING_REST}|/(?!\*))*+"
_BLANK = re.compile(rf"(?:\s++|{_COMMENT})*+")
# Each skips to the next mark that matters, or to a raw string or a comment that is never closed.
_SKIP_IN_BODY, _SKIP_OUTSIDE = (
    re.compile(
        rf"""(?:[^{marks}#"'/]++|{_COMMENT}|"(?<!R"){_STRING_REST}|{_CHARACTER}|'|/(?!\*))*+"""
    )
    for marks in ("{}", "{};")
)
_STRING = re.compile(_LITERAL)
_WHOLE_DIRECTIVE = re.compile(_DIRECTIVE)
_NOT_CODE = re.compile(f"{_COMMENT}|{_LITERAL}|{_DIRECTIVE}|/[*](?s:.*)")
_COMMENT_OR_LITERAL = re.compile(f"{_COMMENT}|{_LITERAL}")
_DIRECTIVE_WORDS = re.compile(r"#\s*+(\w*+)\s*+(\w*+)")
_CONDITIONAL = re.compile(r"^[ \t]*+#[ \t]*+(if|el|endif)", re.MULTILINE)
_LINKAGE = re.compile(r'extern\s*+"(C|C\+\+)"')
_LINKAGE_AT_MARGIN = re.compile(r'\nextern\s*+"C"')
_LINKAGE_MACRO = re.compile(
    r"\b\w{0,40}?(?:(BEGIN|START|END)_(?:C_)?(?:DECLS|EXTERN_C)|EXTERN_C_(BEGIN|START|END))\b"
)
_NAMESPACE = re.compile(r"\bnamespace\b\s*+([\w:]{0,200}+)\s*+$")
_TYPEDEF = re.compile(r"\btypedef\b")
MAX_NESTING = 64
_PARENTHESIS = re.compile(r"[()]")
_PUNCTUATION = re.compile(r"->|[,=()\[\]{}<>]")
_OPENER = re.compile(r"[(\[{<]")


class _Nesting(NamedTuple):
    outer: "_Nesting | None" = None
    # "C" or "C++" within `extern "..." {`.
    linkage: str = ""
    namespace: str = ""
    is_body: bool = False
    # The start of a typedef that goes on after this body.
    typedef: str = ""


class Statement(NamedTuple):
    file: TextFile
    offset: int
    # With spaces for comments, and a lone `#` for each directive.
    code: str
    linkage: str
    namespace: str
    has_body: bool
    # The linkage of the block around it, which also holds for what its macros make.
    block_linkage: str


def _blank(match: re.Match[str]) -> str:
    found = match[0]
    if found in ('"C"', '"C++"'):
        return found
    return (found[0] if found[0] in '#"' else "").ljust(len(found))


class NativeSource:
    """The outermost statements and the macros of one file. Both branches of an `#if` are read."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # To a C compiler, a lone carriage return ends a line too.
        self._text = re.sub(r"\r(?!\n)", "\n", file.text) if "\r" in file.text else file.text
        # The name and the text of each macro that takes no arguments.
        self.macros: list[tuple[str, str]] = []
        # The text of every `#define`.
        self.defines: list[str] = []
        self._scope = _Nesting()
        self._conditions: list[_Nesting] = []
        self._typedef = ""
        refuse_conflict(file, self._text)
        self.statements = list(self._statements())

    def _statements(self) -> Iterator[Statement]:
        text = self._text
        start = at = _end(_BLANK, text, 0)
        while True:
            in_body = self._scope.is_body
            at = _end(_SKIP_IN_BODY if in_body else _SKIP_OUTSIDE, text, at)
            mark = text[at : at + 1]
            # A macro call needs no `;` at the end of a block or of the file.
            is_last = mark in ("", "}") and not in_body and start < at
            if is_last and (statement := self._statement(start, at, has_body=False)):
                yield statement
            if not mark:
                break
            if mark == "/":
                raise self.file.unreadable(at, "this comment is never closed")
            if mark == '"':
                at = _end(_STRING, text, at)
                continue
            if mark == "#":
                is_first = in_body or at == start
                at = self._directive(at)
                if not is_first:
                    continue
            else:
                if mark == "}":
                    self._typedef = self._scope.typedef
                    self._scope = self._scope.outer or self._scope
                elif in_body:
                    self._scope = _Nesting(self._scope, is_body=True)
                elif statement := self._statement(start, at, mark == "{"):
                    yield statement
                at += 1
            if not self._scope.is_body:
                start = at = _end(_BLANK, text, at)
        # Whatever follows an unclosed body has been taken for a part of it.
        if self._scope.is_body and (lost := _LINKAGE_AT_MARGIN.search(text, start)):
            raise self.file.unreadable(lost.start() + 1, "a `{` above this line is never closed")

    def _statement(self, start: int, end: int, has_body: bool) -> Statement | None:
        code = self._typedef + _NOT_CODE.sub(_blank, self._text[start:end])
        self._typedef = ""
        if "_DECLS" in code or "EXTERN_C" in code:
            for match in _LINKAGE_MACRO.finditer(code):
                linkage = "" if "END" in match.groups() else "C"
                self._scope = self._scope._replace(linkage=linkage)
        scope = self._scope
        *_, written = None, *_LINKAGE.finditer(code)
        linkage = written[1] if written else scope.linkage
        statement = Statement(
            self.file, start, code, linkage, scope.namespace, has_body, scope.linkage
        )
        if not has_body:
            return statement
        if written and not code[written.end() :].strip("# \t\r\n"):
            opener, self._scope = written, _Nesting(scope, linkage, scope.namespace)
        elif namespace := _NAMESPACE.search(code):
            name = namespace[1].rpartition(":")[2] or "(unnamed)"
            opener, self._scope = namespace, _Nesting(scope, linkage, name)
        elif typedef := _TYPEDEF.search(code):
            head = code[typedef.start() :][:500] + "{}"
            opener, self._scope = typedef, _Nesting(scope, is_body=True, typedef=head)
        else:
            self._scope = _Nesting(scope, is_body=True)
            return statement
        # Macro calls may stand in front of the block.
        before = code[: opener.start()]
        return statement._replace(code=before, has_body=False) if "(" in before else None

    def _directive(self, start: int) -> int:
        """Acts on the directive, and returns the offset at which the code goes on."""
        text = self._text
        end = _end(_WHOLE_DIRECTIVE, text, start)
        words = _DIRECTIVE_WORDS.match(text, start, end)
        assert words
        if words[1] == "define":
            self.defines.append(text[start:end])
            if not text.startswith("(", words.end()):
                self.macros.append((words[2], text[words.end() : end]))
        elif words[1].startswith("if"):
            self._conditions.append(self._scope)
            if words[2] == "0" and _end(_BLANK, text, words.end()) >= end:
                return _past_dead_branch(text, end)
        elif words[1].startswith("el") and self._conditions:
            # `#ifdef __cplusplus` may open a linkage block that its `#else` has no need of.
            if self._scope.is_body or self._conditions[-1].is_body:
                self._scope = self._conditions[-1]
        elif words[1] == "endif" and self._conditions:
            self._conditions.pop()
        return end


def without_comments(text: str) -> str:
    return _NOT_CODE.sub(_blank, text).replace("\\", " ")


def plain_directive(directive: str) -> str:
    """Blanks a directive's comments and line continuations, but not its `#` operators."""
    return _COMMENT_OR_LITERAL.sub(_blank, directive).replace("\\", " ")


def code_and_directives(text: str) -> tuple[str, list[str]]:
    """Returns the code without comments and `#if 0` branches, and the text of each directive.

    The code ends with `/*` if a comment is never closed.
    """
    text = re.sub(r"\r(?!\n)", "\n", text)
    pieces, directives, done = [], [], 0
    while match := _NOT_CODE.search(text, done):
        is_unclosed = match[0].startswith("/*") and not match[0].endswith("*/", 2)
        pieces += [text[done : match.start()], "/*" if is_unclosed else _blank(match)]
        done = match.end()
        if match[0].startswith("#"):
            directive = plain_directive(match[0])
            directives.append(directive)
            if directive[1:].split() == ["if", "0"]:
                done = _past_dead_branch(text, done)
                pieces.append(" " * (done - match.end()))
    return "".join([*pieces, text[done:]]), directives


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    assert match
    return match.end()


def _past_dead_branch(text: str, start: int) -> int:
    depth = 0
    for match in _CONDITIONAL.finditer(text, start):
        if match[1] != "if" and not depth:
            return match.start()
        depth += {"if": 1, "el": 0, "endif": -1}[match[1]]
    return len(text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def closing_parenthesis(code: str, opening: int) -> int | None:
    depth = 0
    for match in _PARENTHESIS.finditer(code, opening):
        depth += 1 if match[0] == "(" else -1
        if not depth:
            return match.start()
    return None


def split_parameters(code: str, file: TextFile, offset: int) -> list[str]:
    """Splits a parameter list that has no comments. `offset` is where an error is reported."""
    if not _OPENER.search(code):
        return [text for piece in code.split(",") if (text := one_line(piece))]
    pieces: list[str] = []
    opened: list[str] = []
    start, in_default = 0, False
    for match in _PUNCTUATION.finditer(code):
        mark = match[0]
        # In an array's length or a default value, `<` and `>` are operators.
        in_type = opened[-1] == "<" if opened else not in_default
        if mark in "([{" or (mark == "<" and in_type):
            opened.append(mark)
            if len(opened) > MAX_NESTING:
                raise file.unreadable(offset, f"brackets nest deeper than {MAX_NESTING} levels")
        elif opened:
            if mark in ")]}" or (mark == ">" and in_type):
                opened.pop()
        elif mark == "=":
            in_default = True
        elif mark == ",":
            pieces.append(code[start : match.start()])
            start, in_default = match.end(), False
    return [text for piece in (*pieces, code[start:]) if (text := one_line(piece))]


def refuse_conflict(file: TextFile, code: str) -> None:
    if conflict := file.conflict(code):
        raise conflict
