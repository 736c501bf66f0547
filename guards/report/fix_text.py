"""A fix's report for the terminal."""

from collections.abc import Iterable, Mapping

from guards.edit.writing import Recovery
from guards.fix_result import FileChange, FixReport, Left
from guards.report.changes_text import laid_out, section_lines
from guards.report.done_words import describe_done, describe_mode, describe_note
from guards.report.file_diff import unified_diff
from guards.report.left_words import describe_left
from guards.report.lock_changes import sections, totals
from guards.report.terminal import Terminal, plain
from guards.words import count, some_of

_DIFF_STYLES = {"+": "added", "-": "removed", "@": "dim"}


def render_account(report: FixReport, terminal: Terminal) -> str:
    lines = [line for done in report.result.done for line in describe_done(done, report)]
    lines += totals(report.diff)
    lines += section_lines(sections(report.diff, report.advisories), terminal.show_all)
    lines += (line for note in report.result.notes for line in describe_note(note, report))
    account = laid_out([*lines, *describe_mode(report)], terminal)
    return (_render_diff(report.files, terminal) if report.mode == "dry-run" else "") + account


def _render_diff(files: Mapping[str, FileChange], terminal: Terminal) -> str:
    shown = []
    for line in (line for path, change in files.items() for line in unified_diff(path, change)):
        text = "\t".join(map(plain, line.split("\t")))
        style = _DIFF_STYLES.get(line[:1])
        shown.append((terminal.paint(text, style) if style else text) + "\n")
    return "".join(shown)


def render_left(left: Iterable[Left], terminal: Terminal) -> str:
    lines = []
    for words in map(describe_left, left):
        message = terminal.fold(plain(words.message), 7, 4)
        lines += ["", terminal.paint("error", "error") + terminal.paint(f": {message}", "bold")]
        lines += ["  " + terminal.fold(plain(detail), 2, 4) for detail in words.details]
        if words.help:
            advice = terminal.fold(plain(words.help), 8, 8)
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
