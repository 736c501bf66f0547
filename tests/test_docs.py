"""Runs the examples of the manual. docs/development.md describes the markers."""

import os
import re
import shlex
import shutil
import sys

import pytest

from guards.checks.registry import CONFIG_SHAPE, GUARDS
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
def test_examples(page, repo, registry, tmp_path):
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
        elif kind == "sample":
            shutil.copytree(PROJECT / "testdata" / value, repo.root, dirs_exist_ok=True)
            registry.publish_locked(PROJECT / "testdata")
        elif kind == "config":
            assert Config(CONFIG_SHAPE, name_of(page), body.encode()).top.written
        else:
            assert kind == "run"
            run_console(repo, body)


def run_console(repo, body):
    for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        printed = repo.run("sh", "-c", f"exec 2>&1; {line}").stdout
        parts = [
            r"(?:.*\n)*?" if row == "..." else re.escape(row) + r"\n" for row in shown.splitlines()
        ]
        assert re.fullmatch("".join(parts), printed), f"$ {line}\n{printed}"


@pytest.mark.parametrize("guard", GUARDS)
def test_each_guard_has_a_page_with_its_codes_and_an_example(guard):
    page = (PROJECT / f"docs/guards/{guard}.md").read_text("utf-8")
    assert "<!-- run -->" in page
    assert [c.name for c in GUARDS[guard].codes if c.name.partition("/")[2] not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
