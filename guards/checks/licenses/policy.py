"""The policy as a whole: a `deny.toml`, and the exceptions file that each workspace has."""

from collections.abc import Iterator
from functools import partial

from guards.cargo.workspace import Workspace
from guards.checks.guard import no_match
from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.deny import (
    LicenseException,
    LicenseRules,
    SourceRules,
    read_exceptions,
    refuse_mistyped_tables,
)
from guards.finding import Finding
from guards.repo import paths
from guards.repo.files import Reader

_EXCEPTION_FILES = ("deny.exceptions.toml", ".deny.exceptions.toml", ".cargo/deny.exceptions.toml")


class Policy:
    """`licenses` and `sources` are None where the table is absent or cannot be read."""

    def __init__(self, reader: Reader, section: LicensesEntry, workspaces: list[Workspace]) -> None:
        self.path = section.policy or ""
        self.licenses: LicenseRules | None = None
        self.sources: SourceRules | None = None
        # By path.
        self._exceptions: dict[str, list[LicenseException]] = {}
        self._listed = {p for p in reader.files.tree.files if p.endswith(_EXCEPTION_FILES[0])}
        self.config_findings = list(self._read(reader, section)) if self.path else []
        if self.licenses and self._listed:
            for path in {
                self._nearest_file(folder) for folder in ("", *(w.folder for w in workspaces))
            }:
                if path and (document := reader.toml(path)):
                    self._exceptions[path] = (
                        reader.attempt(partial(read_exceptions, document)) or []
                    )

    def _read(self, reader: Reader, section: LicensesEntry) -> Iterator[Finding]:
        document = reader.toml(self.path)
        if document is None:
            if self.path not in reader.errors:
                message = f"the policy {self.path} does not exist"
                yield no_match(section.location("policy"), self.path, message)
            return
        reader.attempt(lambda: refuse_mistyped_tables(document))
        if "licenses" in document.data:
            self.licenses = reader.attempt(lambda: LicenseRules(document))
        if "sources" in document.data:
            self.sources = reader.attempt(lambda: SourceRules(document))
        if not document.data.keys() & {"licenses", "sources"}:
            message = f"the policy {self.path} has neither [licenses] nor [sources]"
            yield no_match(section.location("policy"), self.path, message)

    def _nearest_file(self, folder: str) -> str:
        """cargo-deny looks from the manifest's folder upwards, wherever the policy lies."""
        folders = (folder, *paths.ancestors(folder))
        candidates = (paths.child(above, name) for above in folders for name in _EXCEPTION_FILES)
        return next((path for path in candidates if path in self._listed), "")

    def exceptions_for(self, folders: list[str]) -> list[list[LicenseException]]:
        """What an exceptions file adds in each of these workspaces; with none, what any adds."""
        if not (folders and self._exceptions):
            return [[each for path in sorted(self._exceptions) for each in self._exceptions[path]]]
        nearest = sorted(set(map(self._nearest_file, folders)))
        return [self._exceptions.get(path, []) for path in nearest]
