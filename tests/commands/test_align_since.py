"""`guards align --since`: completing a bot's update."""

import pytest

from tests.support.index import held


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("minor", [0, 2], ids=["down", "up"])
def test_align_since_follows_what_the_branch_changed(repo, two, minor, is_committed):
    two("a", 1, 0)
    two("bc", 1, 1)
    repo.commit()
    repo.git("switch", "-qc", "bot")
    repo.git("switch", "-q", "main")
    two("c", 1, 2)
    repo.commit()
    repo.git("switch", "-q", "bot")
    two("a", minor, 0)
    if is_committed:
        repo.commit()
    assert repo.guards("align", "--since", "main").status == 0
    assert (held(repo, "k"), held(repo, "n")) == ([f"1.{minor}.0"] * 3, ["1.0.0", "1.1.0", "1.1.0"])


def test_align_since_takes_no_old_pin_from_a_new_lock_or_dependency(repo, two, pin):
    two("ab", 1, 1)
    pin("c", {"k": "1"}, "k 1.1.0")
    repo.commit()
    two("cd", 1, 0)
    assert repo.guards("align", "--since", "HEAD").status == 0
    assert held(repo, "n", "abcd") == ["1.1.0", "1.1.0", "1.1.0", "1.0.0"]


def test_a_changed_commit_is_not_called_aligned(repo, registry, upstream):
    source = upstream({"g": ""})
    for folder in "ab":
        repo.workspace(folder, f"g = {source.pin()}")
        repo.lock(folder)
    repo.commit()
    source.release("0.1.1")
    repo.cargo("a", "update")
    result = repo.guards("align", "--since", "HEAD")
    assert (result.status, "guards repin g --precise" in result.stderr) == (1, True)


def test_a_preferred_lock_that_stays_behind_is_reported(repo, two):
    two("abc", 0, 0)
    repo.write("guards.toml", 'lock-parity = [{ paths = ["a", "b"], prefer = "c/Cargo.lock" }]')
    repo.commit()
    two("a", 1, 0)
    assert repo.guards("align", "--since", "HEAD").status == 1
