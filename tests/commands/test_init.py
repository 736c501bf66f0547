"""`guards init`, and the config that it writes."""

import os
import sys

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.proposal import Proposal, pattern_for
from guards.commands.init import as_toml
from guards.repo.patterns import Patterns
from tests.commands.proposed import check, init
from tests.support.locks import locked_workspace

CONFLICT = "<<<<<<< ours\n[package]\n=======\n[workspace]\n>>>>>>> theirs\n"


def examples(repo, *packages):
    for index, package in enumerate(packages):
        locked_workspace(repo, f"examples/e{index}", package)


def test_it_ends_with_what_is_wrong_and_what_fixes_it(repo):
    examples(repo, "syn 2.0.1", "syn 2.0.2")
    before = repo.snapshot()
    result = repo.guards("init", cwd="examples")
    assert (result.status, repo.changed_since(before)) == (0, ["guards.toml"])
    assert result.stdout.splitlines() == [
        f"Wrote {repo.root.resolve() / 'guards.toml'}, which runs lock-parity, lock-health "
        "and manifest-parity.",
        "",
        "Today `guards` finds 1 error:",
        "  1  lock-parity/version  `guards --align` fixes it.",
        "",
        "To gate pull requests before that is fixed, run `guards --since origin/main` in CI.",
    ]


def test_an_empty_repository_gets_a_config_and_a_word_of_warning(repo):
    result = repo.guards("init")
    assert "There is no readable Cargo.toml" in result.stdout
    assert (result.status, tomli.loads(repo.read("guards.toml"))) == (0, {})


def test_it_never_overwrites(repo):
    repo.write("guards.toml", "not even TOML")
    result = repo.guards("init")
    assert (result.status, result.stdout, repo.read("guards.toml")) == (2, "", "not even TOML")
    assert "already exists" in result.stderr
    assert repo.guards("init", "--config", "fresh.toml").status == 0
    assert repo.read("fresh.toml").startswith("# Written by `guards init`")


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
def test_it_does_not_write_through_a_symlink(repo):
    (repo.root / "guards.toml").symlink_to("elsewhere.toml")
    assert repo.guards("init").status == 2
    assert not (repo.root / "elsewhere.toml").exists()


def test_a_place_that_cannot_be_written_is_named(repo):
    result = repo.guards("init", "--config", "absent/guards.toml")
    assert result.status == 2
    assert "cannot write absent" in result.stderr


def test_examples_are_one_group_and_fixtures_are_in_none(repo):
    examples(repo, "syn 2.0.1", "syn 2.0.1")
    for name in "abc":
        locked_workspace(repo, f"boards/{name}", "log 0.4.1" if name == "a" else "libm 0.2.1")
    locked_workspace(repo, "tests/fixtures/old", "syn 2.0.0")
    repo.workspace("library")
    config, codes = init(repo)
    assert config["lock-parity"] == [
        {"paths": [folder], "prefer": "highest"} for folder in ("examples", "boards")
    ]
    assert config["lock-health"] == {"require-locks": ["examples"]}
    assert "Compared with no other: 1 lock." in repo.read("guards.toml")
    assert codes == []


def test_locks_with_nothing_to_tell_them_apart_are_all_compared(repo):
    locked_workspace(repo, "client", "syn 2.0.1")
    locked_workspace(repo, "server", "syn 2.0.2")
    config, codes = init(repo)
    assert config["lock-parity"] == [{"paths": ["**"], "prefer": "highest"}]
    assert codes == ["lock-parity/version"]


def test_broken_fixtures_and_templates_are_excluded(repo):
    repo.workspace(".")
    repo.write("tests/[é] bad/Cargo.toml", "[package")
    repo.write("starter/Cargo.toml", '[package]\nname = "{{project-name}}"\n')
    config, codes = init(repo)
    assert (config["exclude"], codes) == (["starter", "tests/[[]é] bad"], [])


def test_many_broken_fixtures_are_one_pattern(repo):
    for index in range(8):
        repo.write(f"tool/testdata/case{index}/Cargo.toml", "[package")
    assert init(repo)[0]["exclude"] == ["tool/testdata"]


def test_a_real_workspace_that_is_broken_is_reported_and_not_excluded(repo):
    examples(repo, "syn 2.0.1", "syn 2.0.1")
    repo.write("examples/e0/Cargo.lock", CONFLICT)
    repo.write("tests/integration/Cargo.toml", CONFLICT)
    repo.write("tool/Cargo.toml", '[package\nurl = "{{version}}.tgz"')
    repo.write("Cargo.toml", '[workspace]\nmembers = ["tests/member"]\n')
    repo.write("tests/member/Cargo.toml", "[package")
    config, codes = init(repo)
    assert "exclude" not in config
    assert (codes, len(check(repo))) == (["files/unreadable"], 4)


def test_a_widely_copied_pin_is_shared_and_its_straggler_found(repo):
    pins = 'rt-core = "0.3.1"\nrt-async = "0.3.1"\n'
    repo.workspace(".", pins + 'rare = "1.2"')
    for name in "abc":
        repo.workspace(f"examples/{name}", pins)
    repo.edit("examples/c/Cargo.toml", 'rt-core = "0.3.1"', 'rt-core = "0.3"')
    config, codes = init(repo)
    assert config["shared-pins"] == [{"crates": ["rt-async", "rt-core"]}]
    assert codes == ["shared-pins/version"]


def test_without_a_root_the_nearest_manifest_is_the_authority(repo):
    for folder in ("app", "examples/a", "examples/b"):
        repo.workspace(folder, 'panic-a = "1.0.0"\npanic-b = "1.0.0"')
    assert init(repo)[0]["shared-pins"] == [
        {"crates": [name], "authority": "app/Cargo.toml"} for name in ("panic-a", "panic-b")
    ]


@pytest.mark.parametrize("others", [["tests/fixtures/old"], ["x", "y", "z"]])
def test_a_pin_that_differs_on_purpose_is_left_alone(repo, others):
    for folder in (".", "a", "b", "c"):
        repo.workspace(folder, 'rt = "0.3.1"')
    for folder in others:
        repo.workspace(folder, 'rt = "0.2"')
    assert "shared-pins" not in init(repo)[0]


@pytest.mark.parametrize(
    ("in_tree", "expected"), [("0.2.1", [{"path": "crates/wire"}]), ("0.1.0", None)]
)
def test_a_crate_consumed_as_its_release_but_not_a_namesake(repo, in_tree, expected):
    repo.workspace("crates/wire", version=in_tree)
    examples(repo, "wire 0.2.1", "wire 0.2.1")
    assert init(repo)[0].get("published-crates") == expected


def test_an_inventory_and_its_policy(repo):
    examples(repo, "syn 2.0.1", "log 0.4.1")
    repo.write("scores.csv", "name,license\nsomeone,driving\n")
    repo.write("legal/licenses.csv", "Package Name,Version,License (SPDX)\nsyn,2.0.1,MIT\n")
    repo.write("deny.toml", '[licenses]\nallow = ["MIT"]\n')
    config, codes = init(repo)
    assert config["licenses"] == {"inventory": "legal/licenses.csv", "policy": "deny.toml"}
    assert codes == ["licenses/missing-row"]


def test_an_inventory_of_one_workspace_and_a_policy_that_says_nothing_of_licenses(repo):
    locked_workspace(repo, ".", "syn 2.0.1")
    locked_workspace(repo, "fuzz", "arbitrary 1.0.0")
    repo.write("LICENSE-3rdparty.csv", "Component,Origin,License,Copyright\nsyn,,MIT,\n")
    repo.write("deny.toml", "[bans]\n")
    config, codes = init(repo)
    assert (config["licenses"]["paths"], codes) == (["Cargo.toml"], [])
    assert "policy" not in config["licenses"]


def test_it_names_the_flag_that_a_fix_needs(repo):
    locked_workspace(repo, ".", "syn 2.0.1")
    repo.write("licenses.csv", "Name,License\nsyn,MIT\ngone,MIT\n")
    assert "unused-row  `guards licenses --fix --prune` fixes it." in repo.guards("init").stdout


def test_a_policy_without_an_inventory_is_a_hint(repo):
    repo.workspace(".")
    repo.write("deny.toml", '[licenses]\nallow = ["MIT"]\n')
    assert "licenses" not in init(repo)[0]
    assert '# policy = "deny.toml"\n' in repo.read("guards.toml")


@pytest.mark.parametrize(
    ("policy", "scope"),
    [("rust/deny.toml", "rust/"), ("rust/.cargo/deny.toml", "rust/"), ("ci/deny.toml", "")],
)
def test_a_nested_policy_covers_the_workspaces_in_its_folder_if_there_are_any(repo, policy, scope):
    repo.workspace("rust/app")
    repo.write(policy, '[licenses]\nallow = ["MIT"]\n')
    for stranger in ("vendor/deny.toml", "a/fixtures/deny.toml"):
        repo.write(stranger, "[licenses]\n")
    init(repo)
    hint = f'# inventory = "{scope}dependency-licenses.csv"\n# policy = "{policy}"\n'
    assert repo.read("guards.toml").endswith(hint + '# paths = ["rust"]\n' * bool(scope))


def test_a_nested_inventory_gets_no_rows_for_the_workspaces_outside(repo):
    locked_workspace(repo, "rust/app", "syn 2.0.1")
    locked_workspace(repo, "tool", *(f"k{n} 1.0.0" for n in range(4)))
    repo.write("rust/licenses.csv", "Name,License\nsyn,MIT\n")
    repo.write("rust/app/deny.toml", '[licenses]\nallow = ["ISC"]\n')
    config, codes = init(repo)
    assert config["licenses"] == {
        "inventory": "rust/licenses.csv",
        "policy": "rust/app/deny.toml",
        "paths": ["rust"],
    }
    assert codes == ["licenses/not-allowed"]


@pytest.mark.parametrize(("symbol", "codes"), [("scale", ["ffi-signatures/type"]), ("other", [])])
def test_ffi_is_proposed_where_there_are_pairs(repo, symbol, codes):
    repo.write("src/lib.rs", 'extern "C" { fn scale(len: u32); }')
    repo.write("scale.c", f"void {symbol}(size_t len) {{}}")
    assert init(repo) == ({"ffi-signatures": [{}]} if codes else {}, codes)


def test_without_the_extra_ffi_is_a_hint(repo):
    repo.write("src/lib.rs", 'extern "C" { fn scale(len: u32); }')
    repo.write("scale.c", "void scale(size_t len) {}")
    program = "import sys; sys.modules['tree_sitter_cpp'] = None; import guards.__main__"
    assert repo.run(sys.executable, "-c", program, "init").status == 0
    text = repo.read("guards.toml")
    assert tomli.loads(text) == {}
    assert "cargo-guards[ffi]" in text
    assert text.endswith("# [[ffi-signatures]]\n")


@given(st.text("ab*?[]!\"'\\\n\x7f é#\udcff", min_size=1, max_size=8))
def test_any_folder_name_can_be_written_as_a_pattern(name):
    written = as_toml(Proposal("paths", "", [pattern_for(name)]))
    [pattern] = tomli.loads(written.encode().decode())["paths"]
    assert pattern.strip()
    assert Patterns([pattern]).select([f"{name}/x", f"{name}z/x", "zz/x"]) == [f"{name}/x"]


def test_an_inventory_with_a_broken_row_is_proposed_and_its_fault_named(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.write("benchmarks.csv", "name,seconds\nk,1\n")
    repo.write("third-party.csv", 'Name,License\nk,MIT\nm,"MIT\n')
    assert "Fix third-party.csv" in repo.guards("init").stdout
    assert repo.check().summary == [("files/unreadable", "third-party.csv", ["third-party.csv"])]
