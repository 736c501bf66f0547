"""A major upgrade, a release, and a source that is out of reach."""

import pytest

from guards.cli import fixing
from tests.support.cargo import posix_only
from tests.support.index import held
from tests.support.locks import versions

BOTH = {"k": "1", "n": "1"}


@pytest.fixture
def majors(repo, registry, pin):
    registry.publish("k", "0.7.0 0.8.0 0.9.0 0.9.3 0.9.4")
    registry.publish("p", "1.0.0", {"k": "0.8"})
    pin("a", {"k": "0.8", "p": "1"}, "k 0.8.0", "p 1.0.0")
    pin("b", {"k": "0.7"}, "k 0.7.0")
    return repo


def test_repin_moves_one_range_beside_a_third_party(majors):
    before = majors.snapshot()
    result = majors.guards("repin", "k@0.8", "--version", "0.9")
    assert (result.status, majors.changed_since(before)) == (0, ["a/Cargo.lock", "a/Cargo.toml"])
    assert (held(majors, "k", "a"), "p 1.0.0" in result.stdout) == (["0.8.0 0.9.4"], True)


def test_a_shared_crate_must_leave_its_old_range(majors):
    majors.write("guards.toml", 'shared-pins = [{ crates = ["k"], authority = "a" }]')
    before = majors.snapshot()
    result = majors.guards("repin", "k@0.8", "--version", "0.9")
    assert (result.status, majors.changed_since(before)) == (1, [])


@pytest.mark.parametrize("request_", ["k@0.5", "k@new", "k@"])
def test_a_range_that_nothing_requires_is_refused(majors, request_):
    assert majors.guards("repin", request_, "--version", "0.9").status == 2


@pytest.mark.parametrize(
    ("old", "locked", "asked", "new"),
    [
        ("0.9.3", "0.9.3", "0.9", "0.9.3"),
        ("0.9.3", "0.9.3", "0.9.0", "0.9.0"),
        ("=0.8.0", "0.8.0", "0.9", "=0.9.4"),
        ("~0.8", "0.8.0", "0.9.3", "~0.9.3"),
        ("=0.8.0", "0.8.0", "^0.9", "^0.9"),
    ],
)
def test_repin_loosens_no_requirement_unless_told_to(repo, registry, pin, old, locked, asked, new):
    registry.publish("k", "0.8.0 0.9.0 0.9.3 0.9.4")
    pin("a", {"k": old}, f"k {locked}")
    assert repo.guards("repin", "k", "--version", asked).status == 0
    assert (f'k = "{new}"' in repo.read("a/Cargo.toml"), repo.cargo_accepts("a")) == (True, True)


def test_repin_path_follows_a_breaking_release(repo, registry):
    repo.workspace("core", name="core1")
    for folder in "ab":
        repo.workspace(folder, 'core1 = { path = "../core", version = "0.1.0" }')
        repo.lock(folder)
    repo.edit("core/Cargo.toml", "0.1.0", "0.2.0")
    assert "guards repin core1 --path core" in repo.guards().stdout
    assert repo.guards("repin", "core1", "--path", "core").status == 0
    assert '"0.2.0"' in repo.read("b/Cargo.toml")
    assert (repo.guards().status, repo.cargo_accepts("b")) == (0, True)


def test_repin_names_what_moves_along_and_updates_the_inventory(repo, registry, pin):
    for name in "kn":
        registry.publish(name, "1.0.0 2.0.0", package={"license": "MIT"})
    pin("a", BOTH, "k 1.0.0", "n 1.0.0")
    config = (
        'shared-pins = [{ crates = ["k", "n"], authority = "a" }]\nlicenses.inventory = "l.csv"'
    )
    repo.write("guards.toml", config)
    assert repo.guards("--fix").status == 0
    result = repo.guards("repin", "k", "--version", "2.0.0")
    assert "n moved along" in result.stdout
    assert (repo.read("l.csv").count("2.0.0"), "1.0.0" in repo.read("l.csv")) == (2, False)


def test_one_unreachable_git_source_is_one_failure(repo, two, wrapped_cargo):
    for folder, minor in zip("abc", (0, 1, 2), strict=True):
        two(folder, minor, 0)
        repo.edit(f"{folder}/Cargo.toml", 'k = "1"', f'k = "1.{minor}"')
    cargo, gone = wrapped_cargo(), (repo.root.parent / "gone").as_uri()
    result = repo.guards("repin", "k", "--git", gone, "--tag", "v1", "-j1", env=cargo.env)
    assert (result.status, result.stderr.count("error: ")) == (1, 1), result
    assert sum("--offline" not in call for call in cargo.calls) == 1


def test_long_work_shows_progress_in_a_log(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(fixing.time, "monotonic", lambda: now[0])
    with fixing.Progress() as shown:
        for done, seconds in enumerate((0, 1, 3, 4, 14)):
            now[0] = seconds
            shown.show(done, 200, f"ex/{done}")
    assert capsys.readouterr().err.splitlines() == [
        f"resolving: {n} of 200 workspaces, now ex/{n}" for n in (2, 4)
    ]


@posix_only
def test_a_quote_in_the_roots_path(new_repo, registry):
    registry.publish("k", "1.0.0", package={"license": "MIT"})
    repo = new_repo('a "quoted" name')
    repo.workspace("a", 'k = "1"')
    repo.write("guards.toml", 'licenses.inventory = "l.csv"\nlock-health.require-locks = ["a"]')
    assert (repo.guards("--fix").status, "k,1.0.0,MIT" in repo.read("l.csv")) == (0, True)


def test_a_newcomer_with_a_wide_requirement_takes_the_range_that_the_lock_has(repo, registry, pin):
    registry.publish("k", "0.1.0 0.2.0")
    registry.publish("p", "1.0.0 2.0.0", {"k": ">=0.1, <0.3"})
    pin("a", {"p": "2"}, "p 1.0.0", "k 0.2.0")
    pin("b", {"p": "2"}, "p 2.0.0", "k 0.1.0")
    assert (repo.guards("--fix").status, versions(repo, "a")) == (0, {"k": "0.2.0", "p": "2.0.0"})


def test_one_range_joins_the_version_in_use_and_moves_no_other_lock(majors, pin):
    pin("c", {"k": "0.9"}, "k 0.9.3")
    assert majors.guards("repin", "k@0.7", "--version", "0.9").status == 0
    assert held(majors, "k") == ["0.8.0", "0.9.3", "0.9.3"]
