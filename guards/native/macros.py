"""Implements enough of the C preprocessor to see the functions and kernels that macros make."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from guards.native.source import closing_parenthesis

MAX_DEPTH = 40
MAX_CHARACTERS = 20_000_000
WORD = re.compile(r"[A-Za-z_]\w*+")
_DEFINE = re.compile(r"#\s*+define\s++(\w++)(?:\(([^()]*+)\))?(.*)", re.DOTALL)
_OPENING = re.compile(r"\s*+\(")
_ARGUMENT_MARK = re.compile(r"[(),]")
_BODY_TOKEN = re.compile(r"(##\s*+|#\s*+)?\b(\w++)(?=(\s*+##)?)")
_PASTE = re.compile(r"\s*+##\s*+")
_LOST_COMMA = re.compile(r",\s*+##\s*+__VA_ARGS__")


class TooLarge(Exception):
    """Macros nest deeper, or make more text, than the limits allow."""


class Macro(NamedTuple):
    name: str
    # None if it takes no parentheses.
    parameters: tuple[str, ...] | None
    body: str


def read_macro(directive: str) -> Macro | None:
    """Reads a `#define` whose comments have been blanked. Any other directive gives None."""
    match = _DEFINE.match(directive)
    if match is None:
        return None
    names = None if match[2] is None else tuple(re.findall(r"[\w.]++", match[2]))
    return Macro(match[1], names, " ".join(match[3].split()))


def macros_by_name(macros: Iterable[Macro | None]) -> dict[str, list[Macro]]:
    """Groups the distinct definitions of each macro."""
    found: dict[str, list[Macro]] = {}
    for macro in dict.fromkeys(filter(None, macros)):
        found.setdefault(macro.name, []).append(macro)
    return found


def leading_to(word: str, macros: Iterable[Macro]) -> set[str]:
    """Returns the word, and the names of the macros whose expansion holds it."""
    users: dict[str, list[str]] = {}
    for macro in macros:
        for used in set(WORD.findall(macro.body)):
            users.setdefault(used, []).append(macro.name)
    found, pending = {word}, [word]
    while pending:
        new = set(users.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


class Expander:
    """Expands macros in text.

    A macro with several definitions, as under `#if`, is left as it is, unless it is one of the
    `makers` of functions. Each definition of those is expanded, so that all their functions show.
    """

    def __init__(self, macros: Mapping[str, list[Macro]], makers: set[str]) -> None:
        self.macros = macros
        self._makers = makers
        self._room = MAX_CHARACTERS

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise TooLarge

    def call_end(self, text: str, name: re.Match[str]) -> int | None:
        """Returns where the use of the macro ends, or None if the name is not used as a macro."""
        if self.macros[name[0]][0].parameters is None:
            return name.end()
        opening = _OPENING.match(text, name.end())
        closing = closing_parenthesis(text, opening.end() - 1) if opening else None
        if opening and closing is None:
            self._spend(10 * (len(text) - name.end()))
        return None if closing is None else closing + 1

    def expand(self, text: str, active: tuple[str, ...] = (), depth: int = 0) -> str:
        self._spend(len(text) + 100)
        if depth > MAX_DEPTH:
            raise TooLarge
        if self.macros.keys().isdisjoint(WORD.findall(text)):
            return text
        pieces, done = [], 0
        for word in WORD.finditer(text):
            name = word[0]
            if name not in self.macros or name in active or word.start() < done:
                continue
            definitions = self.macros[name]
            is_clear = len(definitions) == 1 or name in self._makers
            if is_clear and (end := self.call_end(text, word)):
                given = _arguments(text[word.end() : end].strip()[1:-1])
                bodies = (self._substituted(macro, given, active, depth) for macro in definitions)
                made = self.expand(" ".join(bodies), (*active, name), depth + 1)
                pieces += [text[done : word.start()], made]
                done = end
        return "".join([*pieces, text[done:]])

    def _substituted(
        self, macro: Macro, given: list[str], active: tuple[str, ...], depth: int
    ) -> str:
        body, names = macro.body, macro.parameters or ()
        values = dict(zip(names, given, strict=False))
        if names and names[-1].endswith("..."):
            rest = ", ".join(given[len(names) - 1 :])
            values[names[-1][:-3] or "__VA_ARGS__"] = rest
            body = _LOST_COMMA.sub(", __VA_ARGS__" if rest else "", body)

        def replace(token: re.Match[str]) -> str:
            before, name, after = token.groups("")
            if name not in values:
                return token[0]
            if before.strip() == "#":
                return '""'
            # An argument is expanded first, unless it is pasted.
            is_pasted = before or after
            return before + (
                values[name] if is_pasted else self.expand(values[name], active, depth + 1)
            )

        body = _BODY_TOKEN.sub(replace, body) if values else body
        return _PASTE.sub("", body) if "##" in body else body


def _arguments(text: str) -> list[str]:
    found, start, depth = [], 0, 0
    for mark in _ARGUMENT_MARK.finditer(text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark[0] == "," and not depth:
            found.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*found, text[start:].strip()]
