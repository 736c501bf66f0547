"""Represents text of which only a part is known, such as a kernel name built by `format!`.

Each unknown part is a *hole*, and is written as one character from Unicode's private use area.
"""

import re

HOLE = "\ue000"
# It depends on a parameter of the function, so a caller may know it.
PARAMETER_HOLE = "\ue001"
# It comes from outside the repository or from a build step.
OUTSIDE_HOLE = "\ue002"
HOLES = HOLE + PARAMETER_HOLE + OUTSIDE_HOLE
ANY_HOLE = re.compile(f"[{HOLES}]+")
# A place in the template of `format!`, or an escaped brace.
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w*+)(:[^{}]*+)?\}")


def has_hole(text: str) -> bool:
    return bool(ANY_HOLE.search(text))


def shown(text: str) -> str:
    return ANY_HOLE.sub("*", text)


def may_be(pattern: str, name: str) -> bool:
    """Tells whether the pattern's holes can be filled so that it equals the name."""
    first, *rest = ANY_HOLE.split(pattern)
    if not rest or not name.startswith(first):
        return pattern == name
    done = len(first)
    for piece in rest[:-1]:
        done = name.find(piece, done)
        if done < 0:
            return False
        done += len(piece)
    return name.endswith(rest[-1], done)
