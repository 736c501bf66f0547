"""`--since`: the part of a report that an earlier tree did not have."""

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
    """What makes a place the same place. Its line is no part of that."""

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
    earlier = run_guards(build_model(base, config), config, guards).findings
    lines, old_lines = _line_reader(tree), _line_reader(base)
    edited = set()
    if any(finding.code == _NO_MATCH for finding in earlier):
        old_config = set(old_lines(config.path))
        config_lines = enumerate(_line_reader(config_tree)(config.path), 1)
        edited = {number for number, line in config_lines if line not in old_config}
    known: dict[_Identity, list[Location]] = {}
    # With no database, nobody can tell what the change has brought in.
    for finding in (each for each in earlier if each.code != "advisories/no-database"):
        for at in finding.locations:
            # Both sides run under today's config, so a new typo in it would pass for an old one.
            if finding.code != _NO_MATCH or at.line not in edited:
                identity = _Identity(finding.code, finding.subject, at.path, at.found)
                known.setdefault(identity, []).append(at)

    renames = find_renames(base, tree, {at.path for f in report.findings for at in f.locations})
    present: dict[_Identity, list[tuple[int, Location]]] = {}
    for number, finding in enumerate(report.findings):
        for at in finding.locations:
            path = renames.get(at.path, at.path)
            identity = _Identity(finding.code, finding.subject, path, at.found)
            if identity not in known:
                identity = identity._replace(subject=_as_it_was(finding.subject, at.path, path))
            present.setdefault(identity, []).append((number, at))

    new: dict[int, list[Location]] = {}
    for identity, places in present.items():
        for number, at in _surplus(places, known.get(identity, []), lines, old_lines):
            new.setdefault(number, []).append(at)
    findings = [report.findings[n]._replace(locations=tuple(sorted(new[n]))) for n in sorted(new)]
    return report._replace(findings=_lost_findings(base) or findings)


def _as_it_was(subject: str, path: str, old_path: str) -> str:
    """A subject that names the renamed file, its folder or a file beside it, by its old name."""
    if subject == path:
        return old_path
    folder, old_folder = paths.parent(path), paths.parent(old_path)
    if subject == paths.shown(folder):
        return paths.shown(old_folder)
    if paths.parent(subject) == folder:
        return paths.child(old_folder, paths.base_name(subject))
    return subject


def _surplus(
    places: list[tuple[int, Location]], known: list[Location], lines: _Lines, old_lines: _Lines
) -> list[tuple[int, Location]]:
    """The places beyond the known number: those whose text is least like a known one's."""
    if len(places) <= len(known):
        return []
    for reach in (2, 1, 0) if known else ():
        now = [_context(at, lines, reach) for _, at in places]
        then = [_context(at, old_lines, reach) for at in known]
        places, known = _unmatched(places, now, then), _unmatched(known, then, now)
    return places[len(known) :]


def _unmatched(items: list[_Item], own: list[_Context], others: list[_Context]) -> list[_Item]:
    """The items that are left when each of `others` has taken one with its own context."""
    spare = Counter(others)
    left = []
    for item, context in zip(items, own, strict=True):
        spare[context] -= 1
        if spare[context] < 0:
            left.append(item)
    return left


def _context(at: Location, lines: _Lines, reach: int) -> _Context:
    return tuple(lines(at.path)[max(at.line - 1 - reach, 0) : at.line + reach])


def _line_reader(tree: Tree) -> _Lines:
    @cache
    def lines(path: str) -> list[bytes]:
        with suppress(Unreadable):
            data = (tree.read(path) or b"").removeprefix(BOM_UTF8)
            return [line.strip()[:500] for line in data.split(b"\n")]
        return []

    return lines


def _lost_findings(base: StoredTree) -> list[Finding]:
    """Without one file of the base, nobody can tell which findings it had already."""
    cause = "git lacks these files of the merge base, so what is new cannot be told"
    return [
        unreadable(error)._replace(
            message=f"cannot read {path} at the merge base: {error.cause}",
            cause=cause,
        )
        for path, error in sorted(base.lost.items())
    ]
