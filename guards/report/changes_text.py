"""Lock changes for the terminal, for `guards diff` and every fix."""

from collections.abc import Iterable, Iterator

from guards.commands.diff import Review
from guards.releases.advisories import NO_DATABASE
from guards.report.lock_changes import Row, Section, changed_locks, sections, totals, where
from guards.report.terminal import Terminal, plain
from guards.words import count, some_of

_MOST_NAMES = 6
_MOST_FOLDED_ROWS = 10
_WIDEST_COLUMN = 32


def render_review(review: Review, terminal: Terminal) -> str:
    diff = review.diff
    if not changed_locks(diff):
        lines = [*not_covered(review), f"no change in {count(len(diff.after), 'lock')}"]
        return laid_out(lines, terminal)
    lines = [f"{count(changed_locks(diff), 'lock')} changed", *totals(diff), *not_covered(review)]
    found = sections(diff, review.advisories)
    lines += section_lines(found, terminal.show_all, may_fold=not terminal.show_all)
    return laid_out([*lines, *([NO_DATABASE] if review.advisories is None else [])], terminal)


def not_covered(review: Review) -> list[str]:
    paths = review.excluded
    return [f"changed too, but excluded by the config: {some_of(paths)}"] if paths else []


def section_lines(
    found: Iterable[Section], every: bool = False, *, may_fold: bool = False
) -> Iterator[str]:
    for title, rows, is_folded in found:
        shown = rows[:_MOST_FOLDED_ROWS] if is_folded and may_fold else rows
        names = [_names(row, every) for row in shown]
        width = max((len(name) for name in names if len(name) <= _WIDEST_COLUMN), default=0)
        yield f"{title}:"
        for name, row in zip(names, shown, strict=True):
            cells = name.ljust(width), row.change, row.remark, f"({where(row.locks, every=every)})"
            yield "  " + "  ".join(filter(None, cells))
        if hidden := len(rows) - len(shown):
            yield f"  and {hidden:,} more; `--all` shows them"


def _names(row: Row, every: bool) -> str:
    return some_of(row.names, len(row.names) if every else _MOST_NAMES)


def laid_out(lines: Iterable[str], terminal: Terminal) -> str:
    """An indented line is a row of a table, and is never folded."""
    return "".join(
        (plain(line) if line.startswith(" ") else terminal.fold(plain(line), 0, 2)) + "\n"
        for line in lines
    )
