"""Which files are read, and files as people really have them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from guards.repo.tree import MAX_FILE_BYTES
from tests.support.cargo import posix_only
from tests.support.locks import locked_workspace
from tests.support.repository import GUARDS, PROJECT

DRIFT = ("lock-parity/version", "k", ["c/Cargo.lock"])


@pytest.fixture
def drifted(repo):
    for folder, version in {"a": "1.1.0", "b": "1.1.0", "c": "1.0.0"}.items():
        locked_workspace(repo, folder, f"k {version}")
    return repo


@pytest.fixture
def sample(repo):
    shutil.copytree(PROJECT / "testdata/drifted", repo.root, dirs_exist_ok=True)
    return repo


def test_ignored_files_are_left_out_unless_tracked(drifted):
    drifted.commit()
    locked_workspace(drifted, "d", "k 1.5.0")
    drifted.write(".gitignore", "/c\n/d")
    assert drifted.check().summary == [DRIFT]


def test_outside_git_only_cargos_target_folders_are_skipped(drifted):
    (drifted.root / ".git").rename(drifted.root.parent / "git")
    locked_workspace(drifted, "a/target/package/x", "k 1.5.0")
    locked_workspace(drifted, "tools/target", "k 1.1.0")
    result = drifted.check()
    assert (result.summary, result.json["guards"]["lock-parity"]["locks"]) == ([DRIFT], 4)


def test_deleted_and_sparse_files_are_absent(drifted):
    locked_workspace(drifted, "d", "k 1.5.0")
    locked_workspace(drifted, "e", "k 1.5.0")
    drifted.commit()
    drifted.git("sparse-checkout", "set", "a", "b", "c", "d")
    shutil.rmtree(drifted.root / "d")
    result = drifted.check()
    assert (result.summary, result.json["guards"]["lock-health"]["undecided"]) == ([DRIFT], 1)


@pytest.mark.parametrize(
    ("path", "content", "line", "cause"),
    [
        ("x/Cargo.lock", "version = 4\n<<<<<<< HEAD\n", 2, "merge conflict marker"),
        ("x/Cargo.toml", "[package]\n<<<<<<< HEAD\n", 2, "merge conflict marker"),
        ("x/Cargo.toml", '[package]\nname =\xa0"x"\n', 2, "invisible character here, U+00A0"),
        ("x/Cargo.toml", '[package]\rname = "x"\r', 1, "invisible character here, U+000D"),
        ("x/Cargo.lock", "", 1, "the lock is empty"),
        ("x/Cargo.toml", '[package]\nname = "{{name}}"\n', 2, "looks like a template"),
        ("x/Cargo.toml", "[package]\nname = {{name}}\n", 2, "looks like a template"),
        ("x/Cargo.toml", b'[package]\nname = "x"\n# caf\xe9\n', 3, "not UTF-8"),
        ("x/Cargo.toml", "[package]".encode("utf-16"), 1, "UTF-16"),
    ],
)
def test_an_unreadable_file_is_a_finding_and_the_rest_is_checked(
    drifted, path, content, line, cause
):
    locked_workspace(drifted, "x", "k 1.1.0")
    drifted.write(path, content)
    result = drifted.check()
    assert result.summary == [("files/unreadable", path, [path]), DRIFT]
    assert result.findings[0]["locations"][0]["line"] == line
    assert cause in result.findings[0]["message"]


def test_a_file_past_the_limit_is_refused(drifted):
    os.truncate(drifted.root / "c/Cargo.lock", MAX_FILE_BYTES + 1)
    assert "the limit is 64 MiB" in drifted.check().findings[0]["message"]


def test_a_single_10_mb_line_is_read(drifted):
    for path in ("c/Cargo.lock", "c/Cargo.toml"):
        drifted.write(path, drifted.read(path) + "# " + "[{'\" " * 2_000_000)
    assert drifted.check().summary == [DRIFT]


@pytest.mark.parametrize(
    "restyle",
    [lambda data: data.replace(b"\n", b"\r\n"), lambda data: b"\xef\xbb\xbf" + data, bytes.rstrip],
    ids=["crlf", "bom", "no-final-newline"],
)
def test_how_files_are_saved_changes_no_finding(sample, restyle):
    expected = sample.check().json
    for path, data in sample.snapshot().items():
        sample.write(path, restyle(data))
    assert sample.check().json == expected


@pytest.mark.parametrize(
    "locale", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}]
)
def test_spaces_and_accents_in_paths(drifted, locale):
    (drifted.root / "c").rename(drifted.root / "naïve café")
    drifted.package("naïve café/über", name="lib", version="0.2.0")
    drifted.edit("naïve café/Cargo.toml", 'k = "1.0.0"', 'k = "1.0.0"\nlib = { path = "über" }')
    drifted.write("guards.toml", '[[lock-parity]]\npaths = ["a", "b", "naïve café"]')
    lock = ["naïve café/Cargo.lock"]
    assert drifted.check(env=locale).summary == [
        (*DRIFT[:2], lock),
        ("lock-health/stale", "lib", lock),
    ]
    assert drifted.guards(env=locale).status == 1


def test_cyclic_path_dependencies(drifted):
    drifted.package("p", 'q = { path = "../q" }')
    drifted.package("q", 'p = { path = "../p" }')
    drifted.edit("a/Cargo.toml", 'k = "1.1.0"', 'k = "1.1.0"\np = { path = "../p" }')
    assert drifted.check().summary == [DRIFT, ("lock-health/stale", "p", ["a/Cargo.lock"])]


@posix_only
def test_symlink_loops_and_pipes(drifted):
    (drifted.root / "loop").mkdir()
    (drifted.root / "loop/Cargo.toml").symlink_to("Cargo.toml")
    (drifted.root / "loop/again").symlink_to("..")
    drifted.workspace("pipe")
    drifted.write("pipe/Cargo.lock", "")
    drifted.commit()
    (drifted.root / "pipe/Cargo.lock").unlink()
    os.mkfifo(drifted.root / "pipe/Cargo.lock")
    assert drifted.check().summary == [
        ("files/unreadable", "loop/Cargo.toml", ["loop/Cargo.toml"]),
        ("files/unreadable", "pipe/Cargo.lock", ["pipe/Cargo.lock"]),
        DRIFT,
    ]


@posix_only
def test_a_file_that_may_not_be_opened(drifted, needs):
    (drifted.root / "c/Cargo.lock").chmod(0)
    # Root opens anything, unless it gives that right up.
    humble = (
        [needs("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
        if os.getuid() == 0
        else []
    )
    (finding,) = drifted.run(*humble, *GUARDS, "--format", "json").findings
    assert finding["message"] == "cannot read c/Cargo.lock: cannot open the file: Permission denied"


@posix_only
def test_a_closed_output_pipe_is_quiet_and_no_pass(drifted):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        GUARDS, cwd=drifted.root, env=drifted.env, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


AUDITED = """
import json, os, sys
from guards.cli.main import run
events = []
def hook(event, arguments):
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        events.append(["write" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read", os.path.realpath(arguments[0])])
    elif event == "subprocess.Popen":
        events.append(["start", os.path.basename(arguments[1][0])])
    elif event.startswith(("socket.", "os.exec", "os.system", "os.spawn", "os.rename", "os.remove", "os.mkdir")):
        events.append([event, ""])
sys.dont_write_bytecode = True
sys.addaudithook(hook)
run(sys.argv[1:])
print(json.dumps(events), file=sys.stderr)
"""


@posix_only
@pytest.mark.parametrize("arguments", [[], ["--staged"], ["--rev", "HEAD"], ["--since", "HEAD"]])
def test_a_check_starts_only_git_and_opens_nothing_outside_the_root(sample, new_repo, arguments):
    outside = new_repo("outside")
    locked_workspace(outside, "secret", "k 9.0.0")
    outside.write("secret.md", "old")
    (sample.root / "linked.md").symlink_to(outside.root / "secret.md")
    (sample.root / "linked").symlink_to(outside.root / "secret")
    paths = ["../linked", "../../outside/secret", outside.root / "secret"]
    sample.workspace(
        "curious", "\n".join(f'd{n} = {{ path = "{p}" }}' for n, p in enumerate(paths))
    )
    (sample.root / "curious/Cargo.lock").symlink_to(outside.root / "secret/Cargo.lock")
    trap = sample.root / "git"
    sample.write("git", f"#!/bin/sh\ntouch {outside.root}/ran\n")
    trap.chmod(0o755)
    sample.write(
        ".cargo/config.toml",
        f'include = ["../../outside/secret/Cargo.toml"]\nbuild.rustc = "{trap}"',
    )
    sample.write(".gitattributes", "* filter=trap diff=trap")
    sample.commit()
    for key in (
        "core.fsmonitor",
        "filter.trap.clean",
        "filter.trap.smudge",
        "diff.trap.textconv",
        "diff.external",
    ):
        sample.git("config", key, trap)
    os.utime(sample.root / "Cargo.toml", (1, 1))

    path = {"PATH": os.pathsep.join([".", os.environ["PATH"]])}
    events = json.loads(sample.run(sys.executable, "-c", AUDITED, *arguments, env=path).stderr)
    assert {name for kind, name in events if kind == "start"} == {"git"}
    assert {kind for kind, name in events if name != os.devnull} == {"start", "read"}
    assert [name for _, name in events if name.startswith(str(outside.root))] == []
    assert not (outside.root / "ran").exists()
