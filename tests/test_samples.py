"""The monorepos in testdata/: one is clean, and the other shows every guard."""

import shutil

import pytest

from guards.checks.registry import GUARDS
from tests.support.repository import PROJECT


def failing_guards(repo):
    results = (
        repo.check(),
        repo.check("ffi-signatures", "kernel-launches", "--config", "guards-ffi.toml"),
    )
    assert {name for result in results for name in result.json["guards"]} == set(GUARDS)
    return {code.partition("/")[0] for result in results for code, *_ in result.summary}


@pytest.mark.parametrize(("sample", "failing"), [("clean", set()), ("drifted", set(GUARDS))])
def test_what_each_sample_shows(repo, advisory_db, sample, failing):
    advisory_db.add("log", ">=0.4.27")
    shutil.copytree(PROJECT / "testdata" / sample, repo.root, dirs_exist_ok=True)
    repo.write("guards.toml", repo.read("guards.toml") + "[advisories]\n")
    assert failing_guards(repo) == failing


def test_align_makes_the_drifted_examples_locks_those_of_the_clean_sample(repo, registry):
    shutil.copytree(PROJECT / "testdata/drifted", repo.root, dirs_exist_ok=True)
    registry.publish_locked(PROJECT / "testdata")
    assert repo.guards("--align", "--to", "majority", "--verify").status == 0
    clean = PROJECT / "testdata/clean"
    locks = sorted(path.relative_to(clean) for path in clean.glob("examples/**/Cargo.lock"))
    assert len(locks) == 4
    assert [repo.read(lock) for lock in locks] == [
        (clean / lock).read_bytes().decode() for lock in locks
    ]
