"""`--format markdown`: the check as a comment on a pull request."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from guards.finding import Baseline, Finding, Location, Report
from guards.report import markdown
from guards.report.entries import (
    Entry,
    by_value,
    entries_by_code,
    merge_entry,
    unit_of,
    worst_first,
)
from guards.report.markdown import code, text
from guards.report.terminal import clipped
from guards.report.text_report import by_guard, looked_at, place, verdict
from guards.words import count, some_of

_MAX_UNFOLDED = 3
_MAX_ROWS = 6
_MAX_PLACES_A_ROW = 2
# The room to reserve for a section's heading, `<details>` tags and last line.
_FRAME_BYTES = 400
_MAX_BYTES_A_CODE = markdown.MAX_BYTES // 2 - _FRAME_BYTES


def render_markdown(
    report: Report, baseline: Baseline | None, show_all: bool, before: Sequence[str] = ()
) -> str:
    """`before` holds the blocks of a fix's report, if the check ran after a fix."""
    blocks = [*before, "\n".join(heading(report)), text(str(baseline)) if baseline else ""]
    codes = worst_first(entries_by_code(report.findings, apart=show_all))
    items = [[_item(merge_entry(entry), show_all) for entry in same] for same in codes]
    if show_all and _size(*chain(*items)) > _MAX_BYTES_A_CODE:
        # If not everything fits, show more findings rather than every location of a few.
        items = [[_item(merge_entry(entry), False) for entry in same] for same in codes]
    # No code crowds out another: each has an equal share, and passes on what it does not need.
    room = markdown.MAX_BYTES - _size(*blocks) - _FRAME_BYTES * (len(codes) + 1)
    for done, same in enumerate(sorted(items, key=lambda same: _size(*same))):
        share = min(room // (len(codes) - done), _MAX_BYTES_A_CODE)
        within_share = sum(size <= share for size in accumulate(map(_size, same)))
        del same[within_share:]
        room -= _size(*same)
    for entries, fitting in zip(codes, items, strict=True):
        blocks += _section(entries, fitting)
    if show_all:
        for guard, listed in report.undecided.items():
            rows = [f"- {code(f'{each.path}:{each.line}')} {text(each.reason)}" for each in listed]
            if rows:
                blocks.append(markdown.details(f"{guard}: {len(rows):,} undecided", rows))
    return markdown.within_limit(blocks)


def heading(report: Report) -> list[str]:
    """The verdict, and a table of each guard's result."""
    return [
        f"## guards: {verdict(report.findings)}",
        "",
        "| Guard | Result | Looked at |",
        "|---|---|---|",
        *(
            f"| {name} | {verdict(findings)} | {looked_at(report.counts.get(name, {}))} |"
            for name, findings in by_guard(report).items()
        ),
    ]


def _size(*pieces: str) -> int:
    return sum(len(piece.encode()) + len("\n\n") for piece in pieces)


def _section(entries: list[Entry], items: list[str]) -> Iterator[str]:
    """The blocks for one code. `items` is the Markdown of those of its entries that fit."""
    findings = [finding for entry in entries for finding in entry]
    yield f"### {code(findings[0].code)}: {verdict(findings)}"
    yield "\n".join(items[:_MAX_UNFOLDED])
    if folded := sum(map(len, entries[_MAX_UNFOLDED : len(items)])):
        yield markdown.details(count(folded, "more finding"), items[_MAX_UNFOLDED:])
    if hidden := sum(map(len, entries[len(items) :])):
        yield f"{count(hidden, 'more finding')} did not fit; `guards --all` shows them."


def _item(finding: Finding, every_place: bool) -> str:
    every = len(finding.locations)
    most_rows, most_places = (every, every) if every_place else (_MAX_ROWS, _MAX_PLACES_A_ROW)
    unit = unit_of(finding)
    rows = []
    if expected := finding.expected:
        holders = f" in {count(expected.holders, unit)}" if expected.holders else ""
        rows.append(f"expected {code(clipped(expected.value))}{holders} ({text(expected.reason)})")
    values = by_value(finding)
    rows += [_row(value, places, most_places) for value, places in values[:most_rows]]
    if hidden := sum(len(places) for _, places in values[most_rows:]):
        rows.append(f"and {count(hidden, f'more {unit}')}")
    # Notes may be aligned with each other, or quote source code.
    rows += [text(note) if "`" in note else code(note) for note in finding.notes]
    if finding.help:
        rows.append(f"help: {text(finding.help)}")
    return "\n".join([f"- {text(finding.message)}", *(f"  - {row}" for row in rows)])


def _row(value: str, places: list[Location], most: int) -> str:
    where = some_of((code(place(at)) for at in places), most)
    return f"found {code(clipped(value))} at {where}" if value else f"at {where}"
