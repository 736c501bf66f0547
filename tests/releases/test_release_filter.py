"""No fix brings in an advisory, a yanked release, a newer compiler or a release that is too young."""

import pytest

from tests.support.index import days_ago, held
from tests.support.locks import versions

K = {"k": "1"}
MIN_AGE = "[releases]\nmin-age-days = 7\n"
# How a release is made unfit, and a word of the report.
RISKS = {
    "vulnerable": ({}, "RUSTSEC-2025-9001"),
    "unsound": ({}, "is unsound"),
    "yanked": ({"yanked": True}, "is yanked"),
    "rust-version": ({"rust_version": "1.85"}, "needs Rust 1.85"),
    "young": ({"pubtime": days_ago(1)}, "minimum age of 7 days"),
}


@pytest.fixture
def unfit(repo, registry, advisory_db):
    """Publishes one release with a risk, and returns a word of the report on it."""

    def publish(risk, name, version, needs=None):
        registry.publish(name, version, needs, **RISKS[risk][0])
        repo.write("guards.toml", MIN_AGE)
        if risk in ("vulnerable", "unsound"):
            kind = {"informational": "unsound"} if risk == "unsound" else {}
            advisory_db.write(name, f">{version}", f"<{version}", **kind)
        return RISKS[risk][1]

    return publish


@pytest.mark.parametrize("risk", ["vulnerable", "unsound", "yanked"])
def test_align_passes_over_an_unfit_majority(repo, registry, pin, unfit, risk):
    word = unfit(risk, "k", "1.0.0")
    registry.publish("k", "1.0.1 1.0.2")
    pin("ab", K, "k 1.0.0")
    pin("c", K, "k 1.0.1")
    result = repo.guards("align", "--to", "majority")
    assert (result.status, held(repo, "k")) == (0, ["1.0.1"] * 3), result
    assert word in result.stdout


@pytest.mark.parametrize("risk", ["vulnerable", "yanked"])
def test_align_goes_past_an_unfit_highest(repo, registry, pin, unfit, risk):
    word = unfit(risk, "k", "1.1.0")
    registry.publish("k", "1.0.0 1.2.0 1.3.0")
    pin("ab", K, "k 1.0.0")
    pin("c", K, "k 1.1.0")
    result = repo.guards("align")
    assert (result.status, held(repo, "k"), word in result.stdout) == (0, ["1.2.0"] * 3, True)


@pytest.mark.parametrize("command", ["align", "bump"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_pin_goes_down_to_leave_a_withdrawn_release_with_none_above(
    repo, registry, pin, command, is_deleted
):
    registry.publish("k", "1.0.0")
    index = registry.folder / "index/1/k"
    before = index.read_text()
    registry.publish("k", "1.1.0", yanked=True)
    pin("ab", K, "k 1.1.0")
    pin("c", K, "k 1.0.0")
    if is_deleted:
        index.write_text(before)
    result = repo.guards(command)
    assert (result.status, held(repo, "k")) == (0, ["1.0.0"] * 3), result
    assert "build it" in result.stdout


@pytest.mark.parametrize(("first", "expected"), [("1.2.0", "1.1.0"), ("1.1.0", "1.2.0")])
def test_align_goes_back_one_release_from_an_unpatched_advisory_and_no_further(
    repo, registry, pin, advisory_db, first, expected
):
    registry.publish("k", "1.0.0 1.1.0 1.2.0")
    advisory_db.write("k", "", f"<{first}")
    pin("a", K, "k 1.0.0")
    pin("b", K, "k 1.2.0")
    result = repo.guards("align")
    assert held(repo, "k", "b") == [expected]
    assert ("`guards bump k@1.0.0`" in result.stderr) == (expected == "1.2.0")


def test_an_advisory_that_a_lock_has_already_stops_nothing(repo, registry, pin, advisory_db):
    registry.publish("k", "1.0.0 1.0.1")
    advisory_db.write("k", ">=2")
    pin("ab", K, "k 1.0.0")
    pin("c", K, "k 1.0.1")
    assert (repo.guards("align").status, held(repo, "k")) == (0, ["1.0.1"] * 3)


def test_where_each_version_has_its_own_advisory_all_stay(repo, registry, pin, advisory_db):
    registry.publish("k", "1.0.0 1.0.1")
    _, second = advisory_db.write("k", ">=1.0.1"), advisory_db.write("k", "", "<1.0.1")
    pin("ab", K, "k 1.0.0")
    pin("c", K, "k 1.0.1")
    result = repo.guards("align")
    assert (result.status, held(repo, "k")) == (1, ["1.0.0", "1.0.0", "1.0.1"])
    assert second in result.stderr
    forced = repo.guards("align", "--force")
    assert (forced.status, held(repo, "k")) == (0, ["1.0.1"] * 3)
    assert f"warning: k 1.0.1 is vulnerable ({second}" in forced.stdout


def test_a_workspace_keeps_its_pin_for_the_lowest_rust_version_of_its_members(repo, registry, pin):
    registry.publish("k", "1.0.0", rust_version="1.60")
    registry.publish("k", "1.1.0", rust_version="1.78.1")
    pin("ab", K, "k 1.1.0")
    pin("c", K, "k 1.0.0", rust_version="1.90")
    repo.package("c/old")
    repo.edit("c/old/Cargo.toml", "edition", "rust-version.workspace = true\nedition")
    shared = '[workspace]\nmembers = ["old"]\npackage.rust-version = "1.78"'
    repo.edit("c/Cargo.toml", "[workspace]", shared)
    repo.lock("c")
    result = repo.guards("align")
    assert (result.status, held(repo, "k")) == (1, ["1.1.0", "1.1.0", "1.0.0"])
    assert "needs Rust 1.78.1, above the workspace's rust-version 1.78" in result.stderr


@pytest.mark.parametrize("risk", ["vulnerable", "rust-version", "young"])
def test_bump_takes_the_newest_that_passes_and_fails_where_none_does(
    repo, registry, pin, unfit, risk
):
    registry.publish("k", "1.0.0 1.1.0")
    word = unfit(risk, "k", "1.2.0")
    pin("ab", K, "k 1.0.0")
    pin("c", K, "k 1.0.0", rust_version="1.78")
    first = repo.guards("bump")
    assert (first.status, held(repo, "k"), word in first.stdout) == (0, ["1.1.0"] * 3, True), first
    second = repo.guards("bump")
    assert (held(repo, "k"), word in second.stdout + second.stderr) == (["1.1.0"] * 3, True)
    # That a release waits for its age is the policy at work, unless the crate is named.
    assert (second.status, repo.guards("bump", "k").status) == (int(risk != "young"), 1)


@pytest.mark.parametrize("risk", ["unsound", "rust-version", "young"])
def test_a_newcomer_passes_the_filter_too(repo, registry, pin, unfit, risk):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.1.0", {"n": "1"})
    registry.publish("n", "1.0.0 1.1.0")
    unfit(risk, "n", "1.2.0")
    pin("a", K, "k 1.0.0", rust_version="1.78")
    assert repo.guards("bump").status == 0
    assert versions(repo, "a") == {"k": "1.1.0", "n": "1.1.0"}


def test_a_release_that_needs_an_unfit_one_is_passed_over_by_the_whole_group(
    repo, registry, pin, unfit
):
    registry.publish("k", "1.0.0 1.1.0")
    registry.publish("k", "1.2.0 1.3.0", {"m": "1"})
    registry.publish("m", "1.0.0", {"n": "1"})
    word = unfit("rust-version", "n", "1.0.0")
    pin("a", K, "k 1.0.0")
    pin("b", K, "k 1.0.0", rust_version="1.78")
    result = repo.guards("bump")
    assert [versions(repo, folder) for folder in "ab"] == [{"k": "1.1.0"}] * 2, result
    assert (result.status, word in result.stdout) == (0, True)


@pytest.mark.parametrize("arguments", [("bump", "k@1.1.0"), ("repin", "k", "--version", "1.1.0")])
@pytest.mark.parametrize("risk", ["vulnerable", "yanked"])
def test_a_stated_version_is_taken_with_a_warning(repo, registry, pin, unfit, risk, arguments):
    registry.publish("k", "1.0.0")
    word = unfit(risk, "k", "1.1.0")
    pin("a", K, "k 1.0.0")
    result = repo.guards(*arguments)
    assert (result.status, held(repo, "k", "a")) == (0, ["1.1.0"])
    assert any(line.startswith("warning") and word in line for line in result.stdout.splitlines())


def test_an_open_requirement_takes_the_newest_that_passes(repo, registry, pin, unfit):
    registry.publish("k", "1.0.0 2.0.0 2.1.0")
    unfit("vulnerable", "k", "2.2.0")
    pin("a", K, "k 1.0.0")
    assert (repo.guards("repin", "k", "--version", "2").status, held(repo, "k", "a")) == (
        0,
        ["2.1.0"],
    )


def test_a_stale_lock_that_only_an_unfit_release_can_refresh_stays(repo, registry, pin, unfit):
    registry.publish("k", "1.0.0")
    word = unfit("vulnerable", "k", "1.1.0")
    pin("a", {"k": "1.1"}, "k 1.0.0")
    result = repo.guards("--fix")
    assert (result.status, held(repo, "k", "a"), word in result.stderr) == (1, ["1.0.0"], True)
    registry.publish("k", "1.0.5 1.2.0")
    assert (repo.guards("--fix").status, held(repo, "k", "a")) == (0, ["1.2.0"])


def test_shared_pins_bring_no_lock_down_to_a_vulnerable_authority(repo, registry, pin, unfit):
    word = unfit("vulnerable", "k", "1.0.0")
    registry.publish("k", "1.0.1")
    pin("a", K, "k 1.0.0")
    pin("b", K, "k 1.0.1")
    repo.write("guards.toml", 'shared-pins = [{ crates = ["k"], authority = "a" }]')
    result = repo.guards("--fix")
    assert (result.status, held(repo, "k", "ab"), word in result.stderr) == (
        1,
        ["1.0.0", "1.0.1"],
        True,
    )


def test_only_the_first_release_that_fixes_an_advisory_does_not_wait(
    repo, registry, pin, advisory_db
):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.0.1 1.1.0", {"n": "1"}, pubtime=days_ago(1))
    registry.publish("n", "1.0.0", pubtime=days_ago(1))
    advisory_db.write("k", ">=1.0.1")
    pin("a", K, "k 1.0.0")
    repo.write("guards.toml", MIN_AGE)
    assert repo.guards("bump").status == 0
    assert versions(repo, "a") == {"k": "1.0.1", "n": "1.0.0"}


def test_a_young_release_that_a_lock_holds_may_spread(repo, registry, pin):
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.1.0", pubtime=days_ago(1))
    pin("a", K, "k 1.0.0")
    pin("b", K, "k 1.1.0")
    repo.write("guards.toml", MIN_AGE)
    assert (repo.guards("align").status, held(repo, "k", "ab")) == (0, ["1.1.0"] * 2)


@pytest.mark.parametrize("key", ["registry.global-", "registries.crates-io."])
@pytest.mark.parametrize(
    ("own", "expected"), [("", "1.1.0"), ("releases.min-age-days = 0", "1.2.0")]
)
def test_the_minimum_age_is_cargos_unless_the_config_has_one(
    repo, registry, pin, key, own, expected
):
    registry.publish("k", "1.0.0 1.1.0", pubtime=days_ago(15))
    registry.publish("k", "1.2.0", pubtime=days_ago(13))
    pin("a", K, "k 1.0.0")
    repo.write(".cargo/config.toml", f'{key}min-publish-age = "2 weeks"')
    repo.write("guards.toml", own)
    assert (repo.guards("bump").status, held(repo, "k", "a")) == (0, [expected])


def test_one_line_says_that_there_is_no_database(repo, registry, pin):
    registry.publish("k", "1.0.0 1.1.0")
    pin("a", K, "k 1.0.0")
    assert repo.guards("bump").stdout.count("`guards fetch`") == 1


def test_an_advisory_in_one_range_is_no_excuse_for_another(repo, registry, advisory_db):
    registry.publish("k", "1.0.0 2.0.0")
    repo.workspace("a", 'k = "2"\nold = { package = "k", version = "1" }')
    repo.lock("a")
    registry.publish("k", "2.1.0")
    advisory_db.write("k", ">=2.0.0, <2.1.0")
    assert (repo.guards("bump").status, held(repo, "k", "a")) == (1, ["1.0.0 2.0.0"])


def test_an_open_requirement_takes_no_release_that_needs_an_unfit_one(repo, registry, pin, unfit):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("k", "2.1.0", {"n": "1"})
    unfit("vulnerable", "n", "1.0.0")
    pin("a", K, "k 1.0.0")
    assert (repo.guards("repin", "k", "--version", "2").status, versions(repo, "a")) == (
        0,
        {"k": "2.0.0"},
    )


def toolchain(channel):
    return "rust-toolchain.toml", f'[toolchain]\nchannel = "{channel}"'


CONFIGURED = "guards.toml", 'releases.rust-version = "1.60"'


@pytest.mark.parametrize(
    ("stated", "files", "expected"),
    [
        ("1.60", [toolchain("1.70.0")], "1.1.0"),
        (None, [toolchain("1.70.0"), CONFIGURED], "1.2.0"),
        (None, [("a/rust-toolchain", "1.60\r\n"), toolchain("1.70")], "1.1.0"),
        (None, [toolchain("nightly-2023-03-20")], "1.2.0"),
        (None, [toolchain("nightly-2023-02-20")], "1.1.0"),
        (None, [toolchain("stable"), CONFIGURED], "1.1.0"),
        (None, [], "1.3.0"),
    ],
)
def test_which_compiler_a_release_is_held_to(repo, registry, pin, stated, files, expected):
    for minor, rust in enumerate(["1.50", "1.60", "1.70", "1.71", "1.999"]):
        registry.publish("k", f"1.{minor}.0", rust_version=rust)
    pin("a", K, "k 1.0.0", rust_version=stated)
    for path, text in files:
        repo.write(path, text)
    result = repo.guards("bump")
    assert (result.status, held(repo, "k", "a")) == (0, [expected]), result
    assert (
        result.stdout.count(
            "the highest Rust version that a pin needs rises in a/Cargo.lock from 1.50"
        )
        == 1
    )


def test_a_release_may_need_the_rust_that_the_one_it_replaces_needs(repo, registry, pin):
    registry.publish("k", "1.0.0 1.1.0", rust_version="1.70")
    registry.publish("k", "1.2.0", rust_version="1.71")
    pin("a", K, "k 1.0.0", rust_version="1.60")
    result = repo.guards("bump")
    assert (held(repo, "k", "a"), "rises" in result.stdout) == (["1.1.0"], False)


def test_a_fix_says_that_the_database_is_old(repo, registry, pin, advisory_db):
    registry.publish("k", "1.0.0 1.1.0")
    pin("a", K, "k 1.0.0")
    advisory_db.write("other")
    advisory_db.commit(days_ago(91))
    assert "more than 90 days ago, so an advisory may be missed" in repo.guards("bump").stdout


@pytest.mark.parametrize("name", ["rust-toolchain", "rust-toolchain.toml"])
def test_a_toolchain_file_that_cannot_be_read_keeps_its_own_lock(repo, registry, pin, name):
    registry.publish("k", "1.0.0 1.1.0")
    pin("ab", {"k": "1"}, "k 1.0.0")
    repo.write(f"a/{name}", '[toolchain]\nchannel\xa0= "1.70"\n')
    result = repo.guards("bump")
    assert (result.status, held(repo, "k", "ab")) == (1, ["1.0.0", "1.1.0"]), result
    assert f"a/{name}:2:" in result.stderr
