"""`--format github`: annotations, a readable log, and a Markdown summary."""

import re
from collections import Counter
from itertools import chain

from guards.finding import Baseline, Finding, Location, Report
from guards.repo import paths
from guards.report.entries import (
    describe,
    entries_by_code,
    merge_entry,
    most_useful_first,
    path_from_top,
    worst_first,
)
from guards.report.markdown_report import heading
from guards.report.terminal import Terminal, clipped, inert_in_workflows, plain, without_passwords
from guards.report.text_report import render_finding, render_text
from guards.words import count

# GitHub keeps the first ten errors and ten warnings of a step, and cuts a longer message.
MAX_ANNOTATIONS = 10
LONGEST_MESSAGE = 4096
# GitHub drops a larger summary entirely.
MAX_SUMMARY_BYTES = 1024 * 1024
_ROOM_FOR_THE_END = 200


def render_github(
    report: Report, terminal: Terminal, baseline: Baseline | None, folder: str
) -> str:
    lines = []
    places: Counter[str] = Counter()
    for finding, at in most_useful_first(report.findings):
        places[finding.severity] += 1
        if places[finding.severity] <= MAX_ANNOTATIONS:
            lines.append(_annotation(finding, at, folder))
    if left := places.total() - len(lines):
        limit = f"GitHub shows {MAX_ANNOTATIONS} annotations of a kind"
        lines.append(
            f"::notice title=guards::{limit}; see the summary for {count(left, 'more place')}"
        )
    log = inert_in_workflows(render_text(report, terminal, baseline))
    return "".join(line + "\n" for line in lines) + log


def _annotation(finding: Finding, at: Location, folder: str) -> str:
    lines = describe(finding, at)
    if others := len(finding.locations) - 1:
        lines[0] += f" (here and in {count(others, 'more place')})"
    path = path_from_top(folder, at.path)
    place = {} if paths.leaves_root(path) else {"file": path, "line": at.line, "col": at.column}
    properties = ",".join(
        f"{name}={_escape(plain(str(value))).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in (place | {"title": finding.code}).items()
    )
    message = clipped("\n".join(lines), LONGEST_MESSAGE)
    return f"::{finding.severity} {properties}::{_escape(message)}"


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def render_summary(report: Report, baseline: Baseline | None, room: int) -> bytes:
    """Markdown of at most `room` bytes. What comes from the repository is only ever in a fence."""
    pieces = ["\n".join(["", *heading(report), "", ""]).encode()]
    if baseline:
        pieces.append(_fenced(plain(str(baseline))))
    room -= sum(map(len, pieces)) + _ROOM_FOR_THE_END
    if room < 0:
        return b""
    left_out = 0
    for entry in chain.from_iterable(worst_first(entries_by_code(report.findings))):
        block = _fenced(render_finding(merge_entry(entry), Terminal()))
        if len(block) <= room:
            pieces.append(block)
            room -= len(block)
        else:
            left_out += len(entry)
    if left_out:
        ending = f"{count(left_out, 'more finding')} did not fit; `guards --all` shows them.\n"
        pieces.append(ending.encode())
    return b"".join(pieces)


def _fenced(text: str) -> bytes:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{without_passwords(text)}\n{fence}\n\n".encode()
