"""The advisories that a repository tells cargo-deny or cargo-audit to ignore, or to deny."""

from functools import cache

from guards.checks.advisories import AdvisoriesEntry
from guards.checks.guard import no_match
from guards.finding import Finding
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.toml import TomlFile

# For each of the two programs, the names that it looks for.
_NAMES = (("deny.toml", ".deny.toml", ".cargo/deny.toml"), (".cargo/audit.toml",))


class IgnoreLists:
    def __init__(self, files: Files, section: AdvisoriesEntry) -> None:
        self.reader = Reader(files)
        self._section = section
        self._present = {
            path for path in files.tree.files if path.endswith(("deny.toml", "audit.toml"))
        }
        self._ids_in = cache(self._read)
        self._nearest = cache(self._find_nearest)

    def of(self, folder: str) -> set[str]:
        listed = self._section.ignore_lists
        if listed is None:
            listed = [path for names in _NAMES for path in self._nearest(folder, names)]
        return {id_ for path in listed for id_ in self._ids_in(path)}

    def denies(self, folder: str, kind: str) -> bool:
        """Whether cargo-audit would fail there on a warning of this kind."""
        for document in filter(None, map(self.reader.toml, self._nearest(folder, _NAMES[1]))):
            table = document.data.get("output")
            denied = table.get("deny") if isinstance(table, dict) else None
            return isinstance(denied, list) and (kind in denied or "warnings" in denied)
        return False

    def _find_nearest(self, folder: str, names: tuple[str, ...]) -> list[str]:
        nearby = (
            paths.child(f, name) for f in (folder, *paths.ancestors(folder)) for name in names
        )
        return [path for path in nearby if path in self._present][:1]

    def absent(self) -> list[Finding]:
        return [
            no_match(self._section.location("ignore-lists", n), path, f"there is no file `{path}`")
            for n, path in enumerate(self._section.ignore_lists or ())
            if self.reader.files.text(path) is None
        ]

    def _read(self, path: str) -> list[str]:
        document = self.reader.toml(path)
        return (self.reader.attempt(lambda: _ids(document)) if document else None) or []


def _ids(document: TomlFile) -> list[str]:
    table = document.data.get("advisories", {})
    entries = table.get("ignore", []) if isinstance(table, dict) else None
    if not isinstance(entries, list):
        raise document.unreadable(("advisories", "ignore"), "`advisories.ignore` must be a list")
    # An entry with no id names a yanked crate.
    ids = (entry.get("id") if isinstance(entry, dict) else entry for entry in entries)
    return [id_ for id_ in ids if isinstance(id_, str)]
