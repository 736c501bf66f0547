"""Groups, ranks and describes findings, for all the report formats that people read.

An entry is a list of findings that share a code and a cause, and is shown as one finding.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from guards.finding import Finding, Location
from guards.repo import paths
from guards.report.terminal import clipped, plain
from guards.words import count, some_of

_MAX_SUBJECTS = 8
_MAX_NOTES = 4
_UNSAFE = ("advisories/vulnerable", "advisories/unsound")
# These rank last among errors: each lock still builds, and they only differ from each other.
_DRIFT = ("lock-parity/version", "lock-parity/source")

# The findings of one code that have one cause.
Entry = list[Finding]


def entries_by_code(findings: Iterable[Finding], apart: bool = False) -> dict[str, list[Entry]]:
    """Groups the findings by code and then by cause. With `apart`, each is its own entry."""
    grouped: dict[str, dict[str | int, Entry]] = {}
    for number, finding in enumerate(findings):
        key = finding.cause if finding.cause and not apart else number
        grouped.setdefault(finding.code, {}).setdefault(key, []).append(finding)
    return {code: list(by_cause.values()) for code, by_cause in grouped.items()}


def worst_first(by_code: dict[str, list[Entry]]) -> list[list[Entry]]:
    """Sorts the codes: security first, then other errors, drift between locks, and warnings.

    Within a code, the entries with the most locations come first.
    """

    def rank(code: str) -> tuple[bool, str, bool]:
        return code not in _UNSAFE, by_code[code][0][0].severity, code in _DRIFT

    codes = sorted(by_code, key=rank)
    return [sorted(by_code[code], key=lambda entry: -location_count(entry)) for code in codes]


def location_count(entry: Entry) -> int:
    return sum(len(finding.locations) for finding in entry)


def merge_entry(entry: Entry) -> Finding:
    """Merges an entry into one finding that states the cause.

    It has one location for each file, and the files with the most findings come first.
    """
    first = entry[0]
    if len(entry) == 1:
        return first
    files: dict[str, Location] = {}
    for at in sorted(at for finding in entry for at in finding.locations):
        files.setdefault(at.path, Location(at.path, at.line, at.column))
    concerned = Counter(at.path for finding in entry for at in finding.locations)
    subjects = some_of(dict.fromkeys(finding.subject for finding in entry), _MAX_SUBJECTS)
    has_one_help = all(finding.help == first.help for finding in entry)
    shared = (note for note in first.notes if all(note in finding.notes for finding in entry))
    return first._replace(
        message=first.cause,
        help=first.help if has_one_help else f"for {first.subject}: {first.help}",
        locations=tuple(sorted(files.values(), key=lambda at: -concerned[at.path])),
        expected=None,
        notes=(f"{count(len(entry), 'finding')}, which `--all` shows: {subjects}", *shared),
    )


def by_value(finding: Finding) -> list[tuple[str, list[Location]]]:
    """Each wrong value with its places, the most common first."""
    places: dict[str, list[Location]] = {}
    for location in finding.locations:
        places.setdefault(location.found, []).append(location)
    return sorted(places.items(), key=lambda row: -len(row[1]))


def unit_of(finding: Finding) -> str:
    """The noun in which the finding's locations are counted: `lock` or `place`."""
    files = {at.path for at in finding.locations}
    is_one_a_file = len(files) == len(finding.locations)
    return "lock" if is_one_a_file and all(f.endswith("Cargo.lock") for f in files) else "place"


def most_useful_first(findings: Iterable[Finding]) -> Iterator[tuple[Finding, Location]]:
    """Orders all locations for a format that can show only the first few.

    Errors come before warnings. Within each, it goes round-robin over the codes and the findings,
    so that every finding gets one location before any gets a second.
    """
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
    """The lines that describe the finding at one of its locations."""
    values = [f"found {clipped(at.found)}"] if at.found else []
    if expected := finding.expected:
        values.append(f"expected {clipped(expected.value)} ({expected.reason})")
    advice = f"help: {finding.help}" if finding.help else ""
    lines = (finding.message, ", ".join(values), *finding.notes[:_MAX_NOTES], advice)
    return [plain(clipped(line, 1000)) for line in lines if line]


def path_from_top(folder: str, path: str) -> str:
    """The path from the top of the git repository, as GitHub needs. The root is at `folder`."""
    return paths.resolve(folder, path) if paths.leaves_root(path) else paths.child(folder, path)
