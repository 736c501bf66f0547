"""The report that people read: what is wrong, where, and the command that mends it."""

from collections import Counter
from collections.abc import Iterator

from guards.finding import Finding, Location, Report
from guards.report.terminal import Terminal, plain
from guards.words import count

_MOST_FINDINGS_A_CODE = 10
_MOST_ROWS = 6
_MOST_PLACES_A_ROW = 2
_WIDEST_VALUE = 24


def render_text(report: Report, terminal: Terminal) -> str:
    totals = Counter(finding.code for finding in report.findings)
    seen: Counter[str] = Counter()
    blocks = []
    for finding in report.findings:
        seen[finding.code] += 1
        if terminal.show_all or seen[finding.code] <= _MOST_FINDINGS_A_CODE:
            blocks.append("\n".join(_finding(finding, terminal)))
        elif seen[finding.code] == totals[finding.code]:
            more = count(
                totals[finding.code] - _MOST_FINDINGS_A_CODE, f"more {finding.code} finding"
            )
            blocks.append(terminal.paint(f"... and {more}; `--all` shows them", "dim"))
    return "\n\n".join([*blocks, "\n".join(_summary(report, terminal))]) + "\n"


def _finding(finding: Finding, terminal: Terminal) -> Iterator[str]:
    label = f"{finding.severity}[{finding.code}]"
    message = terminal.fold(plain(finding.message), len(label) + 2, 4)
    yield terminal.paint(label, finding.severity) + terminal.paint(f": {message}", "bold")
    yield from _rows(finding, terminal)
    yield from (f"  {plain(note)}" for note in finding.notes)
    if finding.help:
        yield f"  {terminal.paint('help', 'help')}: {terminal.fold(plain(finding.help), 8, 8)}"


def _rows(finding: Finding, terminal: Terminal) -> Iterator[str]:
    """One row for the expected value, and one for each wrong value with its places."""
    by_value: dict[str, list[Location]] = {}
    for location in finding.locations:
        by_value.setdefault(plain(location.found), []).append(location)
    ranked = sorted(by_value.items(), key=lambda row: -len(row[1]))
    shown = ranked if terminal.show_all else ranked[:_MOST_ROWS]
    unit = "lock" if all(at.path.endswith("Cargo.lock") for at in finding.locations) else "place"
    rows = [(value, len(places), _places(places, terminal)) for value, places in shown]
    if expected := finding.expected:
        rows.insert(0, (plain(expected.value), expected.holders, [f"({plain(expected.reason)})"]))

    value_width = max((len(row[0]) for row in rows if len(row[0]) <= _WIDEST_VALUE), default=0)
    digits = max((len(f"{row[1]:,}") for row in rows), default=0)
    is_counted = any(row[1] > 1 for row in rows)
    for value, number, places in rows:
        amount = " " * (digits - len(f"{number:,}")) + count(number, unit) if number else ""
        cells = [value.ljust(value_width), amount.ljust(digits + len(unit) + 2) * is_counted]
        yield from _row("".join(f"  {cell}" for cell in cells if cell), places, terminal)
    if len(ranked) > len(shown):
        hidden = sum(len(places) for _, places in ranked[len(shown) :])
        yield f"  and {count(hidden, f'more {unit}')}"


def _row(head: str, places: list[str], terminal: Terminal) -> Iterator[str]:
    line = f"{head}  {', '.join(places)}"
    if len(line) <= (terminal.width or len(line)) and not (terminal.show_all and places[1:]):
        yield line
        return
    if head.strip():
        yield "  " + terminal.fold(head[2:].rstrip(), 2, 4)
    indent = "    " if head.strip() else "  "
    yield from (indent + place for place in places)


def _places(locations: list[Location], terminal: Terminal) -> list[str]:
    is_whole = terminal.show_all or len(locations) <= _MOST_PLACES_A_ROW + 1
    shown = locations if is_whole else locations[:_MOST_PLACES_A_ROW]
    places = [
        f"{plain(at.path)}:{at.line}" + (f":{at.column}" if at.column > 1 else "") for at in shown
    ]
    return places if is_whole else [*places, f"and {len(locations) - len(shown):,} more"]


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


def _summary(report: Report, terminal: Terminal) -> Iterator[str]:
    by_guard: dict[str, list[Finding]] = {name: [] for name in report.counts}
    for finding in report.findings:
        by_guard.setdefault(finding.guard, []).append(finding)
    name_width = max(map(len, by_guard), default=0)
    verdict_width = max((len(verdict(findings)) for findings in by_guard.values()), default=0)
    indent = name_width + verdict_width + 4
    for name, findings in by_guard.items():
        said = verdict(findings)
        style = min((finding.severity for finding in findings), default="good")
        seen = terminal.fold(looked_at(report.counts.get(name, {})), indent, indent)
        padding = " " * (verdict_width - len(said))
        yield f"{name:<{name_width}}  {terminal.paint(said, style)}{padding}  {seen}".rstrip()
