"""A kernel, and those of PTX text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guards.checks.interop import abi
from guards.checks.interop.native_source import without_comments
from guards.checks.interop.signature import Value, one_line
from guards.checks.kernel_launches.holes import HOLE, HOLES, has_hole
from guards.repo.text import TextFile

_ENTRY = re.compile(rf"\.entry\b\s*+([\w${HOLES}]*+)\s*+(?:\(([^()]*+)\)|(?=([.{{])))?")
_PARAMETER = re.compile(r"\.param (?:\.align \d+ )?\.([bsuf]\d+)\b[^\[]*?([\w$%]+)")
_SCALAR = re.compile(r"([bsuf])(8|16|32|64|128)")


class Kernel(NamedTuple):
    # With holes, if it is made at run time.
    name: str
    file: TextFile
    offset: int
    language: str
    # None where a macro, a condition or a template hides them. Those of CUDA have no type yet.
    parameters: tuple[Value, ...] | None
    # Without `extern "C"`, its symbol is not its name.
    is_mangled: bool = False


def ptx_type(name: str) -> abi.Type:
    """Of `u32`, `f64` and the like. A `b32` may hold an integer or a float."""
    scalar = _SCALAR.fullmatch(name)
    if scalar is None:
        return abi.UNKNOWN
    size = int(scalar[2]) // 8
    if scalar[1] == "b":
        return abi.Type("unknown", size)
    return abi.Type("float", size) if scalar[1] == "f" else abi.integer(size)


def ptx_kernels(text: str, file: TextFile) -> Iterator[Kernel]:
    """Offsets count from the start of `text`."""
    for entry in _ENTRY.finditer(without_comments(text) if ".entry" in text else ""):
        name, written, has_none = entry.groups()
        pieces = [one_line(piece) for piece in (written or "").split(",") if piece.strip()]
        is_whole = (written is not None or has_none) and all(
            piece.startswith(".param") and not has_hole(piece[-1]) for piece in pieces
        )
        parameters = tuple(map(_parameter, pieces)) if is_whole else None
        yield Kernel(name or HOLE, file, entry.start(1), "PTX", parameters)


def _parameter(text: str) -> Value:
    scalar = _PARAMETER.fullmatch(text)
    shown = text.removeprefix(".param ")
    return Value(ptx_type(scalar[1]), shown, scalar[2]) if scalar else Value(abi.UNKNOWN, shown)
