import pytest

from tests.checks.configured import report
from tests.support.locks import entry, lock_text, locked_workspace, sources, versions

STALE = "lock-health/stale"


@pytest.fixture
def host(repo, registry):
    """`ex` and `ex/inner` are workspaces of their own that use `host` by path."""
    registry.publish("k", "1.2.0 1.9.0")
    registry.publish("extra", "1.0.0 1.5.0")
    repo.package("host", 'k = "1.2"')
    repo.workspace("ex", 'host = { path = "../host" }')
    repo.workspace("ex/inner", 'host = { path = "../../host" }')
    repo.lock("ex")
    repo.lock("ex/inner")
    return repo


def messages(repo):
    """What the guard says, once cargo has agreed with its verdict."""
    before = repo.snapshot()
    found = [finding.message for finding in report(repo, "lock-health").findings]
    assert repo.changed_since(before) == []
    assert repo.cargo_accepts("ex") == (not found), found
    return found


def fix(repo):
    result = repo.guards("--fix")
    assert result.status == 0, result
    assert messages(repo) == []
    return result


def test_a_new_dependency_is_one_finding_in_every_lock(host):
    host.package("host", 'k = "1.2"\nextra = "1"')
    assert messages(host) == ["host now needs extra"]
    assert host.check().summary == [(STALE, "extra", ["ex/Cargo.lock", "ex/inner/Cargo.lock"])]


def test_a_dev_dependency_of_a_path_crate_leaves_the_lock_fresh(host):
    host.package("host", 'k = "1.2"', more='[dev-dependencies]\nextra = "1"')
    assert messages(host) == []


@pytest.mark.parametrize(
    ("requirement", "is_stale"), [("1.2", False), ("~1.2", True), ("=1.2", True), ("*", False)]
)
def test_requirements_are_matched_as_cargo_does(host, requirement, is_stale):
    host.package("host", f'k = "{requirement}"')
    assert messages(host) == [f"host now needs k {requirement}"] * is_stale


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("host", 'version = "0.1.0"', 'version = "0.2.0"'), "host is now version 0.2.0"),
        (("host", 'k = "1.2"', ""), "host no longer needs k"),
        (("ex", 'host = { path = "../host" }', ""), "host is no longer needed"),
        (("ex", 'name = "ex"', 'name = "renamed"'), "renamed is a member that the lock lacks"),
    ],
)
def test_each_cause_is_named_and_fixed(host, change, message):
    folder, old, new = change
    host.edit(f"{folder}/Cargo.toml", old, new)
    assert messages(host) == [message]
    fix(host)


@pytest.mark.parametrize(
    ("features", "asked", "is_stale"),
    [
        ("", "", False),
        ("", '"extra"', True),
        ('default = ["more"]\nmore = ["dep:extra"]', "", True),
        ('more = ["dep:extra"]', '"more"', True),
        ('more = ["dep:extra"]', "", False),
        ('default = ["extra?/std"]', "", True),
    ],
)
def test_features_decide_which_optional_dependencies_belong(
    host, registry, features, asked, is_stale
):
    registry.publish("extra", "1.6.0", features={"std": []})
    optional = 'k = "1.2"\nextra = { version = "1", optional = true }'
    host.package("host", optional, more=f"[features]\n{features}")
    host.workspace("ex", f'host = {{ path = "../host", features = [{asked}] }}')
    assert messages(host) == ["host now needs extra"] * is_stale


@pytest.mark.parametrize("version", ["1.9.0", "1.3.0", "3.0.0"])
def test_a_patch_that_comes_and_goes(host, version):
    host.package("fork", name="k", version=version)
    plain = host.read("ex/Cargo.toml")
    host.write("ex/Cargo.toml", plain + '[patch.crates-io]\nk = { path = "../fork" }\n')
    assert messages(host) == ["the [patch] for k is new, or leads elsewhere"]
    host.guards("lock-health", "--fix")
    assert messages(host) == []
    host.write("ex/Cargo.toml", plain)
    # Cargo overlooks an unused path patch that is gone.
    assert messages(host) == ["host now needs k 1.2 from the registry"] * (version == "1.9.0")
    fix(host)


def test_a_moved_git_ref_and_a_branch_that_needs_escaping(host, upstream):
    remote = upstream({"g": ""})
    remote.repository.git("branch", "fix/a+b")
    host.workspace("ex", f"g = {remote.pin('branch', 'fix/a+b')}")
    host.lock("ex")
    assert "?branch=fix%2Fa%2Bb#" in host.read("ex/Cargo.lock")
    assert messages(host) == []
    host.workspace("ex", f"g = {remote.pin()}")
    assert messages(host) == [f"ex now needs g from git {remote.url} branch main"]
    fix(host)


def test_a_path_that_leaves_the_repository_is_undecided(host, new_repo):
    outside = new_repo("outside")
    outside.package(".", 'extra = "1"', name="far")
    host.workspace("ex", 'far = { path = "../../outside" }')
    host.lock("ex")
    result = host.check("lock-health")
    assert (result.findings, result.json["guards"]["lock-health"]["undecided"]) == ([], 1)


def test_a_crate_that_comes_in_lands_on_its_groups_version_and_nothing_else_moves(host):
    host.workspace("other", 'extra = "1"')
    host.lock("other", "extra@1.0.0")
    host.lock("ex", "k@1.2.0")
    host.lock("ex/inner", "k@1.2.0")
    host.package("host", 'k = "1.2"\nextra = "1"')
    assert "lock-health: refreshed 2 locks" in fix(host).stdout
    assert versions(host, "ex") == versions(host, "ex/inner") == {"k": "1.2.0", "extra": "1.0.0"}


def test_a_crate_new_to_the_repository_gets_one_version_everywhere(host):
    host.package("host", 'k = "1.2"\nextra = "1"')
    host.workspace("ex", 'host = { path = "../host" }\nextra = "<1.5"')
    fix(host)
    assert versions(host, "ex")["extra"] == versions(host, "ex/inner")["extra"] == "1.0.0"


def test_a_new_crate_from_a_locked_branch_does_not_move_the_branch(host, upstream):
    remote = upstream({"g": "", "h": ""})
    host.workspace("ex", f"g = {remote.pin()}")
    host.lock("ex")
    remote.release("0.1.1")
    host.workspace("ex", f"g = {remote.pin()}\nh = {remote.pin()}")
    fix(host)
    assert {sources(host, "ex", name)[0][-40:] for name in "gh"} == {remote.first}


def test_missing_locks_are_reported_where_required_and_created_aligned(host):
    host.lock("ex", "k@1.2.0")
    (host.root / "ex/inner/Cargo.lock").unlink()
    assert host.check().summary == []
    host.write("guards.toml", '[lock-health]\nrequire-locks = ["ex"]')
    assert host.check().summary == [
        ("lock-health/missing", "ex/inner/Cargo.lock", ["ex/inner/Cargo.toml"])
    ]
    assert "would have cargo settle 1 lock" in host.guards("--fix", "--dry-run").stdout
    fix(host)
    assert versions(host, "ex/inner") == {"k": "1.2.0"}


def test_an_allowed_stale_lock_is_left_alone(host):
    host.package("host", 'k = "1.2"\nextra = "1"')
    host.write("guards.toml", f'[[allow]]\ncode = "{STALE}"\npaths = ["ex/inner"]\nreason = "r"')
    before = host.snapshot()
    fix(host)
    assert host.changed_since(before) == ["ex/Cargo.lock"]


def test_a_git_source_with_no_commit_is_found_and_pinned(host, upstream):
    remote = upstream({"g": ""})
    host.workspace("ex", f"g = {remote.pin()}")
    host.lock("ex")
    host.edit("ex/Cargo.lock", f"#{remote.first}", "")
    assert host.cargo_accepts("ex")
    assert host.check().summary == [("lock-health/unpinned-git", "g", ["ex/Cargo.lock"])]
    fix(host)
    assert sources(host, "ex", "g")[0].endswith(remote.first)


def test_orphans_are_warnings(repo):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.edit("a/Cargo.toml", "[workspace]", '[workspace]\nmembers = ["m"]')
    repo.package("a/m")
    repo.write("a/Cargo.lock", repo.read("a/Cargo.lock") + "\n" + entry("m", "0.1.0", None))
    for path in ("a/m/Cargo.lock", "gone/Cargo.lock"):
        repo.write(path, lock_text())
    result = repo.check()
    assert result.status == 0
    assert [(f["severity"], f["message"]) for f in result.findings] == [
        ("warning", "cargo never reads a/m/Cargo.lock: its package is a member of the workspace a"),
        ("warning", "cargo never reads gone/Cargo.lock: there is no manifest beside it"),
    ]


def test_a_new_patch_that_cargo_leaves_unused_is_named(repo, registry):
    registry.publish("k", "1.0.0")
    repo.workspace("a", 'k = "1"')
    repo.lock("a")
    repo.workspace("fork", name="k", version="1.1.0")
    repo.workspace("a", 'k = "1"', more='[patch.crates-io]\nk = { path = "../fork" }')
    assert "a/Cargo.lock leaves the [patch] k 1.1.0 unused" in repo.guards("--fix").stdout


def test_one_run_also_fixes_a_copy_whose_source_is_a_lock(host):
    host.write("README.md", "We use k 1.9.0.\n")
    host.write(
        "guards.toml",
        r"""
        [[pin-copies]]
        name = "k"
        source = { file = "ex/Cargo.lock", pattern = 'name = "k"\nversion = "(.*)"' }
        copies = [{ paths = ["README.md"], pattern = 'k (\d+\.\d+\.\d+)' }]
        """,
    )
    host.package("host", 'k = "=1.2"')
    fix(host)
    assert host.read("README.md") == "We use k 1.2.0.\n"


@pytest.mark.parametrize(
    ("dependency", "more"), [("", 'members = ["oar"]'), ('oar = { path = "../oar" }', "")]
)
def test_the_entry_of_a_crate_that_is_gone_is_a_warning_and_is_dropped(
    repo, registry, dependency, more
):
    registry.publish("k", "1.0.0 1.1.0")
    repo.package("oar" if dependency else "ex/oar")
    repo.workspace("ex", f'k = "1"\n{dependency}', more=more)
    repo.lock("ex", "k@1.0.0")
    repo.workspace("ex", 'k = "1"')
    assert repo.cargo_accepts("ex")
    result = repo.check()
    assert (result.status, result.summary) == (
        0,
        [("lock-health/leftover", "oar", ["ex/Cargo.lock"])],
    )
    fix(repo)
    fixed = repo.snapshot()
    repo.lock("ex")
    assert (repo.changed_since(fixed), versions(repo, "ex")) == ([], {"k": "1.0.0"})
