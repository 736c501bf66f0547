"""Which crates need a row, and which rows are unused or out of date."""

import pytest

from tests.checks.licenses.helpers import MISSING, NAMES_ONLY, configure, found, report, undecided
from tests.support.cargo import posix_only
from tests.support.locks import CRATES_IO, entry, lock_text, locked_workspace

GIT = "git+https://example.com/k?tag=v1"
COMMIT = "1234abcd" * 5


def with_transitive(repo, folder, name):
    """`name` declares `top`, which needs `deep`."""
    repo.workspace(folder, 'top = "1"', name=name)
    own = entry(name, "0.1.0", None, ["top"])
    locked = entry("deep", "1.0.0"), entry("top", "1.0.0", needs=["deep"])
    repo.write(f"{folder}/Cargo.lock", lock_text(own, *locked))


def test_a_missing_row_says_who_pulls_the_crate_in(repo):
    with_transitive(repo, "ex", "demo")
    configure(repo, "top")
    result = repo.guards("licenses")
    assert result.status == 1
    assert result.stdout == (
        "error[licenses/missing-row]: deep has no row in licenses.csv; it is pulled in by top\n"
        "  1.0.0  ex/Cargo.lock:11\n"
        "  through demo -> top -> deep\n"
        "  help: `guards licenses --fix` adds the row\n"
        "\n"
        "licenses  1 error  1 workspace, 2 crates, 1 row\n"
    )


def test_no_nested_workspace_escapes(repo):
    locked_workspace(repo, ".")
    locked_workspace(repo, "a/tests/fx")
    locked_workspace(repo, "ex/one/sub", "k 1.0.0")
    configure(repo)
    result = repo.check("licenses")
    assert result.summary == [(MISSING, "k", ["ex/one/sub/Cargo.lock"])]
    assert result.json["guards"]["licenses"]["workspaces"] == 3


def test_one_finding_a_crate_and_none_for_a_local_namesake(repo):
    locked_workspace(repo, "a", "log 0.4.20")
    locked_workspace(repo, "b", "log 0.3.0")
    repo.workspace("c", name="log", version="0.4.1")
    repo.write("c/Cargo.lock", lock_text(entry("log", "0.4.1", None)))
    configure(repo, more='direct-only = ["c"]')
    assert repo.check("licenses").summary == [(MISSING, "log", ["a/Cargo.lock", "b/Cargo.lock"])]


def test_direct_only_needs_what_it_declares_and_excuses_what_it_locks(repo):
    with_transitive(repo, ".", "root")
    locked_workspace(repo, "ex", "deep 1.0.0", "own 1.0.0")
    repo.workspace("unlocked", 'deep = "1"')
    configure(repo, more='direct-only = ["."]')
    assert repo.check("licenses").summary == [
        (MISSING, "own", ["ex/Cargo.lock"]),
        (MISSING, "top", ["Cargo.toml"]),
    ]


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ("", ["builder", "real", "shared", "tester"]),
        ('kinds = ["normal"]', ["real", "shared"]),
        ('kinds = ["dev"]\ndirect-only = ["."]\nmembers = true', ["app", "helper", "tester"]),
        ("members = true", ["builder", "real", "shared", "tester"]),
    ],
)
def test_a_workspace_without_a_lock_is_judged_by_what_it_declares(repo, more, names):
    repo.workspace(
        ".",
        """
        alias = { package = "real", version = "1", optional = true }
        helper = { path = "helper", version = "0.1" }
        shared.workspace = true
        forked = "0.1"
        """,
        name="app",
        more="""
        exclude = ["forked"]
        [workspace.dependencies]
        shared = { git = "https://example.com/shared" }
        idle = "1"
        [target.'cfg(unix)'.dev-dependencies]
        tester = "1"
        [build-dependencies]
        builder = "1"
        [patch.crates-io]
        forked = { path = "forked" }
        """,
    )
    repo.package("helper")
    repo.package("forked")
    configure(repo, more=more)
    assert found(repo) == [("missing-row", name) for name in names]


def test_the_lock_tells_whether_a_declared_crate_has_a_source(repo):
    repo.workspace(".", 'k = "1"', name="app")
    own = entry("app", "0.1.0", None, ["k"])
    repo.write("Cargo.lock", lock_text(own, entry("k", "1.0.0", None)))
    configure(repo, more='direct-only = ["."]')
    assert found(repo) == []


def test_paths_leave_a_workspace_out_but_keep_its_rows(repo):
    locked_workspace(repo, "app", "k 1.0.0")
    locked_workspace(repo, "tools", "known 1.0.0", "unknown 1.0.0")
    configure(repo, "known", more='paths = ["!tools"]')
    assert found(repo) == [("missing-row", "k")]


def test_a_row_is_unused_only_when_nothing_names_its_crate(repo):
    locked_workspace(repo, "a", "Inflector 1.0.0")
    repo.workspace("b", more='[workspace.dependencies]\nidle = "1"')
    configure(repo, "a", "b", "inflector", "idle", "gone", more=NAMES_ONLY)
    result = repo.check("licenses")
    assert result.summary == [("licenses/unused-row", "gone", ["licenses.csv"])]
    assert (result.status, result.findings[0]["severity"]) == (0, "warning")


def test_a_broken_lock_is_one_finding(repo):
    with_transitive(repo, ".", "root")
    repo.write("Cargo.lock", repo.read("Cargo.lock") + "<<<<<<< HEAD\n")
    locked_workspace(repo, "ex", "deep 1.0.0")
    configure(repo, "top", more='direct-only = ["."]')
    assert found(repo) == [("files/unreadable", "Cargo.lock")]
    repo.write("ex/Cargo.lock", lock_text(entry("ex", "0.1.0", None)))
    repo.workspace("ex")
    configure(repo, "top", "deep", "gone", more=NAMES_ONLY)
    assert found(repo) == [("files/unreadable", "Cargo.lock"), ("unused-row", "gone")]
    assert undecided(repo) == [
        "Cargo.lock:1: crates may lack a row: the lock cannot be read",
        "licenses.csv:3: the row for deep may be unused: "
        "a lock or manifest that cannot be read, or is not checked out, may name it",
    ]


@pytest.mark.parametrize(
    ("version", "source", "column"),
    [
        ("1.0.0", CRATES_IO, None),
        ("v1.0.0", "crates.io", None),
        ("1.0.0; 2.0.0", "", None),
        ("2.0.0", GIT, None),
        ("2.0.0+build", f"{GIT}#1234abcd", None),
        ("2.0.0", "git+https://example.com/k.git", None),
        ("", "see the wiki", None),
        ("1.0.1", CRATES_IO, 3),
        ("1.0.0 and 3.0.0", "", 3),
        ("2.0.0", CRATES_IO, 3),
        ("2.0.0", f"{GIT}#ffff", 13),
        ("2.0.0", "git+https://example.com/k?tag=v0", 13),
        ("1.0.0", "local (workspace)", 13),
    ],
)
def test_check_versions(repo, version, source, column):
    repo.workspace("a")
    held = entry("k", "1.0.0"), entry("k", "2.0.0+build", f"{GIT}#{COMMIT}")
    repo.write("a/Cargo.lock", lock_text(*held))
    configure(repo, f"k,{version},MIT,{source}", more="check-versions = true")
    places = [(f.code, f.locations[0].column) for f in report(repo).findings]
    assert places == ([("licenses/outdated-row", column)] if column else [])


def test_versions_are_compared_by_default_where_there_is_a_column(repo):
    locked_workspace(repo, "a", "k 2.0.0")
    configure(repo, "k", more=NAMES_ONLY)
    assert found(repo) == []
    configure(repo, "k")
    assert found(repo) == [("outdated-row", "k")]
    repo.write("licenses.csv", "Name,License\nk,MIT\n")
    assert found(repo) == []


def test_each_bad_license_is_found_at_its_cell(repo):
    locked_workspace(repo, "a", "j 1.0.0", "k 1.0.0", "old 1.0.0")
    configure(repo, "j,1.0.0,,", "k,1.0.0,Apache2.0,", "old,1.0.0,MIT/Apache-2.0")
    findings = repo.check("licenses").findings
    assert [(f["message"], f["locations"][0]["line"]) for f in findings] == [
        ("the row for j states no license", 2),
        (
            "the license of k is no SPDX expression: "
            "`Apache2.0` is no SPDX license identifier; did you mean `Apache-2.0`?",
            3,
        ),
    ]
    assert findings[1]["locations"][0]["column"] == 9


def test_what_is_configured_must_exist(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, more='policy = "deny.toml"\ndirect-only = ["b"]\npaths = ["a", "c"]')
    (repo.root / "licenses.csv").unlink()
    absent = [("config/no-match", name) for name in ("b", "c", "deny.toml", "licenses.csv")]
    assert found(repo) == [*absent, ("missing-row", "k")]


def test_check_versions_needs_a_column_to_check(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, more="check-versions = true")
    repo.write("licenses.csv", "Component,Origin,License,Copyright\nk,,MIT,\n")
    assert found(repo) == [("config/no-match", "check-versions")]


def test_exclude_does_not_hide_an_unreadable_inventory(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.write("guards.toml", 'exclude = ["legal"]\n[licenses]\ninventory = "legal/list.csv"')
    repo.write("legal/list.csv", "no,header\n")
    assert found(repo) == [("files/unreadable", "legal/list.csv")]


def test_columns_of_another_layout(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, more='columns = { name = "Paket", license = "Lizenz" }')
    repo.write("licenses.csv", "Name;Lizenz;Paket\nsomeone;MIT;k\n")
    assert found(repo) == []


@pytest.mark.parametrize("cell", ["'1.0.0", '="1.0.0"', "v1.0.0"])
def test_a_version_that_a_spreadsheet_keeps_as_text_is_current(repo, cell):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, f"k,{cell},MIT", more="check-versions = true")
    assert found(repo) == []


def test_the_crates_of_a_workspace_without_a_lock_are_counted(repo):
    repo.workspace("a", 'k = "1"')
    configure(repo, "k", more=NAMES_ONLY)
    counts = repo.check("licenses").json["guards"]["licenses"]
    assert counts == {"workspaces": 1, "crates": 1, "rows": 1, "undecided": 1}
    assert undecided(repo) == [
        "a/Cargo.toml:1: crates may lack a row: no lock lists the indirect dependencies"
    ]


@posix_only
def test_an_inventory_that_leads_out_of_the_root_is_not_taken_for_an_empty_one(repo, tmp_path):
    locked_workspace(repo, "a", "k 1.0.0")
    configure(repo, "k")
    (repo.root / "licenses.csv").rename(tmp_path / "outside.csv")
    (repo.root / "licenses.csv").symlink_to(tmp_path / "outside.csv")
    assert found(repo) == [("files/unreadable", "licenses.csv")]


def test_missing_rows_share_the_file_that_brings_most_of_them_as_their_cause(repo):
    locked_workspace(repo, "small", "both 1.0.0", "x 1.0.0", "y 1.0.0")
    locked_workspace(repo, "wide", "a 1.0.0", "b 1.0.0", "both 1.0.0", "c 1.0.0")
    configure(repo)
    lines = repo.guards("licenses").stdout.splitlines()
    assert [line for line in lines if line.startswith("error")] == [
        f"error[{MISSING}]: wide/Cargo.lock has crates with no row in licenses.csv",
        f"error[{MISSING}]: small/Cargo.lock has crates with no row in licenses.csv",
    ]
    assert [f.subject for f in report(repo).findings if "small" in f.cause] == ["x", "y"]


def test_a_long_chain_is_shown_without_its_middle(repo):
    repo.workspace("a", 'k0 = "1"')
    chain = (entry(f"k{n}", "1.0.0", needs=[f"k{n + 1}"] * (n < 99)) for n in range(100))
    repo.write("a/Cargo.lock", lock_text(entry("a", "0.1.0", None, ["k0"]), *chain))
    configure(repo)
    names = ["a", *(f"k{n}" for n in range(7)), "...", *(f"k{n}" for n in range(92, 100))]
    assert report(repo).findings[-1].notes == ("through " + " -> ".join(names),)


def test_a_row_may_mix_up_hyphens_and_underscores_unless_that_names_another_crate(repo):
    locked_workspace(repo, "a", "foo-bar 1.0.0", "x_y 1.0.0")
    configure(repo, "Foo_Bar", "x-y", more="check-versions = true")
    assert found(repo) == []
    locked_workspace(repo, "b", "foo_bar 1.0.0")
    assert found(repo) == [("missing-row", "foo-bar")]


def test_what_check_versions_cannot_compare_is_undecided(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.workspace("b", more='[workspace.dependencies]\nidle = "1"')
    configure(repo, "k,1.0.0,MIT,see the wiki", "idle", more="check-versions = true")
    assert undecided(repo) == [
        "licenses.csv:2: the row for k may be out of date: its source is not spelled as in a lock",
        "licenses.csv:3: the row for idle may be out of date: no lock holds the crate",
    ]
