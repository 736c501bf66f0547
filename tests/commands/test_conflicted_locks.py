"""`--fix` after a merge or a rebase has stopped in a lock."""

import re

import pytest

from tests.support.index import held
from tests.support.locks import versions


@pytest.fixture
def diverged(repo):
    def make(base, theirs, ours):
        base()
        repo.commit()
        repo.git("switch", "-qc", "side")
        theirs()
        repo.commit()
        repo.git("switch", "-q", "main")
        ours()
        repo.commit()

    return make


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_conflicted_lock_keeps_each_sides_changes(repo, two, diverged, how):
    diverged(lambda: two("a", 0, 1), lambda: two("a", 2, 1), lambda: two("a", 1, 0))
    assert repo.run("git", how, "side").status == 1
    before = repo.snapshot()
    assert (repo.guards("--fix", "--preview").status, repo.changed_since(before)) == (0, [])
    assert repo.guards("--fix").status == 0
    assert (versions(repo, "a"), repo.cargo_accepts("a")) == ({"k": "1.2.0", "n": "1.0.0"}, True)


@pytest.mark.parametrize("attribute", ["-merge", "merge=binary", "binary"])
def test_a_lock_that_git_stopped_in_without_markers_is_merged(repo, two, diverged, attribute):
    repo.write(".gitattributes", f"Cargo.lock {attribute}\n")
    diverged(lambda: two("a", 0, 0), lambda: two("a", 0, 1), lambda: two("a", 1, 0))
    assert repo.run("git", "merge", "side").status == 1
    assert repo.guards("--fix").status == 0
    assert versions(repo, "a") == {"k": "1.1.0", "n": "1.1.0"}


def test_a_side_that_was_taken_by_hand_stays(repo, two, diverged):
    diverged(lambda: two("a", 0, 0), lambda: two("a", 2, 0), lambda: two("a", 1, 0))
    repo.run("git", "merge", "side")
    assert [finding["fixable"] for finding in repo.check().findings] == [True]
    repo.git("checkout", "--ours", "a/Cargo.lock")
    assert (repo.guards("--fix").status, held(repo, "k", "a")) == (0, ["1.1.0"])


def test_the_format_follows_the_side_that_changed_it(repo, two, diverged):
    def newer():
        two("a", 2, 0)
        repo.edit("a/Cargo.lock", "version = 3", "version = 4")

    diverged(lambda: two("a", 0, 0), newer, lambda: two("a", 1, 0))
    repo.run("git", "merge", "side")
    assert (repo.guards("--fix").status, "version = 4\n" in repo.read("a/Cargo.lock")) == (0, True)


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_markers_that_were_committed_are_resolved_too(repo, two, diverged, style):
    diverged(lambda: two("a", 0, 0), lambda: two("a", 2, 0), lambda: two("a", 1, 1))
    repo.run("git", "-c", f"merge.conflictStyle={style}", "merge", "side")
    repo.commit()
    repo.write("a/Cargo.lock", repo.read("a/Cargo.lock").replace("\n", "\r\n").encode())
    assert repo.guards("--fix").status == 0
    assert versions(repo, "a") == {"k": "1.2.0", "n": "1.1.0"}
    assert "\n" not in repo.read("a/Cargo.lock").replace("\r\n", "")


@pytest.mark.parametrize("folder", ["a", "a/member"])
def test_a_conflicted_manifest_is_the_users_to_resolve(repo, two, diverged, folder):
    def side(minor):
        two("a", minor, 0)
        repo.edit("a/Cargo.toml", "[workspace]", '[workspace]\nmembers = ["member"]')
        repo.package("a/member")
        repo.edit(f"{folder}/Cargo.toml", "0.1.0", f"0.1.{minor}")

    diverged(lambda: side(0), lambda: side(1), lambda: side(2))
    repo.run("git", "merge", "side")
    before = repo.snapshot()
    result = repo.guards("--fix")
    assert (result.status, repo.changed_since(before)) == (1, [])
    assert f"cannot read {folder}/Cargo.toml: it has a merge conflict marker" in result.stdout


@pytest.mark.parametrize("is_higher_ours", [False, True])
def test_the_higher_pin_does_not_undo_a_security_fix(
    repo, two, diverged, advisory_db, is_higher_ours
):
    advisory_db.write("k", ">=1.1, <1.2")
    diverged(
        lambda: two("a", 0, 0),
        lambda: two("a", 2 - is_higher_ours, 0),
        lambda: two("a", 1 + is_higher_ours, 0),
    )
    repo.run("git", "merge", "side")
    assert (repo.guards("--fix").status, held(repo, "k", "a")) == (0, ["1.1.0"])


def test_what_was_resolved_by_hand_stays(repo, registry, pin, two, diverged):
    # Between the two, so that each is a conflict of its own.
    registry.publish("m", "1.0.0")
    every = dict.fromkeys("kmn", "1")
    diverged(
        *(lambda v=v: pin("a", every, f"k 1.{v}.0", "m 1.0.0", f"n 1.{v}.0") for v in (0, 2, 1))
    )
    repo.write(".git/info/attributes", "Cargo.lock conflict-marker-size=12\n")
    repo.run("git", "merge", "side")
    ours = re.sub(
        r"(?s)<{12}.*?\n(.*?)={12}.*?>{12}.*?\n", r"\1", repo.read("a/Cargo.lock"), count=1
    )
    repo.write("a/Cargo.lock", ours.encode())
    assert (repo.guards("--fix").status, versions(repo, "a")) == (
        0,
        {"k": "1.1.0", "m": "1.0.0", "n": "1.2.0"},
    )


def test_of_two_ranges_under_a_wide_requirement_the_higher_wins(repo, registry, pin, diverged):
    registry.publish("k", "0.1.0 0.2.0 0.3.0")
    diverged(*(lambda m=m: pin("a", {"k": ">=0.1, <0.4"}, f"k 0.{m}.0") for m in (3, 2, 1)))
    repo.run("git", "merge", "side")
    assert (repo.guards("--fix").status, held(repo, "k", "a")) == (0, ["0.2.0"])


def test_two_new_commits_of_one_source_are_the_users_to_resolve(repo, registry, upstream, diverged):
    source = upstream({"g": ""})
    repo.workspace("a", f"g = {source.pin()}")
    diverged(
        *(
            lambda v=v: (source.release(v), repo.cargo("a", "update"))
            for v in ("0.1.1", "0.2.0", "0.1.2")
        )
    )
    repo.run("git", "merge", "side")
    result = repo.guards("--fix")
    assert (result.status, "each side moved g to another commit" in result.stderr) == (1, True)
