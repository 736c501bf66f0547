import re

import pytest

from tests.support.index import days_ago, held
from tests.support.locks import versions

K = {"k": "1"}


@pytest.fixture
def fix(repo):
    def run(status=0, config=""):
        repo.write("guards.toml", f"{config}\n[advisories]\n")
        result = repo.guards("advisories", "--fix")
        assert result.status == status, result
        return result

    return run


@pytest.mark.parametrize(
    ("patched", "unaffected", "wanted", "expected"),
    [
        (">=1.0.4", "", "1", "1.0.4"),
        (">=1.9", "<1.0.2", "1", "1.9.0"),
        ("", "<1.0.2", "1", "1.0.1"),
    ],
    ids=["up", "up-however-far", "one-back-from-an-unpatched-one"],
)
def test_the_group_goes_to_the_nearest_safe_release(
    repo, registry, pin, advisory_db, fix, patched, unaffected, wanted, expected
):
    registry.publish("k", "1.0.0 1.0.1 1.0.2 1.0.3 1.0.4 1.9.0")
    advisory_db.write("k", patched, unaffected)
    pin("a", K, "k 1.0.2")
    pin("b", {"k": wanted}, "k 1.0.2")
    fix()
    assert held(repo, "k", "ab") == [expected] * 2


def test_a_safe_version_in_use_comes_first_and_other_drift_stays(
    repo, registry, pin, advisory_db, fix
):
    registry.publish("k", "1.0.0 1.0.1 1.1.0 1.2.0")
    advisory_db.write("k", ">=1.0.1")
    for folders, version in (("a", "1.0.0"), ("bc", "1.1.0"), ("d", "1.2.0")):
        pin(folders, K, f"k {version}")
    fix()
    assert held(repo, "k", "abcd") == ["1.1.0", "1.1.0", "1.1.0", "1.2.0"]


def test_an_unfit_release_is_skipped_but_a_young_one_is_not(repo, registry, pin, advisory_db, fix):
    registry.publish("k", "1.0.0 1.0.2")
    registry.publish("k", "1.0.1", yanked=True)
    registry.publish("k", "1.0.3", rust_version="1.85")
    registry.publish("k", "1.0.4", pubtime=days_ago(0))
    advisory_db.write("k", ">=1.0.1")
    advisory_db.write("k", ">1.0.2", "<1.0.2")
    pin("a", K, "k 1.0.0", rust_version="1.70")
    fix(config="releases.min-age-days = 7")
    assert held(repo, "k", "a") == ["1.0.4"]


@pytest.mark.parametrize(
    ("wanted", "safe", "expected"),
    [("1.0.1", ">=1.0.1", "1.0.1"), ("2", ">=2", "2.0.0"), (None, "", None)],
)
def test_a_parent_moves_within_its_range_where_that_is_the_only_way(
    repo, registry, pin, advisory_db, fix, wanted, safe, expected
):
    registry.publish("k", "1.0.0 1.0.1 1.5.0 2.0.0")
    registry.publish("p", "1.0.0 1.0.1", {"k": "=1.0.0"})
    registry.publish("p", "1.1.0 1.2.0", wanted and {"k": wanted}, pubtime=days_ago(0))
    registry.publish("top", "1.0.0", {"p": "=1.0.0"})
    registry.publish("top", "1.1.0 1.2.0", {"p": "1"})
    advisory_db.write("k", safe)
    pin("ab", {"top": "1"}, "top 1.0.0", "p 1.0.0", "k 1.0.0")
    fix(config="releases.min-age-days = 7")
    pins = {"top": "1.1.0", "p": "1.1.0"} | ({"k": expected} if expected else {})
    assert [versions(repo, folder) for folder in "ab"] == [pins] * 2


@pytest.mark.parametrize(
    ("declared", "pins", "command"),
    [
        ({"k": "=0.7.0"}, ["k 0.7.0"], "repin k@0.7 --version 0.7.1"),
        ({"k": "0.6"}, ["k 0.6.0"], "repin k@0.6 --version 0.7.1"),
        ({"p": "1"}, ["p 1.0.0", "k 0.6.0"], "repin p@1 --version 3.0.0"),
    ],
)
def test_the_named_repin_clears_what_needs_a_manifest_change(
    repo, registry, pin, advisory_db, fix, declared, pins, command
):
    registry.publish("k", "0.6.0 0.7.0 0.7.1")
    registry.publish("p", "1.0.0 2.0.0", {"k": "0.6"})
    registry.publish("p", "3.0.0", {"k": "0.7"})
    advisory_db.write("k", ">=0.7.1")
    pin("a", declared, *pins)
    before = repo.read("a/Cargo.lock")
    assert re.findall(r"`guards (repin .*?)`", fix(1).stderr) == [command]
    assert repo.read("a/Cargo.lock") == before
    assert repo.guards(*command.split()).status == 0
    assert (repo.guards().status, held(repo, "k", "a")) == (0, ["0.7.1"])


def test_a_lock_that_cannot_be_patched_does_not_hold_the_others_back(
    repo, registry, pin, advisory_db, fix
):
    registry.publish("k", "1.0.0 1.0.1")
    advisory_db.write("k", ">=1.0.1")
    pin("ab", K, "k 1.0.0")
    pin("c", {"k": "=1.0.0"}, "k 1.0.0")
    assert "warning: this adds an error[lock-parity/version]" in fix(1).stdout
    assert held(repo, "k") == ["1.0.1", "1.0.1", "1.0.0"]


def test_what_the_safe_release_takes_along_is_aligned(repo, registry, pin, advisory_db, fix):
    registry.publish("n", "1.0.0 1.1.0")
    registry.publish("k", "1.0.0", {"n": "1"})
    registry.publish("k", "1.0.1", {"n": "1.1"})
    advisory_db.write("k", ">=1.0.1")
    pin("a", K, "k 1.0.0", "n 1.0.0")
    pin("b", {"n": "1"}, "n 1.0.0")
    fix()
    assert held(repo, "n", "ab") == ["1.1.0"] * 2


def test_an_ignored_advisory_moves_nothing_and_an_unpatched_warning_fails_nothing(
    repo, registry, pin, advisory_db, fix
):
    registry.publish("k", "1.0.0 1.0.1")
    repo.write("deny.toml", f'advisories.ignore = ["{advisory_db.write("k", ">=1.0.1")}"]')
    advisory_db.write("k", informational="unsound")
    pin("a", K, "k 1.0.0")
    assert "no release is patched" in fix().stdout
    assert held(repo, "k", "a") == ["1.0.0"]


def test_an_exception_that_becomes_needless_stops_no_security_fix(
    repo, registry, pin, advisory_db, fix
):
    registry.publish("k", "1.0.0 1.0.1")
    advisory_db.write("k", ">=1.0.1")
    pin("ac", K, "k 1.0.0")
    pin("b", K, "k 1.0.1")
    result = fix(config='allow = [{ code = "lock-parity", paths = ["b"], reason = "ahead" }]')
    assert (held(repo, "k"), "config/unused-allow" in result.stdout) == (["1.0.1"] * 3, True)


def test_the_named_repin_lowers_no_other_workspace(repo, registry, pin, advisory_db, fix):
    registry.publish("k", "1.0.0 1.0.1 1.5.0")
    advisory_db.write("k", ">=1.0.1")
    pin("a", {"k": "=1.0.0"}, "k 1.0.0")
    pin("b", {"k": "1.5"}, "k 1.5.0")
    pin("c", K, "k 1.5.0")
    assert "`guards repin k@1 --version 1.5.0`" in fix(1).stderr
    assert repo.guards("repin", "k@1", "--version", "1.0.1").status == 0
    assert (held(repo, "k"), 'k = "1.5"' in repo.read("b/Cargo.toml")) == (
        ["1.0.1", "1.5.0", "1.5.0"],
        True,
    )


def test_many_patched_releases_that_bring_another_advisory_are_passed(
    repo, registry, pin, advisory_db, fix
):
    registry.publish("k", "1.0.0 1.1.0")
    registry.publish("k", " ".join(f"1.0.{patch}" for patch in range(1, 12)), {"n": "1"})
    registry.publish("n", "1.0.0")
    advisory_db.write("k", ">=1.0.1")
    advisory_db.write("n")
    pin("a", K, "k 1.0.0")
    fix()
    assert versions(repo, "a") == {"k": "1.1.0"}


def test_a_wide_requirement_lets_the_pin_change_its_range(repo, registry, pin, advisory_db, fix):
    registry.publish("k", "0.1.0 0.2.0 0.2.1")
    advisory_db.write("k", ">=0.2")
    pin("a", {"k": ">=0.1, <0.3"}, "k 0.1.0")
    fix()
    assert (held(repo, "k", "a"), repo.cargo_accepts("a")) == (["0.2.1"], True)


def test_a_parent_that_made_the_crate_optional_is_a_way_out(repo, registry, pin, advisory_db, fix):
    registry.publish("k", "1.0.0 1.0.1")
    registry.publish("p", "1.0.0", {"k": "=1.0.0"})
    registry.publish("p", "1.1.0", {"k": {"req": "=1.0.0", "optional": True}})
    advisory_db.write("k", ">=1.0.1")
    pin("a", {"p": "1"}, "p 1.0.0", "k 1.0.0")
    fix()
    assert versions(repo, "a") == {"p": "1.1.0"}


def test_drift_in_what_the_safe_release_needs_stops_nothing(repo, registry, pin, advisory_db, fix):
    registry.publish("f", "1.0.0 1.1.0")
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.1.0", {"f": "1.1"})
    advisory_db.write("k", ">=1.1")
    pin("a", K, "k 1.0.0")
    pin("b", {"f": "=1.0.0"}, "f 1.0.0")
    assert "error[lock-parity/version]: f 1.x" in fix(1).stdout
    assert held(repo, "k", "a") == ["1.1.0"]


@pytest.mark.parametrize("patched", ["", ">=1.3"])
def test_a_longer_way_down_is_left_to_a_person(repo, registry, pin, advisory_db, fix, patched):
    registry.publish("k", "1.0.0 1.1.0 1.2.0")
    registry.publish("k", "1.3.0", rust_version="1.85")
    advisory_db.write("k", patched, "<1.1")
    pin("a", K, "k 1.2.0", rust_version="1.70")
    assert ("`guards bump k@1.0.0`" in fix(1).stderr, held(repo, "k", "a")) == (True, ["1.2.0"])
    assert repo.guards("bump", "k@1.0.0").status == 0
    fix()


def test_the_advice_names_the_one_release_that_clears_all(repo, registry, pin, advisory_db, fix):
    registry.publish("k", "1.0.0 2.0.1 2.0.5 2.0.6")
    advisory_db.write("k", ">=2.0.1")
    advisory_db.write("k", ">=2.0.5")
    pin("a", K, "k 1.0.0")
    assert set(re.findall(r"`guards (repin .*?)`", fix(1).stderr)) == {"repin k@1 --version 2.0.5"}


def test_a_pin_beside_the_patched_one_moves_if_it_must(repo, registry, pin, advisory_db, fix):
    """`frame` moves its heart to `core`, and both tie `macros` to their own version."""
    registry.publish("clock", "1.0.0", {"frame": "1"})
    registry.publish("clock", "1.0.1", {"core": "1.1"})
    registry.publish("macros", "1.0.0 1.1.0")
    registry.publish("core", "1.1.0", {"macros": "=1.1.0"})
    registry.publish("frame", "1.0.0", {"macros": "=1.0.0"})
    registry.publish("frame", "1.1.0", {"macros": "=1.1.0", "core": "=1.1.0"})
    advisory_db.write("clock", ">=1.0.1")
    pin("a", {"clock": "1", "frame": "1"}, "clock 1.0.0", "frame 1.0.0", "macros 1.0.0")
    fix()
    assert versions(repo, "a") == {"clock": "1.0.1"} | dict.fromkeys(
        ["core", "frame", "macros"], "1.1.0"
    )


def test_the_first_fix_after_init_leaves_a_fixtures_lock(repo, registry, pin, advisory_db):
    registry.publish("k", "1.0.0 1.0.2")
    advisory_db.add("k", ">=1.0.2")
    pin(["app", "tests/fixtures/old"], {"k": "1"}, "k 1.0.0")
    repo.guards("init")
    before = repo.snapshot()
    assert (repo.guards("--fix").status, repo.changed_since(before)) == (0, ["app/Cargo.lock"])


def test_with_no_config_only_a_fix_that_names_the_guard_moves_pins(
    repo, registry, pin, advisory_db
):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.0.1")
    pin("a", {"k": "1"}, "k 1.0.0")
    advisory_db.add("k", ">= 1.0.1")
    assert (repo.guards("--fix").status, versions(repo, "a")) == (0, {"k": "1.0.0"})
    assert (repo.guards("advisories", "--fix").status, versions(repo, "a")) == (0, {"k": "1.0.1"})


def test_a_fix_stops_at_a_database_that_has_lost_advisories(repo, registry, pin, advisory_db):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.0.1")
    pin("a", {"k": "1"}, "k 1.0.0")
    id_ = advisory_db.add("k", unaffected="< 1.0.1")
    (advisory_db.folder / f"crates/k/{id_}.md").unlink()
    assert (repo.guards("bump").status, versions(repo, "a")) == (2, {"k": "1.0.0"})
