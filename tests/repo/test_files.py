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


def test_vendored_crates_are_neither_checked_nor_edited(drifted):
    locked_workspace(drifted, "vendor/dep", "k 1.5.0")
    drifted.write("vendor/dep/.cargo-checksum.json", "{}")
    drifted.write("vendor/dep/tests/Cargo.toml", "[broken")
    # The root may itself have begun as a vendored crate.
    drifted.write(".cargo-checksum.json", "{}")
    for path in ("vendor/dep/README.md", "README.md"):
        drifted.write(path, "`old::F`")
    paths = 'paths = ["**/*.md"]\nmoved = { "old::F" = "new::F" }'
    drifted.write("guards.toml", f"[[api-paths]]\n{paths}")
    before = drifted.snapshot()
    assert drifted.check("api-paths", "--fix").summary == []
    assert drifted.changed_since(before) == ["README.md"]
    for config in ("", 'exclude = ["vendor"]', '[[lock-parity]]\npaths = ["!vendor"]'):
        drifted.write("guards.toml", config)
        assert drifted.check().summary == [DRIFT]


def test_a_sparse_checkout_makes_no_pattern_or_exception_idle(drifted):
    locked_workspace(drifted, "d", "k 1.5.0")
    allow = '{ code = "lock-parity", paths = ["c"], reason = "r" }'
    drifted.write("guards.toml", f'exclude = ["d"]\nallow = [{allow}]')
    drifted.commit()
    drifted.git("sparse-checkout", "set", "a", "b")
    assert drifted.check().summary == []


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
        ("x/Cargo.toml", "```toml\n[package]\n```\n", 1, "Markdown fence"),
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
    "locale",
    [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
    ids=["utf-8", "ascii"],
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
    drifted.git("add", "-A")
    assert "naïve café/Cargo.lock" in drifted.guards("--staged", env=locale).stdout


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


@pytest.fixture
def as_a_user(drifted, needs):
    """Root opens anything, unless it gives that right up."""
    limit = "--bounding-set=-dac_override,-dac_read_search"
    humble = [needs("setpriv"), limit] if os.getuid() == 0 else []

    def messages(closed, *arguments):
        (drifted.root / closed).chmod(0)
        result = drifted.run(*humble, *GUARDS, "--format", "json", *arguments)
        (drifted.root / closed).chmod(0o755)
        return [finding["message"] for finding in result.findings]

    return messages


@posix_only
def test_a_file_that_may_not_be_opened(as_a_user):
    denied = "cannot read c/Cargo.lock: cannot open the file: Permission denied"
    assert as_a_user("c/Cargo.lock") == [denied]


@posix_only
def test_a_folder_that_may_not_be_opened(drifted, as_a_user):
    denied = "cannot read {}: cannot list the folder: Permission denied"
    assert as_a_user("c") == [denied.format("c")]
    assert as_a_user("a/src", "--root", "a") == [denied.format("src")]
    drifted.commit()
    assert as_a_user("c") == ["cannot read c/Cargo.toml: cannot open the file: Permission denied"]
    (drifted.root / ".git").rename(drifted.root.parent / "git")
    assert as_a_user("c") == [denied.format("c")]
    drifted.write("guards.toml", 'exclude = ["c"]')
    assert as_a_user("c") == []


@posix_only
def test_a_closed_output_pipe_is_quiet_and_no_pass(drifted):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        GUARDS, cwd=drifted.root, env=drifted.env, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@posix_only
@pytest.mark.parametrize(
    ("redirect", "status", "text"),
    [
        (">&-", 1, ""),
        ("2>&-", 1, "c/Cargo.lock"),
        ("--staged <&- >&- 2>&-", 0, ""),
        ("nonsense 2</dev/null", 2, ""),
        ("--nonsense 2</dev/null", 2, ""),
        ("1</dev/null", 2, "cannot write to standard output"),
    ],
)
def test_streams_that_are_closed_or_cannot_be_written(drifted, redirect, status, text):
    result = drifted.run("sh", "-c", f'"$@" {redirect}', "sh", *GUARDS)
    assert result.status == status
    assert text in result.stdout + result.stderr


INTERRUPTED_IMPORT = """
import runpy, sys
def hook(event, arguments):
    if event == "import" and arguments[0] == sys.argv[1]:
        raise KeyboardInterrupt
sys.addaudithook(hook)
runpy.run_module("guards", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["click", "guards.cli.output", "guards.cli.project"])
def test_ctrl_c_during_start_up(repo, module):
    result = repo.run(sys.executable, "-c", INTERRUPTED_IMPORT, module)
    assert (result.status, result.stderr.strip()) == (130, "interrupted")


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
