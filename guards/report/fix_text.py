"""A fix's report for the terminal."""

from collections.abc import Iterable, Mapping

from guards.edit.writing import Recovery
from guards.fix_result import FileChange, FixReport, left_in
from guards.report.changes_text import laid_out, section_lines
from guards.report.file_diff import unified_diff
from guards.report.lock_changes import Section, move_rows, move_totals, sections, totals
from guards.report.terminal import Terminal, plain
from guards.words import count, some_of

# An error from cargo is shown whole, and a longer list by its start.
_MOST_DETAILS, _FIRST_DETAILS = 12, 5
_DIFF_STYLES = {"+": "added", "-": "removed", "@": "dim"}
_THE_REST = "`guards diff` shows every change to the locks"
MODE_LINES = {
    "write": [],
    "preview": ["this is a preview: nothing was written"],
    "dry-run": ["this is a dry run: cargo was not asked, and it has the last word on a lock"],
}


def steps_and_totals(report: FixReport) -> list[str]:
    by_kind = {
        title: move_rows([change for change in report.planned if change.kind == kind])
        for title, kind in (("downgrades", "downgraded"), ("upgrades", "upgraded"))
    }
    plan: Iterable[str] = section_lines(
        Section(title, rows) for title, rows in by_kind.items() if rows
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


def render_account(report: FixReport, terminal: Terminal) -> str:
    lines = steps_and_totals(report)
    found = sections(report.diff, report.advisories)
    lines += section_lines(briefly(found) if report.is_brief else found, terminal.show_all)
    lines += [_THE_REST] if report.is_brief and found and report.mode == "write" else []
    account = laid_out([*lines, *report.messages("remark"), *MODE_LINES[report.mode]], terminal)
    return (_render_diff(report.files, terminal) if report.mode == "dry-run" else "") + account


def briefly(found: list[Section]) -> list[Section]:
    """Only what a reviewer must not miss."""
    return [each for each in found if each.title.startswith(("advisories gained", "downgrades"))]


def _render_diff(files: Mapping[str, FileChange], terminal: Terminal) -> str:
    shown = []
    for line in (line for path, change in files.items() for line in unified_diff(path, change)):
        text = "\t".join(map(plain, line.split("\t")))
        style = _DIFF_STYLES.get(line[:1])
        shown.append((terminal.paint(text, style) if style else text) + "\n")
    return "".join(shown)


def render_left(report: FixReport, terminal: Terminal) -> str:
    lines = []
    for note in (*report.warnings, *left_in(report.notes)):
        label = "error" if note.is_left else "warning"
        message = terminal.fold(plain(note.message), len(label) + 2, 4)
        lines += ["", terminal.paint(label, label) + terminal.paint(f": {message}", "bold")]
        details = list(note.details)
        if len(details) > _MOST_DETAILS:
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
