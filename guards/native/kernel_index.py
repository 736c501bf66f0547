"""Collects the kernels of a set of files, and looks them up by name."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from guards.native import abi
from guards.native.abi import Parameter, Signature
from guards.native.holes import ANY_HOLE, HOLE, has_hole, may_be
from guards.native.kernels import GLOBAL, CudaText, Kernel, ptx_kernels
from guards.native.macros import MOST_CHARACTERS, MOST_DEPTH, TooLarge, leading_to, macros_by_name
from guards.native.source import refuse_conflict
from guards.native.types import NativeTypes, known_parameter
from guards.repo.files import Reader
from guards.repo.text import TextFile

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
            by_ends = {
                each[: len(first)] + each[len(each) - len(last) :] if rest else each: each
                for each in self._candidates(first, last if rest else first)
            }
            sought = first + last
            found = get_close_matches(sought, list(by_ends) if sought else [], 1, cutoff)
            self._nearest[name, cutoff] = by_ends[found[0]] if found else ""
        return self._nearest[name, cutoff]

    def _candidates(self, start: str, end: str) -> Iterable[str]:
        """Narrows many names down to those that share the longest start or the longest end."""
        if len(self._named) < _MANY:
            return self._named
        if self._sorted is None:
            self._sorted = sorted(self._named), sorted(name[::-1] for name in self._named)
        forwards, backwards = self._sorted
        return [*_around(forwards, start), *(n[::-1] for n in _around(backwards, end[::-1]))]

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
                limits = f"{MOST_DEPTH} levels or {MOST_CHARACTERS:,} characters"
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
