"""`--build` on the other fixes, and the copy in which every build runs."""

import json
import os
import signal
import subprocess
import time

import pytest

from tests.support.cargo import posix_only
from tests.support.index import held
from tests.support.locks import versions
from tests.support.repository import GUARDS

CALL = "pub fn call() {}\n"


@pytest.fixture
def caller(repo, registry, pin):
    """The workspace `a` calls what k 1.1.0 has dropped."""
    registry.publish("k", "1.0.0", code=CALL)
    registry.publish("k", "1.1.0 2.0.0")
    registry.publish("n", "1.0.0 1.1.0")
    pin("a", {"k": "1", "n": "1"}, "k 1.0.0", "n 1.0.0")
    repo.write("a/src/lib.rs", "pub use k::call;\n")
    repo.commit()
    return repo


def configure(repo, script, more=""):
    repo.write("guards.toml", f"[build]\ncommand = {json.dumps(['sh', '-c', script])}\n{more}")


def test_bump_leaves_out_the_release_that_breaks(caller):
    result = caller.guards("bump", "--build", "--format", "json")
    assert versions(caller, "a") == {"k": "1.0.0", "n": "1.1.0"}
    (left,) = result.json["left"]
    assert (result.status, "unresolved import `k::call`" in left["details"][0]) == (1, True)


def test_align_moves_the_locks_that_still_build(caller, pin):
    pin("b", {"k": "1", "n": "1"}, "k 1.1.0", "n 1.1.0")
    pin("c", {"k": "1"}, "k 1.0.0")
    assert caller.guards("align", "--build").status == 1
    assert held(caller, "k") == ["1.0.0", "1.1.0", "1.1.0"]
    assert held(caller, "n", "ab") == ["1.1.0"] * 2


def test_a_patch_that_breaks_one_workspace_still_reaches_the_others(caller, pin, advisory_db):
    pin("b", {"k": "1"}, "k 1.0.0")
    advisory_db.add("k", ">= 1.1.0")
    caller.write("guards.toml", "[advisories]\n[build]\n")
    assert (caller.guards("--fix").status, held(caller, "k", "ab")) == (1, ["1.0.0", "1.1.0"])


@pytest.mark.parametrize("command", [("repin", "k", "--version", "2"), ("bump", "k@1.1.0")])
def test_a_stated_move_that_breaks_is_not_written(caller, command):
    caller.write("guards.toml", "[build]\n")
    before = caller.snapshot()
    result = caller.guards(*command, "--format", "json")
    assert (result.status, caller.changed_since(before)) == (1, [])
    assert [left["kind"] for left in result.json["left"]] == ["breaks-build"]
    assert caller.guards(*command, "--no-build").status == 0


def test_an_edit_of_code_that_breaks_is_left_out(caller):
    caller.write("README.md", "Use `k::call`.\n")
    rule = '[[api-paths]]\npaths = ["README.md", "a/src"]\nmoved = { "k::call" = "k::wrong" }\n'
    caller.write("guards.toml", rule)
    before = caller.snapshot()
    assert caller.guards("--fix", "--build").status == 1
    assert caller.changed_since(before) == ["README.md"]


@posix_only
def test_a_check_and_a_dry_run_never_build(caller, tmp_path):
    configure(caller, f"touch {tmp_path}/built")
    caller.guards()
    caller.guards("upgrade", "--dry-run")
    assert (caller.guards("--build").status, (tmp_path / "built").exists()) == (2, False)
    caller.guards("upgrade", "--preview")
    assert ((tmp_path / "built").exists(), versions(caller, "a")["k"]) == (True, "1.0.0")


@posix_only
def test_the_build_runs_in_a_copy_with_git_and_the_neighbours(caller, tmp_path):
    (tmp_path / "sibling").write_text("")
    caller.write("untracked", "")
    configure(
        caller,
        "git rev-parse HEAD && git ls-files | grep -q toml && ls ../../sibling ../untracked && touch litter",
    )
    before = caller.snapshot()
    result = caller.guards("bump")
    assert (result.status, caller.changed_since(before)) == (0, ["a/Cargo.lock"])
    assert ("still builds" in result.stdout, os.listdir(tmp_path / "tmp")) == (True, [])


@posix_only
def test_paths_names_the_workspaces_that_can_be_built(caller, pin):
    pin("b", {"n": "1"}, "n 1.0.0")
    configure(caller, "cargo check", 'paths = ["b"]\n')
    result = caller.guards("bump", "--format", "json")
    assert [warning["paths"] for warning in result.json["warnings"]] == [["a/Cargo.toml"]]
    configure(caller, "true", 'paths = ["absent"]\n')
    assert caller.guards("bump").status == 2


@posix_only
@pytest.mark.parametrize("stop", ["timeout", signal.SIGINT, signal.SIGTERM])
def test_a_stopped_build_leaves_no_change_and_no_compiler(caller, tmp_path, stop):
    pid = tmp_path / "pid"
    hang = f"sleep 300 & echo $! > {pid}.new; mv {pid}.new {pid}; wait"
    configure(caller, f"if grep -q 'k = .2' Cargo.toml; then {hang}; fi")
    before = caller.snapshot()
    limit = ["--timeout", "5"] if stop == "timeout" else []
    process = subprocess.Popen([*GUARDS, "upgrade", *limit], cwd=caller.root, env=caller.env)
    while not pid.exists() and process.poll() is None:
        time.sleep(0.05)
    if not limit:
        process.send_signal(stop)
    assert (process.wait(), caller.changed_since(before)) == (2 if limit else 130, [])
    state = caller.run("ps", "-o", "stat=", "-p", pid.read_text().strip()).stdout
    assert state.strip()[:1] in ("", "Z")


def test_bump_in_writes_only_those_workspaces(caller, pin):
    pin("b", {"n": "1"}, "n 1.0.0")
    assert (caller.guards("bump", "--in", "b").status, held(caller, "n", "ab")) == (
        0,
        ["1.0.0", "1.1.0"],
    )


def test_the_next_release_is_tried_where_one_breaks(caller, registry, advisory_db):
    registry.publish("k", "1.1.1", code=CALL)
    advisory_db.add("k", ">= 1.1.0")
    assert caller.guards("advisories", "--fix", "--build").status == 0
    assert versions(caller, "a")["k"] == "1.1.1"


def test_code_behind_a_feature_is_built_too(caller):
    caller.write("a/Cargo.toml", caller.read("a/Cargo.toml") + "[features]\nextra = []\n")
    caller.write("a/src/lib.rs", '#[cfg(feature = "extra")]\npub use k::call;\n')
    caller.guards("bump", "--build")
    assert versions(caller, "a") == {"k": "1.0.0", "n": "1.1.0"}


def test_a_command_that_cannot_start_stops_the_fix(caller):
    caller.write("guards.toml", '[build]\ncommand = ["./absent.sh"]\n')
    assert (caller.guards("bump").status, versions(caller, "a")["n"]) == (2, "1.0.0")
