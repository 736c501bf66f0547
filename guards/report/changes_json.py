"""Lock changes and fixes as JSON."""

import json
from collections.abc import Iterable
from typing import Any

from guards.cargo.lock_diff import Change
from guards.commands.diff import Review
from guards.fix_result import AdvisoryChange, FixReport, Note, cannot_read, left_in
from guards.report.json_report import SCHEMA_VERSION


def render_review_json(review: Review) -> str:
    left = [_note_fields(cannot_read(error)) for error in review.errors]
    return as_document(
        _change_fields(review.diff.changes, review.advisories)
        | {"left": left, "excluded": review.excluded}
    )


def fix_fields(report: FixReport) -> dict[str, Any]:
    return _change_fields([*report.diff.changes, *report.planned], report.advisories) | {
        "left": list(map(_note_fields, left_in(report.notes))),
        "warnings": list(map(_note_fields, report.warnings)),
        "notes": report.messages("remark"),
        "files": list(report.files),
        "mode": report.mode,
    }


def as_document(fields: dict[str, Any]) -> str:
    return json.dumps({"schema": SCHEMA_VERSION} | fields) + "\n"


def _change_fields(
    changes: Iterable[Change], advisories: list[AdvisoryChange] | None
) -> dict[str, Any]:
    def listed(is_gained: bool) -> list[dict[str, Any]]:
        return [
            {"id": a.id, "name": a.crate, "kind": a.kind, "title": a.title, "locks": a.locks}
            for a in advisories or ()
            if a.is_gained == is_gained
        ]

    by_effect = {"gained": listed(True), "lost": listed(False)}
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
        "advisories": None if advisories is None else by_effect,
    }


def _note_fields(note: Note) -> dict[str, Any]:
    return {key: getattr(note, key) for key in ("kind", "message", "paths", "details", "help")}
