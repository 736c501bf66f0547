import pytest

from tests.checks.configured import summary
from tests.support.locks import CRATES_IO, entry, lock_text, locked_workspace

COMMIT, OTHER = "a" * 40, "b" * 40


def with_lock(repo, folder, *entries, version=4):
    repo.workspace(folder)
    repo.write(f"{folder}/Cargo.lock", lock_text(*entries, version=version))


def test_the_whole_json_report(repo):
    repo.write("guards.toml", 'lock-parity = [{ prefer = "majority" }]')
    for folder, version in {"a": "1.0.0", "b": "1.0.0", "c": "1.2.0"}.items():
        locked_workspace(repo, folder, f"k {version}")
    result = repo.check("lock-parity")
    assert result.status == 1
    assert result.json == {
        "schema": 1,
        "findings": [
            {
                "code": "lock-parity/version",
                "severity": "error",
                "subject": "k",
                "message": "k 1.x is locked at 2 versions",
                "help": "`guards --align --to highest` moves 2 pins up to 1.2.0; "
                "`guards --align` moves 1 pin down to 1.0.0",
                "fixable": True,
                "expected": "1.0.0",
                "notes": [],
                "locations": [{"path": "c/Cargo.lock", "line": 12, "column": 1, "found": "1.2.0"}],
            }
        ],
        "guards": {"lock-parity": {"locks": 3, "crates": 1}},
        "undecided": [],
    }


def test_a_tie_goes_to_the_highest_by_semver(repo):
    locked_workspace(repo, "a", "k 1.9.0")
    locked_workspace(repo, "b", "k 1.10.0")
    assert repo.check().summary == [("lock-parity/version", "k", ["a/Cargo.lock"])]


def test_other_ranges_and_local_namesakes_are_no_drift(repo):
    locked_workspace(repo, "a", "log 0.4.20", "k 1.0.0", "z 0.0.1")
    locked_workspace(repo, "b", "k 2.0.0", "z 0.0.2")
    with_lock(repo, "c", entry("log", "0.4.1", None))
    assert summary(repo, "lock-parity") == []


def test_one_git_source_at_two_commits_however_its_url_is_spelled(repo):
    with_lock(
        repo,
        "a",
        entry("g", "1.0.0", f"git+https://github.com/O/G.git?branch=x/y#{COMMIT}"),
        version=3,
    )
    for folder in "bc":
        with_lock(
            repo, folder, entry("g", "1.0.0", f"git+https://github.com/o/g?branch=x%2Fy#{OTHER}")
        )
    result = repo.check("lock-parity")
    assert result.summary == [("lock-parity/version", "g", ["a/Cargo.lock"])]
    assert f"guards repin g --precise {OTHER}" in result.findings[0]["help"]


def test_sets_of_sources_are_compared(repo):
    fork = f"git+https://example.com/k?tag=v1#{COMMIT}"
    for folder in "ab":
        with_lock(repo, folder, entry("k", "1.0.0", CRATES_IO), entry("k", "1.0.0", fork))
    assert summary(repo, "lock-parity") == []
    with_lock(repo, "c", entry("k", "1.0.0", fork))
    assert summary(repo, "lock-parity") == [("lock-parity/source", "k", ["c/Cargo.lock"])]


def test_groups_are_judged_apart_and_dead_locks_not_at_all(repo):
    for folder, version in {"x/a": "1.0.0", "x/b": "1.0.0", "y/a": "1.1.0"}.items():
        locked_workspace(repo, folder, f"k {version}")
    repo.write("x/dead/Cargo.lock", lock_text(entry("k", "1.5.0")))
    repo.write("guards.toml", '[[lock-parity]]\npaths = ["x"]\n[[lock-parity]]\npaths = ["y", "z"]')
    assert summary(repo, "lock-parity") == [("config/no-match", "z", ["guards.toml"])]


def test_duplicate_local_crates_are_found_only_on_request(repo):
    for folder in "abc":
        repo.package(f"{folder}/helper", version="0.2.0" if folder == "c" else "0.1.0")
        repo.workspace(folder, 'helper = { path = "helper" }\nshared = { path = "../shared" }')
        repo.write(f"{folder}/Cargo.lock", lock_text())
    repo.package("shared")
    assert summary(repo, "lock-parity") == []
    repo.write("guards.toml", "[[lock-parity]]\nunique-local-crates = true")
    assert summary(repo, "lock-parity") == [
        ("lock-parity/duplicate-local", "helper", ["a/helper/Cargo.toml", "b/helper/Cargo.toml"])
    ]


@pytest.mark.parametrize(("folders", "doubted"), [("abc", "c"), ("bc", "bc")])
def test_one_release_has_one_checksum_in_every_group(repo, folders, doubted):
    for folder in folders:
        locked_workspace(repo, folder, "k 1.0.0", "same 1.0.0")
    repo.write("c/Cargo.lock", repo.read("c/Cargo.lock").replace("0" * 64, "1" * 64, 1))
    repo.write("guards.toml", "".join(f'[[lock-parity]]\npaths = ["{f}"]\n' for f in folders))
    locks = [f"{folder}/Cargo.lock" for folder in doubted]
    assert summary(repo, "lock-parity") == [("lock-parity/checksum", "k", locks)]


def test_an_excluded_reference_counts_and_must_be_readable(repo):
    for folder in ("base", "app"):
        locked_workspace(repo, folder, "k 1.0.0")
    repo.write("guards.toml", 'exclude = ["base"]\n[[lock-parity]]\nprefer = "base/Cargo.lock"')
    assert summary(repo, "lock-parity") == []
    repo.edit("app/Cargo.lock", "0" * 64, "1" * 64)
    assert [code for code, *_ in summary(repo, "lock-parity")] == ["lock-parity/checksum"]
    repo.write("base/Cargo.lock", "[[package")
    broken = "base/Cargo.lock"
    assert summary(repo, "lock-parity") == [("files/unreadable", broken, [broken])]
