"""Cargo solves each lock whole, in about one call, against only the rows that the lock may have."""

import sys

import pytest
from filelock import FileLock

from tests.support.cargo import posix_only
from tests.support.index import held
from tests.support.locks import versions


@pytest.fixture
def unlike(repo, registry, pin, served):
    """`c` to `f` are behind `a`, and each is a question of its own for cargo."""
    registry.publish("k", "1.0.0 1.0.1")
    pin("a", {"k": "1"}, "k 1.0.1")
    for folder, wanted in zip("cdef", ("1", "<2", "<3", "<4"), strict=True):
        pin(folder, {"k": wanted}, "k 1.0.0")
    return repo


def test_the_index_is_fetched_once_and_each_lock_takes_one_call(unlike, served, wrapped_cargo):
    cargo = wrapped_cargo()
    result = unlike.guards("bump", env=cargo.env)
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result
    assert (len(cargo.calls), served.asked.count("/1/k")) == (5, 1)


@posix_only
def test_no_call_waits_for_another_cargos_cache_lock(unlike, tmp_path):
    assert unlike.cargo_accepts("a")
    with FileLock(tmp_path / "cargo-home/.package-cache"):
        result = unlike.guards("bump", "--offline", "--timeout", "20")
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result


NO_SYMLINKS = """
import runpy, sys
def hook(event, _):
    assert event != "os.symlink", "Windows grants symlinks only in Developer Mode"
sys.addaudithook(hook)
runpy.run_module("guards", run_name="__main__")
"""


def test_no_symlink_is_needed(unlike):
    result = unlike.run(sys.executable, "-c", NO_SYMLINKS, "bump")
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result


@pytest.mark.parametrize(("wanted", "newest"), [("1", "1.1.0"), (">=1", "2.0.0")])
def test_a_crate_that_was_never_cached_comes_in(repo, registry, pin, served, wanted, newest):
    registry.publish("deep", "1.0.0")
    registry.publish("unused", "1.0.0")
    optional = {name: {"req": "1", "optional": True} for name in ("deep", "unused")}
    registry.publish("leaf", "1.0.0", optional, features={"default": ["dep:deep"]})
    registry.publish("middle", "0.1.0 1.0.0")
    registry.publish("middle", newest, {"leaf": "1"})
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.0.1", {"middle": wanted})
    pin("a", {"k": "1"}, "k 1.0.0")
    assert repo.guards("bump", "k").status == 0
    assert versions(repo, "a") == {"k": "1.0.1", "middle": newest, "leaf": "1.0.0", "deep": "1.0.0"}
    assert "/un/us/unused" not in served.asked


def test_a_cargo_that_hangs_is_waited_for_twice_in_all(unlike, wrapped_cargo):
    assert unlike.cargo_accepts("a")
    cargo = wrapped_cargo(before="time.sleep(60)")
    result = unlike.guards("bump", "--offline", "--jobs", "1", "--timeout", "1", env=cargo.env)
    assert (result.status, len(cargo.calls)) == (1, 2), result
    assert held(unlike, "k", "cdef") == ["1.0.0"] * 4


def test_a_family_that_drops_a_member_takes_one_call(repo, registry, pin, wrapped_cargo):
    for minor in range(12):
        version, same = f"1.{minor}.0", f"=1.{minor}.0"
        registry.publish("shared", version)
        registry.publish("front", version, {"shared": same} | ({"back": same} if minor < 6 else {}))
        registry.publish("back", version * (minor < 6), {"shared": same})
    pin("a", {"front": "1"}, "front 1.0.0", "back 1.0.0", "shared 1.0.0")
    cargo = wrapped_cargo()
    assert repo.guards("bump", env=cargo.env).status == 0
    assert (versions(repo, "a"), len(cargo.calls)) == ({"front": "1.11.0", "shared": "1.11.0"}, 1)


def test_highest_versions_that_exclude_each_other_lead_to_the_nearest_that_fit(
    repo, registry, pin, wrapped_cargo
):
    registry.publish("base", "1.0.0 1.1.0 1.2.0 1.3.0")
    for minor in (0, 2, 3):
        registry.publish("top", f"1.{minor}.0", {"base": f"=1.{minor}.0"})
    pin("a", {"top": "1"}, "top 1.0.0", "base 1.0.0")
    pin("b", {"base": "1"}, "base 1.1.0")
    cargo = wrapped_cargo()
    assert repo.guards("align", env=cargo.env).status == 0
    assert (held(repo, "base", "ab"), len(cargo.calls)) == (["1.2.0"] * 2, 2)


@pytest.mark.parametrize("is_direct", [False, True])
def test_a_wide_requirement_keeps_its_range_beside_a_higher_one(repo, registry, pin, is_direct):
    registry.publish("k", "1.0.0 1.1.0")
    registry.publish("sys", "0.5.0 0.6.0")
    registry.publish("wide", "1.0.0", {"sys": ">=0.5, <0.7"})
    registry.publish("narrow", "1.0.0", {"sys": "0.6"})
    taken = 'k = "1"\n' + ('sys = ">=0.5, <0.7"' if is_direct else 'wide = "1"')
    repo.workspace("a", taken)
    repo.lock("a", "k@1.0.0", "sys@0.5.0")
    lock = repo.read("a/Cargo.lock").replace(' "sys",', ' "sys 0.5.0",')
    repo.workspace("a", taken + '\nnarrow = "1"')
    repo.workspace("donor", 'narrow = "1"')
    repo.lock("donor")
    entries = repo.read("donor/Cargo.lock").split("[[package]]")[2:]
    lock = lock.replace(' "k",', ' "k",\n "narrow",') + "".join(
        f"\n[[package]]{e}" for e in entries
    )
    repo.write("a/Cargo.lock", lock.replace(' "sys",', ' "sys 0.6.0",'))
    pin("b", {"k": "1"}, "k 1.1.0")
    assert (repo.cargo_accepts("a"), versions(repo, "a")["sys"]) == (True, "0.5.0 0.6.0")
    assert repo.guards("align").status == 0
    assert (versions(repo, "a")["k"], versions(repo, "a")["sys"]) == ("1.1.0", "0.5.0 0.6.0")


def test_a_wrong_checksum_is_never_written_over(repo, registry, pin):
    for name in "kn":
        registry.publish(name, "1.0.0")
    pin("a", {"k": "1", "n": "1"}, "k 1.0.0", "n 1.0.0")
    registry.publish("n", "1.1.0")
    repo.edit("a/Cargo.lock", registry.row("k", "1.0.0")["cksum"], "ab" * 32)
    before = repo.snapshot()
    result = repo.guards("bump")
    assert (result.status, repo.changed_since(before), "checksum" in result.stderr) == (1, [], True)


def test_vendored_sources_move_to_what_is_vendored(repo, registry, pin):
    registry.publish("k", "1.0.0 1.1.0")
    pin("a", {"k": "1"}, "k 1.0.0")
    pin("b", {"k": "1"}, "k 1.1.0")
    vendor = [
        "vendor",
        "--respect-source-config",
        "--sync",
        repo.root / "b/Cargo.toml",
        "../vendor",
    ]
    assert repo.cargo("a", *vendor).status == 0
    repo.write(
        ".cargo/config.toml", 'source.crates-io.replace-with = "v"\nsource.v.directory = "vendor"'
    )
    registry.publish("k", "1.2.0")
    start = repo.read("a/Cargo.lock")
    for command in ("align", "bump"):
        repo.write("a/Cargo.lock", start)
        result = repo.guards(command)
        assert (result.status, held(repo, "k", "ab")) == (0, ["1.1.0"] * 2), result
        assert "were not checked for k" in result.stdout


@pytest.mark.parametrize("is_on", [True, False])
def test_fix_refreshes_a_lock_that_a_feature_made_stale(repo, registry, served, is_on):
    registry.publish("n", "1.0.0")
    registry.publish("k", "1.0.0", {"n": {"req": "1", "optional": True}}, features={"more": ["n"]})
    states = ['k = "1"', 'k = { version = "1", features = ["more"] }'][:: 1 if is_on else -1]
    repo.workspace("a", states[0])
    repo.lock("a")
    repo.workspace("a", states[1])
    registry.publish("k", "1.1.0", features={"more": []})
    assert (repo.guards("--fix").status, repo.cargo_accepts("a")) == (0, True)
    assert versions(repo, "a") == {"k": "1.0.0"} | ({"n": "1.0.0"} if is_on else {})
