"""`[[text-rules]]`: a license header that nearly all source files share."""

import re
from collections import Counter
from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial, allow, pattern_for
from guards.checks.text_rules.header import COMMENTS, LICENSE_WORDS
from guards.policy.folders import is_own_code
from guards.repo import paths
from guards.repo.text import TextFile

_FIRST_LINES = 20
_FEWEST_FILES = 5
_NEARLY_ALL = 0.9
# Not `//!` or `///`, which are documentation.
_COMMENT_LINE = (
    r"\s*+(?://(?![/!])|/\*(?![*!])|\*(?!/)|#(?![!\[])|;++|--|<!--|\s)\s*+(.*?)\s*+(?:\*/|-->)?$"
)
_LICENSE_FILE = r"(?i)/(?:licen[sc]e|copying)[^/]*$"
_YEARS = r"\b\d{4}\b(?:[-, ]+\d{4}\b)*"


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    sources = (p for p in files.checked if "." in p and p.rpartition(".")[2] in COMMENTS)
    read = map(files.searched_text, sources)
    tops = {file.path: _top_comments(file) for file in read if isinstance(file, TextFile)}
    rust = [top for p, top in tops.items() if p.endswith(".rs") and is_own_code(paths.parent(p))]
    lines = _shared_lines(rust)
    require = [pattern for pattern, line in lines.items() if re.search(LICENSE_WORDS, line)][:2]
    if len(rust) < _FEWEST_FILES or not require:
        return
    has_it = {path: top.keys() >= {*require} for path, top in tops.items()}
    by_suffix: dict[str, list[bool]] = {}
    for path in filter(lambda path: is_own_code(paths.parent(path)), tops):
        by_suffix.setdefault(path.rpartition(".")[2], []).append(has_it[path])
    suffixes = sorted(s for s, each in by_suffix.items() if sum(each) >= _NEARLY_ALL * len(each))
    chosen = {path: has for path, has in has_it.items() if path.rpartition(".")[2] in suffixes}
    skipped = [f"!{pattern_for(folder)}" for folder in _foreign_folders(chosen, files.checked)]
    entry = {
        "name": "header",
        "paths": [*(f"**/*.{suffix}" for suffix in suffixes), *skipped],
        "first-lines": _FIRST_LINES,
        "require": require,
        "header": "\n".join(lines.values()),
    }
    if "rs" in suffixes:
        comment = "Nearly all of these files have this header. `guards --fix` adds it to new ones."
        proposal = Proposal("text-rules", comment, [entry])
        found = (f for f in trial.findings(proposal) if f.guard == "text-rules")
        lacking = {at.path for finding in found for at in finding.locations}
        reason = "These lacked the header when this file was written. They may be someone else's."
        yield proposal._replace(allows=allow("text-rules/required", "header", lacking, reason))


def _shared_lines(tops: list[dict[str, str]]) -> dict[str, str]:
    """The lines that nearly all have, in the order and with the years that most have."""
    counted = Counter(pattern for top in tops for pattern in top)
    shared = {pattern for pattern, n in counted.items() if n >= _NEARLY_ALL * len(tops)}
    whole = (top for top in tops if top.keys() >= shared)
    spellings = Counter(tuple(pair for pair in top.items() if pair[0] in shared) for top in whole)
    return dict(max(spellings, key=spellings.__getitem__, default=()))


def _foreign_folders(has_header: dict[str, bool], every: list[str]) -> list[str]:
    """Where the header is absent on purpose: a first `--fix` must not claim others' code."""
    licensed = {paths.parent(path) for path in every if re.search(_LICENSE_FILE, path)}
    below: dict[str, list[bool]] = {}
    for path, has in has_header.items():
        for folder in paths.ancestors(path):
            below.setdefault(folder, []).append(has)
    foreign = {
        folder
        for folder, has in below.items()
        if (not all(has) and not is_own_code(folder))
        or (folder in licensed and 2 * sum(has) < len(has))
        or (len(has) >= _FEWEST_FILES and not any(has))
    }
    return sorted(folder for folder in foreign if foreign.isdisjoint(paths.ancestors(folder)))


def _top_comments(file: TextFile) -> dict[str, str]:
    """The words of each comment line at the top, by a pattern that fits them in any year."""
    found = {}
    for line in file.text[:4000].splitlines()[:_FIRST_LINES]:
        if (comment := re.match(_COMMENT_LINE, line[:300])) and re.search(r"\w", comment[1]):
            parts = re.split(_YEARS, comment[1])
            literal = (re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", part) for part in parts)
            found[r"\d{4}(?:[-, ]+\d{4})*".join(literal)] = comment[1]
    return found
