"""What a fix did, would do, or had to leave."""

from collections.abc import Iterable

from guards.edit.transaction import Problem
from guards.report.terminal import Terminal, plain

_DIFF_STYLES = {"+": "added", "-": "removed", "@": "dim"}


def render_account(lines: Iterable[str], terminal: Terminal) -> str:
    """An indented line is a row of a table, and is never folded."""
    return "".join(
        (plain(line) if line.startswith(" ") else terminal.fold(plain(line), 0, 2)) + "\n"
        for line in lines
    )


def render_diff(lines: Iterable[str], terminal: Terminal) -> str:
    shown = []
    for line in lines:
        text = "\t".join(map(plain, line.split("\t")))
        style = _DIFF_STYLES.get(line[:1])
        shown.append((terminal.paint(text, style) if style else text) + "\n")
    return "".join(shown)


def render_problems(problems: Iterable[Problem], terminal: Terminal) -> str:
    lines = []
    for problem in dict.fromkeys(problems):
        message = terminal.fold(plain(problem.message), 7, 4)
        lines += ["", terminal.paint("error", "error") + terminal.paint(f": {message}", "bold")]
        lines += ["  " + terminal.fold(plain(detail), 2, 4) for detail in problem.details]
        if problem.help:
            advice = terminal.fold(plain(problem.help), 8, 8)
            lines.append(f"  {terminal.paint('help', 'help')}: {advice}")
    return "".join(line + "\n" for line in lines)
