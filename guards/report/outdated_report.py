"""`guards outdated` for the terminal, for a pull request and for programs."""

from collections.abc import Iterator

from guards.commands.outdated import Outdated, OutdatedCrate
from guards.report import markdown
from guards.report.changes_json import as_document
from guards.report.terminal import Terminal, clipped, plain
from guards.report.text_report import MAX_LINES
from guards.words import count, some_of

_HEADS = "crate", "locked", "compatible", "latest", "notes"
_MAX_ROWS = MAX_LINES - 6
_LONGEST_HOLD = 90


def render_outdated(report: Outdated, terminal: Terminal) -> str:
    table = [_HEADS, *(_cells(row, terminal.show_all) for row in _shown(report, terminal.show_all))]
    widths = [max(len(row[column]) for row in table) for column in range(len(_HEADS))]
    lines = ["  ".join(map(str.ljust, map(plain, row), widths)).rstrip() for row in table]
    lines = [terminal.paint(lines[0], "bold"), *lines[1:], ""] if report.rows else []
    return "".join(f"{line}\n" for line in (*lines, *_summary(report, terminal.show_all)))


def render_outdated_markdown(report: Outdated, show_all: bool) -> str:
    rows = [_HEADS, *(_cells(row, show_all) for row in _shown(report, show_all))]
    lines = [f"| {' | '.join(map(markdown.text, row))} |" for row in rows]
    lines.insert(1, "|---" * len(_HEADS) + "|")
    summary = map(markdown.text, _summary(report, show_all))
    table = "\n".join(lines) if report.rows else ""
    return markdown.within_limit(["## Outdated dependencies", *summary, table])


def render_outdated_json(report: Outdated) -> str:
    crates = [
        {
            "name": row.name,
            "locked": [version.text for version in row.locked],
            "required": row.required,
            "compatible": row.compatible.text,
            "latest": row.latest.text,
            "moves_with": row.moves_with,
            "held_by": list(map(str, row.held_by)),
            "manifests": row.manifests,
        }
        for row in report.rows
    ]
    return as_document({"crates": crates, "unknown": report.unknown})


def _shown(report: Outdated, show_all: bool) -> list[OutdatedCrate]:
    return report.rows if show_all else report.rows[:_MAX_ROWS]


def _cells(row: OutdatedCrate, show_all: bool) -> tuple[str, ...]:
    locked = [version.text.partition("+")[0] for version in row.locked]
    now = " … ".join(dict.fromkeys(locked[:1] + locked[-1:])) or f"({some_of(row.required, 2)})"
    holds = [f"held by {hold}" for hold in row.held_by]
    together = some_of(row.moves_with, len(row.moves_with) if show_all else 2)
    notes = holds if show_all else [clipped(hold, _LONGEST_HOLD) for hold in holds[:1]]
    notes += [f"with {together}"] if together else []
    compatible, latest = (v.text.partition("+")[0] for v in (row.compatible, row.latest))
    return row.name, now, compatible, latest, "; ".join(notes)


def _summary(report: Outdated, show_all: bool) -> Iterator[str]:
    breaking = sum(row.is_breaking for row in report.rows)
    known = count(report.looked_at - len(report.unknown), "direct dependency")
    yield (
        f"of {known}, {breaking:,} behind by a breaking release (`guards upgrade`), "
        f"{len(report.rows) - breaking:,} by a compatible one (`guards bump`)"
    )
    if hidden := len(report.rows) - len(_shown(report, show_all)):
        yield f"{count(hidden, 'more row')}; `--all` shows them"
