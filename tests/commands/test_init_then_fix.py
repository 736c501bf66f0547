"""`guards init`, then `guards --fix` or `guards repin`, leaves what differs on purpose."""

import pytest

from tests.commands.proposed import allowed, init
from tests.support.locks import CRATES_IO, entry, lock_text, locked_workspace, versions

FORK = "https://example.invalid/fork"


def copied(repo, pin="1.2.0", folders=(".", "a", "b", "c", "d")):
    for folder in folders:
        locked_workspace(repo, folder, f"k {pin}")


def test_the_first_fix_raises_what_lags_and_keeps_an_old_range(repo, registry):
    registry.publish("k", "0.4.0 1.0.0 1.2.0")
    pins = {".": "1.2", "a": "1.2", "b": "1.2", "c": "1.2", "lags": "1.0", "old": "0.4"}
    for folder, pin in pins.items():
        repo.workspace(folder, f'k = "{pin}"')
        repo.lock(folder, *["k@1.0.0"] * (folder == "lags"))
    before = repo.snapshot()
    assert (
        "It has 2 [[allow]] entries for what may differ on purpose." in repo.guards("init").stdout
    )
    result = repo.guards("--fix")
    assert result.status == 0, result
    assert repo.changed_since(before) == ["guards.toml", "lags/Cargo.lock", "lags/Cargo.toml"]
    assert versions(repo, "lags") == {"k": "1.2.0"}


@pytest.mark.parametrize(
    ("dependency", "more"),
    [
        ('k = "0.4"', ""),
        ('k = "2"', ""),
        ('k = "=1.1.0"', ""),
        ('k = "1.3"', ""),
        ('k = ">=0.9"', ""),
        (f'k = {{ git = "{FORK}" }}', ""),
        ('k = "1.2.0"\nold = { package = "k", version = "0.4" }', ""),
        ('k = "1.2.0"', f'[patch.crates-io]\nk = {{ git = "{FORK}" }}'),
    ],
)
def test_a_manifest_that_says_something_else_is_excused(repo, dependency, more):
    copied(repo)
    repo.workspace("odd", dependency, more=more)
    config, codes = init(repo)
    assert config["shared-pins"] == [{"crates": ["k"]}]
    assert (allowed(config), codes) == ({"k": ["odd/Cargo.toml"]}, [])


def test_an_old_range_that_a_third_party_holds_is_excused(repo):
    copied(repo)
    repo.workspace("odd", 'n = "1"')
    held = entry("k", "0.4.0"), entry("n", "1.0.0", needs=["k"]), entry("odd", "0.1.0", None, ["n"])
    repo.write("odd/Cargo.lock", lock_text(*held))
    config, codes = init(repo)
    assert (allowed(config), codes) == ({"k": ["odd/Cargo.lock"]}, [])


def test_an_old_range_that_a_refresh_drops_is_not_excused(repo):
    copied(repo)
    locked_workspace(repo, "behind", "k 0.4.0")
    repo.edit("behind/Cargo.toml", "0.4.0", "1.2.0")
    config, codes = init(repo)
    assert (allowed(config), codes) == ({}, ["lock-health/stale", "shared-pins/lock"])


def test_a_pin_whose_fix_would_downgrade_a_lock_is_a_hint(repo):
    copied(repo)
    repo.edit("d/Cargo.lock", "1.2.0", "1.2.1")
    assert init(repo)[1] == ["lock-parity/version"]
    assert '# [[shared-pins]]\n# crates = ["k"]\n' in repo.read("guards.toml")


def test_a_lock_at_another_commit_of_a_branch_is_excused(repo):
    for folder, commit in {".": "a", "x": "a", "y": "a", "z": "b"}.items():
        repo.workspace(folder, f'k = {{ git = "{FORK}" }}', name="own")
        held = entry("k", "1.0.0", f"git+{FORK}#{commit * 40}"), entry("own", "0.1.0", None, ["k"])
        repo.write(f"{folder}/Cargo.lock", lock_text(*held))
    assert allowed(init(repo)[0]) == {"k": ["z/Cargo.lock"]}


def test_a_stale_fixture_is_excused_and_a_stale_workspace_is_not(repo):
    for folder in ("app", "tests/fixtures/outdated"):
        locked_workspace(repo, folder, "k 0.4.0")
        repo.edit(f"{folder}/Cargo.toml", "0.4.0", "1")
    config, codes = init(repo)
    assert allowed(config) == {"lock-health/stale": ["tests/fixtures/outdated/Cargo.lock"]}
    assert codes == ["lock-health/stale"]


def test_a_fixture_keeps_its_older_release_of_a_shared_crate(repo):
    copied(repo, folders=(".", "a", "b", "tests/fixtures/old"))
    for folder in (".", "a", "b"):
        repo.edit(f"{folder}/Cargo.lock", "1.2.0", "1.2.1")
    config, codes = init(repo)
    assert (allowed(config), codes) == ({"k": ["tests/fixtures/old/Cargo.lock"]}, [])


def test_every_crate_of_a_git_source_is_in_its_group(repo):
    names = [f"k{n}" for n in range(8)]
    for folder in (".", "a"):
        repo.workspace(folder, "\n".join(f'{n} = {{ git = "{FORK}", tag = "v1" }}' for n in names))
    assert init(repo)[0]["shared-pins"] == [{"crates": names}]


def test_repin_does_not_move_what_exists_only_in_the_tree(repo):
    def by_path(start, *names):
        return "\n".join(f'{name} = {{ path = "{start}/{name}" }}' for name in names)

    repo.package("gpu-core", by_path("..", "wire"))
    repo.package("gpu-host", by_path("..", "wire"))
    repo.package("wire")
    repo.workspace(".", by_path(".", "gpu-core", "gpu-host"))
    for name in "abc":
        repo.workspace(f"examples/{name}", by_path("../..", "gpu-core", "gpu-host"))
    repo.workspace("examples/interop", f'gpu-core = {{ git = "{FORK}" }}')
    outside = entry("gpu-core", "0.1.0", f"git+{FORK}#{'a' * 40}")
    own = entry("interop", "0.1.0", None, ["gpu-core"])
    repo.write("examples/interop/Cargo.lock", lock_text(outside, own))
    for name in "ab":
        held = [entry(name, "0.1.0", None, ["gpu-core", "gpu-host"]), entry("wire", "0.1.0", None)]
        held += [entry(crate, "0.1.0", None, ["wire"]) for crate in ("gpu-core", "gpu-host")]
        repo.write(f"examples/{name}/Cargo.lock", lock_text(*held))
    config, codes = init(repo)
    assert config["shared-pins"] == [{"crates": ["gpu-core"]}, {"crates": ["gpu-host"]}]
    assert not [code for code in codes if code.startswith("shared-pins")]
    assert '# [[published-crates]]\n# path = "wire"\n' in repo.read("guards.toml")
    diff = repo.guards("repin", "gpu-core", "--version", "0.3.1", "--dry-run").stdout
    added = [line for line in diff.split("\n") if line.startswith("+gpu")]
    assert (len(added), {line.split()[0] for line in added}) == (4, {"+gpu-core"})


@pytest.mark.parametrize(("examples", "expected"), [("abc", [{"path": "wire"}]), ("a", None)])
def test_a_crate_whose_release_most_locks_get_through_another(repo, examples, expected):
    repo.workspace("wire", version="0.2.1")
    repo.workspace("tool", 'wire = { path = "../wire" }')
    for name in examples:
        locked_workspace(repo, f"examples/{name}", "rt 1.0.0")
        held = entry(name, "0.1.0", None, ["rt"]), entry("rt", "1.0.0", CRATES_IO, ["wire"])
        repo.write(f"examples/{name}/Cargo.lock", lock_text(*held, entry("wire", "0.2.1")))
    assert init(repo)[0].get("published-crates") == expected


@pytest.mark.parametrize("floated", ["d", "cd"])
def test_an_exact_pin_moves_with_its_family_though_locks_have_floated(repo, registry, floated):
    registry.publish("gql-value", "3.2.5 3.3.0 3.4.1")
    for version in ("3.2.5", "3.4.1"):
        registry.publish("gql", version, {"gql-value": version})
    repo.workspace(".", 'gql = "=3.2.5"\ngql-value = "=3.2.5"')
    repo.lock(".")
    for folder in "bcd":
        repo.workspace(folder, 'gql = "=3.2.5"')
        repo.lock(folder, "gql-value@3.3.0" if folder in floated else "gql-value@3.2.5")
    config, codes = init(repo)
    assert config["shared-pins"] == [{"crates": ["gql", "gql-value"]}]
    assert codes == ["lock-parity/version"]
    assert allowed(config) == {"gql-value": [f"{folder}/Cargo.lock" for folder in floated]}
    result = repo.guards("repin", "gql", "--version", "=3.4.1")
    assert result.status == 0, result
    for folder in ".bcd":
        assert versions(repo, folder) == {"gql": "3.4.1", "gql-value": "3.4.1"}


def test_a_fixture_keeps_the_entry_of_a_crate_that_is_gone(repo):
    for folder in ("app", "tests/fixtures/outdated"):
        repo.workspace(folder, name="app")
        entries = entry("app", "0.1.0", None), entry("gone", "0.1.0", None)
        repo.write(f"{folder}/Cargo.lock", lock_text(*entries))
    config, codes = init(repo)
    assert allowed(config) == {"lock-health/leftover": ["tests/fixtures/outdated/Cargo.lock"]}
    assert codes == ["lock-health/leftover"]
