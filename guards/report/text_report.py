"""The report that people read: what is wrong, where, and the command that fixes it."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from guards.config import CONFIG_NAME
from guards.finding import Baseline, Finding, Location, Report
from guards.report.entries import (
    Entry,
    by_value,
    entries_by_code,
    location_count,
    merge_entry,
    unit_of,
    worst_first,
)
from guards.report.terminal import Terminal, clipped, plain
from guards.words import count

_MAX_ENTRIES_A_CODE = 10
_MAX_ROWS = 6
_MAX_PLACES_A_ROW = 2
_WIDEST_VALUE = 24
_LONGEST_SENTENCE = 2000
MAX_LINES = 40
_FIRST_SCREEN_ROWS = 3
_INIT_ADVICE = f"There is no {CONFIG_NAME}. `guards init` writes one that fits this repository."


def render_text(report: Report, terminal: Terminal, baseline: Baseline | None = None) -> str:
    blocks = []
    for same in entries_by_code(report.findings, apart=terminal.show_all).values():
        shown, hidden = (same, []) if terminal.show_all else _split_shown_and_hidden(same)
        blocks += [render_finding(merge_entry(entry), terminal) for entry in shown]
        if hidden:
            blocks.append(_hidden_line(hidden, terminal))
    if terminal.show_all:
        for guard, listed in report.undecided.items():
            rows = [f"  {plain(u.path)}:{u.line}  {_sentence(u.reason)}" for u in listed]
            if rows:
                blocks.append("\n".join([terminal.paint(f"undecided[{guard}]", "bold"), *rows]))
    ending = list(summary(report, terminal))
    if baseline:
        ending.append(terminal.paint(terminal.fold(plain(str(baseline)), 0, 2), "dim"))
    return "\n\n".join([*blocks, "\n".join(ending)]) + "\n"


def render_first_screen(report: Report, terminal: Terminal) -> str:
    """The report for a repository with no config, shortened to about `MAX_LINES` lines."""
    codes = worst_first(entries_by_code(report.findings))
    ending = ["\n".join(summary(report, terminal)), terminal.fold(_INIT_ADVICE, 0, 0)]
    if len(report.findings) < MAX_LINES:
        whole = [render_finding(merge_entry(entry), terminal) for same in codes for entry in same]
        if _height(whole + ending) <= MAX_LINES:
            return _joined(whole + ending)

    def screen(listed: list[int]) -> list[str]:
        return [
            _code_block(same, n, terminal) for same, n in zip(codes, listed, strict=True)
        ] + ending

    # Share the remaining lines among the codes, round-robin.
    listed = [0] * len(codes)
    turns = zip_longest(*([n] * len(same[1:MAX_LINES]) for n, same in enumerate(codes)))
    for number in (number for turn in turns for number in turn if number is not None):
        listed[number] += 1
        if _height(screen(listed)) > MAX_LINES:
            listed[number] -= 1
            break
    return _joined(screen(listed))


def render_finding(finding: Finding, terminal: Terminal, most_rows: int = _MAX_ROWS) -> str:
    label = f"{finding.severity}[{finding.code}]"
    message = terminal.fold(_sentence(finding.message), len(label) + 2, 4)
    message = message if message.startswith("\n") else f" {message}"
    lines = [terminal.paint(label, finding.severity) + terminal.paint(f":{message}", "bold")]
    lines += _rows(finding, terminal, most_rows)
    lines += [f"  {_sentence(note)}" for note in finding.notes]
    if finding.help:
        advice = terminal.fold(_sentence(finding.help), 8, 8)
        lines.append(f"  {terminal.paint('help', 'help')}: {advice}")
    return "\n".join(lines)


def _split_shown_and_hidden(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The entries with the most locations, in their original order, and the rest."""
    ranked = sorted(range(len(entries)), key=lambda index: -location_count(entries[index]))
    shown, hidden = sorted(ranked[:_MAX_ENTRIES_A_CODE]), ranked[_MAX_ENTRIES_A_CODE:]
    return [entries[index] for index in shown], [entries[index] for index in hidden]


def _hidden_line(hidden: list[Entry], terminal: Terminal, indent: int = 0) -> str:
    findings = count(sum(map(len, hidden)), f"more {hidden[0][0].code} finding")
    said = terminal.fold(f"... and {findings}; `--all` shows them", indent, indent + 4)
    return " " * indent + terminal.paint(said, "dim")


def _sentence(text: str) -> str:
    return plain(clipped(text, _LONGEST_SENTENCE))


def _rows(finding: Finding, terminal: Terminal, most_rows: int) -> Iterator[str]:
    """One row for the expected value, and one for each wrong value with its places."""
    ranked = by_value(finding)
    shown = ranked if terminal.show_all else ranked[:most_rows]
    unit = unit_of(finding)
    most = None if terminal.show_all else _MAX_PLACES_A_ROW + 1
    rows = [(value, len(places), list(map(place, places[:most]))) for value, places in shown]
    if expected := finding.expected:
        rows.insert(0, (expected.value, expected.holders, [f"({plain(expected.reason)})"]))
    rows = [(plain(v if terminal.show_all else clipped(v)), n, places) for v, n, places in rows]

    value_width = max((len(row[0]) for row in rows if len(row[0]) <= _WIDEST_VALUE), default=0)
    digits = max((len(f"{row[1]:,}") for row in rows), default=0)
    is_counted = any(row[1] > 1 for row in rows)
    for value, number, places in rows:
        amount = " " * (digits - len(f"{number:,}")) + count(number, unit) if number else ""
        cells = [
            value.ljust(value_width),
            amount.ljust(digits + len(unit) + 2) if is_counted else "",
        ]
        head = "".join(f"  {cell}" for cell in cells if cell)
        if is_counted and len(value) > _WIDEST_VALUE and not terminal.fits(f"{head}  {places[0]}"):
            yield "  " + terminal.fold(value, 2, 2)
            head = f"    {cells[1]}"
        yield from row(head, places, terminal, number if places[1:] else 1)
    if len(ranked) > len(shown):
        hidden = sum(len(places) for _, places in ranked[len(shown) :])
        yield f"  and {count(hidden, f'more {unit}')}"


def place(at: Location) -> str:
    return f"{plain(at.path)}:{at.line}" + (f":{at.column}" if at.column > 1 else "")


def row(head: str, items: list[str], terminal: Terminal, total: int = 0) -> Iterator[str]:
    """An indented head and as many items as fit. A path is never cut, so it stays clickable.

    Give the `total` if `items` has only the first few.
    """
    total = total or len(items)
    lengths = range(total if total <= _MAX_PLACES_A_ROW + 1 else _MAX_PLACES_A_ROW, 0, -1)
    # The ways to list the items on one line, longest first. `--all` gives each its own line.
    lists = []
    if not terminal.show_all or len(items) == 1:
        lists = [
            ", ".join(items[:n]) + (f", and {total - n:,} more" if items[n:] else "")
            for n in lengths
        ]
    if beside := [f"{head}  {text}" for text in lists if terminal.fits(f"{head}  {text}")]:
        yield beside[0]
        return
    margin = head[: len(head) - len(head.lstrip())] if head.strip() else ""
    if margin:
        yield margin + terminal.fold(head.strip(), len(margin), len(margin) + 2)
    indent = margin + "  "
    if terminal.show_all or not items[1:]:
        yield from (indent + item for item in items)
    elif below := [indent + text for text in lists if terminal.fits(indent + text)]:
        yield below[0]
    else:
        yield indent + items[0]
        yield indent + (f"and {total - 1:,} more" if items[2:] else items[1])


def looked_at(counts: dict[str, int]) -> str:
    """`218 locks, 147 crates`."""
    return ", ".join(
        f"{number:,} {_singular(name) if number == 1 else name}" for name, number in counts.items()
    )


def _singular(noun: str) -> str:
    return noun[:-3] + "y" if noun.endswith("ies") else noun.removesuffix("s")


def verdict(findings: list[Finding]) -> str:
    """`2 errors, 1 warning`, or `ok`."""
    severities = Counter(finding.severity for finding in findings)
    return ", ".join(count(severities[name], name) for name in sorted(severities)) or "ok"


def by_guard(report: Report) -> dict[str, list[Finding]]:
    """Every guard that ran, with or without findings."""
    grouped: dict[str, list[Finding]] = {name: [] for name in report.counts}
    for finding in report.findings:
        grouped.setdefault(finding.guard, []).append(finding)
    return grouped


def summary(report: Report, terminal: Terminal) -> Iterator[str]:
    grouped = by_guard(report)
    name_width = max(map(len, grouped), default=0)
    verdict_width = max((len(verdict(findings)) for findings in grouped.values()), default=0)
    indent = name_width + verdict_width + 4
    for name, findings in grouped.items():
        said = verdict(findings)
        style = min((finding.severity for finding in findings), default="good")
        seen = terminal.fold(looked_at(report.counts.get(name, {})), indent, indent)
        padding = " " * (verdict_width - len(said))
        yield f"{name:<{name_width}}  {terminal.paint(said, style)}{padding}  {seen}".rstrip()


def _code_block(same: list[Entry], listed: int, terminal: Terminal) -> str:
    """A code's first entry in full, and one line for each of the next `listed` entries."""
    lines = [render_finding(merge_entry(same[0]), terminal, _FIRST_SCREEN_ROWS)]
    lines += [_one_line_finding(merge_entry(entry), terminal) for entry in same[1 : listed + 1]]
    if hidden := same[listed + 1 :]:
        lines.append(_hidden_line(hidden, terminal, 2))
    return "\n".join(lines)


def _one_line_finding(finding: Finding, terminal: Terminal) -> str:
    places = finding.locations
    where = place(places[0]) if len(places) == 1 else count(len(places), unit_of(finding))
    said = terminal.fold(f"{plain(clipped(finding.message))} ({where})", 8, 8)
    return f"  {terminal.paint('also', finding.severity)}: {said}"


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def _height(blocks: list[str]) -> int:
    return _joined(blocks).count("\n")
