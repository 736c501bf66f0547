"""The first screen, findings with one cause, and `--format markdown`."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from guards.finding import Baseline, Expected, Finding, Location, Report, Undecided
from guards.report.github_report import render_summary
from guards.report.json_report import render_json
from guards.report.markdown import MAX_BYTES
from guards.report.markdown_report import render_markdown
from guards.report.terminal import Terminal
from guards.report.text_report import render_first_screen, render_text
from guards.words import command
from tests.report.test_formats import VERSION, finding, report_of

STALE, ORPHAN, ROW = "lock-health/stale", "lock-health/orphan", "licenses/missing-row"
ADVICE = "There is no guards.toml. `guards init` writes one that fits this repository.\n"


def crowded():
    return report_of(
        *(finding(subject=f"k{n}", places=n) for n in range(1, 61)),
        *(finding(STALE, f"s{n}") for n in range(3)),
        finding(ORPHAN, "dead", severity="warning"),
    )


def test_only_a_plain_run_with_no_config_names_init(drifted):
    assert drifted.guards().stdout.endswith(f"undecided\n\n{ADVICE}")
    assert "guards init" not in drifted.guards("--all").stdout
    drifted.write("guards.toml", "")
    assert "guards init" not in drifted.guards().stdout


@pytest.mark.parametrize("width", [None, 50])
def test_the_first_screen_has_what_is_broken_first_and_counts_what_it_leaves_out(width):
    screen = render_first_screen(crowded(), Terminal(width=width))
    assert screen.count("\n") == 40
    assert re.findall(r"(?m)^\w+\[(.*?)\]", screen) == [STALE, VERSION, ORPHAN]
    assert "  also: s2 drifts (ex/0/Cargo.lock:7)\n" in screen
    assert "  also: k59 drifts (59 locks)\n" in screen
    hidden = int(re.search(r"\.\.\. and (\d+) more lock-parity/version", screen)[1])
    assert re.findall(r"k(\d+) drifts", screen) == [str(n) for n in range(60, hidden, -1)]


def test_a_first_screen_with_room_shows_every_finding_whole():
    screen = render_first_screen(report_of(finding(), finding(subject="log")), Terminal())
    assert (screen.count("help: fix it"), screen.count("also")) == (2, 0)


def missing_rows():
    def row(name, line, cause):
        at = Location("gpu/Cargo.lock", line, 1, "1.0.0")
        return Finding(ROW, name, f"{name} has no row", "add it", (at,), cause=cause)

    brought = [row(f"k{n:02}", 90 - n, "gpu brings crates with no row") for n in range(12)]
    return Report([*brought, row("z", 99, "cli brings crates with no row")], {"licenses": {}})


def test_findings_with_one_cause_are_one_entry_but_for_json_and_all():
    report = missing_rows()
    assert render_text(report, Terminal()) == (
        "error[licenses/missing-row]: gpu brings crates with no row\n"
        "  gpu/Cargo.lock:79\n"
        "  12 findings, which `--all` shows: k00, k01, k02, k03, k04, k05, k06, k07 and 4 more\n"
        "  help: add it\n"
        "\n"
        "error[licenses/missing-row]: z has no row\n"
        "  1.0.0  gpu/Cargo.lock:99\n"
        "  help: add it\n"
        "\n"
        "licenses  13 errors\n"
    )
    for short in (
        render_markdown(report, None, False),
        render_summary(report, None, 9999).decode(),
    ):
        assert (short.count("gpu brings"), short.count("has no row")) == (1, 1)
    every = render_text(report, Terminal(show_all=True)), render_markdown(report, None, True)
    assert [text.count("has no row") for text in (*every, render_json(report))] == [13] * 3


def test_a_help_that_holds_for_one_finding_of_an_entry_says_for_which():
    findings = [each._replace(help=f"add {each.subject}") for each in missing_rows().findings]
    assert "  help: for k00: add k00\n" in render_text(report_of(*findings), Terminal())


def test_markdown(drifted):
    result = drifted.guards("lock-parity", "--format", "markdown")
    assert result.status == 1
    assert result.stdout == (
        "## guards: 1 error\n"
        "\n"
        "| Guard | Result | Looked at |\n"
        "|---|---|---|\n"
        "| lock-parity | 1 error | 4 locks, 1 crate |\n"
        "\n"
        "### `lock-parity/version`: 1 error\n"
        "\n"
        "- syn 2.x is locked at 2 versions\n"
        "  - expected `2.0.3` in 3 locks (highest)\n"
        "  - found `2.0.2` at `ex/d/Cargo.lock:12`\n"
        "  - help: `guards --align` moves 1 pin up to 2.0.3\n"
    )


def test_markdown_folds_all_but_the_widest_findings_of_a_code():
    text = render_markdown(crowded(), Baseline("main", None, 2), False)
    assert "only what is new since main; 2 older places left out" in text
    unfolded = re.sub(r"(?s)<details><summary>57 more findings</summary>.*?</details>", "", text)
    assert re.findall(r"(\w+) drifts", unfolded) == ["s0", "s1", "s2", "k60", "k59", "k58", "dead"]
    assert text.count(" drifts") == 64


@pytest.mark.parametrize("show_all", [False, True])
def test_markdown_fits_a_comment_with_every_code_and_counts_the_rest(show_all):
    codes = [VERSION, STALE, ROW]
    many = [finding(code, "é" * 99 + str(n), places=3) for code in codes for n in range(400)]
    text = render_markdown(report_of(*many, finding(ORPHAN, "dead", 5000)), None, show_all)
    assert 0.9 * MAX_BYTES < len(text.encode()) <= MAX_BYTES
    assert text.count("<details>") == text.count("</details>") == 3
    assert "- dead drifts" in text
    hidden = sum(map(int, re.findall(r"(\d+) more findings did not fit", text)))
    assert text.count(" drifts") + hidden == 1201


def test_all_lists_every_place_and_what_is_undecided():
    undecided = {"lock-health": [Undecided("a/Cargo.lock", 3, "its patch is elsewhere")], "x": []}
    report = report_of(finding(places=70))._replace(undecided=undecided)
    text = render_markdown(report, None, True)
    assert text.count("Cargo.lock:7") == 70
    assert "lock-health: 1 undecided</summary>\n\n- `a/Cargo.lock:3` its patch is elsewhere" in text
    listed = "undecided[lock-health]\n  a/Cargo.lock:3  its patch is elsewhere\n\nlock-parity"
    assert listed in render_text(report, Terminal(show_all=True))
    assert "elsewhere" not in render_text(report, Terminal()) + render_markdown(report, None, False)


MARKUP = [
    *"\n`*_|\\<>[]()!#~-+= a",
    "<b>",
    "</details>",
    "[a](b)",
    "@me",
    "#1",
    "&lt;",
    "1.",
    "---",
]


@given(st.lists(st.sampled_from(MARKUP), max_size=8).map("".join))
def test_repository_text_stays_text_in_markdown(text):
    def shape(text):
        at = Location(f"x{text}", 3, 2, f"x{text}")
        said = text if text.strip() else "x"
        quoting = Finding(VERSION, said, said, said, (at,), False, "error", Expected(said, said))
        report = report_of(quoting._replace(notes=(said,)))
        parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        tokens = parser.parse(render_markdown(report, None, False))
        inline = [child for token in tokens for child in token.children or ()]
        assert {child.type for child in inline} == {"text", "code_inline"}
        assert not any(re.search(r"@|#\d", c.content) for c in inline if c.type == "text")
        return [token.type for token in tokens]

    assert shape(text) == shape("plain")


def test_a_suggested_command_can_be_pasted():
    said = command("repin", "k; echo x", "--version", ">=1, <2")
    assert shlex.split(said.strip("`")) == ["guards", "repin", "k; echo x", "--version", ">=1, <2"]
