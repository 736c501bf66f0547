"""The text report of a repository with no config: one screen, with the worst at the top."""

from itertools import zip_longest

from guards.config import CONFIG_NAME
from guards.finding import Finding, Report
from guards.report.entries import Entry, as_one, entries_by_code, unit_of, worst_first
from guards.report.terminal import Terminal, clipped, plain
from guards.report.text_report import left_out, place, render_finding, summary
from guards.words import count

MOST_LINES = 40
_MOST_ROWS = 3
_ADVICE = f"There is no {CONFIG_NAME}. `guards init` writes one that fits this repository."


def render_first_screen(report: Report, terminal: Terminal) -> str:
    codes = worst_first(entries_by_code(report.findings))
    ending = ["\n".join(summary(report, terminal)), terminal.fold(_ADVICE, 0, 0)]
    if len(report.findings) < MOST_LINES:
        whole = [render_finding(as_one(entry), terminal) for same in codes for entry in same]
        if _height(whole + ending) <= MOST_LINES:
            return _joined(whole + ending)

    def screen(listed: list[int]) -> list[str]:
        return [_block(same, n, terminal) for same, n in zip(codes, listed, strict=True)] + ending

    # The codes take turns at the lines that are left.
    listed = [0] * len(codes)
    turns = zip_longest(*([n] * len(same[1:MOST_LINES]) for n, same in enumerate(codes)))
    for number in (number for turn in turns for number in turn if number is not None):
        listed[number] += 1
        if _height(screen(listed)) > MOST_LINES:
            listed[number] -= 1
            break
    return _joined(screen(listed))


def _block(same: list[Entry], listed: int, terminal: Terminal) -> str:
    """The widest entry of a code in full, and a line for each of the next `listed`."""
    lines = [render_finding(as_one(same[0]), terminal, _MOST_ROWS)]
    lines += [_line(as_one(entry), terminal) for entry in same[1 : listed + 1]]
    if hidden := same[listed + 1 :]:
        lines.append(left_out(hidden, terminal, 2))
    return "\n".join(lines)


def _line(finding: Finding, terminal: Terminal) -> str:
    places = finding.locations
    where = place(places[0]) if len(places) == 1 else count(len(places), unit_of(finding))
    said = terminal.fold(f"{plain(clipped(finding.message))} ({where})", 8, 8)
    return f"  {terminal.paint('also', finding.severity)}: {said}"


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def _height(blocks: list[str]) -> int:
    return _joined(blocks).count("\n")
