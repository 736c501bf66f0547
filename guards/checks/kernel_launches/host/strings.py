"""Text that the host puts together: names of kernels, and their source."""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod

from guards.checks.kernel_launches.holes import (
    HOLE,
    OUTSIDE_HOLE,
    PARAMETER_HOLE,
    PLACEHOLDER,
    has_hole,
)
from guards.checks.kernel_launches.host.values import (
    MOST_ALTERNATIVES,
    Constant,
    Text,
    Unknown,
    Value,
    alternatives,
    either,
    unknown_from,
)

_LONGEST_TEXT = 4_000_000
# Of a kernel's source, each alternative has to be read.
_MOST_CHARACTERS = 1_000_000


def _spelling(value: Value) -> str:
    if isinstance(value, Text):
        return value.value
    if isinstance(value, Constant) and value.text.isdigit():
        return value.text
    unknown = unknown_from(value, "")
    return PARAMETER_HOLE if unknown.is_parameter else OUTSIDE_HOLE if unknown.is_outside else HOLE


def combined(values: Sequence[Value], combine: Callable[..., str]) -> Value:
    """`combine` is given the text of each value, for each choice among their alternatives."""
    texts = [each for value in values for each in alternatives(value) if isinstance(each, Text)]
    if not texts:
        return unknown_from(either(values), "text that is made at run time")
    choices = [list(dict.fromkeys(map(_spelling, alternatives(v)))) or [HOLE] for v in values]
    size = sum(max(map(len, each)) for each in choices)
    while prod(map(len, choices)) > max(1, min(MOST_ALTERNATIVES, _MOST_CHARACTERS // (size + 1))):
        choices[choices.index(max(choices, key=len))] = [HOLE]
    if size > _LONGEST_TEXT:
        return Unknown("a very long text")
    place = max(texts, key=lambda text: len(text.value)).place
    return either(Text(combine(*choice), place, is_literal=False) for choice in product(*choices))


def concatenated(values: Sequence[Value], separator: str = "") -> Value:
    return combined(values, lambda *pieces: separator.join(pieces))


def replaced(text: Value, old: Value, new: Value) -> Value:
    def replace(whole: str, part: str, other: str) -> str:
        is_too_long = whole.count(part) * len(other) > _LONGEST_TEXT
        return HOLE if has_hole(part) or is_too_long else whole.replace(part, other)

    return combined([text, old, new], replace)


def formatted(template: Text, argument: Callable[[str], Value]) -> Value:
    """`argument` gives the value of a name or a position."""
    positions = map(str, range(len(template.value)))
    places = [found for found in PLACEHOLDER.finditer(template.value) if found[1] is not None]
    keys = [found[1] or next(positions) for found in places]
    distinct = list(dict.fromkeys(keys))

    def fill(text: str, *given: str) -> str:
        by_key = dict(zip(distinct, given, strict=True))
        filled = (
            HOLE if found[2] else by_key[key] for found, key in zip(places, keys, strict=True)
        )
        return PLACEHOLDER.sub(
            lambda found: found[0][0] if found[1] is None else next(filled), text
        )

    if not places and "{{" not in template.value:
        return template
    return combined([template, *map(argument, distinct)], fill)
