"""Finds the kernels in CUDA and PTX files, also those that C macros make, by name."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property, partial
from typing import NamedTuple

from guards.native import abi
from guards.native.abi import UNKNOWN, Parameter, Signature
from guards.native.holes import ANY_HOLE, HOLE, HOLES, has_hole, may_be
from guards.native.macros import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    WORD,
    Expander,
    Macro,
    TooLarge,
    leading_to,
    macros_by_name,
    read_macro,
)
from guards.native.source import (
    closing_parenthesis,
    code_and_directives,
    one_line,
    refuse_conflict,
    split_parameters,
    without_comments,
)
from guards.native.types import NativeTypes, is_macro_like, known_parameter, undecorated
from guards.repo.files import Reader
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


SUFFIXES = (".cu", ".cuh", ".ptx", ".h", ".hpp", ".inl", ".inc", ".rs")
_OPEN_BLOCK = re.compile(r'"C"\s*+\{\s*+#')
_MANY = 200
_NEIGHBOURS = 4


class KernelSource(NamedTuple):
    """Text that may hold kernels: a whole file, or a string in a Rust file."""

    text: str
    file: TextFile
    # Where the string starts. It is None for a whole file.
    offset: int | None = None


# It yields the string literals of these Rust files that hold one of the words.
StringSearch = Callable[[Iterable[TextFile], Iterable[str]], Iterator[KernelSource]]


class KernelIndex:
    def __init__(self, reader: Reader, paths: Iterable[str], strings_with: StringSearch) -> None:
        self._reader = reader
        self._types = NativeTypes(reader)
        self._named: dict[str, list[Kernel]] = {}
        # Those whose names have holes.
        self.patterns: list[Kernel] = []
        self._nearest: dict[tuple[str, float], str] = {}
        self._sorted: tuple[list[str], list[str]] | None = None
        self._of_text: dict[str, list[Kernel]] = {}
        files = list(filter(None, map(reader.text, paths)))
        rust = [file for file in files if file.path.endswith(".rs")]
        texts = [KernelSource(file.text, file) for file in files if not file.path.endswith(".rs")]
        strings = list(strings_with(rust, [GLOBAL, ".entry", "#define"]))
        cuda = [
            self._reader.attempt(partial(_cuda_text, text, file))
            for text, file, _ in (*texts, *strings)
        ]
        macros = dict.fromkeys(m for c in cuda if c for each in c.macros.values() for m in each)
        self.has_open_block = any(_OPEN_BLOCK.search(each.code) for each in cuda if each)
        self._makers = leading_to(GLOBAL, macros)
        self._macros = macros_by_name(macros)
        for read, source in zip(cuda, (*texts, *strings), strict=True):
            self.add(self._read(source, read))
        # A string may do no more than use a macro that another string defines.
        for source in strings_with({each.file for each in strings}, self._makers - {GLOBAL}):
            if source.text not in self._of_text:
                self.add(self.kernels_of(source))

    def add(self, kernels: Iterable[Kernel]) -> None:
        self._sorted = None
        for kernel in kernels:
            if has_hole(kernel.name):
                self.patterns.append(kernel)
            else:
                self._named.setdefault(kernel.name, []).append(kernel)

    @property
    def names(self) -> Collection[str]:
        return self._named

    def named(self, name: str) -> list[Kernel]:
        """Returns the kernels of this name. A name with holes may match several."""
        if not has_hole(name):
            return self._named.get(name, [])
        longest = max(ANY_HOLE.split(name), key=len)
        names = (each for each in self._named if longest in each and may_be(name, each))
        return [kernel for each in names for kernel in self._named[each]]

    def nearest(self, name: str, cutoff: float = 0.6) -> str:
        """Returns the most similar name. Of a name with holes, only the ends are compared."""
        if (name, cutoff) not in self._nearest:
            first, *rest = ANY_HOLE.split(name[:200])
            last = "".join(rest[-1:])
            if rest:
                by_ends = {k[: len(first)] + k[len(k) - len(last) :]: k for k in self._named}
            else:
                by_ends = {each: each for each in self._candidates(first)}
            sought = first + last
            found = get_close_matches(sought, list(by_ends) if sought else [], 1, cutoff)
            self._nearest[name, cutoff] = by_ends[found[0]] if found else ""
        return self._nearest[name, cutoff]

    def _candidates(self, name: str) -> Iterable[str]:
        """Narrows many names down to those that share the longest start or the longest end."""
        if len(self._named) < _MANY:
            return self._named
        if self._sorted is None:
            self._sorted = sorted(self._named), sorted(each[::-1] for each in self._named)
        forwards, backwards = self._sorted
        return [*_around(forwards, name), *(n[::-1] for n in _around(backwards, name[::-1]))]

    def kernels_of(self, source: KernelSource) -> list[Kernel]:
        """Returns the kernels of one text, which the host may have put together from parts."""
        if source.text not in self._of_text:
            self._read(source, CudaText(source.text, source.file))
        return self._of_text[source.text]

    def _read(self, source: KernelSource, cuda: CudaText | None) -> list[Kernel]:
        text, file, offset = source

        def read() -> list[Kernel]:
            try:
                made = list(cuda.kernels(self._macros, self._makers)) if cuda else []
            except TooLarge:
                limits = f"{MAX_DEPTH} levels or {MAX_CHARACTERS:,} characters"
                raise file.unreadable(offset or 0, f"its macros expand past {limits}") from None
            return [*made, *ptx_kernels(text, file)]

        found = self._reader.attempt(read)
        if found is None or (cuda is None and not file.path.endswith(".ptx")):
            found = [*(found or ()), Kernel(HOLE, file, 0, "CUDA", None)]
        if offset is not None:
            found = [_within_string(kernel, offset) for kernel in found]
        self._of_text[text] = found
        return found

    def signature(self, kernel: Kernel) -> Signature:
        parameters = kernel.parameters
        if parameters and kernel.language == "CUDA":
            # A string does not see the typedefs of the repository's headers.
            is_string = kernel.file.path.endswith(".rs")
            parameters = tuple(
                known_parameter(text) if is_string else self._types.parameter(text, kernel.file)
                for _, text, _ in parameters
            )
        nothing = Parameter(abi.VOID, "")
        return Signature(kernel.file, kernel.offset, kernel.language, parameters, nothing)


def _around(ordered: list[str], name: str) -> list[str]:
    at = bisect_left(ordered, name)
    return ordered[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]


def _cuda_text(text: str, file: TextFile) -> CudaText | None:
    cuda = CudaText(text, file)
    if not file.path.endswith(".rs"):
        refuse_conflict(file, cuda.code)
        if "/*" in cuda.code:
            raise file.unreadable(cuda.code.index("/*"), "this comment is never closed")
    return None if file.path.endswith(".ptx") else cuda


def _within_string(kernel: Kernel, start: int) -> Kernel:
    """Escapes shift the offsets of a string, so the name is looked for again."""
    name = re.compile(rf"\b{re.escape(kernel.name)}\b")
    found = name.search(kernel.file.text, start + kernel.offset, start + 2 * kernel.offset + 500)
    return kernel._replace(offset=found.start() if found else start)
