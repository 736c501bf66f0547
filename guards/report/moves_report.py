"""`guards moves`: a table to paste into the config, with the rest as its comments."""

from collections.abc import Iterator

from guards.commands.moves import Comparison, UsedMove
from guards.report.terminal import plain
from guards.rust import spell
from guards.words import count, some_of


def render_moves(comparison: Comparison, used: list[UsedMove], revision: str) -> str:
    if not used:
        changed = f"{count(len(comparison.crates), 'crate')} changed since {revision}"
        return plain(f"# {changed}, and no path in use has moved") + "\n"
    changes = dict.fromkeys(f"# {each.change}" for each in used)
    rules = {
        spell(old): spell(new)
        for each in used
        if each.move.kind == "certain"
        for old, new in [(each.old, each.new), *((p, p) for p in comparison.exceptions(each))]
    }
    table = ["[api-paths.moved]", *(f'"{old}" = "{new}"' for old, new in rules.items())]
    lines = [*changes, *(table if rules else ()), *_comments(used)]
    return "".join(plain(line) + "\n" for line in lines)


def _comments(used: list[UsedMove]) -> Iterator[str]:
    for kind, title in (("likely", "may have moved"), ("gone", "gone"), ("unseen", "may be gone")):
        for each in (each for each in used if each.move.kind == kind):
            where = some_of((f"{at.path}:{at.line}" for at in each.finding.locations), 2)
            target = f" → {spell(each.new)}" if kind == "likely" else ""
            yield f"# {title}: {spell(each.old)}{target} ({where})"
