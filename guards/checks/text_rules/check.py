"""Searching each rule's files, for one finding a rule and code."""

import re
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match
from guards.checks.search.excerpt import Excerpt, whole
from guards.checks.search.pattern import Pattern
from guards.checks.search.searcher import Searcher
from guards.checks.text_files import BEHIND_LINK, fix_advice, repeats_through_links
from guards.checks.text_rules import TextRule
from guards.checks.text_rules.header import header_edit, header_lines
from guards.config.config import Config
from guards.finding import Edit, Finding, Location
from guards.repo.files import Files
from guards.repo.text import TextFile
from guards.words import count

REQUIRED = "text-rules/required"
FORBIDDEN = "text-rules/forbidden"
_LONGEST_FOUND = 200
# As sqlx, refinery and Flyway name them.
_MIGRATION = r"(?i)(?:^|/)(?:migrations?/(?:.*/)?[^/]*|[VUR][\d._]*__[^/]*|\d+_[^/]*)\.sql\Z"
# In one file. A pattern such as `x*` matches at every character.
_MOST_MATCHES = 10_000


def check(model: Model, config: Config) -> Outcome:
    searcher = Searcher(model.files, config)
    rules = config.entries(TextRule)
    searched: set[str] = set()
    for rule in rules:
        selected = searcher.select(rule)
        seen, lacking, forbidden = set(), {}, {}
        for file in searcher.texts(selected):
            seen.add(file.path)
            text = _searched(file, rule)
            if missing := _missing(text, rule):
                lacking[file] = missing
            if places := _forbidden(text, rule):
                forbidden[file] = places
        if selected and not seen and searcher.reader.errors.keys().isdisjoint(selected):
            message = "`paths` leaves no text file to search"
            searcher.findings.append(no_match(rule.location("paths"), rule.name, message))
        searched |= seen

        repeats = repeats_through_links(model.files, [*lacking, *forbidden])
        if lacking := {file: each for file, each in lacking.items() if file.path not in repeats}:
            searcher.findings.append(_required_finding(rule, lacking, searcher))
        if places := [at for each in forbidden.values() for at in each if at.path not in repeats]:
            advice = rule.help or "remove it, or excuse the file with [[allow]]"
            message = f"the rule {rule.name} forbids this text{_window(rule)}"
            searcher.findings.append(Finding(FORBIDDEN, rule.name, message, advice, tuple(places)))
    return searcher.outcome({"rules": len(rules), "files": len(searched)})


def _searched(file: TextFile, rule: TextRule) -> Excerpt:
    text, end = whole(file), 0
    for _ in range(rule.first_lines or 0):
        if not (end := text.text.find("\n", end) + 1):
            break
    return text._replace(text=text.text[:end]) if end else text


def _missing(text: Excerpt, rule: TextRule) -> list[str]:
    if rule.require or not rule.header:
        return [each.text for each in rule.require if not each.search(text.text, text.file.path)]
    return [line.strip() for line in header_lines(rule.header) if line.strip() not in text.text]


def _forbidden(text: Excerpt, rule: TextRule) -> list[Location]:
    """The first match of each pattern on each line."""
    places: dict[tuple[int, str], Location] = {}
    for pattern in rule.forbid:
        for offset, found in _matches(text, pattern):
            at = text.file.location(offset, found.strip()[:_LONGEST_FOUND])
            places.setdefault((at.line, pattern.text), at)
    return list(places.values())


def _matches(text: Excerpt, pattern: Pattern) -> Iterator[tuple[int, str]]:
    file = text.file
    for match in pattern.matches(text.text, file.path, _MOST_MATCHES):
        # `^` matches after the last line end too, where there is no line.
        if match.start() < len(text.text) or not text.text.endswith("\n"):
            indent = len(match[0]) - len(match[0].lstrip()) if match[0].strip() else 0
            yield text.in_file(match.start() + indent), match[0]
    # Line ends read as LF, but a rule may be about the carriage returns themselves.
    if r"\r" in pattern.text or "\r" in pattern.text:
        as_saved = file.text[: text.in_file(len(text.text))]
        matches = pattern.matches(as_saved, file.path, _MOST_MATCHES)
        yield from ((match.start(), match[0]) for match in matches if "\r" in match[0])


def _required_finding(
    rule: TextRule, lacking: dict[TextFile, list[str]], searcher: Searcher
) -> Finding:
    places, outcomes = [], []
    tested = _with_expected_errors(searcher.files) if rule.header else set()
    for file, missing in lacking.items():
        outcome = _fix(file, rule, rule.header, searcher.files, tested) if rule.header else ""
        edits = [outcome] if isinstance(outcome, Edit) else []
        places.append(file.location(0, f"no {', no '.join(f'`{m}`' for m in missing)}", edits))
        if outcome and not searcher.config.is_allowed(REQUIRED, rule.name, file.path):
            outcomes.append(outcome)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, str)]
    fixable = len(outcomes) - len(refusals)
    fixing = fix_advice(fixable, refusals, "adds the header to", "file")
    advice = "; ".join(
        filter(None, [(rule.help or "").rstrip(".") if fixing else rule.help, fixing])
    )
    message = f"the rule {rule.name} requires text that is not there{_window(rule)}"
    return Finding(REQUIRED, rule.name, message, advice or "add it", tuple(places), fixable > 0)


def _with_expected_errors(files: Files) -> set[str]:
    """Each path, less its suffix, that has a NAME.stderr or a NAME.REVISION.stderr."""
    stems = (path.removesuffix(".stderr") for path in files.tree.files if path.endswith(".stderr"))
    return {stem[: dot.start()] for stem in stems for dot in re.finditer(r"\.(?!.*/)|\Z", stem)}


def _fix(file: TextFile, rule: TextRule, header: str, files: Files, tested: set[str]) -> Edit | str:
    if files.tree.is_link(file.path):
        return BEHIND_LINK
    if re.search(_MIGRATION, file.path):
        return "it is a migration, and a database may hold the checksum of its bytes"
    if file.path.rpartition(".")[0] in tested:
        return "a header would move the lines that a .stderr file expects"
    edit = header_edit(file, header)
    if isinstance(edit, str):
        return edit
    old, new = (_searched(each, rule) for each in (file, TextFile(file.path, file.edited([edit]))))
    is_better = set(_missing(new, rule)) < set(_missing(old, rule))
    if not is_better or len(_forbidden(new, rule)) > len(_forbidden(old, rule)):
        return "the rule's `header` would not satisfy the rule"
    return edit


def _window(rule: TextRule) -> str:
    return f", in the first {count(rule.first_lines, 'line')}" if rule.first_lines else ""
