"""Packages that no index row describes: from git, outside the repository, patches and stand-ins."""

import json
import shutil

import pytest

from tests.support.index import held
from tests.support.locks import CRATES_IO, sources, versions


@pytest.fixture(params=["git", "outside"])
def foreign(request, upstream, new_repo):
    """Makes the crate `g` with these dependencies, and returns the line that depends on it.

    guards reads the manifest of a git package, and not that of one outside the repository.
    """

    def make(dependencies):
        if request.param == "git":
            return f"g = {upstream({'g': dependencies}).pin()}"
        outside = new_repo("outside")
        outside.package("g", dependencies)
        return f"g = {{ path = {json.dumps(str(outside.root / 'g'))} }}"

    return make


def locked(repo, folder, dependencies, *pins, more=""):
    repo.workspace(folder, dependencies, more=more)
    repo.lock(folder, *pins)


def fixed(repo, *arguments, status=0):
    result = repo.guards(*arguments)
    assert (result.status, repo.cargo_accepts("a")) == (status, True), result
    return result


def test_a_feature_that_it_asks_for_brings_a_new_crate_in(repo, registry, foreign, served):
    registry.publish("k", "1.0.0", features={"more": []})
    locked(repo, "a", foreign('k = { version = "1", features = ["more"] }'))
    registry.publish("new", "1.0.0")
    optional = {"new": {"req": "1", "optional": True}}
    registry.publish("k", "1.1.0", optional, features={"more": ["dep:new"]})
    fixed(repo, "bump")
    assert versions(repo, "a").items() >= {"k": "1.1.0", "new": "1.0.0"}.items()


@pytest.mark.parametrize("command", [["align"], ["bump"], ["bump", "k", "n"]])
def test_its_cap_keeps_one_pin_and_no_other(repo, registry, pin, foreign, command):
    for name in "kn":
        registry.publish(name, "1.0.0 1.1.0")
    locked(repo, "a", foreign('k = "=1.0.0"') + '\nn = "1"', "n@1.0.0")
    pin("b", {"k": "1", "n": "1"}, "k 1.1.0", "n 1.1.0")
    result = fixed(repo, *command, status=1)
    assert (held(repo, "k", "a"), held(repo, "n", "a")) == (["1.0.0"], ["1.1.0"]), result
    assert "=1.0.0" in result.stderr


@pytest.mark.parametrize("names", [[], ["k"]])
def test_the_group_waits_for_its_cap(repo, registry, pin, foreign, names):
    registry.publish("k", "1.0.0")
    locked(repo, "a", foreign('k = ">=1, <1.2"'))
    registry.publish("k", "1.1.0 1.2.0")
    pin("b", {"k": "1"}, "k 1.0.0")
    fixed(repo, "bump", *names)
    assert held(repo, "k", "ab") == ["1.1.0"] * 2


def test_its_wide_requirement_keeps_its_range(repo, registry, pin, foreign):
    registry.publish("k", "1.0.0")
    registry.publish("n", "1.0.0")
    locked(repo, "a", foreign('k = ">=1, <3"') + '\nn = "1"')
    registry.publish("k", "2.0.0")
    registry.publish("n", "1.1.0", {"k": "2"})
    pin("b", {"n": "1"}, "n 1.1.0", "k 2.0.0")
    fixed(repo, "align")
    assert held(repo, "k", "a") == ["1.0.0 2.0.0"]


def test_a_git_package_is_fetched_once_to_be_read(
    repo, registry, upstream, wrapped_cargo, tmp_path
):
    registry.publish("k", "1.0.0")
    remote = upstream({"g": 'k = ">=1, <1.2"'})
    for folder, more in zip("ab", ("", 'k = "1"'), strict=True):
        locked(repo, folder, f"g = {remote.pin()}\n{more}")
    registry.publish("k", "1.1.0 1.2.0")
    remote.release("0.1.1")
    shutil.rmtree(tmp_path / "cargo-home/git/checkouts")
    cargo = wrapped_cargo()
    result = repo.guards("bump", env=cargo.env)
    assert (held(repo, "k", "ab"), len(cargo.calls)) == (["1.1.0"] * 2, 3), result
    assert "g 0.1.0 requires k >=1, <1.2" in result.stdout
    assert sources(repo, "a", "g")[0].endswith(remote.first)


def test_fix_sees_a_feature_that_was_turned_on_in_a_git_package(repo, registry, upstream):
    registry.publish("k", "1.0.0")
    remote = upstream({"g": 'k = { version = "1", optional = true }'})
    locked(repo, "a", f"g = {remote.pin()}")
    repo.edit("a/Cargo.toml", '"main"', '"main", features = ["k"]')
    fixed(repo, "--fix")
    assert held(repo, "k", "a") == ["1.0.0"]


PATCH = '[patch.crates-io]\nk = { path = "../fork" }'


@pytest.mark.parametrize("more", [PATCH, '[replace]\n"k:1.0.0" = { path = "../fork" }'])
def test_what_stands_in_for_a_release_has_its_own_requirements(repo, registry, more):
    registry.publish("z", "1.0.0")
    registry.publish("k", "1.0.0", {"z": "=1.0.0"})
    repo.workspace("fork", 'z = "1"', name="k", version="1.0.0")
    locked(repo, "a", 'k = "1"', more=more)
    registry.publish("z", "1.1.0")
    fixed(repo, "bump", "z")
    assert held(repo, "z", "a") == ["1.1.0"]


def test_an_unused_patch_requires_nothing_and_stays_unused(repo, registry):
    registry.publish("z", "1.0.0 1.1.0")
    registry.publish("k", "1.0.0")
    registry.publish("new", "1.0.0")
    repo.workspace("fork", 'z = "=1.0.0"', name="k", version="1.5.0")
    locked(repo, "a", 'k = "1"\nz = "1"')
    locked(repo, "a", 'k = "1"\nz = "1"', more=PATCH)
    repo.edit("a/Cargo.toml", 'z = "1"', 'z = "1"\nnew = "1"')
    fixed(repo, "--fix")
    registry.publish("k", "1.1.0 1.5.0")
    fixed(repo, "bump")
    assert versions(repo, "a") == {"k": "1.1.0", "new": "1.0.0", "z": "1.1.0"}


@pytest.mark.parametrize("command", ["align", "bump"])
def test_an_unused_patch_serves_a_crate_that_comes_in(repo, registry, pin, command):
    registry.publish("k", "1.0.0")
    registry.publish("z", "1.0.0")
    registry.publish("d", "1.0.0")
    optional = 'z = { version = "1", optional = true }'
    repo.workspace("fork", optional, name="k", version="1.0.0", more='[features]\nmore = ["z"]')
    locked(repo, "a", 'd = "1"', more=PATCH)
    registry.publish("k", "1.1.0", features={"more": []})
    registry.publish("d", "1.1.0", {"k": {"req": "1", "features": ["more"]}})
    pin("b", {"d": "1"}, "d 1.1.0", "k 1.1.0")
    fixed(repo, command)
    assert (versions(repo, "a"), sources(repo, "a", "k")) == ({"d": "1.1.0", "z": "1.0.0"}, [None])


def test_another_range_may_come_in_beside_a_patch_that_a_member_uses(repo, registry):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("d", "1.0.0")
    repo.workspace("fork", name="k", version="1.0.1")
    locked(repo, "a", 'k = "1"\nd = "1"', more=PATCH)
    registry.publish("d", "1.1.0", {"k": "2"})
    fixed(repo, "bump")
    assert sources(repo, "a", "k") == [None, CRATES_IO]


def test_a_patch_may_come_from_another_registry(repo, registry, served):
    registry.publish("k", "1.0.0")
    registry.publish("y", "1.0.0")
    patch = '[patch.crates-io]\nk = { version = "=1.0.0", registry = "mirror" }'
    locked(repo, "a", 'k = "1"\ny = "1"', more=patch)
    registry.publish("y", "1.1.0")
    fixed(repo, "bump", "y")
    assert (held(repo, "y", "a"), sources(repo, "a", "k")) == (["1.1.0"], [served.url])


@pytest.mark.parametrize("command", [["align"], ["bump", "e"]])
def test_a_wide_requirement_changes_its_range_for_a_native_library(repo, registry, pin, command):
    registry.publish("sys", "0.1.0 0.2.0", links="native")
    registry.publish("d", "1.0.0", {"sys": ">=0.1, <0.3"})
    registry.publish("e", "1.0.0", {"sys": "0.1"})
    registry.publish("e", "1.1.0", {"sys": "0.2"})
    pin("a", {"d": "1", "e": "1"}, "d 1.0.0", "e 1.0.0", "sys 0.1.0")
    pin("b", {"e": "1"}, "e 1.1.0", "sys 0.2.0")
    fixed(repo, *command)
    assert versions(repo, "a") == {"d": "1.0.0", "e": "1.1.0", "sys": "0.2.0"}


def test_a_native_library_that_is_linked_already_is_the_reason(repo, registry, pin):
    registry.publish("sys", "0.1.0 0.2.0", links="native")
    registry.publish("e", "1.0.0", {"sys": "0.1"})
    registry.publish("e", "1.1.0", {"sys": "0.2"})
    pin("a", {"sys": "0.1", "e": "1"}, "e 1.0.0", "sys 0.1.0")
    assert "both link to `native`" in fixed(repo, "bump", "e", status=1).stderr
