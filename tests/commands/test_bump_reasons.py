"""`bump` says "already as new" only when that is so, and gives true reasons."""

import pytest

from tests.support.index import held
from tests.support.locks import versions


def test_a_dependent_moves_for_a_named_crate_or_is_named(repo, registry, pin):
    for version in ("1.0.0", "1.1.0"):
        registry.publish("back", version)
        registry.publish("front", version, {"back": f"={version}"})
    registry.publish("back", "1.2.0")
    pin("a", {"front": "1"}, "front 1.0.0", "back 1.0.0")
    assert repo.guards("bump", "back").status == 0
    assert versions(repo, "a") == {"front": "1.1.0", "back": "1.1.0"}
    result = repo.guards("bump", "back")
    assert (result.status, "front 1.1.0 requires back =1.1.0" in result.stderr) == (1, True)


def test_one_of_two_rival_upgrades_is_made(repo, registry, pin):
    registry.publish("n", "1.0.0 1.1.0")
    registry.publish("k", "1.0.0", {"n": "1"})
    registry.publish("k", "1.1.0", {"n": "=1.0.0"})
    registry.publish("s", "1.0.0", {"k": "1"})
    pin("a", {"n": "1", "s": "1"}, "n 1.0.0", "k 1.0.0", "s 1.0.0")
    pin("b", {"k": "1"}, "n 1.0.0", "k 1.0.0")
    result = repo.guards("bump")
    assert (versions(repo, "b"), repo.guards().status) == ({"k": "1.0.0", "n": "1.1.0"}, 0)
    assert "k 1.1.0 requires n =1.0.0" in result.stdout
    before = repo.snapshot()
    assert (repo.guards("bump").status, repo.changed_since(before)) == (0, [])


def test_an_allowed_pin_is_named_and_fails_a_bump_that_moved_nothing(repo, registry, pin):
    registry.publish("k", "1.0.0 1.1.0")
    pin("ab", {"k": "1"}, "k 1.0.0")
    repo.write("guards.toml", 'allow = [{ code = "lock-parity", paths = ["a"], reason = "r" }]')
    first, second = repo.guards("bump"), repo.guards("bump")
    assert (first.status, second.status, held(repo, "k", "ab")) == (0, 1, ["1.0.0", "1.1.0"])
    assert "an [[allow]] keeps the pin in a/Cargo.lock" in first.stdout
    assert "as new as" not in second.stdout


@pytest.mark.parametrize(("ignored", "status"), [("Cargo.lock", 1), ("a/Cargo.lock", 0)])
def test_a_lock_that_git_ignores_is_named(repo, registry, pin, ignored, status):
    registry.publish("k", "1.0.0")
    pin("ab", {"k": "1"}, "k 1.0.0")
    repo.write(".gitignore", ignored)
    before = repo.snapshot()
    result = repo.guards("bump")
    assert (result.status, "as new as" in result.stdout) == (status, False)
    assert ("git ignores them" in result.stdout, repo.changed_since(before)) == (True, [])


@pytest.mark.parametrize("command", [["bump", "n"], ["repin", "n", "--version", "1.1.0"]])
def test_a_corrupt_lock_is_left_to_its_own_fix(repo, registry, pin, command):
    for name in "kn":
        registry.publish(name, "1.0.0 1.1.0")
    pin("a", {"k": "1", "n": "1"}, "k 1.0.0", "k 1.1.0", "n 1.0.0")
    before = repo.snapshot()
    result = repo.guards(*command)
    assert (result.status, repo.changed_since(before), "corrupt" in result.stderr) == (1, [], True)
    assert (repo.guards("--fix").status, versions(repo, "a")) == (0, {"k": "1.1.0", "n": "1.0.0"})


def test_a_named_crate_that_would_push_out_a_patch_fails(repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    registry.publish("p", "1.0.0", {"k": "1"})
    repo.workspace("k", version="1.0.0")
    repo.workspace("a", 'p = "1"', more='[patch.crates-io]\nk = { path = "../k" }')
    repo.lock("a")
    registry.publish("p", "1.1.0", {"k": "1.1"})
    result = repo.guards("bump", "p")
    assert (result.status, versions(repo, "a")) == (1, {"p": "1.0.0"})
    assert "it would take k from crates.io" in result.stderr


def test_what_only_a_refused_move_made_room_for_stays_in_the_whole_group(repo, registry, pin):
    registry.publish("d", "1.1.0 1.2.0")
    registry.publish("f", "1.0.0", rust_version="1.85")
    registry.publish("f", "1.2.0")
    registry.publish("p", "1.0.0", {"d": "=1.1.0", "f": "1.1"})
    registry.publish("p", "1.1.0", {"f": "<=1.0.0"})
    pin("a", {"p": "1", "d": "1"}, "p 1.0.0", "d 1.1.0", "f 1.2.0", rust_version="1.70")
    pin("b", {"d": "1"}, "d 1.1.0")
    before = repo.snapshot()
    result = repo.guards("bump")
    assert (result.status, repo.changed_since(before)) == (0, [])
    assert "p 1.1.0 requires f <=1.0.0 and f would have to go below 1.2.0" in result.stdout


def test_the_advice_for_a_named_crate_that_stays_works(repo, registry, pin):
    registry.publish("n", "1.0.0 1.1.0")
    registry.publish("k", "1.0.0", {"n": "1"})
    registry.publish("k", "1.1.0", {"n": "=1.0.0"})
    pin("a", {"k": "1"}, "k 1.0.0", "n 1.1.0")
    said = repo.guards("bump", "k").stderr
    assert ("[[allow]]" in said, "`guards bump k@1.1.0`" in said) == (False, True)
    assert repo.guards("bump", "k@1.1.0").status == 0
    assert versions(repo, "a") == {"k": "1.1.0", "n": "1.0.0"}
