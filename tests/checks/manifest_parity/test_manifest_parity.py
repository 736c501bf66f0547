import re
import shlex

import pytest

from tests.support.index import held


@pytest.fixture
def group(repo):
    repo.write("guards.toml", "[[manifest-parity]]\n")
    return repo


def found(repo):
    return [
        (code.partition("/")[2], *rest) for code, *rest in repo.check("manifest-parity").summary
    ]


@pytest.mark.parametrize(
    ("a", "b", "is_behind"),
    [
        ('k = "0.9.2"', 'k = "0.8"', True),
        ('k = "0.9.2"', 'k = "0.9"', False),
        ('k = "0.9"', 'k = ">=0.7, <0.10"', False),
        ('k = "1.3"', 'k = "=1.2.3"', True),
        ('k = "2.0.0-rc.1"', 'k = "*"', False),
        ('k = "0.9"', 'other = { package = "k", version = "0.8" }', True),
        ('k = "0.9"', 'k08 = { package = "k", version = "0.8" }', False),
        ('k = "0.9"', 'k = "0.8"\nold = { package = "k", version = "0.7" }', False),
        ('k = "0.9"\nnext = { package = "k", version = "1" }', 'k = "0.9"', False),
        ('k = "0.9"', 'k = { version = "0.8", registry = "own" }', False),
        ('k = "0.9"', '[workspace.dependencies]\nk = "0.8"', True),
    ],
)
def test_ranges_that_exclude_each_other(group, a, b, is_behind):
    group.package("a", a)
    group.package("b", b)
    assert found(group) == [("range", "k", ["b/Cargo.toml"])] * is_behind


def test_each_entry_is_a_group_of_its_own(group):
    group.workspace("new/a", 'k = "2"')
    group.workspace("old/b", 'k = "1"')
    entries = (f'[[manifest-parity]]\npaths = ["{folder}"]\n' for folder in ("new", "old", "gone"))
    group.write("guards.toml", "".join(entries))
    assert found(group) == [("no-match", "gone", ["guards.toml"])]


def test_the_advised_command_closes_the_gap_and_spares_second_names(group, registry, pin):
    registry.publish("k", "0.7.0 0.8.0 0.9.0 0.9.3 0.9.5")
    pin("a", {"k": "0.9.3"}, "k 0.9.3")
    pin("b", {"k": "0.8"}, "k 0.8.0")
    both = 'k07 = { package = "k", version = "0.7" }\nk08 = { package = "k", version = "0.8" }'
    group.workspace("c", both)
    (finding,) = group.check("manifest-parity").findings
    before = group.snapshot()
    assert group.guards(*shlex.split(re.match("`guards (.*?)`", finding["help"])[1])).status == 0
    assert group.changed_since(before) == ["b/Cargo.lock", "b/Cargo.toml"]
    assert (group.guards().status, held(group, "k", "ab")) == (0, ["0.9.3"] * 2)


def promise(repo, folder, version):
    repo.edit(f"{folder}/Cargo.toml", "edition", f'rust-version = "{version}"\nedition')


@pytest.mark.parametrize(
    ("declared", "is_found"),
    [
        ('mid = { path = "../mid" }', True),
        ('[build-dependencies]\nmid = { path = "../mid" }', True),
        ('[dev-dependencies]\nmid = { path = "../mid" }', False),
        ('mid = { path = "../mid", optional = true }', False),
        ('mid = { path = "../mid", optional = true }\n[features]\ndefault = ["mid"]', True),
    ],
)
def test_a_promise_below_what_a_path_dependency_needs(group, declared, is_found):
    group.workspace("low")
    group.workspace("mid", 'low = { path = "../low" }')
    group.workspace("top", declared)
    promise(group, "low", "1.80")
    promise(group, "top", "1.70")
    assert found(group) == [("rust-version", "top", ["top/Cargo.toml"])] * is_found


@pytest.mark.parametrize(
    ("channel", "is_found"),
    [
        ("1.84.0", True),
        ("1.85", False),
        ("1.85.0", True),
        ("stable", False),
        ("nightly-2024-06-01", True),
        ("nightly-2025-01-04", False),
    ],
)
def test_a_need_above_the_toolchain(group, channel, is_found):
    group.workspace("a")
    promise(group, "a", "1.85.1")
    group.write("rust-toolchain.toml", f'[toolchain]\nchannel = "{channel}"\n')
    assert found(group) == [("rust-version", "a", ["a/Cargo.toml"])] * is_found


def test_crates_that_are_released_together(group):
    for name, version in (("x-a", "0.5.0"), ("x-b", "0.4.0"), ("other", "0.1.0")):
        group.workspace(name, version=version)
    group.write("guards.toml", '[[manifest-parity]]\nsame-version = ["x-*", "y"]\n')
    assert found(group) == [
        ("no-match", "y", ["guards.toml"]),
        ("version", "x-b", ["x-b/Cargo.toml"]),
    ]
    group.edit("guards.toml", ', "y"', "")
    assert group.guards("set-version", "0.5.0", "x-a").status == 0
    assert found(group) == []


def fenced(text, language="toml"):
    return f"```{language}\n{text}\n```\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (fenced('[dependencies]\nmast = "0.4"'), "0.5"),
        (fenced("mast = '=0.4.0'"), "0.5.2"),
        (fenced('mast = { features = [\n"a"], version = "0.4" }', ""), "0.5"),
        (fenced('[dev-dependencies.mast]\nfeatures = []\nversion = "0.4"'), "0.5"),
        (fenced('[workspace.dependencies]\nm = { package = "mast", version = "0.4.0" }'), "0.5.2"),
        (fenced("[target.'cfg(unix)'.dependencies]\nmast.version = \"0.4\""), "0.5"),
        ('Add `mast = "0.4"` to the manifest.\n', "0.5"),
        ('> ```toml\n> mast = "0.4"\n> ```\n', "0.5"),
        (fenced('mast = "0.4"').replace("\n", "\r\n"), "0.5"),
    ],
)
def test_a_snippet_is_rewritten_at_its_precision(group, old, new):
    group.workspace("mast", version="0.5.2")
    group.write("README.md", old.encode())
    assert found(group) == [("snippet", "mast", ["README.md"])]
    assert group.guards("manifest-parity", "--fix").status == 0
    assert group.read("README.md") == re.sub(r"0\.4(\.0)?", new, old)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", fenced('mast = "0.5.0"')),
        ("README.md", fenced('mast = "0.9"')),
        ("README.md", fenced('mast = "x.y.z"\nother = "0.4"')),
        ("README.md", fenced('mast = { git = "https://example.invalid/m", version = "0.4" }')),
        ("README.md", fenced('mast = { package = "other", version = "0.4" }')),
        ("README.md", fenced('[tool.poetry.dependencies]\nmast = "0.4"')),
        ("README.md", fenced('mast = "0.4"', "python")),
        ("README.md", "## Migrating from 0.4\n\n### Before\n\n" + fenced('mast = "0.4"')),
        ("README.md", 'With Rust 1.70, add `mast = "0.4"` instead.\n'),
        ("README.md", 'A dependency may go from `mast = "0.4.1"` to `mast = "0.4.2"`.\n'),
        ("README.md", '| hull | mast |\n|---|---|\n| 2 | `mast = "0.4"` |\n'),
        ("docs/CHANGELOG.md", fenced('mast = "0.4"')),
        ("docs/v1-migration.md", fenced('mast = "0.4"')),
        ("book/v0.4/start.md", fenced('mast = "0.4"')),
    ],
)
def test_what_is_no_stale_snippet(group, path, text):
    group.workspace("mast", version="0.5.2")
    group.write(path, text)
    assert found(group) == []


def test_the_docs_may_name_the_last_release_during_a_pre_release(group):
    group.workspace("mast", version="0.5.0-dev")
    group.write("README.md", fenced('mast = "0.4"'))
    assert found(group) == []


def test_init_excuses_todays_splits_and_leaves_fixtures_out(repo):
    for folder, wanted in (("a", "0.9"), ("b", "0.8"), ("tests/case", "1")):
        repo.workspace(folder, f'k = "{wanted}"')
    repo.guards("init")
    assert found(repo) == []
    repo.workspace("c", 'k = "0.8"')
    assert found(repo) == [("range", "k", ["c/Cargo.toml"])]
