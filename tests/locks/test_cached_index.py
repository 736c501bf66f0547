"""Cargo works from its cached index, beside other calls, only where the answer is the same."""

import sys

import pytest
from filelock import FileLock

from tests.support.cargo import posix_only
from tests.support.index import held


@pytest.fixture
def unlike(repo, registry, pin, served):
    """`c` to `f` are behind `a`, and each is a question of its own for cargo."""
    registry.publish("k", "1.0.0 1.0.1")
    pin("a", {"k": "1"}, "k 1.0.1")
    for folder, wanted in zip("cdef", ("1", "<2", "<3", "<4"), strict=True):
        pin(folder, {"k": wanted}, "k 1.0.0")
    return repo


@posix_only
def test_after_one_update_of_the_index_no_call_is_online(unlike, served, wrapped_cargo):
    cargo = wrapped_cargo()
    result = unlike.guards("bump", env=cargo.env)
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result
    assert sum("--offline" not in call for call in cargo.calls) == 1
    assert served.asked.count("/1/k") == 1


@posix_only
def test_offline_does_not_wait_for_another_cargos_cache_lock(unlike, tmp_path):
    assert unlike.cargo_accepts("a")
    with FileLock(tmp_path / "cargo-home/.package-cache"):
        result = unlike.guards("bump", "--offline", "--timeout", "20")
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result


NO_SYMLINKS = """
import runpy, sys
def hook(event, _):
    if event == "os.symlink":
        raise PermissionError("Windows grants symlinks only in Developer Mode")
sys.addaudithook(hook)
runpy.run_module("guards", run_name="__main__")
"""


@pytest.mark.parametrize("flags", [[], ["--offline"]])
def test_where_no_symlink_may_be_made_the_locks_are_the_same(unlike, flags):
    assert unlike.cargo_accepts("a")
    result = unlike.run(sys.executable, "-c", NO_SYMLINKS, "bump", *flags)
    assert (result.status, held(unlike, "k", "cdef")) == (0, ["1.0.1"] * 4), result


@pytest.mark.parametrize(("wanted", "newest"), [("1", "1.1.0"), (">=1", "2.0.0")])
def test_a_release_whose_dependencies_are_not_cached_is_not_passed_over(
    repo, registry, pin, served, wanted, newest
):
    registry.publish("leaf", "1.0.0")
    registry.publish("middle", "0.1.0 1.0.0")
    registry.publish("middle", newest, {"leaf": "1"})
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.0.1", {"middle": wanted})
    pin("a", {"k": "1"}, "k 1.0.0")
    # This has cargo fetch the rows of `middle`, and nothing does so for `leaf`.
    pin("b", {"middle": "0.1"}, "middle 0.1.0")
    assert repo.guards("bump", "k").status == 0
    assert [held(repo, crate, "a") for crate in ("k", "middle")] == [["1.0.1"], [newest]]


def test_a_cargo_that_hangs_offline_is_waited_for_twice_in_all(unlike, wrapped_cargo):
    assert unlike.cargo_accepts("a")
    cargo = wrapped_cargo(before="time.sleep(60)")
    result = unlike.guards("bump", "--offline", "--jobs", "1", "--timeout", "1", env=cargo.env)
    assert (result.status, len(cargo.calls)) == (1, 2), result
    assert held(unlike, "k", "cdef") == ["1.0.0"] * 4


HALF_WRITTEN = """\
if sys.argv[1] == 'update' and '--offline' not in sys.argv:
    import glob
    (path,) = glob.glob(os.environ['CARGO_HOME'] + '/registry/index/*/.cache/1/k')
    with open(path, 'r+b') as file:
        rows = file.read()
        file.truncate(0)
        time.sleep(1)
        os.pwrite(file.fileno(), rows, 0)
elif '--offline' in sys.argv:
    time.sleep(0.2)
"""


@posix_only
def test_no_offline_call_meets_the_cache_that_an_online_one_is_writing(
    unlike, upstream, wrapped_cargo
):
    unlike.workspace("b", f'k = "1"\ng = {upstream({"g": ""}).pin()}')
    unlike.lock("b", "k@1.0.0")
    cargo = wrapped_cargo(before=HALF_WRITTEN)
    result = unlike.guards("bump", "k", "--jobs", "4", env=cargo.env)
    assert (result.status, held(unlike, "k", "bcdef")) == (0, ["1.0.1"] * 5), result
    assert sum("--offline" not in call for call in cargo.calls) == 2
