"""A function's signature in either language, and the text handling that both need."""

import re
from typing import NamedTuple

from guards.checks.interop.abi import Type
from guards.repo.text import TextFile

MOST_NESTING = 64
_PARENTHESIS = re.compile(r"[()]")
_PUNCTUATION = re.compile(r"->|[,=()\[\]{}<>]")
_OPENER = re.compile(r"[(\[{<]")


class Value(NamedTuple):
    """A parameter, or what is returned."""

    type: Type
    # As it is written, on one line.
    text: str
    name: str = ""


class Signature(NamedTuple):
    file: TextFile
    offset: int
    language: str
    # None where a macro or a condition hides them.
    parameters: tuple[Value, ...] | None
    result: Value
    is_variadic: bool = False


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
    """The parameters of the function at `offset`, each on one line. `code` has no comments."""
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
            if len(opened) > MOST_NESTING:
                raise file.unreadable(offset, f"brackets nest deeper than {MOST_NESTING} levels")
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
