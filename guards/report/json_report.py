"""`--format json`: one document, the same bytes for the same input."""

import json
from collections.abc import Mapping
from typing import Any

from guards.finding import Baseline, Finding, Report

SCHEMA_VERSION = 1


def render_json(
    report: Report, baseline: Baseline | None = None, more: Mapping[str, Any] = {}
) -> str:
    document: dict[str, Any] = {
        "schema": SCHEMA_VERSION,
        "findings": [_finding(finding) for finding in report.findings],
        "guards": report.counts,
        "undecided": [
            {"guard": guard, **each._asdict()}
            for guard, listed in report.undecided.items()
            for each in listed
        ],
    }
    if baseline:
        document["since"] = {"base": baseline.commit, "known": baseline.known}
    return json.dumps({**document, **more}) + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "subject": finding.subject,
        "message": finding.message,
        "help": finding.help,
        "fixable": finding.fixable,
        "expected": finding.expected.value if finding.expected else None,
        "notes": finding.notes,
        "locations": [
            {"path": at.path, "line": at.line, "column": at.column, "found": at.found}
            for at in finding.locations
        ],
    }
