import re
import shlex

import pytest

from tests.support.locks import versions


@pytest.fixture
def lockstep(repo, registry):
    """Two members that inherit one version, and a demo outside the workspace."""
    registry.publish("k", "1.0.0")
    repo.write(
        "Cargo.toml",
        """
        [workspace]
        members = ["hull", "mast"]
        exclude = ["demo"]
        package.version = '0.4.0'  # released together
        [workspace.dependencies]
        hull = { version = "=0.4.0", path = "./hull/" }
        """,
    )
    for name, needs in (("hull", 'k = "1"'), ("mast", "hull.workspace = true")):
        repo.package(name, needs)
        repo.edit(f"{name}/Cargo.toml", 'version = "0.1.0"', "version.workspace = true")
    repo.workspace("demo", 'mast = { path = "../mast", version = "0.4.0" }')
    repo.write("README.md", '```toml\nmast = "0.4.0"\n```\n')
    repo.write("guards.toml", "[[manifest-parity]]\n")
    repo.lock(".")
    repo.lock("demo")
    registry.publish("k", "1.1.0")
    repo.commit()
    return repo


@pytest.mark.parametrize(
    ("arguments", "new"),
    [
        (["0.5.0"], "0.5.0"),
        (["v0.5.0", "mast"], "0.5.0"),
        (["patch", "h*"], "0.4.1"),
        (["minor", "./hull"], "0.5.0"),
        (["major"], "1.0.0"),
    ],
)
def test_all_that_states_the_version_follows_and_nothing_else(lockstep, arguments, new):
    before = lockstep.snapshot()
    result = lockstep.guards("set-version", *arguments, env={"CARGO": "absent"})
    assert result.status == 0, result
    assert lockstep.snapshot() == {p: d.replace(b"0.4.0", new.encode()) for p, d in before.items()}
    assert (lockstep.cargo_accepts("."), lockstep.cargo_accepts("demo")) == (True, True)
    assert ("moved along" in result.stdout) == bool(arguments[1:])


@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("0.4", "0.4.1", "0.4.1"),
        ("0.4", "0.5.0", "0.5"),
        ("~0.4", "0.5.0-rc.1", "~0.5.0-rc.1"),
        (">=0.4, <0.5", "0.5.0", ">=0.5, <0.6"),
        ("*", "0.5.0", "*"),
    ],
)
def test_a_requirement_keeps_its_operator(lockstep, old, version, new):
    lockstep.edit("demo/Cargo.toml", '"0.4.0"', f'"{old}"')
    assert lockstep.guards("set-version", version).status == 0
    assert f'version = "{new}" }}' in lockstep.read("demo/Cargo.toml")
    assert lockstep.cargo_accepts("demo")


def test_a_pre_release_leads_to_its_release_and_the_docs_wait_for_that(lockstep):
    assert lockstep.guards("set-version", "0.5.0-rc.1").status == 0
    assert "0.4.0" in lockstep.read("README.md")
    assert lockstep.guards("set-version", "minor").status == 0
    assert ('"0.5.0"' in lockstep.read("README.md"), lockstep.guards().status) == (True, 0)


@pytest.mark.parametrize("arguments", [["0.3.9"], ["0.5"], ["patch", "absent"], ["patch", "k"]])
def test_a_wrong_request_changes_nothing(lockstep, arguments):
    assert (lockstep.guards("set-version", *arguments).status, lockstep.git("status", "-s")) == (
        2,
        "",
    )


def test_force_goes_down(lockstep):
    assert lockstep.guards("set-version", "0.3.9", "--force").status == 0
    assert (lockstep.cargo_accepts("demo"), "0.3.9" in lockstep.read("demo/Cargo.lock")) == (
        True,
        True,
    )


def test_it_is_all_or_nothing(lockstep):
    lockstep.write("demo/Cargo.lock", "<<<<<<< ours\n")
    before = lockstep.snapshot()
    assert (lockstep.guards("set-version", "patch").status, lockstep.changed_since(before)) == (
        1,
        [],
    )


def test_a_namesake_in_a_fixture_stays(lockstep):
    lockstep.workspace("demo/tests/case", name="mast", version="0.4.0")
    lockstep.lock("demo/tests/case")
    before = lockstep.snapshot()
    assert lockstep.guards("set-version", "patch", "mast").status == 0
    assert [path for path in lockstep.changed_since(before) if "tests" in path] == []


def test_what_takes_the_release_waits_for_the_named_repin(lockstep, registry, pin):
    registry.publish("mast", "0.4.0")
    lockstep.edit("Cargo.toml", '["demo"]', '["demo", "user"]')
    pin(["user"], {"mast": "0.4.0"}, "mast 0.4.0")
    result = lockstep.guards("set-version", "patch")
    assert (result.status, versions(lockstep, "user")) == (0, {"mast": "0.4.0"})
    registry.publish("mast", "0.4.1")
    before = lockstep.snapshot()
    advised = shlex.split(re.search("next: .*?`guards (.*)`", result.stdout)[1])
    assert (lockstep.guards(*advised).status, versions(lockstep, "user")) == (0, {"mast": "0.4.1"})
    assert lockstep.changed_since(before) == ["user/Cargo.lock", "user/Cargo.toml"]


@pytest.fixture
def patched(repo, registry):
    registry.publish("core", "0.4.0")
    registry.publish("plugin", "1.0.0", {"core": "0.4"})
    repo.workspace("core", version="0.4.0")
    repo.workspace("app", 'core = "0.4"', more='[patch.crates-io]\ncore = { path = "../core" }')
    repo.lock("app")
    return repo


def test_a_requirement_under_a_patch_rises_too(patched):
    assert patched.guards("set-version", "minor", "core").status == 0
    assert 'core = "0.5"' in patched.read("app/Cargo.toml")
    assert (patched.cargo_accepts("app"), versions(patched, "app")) == (True, {})


def test_a_patch_that_a_third_party_would_lose_stops_the_release(patched):
    patched.edit("app/Cargo.toml", 'core = "0.4"', 'core = "0.4"\nplugin = "1"')
    patched.lock("app")
    before = patched.snapshot()
    result = patched.guards("set-version", "minor", "core")
    assert (result.status, patched.changed_since(before)) == (1, [])
    assert patched.guards("set-version", "patch", "core").status == 0
    assert (patched.cargo_accepts("app"), versions(patched, "app")) == (True, {"plugin": "1.0.0"})


def test_copies_and_inventory_rows_follow(lockstep):
    lockstep.edit("hull/Cargo.toml", "edition", 'license = "MIT"\nedition')
    lockstep.write("VERSION", "0.4.0\n")
    lockstep.write("licenses.csv", "Name,Version,License\nhull,0.4.0,MIT\n")
    lockstep.write(
        "guards.toml",
        """
        [licenses]
        inventory = "licenses.csv"
        members = true
        [[pin-copies]]
        name = "release"
        source = { file = "Cargo.toml", key = "workspace.package.version" }
        copies = [{ paths = ["VERSION"], pattern = ".+" }]
        """,
    )
    assert lockstep.guards("set-version", "minor").status == 0
    assert lockstep.read("VERSION") == "0.5.0\n"
    assert "hull,0.5.0,MIT" in lockstep.read("licenses.csv")


def test_a_pattern_names_crates_for_every_command(repo, registry):
    for name in ("vm", "vm-io", "other"):
        registry.publish(name, "4.0.0")
    repo.workspace("vm-kit")
    repo.workspace("a", 'vm = "4"\nvm-io = "4"\nother = "4"\nvm-kit = { path = "../vm-kit" }')
    repo.lock("a")
    for name in ("vm", "vm-io", "other"):
        registry.publish(name, "4.1.0 5.0.0")
    held = repo.guards("why", "vm-*", "--format", "json").json["held"]
    assert {each["name"] for each in held} == {"vm-io", "vm-kit"}
    assert repo.guards("bump", "vm*").status == 0
    assert versions(repo, "a") == {"other": "4.0.0", "vm": "4.1.0", "vm-io": "4.1.0"}
    assert repo.guards("repin", "vm*", "--version", "5").status == 0
    assert versions(repo, "a") == {"other": "4.0.0", "vm": "5.0.0", "vm-io": "5.0.0"}
    assert repo.guards("repin", "x*", "--version", "5").status == 2


def test_a_patch_that_would_be_lost_stops_the_release_with_no_lock_too(patched):
    (patched.root / "app/Cargo.lock").unlink()
    patched.workspace("mid", 'core = "0.4"')
    patched.edit("app/Cargo.toml", 'core = "0.4"', 'mid = { path = "../mid" }')
    before = patched.snapshot()
    result = patched.guards("set-version", "minor", "core")
    assert (result.status, patched.changed_since(before)) == (1, [])
    assert "mid/Cargo.toml" in result.stderr
    assert patched.guards("set-version", "patch", "core").status == 0


def test_a_snippet_follows_a_forced_step_down(lockstep):
    assert lockstep.guards("set-version", "0.3.0", "--force").status == 0
    assert 'mast = "0.3.0"' in lockstep.read("README.md")


@pytest.mark.parametrize(("step", "named"), [("minor", [["demo/Cargo.toml"]]), ("patch", [])])
def test_an_excluded_manifest_that_the_release_breaks_is_named(lockstep, step, named):
    lockstep.write("guards.toml", 'exclude = ["demo"]\n')
    result = lockstep.guards("set-version", step, "--format", "json")
    assert [re.findall(r"\S+\.toml", str(each))[:1] for each in result.json["warnings"]] == named
    assert lockstep.cargo("demo", "metadata", "--format-version", "1").status == 101 * len(named)


def test_the_root_package_is_meant_where_no_crate_inherits_the_workspaces_version(repo):
    repo.workspace(".", version="0.4.0", more='[workspace.package]\nversion = "0.1.0"')
    assert repo.guards("set-version", "minor").status == 0
    assert sorted(re.findall(r"0\.\d\.0", repo.read("Cargo.toml"))) == ["0.1.0", "0.5.0"]
