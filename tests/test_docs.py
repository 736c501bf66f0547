"""Runs the examples of the manual. docs/development.md describes the markers."""

import os
import re
import shlex
import shutil
import sys
from importlib import import_module

import pytest

from guards.checks.registry import CODE_PREFIXES, CODES, CONFIG_SHAPE, GUARDS
from guards.cli import COMMANDS
from guards.config.config import Config
from tests.support.cargo import posix_only
from tests.support.repository import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
MARKER = re.compile(
    r"^<!-- (?P<kind>\w+):? ?(?P<value>.*?) ?-->\n(?:\n?(?P<fence>`{3,}).*\n(?P<body>(?s:.*?))^(?P=fence)$)?",
    re.MULTILINE,
)


def name_of(page):
    return page.relative_to(PROJECT).as_posix()


@posix_only
@pytest.mark.parametrize(
    "page", [p for p in PAGES if MARKER.search(p.read_text("utf-8"))], ids=name_of
)
def test_examples(page, repo, registry, advisory_db, tmp_path):
    command = tmp_path / "bin/guards"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m guards "$@"\n')
    command.chmod(0o755)
    repo.env["PATH"] = f"{command.parent}{os.pathsep}{repo.env['PATH']}"
    for marker in MARKER.finditer(page.read_text("utf-8")):
        kind, value, body = marker.group("kind", "value", "body")
        if kind == "file":
            repo.write(value, body.encode())
            if value.endswith("Cargo.toml") and "[package]" in body:
                repo.write(value.replace("Cargo.toml", "src/lib.rs"), "")
        elif kind == "publish":
            name, *words = shlex.split(value)
            package = dict(word.split("=", 1) for word in words if "=" in word)
            registry.publish(name, " ".join(w for w in words if "=" not in w), package=package)
        elif kind == "advisory":
            id_, crate, patched = value.split()
            advisory_db.add(crate, patched, id_=id_)
        elif kind == "sample":
            shutil.copytree(PROJECT / "testdata" / value, repo.root, dirs_exist_ok=True)
            registry.publish_locked(PROJECT / "testdata")
        elif kind == "guard":
            repo.env["PYTHONPATH"] = str(with_guard(tmp_path / "extended", value, body))
        elif kind == "config":
            config = Config(CONFIG_SHAPE, name_of(page), body.encode())
            assert config.top.written, "an empty config loads too"
        else:
            assert kind == "run"
            run_console(repo, body)


def with_guard(folder, name, source):
    """A copy of the package that has one more guard."""
    checks = shutil.copytree(PROJECT / "guards", folder / "guards") / "checks"
    (checks / f"{name.replace('-', '_')}.py").write_text(source)
    with (checks / "registry.py").open("a") as registry:
        registry.write(
            f"NAMES += ({name!r},)\nFIX_ORDER += ({name!r},)\nCODE_PREFIXES += ({name!r},)\n"
        )
    return folder


def run_console(repo, body):
    before, *steps = re.split(r"^\$ ", body, flags=re.MULTILINE)
    assert steps, f"no command in:\n{body}"
    assert not before, f"output of no command:\n{before}"
    for step in steps:
        line, _, shown = step.partition("\n")
        result = repo.run("sh", "-c", f"exec 2>&1; {line}")
        assert agrees(shown, result.stdout, result.status), f"$ {line}\n{result}"


def agrees(shown, printed, status):
    """Whether a reader who saw `shown` would expect this output and this exit status."""
    rows = shown.splitlines()
    parts = [r"(?:.*\n)*?" if row == "..." else re.escape(row) + r"\n" for row in rows]
    if not re.fullmatch("".join(parts), printed):
        return False
    if not set(rows) - {"...", ""}:
        return status == 0
    if re.search(r"(?m)^[\w-]+ +[\d,]+ errors?\b", printed):
        return status == 1
    # A `...` must not hide that the command could not run.
    return status in (0, 1) or "error" in shown.lower()


@pytest.mark.parametrize(
    ("shown", "printed", "status", "expected"),
    [
        ("a\n...\nd\n", "a\nb\nc\nd\n", 0, True),
        ("a\nd\n", "a\nb\nd\n", 0, False),
        ("", "", 1, False),
        ("...\n", "it broke\n", 1, False),
        ("a\n...\n", "a\nerror: bad flag\n", 2, False),
        ("licenses  1 error\n", "licenses  1 error\n", 0, False),
    ],
)
def test_an_example_can_fail(shown, printed, status, expected):
    assert agrees(shown, printed, status) == expected


def code_spans(text):
    return re.findall(r"`([^`\n]+)`", re.sub(r"(?ms)^(`{3,}).*?^\1$", "", text))


def keys_of(schema):
    for name, key in schema.get("items", schema).get("properties", {}).items():
        yield name
        yield from keys_of(key)


@pytest.mark.parametrize("guard", GUARDS)
def test_each_guard_has_a_page_with_its_codes_its_keys_and_a_run_that_it_fails(guard):
    page = (PROJECT / f"docs/guards/{guard}.md").read_text("utf-8")
    runs = "".join(m["body"] for m in MARKER.finditer(page) if m["kind"] == "run")
    assert f"error[{guard}/" in runs
    first_cells = code_spans("\n".join(re.findall(r"(?m)^\|([^|]*)\|", page)))
    in_a_table = {f"{guard}/{cell.removeprefix(f'{guard}/')}" for cell in first_cells}
    assert {code.name for code in GUARDS[guard].codes} - in_a_table == set()
    words = set(re.findall(r"[\w-]+", " ".join(code_spans(page))))
    assert set(keys_of(GUARDS[guard].config.schema())) - words == set()


def test_the_manual_names_only_codes_that_exist():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(rf"""[`\["]((?:{"|".join(CODE_PREFIXES)})/[a-z-]+)[`\]"]""", text)
    assert named
    assert set(named) - set(CODES) == set()


def options_of(command):
    module = import_module(f"guards.cli.{command.replace('-', '_')}")
    return {
        o for p in module.command.params for o in p.opts + p.secondary_opts if o.startswith("--")
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_each_command_with_its_options_and_no_others(command):
    assert f"`guards {command}" in (PROJECT / "docs/commands.md").read_text("utf-8")
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    assert options_of(command) - set(re.findall(r"--[a-z-]+", text)) == set()
    uses = re.findall(rf"guards (?:--)?{command}\b([^`|;&\n]*)", text)
    used = {option for use in uses for option in re.findall(r"--[a-z-]+", use.split(" -- ")[0])}
    assert used - options_of(command) - {"--help"} == set()


def anchors_of(page):
    """As GitHub makes them of headings."""
    prose = re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each link within the project, as a file and an anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_its_heading(page):
    broken = [
        (target, anchor)
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    reached = [PAGES[0]]
    for page in reached:
        reached += {target for target, _ in links_of(page) if target in PAGES} - set(reached)
    assert set(PAGES) - set(reached) == set()
