"""`--since`: reducing a report to the findings that an earlier tree did not have."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from guards.checks.guard import Guard, unreadable
from guards.checks.run import build_model, run_guards
from guards.config.config import Config
from guards.errors import Unreadable
from guards.finding import Finding, Location, Report
from guards.repo import paths
from guards.repo.renames import find_renames
from guards.repo.stored_tree import StoredTree
from guards.repo.tree import Tree

_NO_MATCH = "config/no-match"


class _Identity(NamedTuple):
    """What identifies a finding's location in both trees. The line number may change."""

    code: str
    subject: str
    path: str
    found: str


_Lines = Callable[[str], list[bytes]]
_Context = tuple[bytes, ...]
_Item = TypeVar("_Item")


def only_new(
    report: Report,
    tree: Tree,
    base: StoredTree,
    config: Config,
    config_tree: Tree,
    guards: Sequence[Guard],
) -> Report:
    """Run the guards on `base` too, and drop from the report the locations that it also has."""
    earlier = run_guards(build_model(base, config), config, guards).findings
    lines, old_lines = _line_reader(tree), _line_reader(base)
    edited_config_lines = set()
    if any(finding.code == _NO_MATCH for finding in earlier):
        old_config = set(old_lines(config.path))
        config_lines = enumerate(_line_reader(config_tree)(config.path), 1)
        edited_config_lines = {number for number, line in config_lines if line not in old_config}
    known: dict[_Identity, list[Location]] = {}
    # Always report a missing advisory database, because it hides any new advisory.
    for finding in (each for each in earlier if each.code != "advisories/no-database"):
        for at in finding.locations:
            # Both trees run under today's config, so a new typo in it would look like an old one.
            if finding.code != _NO_MATCH or at.line not in edited_config_lines:
                identity = _Identity(finding.code, finding.subject, at.path, at.found)
                known.setdefault(identity, []).append(at)

    renames = find_renames(base, tree, {at.path for f in report.findings for at in f.locations})
    present: dict[_Identity, list[tuple[int, Location]]] = {}
    for number, finding in enumerate(report.findings):
        for at in finding.locations:
            path = renames.get(at.path, at.path)
            identity = _Identity(finding.code, finding.subject, path, at.found)
            if identity not in known:
                identity = identity._replace(
                    subject=_subject_before_rename(finding.subject, at.path, path)
                )
            present.setdefault(identity, []).append((number, at))

    new: dict[int, list[Location]] = {}
    for identity, places in present.items():
        for number, at in _new_places(places, known.get(identity, []), lines, old_lines):
            new.setdefault(number, []).append(at)
    findings = [report.findings[n]._replace(locations=tuple(sorted(new[n]))) for n in sorted(new)]
    return report._replace(findings=_missing_base_findings(base) or findings)


def _subject_before_rename(subject: str, path: str, old_path: str) -> str:
    """Return the old name of a subject that is the renamed file, its folder or a sibling file."""
    if subject == path:
        return old_path
    folder, old_folder = paths.parent(path), paths.parent(old_path)
    if subject == paths.shown(folder):
        return paths.shown(old_folder)
    if paths.parent(subject) == folder:
        return paths.child(old_folder, paths.base_name(subject))
    return subject


def _new_places(
    places: list[tuple[int, Location]], known: list[Location], lines: _Lines, old_lines: _Lines
) -> list[tuple[int, Location]]:
    """Return as many places as there are more of them than at the base.

    Places are paired with known ones by the lines around them, and those left over are new.
    """
    if len(places) <= len(known):
        return []
    if not known:
        return places
    for radius in (2, 1, 0):
        now = [_context(at, lines, radius) for _, at in places]
        then = [_context(at, old_lines, radius) for at in known]
        places, known = _unmatched(places, now, then), _unmatched(known, then, now)
    return places[len(known) :]


def _unmatched(items: list[_Item], own: list[_Context], others: list[_Context]) -> list[_Item]:
    """Return the items that are left after each of `others` cancels one with the same context."""
    spare = Counter(others)
    left = []
    for item, context in zip(items, own, strict=True):
        spare[context] -= 1
        if spare[context] < 0:
            left.append(item)
    return left


def _context(at: Location, lines: _Lines, radius: int) -> _Context:
    return tuple(lines(at.path)[max(at.line - 1 - radius, 0) : at.line + radius])


def _line_reader(tree: Tree) -> _Lines:
    @cache
    def lines(path: str) -> list[bytes]:
        with suppress(Unreadable):
            data = (tree.read(path) or b"").removeprefix(BOM_UTF8)
            return [line.strip()[:500] for line in data.split(b"\n")]
        return []

    return lines


def _missing_base_findings(base: StoredTree) -> list[Finding]:
    """Report the files of the base that git lacks. Without them, its findings are not known."""
    cause = "git lacks these files of the merge base, so what is new cannot be told"
    return [
        unreadable(error)._replace(
            message=f"cannot read {path} at the merge base: {error.cause}",
            cause=cause,
        )
        for path, error in sorted(base.lost.items())
    ]
