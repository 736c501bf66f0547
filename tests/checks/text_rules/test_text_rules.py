import pytest

from guards.errors import CannotRun
from tests.checks.search.folder import Folder
from tests.support.cargo import posix_only

SPDX = "SPDX-License-Identifier: MIT"
HEADER = f"first-lines = 8\nrequire = ['{SPDX}']\nheader = '{SPDX}'"


def rule(keys):
    return f"[[text-rules]]\nname = 'r'\n{keys}\n"


def ruled(root, keys, files):
    return Folder(root, "text-rules", rule(keys), files)


def test_a_rule_is_one_finding_for_each_code(tmp_path):
    files = {"a": "one\ntwo\n", "b": "two\r\n  bad bad\r\n", "c": "x\nx\none two bad", "d": b"\0\1"}
    folder = ruled(tmp_path, "require = ['^one$', 'two']\nforbid = ['bad']\nfirst-lines = 2", files)
    assert folder.found() == [("required", "r", ["b:1:1", "c:1:1"]), ("forbidden", "r", ["b:2:3"])]
    assert [at.found for at in folder.check().findings[0].locations] == [
        "no `^one$`",
        "no `^one$`, no `two`",
    ]


@pytest.mark.parametrize(
    ("pattern", "text", "places"),
    [
        (r"[ \t]+$", "a\r\nb \r\n", ["a:2:2"]),
        (r"\r", "a\nb\r\n", ["a:2:2"]),
        (r"^(?=.{4})", "abc\nabcd\n", ["a:2:1"]),
        (r"^$", "a\n\nb\n", ["a:2:1"]),
        (r"[^\n]\Z", "a\nb", ["a:2:1"]),
        (r"\A\Z", "", ["a:1:1"]),
        (r"\n\n\Z", "a\n\n", ["a:1:2"]),
    ],
)
def test_forbidden_spaces_and_line_ends(tmp_path, pattern, text, places):
    folder = ruled(tmp_path, f"forbid = ['{pattern}']", {"a": text, "b": "ok\n"})
    assert folder.found() == [("forbidden", "r", places)]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.rs", "#![no_std]\n", "// H\n\n#![no_std]\n"),
        ("a.rs", "\ufeff//! é\r\n", "\ufeff// H\r\n\r\n//! é\r\n"),
        ("a.rs", "#!/usr/bin/env cargo\n---\n[package]\n---\nfn", "#!/usr/bin/env cargo\n---\n[package]\n---\n// H\n\nfn"),
        ("a.rs", "#!/bin/cargo\n\n---\n[package]\n---\nfn", "#!/bin/cargo\n\n---\n[package]\n---\n// H\n\nfn"),
        ("a.rs", "struct A {\n    license: String,\n}", "// H\n\nstruct A {\n    license: String,\n}"),
        ("a.glsl", "#version 300 es\nvoid", "#version 300 es\n// H\n\nvoid"),
        ("a.yml", "{{ if .a }}\nb: 1", "# H\n\n{{ if .a }}\nb: 1"),
        ("queries/a.sql", "select 1", "-- H\n\nselect 1"),
        ("a.sh", "#!/bin/sh\r\n\r\nls", "#!/bin/sh\r\n# H\r\n\r\nls"),
        ("go", "#!/usr/bin/env bash", "#!/usr/bin/env bash\n# H\n"),
        ("a.py", "#!/bin/python\n# coding: latin-1\nx", "#!/bin/python\n# coding: latin-1\n# H\n\nx"),
        ("__init__.py", "", "# H\n"),
        ("Dockerfile.ci", "# syntax=a\nFROM b\n", "# syntax=a\n# H\n\nFROM b\n"),
        ("a.yml", "---\na: 1\n---\n", "# H\n\n---\na: 1\n---\n"),
        ("a.ll", "x\n", "; H\n\nx\n"),
        ("a.css", '@charset "utf-8";\na {}', '@charset "utf-8";\n/*\n * H\n */\n\na {}'),
        ("a.html", "<!DOCTYPE html>\n<p>", "<!DOCTYPE html>\n<!--\n  H\n-->\n\n<p>"),
        ("a.ts", '<?xml version="1.0"?><a/>', '<?xml version="1.0"?>\n<!--\n  H\n-->\n\n<a/>'),
        ("a.md", "---\na: 1\n---\n# T", "---\na: 1\n---\n<!--\n  H\n-->\n\n# T"),
    ],
)  # fmt: skip
def test_fix_adds_the_header_as_a_comment_below_what_must_stay_first(tmp_path, path, before, after):
    folder = ruled(tmp_path, HEADER, {path: before})
    assert folder.fix() == {path: after.replace(" H", f" {SPDX}").encode()}
    assert folder.found() == []


def test_a_header_alone_requires_its_lines(tmp_path):
    files = {"a.rs": "/* One\n *\n * Two */", "b.rs": "fn b() {}\n"}
    folder = ruled(tmp_path, 'header = """\nOne\n\nTwo\n"""', files)
    assert folder.fix() == {"b.rs": b"// One\n//\n// Two\n\nfn b() {}\n"}


@pytest.mark.parametrize(
    ("keys", "files", "reason"),
    [
        (HEADER, {"a.json": "{}"}, "comment syntax is not known"),
        (HEADER, {"a.rs": "// SPDX-License-Identifier: GPL-2.0\n"}, "another header"),
        (HEADER, {"a.c": "/* Copyright 2001 Someone */\n"}, "another header"),
        (HEADER, {"a.rs": "\n" * 9 + f"// {SPDX}"}, "another header"),
        (f"paths = ['*.rs']\n{HEADER}", {"ui.rs": "", "ui.stderr": "ui.rs:1"}, ".stderr"),
        (f"paths = ['*.rs']\n{HEADER}", {"a.b.rs": "", "a.b.debug.stderr": ""}, ".stderr"),
        (HEADER, {"a.rs": "// License: MIT,\n"}, "another header"),
        (HEADER, {"migrations/users/up.sql": "create"}, "migration"),
        (HEADER, {"db/V1_2__users.sql": "create"}, "migration"),
        (HEADER, {"db/20240105_users.up.sql": "create"}, "migration"),
        (HEADER, {"a.yaml": "\n{{- if .a -}}\nb: 1"}, "template"),
        (HEADER, {"a.sh": "#!/bin/sh\n{%- if a %}ls"}, "template"),
        ("header = 'é'", {"a.xml": '<?xml version="1.0" encoding="ISO-8859-1"?><a/>'}, "UTF-8"),
        ("header = 'é'", {"a.py": "# coding: latin-1\n"}, "UTF-8"),
        ("header = 'é'", {"a.c": b"// caf\xe9\n"}, "UTF-8"),
        (HEADER, {"a.rs": "fn a() {}\rfn b() {}\r"}, "CR alone"),
        ("header = 'a -- b'", {"a.xml": "<a/>"}, "can't hold"),
        ("header = 'a'\nrequire = ['b']", {"a.rs": ""}, "would not satisfy"),
        ("header = 'a'\nforbid = ['//']", {"a.rs": ""}, "would not satisfy"),
        ("header = 'a'\nrequire = ['a', '\\Ax']", {"a.rs": "x"}, "would not satisfy"),
    ],
)
def test_fix_leaves_a_file_that_a_header_would_harm(tmp_path, keys, files, reason):
    folder = ruled(tmp_path, keys, files)
    assert folder.fix() == {}
    [finding] = folder.check().findings
    assert not finding.fixable
    assert reason in finding.help


@posix_only
def test_links_are_reported_once_and_never_written(tmp_path):
    folder = ruled(tmp_path, f"paths = ['*.rs']\n{HEADER}", {"a.rs": "a", "b.txt": "b"})
    for link, target in {"again.rs": "a.rs", "b.rs": "b.txt", "dead.rs": "gone"}.items():
        (tmp_path / link).symlink_to(target)
    assert folder.found() == [("required", "r", ["a.rs:1:1", "b.rs:1:1"])]
    assert [path for path, *_ in folder.undecided()] == ["dead.rs"]
    assert list(folder.fix()) == ["a.rs"]


@pytest.mark.parametrize(
    ("files", "code"),
    [({"a.png": b"\0\1"}, "no-match"), ({"a.rs": b"x\0"}, "unreadable"), ({"b": ""}, "no-match")],
)
def test_a_rule_that_saw_nothing_has_not_passed(tmp_path, files, code):
    found = ruled(tmp_path, "paths = ['a.*']\nforbid = ['y']", files).found()
    assert [each[0] for each in found] == [code]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule(""), "needs `require`, `forbid` or `header`"),
        (rule("header = '// a'"), "without comment marks"),
        (rule("forbid = ['^(a']"), "3:11: not a regular expression"),
        (rule("forbid = ['a']") * 2, "is taken on line 2"),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, message):
    with pytest.raises(CannotRun) as caught:
        Folder(tmp_path, "text-rules", text, {})
    assert message in str(caught.value)


def test_staged_rev_since_allow_and_fix(repo):
    allow = (
        "[[allow]]\ncode = 'text-rules'\nsubject = 'r'\npaths = ['theirs.rs']\nreason = 'copied'"
    )
    repo.write("guards.toml", rule(f"paths = ['*.rs']\n{HEADER}") + allow)
    repo.write("old.rs", "old\n")
    repo.write("theirs.rs", "theirs\n")
    base = repo.commit()
    repo.write("staged.rs", "staged\n")
    repo.git("add", "-A")
    repo.write("new.rs", "new\n")

    def lacking(*options):
        [(_, _, paths)] = repo.check("text-rules", *options).summary
        return paths

    assert lacking("--rev", base) == ["old.rs"]
    assert lacking("--staged") == ["old.rs", "staged.rs"]
    assert lacking("--since", base) == ["new.rs", "staged.rs"]
    before = repo.snapshot()
    assert repo.guards("--fix").status == 0
    assert repo.changed_since(before) == ["new.rs", "old.rs", "staged.rs"]


def test_init_proposes_a_shared_header_and_leaves_out_what_others_wrote(repo):
    for number in range(30):
        year = 2024 + (number > 5)
        repo.write(f"src/a{number}.rs", f"// Copyright (c) {year} Us\n// {SPDX}\n\n//! Docs\n")
    for path in ("src/old.rs", "copied/LICENSE", "copied/a.rs", "vendor/b/a.rs", "run.py"):
        repo.write(path, "x\n")
    assert repo.guards("init").status == 0
    assert '"**/*.rs", "!copied", "!vendor"]' in repo.read("guards.toml")
    repo.write("src/new.rs", "x\n")
    before = repo.snapshot()
    assert repo.guards("text-rules", "--fix").status == 0
    assert repo.changed_since(before) == ["src/new.rs"]
    assert repo.read("src/new.rs") == f"// Copyright (c) 2025 Us\n// {SPDX}\n\nx\n"
