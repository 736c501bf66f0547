"""Manifests, membership and inheritance."""

import json

import pytest

from tests.support.cargo import posix_only
from tests.support.in_process import model_of
from tests.support.locks import packages


def members(repo):
    return {str(w): [m.name for m in w.members] for w in model_of(repo).workspaces}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('members = ["c/*"]\nexclude = ["c/b*"]', ["a", "b", "helper", "hidden"]),
        ('members = ["c/*"]\nexclude = ["c/b"]', ["a", "helper", "hidden"]),
        ('members = ["c/b", "c/a"]\nexclude = ["c", "helper"]', ["a", "b"]),
        ('members = ["./c/[ab]/"]', ["a", "b", "helper"]),
    ],
)
def test_members_are_those_that_cargo_finds(repo, registry, table, expected):
    repo.write("Cargo.toml", f'[workspace]\nresolver = "2"\n{table}')
    repo.package("c/a", more='[dev-dependencies]\nhelper = { path = "../../helper" }')
    repo.package("c/b")
    repo.package("c/.hidden", name="hidden")
    repo.package("helper")
    metadata = json.loads(repo.cargo(".", "metadata", "--no-deps", "--format-version", "1").stdout)
    assert sorted(members(repo)["."]) == sorted(p["name"] for p in metadata["packages"]) == expected


def test_roots_by_subtable_pointer_and_exclusion(repo):
    repo.write("Cargo.toml", '[workspace]\nexclude = ["apart"]')
    repo.package("apart")
    repo.package("own", more="[workspace.metadata]")
    repo.write("hub/Cargo.toml", '[workspace]\nmembers = ["../spoke"]')
    repo.write("spoke/Cargo.toml", '[project]\nname = "spoke"\nworkspace = "../hub"')
    assert members(repo) == {".": [], "apart": ["apart"], "hub": ["spoke"], "own": ["own"]}


def test_versions_are_inherited_or_zero(repo):
    repo.write("Cargo.toml", '[workspace]\nmembers = ["m", "n"]\npackage.version = "2.3.4"')
    repo.write("m/Cargo.toml", '[package]\nname = "m"\nversion.workspace = true')
    repo.write("n/Cargo.toml", '[package]\nname = "n"')
    assert [str(crate.version) for crate in model_of(repo).crates] == ["2.3.4", "0.0.0"]


def test_a_dependency_is_inherited_from_its_packages_own_root(repo):
    repo.write(
        "Cargo.toml",
        '[workspace]\nmembers = ["lib"]\ndependencies.k = { package = "real", version = "1", features = ["a"] }',
    )
    repo.package("lib", 'k = { workspace = true, features = ["b"], version = "9" }')
    repo.workspace("ex", 'lib = { path = "../lib" }', more='dependencies.k = "2"')
    (k,) = model_of(repo).crate("lib").dependencies
    assert (k.crate, str(k.pin), k.features, k.written.path) == (
        "real",
        "1",
        ("a", "b"),
        "Cargo.toml",
    )


def test_renames_and_toml_1_1(repo):
    repo.workspace("ex", 'old = {\n  package = "k", # the old API\n  version = "0.9",\n}\nk = "1"')
    model = model_of(repo)
    assert [(str(d.pin), d.location().line) for d in model.declarations_of("k")] == [
        ("0.9", 7),
        ("1", 11),
    ]
    assert model.declarations_of("old") == []


def test_the_dash_table_wins(repo):
    repo.workspace("ex", more='[dev_dependencies]\nold = "1"\n[dev-dependencies]\nnew = "1"')
    assert [d.crate for d in model_of(repo).crate("ex").dependencies] == ["new"]


@pytest.mark.parametrize(
    ("dependency", "cause"),
    [
        ('k = "==1"', "not a version requirement"),
        ("k = 3", "must be a version or a table"),
        ("k = {}", "no `version`, `git`, `path` or `workspace`"),
        ('k = { git = "https://example.com/k", path = "k" }', "both `git` and `path`"),
        ('k = { git = "https://example.com/k", tag = "a", rev = "b" }', "more than one of"),
        ('k = { version = "1", features = "x" }', "`features` must be a list of strings"),
        ("k.workspace = true", "has none of that name in [workspace.dependencies]"),
        ('k = "1" "2"', "invalid TOML"),
    ],
)
def test_a_bad_dependency_gets_its_line_and_cause(repo, dependency, cause):
    repo.workspace("ex", dependency)
    (finding,) = repo.check().findings
    assert (finding["code"], finding["locations"][0]["line"]) == ("files/unreadable", 7)
    assert cause in finding["message"]


@posix_only
def test_a_glob_finds_members_whose_files_git_does_not_list(repo, new_repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    for name in ("single", "several"):
        other = new_repo(name)
        other.package("." if name == "single" else "inner", 'k = "1"', name=name)
        other.commit()
    allow = ("-c", "protocol.file.allow=always")
    repo.git(*allow, "submodule", "add", "../single", "crates/single")
    repo.git(*allow, "submodule", "add", "../several", "more")
    repo.package("elsewhere", 'k = "1"', name="linked")
    (repo.root / "crates/linked").symlink_to("../elsewhere")
    repo.write("Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["crates/*", "more/*"]')
    repo.lock(".", "k@1.0.0")
    repo.commit()
    for arguments in ([], ["--staged"], ["--rev", "HEAD"]):
        result = repo.check(*arguments)
        assert (result.summary, result.json["guards"]["lock-health"]["undecided"]) == ([], 0)

    repo.package("crates/ignored")
    repo.write(".gitignore", "/crates/ignored")
    repo.lock(".")
    assert repo.guards("bump").status == 0
    assert [p["name"] for p in packages(repo, ".")] == [
        "ignored",
        "k",
        "linked",
        "several",
        "single",
    ]
    assert repo.cargo_accepts(".")

    repo.git("submodule", "deinit", "-f", "crates/single")
    result = repo.check()
    assert (result.summary, result.json["guards"]["lock-health"]["undecided"]) == ([], 1)
