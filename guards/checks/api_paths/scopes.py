"""The blocks of a text in which a name can be declared: modules, braces, comments and fences."""

import re
from bisect import bisect_right

from guards.repo.text import TextFile

_FENCE = re.compile(
    r"^[ \t>*]*+(?:(?P<slashes>//)[/!]?[ \t>*]*+)?(?P<mark>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$",
    re.MULTILINE,
)
_TOKEN = re.compile(
    r"""(?P<comment> //[^\n]*+ (?:\n[ \t]*+//[^\n]*+)*+ | /\*(?s:.*?)(?:\*/|\Z) )
    | (?P<string> "(?:[^"\\]++|\\(?s:.))*+"?
               | \b[bc]?r(?P<hashes>\#*+)"(?s:.*?)(?:"(?P=hashes)|\Z) )
    | '(?:[^'\\\n]|\\u\{\w*+\}|\\.)'
    | (?P<module> \bmod\s++(?:r\#)?\w++\s*+(?=\{) )
    | (?P<glob> \buse\s++(?:crate|super|self)\b[\w\s:,{}]{0,1000}+\* (?=(?P<rest>[^;]{0,1000}+;)) )
    | [{}]""",
    re.VERBOSE,
)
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
        # Any line end becomes `\n`, and no offset changes.
        self._text = file.text.replace("\r\n", " \n").replace("\r", "\n")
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
        marks = _FENCE.finditer(self._text, start, end)
        for opener in marks:
            stop = next((mark.start() for mark in marks if _closes(mark, opener)), end)
            fence = self._enter(Scope(outer, sees_outer=False), opener.end())
            if is_code:
                self._read_code(fence, opener.end(), stop)
            self._enter(outer, stop)

    def _read_code(self, top: Scope, at: int, end: int) -> None:
        scope, is_module = top, False
        while token := _TOKEN.search(self._text, at, end):
            at = token.end()
            if token["comment"] or token["string"]:
                inner = self._enter(Scope(scope, sees_outer=True), token.start())
                if token["comment"] and not is_module and ("```" in token[0] or "~~~" in token[0]):
                    self._read_fences(inner, *token.span(), is_code=False)
                self._enter(scope, at)
            elif token["glob"]:
                at = token.end("rest")
                if scope is not top and not scope.sees_outer and _PARENT_GLOB.fullmatch(token[0]):
                    scope.sees_outer = True
                else:
                    scope.has_glob = True
            elif token[0] == "{":
                scope = self._enter(Scope(scope, sees_outer=not is_module), at)
            elif token[0] == "}" and scope is not top and scope.outer:
                scope = self._enter(scope.outer, at)
            is_module = bool(token["module"])


def _closes(mark: re.Match[str], opener: re.Match[str]) -> bool:
    is_alike = mark["slashes"] == opener["slashes"] and mark["mark"].startswith(opener["mark"])
    return is_alike and not mark["info"].strip()
