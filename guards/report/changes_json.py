"""Lock changes and fixes as JSON."""

import json
import re
from collections.abc import Iterable
from typing import Any

from guards.cargo.lock_diff import Change
from guards.commands.diff import Review
from guards.fix_result import AdvisoryChange, FixReport
from guards.fix_result.done import WouldMove
from guards.report.done_words import describe_note
from guards.report.json_report import SCHEMA_VERSION
from guards.report.left_words import Words, describe_left, describe_unreadable


def render_review_json(review: Review) -> str:
    left = [_left("cannot-read", describe_unreadable(error)) for error in review.errors]
    return as_document(
        _changes(review.diff.changes, review.advisories)
        | {"left": left, "excluded": review.excluded}
    )


def fix_fields(report: FixReport) -> dict[str, Any]:
    result = report.result
    planned = [c for step in result.done if isinstance(step, WouldMove) for c in step.changes]
    return _changes([*report.diff.changes, *planned], report.advisories) | {
        "left": [_left(_kind_of(item), describe_left(item)) for item in result.left],
        "notes": [line for note in result.notes for line in describe_note(note, report)],
        "files": list(report.files),
        "mode": report.mode,
    }


def as_document(fields: dict[str, Any]) -> str:
    return json.dumps({"schema": SCHEMA_VERSION} | fields) + "\n"


def _changes(changes: Iterable[Change], advisories: list[AdvisoryChange] | None) -> dict[str, Any]:
    def listed(is_gained: bool) -> list[dict[str, Any]]:
        return [
            {"id": a.id, "name": a.crate, "kind": a.kind, "title": a.title, "locks": a.locks}
            for a in advisories or ()
            if a.is_gained == is_gained
        ]

    return {
        "changes": [
            {
                "kind": c.kind,
                "name": c.name,
                "from": c.old,
                "to": c.new,
                "local": c.is_local,
                "locks": c.locks,
            }
            for c in changes
        ],
        "advisories": None
        if advisories is None
        else {"gained": listed(True), "lost": listed(False)},
    }


def _left(kind: str, words: Words) -> dict[str, Any]:
    return {"kind": kind, **words._asdict()}


def _kind_of(item: object) -> str:
    """`OldCopyStays` is `old-copy-stays`. A test holds the names still."""
    return re.sub("(?<=.)(?=[A-Z])", "-", type(item).__name__).lower()
