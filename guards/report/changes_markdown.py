"""Lock changes and fixes as the body of a pull request, or a comment on one."""

from collections.abc import Iterable, Iterator

from guards.commands.diff import Review
from guards.fix_result import FixReport, Note, cannot_read, left_in
from guards.releases.advisories import NO_DATABASE
from guards.report import markdown
from guards.report.changes_text import MODE_LINES, essential_sections, not_covered, steps_and_totals
from guards.report.lock_changes import (
    ChangeRow,
    ChangeSection,
    changed_locks,
    sections,
    totals,
    where,
)
from guards.report.markdown import code, text
from guards.words import count, some_of

_MAX_UNFOLDED = 12
_MAX_NAMES = 6
_ONLY_LOCKS = "this covers the locks alone; `guards --since REV` shows the errors that it adds"


def render_review_markdown(review: Review, show_all: bool) -> str:
    diff = review.diff
    notes = [NO_DATABASE] if review.advisories is None and diff.changes else []
    notes += not_covered(review)
    if diff.changes:
        notes.append(_ONLY_LOCKS)
    blocks = [f"## {count(changed_locks(diff), 'lock')} changed", _bullets([*totals(diff), *notes])]
    blocks += _problems("Left out", map(cannot_read, review.errors))
    return markdown.within_limit([*blocks, *_sections(sections(diff, review.advisories), show_all)])


def fix_blocks(command: str, report: FixReport) -> list[str]:
    verb = "changed" if report.mode == "write" else "would change"
    lines = [*steps_and_totals(report), *report.messages("remark"), *MODE_LINES[report.mode]]
    found = sections(report.diff, report.advisories)
    if report.is_brief:
        found = [each._replace(is_folded=not essential_sections([each])) for each in found]
    return [
        f"## {code(f'guards {command}')} {verb} {count(len(report.files), 'file')}",
        _bullets(lines),
        *_problems("Not done", left_in(report.notes)),
        *_problems("Needs a person", report.warnings),
        *_sections(found, False, has_lead=report.is_brief),
    ]


def _bullets(lines: list[str]) -> str:
    items = [f"  - {text(line)}" if line.startswith(" ") else f"- {text(line)}" for line in lines]
    return "\n\n".join(_with_a_fold(items, "line", 2 * _MAX_UNFOLDED))


def _problems(title: str, problems: Iterable[Note]) -> list[str]:
    items = [
        "\n".join(
            [
                f"- {text(note.message)}",
                *(f"  - {text(detail)}" for detail in note.details),
                *([f"  - help: {text(note.help)}"] if note.help else []),
            ]
        )
        for note in problems
    ]
    return [f"### {title}", *_with_a_fold(items, "problem", _MAX_UNFOLDED // 2)] if items else []


def _sections(
    found: list[ChangeSection], show_all: bool, *, has_lead: bool = False
) -> Iterator[str]:
    # If nothing else is shown unfolded, the first section is, even if it would be folded.
    has_lead = has_lead or not all(section.is_folded for section in found)
    for number, (title, rows, is_folded) in enumerate(found):
        items = [_item(row, show_all) for row in rows]
        heading = f"{title[0].upper()}{title[1:]}"
        if is_folded and (has_lead or number):
            yield markdown.details(f"{heading}: {sum(len(row.names) for row in rows):,}", items)
        else:
            yield f"### {heading}"
            yield from _with_a_fold(items, "change", _MAX_UNFOLDED)


def _with_a_fold(items: list[str], noun: str, most: int) -> Iterator[str]:
    yield "\n".join(items[:most])
    if rest := items[most:]:
        yield markdown.details(count(len(rest), f"more {noun}"), rest)


def _item(row: ChangeRow, show_all: bool) -> str:
    names = some_of(map(code, row.names), len(row.names) if show_all else _MAX_NAMES)
    change = (": " if row.names[1:] else " ").join(filter(None, [names, text(row.change)]))
    remark = f", {text(row.remark)}" if row.remark else ""
    return f"- {change}{remark} ({text(where(row.locks, every=show_all))})"
