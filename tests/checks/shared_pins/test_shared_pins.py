import pytest

from tests.checks.configured import report, summary, undecided
from tests.support.cargo import posix_only
from tests.support.locks import entry, lock_text, sources, versions

CONFIG = '[[shared-pins]]\ncrates = ["core", "async"]\n'


def authority(repo, core='"0.3.1"', other=None, more=""):
    pins = f"core = {core}\nasync = {other or core}"
    repo.write("Cargo.toml", f"[workspace]\n[workspace.dependencies]\n{pins}\n{more}")
    repo.write("guards.toml", CONFIG)


def places(repo):
    return [
        (finding.code, finding.subject, [f"{at.path}:{at.line}" for at in finding.locations])
        for finding in report(repo, "shared-pins").findings
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        'core   = { version = "REQ" }',
        '[dependencies.core]\nversion = "REQ"',
        'core.version = "REQ"',
        'renamed = { package = "core", version = "REQ" }',
        "[target.'cfg(unix)'.dev-dependencies]\ncore = 'REQ'",
        '[build_dependencies]\ncore = "REQ"',
        'core = {\n  version = "REQ", # why\n}',
        '[workspace.dependencies]\ncore = "REQ"',
    ],
)
def test_every_spelling_is_judged_and_fixed(repo, spelling):
    authority(repo)
    repo.workspace("ex", spelling.replace("REQ", "0.2"))
    assert summary(repo, "shared-pins") == [("shared-pins/version", "core", ["ex/Cargo.toml"])]
    expected = repo.read("ex/Cargo.toml").replace("0.2", "0.3.1")
    assert repo.guards("--fix").status == 0
    assert repo.read("ex/Cargo.toml") == expected


@pytest.mark.parametrize(
    ("pin", "code"),
    [
        ('"^0.3.1"', None),
        ('">=0.3.1, <0.4"', None),
        ('"0.3"', "version"),
        ('"=0.3.1"', "version"),
        ('{ version = "0.3.1", registry = "other" }', "source"),
        ('{ version = "0.3.1", path = "../core" }', "source"),
    ],
)
def test_pins_are_compared_by_meaning(repo, pin, code):
    authority(repo)
    repo.workspace("ex", f"core = {pin}")
    assert places(repo) == ([(f"shared-pins/{code}", "core", ["ex/Cargo.toml:7"])] if code else [])


def test_git_urls_and_paths_are_compared_by_where_they_lead(repo):
    authority(
        repo, '{ git = "https://github.com/O/r.git", tag = "v1" }', '{ path = "crates/async" }'
    )
    repo.workspace(
        "a/b",
        'core = { git = "https://github.com/o/r", tag = "v1" }\nasync = { path = "../../crates/./async/" }',
    )
    assert places(repo) == []
    repo.workspace(
        "c",
        'core = { git = "https://github.com/o/r", tag = "v2" }\nasync = { path = "crates/async" }',
    )
    assert places(repo) == [
        ("shared-pins/source", "async", ["c/Cargo.toml:8"]),
        ("shared-pins/source", "core", ["c/Cargo.toml:7"]),
    ]


def test_an_inherited_pin_is_judged_once_where_it_is_written(repo):
    authority(repo)
    repo.write(
        "sub/Cargo.toml", '[workspace]\nmembers = ["*"]\n[workspace.dependencies]\ncore = "0.2"'
    )
    for member in "ab":
        repo.package(f"sub/{member}", "core.workspace = true")
    assert places(repo) == [("shared-pins/version", "core", ["sub/Cargo.toml:4"])]


def test_the_crates_agree_with_each_other(repo):
    authority(repo, '"0.3.1"', '"0.2.0"')
    assert places(repo) == [("shared-pins/version", "async", ["Cargo.toml:4"])]
    assert not repo.check().findings[0]["fixable"]


def test_a_crate_that_nothing_names_has_not_passed(repo):
    authority(repo)
    repo.write("guards.toml", CONFIG.replace("async", "typo") + 'authority = "."')
    assert places(repo) == [("config/no-match", "typo", ["guards.toml:2"])]


@pytest.mark.parametrize(
    ("dependencies", "found"),
    [
        ('core = { path = "../core", default-features = false }', None),
        ('core = { path = "../core" }', "jit, by default"),
        ('core = { path = "../core", default-features = false, features = ["jit"] }', "jit"),
        (
            'core = { path = "../core", default-features = false, features = ["all"] }',
            "jit, by all",
        ),
        (
            'c = { package = "core", path = "../core", default-features = false, optional = true }\n[features]\nx = ["c?/jit"]',
            "jit",
        ),
    ],
)
def test_forbidden_features(repo, dependencies, found):
    authority(repo, '{ path = "core" }', '{ path = "async" }')
    repo.write("guards.toml", CONFIG + 'forbid-features = ["jit"]')
    repo.package("core", more='[features]\ndefault = ["all"]\nall = ["jit"]\njit = []')
    repo.workspace("ex", dependencies)
    seen = [(f["code"], at["found"]) for f in repo.check().findings for at in f["locations"]]
    assert seen == ([("shared-pins/feature", found)] if found else [])


@pytest.fixture
def released(repo, registry):
    """The root's lock holds core 0.3.1, though 0.3.2 is out."""
    registry.publish("core", "0.2.0 0.3.1 0.3.2")
    registry.publish("async", "0.3.1", {"core": "0.3.1"})
    repo.workspace(".", 'core = "0.3.1"\nasync = "0.3.1"', name="root")
    repo.lock(".", "core@0.3.1")
    repo.write("guards.toml", CONFIG)
    return repo


def test_the_authoritys_lock_outweighs_the_majority_also_for_transitive_holders(released):
    for folder, dependency in {
        "a": 'core = "0.3.1"',
        "b": 'async = "0.3.1"',
        "c": 'core = "0.2"',
    }.items():
        released.workspace(folder, dependency)
        released.lock(folder)
    assert released.check("shared-pins").summary == [
        ("shared-pins/version", "core", ["c/Cargo.toml"]),
        ("shared-pins/lock", "core", ["a/Cargo.lock", "b/Cargo.lock", "c/Cargo.lock"]),
    ]
    assert released.guards("--fix").status == 0
    assert [versions(released, folder)["core"] for folder in "abc"] == ["0.3.1"] * 3
    assert all(released.cargo_accepts(folder) for folder in "abc")


def test_a_second_copy_is_reported_with_who_keeps_it(released, registry):
    registry.publish("legacy", "1.0.0", {"core": "0.2"})
    released.workspace("a", 'core = "0.3.1"\nlegacy = "1"')
    released.lock("a", "core@0.3.2@0.3.1")
    assert released.check().summary == [("shared-pins/lock", "core", ["a/Cargo.lock"])]
    result = released.guards("--fix")
    assert (result.status, "core is needed by legacy 1.0.0" in result.stderr) == (1, True), result


def test_a_retired_member_is_no_second_copy_until_something_uses_it(released):
    released.package("old/core")
    released.package("old/async", 'core = { path = "../core" }')
    released.edit("Cargo.toml", "[workspace]", '[workspace]\nmembers = ["old/*"]')
    released.lock(".")
    assert released.check().summary == []
    released.package("old/user", 'core = { path = "../core" }')
    released.lock(".")
    assert released.check().summary == [
        ("shared-pins/source", "core", ["old/user/Cargo.toml"]),
        ("shared-pins/lock", "core", ["Cargo.lock"]),
    ]


def test_a_vendored_fork_is_kept_in_use_everywhere(released):
    patch = '[patch.crates-io]\ncore = {{ path = "{}vendor/core" }}\n'
    released.package("vendor/core", version="0.3.1", more="[workspace]")
    released.workspace(
        ".", 'async = "0.3.1"', name="root", more='exclude = ["vendor"]\n' + patch.format("")
    )
    released.lock(".")
    for folder in ("forgot", "late"):
        released.workspace(folder, 'async = "0.3.1"')
        released.lock(folder)
    released.workspace("late", 'async = "0.3.1"', more=patch.format("../"))
    released.lock("late")
    assert released.check("shared-pins").summary == [
        ("shared-pins/lock", "core", ["forgot/Cargo.lock", "late/Cargo.lock"])
    ]
    assert "[patch] core" in released.guards("--fix").stderr
    assert sources(released, "late", "core") == [None]


def test_stragglers_come_to_the_authoritys_commit_not_the_tip(repo, registry, upstream):
    remote = upstream({"core": "", "async": 'core = { path = "../core" }'})
    repo.workspace(".", f"core = {remote.pin()}", name="root")
    repo.lock(".")
    remote.release("0.2.0", tag="v0.2.0")
    repo.workspace("ahead", f"async = {remote.pin()}")
    repo.workspace("tagged", f"async = {remote.pin('tag', 'v0.2.0')}")
    repo.lock("ahead")
    repo.lock("tagged")
    repo.write("guards.toml", CONFIG)
    result = repo.guards("--fix")
    assert result.status == 0, result
    for folder in ("ahead", "tagged"):
        assert sources(repo, folder, "async") == sources(repo, ".", "core")
        assert repo.cargo_accepts(folder)


def test_a_workspace_that_cannot_resolve_keeps_its_manifest_too(released):
    for folder in "ab":
        released.workspace(folder, 'core = "0.2"')
        released.lock(folder)
    released.edit("a/Cargo.toml", "2021", "1999")
    before = released.snapshot()
    assert released.guards("shared-pins", "--fix").status == 1
    assert released.changed_since(before) == ["b/Cargo.lock", "b/Cargo.toml"]


def test_a_second_name_is_neither_the_authoritys_pin_nor_merged_into_it(released):
    old = 'old = { package = "core", version = "0.2" }'
    released.edit("Cargo.toml", "[dependencies]\n", f"[dependencies]\n{old}\n")
    released.lock(".")
    before = released.snapshot()
    result = released.check("shared-pins", "--fix")
    assert (result.status, released.changed_since(before)) == (1, [])
    [finding] = (f for f in result.findings if f["code"] == "shared-pins/version")
    assert ([at["found"] for at in finding["locations"]], finding["fixable"]) == (["0.2"], False)


def test_a_fix_lowers_no_requirement(repo, registry):
    registry.publish("core", "1.4.0 1.5.0 1.6.0")
    repo.write("guards.toml", '[[shared-pins]]\ncrates = ["core"]\nauthority = "a"')
    for folder, version in {"a": "1.5", "raised": "1.6", "lags": "1.4"}.items():
        repo.workspace(folder, f'core = "{version}"')
        repo.lock(folder, f"core@{version}.0")
    before = repo.snapshot()
    result = repo.guards("shared-pins", "--fix")
    assert (result.status, repo.changed_since(before)) == (
        1,
        ["lags/Cargo.lock", "lags/Cargo.toml"],
    )
    assert "`--fix` never lowers a requirement" in result.stdout
    assert [finding.fixable for finding in report(repo, "shared-pins").findings] == [False, False]


@pytest.mark.parametrize(
    ("standard", "pin", "is_fixable"),
    [
        ('"0.3.1"', '"0.3"', True),
        ('"0.3.1"', '"=0.3.1"', True),
        ('"0.3.1"', '"0.4"', False),
        ('"0.3.1-rc.1"', '"0.3.1"', False),
        ('"*"', '"0.3"', False),
        ('"0.3.1"', '{ path = "../core", version = "0.4" }', False),
        ('{ git = "https://example.com/r", tag = "v0.3.1" }', '"0.3.1"', True),
        ('{ git = "https://example.com/r", tag = "v0.3.1" }', '"0.3.2"', False),
    ],
)
def test_only_what_asks_for_no_more_than_the_authority_is_rewritten(
    repo, standard, pin, is_fixable
):
    authority(repo, standard)
    repo.workspace("ex", f"core = {pin}")
    (finding,) = report(repo, "shared-pins").findings
    assert (finding.fixable, bool(finding.locations[0].edits)) == (is_fixable, is_fixable)


@pytest.mark.parametrize("broken", ["base/Cargo.toml", "base/member/Cargo.toml"])
def test_an_excluded_authority_must_still_be_readable_with_its_root(repo, broken):
    config = 'exclude = ["base"]\n[[shared-pins]]\ncrates = ["core"]\nauthority = "base/member"'
    repo.write("guards.toml", config)
    repo.write("base/Cargo.toml", '[workspace]\nmembers = ["member"]\ndependencies.core = "1"')
    repo.package("base/member", "core.workspace = true")
    repo.workspace("ex", 'core = "1"')
    assert places(repo) == []
    repo.write(broken, "[package")
    assert places(repo) == [("files/unreadable", broken, [f"{broken}:1"])]


def test_an_undefined_registry_is_undecided_but_is_not_crates_io(repo):
    authority(repo, '{ version = "1", registry = "own" }')
    repo.write("Cargo.lock", lock_text(entry("core", "1.0.0")))
    assert [code for code, *_ in places(repo)] == ["shared-pins/lock"]
    repo.write("Cargo.lock", lock_text(entry("core", "1.0.0", "sparse+https://example.com/")))
    assert places(repo) == []
    ((path, reason),) = undecided(repo, "shared-pins")
    assert path == "guards.toml" and "defines the registry `own`" in reason


@posix_only
def test_a_linked_members_pin_is_fixed_in_its_file_and_from_the_links_place(repo, registry):
    repo.write("guards.toml", '[[shared-pins]]\ncrates = ["core"]\nauthority = "ws"')
    shared = 'dependencies.core = { path = "core" }'
    repo.write("ws/Cargo.toml", f'[workspace]\nmembers = ["util"]\n{shared}')
    repo.package("ws/core")
    repo.package("old", name="core")
    repo.package("far/away/util", 'core = { path = "../../old" }')
    (repo.root / "ws/util").symlink_to("../far/away/util")
    repo.lock("ws")
    assert repo.guards("--fix").status == 0
    assert 'core = { path = "../core" }' in repo.read("far/away/util/Cargo.toml")
    assert repo.cargo_accepts("ws")
