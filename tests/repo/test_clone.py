"""Keeping a copy of another repository."""

import os
from datetime import UTC, datetime

import pytest

from guards.errors import CannotRun
from guards.repo.clone import clone_or_update, head_of


@pytest.fixture
def origin(new_repo, monkeypatch):
    origin = new_repo("origin")
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, origin.env[name])
    origin.env = origin.env | {"GIT_COMMITTER_DATE": "2020-02-03T04:05:06Z"}
    origin.write("old.md", "one")
    origin.commit()
    return origin


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "home/db"


def names(folder):
    return sorted(set(os.listdir(folder)) - {"db..lock"})


def test_a_clone_is_made_and_then_follows_its_origin(origin, folder):
    first = clone_or_update(origin.root.as_uri(), folder)
    head = origin.git("rev-parse", "HEAD"), datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)
    assert first == (None, head)
    assert origin.git("remote", "get-url", "origin", cwd=folder) == origin.root.as_uri()
    origin.git("mv", "old.md", "new.md")
    commit = origin.commit()
    second = clone_or_update(str(origin.root), folder)
    assert (second.before, second.after.commit) == (head, commit)
    assert (names(folder), names(folder.parent)) == ([".git", "new.md"], ["db"])


def test_a_failed_fetch_leaves_nothing_and_changes_nothing(origin, folder):
    absent = str(origin.root / "absent")
    with pytest.raises(CannotRun, match=r"cannot fetch:\n.*absent"):
        clone_or_update(absent, folder)
    assert names(folder.parent) == []
    folder.mkdir()
    head = clone_or_update(str(origin.root), folder).after
    with pytest.raises(CannotRun, match="cannot fetch"):
        clone_or_update(absent, folder)
    assert head_of(folder) == head


def test_what_is_no_such_clone_is_left_as_it_is(origin, new_repo):
    other = new_repo("other")
    other.write("notes/mine.md", "mine")
    commit = other.commit()
    before = other.snapshot()
    assert head_of(other.root / "notes") is None
    for place in ("notes", "notes/mine.md"):
        with pytest.raises(CannotRun, match="is no git clone"):
            clone_or_update(str(origin.root), other.root / place)
    with pytest.raises(CannotRun, match="another history"):
        clone_or_update(str(origin.root), other.root)
    assert {path: other.snapshot()[path] for path in before} == before
    assert other.git("rev-parse", "HEAD") == commit


def test_an_edit_in_the_clone_is_not_overwritten(origin, folder):
    clone_or_update(str(origin.root), folder)
    (folder / "old.md").write_text("mine")
    origin.write("old.md", "two")
    origin.commit()
    with pytest.raises(CannotRun, match="changes of its own"):
        clone_or_update(str(origin.root), folder)
    assert (folder / "old.md").read_text() == "mine"


def test_the_repository_of_a_hook_is_not_touched(origin, folder, repo, monkeypatch):
    repo.write("mine.md", "mine")
    repo.commit()
    places = {"DIR": ".git", "COMMON_DIR": ".git", "WORK_TREE": "."}
    places |= {"INDEX_FILE": ".git/index", "OBJECT_DIRECTORY": ".git/objects"}
    for name, place in places.items():
        monkeypatch.setenv(f"GIT_{name}", str(repo.root / place))

    def everything():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    before, environment = everything(), dict(os.environ)
    clone_or_update(str(origin.root), folder)
    assert (everything(), dict(os.environ)) == (before, environment)
    assert (names(folder), origin.git("status", "--short", cwd=folder)) == ([".git", "old.md"], "")
