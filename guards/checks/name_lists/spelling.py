"""`braces` and `case`: from a name as it is written to the names that it stands for."""

import re
from itertools import product
from math import prod

_MOST_EXPANSIONS = 1000
# Between `a` and `B`, and before the `S` of `HTTPServer`.
_WORD_BREAK = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[-_\s]+"


def expanded(name: str) -> list[str]:
    """`a_{b,c}` is `a_b` and `a_c`. Raises ValueError if there are too many."""
    pieces = re.split(r"\{([^{}]*+)\}", name)
    choices = [
        [choice.strip() for choice in piece.split(",")] if index % 2 else [piece]
        for index, piece in enumerate(pieces)
    ]
    if prod(map(len, choices)) > _MOST_EXPANSIONS:
        raise ValueError(f"the braces of a name stand for more than {_MOST_EXPANSIONS:,} names")
    return list(filter(None, map("".join, product(*choices))))


def in_case(name: str, case: str | None) -> str:
    if case is None:
        return name
    words = filter(None, re.split(_WORD_BREAK, name))
    return ("-" if case == "kebab" else "_").join(words).lower() or name
