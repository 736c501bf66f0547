import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.search import pattern
from guards.errors import CannotRun
from tests.checks.search.folder import Folder

SLOW = "(a|a)+$"


@pytest.mark.parametrize(
    ("guard", "config"),
    [
        ("pin-copies", f"[[pin-copies]]\nname = 'a'\ncopies = [{{ pattern = '{SLOW}' }}]"),
        (
            "pin-copies",
            f"[[pin-copies]]\nname = 'a'\ncopies = [{{ key = 'v', pattern = '{SLOW}' }}]",
        ),
        ("text-rules", f"[[text-rules]]\nname = 'a'\nrequire = ['{SLOW}']"),
        ("text-rules", f"[[text-rules]]\nname = 'a'\nforbid = ['{SLOW}']"),
        (
            "name-lists",
            f"[name-lists]\nrules = [{{ unique = ['a'] }}]\nlists.a = {{ paths = ['*'], within = '{SLOW}', pattern = 'a' }}",
        ),
    ],
)
def test_a_pattern_that_backtracks_is_stopped_and_named(tmp_path, monkeypatch, guard, config):
    monkeypatch.setattr(pattern, "LIMIT_SECONDS", 0.02)
    folder = Folder(tmp_path, guard, config, {"a.toml": f"v = '{'a' * 60}!'"})
    with pytest.raises(CannotRun) as caught:
        folder.check()
    assert str(caught.value).startswith("guards.toml:3:")
    assert f"the pattern `{SLOW}` ran out of time in a.toml" in str(caught.value)


@pytest.mark.parametrize(("written", "text"), [(r"\bv\d", "\u26a0\ufe0fv1"), ("v{e}", "v{e}")])
def test_a_pattern_means_what_it_means_to_pythons_re(tmp_path, written, text):
    config = f"[[pin-copies]]\nname = 'a'\ncopies = [{{ pattern = '{written}' }}]"
    report = Folder(tmp_path, "pin-copies", config, {"a.md": text}).check()
    assert (report.findings, report.counts["pin-copies"]["copies"]) == ([], 1)


PIECES = [
    "a",
    "b",
    "ab",
    "A",
    "|",
    "?",
    "*",
    "{0}",
    "(a|b)",
    "(?i:a)",
    "(?!b)",
    "(?:ab)",
    "^",
    " ",
    "{",
    "{s}",
    "[{]",
    r"\b",
]


@given(
    st.sampled_from(["", "(?i)", "(?x)"]),
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.text("abA{s} \n", max_size=6),
)
def test_generated_patterns_match_as_in_pythons_re(flags, pieces, text):
    try:
        compiled = re.compile(flags + "".join(pieces), re.MULTILINE)
    except re.error:
        return
    found = pattern.Pattern(compiled.pattern, 0, None, ()).matches(text, "a")
    assert [m.span() for m in found] == [m.span() for m in compiled.finditer(text)]


@given(
    st.lists(
        st.sampled_from([*"a1.^$ #-", r"\d", r"\d{2}", r"\.", r"\<", r"\{", r"\\"]),
        min_size=1,
        max_size=3,
    ),
    st.text("a1\u0661.<{\\ #-\n", max_size=8),
)
def test_a_pattern_that_needs_no_time_limit_matches_as_it_would_with_one(pieces, text):
    written = "".join(pieces)
    plain, grouped = (pattern.Pattern(p, 0, None, ()) for p in (written, f"(?:{written})"))
    assert [m.span() for m in plain.matches(text, "a")] == [
        m.span() for m in grouped.matches(text, "a")
    ]


def test_a_posix_class_means_what_it_means_to_grep(tmp_path):
    config = "[[text-rules]]\nname = 'r'\npaths = ['*.md']\nforbid = ['^[[:space:]]+x']"
    report = Folder(tmp_path, "text-rules", config, {"a.md": "x\n", "b.md": "\tx\n"}).check()
    assert [place.path for finding in report.findings for place in finding.locations] == ["b.md"]
