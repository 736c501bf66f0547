"""Cargo's config, `[patch]`, `[replace]` and inheritance, read as cargo reads them."""

import pytest

from tests.checks.configured import report, summary, undecided
from tests.support.cargo import posix_only
from tests.support.locks import entry, lock_text, locked_workspace

GUARD, STALE = "lock-health", "lock-health/stale"


def messages(repo):
    """What the guard says, once cargo has agreed with its verdict."""
    found = [finding.message for finding in report(repo, GUARD).findings]
    assert repo.cargo_accepts("ex") == (not found), found
    return found


@pytest.mark.parametrize(
    ("edition", "is_stale"),
    [('edition = "2021"', True), ('edition = "2024"', False), ("edition.workspace = true", False)],
)
def test_edition_2024_may_turn_inherited_defaults_off(repo, edition, is_stale):
    optional = 'extra = { path = "../extra", optional = true }'
    repo.package("base", optional, more='[features]\ndefault = ["extra"]')
    repo.package("extra")
    shared = 'package.edition = "2024"\ndependencies.base = { path = "../base" }'
    repo.workspace("ex", "base = { workspace = true, default-features = false }", more=shared)
    repo.edit("ex/Cargo.toml", 'edition = "2021"', edition)
    held = entry("ex", "0.1.0", None, ["base"]), entry("base", "0.1.0", None)
    repo.write("ex/Cargo.lock", lock_text(*held))
    assert summary(repo, GUARD) == [(STALE, "extra", ["ex/Cargo.lock"])] * is_stale


@pytest.mark.parametrize("asker", ["k", "top"])
@pytest.mark.parametrize(("version", "is_stale"), [("1.0.0", True), ("1.1.0", False)])
def test_a_patch_to_a_member_replaces_the_same_version(repo, registry, asker, version, is_stale):
    registry.publish("k", "1.0.0")
    registry.publish("top", "1.0.0", {"k": "1"})
    repo.workspace("ex", f'{asker} = "1"', more='members = ["k"]')
    repo.package("ex/k", version=version)
    repo.lock("ex")
    repo.write("ex/.cargo/config.toml", '[patch.crates-io]\nk = { path = "k" }')
    assert messages(repo) == ["the [patch] for k is not in use yet"] * is_stale
    repo.lock("ex")
    assert messages(repo) == []


def test_a_replacement_that_comes_moves_and_goes(repo, registry, upstream):
    registry.publish("k", "1.0.0")
    remote = upstream({"k": ""}, "1.0.0")
    remote.repository.git("tag", "one")
    repo.package("fork", name="k", version="1.0.0")
    repo.workspace("ex", 'k = "1"')
    repo.lock("ex")
    for pin, message in [
        (remote.pin(), "a [replace] for k is new"),
        (remote.pin("tag", "one"), "the [replace] for k leads elsewhere"),
        ('{ path = "../fork" }', "the [replace] for k leads elsewhere"),
        (None, "the [replace] for k is gone"),
    ]:
        repo.workspace("ex", 'k = "1"', more=f'[replace]\n"k:1.0.0" = {pin}' if pin else "")
        assert messages(repo) == [message]
        repo.lock("ex")
        assert messages(repo) == []


@pytest.mark.parametrize(
    ("prefix", "suffix"),
    [("file://", "/x/../."), ("file://localhost", "/%2e%2E/upstream"), ("file:", "/")],
)
def test_a_git_url_is_normalised_before_it_is_locked(repo, registry, upstream, prefix, suffix):
    path = upstream({"g": ""}).url.removeprefix("file://")
    repo.workspace("ex", f'g = {{ git = "{prefix}{path}{suffix}" }}')
    repo.lock("ex")
    assert messages(repo) == []
    repo.workspace("ex", f'g = {{ git = "{prefix}{path}/.." }}')
    assert summary(repo, GUARD) == [(STALE, "g", ["ex/Cargo.lock"])]


@pytest.fixture
def patched(repo, registry):
    """A lock that fits only under the `[patch]` in common/config.toml."""
    repo.package("fork", name="k", version="1.0.0")
    repo.workspace("ex", 'k = "1"')
    repo.write("common/config.toml", '[patch.crates-io]\nk = { path = "../fork" }')
    repo.write(
        "ex/Cargo.lock", lock_text(entry("ex", "0.1.0", None, ["k"]), entry("k", "1.0.0", None))
    )
    return repo


@posix_only
def test_a_linked_cargo_folder_counts_from_the_links_place(patched):
    assert messages(patched) == ["ex now needs k 1 from the registry"]
    (patched.root / "ex/.cargo").symlink_to("../common")
    assert messages(patched) == []


def test_includes_count_and_an_optional_one_may_be_absent(patched):
    if int(patched.cargo(".", "--version").stdout.split(".")[1]) < 94:
        pytest.skip("this cargo has no `include`")
    absent = '{ path = "absent.toml", optional = true }'
    patched.write("ex/.cargo/config.toml", f"include = [{absent}]")
    assert messages(patched) == ["ex now needs k 1 from the registry"]
    patched.write("ex/.cargo/more.toml", patched.read("common/config.toml"))
    patched.write("ex/.cargo/config.toml", f'include = [{absent}, "more.toml"]')
    assert messages(patched) == []


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('include = ["absent.toml"]', "is not there and is not `optional`"),
        ('include = ["config.toml"]', "leads in a circle"),
        ("include = [3]", "must be a path"),
        ('resolver.lockfile-path = "ex.lock"', "must end in Cargo.lock"),
    ],
)
def test_a_config_that_cargo_refuses_is_an_error(repo, config, cause):
    locked_workspace(repo, "ex")
    repo.write(".cargo/config.toml", f"# Shared.\n{config}")
    (finding,) = report(repo, GUARD).findings
    assert (finding.code, finding.locations[0][:2]) == (
        "files/unreadable",
        (".cargo/config.toml", 2),
    )
    assert cause in finding.message


def test_lockfile_path_names_the_live_lock_of_the_outermost_workspace(repo):
    locked_workspace(repo, "ex", "k 1.0.0")
    locked_workspace(repo, "ex/inner", "k 1.0.0")
    repo.write("ex/.cargo/config.toml", '[resolver]\nlockfile-path = "locks/Cargo.lock"')
    repo.write("ex/locks/Cargo.lock", repo.read("ex/Cargo.lock"))
    repo.edit("ex/Cargo.toml", '"1.0.0"', '"1.1"')
    assert summary(repo, GUARD) == [
        (STALE, "k", ["ex/locks/Cargo.lock"]),
        ("lock-health/orphan", "ex/Cargo.lock", ["ex/Cargo.lock"]),
    ]
    assert [path for path, _ in undecided(repo, GUARD)] == ["ex/inner/Cargo.lock"]
