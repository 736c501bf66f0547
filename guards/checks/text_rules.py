"""`text-rules`: files hold the text that they must, and none that they must not."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from guards.cargo.model import Model
from guards.checks.guard import Guard, Outcome, no_match
from guards.checks.proposal import Proposal, Trial, allow, pattern_for
from guards.checks.search.excerpt import Excerpt, file_excerpt
from guards.checks.search.pattern import Pattern, PatternShape
from guards.checks.search.searcher import Searcher
from guards.checks.text_files import BEHIND_LINK, duplicate_symlinks, fix_advice
from guards.config.config import Config
from guards.config.section import Key, NamedEntries, Section, Table, optional, required
from guards.config.shape import ListOf, PatternList, Text, WholeNumber
from guards.finding import Code, Edit, Finding, Location
from guards.policy.folders import is_own_code
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.text import TextFile
from guards.words import count

_LICENSE_WORDS = r"(?i)SPDX-|copyright|©|\blicen[sc]e"
_LICENSE_NOTICE = (
    r"(?i)SPDX-(?:License|File)|^\W*copyright\b|©|\(c\) *\d{4}|licen[sc]ed under|public domain"
    r"|subject to the terms|is free software|permission is hereby"
    # With a colon and no comment mark, the word may be a field of a struct.
    r"|^\W*(?:\S+ )?licen[sc]e(?:\W*$|:(?!.*[,;]$))|^\s*[^\w\s]+\s*licen[sc]e:"
)
_NOTICE_LINES = 30
# A template's first tag may have to stay first, or may swallow the line break before it.
_LEADING_ACTION = r"\s*+(?:\{[%#]|\{\{[-~]|<%[-_])"
_DECLARED_ENCODING = r"(?i)(?:coding|charset)[:= ]\s*+[\"']?+(?!utf-?(?:8|16))\w"

REQUIRED = "text-rules/required"
FORBIDDEN = "text-rules/forbidden"
_MAX_FOUND_LENGTH = 200
# SQL migrations, as sqlx, refinery and Flyway name them.
_MIGRATION = r"(?i)(?:^|/)(?:migrations?/(?:.*/)?[^/]*|[VUR][\d._]*__[^/]*|\d+_[^/]*)\.sql\Z"
# The limit is per file. A pattern such as `x*` matches at every character.
_MAX_MATCHES = 10_000

_PROPOSED_FIRST_LINES = 20
_MIN_FILES = 5
_NEARLY_ALL = 0.9
# This leaves out `//!` and `///`, which are documentation.
_COMMENT_LINE = (
    r"\s*+(?://(?![/!])|/\*(?![*!])|\*(?!/)|#(?![!\[])|;++|--|<!--|\s)\s*+(.*?)\s*+(?:\*/|-->)?$"
)
_LICENSE_FILE = r"(?i)/(?:licen[sc]e|copying)[^/]*$"
_YEARS = r"\b\d{4}\b(?:[-, ]+\d{4}\b)*"


class TextRule(Section):
    table = "text-rules"

    name = required(Text(), "what findings call the rule")
    paths = Key(PatternList(), "the files that the rule is for", ["**"])
    require = Key(ListOf(PatternShape()), "regular expressions that each file must match", [])
    forbid = Key(ListOf(PatternShape()), "regular expressions that no file may match", [])
    first_lines = optional(WholeNumber(1), "only so many lines of each file are searched")
    header = optional(
        Text(),
        "text without comment marks, which `--fix` adds as a comment; "
        "with no `require`, each of its lines is required",
    )
    help = optional(Text(), "what a finding advises")

    def validate(self) -> None:
        if not (self.require or self.forbid or self.header):
            raise self.invalid("a rule needs `require`, `forbid` or `header`")
        if self.header and self.header.lstrip().startswith(("//", "/*", "# ", "<!--")):
            cause = "write `header` without comment marks: each file gets its own kind"
            raise self.invalid(cause, "header")


GUARD = Guard(
    "text-rules",
    "Files hold the text that they must, such as a license header, and none that is forbidden.",
    NamedEntries(Table(TextRule)),
    (
        Code(
            "text-rules/required",
            "A file lacks text that a rule requires.",
            "A new script has no `SPDX-License-Identifier` in its first lines.",
            "Add the text. If the rule has a `header`, `guards --fix` adds that.",
        ),
        Code(
            "text-rules/forbidden",
            "A file has text that a rule forbids.",
            "A `dbg!` is left in a library.",
            "Remove the text, or excuse the file with [[allow]].",
        ),
    ),
    has_edits=True,
)


class _CommentSyntax(NamedTuple):
    before_each_line: str
    opener: str = ""
    closer: str = ""
    # Text that would end the comment early.
    unsafe: str = "\0"
    # A pattern for the lines that must stay at the top of the file, above a header.
    stays_first: str = ""


# These stay first: a Python or Ruby coding line, a cloud-init or zsh marker, Dockerfile directives.
_HASH = _CommentSyntax(
    "#",
    stays_first=r"(?:#.*+\n)??#.*coding[:=].*+\n|#(?:cloud-config|compdef|autoload).*+\n"
    r"|(?:# *(?i:syntax|escape|check) *=.*+\n)++",
)
_FRONT_MATTER = r"(---++|\+\+\+).*+\n(?:.*+\n)*?\1[ \t]*+\n"
# A cargo script's front matter may follow blank lines. So may a shader's version.
_SLASHES = _CommentSyntax("//", stays_first=rf"\s*+(?:{_FRONT_MATTER}|#[ \t]*+version\b.*+\n)")
_MARKUP = _CommentSyntax(
    " ", "<!--", "-->", "--", rf"<(?:\?xml|(?i:!doctype))[^>\[]*+>(?:[ \t]*+\n)?|{_FRONT_MATTER}"
)
_SUFFIXES = {
    _SLASHES: "rs c h cc cpp cxx hh hpp hxx cu cuh hip ptx metal wgsl glsl hlsl go java kt cs "
    "swift js mjs cjs jsx ts tsx scss proto wit ron zig td mlir",
    _HASH: "py pyi sh bash zsh fish ps1 rb pl nix toml yml yaml cmake mk just bzl bazel tf "
    "dockerfile",
    _CommentSyntax(";"): "ll",
    _CommentSyntax(";;"): "wat wast",
    _CommentSyntax("--"): "sql lua hs",
    _CommentSyntax(" *", "/*", " */", "*/", r"@charset .*+\n"): "css ld",
    _MARKUP: "html htm md xml svg vue svelte",
}
_SYNTAX_BY_SUFFIX = {
    suffix: comment for comment, each in _SUFFIXES.items() for suffix in each.split()
}
_HASH_NAME = r"(?:docker|container|just|make)file(?:\.(?!json$).*)?|cmakelists\.txt"
_HASH_SHEBANG = r"#!.*\b(?:(?:ba|da|z|fi)?sh|python[\d.]*|perl|ruby)\b"
# In Rust, `#![` opens an attribute.
_SHEBANG = r"#!(?!\s*\[).*+\n"


def check(model: Model, config: Config) -> Outcome:
    searcher = Searcher(model.files, config)
    rules = config.entries(TextRule)
    searched: set[str] = set()
    for rule in rules:
        selected = searcher.select(rule)
        seen, lacking, forbidden = set(), {}, {}
        for file in searcher.texts(selected):
            seen.add(file.path)
            text = _searched_part(file, rule)
            if missing := _missing(text, rule):
                lacking[file] = missing
            if places := _forbidden(text, rule):
                forbidden[file] = places
        if selected and not seen and searcher.reader.errors.keys().isdisjoint(selected):
            message = "`paths` leaves no text file to search"
            searcher.findings.append(no_match(rule.location("paths"), rule.name, message))
        searched |= seen

        repeats = duplicate_symlinks(model.files, [*lacking, *forbidden])
        if lacking := {file: each for file, each in lacking.items() if file.path not in repeats}:
            searcher.findings.append(_required_finding(rule, lacking, searcher))
        if places := [at for each in forbidden.values() for at in each if at.path not in repeats]:
            advice = rule.help or "remove it, or excuse the file with [[allow]]"
            message = f"the rule {rule.name} forbids this text{_first_lines_phrase(rule)}"
            searcher.findings.append(Finding(FORBIDDEN, rule.name, message, advice, tuple(places)))
    return searcher.outcome({"rules": len(rules), "files": len(searched)})


def _searched_part(file: TextFile, rule: TextRule) -> Excerpt:
    text, end = file_excerpt(file), 0
    for _ in range(rule.first_lines or 0):
        if not (end := text.text.find("\n", end) + 1):
            break
    return text._replace(text=text.text[:end]) if end else text


def _missing(text: Excerpt, rule: TextRule) -> list[str]:
    if rule.require or not rule.header:
        return [each.text for each in rule.require if not each.search(text.text, text.file.path)]
    return [line.strip() for line in _header_lines(rule.header) if line.strip() not in text.text]


def _forbidden(text: Excerpt, rule: TextRule) -> list[Location]:
    """Return the first match of each forbidden pattern on each line."""
    places: dict[tuple[int, str], Location] = {}
    for pattern in rule.forbid:
        for offset, found in _matches(text, pattern):
            at = text.file.location(offset, found.strip()[:_MAX_FOUND_LENGTH])
            places.setdefault((at.line, pattern.text), at)
    return list(places.values())


def _matches(text: Excerpt, pattern: Pattern) -> Iterator[tuple[int, str]]:
    file = text.file
    for match in pattern.matches(text.text, file.path, _MAX_MATCHES):
        # `^` matches after the last line end too, where there is no line.
        if match.start() < len(text.text) or not text.text.endswith("\n"):
            indent = len(match[0]) - len(match[0].lstrip()) if match[0].strip() else 0
            yield text.in_file(match.start() + indent), match[0]
    # Line ends read as LF, but a rule may be about the carriage returns themselves.
    if r"\r" in pattern.text or "\r" in pattern.text:
        as_saved = file.text[: text.in_file(len(text.text))]
        matches = pattern.matches(as_saved, file.path, _MAX_MATCHES)
        yield from ((match.start(), match[0]) for match in matches if "\r" in match[0])


def _required_finding(
    rule: TextRule, lacking: dict[TextFile, list[str]], searcher: Searcher
) -> Finding:
    places, outcomes = [], []
    stderr_stems = _stems_with_stderr(searcher.files) if rule.header else set()
    for file, missing in lacking.items():
        outcome = (
            _checked_header_edit(file, rule, rule.header, searcher.files, stderr_stems)
            if rule.header
            else ""
        )
        edits = [outcome] if isinstance(outcome, Edit) else []
        places.append(file.location(0, f"no {', no '.join(f'`{m}`' for m in missing)}", edits))
        if outcome and not searcher.config.is_allowed(REQUIRED, rule.name, file.path):
            outcomes.append(outcome)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, str)]
    fixable = len(outcomes) - len(refusals)
    fixing = fix_advice(fixable, refusals, "adds the header to", "file")
    own_help = (rule.help or "").rstrip(".") if fixing else rule.help
    advice = "; ".join(filter(None, [own_help, fixing]))
    message = f"the rule {rule.name} requires text that is not there{_first_lines_phrase(rule)}"
    return Finding(REQUIRED, rule.name, message, advice or "add it", tuple(places), fixable > 0)


def _stems_with_stderr(files: Files) -> set[str]:
    """Return each path NAME for which there is a NAME.stderr or a NAME.REVISION.stderr."""
    stems = (path.removesuffix(".stderr") for path in files.tree.files if path.endswith(".stderr"))
    return {stem[: dot.start()] for stem in stems for dot in re.finditer(r"\.(?!.*/)|\Z", stem)}


def _checked_header_edit(
    file: TextFile, rule: TextRule, header: str, files: Files, stderr_stems: set[str]
) -> Edit | str:
    """Like `_header_edit`, but also refuse files that must not change and useless edits."""
    if files.tree.is_link(file.path):
        return BEHIND_LINK
    if re.search(_MIGRATION, file.path):
        return "it is a migration, and a database may hold the checksum of its bytes"
    if file.path.rpartition(".")[0] in stderr_stems:
        return "a header would move the lines that a .stderr file expects"
    edit = _header_edit(file, header)
    if isinstance(edit, str):
        return edit
    old = _searched_part(file, rule)
    new = _searched_part(TextFile(file.path, file.edited([edit])), rule)
    is_better = set(_missing(new, rule)) < set(_missing(old, rule))
    if not is_better or len(_forbidden(new, rule)) > len(_forbidden(old, rule)):
        return "the rule's `header` would not satisfy the rule"
    return edit


def _first_lines_phrase(rule: TextRule) -> str:
    return f", in the first {count(rule.first_lines, 'line')}" if rule.first_lines else ""


def _header_edit(file: TextFile, header: str) -> Edit | str:
    """Return the edit that adds the header, or the reason why it cannot be added."""
    comment, lines, text = _comment_syntax(file), _header_lines(header), file_excerpt(file)
    if comment is None:
        return "the file's comment syntax is not known"
    if comment.unsafe in header:
        return f"a comment of this kind can't hold the header's `{comment.unsafe}`"
    if file.newline == "\r":
        return "its lines end in CR alone, which may not end a comment; save it with LF or CRLF"
    top = [line[:500].rstrip() for line in text.text.split("\n", _NOTICE_LINES)[:_NOTICE_LINES]]
    # A second header could state a license that the file is not under.
    has_notice = re.search(_LICENSE_WORDS, header) and any(
        re.search(_LICENSE_NOTICE, line) for line in top
    )
    if has_notice or any(each.endswith(line) for each in top for line in lines if len(line) > 8):
        return "there is another header, or a part of this one; correct it by hand"

    first = re.match(f"(?:{_SHEBANG})?(?:{comment.stays_first})?", text.text + "\n")
    at = min(first.end() if first else 0, len(text.text))
    if re.compile(_LEADING_ACTION).match(text.text, at):
        return (
            "the file is a template that starts with an action, which a header in front may break"
        )
    is_legacy = file.stray_byte() is not None or re.search(_DECLARED_ENCODING, text.text[:at])
    if is_legacy and not header.isascii():
        return "the header is not ASCII, and the file is not UTF-8"
    body = (f"{comment.before_each_line} {line}".rstrip() for line in lines)
    block = [comment.opener, *body, comment.closer] if comment.opener else list(body)
    lead = "\n" if at and text.text[at - 1] != "\n" else ""
    gap = "\n" if text.text[at : at + 1] not in ("", "\n") else ""
    added = lead + "\n".join(block) + "\n" + gap
    return Edit(text.in_file(at), text.in_file(at), added.replace("\n", file.newline))


def _header_lines(header: str) -> list[str]:
    return [line.rstrip() for line in header.strip().splitlines()]


def _comment_syntax(file: TextFile) -> _CommentSyntax | None:
    name = paths.base_name(file.path).lower()
    if file.text.startswith("<?xml"):
        return _MARKUP
    if comment := _SYNTAX_BY_SUFFIX.get(name.rpartition(".")[2] if "." in name else ""):
        return comment
    return _HASH if re.fullmatch(_HASH_NAME, name) or re.match(_HASH_SHEBANG, file.text) else None


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    sources = (p for p in files.checked if "." in p and p.rpartition(".")[2] in _SYNTAX_BY_SUFFIX)
    read = map(files.searched_text, sources)
    tops = {file.path: _top_comments(file) for file in read if isinstance(file, TextFile)}
    rust = [top for p, top in tops.items() if p.endswith(".rs") and is_own_code(paths.parent(p))]
    lines = _shared_lines(rust)
    require = [pattern for pattern, line in lines.items() if re.search(_LICENSE_WORDS, line)][:2]
    if len(rust) < _MIN_FILES or not require:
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
        "first-lines": _PROPOSED_FIRST_LINES,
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
    """Return the comment lines that nearly all files have, in their most common order and years."""
    counted = Counter(pattern for top in tops for pattern in top)
    shared = {pattern for pattern, n in counted.items() if n >= _NEARLY_ALL * len(tops)}
    complete = (top for top in tops if top.keys() >= shared)
    spellings = Counter(
        tuple(pair for pair in top.items() if pair[0] in shared) for top in complete
    )
    return dict(max(spellings, key=spellings.__getitem__, default=()))


def _foreign_folders(has_header: dict[str, bool], every: list[str]) -> list[str]:
    """Return the folders that seem to hold other people's code, which must not get our header."""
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
        or (len(has) >= _MIN_FILES and not any(has))
    }
    return sorted(folder for folder in foreign if foreign.isdisjoint(paths.ancestors(folder)))


def _top_comments(file: TextFile) -> dict[str, str]:
    """Map a pattern that matches it with any year to the text of each comment line at the top."""
    found = {}
    for line in file.text[:4000].splitlines()[:_PROPOSED_FIRST_LINES]:
        if (comment := re.match(_COMMENT_LINE, line[:300])) and re.search(r"\w", comment[1]):
            parts = re.split(_YEARS, comment[1])
            literal = (re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", part) for part in parts)
            found[r"\d{4}(?:[-, ]+\d{4})*".join(literal)] = comment[1]
    return found
