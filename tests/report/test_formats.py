"""The text report, `--format github` and `--format sarif`."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.registry import CODES, NAMES
from guards.finding import Expected, Finding, Location, Report
from guards.report import sarif_report
from guards.report.github_report import MAX_SUMMARY_BYTES, render_github, render_summary
from guards.report.terminal import Terminal
from guards.report.text_report import render_text
from tests.support.locks import locked_workspace
from tests.support.repository import GUARDS

VERSION, SOURCE = "lock-parity/version", "lock-parity/source"
awkward = st.lists(
    st.sampled_from(
        [*"\n\r\x1b\x9b\u2028\udcff%,:` a{|<", "::", "::error::", "##[", "```", "%0A", "](x)"]
    ),
    max_size=8,
).map("".join)


def finding(code=VERSION, subject="syn", places=1, severity="error"):
    locations = tuple(Location(f"ex/{n}/Cargo.lock", 7, 1, "2.0.2") for n in range(places))
    return Finding(code, subject, f"{subject} drifts", "fix it", locations, severity=severity)


def report_of(*findings):
    return Report(list(findings), {"lock-parity": {"locks": 4}})


def report_quoting(text):
    at = Location(f"x{text}", 3, 2, text)
    expected = Expected(text, text)
    return report_of(Finding(VERSION, text, text, text, (at,), expected=expected, notes=(text,)))


def workflow_commands(log):
    """What GitHub's runner would obey: (command, properties, message)."""
    commands = []
    for line in re.split("\r\n|\r|\n", log):
        if match := re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (match[2] or "").split(",") if pair)
            commands.append((match[1], {k: unquote(v) for k, v in pairs}, unquote(match[3])))
        elif "##[" in line:
            commands.append(("old form", {}, line))
    return commands


def test_text_report(drifted):
    assert drifted.guards("lock-parity").stdout == (
        "error[lock-parity/version]: syn 2.x is locked at 2 versions\n"
        "  2.0.3  3 locks  (highest)\n"
        "  2.0.2  1 lock   ex/d/Cargo.lock:12\n"
        "  help: `guards --align` moves 1 pin up to 2.0.3\n"
        "\n"
        "lock-parity  1 error  4 locks, 1 crate\n"
    )


def test_a_long_report_keeps_the_widest_findings_and_all_shows_the_rest():
    report = report_of(*(finding(subject=f"k{n:02}", places=n + 1) for n in range(12)))
    cut = render_text(report, Terminal())
    assert re.findall(r"k\d\d", cut) == [f"k{n:02}" for n in range(2, 12)]
    assert "... and 2 more lock-parity/version findings; `--all` shows them" in cut
    assert render_text(report, Terminal(show_all=True)).count("Cargo.lock:7") == 78


@pytest.mark.parametrize("length", range(5, 60, 6))
@pytest.mark.parametrize("places", [1, 2, 3, 40])
def test_eighty_columns(length, places):
    paths = [f"{'x' * length}/{n}/Cargo.lock" for n in range(places)]
    locations = tuple(Location(path, 7, 1, "2.0.2") for path in paths)
    wide = Finding(VERSION, "syn", "y" * length + " word" * 20, "word " * 40, locations)
    text = render_text(report_of(wide), Terminal(width=80))
    assert max(map(len, text.split("\n"))) <= 80
    more = re.search(r"and (\d+) more", text)
    assert sum(f"{path}:7" in text for path in paths) + int(more[1] if more else 0) == places


def test_a_value_too_wide_for_its_row_gets_a_line_of_its_own():
    fork = "git+https://example.com/" + "k" * 40
    places = tuple(Location(f"{name}/Cargo.lock", 7, 1, fork) for name in "ab")
    text = render_text(report_of(finding()._replace(locations=places)), Terminal(width=80))
    assert text.split("\n")[1:3] == [f"  {fork}", "    2 locks  a/Cargo.lock:7, b/Cargo.lock:7"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(drifted, no_color, is_coloured):
    screen, terminal = os.openpty()
    env = drifted.env | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*GUARDS, "lock-parity"], cwd=drifted.root, env=env, stdout=terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"error[lock-parity/version]" in shown
    assert (b"\x1b[" in shown) == is_coloured


def test_annotations_count_paths_from_the_top_and_the_summary_is_appended(drifted, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    result = drifted.guards("lock-parity", "--format", "github", "--root", "ex", env=env)
    ((command, place, message),) = workflow_commands(result.stdout)
    assert (result.status, command) == (1, "error")
    assert place == {"file": "ex/d/Cargo.lock", "line": "12", "col": "1", "title": VERSION}
    assert drifted.read(place["file"]).split("\n")[11] == 'version = "2.0.2"'
    assert message.split("\n")[1] == "found 2.0.2, expected 2.0.3 (highest)"
    assert summary.read_text().startswith("earlier\n## guards: 1 error\n")
    assert "| lock-parity | 1 error | 4 locks, 1 crate |" in summary.read_text()


def test_a_summary_that_cannot_be_written_leaves_the_verdict(agreed, tmp_path):
    result = agreed.guards("--format=github", env={"GITHUB_STEP_SUMMARY": str(tmp_path)})
    assert result.status == 0
    assert "cannot write the step summary" in result.stderr


def test_the_few_annotations_go_to_every_code_and_the_widest_findings():
    many = [finding(subject=f"k{n}", places=n) for n in range(1, 15)]
    report = report_of(*many, finding(SOURCE, "fork"), finding(places=12, severity="warning"))
    commands = workflow_commands(render_github(report, Terminal(), None, ""))
    assert [command for command, _, _ in commands] == ["error"] * 10 + ["warning"] * 10 + ["notice"]
    subjects = [message.split()[0] for _, _, message in commands[:10]]
    assert subjects == ["k14", "fork", *(f"k{n}" for n in range(13, 5, -1))]
    assert "98 more places" in commands[-1][2]


def test_huge_reports_stay_within_the_limits():
    ((_, _, message),) = workflow_commands(
        render_github(report_quoting("é" * 100_000), Terminal(), None, "")
    )
    assert len(message) <= 4096
    assert "help: " in message
    many = report_of(*(finding(subject="é" * 500 + str(n)) for n in range(2000)))
    summary = render_summary(many, None, MAX_SUMMARY_BYTES)
    assert MAX_SUMMARY_BYTES - 2000 < len(summary) <= MAX_SUMMARY_BYTES
    assert f"{2000 - summary.count(b'error[lock'):,} more findings did not fit".encode() in summary


@given(awkward)
def test_repository_text_stays_text(text):
    report = report_quoting(text)
    log = render_github(report, Terminal(), None, "")
    ((command, place, _),) = workflow_commands(log)
    assert (command, list(place)) == ("error", ["file", "line", "col", "title"])
    assert place["file"] == f"x{text}" or not text.isprintable()
    assert log.replace("\n", "").isprintable()

    fence, *inside, closing = render_summary(report, None, 9999).decode().strip().split("\n")[6:]
    assert fence == closing + "text"
    assert not any(closing in line for line in inside)

    (result,) = json.loads(sarif_report.render_sarif(report, ""))["runs"][0]["results"]
    assert not re.search(r"[{\x1b]|\]\(", result["message"]["text"].replace("{{", ""))
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%/.~-]+", uri, re.ASCII)
    assert unquote(uri, errors="surrogateescape") == f"x{text}"


def test_an_odd_folder_name_reaches_annotations_and_sarif_as_it_is(agreed):
    folder = "ex/50%0A, [a](b) {0} é"
    locked_workspace(agreed, "ex/z", "syn 2.0.2")
    (agreed.root / "ex/z").rename(agreed.root / folder)
    ((_, place, _),) = workflow_commands(agreed.guards("lock-parity", "--format=github").stdout)
    assert place["file"] == f"{folder}/Cargo.lock"
    (result,) = agreed.guards("lock-parity", "--format=sarif").json["runs"][0]["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == "ex/50%250A%2C%20%5Ba%5D%28b%29%20%7B0%7D%20%C3%A9/Cargo.lock"


def test_plain_text_is_inert_in_a_workflow_too(repo):
    repo.write("guards.toml", 'exclude = ["##[error]x"]')
    result = repo.guards("lock-parity", env={"GITHUB_ACTIONS": "true"})
    assert "config/no-match" in result.stdout
    assert workflow_commands(result.stdout) == []


def test_sarif(drifted):
    def run():
        result = drifted.guards("lock-parity", "--format", "sarif")
        assert (result.status, result.json["version"]) == (1, "2.1.0")
        return result.json["runs"][0]

    first = run()
    (result,) = first["results"]
    rule = first["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (rule["id"], result["ruleId"], result["level"]) == (VERSION, VERSION, "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "ex/d/Cargo.lock", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 12, "startColumn": 1},
    }
    listed = {rule["id"].partition("/")[0] for rule in first["tool"]["driver"]["rules"]}
    assert listed == {"files", "config", "lock-parity"}

    drifted.write("ex/d/Cargo.lock", "# moved\n" + drifted.read("ex/d/Cargo.lock"))
    locked_workspace(drifted, "ex/e", "syn 2.0.2")
    moved, added = run()["results"]
    assert moved["partialFingerprints"] == result["partialFingerprints"]
    assert added["partialFingerprints"] != result["partialFingerprints"]


def test_every_sarif_rule_has_what_code_scanning_requires():
    report = Report([], {name: {} for name in NAMES})
    rules = json.loads(sarif_report.render_sarif(report, ""))["runs"][0]["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == list(CODES)
    for rule in rules:
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rule[key]["text"]) <= 1024


def test_sarif_past_the_limit_keeps_every_finding_and_says_so(monkeypatch):
    monkeypatch.setattr(sarif_report, "MAX_RESULTS", 3)
    report = report_of(finding(places=9), finding(SOURCE))
    (run,) = json.loads(sarif_report.render_sarif(report, ""))["runs"]
    assert [result["ruleId"] for result in run["results"]] == [VERSION, SOURCE, VERSION]
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert notification["message"]["text"].startswith("7 more places left out")


def test_annotations_and_sarif_results_carry_the_notes():
    report = report_of(finding()._replace(notes=("Rust  f(a)", "C     f(a, b)")))
    wanted = "syn drifts\nfound 2.0.2\nRust  f(a)\nC     f(a, b)\nhelp: fix it"
    assert wanted.replace("\n", "%0A") in render_github(report, Terminal(), None, "")
    (result,) = json.loads(sarif_report.render_sarif(report, ""))["runs"][0]["results"]
    assert result["message"]["text"] == wanted
