"""Locks that cargo would never write, and git pins that may or may not be wrong."""

import pytest

from tests.checks.configured import report
from tests.support.in_process import findings
from tests.support.locks import CRATES_IO, entry, lock_text

GIT = "git+https://example.com/g"
FIRST, SECOND = "a" * 40, "b" * 40


def corrupt(repo, *entries):
    repo.workspace("ex")
    repo.write("ex/Cargo.lock", lock_text(entry("ex", "0.1.0", None), *entries))
    found = [f for f in findings(repo, "lock-health") if f.code == "lock-health/corrupt"]
    assert [f.subject for f in found] in ([], ["ex/Cargo.lock"])
    return [f.message.removeprefix("ex/Cargo.lock is corrupt: ") for f in found]


ONE, TWO, FORK = entry("k", "1.0.0"), entry("k", "2.0.0"), entry("k", "1.0.0", f"{GIT}#{FIRST}")


@pytest.mark.parametrize(
    ("edge", "held", "fault"),
    [
        ("k", [], "has no entry"),
        ("k 1.0.1", [ONE], "has no entry"),
        (f"k 1.0.0 ({GIT})", [ONE], "has no entry"),
        ("k", [ONE, TWO], "fits 2 entries"),
        ("k 1.0.0", [ONE, FORK], "fits 2 entries"),
        ("k", [ONE], None),
        ("k 1.0.0", [ONE, TWO], None),
        ("k 1.0.0", [ONE, entry("k", "1.0.0", None)], None),
        (f"k 1.0.0 ({CRATES_IO})", [ONE, FORK], None),
    ],
)
def test_an_edge_must_name_one_entry(repo, edge, held, fault):
    expected = [f"a 1.0.0 depends on `{edge}`, which {fault}"] if fault else []
    assert corrupt(repo, entry("a", "1.0.0", needs=[edge]), *held) == expected


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("1.0.0", "1.1.0", "1.x"),
        ("0.2.0-rc.1", "0.2.0", "0.2.x"),
        ("0.1.0", "0.2.0", None),
        ("0.0.1", "0.0.2", None),
    ],
)
def test_a_range_has_one_version(repo, first, second, shared):
    expected = [f"it holds k at {first} and {second}, where cargo takes one {shared}"]
    assert corrupt(repo, entry("k", first), entry("k", second)) == (expected if shared else [])


@pytest.mark.parametrize(
    ("other", "is_split"),
    [(f"{GIT}.git#{SECOND}", True), (f"{GIT}#{FIRST}", False), (f"{GIT}?tag=v2#{SECOND}", False)],
)
def test_a_git_source_has_one_commit(repo, other, is_split):
    expected = [f"it holds {GIT} at 2 commits, of which cargo builds one"]
    assert corrupt(repo, FORK, entry("q", "1.0.0", other)) == expected * is_split


def test_cargo_refuses_a_lock_that_lost_an_entry(repo, registry):
    registry.publish("k", "1.0.0")
    registry.publish("a", "1.0.0", {"k": "1"})
    repo.workspace("ex", 'a = "1"')
    repo.lock("ex")
    repo.write("ex/Cargo.lock", repo.read("ex/Cargo.lock").rpartition("\n[[package]]")[0])
    assert not repo.cargo_accepts("ex")
    result = repo.check()
    assert result.status == 1
    assert result.summary == [("lock-health/corrupt", "ex/Cargo.lock", ["ex/Cargo.lock"])]
    assert result.findings[0]["locations"][0]["line"] == 6


def lock_at(repo, folder, rev, commit):
    repo.workspace(folder, f'g = {{ git = "https://example.com/g", rev = "{rev}" }}')
    git = entry("g", "1.0.0", f"{GIT}?rev={rev}#{commit}")
    repo.write(f"{folder}/Cargo.lock", lock_text(entry(folder, "0.1.0", None, ["g"]), git))


@pytest.mark.parametrize(
    ("rev", "severities", "undecided"),
    [
        (FIRST[:7], [], 0),
        (FIRST.upper(), [], 0),
        ("refs/pull/7/head", [], 0),
        ("20240115", [], 1),
        (SECOND, ["warning"], 0),
    ],
)
def test_a_rev_that_is_not_the_commit_may_be_a_tag(repo, rev, severities, undecided):
    lock_at(repo, "ex", rev, FIRST)
    result = report(repo, "lock-health")
    assert [finding.severity for finding in result.findings] == severities
    assert len(result.undecided["lock-health"]) == undecided


def test_a_rev_that_another_lock_shows_to_be_a_commit_is_contradicted(repo):
    lock_at(repo, "right", SECOND[:9], SECOND)
    lock_at(repo, "wrong", SECOND[:9], FIRST)
    (finding,) = findings(repo, "lock-health")
    assert (finding.code, finding.severity) == ("lock-health/unpinned-git", "error")
    assert [at.path for at in finding.locations] == ["wrong/Cargo.lock"]
