"""Workspaces share a cargo run only if nothing that cargo reads could differ."""

import pytest

from tests.support.locks import versions


@pytest.fixture
def twins(repo, registry):
    """`one` and `two` must both move to k 1.1.0, which the reference holds."""
    registry.publish("k", "1.0.0 1.1.0", features={"extra": []})
    repo.package("shared", 'k = "1"')
    for folder in ("one", "two", "reference"):
        repo.workspace(folder, 'k = "1"\nshared = { path = "../shared" }')
        repo.lock(folder, *([] if folder == "reference" else ["k@1.0.0"]))
    return repo


def calls_to_align(repo, cargo):
    result = repo.guards("align", "--to", "reference", env=cargo.env)
    assert result.status == 0, result
    for folder in ("one", "two"):
        assert versions(repo, folder)["k"] == "1.1.0"
        assert repo.cargo_accepts(folder)
    return len(cargo.calls)


def test_name_version_and_description_make_no_difference(twins, wrapped_cargo):
    twins.edit("two/Cargo.toml", 'version = "0.1.0"', 'version = "0.2.0"\ndescription = "x" # y')
    twins.lock("two")
    assert calls_to_align(twins, wrapped_cargo()) == 1


def edit(old, new):
    return lambda repo: repo.edit("two/Cargo.toml", old, new)


def with_a_member(repo):
    repo.package("two/inner")
    repo.edit("two/Cargo.toml", "[workspace]", '[workspace]\nmembers = ["inner"]')


def depended_on(repo):
    repo.package("shared", 'k = "1"', more='[dev-dependencies]\ntwo = { path = "../two" }')


DIFFERENCES = {
    "features": edit('k = "1"', 'k = { version = "1", features = ["extra"] }'),
    "feature table": edit("[workspace]", '[features]\nx = ["k/extra"]\n[workspace]'),
    "rust-version": edit("edition", 'rust-version = "1.85"\nedition'),
    "edition": edit("2021", "2018"),
    "resolver": edit("[workspace]", '[workspace]\nresolver = "1"'),
    "patch": edit("[workspace]", '[workspace]\n[patch.crates-io]\nshared = { path = "../shared" }'),
    "cargo config": lambda repo: repo.write("two/.cargo/config.toml", "[net]\nretry = 1"),
    "toolchain": lambda repo: repo.write("two/rust-toolchain.toml", "[toolchain]\ncomponents = []"),
    "members": with_a_member,
    "a name that collides": edit('name = "two"', 'name = "k"'),
    "a name that is depended on": depended_on,
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_a_difference_ends_the_sharing(twins, wrapped_cargo, difference):
    DIFFERENCES[difference](twins)
    twins.lock("two")
    assert calls_to_align(twins, wrapped_cargo()) == 2


def test_a_twin_named_like_a_crate_that_the_move_brings_in(twins, registry):
    registry.publish("two", "0.1.0")
    registry.publish("k", "1.2.0", {"two": "0.1"})
    twins.lock("reference", "k@1.2.0")
    assert twins.guards("align", "--to", "reference").status == 0
    assert versions(twins, "two") == {"k": "1.2.0", "two": "0.1.0"}
    assert twins.cargo_accepts("two")


@pytest.mark.parametrize("broken", ["one", "two"])
def test_a_twins_broken_target_is_its_own_failure(twins, broken):
    twins.edit(f"{broken}/Cargo.toml", "[workspace]", '[[bin]]\nname = "absent"\n[workspace]')
    before = twins.snapshot()
    assert twins.guards("align", "--to", "reference").status == 1
    assert twins.changed_since(before) == [f"{({'one', 'two'} - {broken}).pop()}/Cargo.lock"]
