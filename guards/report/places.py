"""For the formats that speak of one place at a time, and can hold only so many."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from guards.finding import Finding, Location
from guards.repo import paths
from guards.report.terminal import clipped, plain

_MOST_NOTES = 4


def most_useful_first(findings: Iterable[Finding]) -> Iterator[tuple[Finding, Location]]:
    """Errors come first. Every code gets a turn before any gets a second; so does every finding."""
    by_severity: dict[str, dict[str, list[Finding]]] = {"error": {}, "warning": {}}
    for finding in findings:
        by_severity[finding.severity].setdefault(finding.code, []).append(finding)
    for by_code in by_severity.values():
        widest_first = (sorted(same, key=lambda f: -len(f.locations)) for same in by_code.values())
        pending = [finding for turn in zip_longest(*widest_first) for finding in turn if finding]
        turn = 0
        while pending := [finding for finding in pending if turn < len(finding.locations)]:
            yield from ((finding, finding.locations[turn]) for finding in pending)
            turn += 1


def describe(finding: Finding, at: Location) -> list[str]:
    """The finding as it reads at one of its places, a line an item."""
    values = [f"found {clipped(at.found)}"] if at.found else []
    if expected := finding.expected:
        values.append(f"expected {clipped(expected.value)} ({expected.reason})")
    advice = f"help: {finding.help}" if finding.help else ""
    lines = (finding.message, ", ".join(values), *finding.notes[:_MOST_NOTES], advice)
    return [plain(clipped(line, 1000)) for line in lines if line]


def path_from_top(folder: str, path: str) -> str:
    """GitHub counts paths from the top of the repository, and the root may be a `folder` in it."""
    return paths.resolve(folder, path) if paths.leaves_root(path) else paths.child(folder, path)
