"""The advisories that a repository tells cargo-deny or cargo-audit to ignore, or to deny."""

from functools import cache
from typing import Any, NamedTuple

from guards.checks.advisories import AdvisoriesEntry
from guards.checks.guard import no_match
from guards.finding import Finding
from guards.releases.advisories import SEVERITIES, Advisory
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.toml import TomlFile

_CARGO_DENY_FILES = ("deny.toml", ".deny.toml", ".cargo/deny.toml")
_CARGO_AUDIT_FILES = (".cargo/audit.toml",)


class _IgnoreList(NamedTuple):
    """The advisories that one deny.toml or audit.toml ignores."""

    ids: frozenset[str]
    # The lowest severity to report, and the targets to report for. Empty means all.
    threshold: str
    os: frozenset[str]
    arch: frozenset[str]

    def covers(self, advisory: Advisory) -> bool:
        limits = (self.os, advisory.os), (self.arch, advisory.arch)
        return (
            advisory.id in self.ids
            or any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in limits)
            or bool(self.threshold and advisory.is_less_severe_than(self.threshold))
        )


class IgnoreLists:
    def __init__(self, files: Files, section: AdvisoriesEntry) -> None:
        self.reader = Reader(files)
        self._section = section
        self._present = {
            path for path in files.tree.files if path.endswith(("deny.toml", "audit.toml"))
        }
        self._ignored_in = cache(self._read)
        self._nearest = cache(self._find_nearest)

    def for_folder(self, folder: str) -> list[_IgnoreList]:
        listed = self._section.ignore_lists
        if listed is None:
            listed = [
                *self._nearest(folder, _CARGO_DENY_FILES),
                *self._nearest(folder, _CARGO_AUDIT_FILES),
            ]
        return list(filter(None, map(self._ignored_in, listed)))

    def denies(self, folder: str, kind: str) -> bool:
        """Whether the config or the nearest audit.toml makes this kind of warning an error."""
        if kind in self._section.deny:
            return True
        for document in filter(
            None, map(self.reader.toml, self._nearest(folder, _CARGO_AUDIT_FILES))
        ):
            table = document.data.get("output")
            denied = table.get("deny") if isinstance(table, dict) else None
            return isinstance(denied, list) and (kind in denied or "warnings" in denied)
        return False

    def _find_nearest(self, folder: str, names: tuple[str, ...]) -> list[str]:
        nearby = (
            paths.child(f, name) for f in (folder, *paths.ancestors(folder)) for name in names
        )
        return [path for path in nearby if path in self._present][:1]

    def missing_file_findings(self) -> list[Finding]:
        return [
            no_match(self._section.location("ignore-lists", n), path, f"there is no file `{path}`")
            for n, path in enumerate(self._section.ignore_lists or ())
            if self.reader.files.text(path) is None
        ]

    def _read(self, path: str) -> _IgnoreList | None:
        document = self.reader.toml(path)
        return self.reader.attempt(lambda: _parse_ignore_list(document)) if document else None


def _parse_ignore_list(document: TomlFile) -> _IgnoreList:
    def value(table: str, key: str, default: object) -> Any:
        values = document.data.get(table, {})
        return values.get(key, default) if isinstance(values, dict) else None

    def systems(key: str) -> frozenset[str]:
        given = value("target", key, [])
        names = given if isinstance(given, list) else [given]
        if not all(isinstance(name, str) for name in names):
            cause = f"`target.{key}` must be a name or a list of names"
            raise document.unreadable(("target", key), cause)
        return frozenset(names)

    entries = value("advisories", "ignore", [])
    if not isinstance(entries, list):
        raise document.unreadable(("advisories", "ignore"), "`advisories.ignore` must be a list")
    threshold = str(value("advisories", "severity_threshold", "")).lower()
    if threshold not in ("", *SEVERITIES):
        cause = f"`severity_threshold` must be one of {', '.join(SEVERITIES)}"
        raise document.unreadable(("advisories", "severity_threshold"), cause)
    # An entry with no id names a yanked crate.
    named = (entry.get("id") if isinstance(entry, dict) else entry for entry in entries)
    ids = frozenset(id_ for id_ in named if isinstance(id_, str))
    return _IgnoreList(ids, threshold, systems("os"), systems("arch"))
