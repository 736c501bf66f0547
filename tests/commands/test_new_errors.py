"""A fix runs the guards on its result before it writes."""

import pytest

from guards.cli.main import run
from guards.commands import new_errors
from tests.support.index import held
from tests.support.locks import versions

BOTH = {"k": "1", "n": "1"}


@pytest.fixture
def behind(repo, registry, pin):
    for name in "kn":
        registry.publish(name, "1.0.0 1.1.0", package={"license": "MIT"})
    pin("ab", BOTH, "k 1.0.0", "n 1.0.0")
    return repo


@pytest.fixture
def published(behind):
    behind.workspace("k", version="1.0.0")
    behind.write("guards.toml", '[[published-crates]]\npath = "k"\n')
    return behind


def test_a_move_that_would_add_an_error_is_left_out_and_named(published):
    result = published.guards("bump")
    assert (result.status, versions(published, "a")) == (1, {"k": "1.0.0", "n": "1.1.0"})
    assert "published-crates/lock-version" in result.stderr
    assert published.guards().status == 0


@pytest.mark.parametrize("arguments", [["k@1.1.0"], ["--force"]])
def test_a_move_that_the_user_insists_on_is_made_with_a_warning(published, arguments):
    result = published.guards("bump", *arguments)
    assert (result.status, held(published, "k", "ab")) == (0, ["1.1.0"] * 2)
    assert "warning: this adds an error[published-crates/lock-version]" in result.stdout


def test_the_move_is_found_where_the_error_names_no_crate(behind):
    rule = r"""text-rules = [{ name = "r", paths = ["*/Cargo.lock"], forbid = ['"n"\nversion = "1.1'] }]"""
    behind.write("guards.toml", rule)
    assert behind.guards("bump").status == 1
    assert versions(behind, "b") == {"k": "1.1.0", "n": "1.0.0"}


def test_one_pin_of_many_is_found_in_a_few_checks(repo, registry, pin, monkeypatch):
    names = [f"k{number}" for number in range(32)]
    for name in names:
        registry.publish(name, "1.0.0 1.1.0")
    pin("a", dict.fromkeys(names, "1"), *(f"{name} 1.0.0" for name in names))
    rule = r"""text-rules = [{ name = "r", paths = ["a"], forbid = ['"k7"\nversion = "1.1'] }]"""
    repo.write("guards.toml", rule)
    for name, value in repo.env.items():
        monkeypatch.setenv(name, value)
    checks, check = [], new_errors.run_guards
    monkeypatch.setattr(new_errors, "run_guards", lambda *a: checks.append(a) or check(*a))
    assert run(["bump", "--root", str(repo.root)]) == 1
    assert [name for name, version in versions(repo, "a").items() if version == "1.0.0"] == ["k7"]
    assert len(checks) < len(names)


def test_an_error_that_fix_removes_stops_nothing(behind, registry):
    behind.write("guards.toml", 'licenses.inventory = "licenses.csv"')
    assert behind.guards("--fix").status == 0
    registry.publish("new", "1.0.0", package={"license": "MIT"})
    registry.publish("k", "1.2.0", {"new": "1"}, package={"license": "MIT"})
    result = behind.guards("bump")
    assert (result.status, held(behind, "k", "ab")) == (0, ["1.2.0"] * 2), result
    assert "next: `guards licenses --fix`" in result.stdout
    assert behind.guards("licenses", "--fix").status == 0


def test_a_move_that_would_make_another_crate_drift_is_left_out(behind, registry, pin):
    registry.publish("k", "1.2.0", {"n": "1.1"})
    pin("c", {"n": "=1.0.0"}, "n 1.0.0")
    behind.guards("bump", "k")
    assert (held(behind, "k", "ab"), behind.guards().status) == (["1.1.0"] * 2, 0)


def test_an_edit_that_would_add_an_error_is_left_out(repo):
    repo.write("old.md", "Use `k::Old`.\n")
    repo.write("other.md", "Use `k::Old`.\n")
    repo.write(
        "guards.toml",
        """
        api-paths = [{ paths = ["*.md"], moved = { "k::Old" = "k::new::Old" } }]
        text-rules = [{ name = "r", paths = ["old.md"], forbid = ["new"] }]
        """,
    )
    before = repo.snapshot()
    result = repo.guards("--fix")
    assert (result.status, repo.changed_since(before)) == (1, ["other.md"])
    assert "old.md is left alone" in result.stderr


@pytest.mark.parametrize("command", ["bump", "align"])
def test_an_unresolved_workspace_stops_only_an_atomic_fix(behind, registry, pin, command):
    registry.publish("gone", "1.0.0")
    pin(["stuck"], BOTH | {"gone": "1"}, "k 1.0.0", "n 1.0.0", "gone 1.0.0")
    (registry.folder / "index/go/ne/gone").unlink()
    if command == "align":
        pin("cdef", BOTH, "k 1.1.0", "n 1.0.0")
    before = behind.snapshot()
    assert (behind.guards(command, "--atomic").status, behind.changed_since(before)) == (1, [])
    assert (behind.guards(command).status, held(behind, "k", "ab")) == (1, ["1.1.0"] * 2)
