"""Two signatures, one above the other, with their arguments in columns."""

from itertools import groupby, zip_longest

from guards.checks.interop.abi import UNKNOWN
from guards.checks.interop.compare import ARITY, RESULT, Difference, Pair, plain_name
from guards.checks.interop.signature import Signature, Value

# In a wider pair, the arguments that are not at fault give way to a count.
_WIDEST = 118
_MOST_COLUMNS = 8
_GAP = Value(UNKNOWN, "")

Column = tuple[str, str]


def side_by_side(pair: Pair, differences: list[Difference]) -> tuple[str, str]:
    ours, theirs = _arguments(pair.rust), _arguments(pair.native)
    if differences[0].kind == ARITY:
        columns, at_fault = _with_gaps(ours, theirs)
    else:
        columns = [(a.text, b.text) for a, b in zip_longest(ours, theirs, fillvalue=_GAP)]
        at_fault = [index for d in differences for index in d.positions if index != RESULT]
    lines = _lines(pair, columns)
    if max(map(len, lines)) > _WIDEST:
        lines = _lines(pair, _shortened(columns, set(at_fault[:_MOST_COLUMNS])))
    return lines


def _arguments(signature: Signature) -> list[Value]:
    if signature.parameters is None:
        return [Value(UNKNOWN, "<not known>")]
    return [*signature.parameters, *[Value(UNKNOWN, "...")] * signature.is_variadic]


def _with_gaps(ours: list[Value], theirs: list[Value]) -> tuple[list[Column], list[int]]:
    """Puts one gap in the shorter list, where it leaves the most arguments beside their like."""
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


def _likeness(one: Value, other: Value) -> int:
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
        cells = [column[side] + "," * bool(column[side]) for column in columns]
        arguments = "".join(map(str.ljust, cells, widths)).rstrip(", ")
        result = signature.result.text
        returns = f" -> {result}" if result not in ("", "()") else ""
        return f"{signature.language:<4}  {pair.symbol}({arguments}){returns}"

    return line(0, pair.rust), line(1, pair.native)
