"""Small pieces of English for messages."""

from collections.abc import Iterable, Sequence
from itertools import islice


def count(number: int, noun: str) -> str:
    """`1 lock`, `1,875 locks`, `2 copies`."""
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}s"


def some_of(items: Iterable[str], most: int = 3, total: int | None = None) -> str:
    """Lists items as `a`, `a and b` or `a, b, c and 4 more`.

    If `total` is given, only the items that are shown are taken from the iterable.
    """
    names = list(items if total is None else islice(items, most))
    if (more := (total or len(names)) - most) > 0:
        names[most:] = [f"{more:,} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def did_you_mean(word: str, valid: Iterable[str], cutoff: float = 0.6) -> str:
    """A clause that offers the nearest valid word, or nothing if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:200], list(valid), n=1, cutoff=cutoff)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""


def command(*arguments: object) -> str:
    """A `guards` command in backticks, quoted so that it can be pasted into a shell."""
    from shlex import join

    return f"`{join(['guards', *map(str, arguments)])}`"


def in_locks(paths: Sequence[str]) -> str:
    """`a/Cargo.lock`, or `2 locks: a/Cargo.lock and b/Cargo.lock`."""
    return paths[0] if len(paths) == 1 else f"{count(len(paths), 'lock')}: {some_of(paths)}"
