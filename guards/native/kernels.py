"""Finds the kernels in CUDA and PTX text, including those that C macros make."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from guards.native import abi
from guards.native.abi import UNKNOWN, Parameter
from guards.native.holes import ANY_HOLE, HOLE, HOLES, has_hole
from guards.native.macros import WORD, Expander, Macro, macros_by_name, read_macro
from guards.native.source import (
    closing_parenthesis,
    code_and_directives,
    one_line,
    split_parameters,
    without_comments,
)
from guards.native.types import is_macro_like, undecorated
from guards.repo.text import TextFile

_ENTRY = re.compile(rf"\.entry\b\s*+([\w${HOLES}]*+)\s*+(?:\(([^()]*+)\)|(?=([.{{])))?")
_PARAMETER = re.compile(r"\.param (?:\.align \d+ )?\.([bsuf]\d+)\b[^\[]*?([\w$%]+)")
_SCALAR = re.compile(r"([bsuf])(8|16|32|64|128)")
GLOBAL = "__global__"
_LONGEST_HEAD = 20_000
_HEAD_END = re.compile(r"[{;]")
_CALL = re.compile(rf"(?<![\w{HOLES}])([\w{HOLES}]++)\s*+\(")
_STATEMENT_CALL = re.compile(r"^([A-Z][A-Z0-9_]++)[ \t]*+\(([^()]*+)\)", re.MULTILINE)
_LINKAGE_BLOCK = re.compile(r'"C"[\s#]*+\{|BEGIN_DECLS|EXTERN_C')
# A hole can hide no comma where it stands for the type of a named parameter.
_TYPE_HOLE = re.compile(rf"(?:const )?[{HOLES}]++(?:[ *&]|const\b|__restrict__\b)++\w++")
_WORDS_OF_A_PLAIN_HEAD = {"void", "static", "inline", "__forceinline__"}


class Kernel(NamedTuple):
    # With holes, if it is made at run time.
    name: str
    file: TextFile
    offset: int
    language: str
    # None where a macro, a condition or a template hides them. Those of CUDA have no type yet.
    parameters: tuple[Parameter, ...] | None
    # Without `extern "C"`, its symbol is not its name.
    is_mangled: bool = False


def ptx_type(name: str) -> abi.Type:
    """Reads a PTX type such as `u32` or `f64`. A `b32` may hold an integer or a float."""
    scalar = _SCALAR.fullmatch(name)
    if scalar is None:
        return abi.UNKNOWN
    size = int(scalar[2]) // 8
    if scalar[1] == "b":
        return abi.Type("unknown", size)
    return abi.Type("float", size) if scalar[1] == "f" else abi.integer(size)


def ptx_kernels(text: str, file: TextFile) -> Iterator[Kernel]:
    """Yields each `.entry` of PTX text. Offsets count from the start of `text`."""
    for entry in _ENTRY.finditer(without_comments(text) if ".entry" in text else ""):
        name, written, has_none = entry.groups()
        pieces = [one_line(piece) for piece in (written or "").split(",") if piece.strip()]
        is_whole = (written is not None or has_none) and all(
            piece.startswith(".param") and not has_hole(piece[-1]) for piece in pieces
        )
        parameters = tuple(map(_parameter, pieces)) if is_whole else None
        yield Kernel(name or HOLE, file, entry.start(1), "PTX", parameters)


def _parameter(text: str) -> Parameter:
    scalar = _PARAMETER.fullmatch(text)
    shown = text.removeprefix(".param ")
    return (
        Parameter(ptx_type(scalar[1]), shown, scalar[2])
        if scalar
        else Parameter(abi.UNKNOWN, shown)
    )


class CudaText:
    """The CUDA code of a file or a Rust string. Offsets count from the start of the text."""

    def __init__(self, text: str, file: TextFile) -> None:
        self.file = file
        self.code, directives = code_and_directives(text)
        self.macros = macros_by_name(map(read_macro, directives))

    @cached_property
    def _has_linkage_block(self) -> bool:
        return bool(_LINKAGE_BLOCK.search(self.code))

    def kernels(self, others: dict[str, list[Macro]], makers: set[str]) -> Iterator[Kernel]:
        """Yields each `__global__` function.

        `others` are the macros of every text, and `makers` names those that expand to a kernel.
        """
        code = self.code
        expander = Expander(others | self.macros, makers - {GLOBAL})
        names = set(WORD.findall(code))
        # A list of types may be a macro that is given the maker.
        callers = {name for name in names & expander.macros.keys() if _calls_back(expander, name)}
        sought = (names & makers) | callers
        done = 0
        uses = re.finditer(rf"\b(?:{'|'.join(sought)})\b", code) if names & makers else ()
        for use in uses:
            start = use.start()
            end = use.end() if use[0] == GLOBAL else expander.call_end(code, use)
            if start < done or not end or makers.isdisjoint(WORD.findall(code, start, end)):
                continue
            made = GLOBAL if use[0] == GLOBAL else expander.expand(code[start:end])
            # The last head may go on after the macro, as after `#define KERNEL __global__ void`.
            before = code[_head_start(code, start) : start]
            text = before + made + _head(code, end)
            done = end
            for mark in re.finditer(GLOBAL, text[: len(before) + len(made)]):
                if mark.start() >= len(before):
                    yield self._kernel(text, mark, start, expander)
        for call in _STATEMENT_CALL.finditer(code):
            if call[1] not in expander.macros:
                # A macro of a header that is not here may make kernels of its arguments.
                for word in WORD.findall(call[2]):
                    yield Kernel(HOLE + word + HOLE, self.file, call.start(), "CUDA", None)

    def _kernel(self, text: str, mark: re.Match[str], offset: int, expander: Expander) -> Kernel:
        written = _head(text, mark.end())
        head = undecorated(expander.expand(written))
        done = 0
        while (call := _CALL.search(head, done)) and (
            closing := closing_parenthesis(head, call.end() - 1)
        ):
            done = closing + 1
            # Attributes such as `__maxnreg__(64)` come first.
            if _CALL.search(head, done) and (is_macro_like(call[1]) or call[1].startswith("__")):
                continue
            name, inside = call[1], head[call.end() : closing]
            if name in expander.macros or "#" in head[: call.start()].rpartition("void")[2]:
                name = HOLE
            if _CALL.match(head[done:].lstrip()) is None and head[done:].lstrip().startswith("("):
                name, inside = HOLE, HOLE
            lead = text[_head_start(text, mark.start()) : mark.start()] + head[: call.start()]
            is_plain = set(re.findall(r"[^\s#]++", lead)) <= _WORDS_OF_A_PLAIN_HEAD
            found = self.code.find(name, offset, offset + len(written) + len(GLOBAL))
            parameters = self._parameters(inside, offset, expander)
            is_mangled = is_plain and not self._has_linkage_block and '"C"' not in written
            return Kernel(name, self.file, max(found, offset), "CUDA", parameters, is_mangled)
        # The text ends early: the rest is added at run time.
        last = re.search(rf"\bvoid\s++([\w{HOLES}]*+)", head)
        return Kernel((last[1] if last else "") + HOLE, self.file, offset, "CUDA", None)

    def _parameters(
        self, inside: str, offset: int, expander: Expander
    ) -> tuple[Parameter, ...] | None:
        if "#" in inside:
            return None
        texts = split_parameters(inside, self.file, offset)
        for text in texts:
            words = WORD.findall(text)
            macros = [macro for word in words for macro in expander.macros.get(word, ())]
            calls = words if len(words) == 1 and "*" not in text else _CALL.findall(text)
            if (
                "..." in text
                or (has_hole(text) and not _TYPE_HOLE.fullmatch(text))
                or any("," in macro.body for macro in macros)
                or any(map(is_macro_like, calls))
                or (len(words) > 2 and words[-1] in expander.macros)
            ):
                return None
        return tuple(
            Parameter(UNKNOWN, ANY_HOLE.sub("{}", text)) for text in texts if text != "void"
        )


def _calls_back(expander: Expander, name: str) -> bool:
    return any(macro.parameters for macro in expander.macros[name])


def _head_start(code: str, offset: int) -> int:
    earliest = max(0, offset - 300)
    return max(earliest, *(code.rfind(mark, earliest, offset) + 1 for mark in ";{}"))


def _head(code: str, start: int) -> str:
    end = _HEAD_END.search(code, start, start + _LONGEST_HEAD)
    return code[start : end.start() if end else start + _LONGEST_HEAD]
