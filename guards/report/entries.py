"""What the reports for people make of findings: one entry for each cause, and their order."""

from collections import Counter
from collections.abc import Iterable

from guards.finding import Finding, Location
from guards.words import count, some_of

_MOST_SUBJECTS = 8
_UNSAFE = ("advisories/vulnerable", "advisories/unsound")
# Each of these locks builds as it is. They only differ from each other.
_DRIFT = ("lock-parity/version", "lock-parity/source")

# The findings of one code that have one cause.
Entry = list[Finding]


def entries_by_code(findings: Iterable[Finding], apart: bool = False) -> dict[str, list[Entry]]:
    """With `apart`, each finding is an entry, whatever its cause."""
    grouped: dict[str, dict[str | int, Entry]] = {}
    for number, finding in enumerate(findings):
        key = finding.cause if finding.cause and not apart else number
        grouped.setdefault(finding.code, {}).setdefault(key, []).append(finding)
    return {code: list(by_cause.values()) for code, by_cause in grouped.items()}


def worst_first(by_code: dict[str, list[Entry]]) -> list[list[Entry]]:
    """Each code's entries, the widest first: what is unsafe, broken or drifting, then warnings."""

    def rank(code: str) -> tuple[bool, str, bool]:
        return code not in _UNSAFE, by_code[code][0][0].severity, code in _DRIFT

    codes = sorted(by_code, key=rank)
    return [sorted(by_code[code], key=lambda entry: -width(entry)) for code in codes]


def width(entry: Entry) -> int:
    return sum(len(finding.locations) for finding in entry)


def as_one(entry: Entry) -> Finding:
    """The entry as a finding that states the cause, with one place a file, the fullest first."""
    first = entry[0]
    if len(entry) == 1:
        return first
    files: dict[str, Location] = {}
    for at in sorted(at for finding in entry for at in finding.locations):
        files.setdefault(at.path, Location(at.path, at.line, at.column))
    concerned = Counter(at.path for finding in entry for at in finding.locations)
    subjects = some_of(dict.fromkeys(finding.subject for finding in entry), _MOST_SUBJECTS)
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
    """What the finding's places are counted in."""
    files = {at.path for at in finding.locations}
    is_one_a_file = len(files) == len(finding.locations)
    return "lock" if is_one_a_file and all(f.endswith("Cargo.lock") for f in files) else "place"
