"""Reading the files that one guard searches, and recording those that it could not search."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial

from guards.checks.guard import Outcome, no_match, select
from guards.checks.search.keys import format_by_name, format_of, read_nodes, toml_nodes
from guards.checks.search.node import DottedKey, ValueNode
from guards.checks.text_files import searchable_files
from guards.config.config import Config
from guards.config.section import Section
from guards.errors import Parsed, Unreadable, attempt
from guards.finding import Finding, Undecided
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.patterns import Glob, Patterns
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile

# `${{ }}` is a GitHub expression, and valid YAML.
_TEMPLATE = r"(?<!\$)\{\{|\{%"


class Searcher:
    def __init__(self, files: Files, config: Config) -> None:
        self.files = files
        self.config = config
        self.reader = Reader(files)
        self.findings: list[Finding] = []
        self.undecided: set[Undecided] = set()
        # The files that were asked for and could not be searched.
        self.missed: list[str] = []

    @cached_property
    def folders(self) -> list[str]:
        """The folders with a checked file below them. As in git, an empty folder does not count."""
        parents = {paths.parent(path) for path in self.files.checked}
        return sorted(parents.union(*map(paths.ancestors, parents)) - {""})

    def outcome(self, counts: dict[str, int]) -> Outcome:
        if self.undecided:
            counts = counts | {"undecided": len(self.undecided)}
        return Outcome(self.findings, counts, self.reader.errors.values(), self.undecided)

    def no_match(self, section: Section, key: str, message: str) -> None:
        """Report that the value of a config key matches nothing."""
        written = section.values[key]
        subject = getattr(written, "text", written)
        self.findings.append(no_match(section.location(key), subject, f"`{subject}` {message}"))

    def take(self, result: Parsed | Unreadable) -> Parsed | None:
        """Return the result or, if it is an error, record it for the outcome and return None."""
        if isinstance(result, Unreadable):
            self.missed.append(result.path)
        return self.reader.take(result)

    def select(self, section: Section) -> list[str]:
        """Return the files that the section's `paths` covers, and report its unmatched patterns."""
        selected, idle = select(section, "paths", self.files.checked)
        self.findings += idle
        self.note_left_out(section.values["paths"])
        return selected

    def note_left_out(self, patterns: Patterns) -> None:
        """Mark as undecided the matching files that are outside the sparse checkout."""
        for path in patterns.select(self.files.tree.left_out):
            if not self.files.exclude.covers(path):
                self._mark_undecided(path, "the sparse checkout lacks it")

    def texts(self, selected: Iterable[str]) -> Iterator[TextFile]:
        for path in selected:
            if file := next(searchable_files(self.reader, self.config, [path]), None):
                yield file
            else:
                self._note_if_unread(path)

    def keyed(
        self, selected: Sequence[str], patterns: Sequence[str], *keys: DottedKey
    ) -> Iterator[tuple[TextFile, list[list[ValueNode]]]]:
        """Yield each file with the values of each key in it.

        A file with an unknown suffix is read only if a pattern names it, and not just its folder.
        """
        named = _matched_by_name(patterns, selected)
        for path in selected:
            if path not in named and not format_by_name(path):
                continue
            file = self.reader.text(path)
            if file is None:
                self._note_if_unread(path)
                continue
            # A folder may hold YAML of any kind, which is slow to parse and often a template.
            is_stray_yaml = path not in named and format_of(file) == "yaml"
            if is_stray_yaml and not keys[0].may_be_in(file.text) and not file.nul_byte():
                continue
            nodes = attempt(partial(self._nodes, file, keys))
            if not isinstance(nodes, Unreadable):
                yield file, nodes
            elif is_stray_yaml and re.search(_TEMPLATE, file.text) and not file.conflict():
                self._mark_undecided(path, "it is a template, so a key can't be found in it")
            else:
                self.take(nodes)

    def _nodes(self, file: TextFile, keys: Sequence[DottedKey]) -> list[list[ValueNode]]:
        kind = format_of(file)
        # A manifest is parsed once for all guards.
        document = self.files.toml(file.path) if kind == "toml" else None
        if isinstance(document, TomlFile):
            return [toml_nodes(document, key) for key in keys]
        return [read_nodes(file, kind, key) for key in keys]

    def _note_if_unread(self, path: str) -> None:
        tree = self.files.tree
        if path in self.reader.errors:
            self.missed.append(path)
        elif tree.is_link(path) and self.files.uncached_text(path) is None:
            reason = "it is a symlink that leads to no file in the repository"
            self.undecided.add(Undecided(path, 1, reason))

    def _mark_undecided(self, path: str, reason: str) -> None:
        self.undecided.add(Undecided(path, 1, reason))
        self.missed.append(path)


def _matched_by_name(patterns: Sequence[str], selected: Sequence[str]) -> Collection[str]:
    """Return the files that a pattern matches by their name, and not just by their folder."""
    globs = [Glob(text) for text in patterns if paths.base_name(text).strip("*")]
    return {path for glob in globs for path in selected if glob.names(path)}
