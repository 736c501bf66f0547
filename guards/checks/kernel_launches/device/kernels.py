"""All the kernels of some files, by name."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import partial

from guards.checks.interop import abi
from guards.checks.interop.native_types import NativeTypes, known_parameter
from guards.checks.interop.signature import Signature, Value, refuse_conflict
from guards.checks.kernel_launches.device import c_macros
from guards.checks.kernel_launches.device.cuda import GLOBAL, CudaText
from guards.checks.kernel_launches.device.kernel import Kernel, ptx_kernels
from guards.checks.kernel_launches.holes import ANY_HOLE, HOLE, PLACEHOLDER, has_hole, may_be
from guards.checks.kernel_launches.host.project import Project
from guards.checks.kernel_launches.host.syntax import Place, string_value
from guards.repo.files import Reader
from guards.repo.text import TextFile

SUFFIXES = (".cu", ".cuh", ".ptx", ".h", ".hpp", ".inl", ".inc", ".rs")
_OPEN_BLOCK = re.compile(r'"C"\s*+\{\s*+#')
_MANY = 200
_NEIGHBOURS = 4
_TEMPLATE_START = re.compile(rb"(?:format\w*!\s*+\(|write\w*!\s*+\([^,()]++,)\s*+$")
# Text that is looked for defines nothing.
_SEARCH_START = re.compile(
    rb"\.(?:contains|r?find|matches|split\w*+|(?:starts|ends)_with)\(\s*+(?:&format!\(\s*+)?$"
)
_SUBSTITUTED = re.compile(r"\$\{?[A-Za-z]\w*+\}?|\{\{\w++\}\}|(?<=\w)\{\w++\}|\{\w++\}(?=[\w(])")


class Kernels:
    def __init__(self, reader: Reader, project: Project, paths: Iterable[str]) -> None:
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
        texts = [(file.text, file, None) for file in files if not file.path.endswith(".rs")]
        strings = list(_strings(project, rust, [GLOBAL, ".entry", "#define"]))
        cuda = [
            self._reader.attempt(partial(_cuda_text, text, file))
            for text, file, _ in (*texts, *strings)
        ]
        macros = dict.fromkeys(m for c in cuda if c for each in c.macros.values() for m in each)
        self.has_open_block = any(_OPEN_BLOCK.search(each.code) for each in cuda if each)
        self._makers = c_macros.leading_to(GLOBAL, macros)
        self._macros: dict[str, list[c_macros.Macro]] = {}
        for macro in macros:
            self._macros.setdefault(macro.name, []).append(macro)
        for read, (text, file, place) in zip(cuda, (*texts, *strings), strict=True):
            self.add(self._read(text, file, place, read))
        # A string may do no more than use a macro that another string defines.
        holders = {file for _, file, _ in strings}
        for text, file, place in _strings(project, holders, self._makers - {GLOBAL}):
            if text not in self._of_text:
                self.add(self._read(text, file, place, CudaText(text, file)))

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
        """With holes in the name, those that it may be."""
        if not has_hole(name):
            return self._named.get(name, [])
        longest = max(ANY_HOLE.split(name), key=len)
        names = (each for each in self._named if longest in each and may_be(name, each))
        return [kernel for each in names for kernel in self._named[each]]

    def nearest(self, name: str, cutoff: float = 0.6) -> str:
        """The likest name. With holes in this one, only its two ends are compared."""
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
        """Among many names, only those that share the longest start or the longest end."""
        if len(self._named) < _MANY:
            return self._named
        if self._sorted is None:
            self._sorted = sorted(self._named), sorted(name[::-1] for name in self._named)
        forwards, backwards = self._sorted
        return [*_around(forwards, start), *(n[::-1] for n in _around(backwards, end[::-1]))]

    def in_text(self, text: str, place: Place) -> list[Kernel]:
        """Those of a source that the host hands to the driver, perhaps put together from parts."""
        if text not in self._of_text:
            file = place.written.file
            self._read(text, file, place, CudaText(text, file))
        return self._of_text[text]

    def _read(
        self, text: str, file: TextFile, place: Place | None, cuda: CudaText | None
    ) -> list[Kernel]:
        def read() -> list[Kernel]:
            try:
                made = list(cuda.kernels(self._macros, self._makers)) if cuda else []
            except c_macros.TooLarge:
                limits = f"{c_macros.MOST_DEPTH} levels or {c_macros.MOST_CHARACTERS:,} characters"
                offset = place.offset if place else 0
                raise file.unreadable(offset, f"its macros expand past {limits}") from None
            return [*made, *ptx_kernels(text, file)]

        found = self._reader.attempt(read)
        if found is None or (cuda is None and not file.path.endswith(".ptx")):
            found = [*(found or ()), Kernel(HOLE, file, 0, "CUDA", None)]
        if place:
            found = [_within_string(kernel, place) for kernel in found]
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
        nothing = Value(abi.VOID, "")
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


def _strings(
    project: Project, files: Iterable[TextFile], words: Iterable[str]
) -> Iterator[tuple[str, TextFile, Place]]:
    """The string literals that hold one of the words."""
    patterns = {word: re.escape(word) + r"(?:[ \t]|\\|$)" * (word == ".entry") for word in words}
    for file in files:
        held = [pattern for word, pattern in patterns.items() if word in file.text]
        if not any(re.search(pattern, file.text) for pattern in held):
            continue
        source = project.source(file)
        for node in source.strings_with("|".join(held)) if source else ():
            assert source
            text = string_value(node)
            before = source.data[max(0, node.start_byte - 80) : node.start_byte]
            if _SEARCH_START.search(before):
                continue
            if _TEMPLATE_START.search(before):
                text = PLACEHOLDER.sub(
                    lambda found: found[0][0] if found[1] is None else HOLE, text
                )
            elif GLOBAL in text:
                text = _SUBSTITUTED.sub(HOLE, text)
            yield text, file, Place(source, node.start_byte)


def _within_string(kernel: Kernel, place: Place) -> Kernel:
    """Escapes shift the offsets of a string, so the name is looked for again."""
    name = re.compile(rf"\b{re.escape(kernel.name)}\b")
    start = place.offset
    found = name.search(kernel.file.text, start + kernel.offset, start + 2 * kernel.offset + 500)
    return kernel._replace(offset=found.start() if found else start)
