"""`guards licenses --fix`, with real cargo."""

import pytest

from tests.checks.licenses.helpers import HEADER, NAMES_ONLY, configure, found, table
from tests.support.locks import CRATES_IO, locked_workspace

NO_CARGO = {"CARGO": "no-such-program"}
MIT = {"license": "MIT"}


def example(repo, folder, *names):
    repo.workspace(folder, "\n".join(f'{name} = "1"' for name in names))
    repo.lock(folder)


def spoil(repo, folder):
    """Makes the lock stale, so that `cargo metadata --locked` fails."""
    repo.edit(f"{folder}/Cargo.toml", 'version = "0.1.0"', 'version = "0.2.0"')


def fix(repo, *options, **more):
    return repo.guards("licenses", "--fix", *options, **more)


def test_rows_come_from_cargo_and_nothing_else_changes(repo, registry):
    about = {"repository": "https://example.com/top", "description": '=A1 "is",\n  text'}
    registry.publish("deep", "1.0.0", package={"license": "MIT/Apache-2.0"})
    registry.publish("top", "1.0.0", {"deep": "1"}, package=MIT | about)
    registry.publish("known", "1.0.0", package=MIT)
    repo.workspace("ex", 'known = "1"\ntop = { version = "1", optional = true }')
    repo.lock("ex")
    configure(repo, 'known , 0.9,ISC,,,,"by hand"', "old", more=NAMES_ONLY)
    before = repo.snapshot()
    result = fix(repo)
    assert result.status == 0, result
    assert result.stdout.startswith("licenses: added 2 rows in licenses.csv: deep and top\n")
    assert repo.read("licenses.csv") == (
        f"{HEADER}deep,1.0.0,MIT/Apache-2.0,{CRATES_IO},,,\n"
        'known , 0.9,ISC,,,,"by hand"\nold,1.0.0,MIT,,,,\n'
        f'top,1.0.0,MIT,{CRATES_IO},https://example.com/top,"\'=A1 ""is"", text",\n'
    )
    assert repo.changed_since(before) == ["licenses.csv"]
    fixed = repo.snapshot()
    assert fix(repo, env=NO_CARGO).status == 0
    assert repo.changed_since(fixed) == []


def test_the_inventory_is_created_and_no_license_is_invented(repo, registry):
    registry.publish("filed", "1.0.0", package={"license-file": "LICENSE"})
    example(repo, "ex", "filed")
    repo.write("guards.toml", '[licenses]\ninventory = "legal/crates.csv"')
    result = fix(repo)
    assert repo.read("legal/crates.csv") == f"{HEADER}filed,1.0.0,,{CRATES_IO},,,\n"
    assert "it states only the file LICENSE" in result.stdout
    assert (result.status, found(repo)) == (1, [("invalid-spdx", "filed")])


def test_a_row_for_each_range_unless_the_rows_would_be_equal(repo, registry):
    registry.publish("k", "1.0.0 1.1.0 2.0.0", package=MIT | {"authors": ["A", "B"]})
    for folder, version in {"a": "1.0.0", "b": "1.1.0", "c": "2.0.0"}.items():
        repo.workspace(folder, f'k = "={version}"')
        repo.lock(folder)
    configure(repo)
    fix(repo)
    assert [row[:2] for row in table(repo)] == [["k", "1.0.0"], ["k", "2.0.0"]]
    repo.write("licenses.csv", "Component,Origin,License,Copyright\n")
    fix(repo)
    assert table(repo) == [["k", "", "MIT", "A, B"]]


def test_git_crates_members_and_workspaces_without_a_lock(repo, new_repo, registry):
    upstream = new_repo("upstream")
    upstream.package(".", name="forked")
    upstream.edit("Cargo.toml", "edition", 'license = "Zlib"\nedition')
    upstream.commit()
    url = upstream.root.as_uri()
    registry.publish("k", "1.0.0 1.4.0 2.0.0", package=MIT)
    more = '[workspace.package]\nlicense = "ISC"'
    repo.workspace(".", f'forked = {{ git = "{url}" }}', name="app", more=more)
    repo.edit("Cargo.toml", "edition", "license.workspace = true\nedition")
    repo.lock(".")
    repo.workspace("unlocked", 'k = "1"')
    configure(repo, more='direct-only = ["."]\nmembers = true')
    before = repo.snapshot()
    assert fix(repo).status == 0
    assert [row[:5] for row in table(repo)] == [
        ["app", "0.1.0", "ISC", "local (workspace)", ""],
        ["forked", "0.1.0", "Zlib", f"git+{url}", url],
        ["k", "1.4.0", "MIT", CRATES_IO, ""],
    ]
    assert repo.changed_since(before) == ["licenses.csv"]


def test_a_dry_run_needs_no_cargo_and_names_the_fewest_workspaces(repo):
    holdings = {"wide": "bcde", "left": "abc", "right": "def", "small": "a"}
    for folder, names in holdings.items():
        locked_workspace(repo, folder, *(f"{name} 1.0.0" for name in names))
    configure(repo, "gone")
    before = repo.snapshot()
    result = fix(repo, "--dry-run", "--prune", env=NO_CARGO)
    assert "\n-gone,1.0.0,MIT,,,,\n" in result.stdout
    assert "would add rows from cargo's metadata for a, b, c, d, e and f\n" in result.stdout
    assert "would run cargo in 2 workspaces: left and right\n" in result.stdout
    assert repo.changed_since(before) == []
    assert fix(repo, env=NO_CARGO).status == 2


def test_where_cargo_fails_another_workspace_is_asked(repo, registry):
    for name in ("lone", "shared"):
        registry.publish(name, "1.0.0", package=MIT)
    example(repo, "bad", "lone", "shared")
    example(repo, "good", "shared")
    spoil(repo, "bad")
    configure(repo)
    result = fix(repo)
    assert [row[0] for row in table(repo)] == ["shared"]
    assert result.status == 1
    assert "no row written for lone 1.0.0: `cargo metadata` failed in bad/" in result.stderr


def test_what_is_allowed_is_left_alone_and_never_asked(repo, registry):
    for name in ("lone", "shared"):
        registry.publish(name, "1.0.0", package=MIT)
    example(repo, "a", "lone", "shared")
    example(repo, "b", "shared")
    allows = """
        [[allow]]
        code = "licenses/missing-row"
        paths = ["a"]
        reason = "A demo."
        [[allow]]
        code = "licenses/unused-row"
        subject = "zlib*"
        reason = "A C library."
    """
    configure(repo, "gone", "zlib (C),1.3,Zlib", more=allows)
    assert "in 1 workspace: b\n" in fix(repo, "--dry-run").stdout
    assert fix(repo, "--prune").status == 0
    assert [row[0] for row in table(repo)] == ["shared", "zlib (C)"]


@pytest.mark.parametrize("step", [1, -1])
def test_two_rows_of_a_crate_stay_and_each_follows_its_range(repo, registry, step):
    registry.publish("k", "1.0.0 1.1.0 2.0.0", package={"license": "MIT OR ISC"})
    registry.publish("k", "2.1.0", package={"license": "Zlib"})
    repo.workspace("a", 'k = "1"\nnew = { package = "k", version = "2" }')
    repo.lock("a")
    repo.cargo("a", "update", "k@1.1.0", "--precise", "1.0.0")
    repo.cargo("a", "update", "k@2.1.0", "--precise", "2.0.0")
    rows = ["k,1.0.0,MIT,crates.io,,mine,one", "k,2.0.0,MIT,crates.io,,mine,two"]
    configure(repo, *rows[::step], more="check-versions = true")
    before = repo.snapshot()
    assert fix(repo, "--prune").status == 0
    assert (found(repo), repo.changed_since(before)) == ([], [])

    repo.cargo("a", "update")
    result = fix(repo, "--prune")
    assert "k 2.1.0 is under Zlib, where its row said MIT" in result.stdout
    rows = ["k,1.1.0,MIT,crates.io,,mine,one", "k,2.1.0,Zlib,crates.io,,mine,two"]
    assert repo.read("licenses.csv").splitlines()[1:] == rows[::step]


def test_a_row_follows_its_crate_to_another_source(repo, registry):
    registry.publish("k", "1.0.0", package=MIT)
    example(repo, "a", "k")
    configure(repo, more="check-versions = true")
    header = "Package Name,Version,License (SPDX),Source,Dependency Type\n"
    repo.write("licenses.csv", header + "k,0.1.0,MIT,local (workspace),1st Party (workspace)\n")
    assert fix(repo).status == 0
    assert table(repo) == [["k", "1.0.0", "MIT", CRATES_IO, "3rd Party (crates.io)"]]


def test_a_cell_with_several_versions_keeps_those_that_are_held(repo, registry):
    registry.publish("k", "1.1.0 2.0.0", package=MIT)
    repo.workspace("a", 'k = "1"\nnew = { package = "k", version = "2" }')
    repo.lock("a")
    configure(repo, "k,1.0.0 and 2.0.0,MIT", more="check-versions = true")
    assert fix(repo).status == 0
    assert table(repo) == [["k", "1.1.0; 2.0.0", "MIT"]]


def test_a_compatible_version_stands_in_where_cargo_fails(repo, registry):
    registry.publish("k", "1.0.0 1.1.0", package=MIT)
    example(repo, "app", "k")
    repo.workspace("demo", 'k = "=1.0.0"')
    repo.lock("demo")
    spoil(repo, "app")
    configure(repo, more='direct-only = ["app"]')
    assert fix(repo).status == 0
    assert [row[:3] for row in table(repo)] == [["k", "1.0.0", "MIT"]]


def test_a_spare_row_goes_only_with_prune(repo):
    locked_workspace(repo, "a", "k 2.0.0")
    configure(repo, "k", "k,2.0.0,MIT", more="check-versions = true")
    assert fix(repo, env=NO_CARGO).status == 1
    assert len(table(repo)) == 2
    assert fix(repo, "--prune", env=NO_CARGO).status == 0
    assert table(repo) == [["k", "2.0.0", "MIT"]]


def test_prune_keeps_what_an_unreadable_lock_may_hold(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.workspace("a")
    repo.write("a/Cargo.lock", repo.read("a/Cargo.lock") + "<<<<<<< HEAD\n")
    configure(repo, "gone", "k")
    fix(repo, "--prune")
    assert [row[0] for row in table(repo)] == ["k"]


def test_an_unreadable_inventory_is_not_rewritten(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, 'j,1.0.0,"MIT')
    before = repo.snapshot()
    result = fix(repo, "--prune")
    assert (result.status, repo.changed_since(before)) == (1, [])
    assert "never closed" in result.stdout


def test_rows_for_what_a_sparse_checkout_lacks_are_neither_pruned_nor_updated(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    locked_workspace(repo, "b", "k 2.0.0", "only-b 1.0.0")
    configure(repo, "k", "k,2.0.0,MIT", "only-b", "gone", more="check-versions = true")
    repo.commit()
    repo.git("sparse-checkout", "set", "a")
    before = repo.snapshot()
    assert repo.check("licenses").summary == []
    result = repo.guards("licenses", "--fix", "--prune")
    assert (result.status, repo.changed_since(before)) == (1, [])
    assert "the sparse checkout lacks b/Cargo.lock and 1 more" in result.stderr
    repo.git("sparse-checkout", "disable")
    assert repo.guards("licenses", "--fix", "--prune").status == 0
    assert [row[0] for row in table(repo)] == ["k", "k", "only-b"]


def test_an_accent_waits_for_the_encoding_of_a_file_that_is_not_utf8(repo):
    repo.workspace(".", name="menu")
    repo.edit("Cargo.toml", "edition", 'license = "MIT"\ndescription = "Purée"\nedition')
    configure(repo, more='direct-only = ["."]\nmembers = true')
    data = "Name,License,Description\ncup (C),MIT,café\n".encode("cp1252")
    repo.write("licenses.csv", data)
    result = fix(repo)
    assert (result.status, repo.snapshot()["licenses.csv"]) == (1, data)
    assert "licenses.csv:2: this is not UTF-8, so `Purée` can't be added" in result.stderr
    repo.write("guards.toml", repo.read("guards.toml") + '\nencoding = "windows-1252"')
    assert fix(repo).status == 0
    assert repo.snapshot()["licenses.csv"] == data + "menu,MIT,Purée\n".encode("cp1252")


@pytest.mark.parametrize(
    ("row", "role"), [("Icônes,CC0-1.0", "name"), ("art,MIT\xa0OR\xa0Zlib", "license")]
)
def test_a_cell_that_does_not_decode_stops_the_run_and_prunes_nothing(repo, row, role):
    repo.workspace(".")
    configure(repo)
    data = f"Name,License\n{row}\n".encode("cp1252")
    repo.write("licenses.csv", data)
    result = repo.guards("licenses", "--fix", "--prune")
    assert (result.status, repo.snapshot()["licenses.csv"]) == (1, data)
    assert f"licenses.csv:2: the {role} in this row is not UTF-8" in result.stderr
    assert '`encoding = "windows-1252"`' in result.stderr
