"""Compares a Rust signature with a native one, and lays the two out side by side."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

from guards.native.abi import POINTER_BYTES, UNKNOWN, Parameter, Signature, Type
from guards.words import count, some_of

ARITY, TYPE, RETURN, SUSPECT, UNDECIDED = "arity", "type", "return", "suspect", "undecided"
# The position of the returned value, beside those of the arguments.
RESULT = -1
# In a wider pair, the arguments that are not at fault give way to a count.
_WIDEST = 118
_MAX_COLUMNS = 8
_GAP = Parameter(UNKNOWN, "")

Column = tuple[str, str]


class Difference(NamedTuple):
    kind: str
    # It follows the function's name in a sentence.
    clause: str = ""
    positions: tuple[int, ...] = ()
    # The two types, where they are what differs.
    contrast: str = ""


class Pair(NamedTuple):
    symbol: str
    rust: Signature
    native: Signature
    differences: list[Difference]


def differences(rust: Signature, native: Signature) -> list[Difference]:
    found = list(_argument_differences(rust, native))
    if kind := judge(rust.result.type, native.result.type):
        contrast = _contrast(rust.result, native.result, native.language, kind)
        kind = RETURN if kind == TYPE else kind
        found.append(Difference(kind, f"returns {contrast}", (RESULT,), contrast))
    return found


def _argument_differences(rust: Signature, native: Signature) -> Iterator[Difference]:
    ours, theirs = rust.parameters, native.parameters
    if ours is None or theirs is None:
        side = rust if ours is None else native
        yield Difference(UNDECIDED, f"has arguments that its {side.language} source does not show")
        return
    if (len(ours), rust.is_variadic) != (len(theirs), native.is_variadic):
        clause = f"takes {arity(rust)} in Rust, but {arity(native)} in {native.language}"
        yield Difference(ARITY, clause)
        return
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if kind := judge(our.type, their.type):
            label = f"`{our.name}`" if our.name != "_" else f"argument {index + 1}"
            contrast = _contrast(our, their, native.language, kind)
            yield Difference(kind, f"takes {label} as {contrast}", (index,), contrast)
    if moved := _moved(ours, theirs):
        names = some_of(f"`{ours[index].name}`" for index in moved)
        yield Difference(SUSPECT, f"takes {names} in another order in {native.language}", moved)


def arity(signature: Signature) -> str:
    fixed = count(len(signature.parameters or ()), "argument")
    return f"{fixed} and `...`" if signature.is_variadic else fixed


def plain_name(value: Parameter) -> str:
    """Drops what differs by convention: case, underscores, and CUDA's `d_` for device memory."""
    return value.name.lstrip("_").removeprefix("d_").replace("_", "").lower()


def _moved(ours: tuple[Parameter, ...], theirs: tuple[Parameter, ...]) -> tuple[int, ...]:
    """Returns the positions at which each side has a name that the other side has elsewhere."""
    pairs = [(plain_name(a), plain_name(b)) for a, b in zip(ours, theirs, strict=True)]
    unlike = {index: pair for index, pair in enumerate(pairs) if pair[0] != pair[1]}
    shared = {our for our, _ in unlike.values()} & {their for _, their in unlike.values()} - {""}
    moved = tuple(index for index, pair in unlike.items() if shared.issuperset(pair))
    return moved if len(moved) > 1 else ()


def judge(rust: Type, native: Type) -> str | None:
    """Returns TYPE, SUSPECT or UNDECIDED for two types passed by value, or None if they fit."""
    if rust.kind == "never" and not rust.depth:
        return None
    if _is_opaque(native):
        return UNDECIDED
    if rust.is_array:
        # Rust passes the elements, and C reads an address. A short array does fit a register.
        is_alike = not native.depth and native.kind in (rust.kind, "integer")
        return SUSPECT if is_alike else TYPE
    if _is_opaque(rust):
        return UNDECIDED
    if rust.depth and native.depth:
        return None if _pointees_fit(rust, native) else SUSPECT
    if rust.depth or native.depth:
        return None if _holds_an_address(native if rust.depth else rust) else TYPE
    if (rust.kind, rust.size) != (native.kind, native.size):
        return TYPE
    return SUSPECT if {rust.signed, native.signed} == {True, False} else None


def _is_opaque(side: Type) -> bool:
    return not side.depth and side.kind in ("struct", "unknown")


def _holds_an_address(side: Type) -> bool:
    return (side.kind, side.size) == ("integer", POINTER_BYTES)


def _pointees_fit(rust: Type, native: Type) -> bool:
    shallow, deep = sorted((rust, native), key=lambda side: side.depth)
    if shallow.depth < deep.depth:
        return shallow.kind in ("void", "never", "unknown") or _holds_an_address(shallow)
    if not (rust.size and native.size):
        return True
    # Bytes are passed with either sign.
    is_sign_lost = rust.size > 1 and {rust.signed, native.signed} == {True, False}
    return (rust.kind, rust.size) == (native.kind, native.size) and not is_sign_lost


def _contrast(rust: Parameter, native: Parameter, language: str, kind: str) -> str:
    if kind == UNDECIDED:
        side, where = (native, language) if _is_opaque(native.type) else (rust, "Rust")
        what = "a struct by value" if side.type.kind == "struct" else "a type of unknown layout"
        return f"{what} in {where}, `{side.text}`"
    is_sign = rust.type._replace(signed=None) == native.type._replace(signed=None)
    ours, theirs = describe(rust.type, is_sign), describe(native.type, is_sign)
    return f"{ours} in Rust, but {theirs} in {language}"


def describe(meaning: Type, with_sign: bool = False) -> str:
    """Puts a type in words, such as `a 32-bit integer` or `a pointer to a pointer`."""
    if meaning.is_array:
        return "an array by value"
    if meaning.kind == "wide pointer":
        return "a pointer to " * meaning.depth + "a pointer two words wide"
    if meaning.depth > 2:
        return f"a pointer {meaning.depth} levels deep"
    if meaning.depth == 2 and not meaning.size:
        return "a pointer to a pointer"
    if not meaning.size:
        if meaning.depth:
            return "a pointer to a struct" if meaning.kind == "struct" else "a pointer"
        return "nothing"
    sign = ("signed " if meaning.signed else "unsigned ") * with_sign
    base = f"{sign}{meaning.size * 8}-bit {meaning.kind}"
    return "a pointer to " * meaning.depth + ("an " if base[0] in "8u" else "a ") + base


def side_by_side(pair: Pair, differences: list[Difference]) -> tuple[str, str]:
    ours, theirs = _arguments(pair.rust), _arguments(pair.native)
    if differences[0].kind == ARITY:
        columns, at_fault = _with_gaps(ours, theirs)
    else:
        columns = [(a.text, b.text) for a, b in zip_longest(ours, theirs, fillvalue=_GAP)]
        at_fault = [index for d in differences for index in d.positions if index != RESULT]
    lines = _lines(pair, columns)
    if max(map(len, lines)) > _WIDEST:
        lines = _lines(pair, _shortened(columns, set(at_fault[:_MAX_COLUMNS])))
    return lines


def _arguments(signature: Signature) -> list[Parameter]:
    if signature.parameters is None:
        return [Parameter(UNKNOWN, "<not known>")]
    rest = [Parameter(UNKNOWN, "...")] if signature.is_variadic else []
    return [*signature.parameters, *rest]


def _with_gaps(ours: list[Parameter], theirs: list[Parameter]) -> tuple[list[Column], list[int]]:
    """Puts one gap in the shorter list, where it lines up the most similar arguments."""
    shorter, longer = sorted((ours, theirs), key=len)
    missing = len(longer) - len(shorter)
    best = score = cut = 0
    for index, value in enumerate(shorter):
        score += _likeness(value, longer[index]) - _likeness(value, longer[index + missing])
        if score >= best:
            best, cut = score, index + 1
    padded = [*shorter[:cut], *[_GAP] * missing, *shorter[cut:]]
    rows = (padded, longer) if shorter is ours else (longer, padded)
    columns = [(a.text, b.text) for a, b in zip(*rows, strict=True)]
    return columns, list(range(cut, cut + missing)) or [len(columns) - 1]


def _likeness(one: Parameter, other: Parameter) -> int:
    return 2 * (plain_name(one) == plain_name(other)) + (one.type == other.type)


def _shortened(columns: list[Column], kept: set[int]) -> list[Column]:
    shown = []
    for is_kept, indexes in groupby(range(len(columns)), key=kept.__contains__):
        run = [columns[index] for index in indexes]
        shown += run if is_kept else [(f"<{len(run)} more>", f"<{len(run)} more>")]
    return shown


def _lines(pair: Pair, columns: list[Column]) -> tuple[str, str]:
    widths = [max(map(len, column)) + 2 for column in columns]

    def line(side: int, signature: Signature) -> str:
        cells = [f"{column[side]}," if column[side] else "" for column in columns]
        arguments = "".join(map(str.ljust, cells, widths)).rstrip(", ")
        result = signature.result.text
        returns = f" -> {result}" if result not in ("", "()") else ""
        return f"{signature.language:<4}  {pair.symbol}({arguments}){returns}"

    return line(0, pair.rust), line(1, pair.native)
