"""`--format sarif`: SARIF 2.1.0, with a result for each place, since viewers show only one."""

import json
from collections import Counter
from hashlib import sha256
from itertools import islice
from typing import Any
from urllib.parse import quote

from guards import __version__
from guards.checks.registry import CODE_PREFIXES, NAMES, codes_of
from guards.finding import Code, Finding, Location, Report
from guards.repo import paths
from guards.report.entries import describe, most_useful_first, path_from_top
from guards.words import count

# GitHub refuses a run with more.
MAX_RESULTS = 25_000
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render_sarif(report: Report, folder: str) -> str:
    places = most_useful_first(report.findings)
    seen: Counter[str] = Counter()
    codes = _codes_checked(report)
    indexes = {code.name: index for index, code in enumerate(codes)}
    results = [
        _result(finding, indexes[finding.code], at, folder, seen)
        for finding, at in islice(places, MAX_RESULTS)
    ]
    invocation: dict[str, Any] = {"executionSuccessful": True}
    if left := sum(1 for _ in places):
        said = f"{count(left, 'more place')} left out: GitHub takes {MAX_RESULTS:,} results"
        invocation["toolExecutionNotifications"] = [{"level": "warning", "message": _text(said)}]
    rules = [_rule(code) for code in codes]
    run = {
        "tool": {"driver": {"name": "guards", "semanticVersion": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": results,
        "properties": {"guards": report.counts},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + "\n"


def _codes_checked(report: Report) -> list[Code]:
    """A rule with no result reads as passed, so a guard that did not run lists none."""
    idle = set(NAMES).difference(report.counts, (finding.guard for finding in report.findings))
    return [code for guard in CODE_PREFIXES if guard not in idle for code in codes_of(guard)]


def _rule(code: Code) -> dict[str, Any]:
    return {
        "id": code.name,
        "shortDescription": _text(code.meaning.partition(". ")[0].removesuffix(".") + "."),
        "fullDescription": _text(code.meaning),
        "help": _text(f"Example: {code.example}\nFix: {code.fix}"),
        "defaultConfiguration": {"level": code.severity},
    }


def _result(
    finding: Finding, rule_index: int, at: Location, folder: str, seen: Counter[str]
) -> dict[str, Any]:
    # The identity has no line number, so the fingerprint survives edits elsewhere in the file.
    identity = json.dumps([finding.code, finding.subject, at.path, at.found])
    seen[identity] += 1
    fingerprint = f"{sha256(identity.encode()).hexdigest()[:32]}:{seen[identity]}"
    place = {
        "artifactLocation": _artifact(path_from_top(folder, at.path)),
        "region": {"startLine": at.line, "startColumn": at.column},
    }
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _text("\n".join(describe(finding, at))),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"guardsPlace/v1": fingerprint},
    }


def _artifact(path: str) -> dict[str, str]:
    if paths.is_absolute(path):
        # Only a config file outside the repository has an absolute path.
        return {"uri": "file:///" + quote(path.lstrip("/"), "/:", errors="surrogateescape")}
    return {"uri": quote(path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}


def _text(text: str) -> dict[str, str]:
    """In SARIF's plain text, `{0}` is a placeholder and `[text](target)` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
