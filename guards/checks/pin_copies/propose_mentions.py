"""For `init`: which files repeat a value, and which name another one on purpose."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from guards.checks.proposal import pattern_for
from guards.policy.folders import is_history, is_own_code
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile

DOCS = ("**/*.md", "**/*.mdx", "**/*.adoc", "**/*.rst")
CI = (
    *(".github", ".gitlab-ci.yml", ".circleci", ".buildkite", ".forgejo", ".cirrus.yml"),
    *("azure-pipelines.yml", ".devcontainer", ".devcontainer.json"),
)
# What these say was true when it was written.
_HISTORY = (
    *("**/CHANGELOG*", "**/changelog*", "**/CHANGES*", "**/HISTORY*", "**/NEWS*", "**/RELEASES*"),
    *("**/release-notes*", "**/[Mm]igrat*", "**/MIGRAT*", "**/UPGRAD*", "**/audits", "**/blog"),
    "**/versioned_docs",
)
_IS_HISTORY = Patterns(_HISTORY)
_TEMPLATES = re.compile(r"(?i)(?:^|/)[\w-]*(?:templates?|scaffolds?)/")


class Found(NamedTuple):
    # The tables of `copies`.
    copies: list[dict[str, object]]
    # The files that they cover, and that name another value.
    differing: set[str]

    def join(self, other: "Found") -> "Found":
        return Found(self.copies + other.copies, self.differing | other.differing)


def texts_in(files: Files, places: Iterable[str]) -> list[TextFile]:
    read = map(files.text, Patterns(list(places)).select(files.checked))
    return [file for file in read if isinstance(file, TextFile) and not file.is_binary]


def is_current(path: str) -> bool:
    """Whether the file speaks of today: it is no history and no test input."""
    return is_own_code(_TEMPLATES.sub("/", path)) and not is_history(path)


def mentions(
    files: Files, places: Collection[str], pattern: str, value: str, left_out: Collection[str] = ()
) -> Found:
    """A kind of file counts whole if half of those that name any value name just this one."""
    search = re.compile(pattern, re.MULTILINE)
    named = {
        file.path: set(values)
        for file in texts_in(files, places)
        if (values := search.findall(file.text.replace("\r\n", "\n")))
    }
    wanted = {path for path in named if is_current(path) and path not in left_out}
    agreeing = {path for path in wanted if named[path] == {value}}
    undated = [path for path in named if not _IS_HISTORY.covers(path)]
    kinds = [
        place
        for place in places
        if (held := Patterns([place]).select(undated))
        and 2 * len(agreeing.intersection(held)) >= len(held)
    ]
    covered = Patterns(kinds).select(files.checked)
    history = [text for text in _HISTORY if Patterns([text]).select(covered)]
    unwanted = set(undated).intersection(covered) - wanted
    patterns = [
        *kinds,
        *map(pattern_for, sorted(agreeing.difference(covered))),
        *(f"!{text}" for text in (*history, *map(pattern_for, sorted(unwanted)))),
    ]
    copies: list[dict[str, object]] = [{"paths": patterns, "pattern": pattern}] if agreeing else []
    return Found(copies, wanted.intersection(covered) - agreeing)
