import pytest

from guards.repo.git_store import GitStore
from guards.repo.history import Conflicts


@pytest.mark.parametrize(
    ("command", "ours", "theirs"), [("merge", b"topic", b"main"), ("rebase", b"main", b"topic")]
)
def test_the_sides_of_a_conflict(repo, command, ours, theirs):
    def commit(text, *names):
        for name in names:
            repo.write(name, text)
        repo.commit()

    commit("base", "sub/é dited", "sub/calm", "outside")
    repo.git("branch", "topic")
    commit("main", "sub/é dited", "sub/added", "outside")
    repo.git("switch", "-q", "topic")
    commit("topic", "sub/é dited", "sub/added", "outside")
    assert repo.run("git", command, "main").status == 1
    conflicts = Conflicts(GitStore(repo.root / "sub"))
    assert conflicts.paths == ["added", "é dited"]
    assert conflicts.sides("é dited") == (b"base", ours, theirs)
    assert conflicts.sides("added") == (None, ours, theirs)
    assert conflicts.sides("calm") is None
