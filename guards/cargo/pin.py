"""What a manifest says about where a dependency comes from."""

import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from guards.cargo.semver import Requirement, Version, parse_requirement, parse_version
from guards.cargo.source import CRATES_IO, GIT_REFERENCES, Source, git_source, registry_source
from guards.repo import paths

# The keys of a dependency that make up its pin.
PIN_KEYS = ("version", "git", *GIT_REFERENCES, "path", "registry", "registry-index")
# Matches a requirement that accepts the version that it names and has no wildcard.
_STATED = r"(?:[\^~=]|>=)? *([0-9]+(?:\.[0-9]+)*(?:[-+].*)?)"
_TAGGED = r"[0-9]+\.[0-9]+\.[0-9].*"


class Pin(NamedTuple):
    form: Literal["registry", "git", "path"]
    # For a git or path dependency, this is the extra `version` that the package must match.
    requirement: Requirement | None = None
    # None for a path, and for a registry that is named in cargo's config.
    source: Source | None = None
    # The git URL or registry index, as it is written.
    url: str = ""
    registry: str = ""
    # The folder of a path dependency, relative to the repository root.
    folder: str = ""

    def __str__(self) -> str:
        if self.form == "path":
            return f"path {paths.shown(self.folder)}"
        if self.form == "git" and self.source:
            _, _, kind, reference = self.source
            return f"git {self.url} {kind} {reference}".rstrip()
        registry = self.registry or self.url
        return f"{self.requirement}" + (f" from {registry}" if registry else "")

    def accepts(self, version: Version) -> bool:
        return self.requirement is None or self.requirement.matches(version)

    def has_source_of(self, other: "Pin") -> bool:
        if self.form != other.form:
            return False
        if self.form == "path":
            return self.folder == other.folder
        return self.source == other.source and (
            bool(self.source) or self.registry == other.registry
        )

    def agrees_with(self, other: "Pin") -> bool:
        """Whether the two mean the same, however they are spelled."""
        if not self.has_source_of(other):
            return False
        if self.form == "registry" and self.requirement and other.requirement:
            return self.requirement.means_the_same_as(other.requirement)
        return True

    @property
    def spelled_version(self) -> str | None:
        """The version that is written in the pin: 0.3.1 for `^0.3.1` or for the tag `v0.3.1`."""
        if self.form == "registry" and self.requirement:
            first = self.requirement.text.partition(",")[0].strip()
            stated = re.fullmatch(_STATED, first)
            return stated[1] if stated else None
        if self.source and self.source.reference_kind == "tag":
            # Match from the first three numbers to the end, so that v1.2.3.4 does not give 2.3.4.
            tagged = re.search(_TAGGED, self.source.reference[:200])
            with suppress(ValueError):
                return parse_version(tagged[0]).text if tagged else None
        return None


def read_pin(table: dict[str, Any], folder: str) -> Pin:
    """The pin of a dependency table written in `folder`. Raises ValueError as cargo would."""
    for key, value in table.items():
        if not isinstance(value, str) and key in PIN_KEYS:
            raise ValueError(f"`{key}` must be a string")
    requirement = parse_requirement(table["version"]) if "version" in table else None
    references = [(kind, table[kind]) for kind in GIT_REFERENCES if kind in table]
    if "git" in table:
        if "path" in table:
            raise ValueError("it has both `git` and `path`")
        if len(references) > 1:
            raise ValueError("it has more than one of `tag`, `branch` and `rev`")
        source = git_source(table["git"], *(references[0] if references else ()))
        return Pin("git", requirement, source, table["git"])
    if references:
        raise ValueError(f"it has `{references[0][0]}` but no `git`")
    if "path" in table:
        return Pin("path", requirement, folder=paths.resolve(folder, table["path"]))
    if requirement is None:
        raise ValueError("it has no `version`, `git`, `path` or `workspace`")
    if index := table.get("registry-index"):
        return Pin("registry", requirement, registry_source(index), index)
    if table.get("registry", "crates-io") != "crates-io":
        return Pin("registry", requirement, registry=table["registry"])
    return Pin("registry", requirement, CRATES_IO)
