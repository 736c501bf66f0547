"""Lock changes and fixes for the terminal."""

from collections.abc import Iterable, Iterator, Mapping

from guards.commands.diff import Review
from guards.edit.writing import Recovery
from guards.fix_result import FileChange, FixReport, left_in
from guards.releases.advisories import NO_DATABASE
from guards.report.file_diff import unified_diff
from guards.report.lock_changes import (
    ChangeRow,
    ChangeSection,
    changed_locks,
    move_rows,
    move_totals,
    sections,
    totals,
    where,
)
from guards.report.terminal import Terminal, plain
from guards.words import count, some_of

_MAX_NAMES = 6
_MAX_FOLDED_ROWS = 10
_WIDEST_COLUMN = 32
# A note's details are shown whole up to the length of a typical cargo error. Longer lists are cut.
_MAX_DETAILS = 12
_FIRST_DETAILS = 5
_DIFF_STYLES = {"+": "added", "-": "removed", "@": "dim"}
_SEE_DIFF = "`guards diff` shows every change to the locks"
MODE_LINES = {
    "write": [],
    "preview": ["this is a preview: nothing was written"],
    "dry-run": ["this is a dry run: cargo was not asked, and it has the last word on a lock"],
}


def render_review(review: Review, terminal: Terminal) -> str:
    diff = review.diff
    if not changed_locks(diff):
        lines = [*not_covered(review), f"no change in {count(len(diff.after), 'lock')}"]
        return _wrap_lines(lines, terminal)
    lines = [f"{count(changed_locks(diff), 'lock')} changed", *totals(diff), *not_covered(review)]
    found = sections(diff, review.advisories)
    lines += _section_lines(found, terminal.show_all, may_fold=not terminal.show_all)
    return _wrap_lines([*lines, *([NO_DATABASE] if review.advisories is None else [])], terminal)


def render_fix(report: FixReport, terminal: Terminal) -> str:
    """What a fix did, or would do. A dry run's account starts with a diff of the files."""
    lines = steps_and_totals(report)
    found = sections(report.diff, report.advisories)
    lines += _section_lines(
        essential_sections(found) if report.is_brief else found, terminal.show_all
    )
    if report.is_brief and found and report.mode == "write":
        lines.append(_SEE_DIFF)
    account = _wrap_lines([*lines, *report.messages("remark"), *MODE_LINES[report.mode]], terminal)
    return (_render_diff(report.files, terminal) if report.mode == "dry-run" else "") + account


def render_unfinished(report: FixReport, terminal: Terminal) -> str:
    """A fix's warnings, and an error for each thing that it left undone."""
    lines = []
    for note in (*report.warnings, *left_in(report.notes)):
        label = "error" if note.is_left else "warning"
        message = terminal.fold(plain(note.message), len(label) + 2, 4)
        lines += ["", terminal.paint(label, label) + terminal.paint(f": {message}", "bold")]
        details = list(note.details)
        if len(details) > _MAX_DETAILS:
            details[_FIRST_DETAILS:] = [
                f"and {len(details) - _FIRST_DETAILS} more, which `--format json` lists"
            ]
        lines += ["  " + terminal.fold(plain(detail), 2, 4) for detail in details]
        if note.help:
            advice = terminal.fold(plain(note.help), 8, 8)
            lines.append(f"  {terminal.paint('help', 'help')}: {advice}")
    return "".join(line + "\n" for line in lines)


def render_recovery(recovery: Recovery) -> str:
    lines = []
    if recovery.restored:
        restored = count(len(recovery.restored), "file")
        lines.append(f"restored {restored} that an interrupted fix had changed")
    if recovery.kept:
        lines.append(f"kept {some_of(recovery.kept)}, edited since a fix was interrupted")
    return "".join(plain(line) + "\n" for line in lines)


def steps_and_totals(report: FixReport) -> list[str]:
    by_kind = {
        title: move_rows([change for change in report.planned if change.kind == kind])
        for title, kind in (("downgrades", "downgraded"), ("upgrades", "upgraded"))
    }
    plan: Iterable[str] = _section_lines(
        ChangeSection(title, rows) for title, rows in by_kind.items() if rows
    )
    planned = move_totals(report.planned, "would move")
    cleared = [each.crate for each in report.advisories or () if not each.is_gained]
    if report.is_brief and cleared:
        plan = [f"clears {count(len(cleared), 'advisory')}, of {some_of(dict.fromkeys(cleared))}"]
    return [
        *report.messages("done"),
        *planned,
        *plan,
        *totals(report.diff, asks_for_a_build=not report.tells_of_builds),
    ]


def not_covered(review: Review) -> list[str]:
    paths = review.excluded
    return [f"changed too, but excluded by the config: {some_of(paths)}"] if paths else []


def _section_lines(
    found: Iterable[ChangeSection], every: bool = False, *, may_fold: bool = False
) -> Iterator[str]:
    for title, rows, is_folded in found:
        shown = rows[:_MAX_FOLDED_ROWS] if is_folded and may_fold else rows
        names = [_names(row, every) for row in shown]
        width = max((len(name) for name in names if len(name) <= _WIDEST_COLUMN), default=0)
        yield f"{title}:"
        for name, row in zip(names, shown, strict=True):
            cells = name.ljust(width), row.change, row.remark, f"({where(row.locks, every=every)})"
            yield "  " + "  ".join(filter(None, cells))
        if hidden := len(rows) - len(shown):
            yield f"  and {hidden:,} more; `--all` shows them"


def _names(row: ChangeRow, every: bool) -> str:
    return some_of(row.names, len(row.names) if every else _MAX_NAMES)


def _wrap_lines(lines: Iterable[str], terminal: Terminal) -> str:
    """Wraps the lines to the terminal's width, except indented ones, which are table rows."""
    return "".join(
        (plain(line) if line.startswith(" ") else terminal.fold(plain(line), 0, 2)) + "\n"
        for line in lines
    )


def essential_sections(found: list[ChangeSection]) -> list[ChangeSection]:
    """The sections that a reviewer must not miss, which a brief report still shows."""
    return [each for each in found if each.title.startswith(("advisories gained", "downgrades"))]


def _render_diff(files: Mapping[str, FileChange], terminal: Terminal) -> str:
    shown = []
    for line in (line for path, change in files.items() for line in unified_diff(path, change)):
        text = "\t".join(map(plain, line.split("\t")))
        style = _DIFF_STYLES.get(line[:1])
        shown.append((terminal.paint(text, style) if style else text) + "\n")
    return "".join(shown)
