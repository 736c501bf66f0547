"""The types that a Rust file defines and the names that it imports, each with its scope."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

_BRACE = re.compile(r"[{}]")
_DEFINITION = re.compile(r"(type|struct|union|enum)\s++(\w++)")
_LAST_ITEM_END = re.compile(r".*;(?![^\[\];]*+\])", re.DOTALL)
_MODULE_HEAD = re.compile(r"\bmod\s++(\w++)\s*+$")
_HEAD = re.compile(r"\b(?:impl|trait|fn)\b")
_PUBLIC = re.compile(r"\bpub\s*+(?:\([^()]*+\)\s*+)?$")
_ALIASED = re.compile(r"\s*+=((?:[^;\[={}]|\[[^\]={}]*+\])*+);")
_REPR = re.compile(r"#\[repr\((\w++)\)\]")
_FIELDLESS = re.compile(r"\s*+\{(?:[^{}(#]|#\[[^\]{}]*+\])*+\}")
_USE = re.compile(r"use(?<!\wuse)\s++([\w\s:,{}*]*+)")
_USE_TOKEN = re.compile(r"\w++|[{},*]")


class Scope(NamedTuple):
    """A file, an inline module, an `impl` or a function. Other braces hide no item."""

    kind: Literal["module", "impl", "function"] = "module"
    # Of an inline module.
    name: str = ""
    offset: int = -1


FILE = Scope()


class Definition(NamedTuple):
    keyword: str
    # What an alias stands for, or the `repr` of an enum without fields.
    meaning: str
    scope: Scope
    is_public: bool


def use_paths(tree: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each name that the text after `use` brings in, with its path. A glob is named `*`."""
    prefixes: list[tuple[str, ...]] = [()]
    words: list[str] = []
    for token in (*_USE_TOKEN.findall(tree), ","):
        if token not in "{},":
            words.append(token)
            continue
        alias = words.pop() if words[-2:-1] == ["as"] else ""
        path = (*prefixes[-1], *words[: len(words) - bool(alias)])
        if token == "{":
            prefixes.append(path[:32])
        elif words:
            path = path[:-1] if path[1:] and path[-1] == "self" else path
            yield alias or path[-1], path or (alias,)
        if token == "}" and prefixes[1:]:
            prefixes.pop()
        words = []


class RustNames:
    """`code` has spaces for its comments and for the insides of its literals."""

    def __init__(self, code: str) -> None:
        self._code = code
        # The offset of each brace, and of the brace that is open after it.
        self._braces, self._open = [-1], [-1]
        self._scopes = {-1: FILE}
        opened = [-1]
        for match in _BRACE.finditer(code):
            if match[0] == "{":
                opened.append(match.start())
            elif opened[1:]:
                opened.pop()
            self._braces.append(match.start())
            self._open.append(opened[-1])

    def scope_at(self, offset: int) -> Scope:
        brace = self._open[bisect_right(self._braces, offset) - 1]
        passed = []
        while brace not in self._scopes:
            before = bisect_right(self._braces, brace) - 2
            if scope := self._opened_by(self._braces[before] + 1, brace):
                self._scopes[brace] = scope
            else:
                passed.append(brace)
                brace = self._open[before]
        self._scopes |= dict.fromkeys(passed, self._scopes[brace])
        return self._scopes[brace]

    def _opened_by(self, start: int, brace: int) -> Scope | None:
        if earlier := _LAST_ITEM_END.match(self._code, start, brace):
            start = earlier.end()
        if module := _MODULE_HEAD.search(self._code, start, brace):
            return Scope("module", module[1], brace)
        if head := _HEAD.search(self._code, start, brace):
            return Scope("function" if head[0] == "fn" else "impl", "", brace)
        return None

    def outer(self, scope: Scope) -> Scope:
        return FILE if scope == FILE else self.scope_at(scope.offset - 1)

    def visible_from(self, scope: Scope) -> list[Scope]:
        """The scopes whose names need no import here, from this one out to its module."""
        chain = [scope]
        while chain[-1].kind != "module":
            chain.append(self.outer(chain[-1]))
        return [each for each in chain if each.kind != "impl"]

    @cached_property
    def definitions(self) -> dict[str, list[Definition]]:
        code = self._code
        found: dict[str, list[Definition]] = {}
        done = 0
        for match in _DEFINITION.finditer(code):
            start = match.start()
            if not code[start - 1 : start].isidentifier():
                head = max(done, self._braces[bisect_right(self._braces, start) - 1])
                is_public = bool(_PUBLIC.search(code, max(head, start - 100), start))
                meaning = self._meaning(match, head)
                definition = Definition(match[1], meaning, self.scope_at(start), is_public)
                found.setdefault(match[2], []).append(definition)
            done = match.end()
        return found

    def _meaning(self, definition: re.Match[str], attributes: int) -> str:
        code = self._code
        if definition[1] == "type":
            aliased = _ALIASED.match(code, definition.end())
            return aliased[1] if aliased else ""
        layout = definition[1] == "enum" and _REPR.search(code, attributes, definition.start())
        return layout[1] if layout and _FIELDLESS.match(code, definition.end()) else ""

    @cached_property
    def imports(self) -> dict[tuple[Scope, str], list[tuple[str, ...]]]:
        """The paths that each name stands for in each scope."""
        found: dict[tuple[Scope, str], list[tuple[str, ...]]] = {}
        for match in _USE.finditer(self._code):
            scope = self.scope_at(match.start())
            for name, path in use_paths(match[1]):
                found.setdefault((scope, name), []).append(path)
        return found
