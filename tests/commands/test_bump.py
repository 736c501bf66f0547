import pytest

from tests.support.locks import sources, versions


@pytest.fixture
def behind(repo, registry):
    """Three aligned workspaces, and newer releases of all that they hold."""
    registry.publish("k", "1.0.0")
    registry.publish("j", "1.0.0")
    for folder in "abc":
        repo.workspace(folder, 'k = "1"\nj = "1"')
        repo.lock(folder)
    registry.publish("k", "1.1.0 1.2.0 2.0.0")
    registry.publish("j", "1.1.0")
    return repo


def bump(repo, *arguments, status=0):
    result = repo.guards("bump", *arguments)
    assert result.status == status, result
    assert all(repo.cargo_accepts(folder) for folder in "abc")
    return result


def held(repo, crate):
    return [versions(repo, folder).get(crate) for folder in "abc"]


def test_everything_is_refreshed_within_its_range(behind):
    assert behind.guards("--bump").status == 0
    assert (held(behind, "k"), held(behind, "j")) == (["1.2.0"] * 3, ["1.1.0"] * 3)
    assert bump(behind).stdout == "every pin is already as new as it can be\n"


def test_only_the_named_crate_moves(behind):
    bump(behind, "k")
    assert (held(behind, "k"), held(behind, "j")) == (["1.2.0"] * 3, ["1.0.0"] * 3)


def test_the_group_stops_at_the_highest_version_that_all_can_take(behind):
    behind.edit("c/Cargo.toml", 'k = "1"', 'k = ">=1, <1.2"')
    result = bump(behind)
    assert held(behind, "k") == ["1.1.0"] * 3
    assert "k stops at 1.1.0, not 1.2.0: in c, c requires k >=1, <1.2" in result.stdout


def test_a_bump_is_never_a_downgrade(behind):
    behind.lock("a", "k@1.1.0")
    behind.edit("c/Cargo.toml", 'k = "1"', 'k = "=1.0.0"')
    assert "c requires k =1.0.0" in bump(behind, status=1).stderr
    assert held(behind, "k") == ["1.2.0", "1.2.0", "1.0.0"]


def test_a_stated_version_reaches_every_live_lock_of_its_range(behind):
    behind.write(
        "guards.toml",
        '[[lock-parity]]\npaths = ["a", "b"]\n[[allow]]\ncode = "lock-parity"\npaths = ["b"]\nreason = "r"',
    )
    behind.workspace("next", 'k = "2"')
    behind.lock("next")
    bump(behind, "k@1.1.0")
    assert (held(behind, "k"), versions(behind, "next")) == (["1.1.0"] * 3, {"k": "2.0.0"})


@pytest.mark.parametrize("request_", ["k", "k@1.3.0"])
def test_what_must_move_along_stays_aligned(behind, registry, request_):
    registry.publish("k", "1.3.0", {"j": "1.1"})
    behind.workspace("c", 'j = "1"')
    behind.lock("c")
    bump(behind, request_)
    assert (held(behind, "k"), held(behind, "j")) == (["1.3.0", "1.3.0", None], ["1.1.0"] * 3)


@pytest.mark.parametrize("arguments", [[], ["k"], ["k@1.2.0"]])
def test_git_pins_stay_where_they_were(behind, upstream, arguments):
    remote = upstream({"g": 'k = "1"'})
    behind.workspace("a", f'k = "1"\ng = {remote.pin()}')
    behind.lock("a")
    remote.release("0.1.1")
    bump(behind, *arguments)
    assert sources(behind, "a", "g")[0].endswith(remote.first)
    assert held(behind, "k") == ["1.2.0"] * 3


def test_a_version_that_does_not_exist_changes_nothing(behind):
    before = behind.snapshot()
    assert "k stays at 1.0.0, not 1.7.0" in bump(behind, "k@1.7.0", status=1).stderr
    assert behind.changed_since(before) == []


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("kk", "no lock holds `kk`; did you mean `k`?"),
        ("k@1.1", "`1.1` is not a version"),
        ("k@2.0.0", "`guards repin k --version 2.0.0`"),
    ],
)
def test_usage_errors(behind, argument, words):
    assert words in bump(behind, argument, status=2).stderr


def test_dry_run(behind):
    before = behind.snapshot()
    result = behind.guards("bump", "k@1.1.0", "j", "--dry-run", env={"CARGO": "no-such-cargo"})
    assert "would ask cargo for newer releases of 1 crate in 3 locks" in result.stdout
    assert "k  1.0.0 → 1.1.0  (3 locks: a, b and c)" in result.stdout
    assert behind.changed_since(before) == []


@pytest.mark.parametrize(
    "config",
    [
        '[[lock-parity]]\npaths = ["a", "b"]\n[[lock-parity]]\npaths = ["b", "c"]\n',
        '[[lock-parity]]\npaths = ["b", "c"]\nprefer = "a/Cargo.lock"\n',
    ],
)
def test_groups_that_share_or_follow_a_lock_move_as_one(behind, config):
    behind.write("guards.toml", config)
    behind.edit("a/Cargo.toml", 'k = "1"', 'k = ">=1, <1.2"')
    bump(behind)
    assert held(behind, "k") == ["1.1.0"] * 3


@pytest.mark.parametrize("arguments", [(), ("k",)])
def test_a_yanked_pin_stays_and_stops_nothing(behind, registry, arguments):
    index = registry.folder / "index/1/j"
    index.write_text(index.read_text().replace('"yanked": false', '"yanked": true'))
    bump(behind, *arguments)
    assert (held(behind, "k"), held(behind, "j")) == (["1.2.0"] * 3, ["1.0.0"] * 3)


def test_build_metadata_may_be_left_off(behind, registry):
    registry.publish("k", "1.3.0+lib.7 1.4.0+lib.8")
    bump(behind, "k@1.3.0")
    assert held(behind, "k") == ["1.3.0+lib.7"] * 3


def test_a_pin_under_a_wide_requirement_is_refreshed_within_its_range(behind):
    for folder in "abc":
        behind.edit(f"{folder}/Cargo.toml", 'k = "1"', 'k = ">=1, <3"')
    bump(behind, "k")
    assert held(behind, "k") == ["1.2.0"] * 3


def test_what_comes_along_never_takes_another_lock_down(behind, registry):
    registry.publish("d", "1.0.0 1.1.0 1.2.0")
    for folder, version in {"x": "1.0.0", "y": "1.0.0", "z": "1.2.0"}.items():
        behind.workspace(folder, 'd = "1"')
        behind.lock(folder, f"d@{version}")
    registry.publish("k", "1.3.0", {"d": "1"})
    before = behind.snapshot()
    bump(behind, "k@1.3.0")
    assert held(behind, "d") == ["1.2.0"] * 3
    assert behind.changed_since(before) == [f"{folder}/Cargo.lock" for folder in "abc"]


def test_a_lock_that_fails_after_a_first_move_is_as_it_was(behind, wrapped_cargo):
    is_second_move = """'"k"\\nversion = "1.1.0"' in open(lock).read()"""
    cargo = wrapped_cargo(before=f"if {is_second_move}: sys.exit(9)")
    before = behind.snapshot()
    result = behind.guards("bump", "j", "k@1.1.0", env=cargo.env)
    assert (result.status, behind.changed_since(before)) == (1, [])
    assert "left as it was" in result.stderr
