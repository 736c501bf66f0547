import pytest

from tests.support.locks import sources, versions

FOLDERS = (".", "ex/a", "ex/a/deep", "ex/b")
CRATES = {"core": 'dep = "1"', "async": 'core = { path = "../core" }'}


@pytest.fixture
def mono(repo, registry):
    """The shared crates are in the tree. `ex/b` holds them only through `host`."""
    registry.publish("dep", "1.0.0")
    registry.publish("bystander", "1.0.0")
    repo.write(
        "Cargo.toml",
        """
        [workspace]
        resolver = "2"
        members = ["crates/*"]

        [workspace.dependencies]
        core  = { path = "crates/core" }   # the runtime
        async = { path = "crates/async", default-features = false }
        """,
    )
    for name, dependencies in CRATES.items():
        repo.package(f"crates/{name}", dependencies)
    repo.package("crates/host", "core.workspace = true\nasync.workspace = true")
    repo.workspace("ex/a", 'rt = { package = "core", path = "../../crates/core", optional = true }')
    repo.workspace("ex/a/deep", '[dependencies.async]\npath = "../../../crates/async"')
    repo.workspace("ex/b", 'host = { path = "../../crates/host" }\nbystander = "1"')
    for folder in FOLDERS:
        repo.lock(folder)
    registry.publish("dep", "1.1.0")
    registry.publish("bystander", "1.1.0")
    registry.publish("core", "0.3.1 0.3.2", {"dep": "1"})
    registry.publish("async", "0.3.1 0.3.2", {"core": "0.3.1"})
    repo.write("guards.toml", '[[shared-pins]]\ncrates = ["core", "async"]\n')
    return repo


def repin(repo, *arguments):
    """Repins, and sees that the guards and cargo are content."""
    result = repo.guards("repin", *arguments)
    assert result.status == 0, result
    assert repo.check().summary == []
    assert all(repo.cargo_accepts(folder) for folder in FOLDERS)
    return result


def commits(repo):
    found = (source for folder in FOLDERS for source in sources(repo, folder, "core"))
    return {source.partition("#")[2] for source in found if source}


def test_path_to_branch_to_tag_to_registry_and_back(mono, upstream):
    start = mono.snapshot()
    remote = upstream(CRATES, "0.2.0")
    repin(mono, "core", "--git", remote.url, "--branch", "main")
    assert commits(mono) == {remote.first}
    assert f'core  = {{ git = "{remote.url}", branch = "main" }}   # the runtime\n' in mono.read(
        "Cargo.toml"
    )

    tagged = remote.release("0.3.0", tag="v0.3.0")
    repin(mono, "async", "--tag", "v0.3.0")
    assert commits(mono) == {tagged}

    repin(mono, "core", "--version", "0.3.1")
    assert versions(mono, "ex/b") == {
        "async": "0.3.1",
        "bystander": "1.0.0",
        "core": "0.3.1",
        "dep": "1.0.0",
    }
    assert 'rt = { package = "core", version = "0.3.1", optional = true }' in mono.read(
        "ex/a/Cargo.toml"
    )

    repin(mono, "core", "--path", "crates")
    assert mono.changed_since(start) == []


def test_the_same_branch_or_tag_advances_and_precise_moves_only_locks(mono, upstream):
    remote = upstream(CRATES)
    repin(mono, "core", "--git", remote.url, "--branch", "main")
    second = remote.release("0.2.0", tag="latest")
    before = mono.snapshot()
    repin(mono, "core", "--branch", "main")
    assert commits(mono) == {second}
    repin(mono, "core", "--precise", remote.first[:10])
    assert mono.changed_since(before) == []

    repin(mono, "core", "--tag", "latest")
    third = remote.release("0.2.0", tag="latest")
    repin(mono, "core", "--tag", "latest")
    assert commits(mono) == {third}


def test_what_comes_along_has_one_version_and_only_required_pins_move(mono, registry):
    registry.publish("fresh", "1.0.0 1.4.0")
    registry.publish("core", "0.4.0", {"dep": "1.1", "fresh": "1"})
    registry.publish("async", "0.4.0", {"core": "0.4"})
    mono.edit("ex/b/Cargo.toml", 'bystander = "1"', 'bystander = "1"\ndep = "1"')
    mono.lock("ex/b")
    mono.workspace("other", 'fresh = "1"')
    mono.lock("other", "fresh@1.0.0")
    repin(mono, "core", "--version", "0.4")
    assert {versions(mono, folder)["fresh"] for folder in FOLDERS} == {"1.0.0"}
    assert versions(mono, "ex/b")["dep"] == "1.1.0"
    assert versions(mono, "ex/b")["bystander"] == "1.0.0"


def test_it_is_all_or_nothing_unless_told_to_keep_going(mono):
    mono.edit("ex/b/Cargo.toml", "2021", "1999")
    before = mono.snapshot()
    result = mono.guards("repin", "core", "--version", "0.3.1")
    assert (result.status, mono.changed_since(before)) == (1, [])
    assert "nothing was written" in result.stdout

    result = mono.guards("repin", "core", "--version", "0.3.1", "--keep-going")
    assert (result.status, "cannot resolve ex/b: left stale" in result.stderr) == (1, True)
    assert "ex/b/Cargo.lock" not in mono.changed_since(before)
    assert versions(mono, "ex/a")["core"] == "0.3.1"


def test_a_release_that_does_not_exist_changes_nothing(mono):
    before = mono.snapshot()
    result = mono.guards("repin", "core", "--version", "0.3.9")
    assert (result.status, "0.3.9" in result.stderr, mono.changed_since(before)) == (1, True, [])


def test_another_declared_crate_that_keeps_the_old_source_is_named(mono, upstream):
    remote = upstream(CRATES | {"tile": 'core = { path = "../core" }'})
    repin(mono, "core", "--git", remote.url, "--branch", "main")
    mono.edit("ex/b/Cargo.toml", 'bystander = "1"', f"tile = {remote.pin()}")
    mono.lock("ex/b")
    result = mono.guards("repin", "core", "--version", "0.3.1")
    assert (result.status, "repin tile too" in result.stderr) == (1, True), result


def test_a_dependent_that_blocks_the_version_is_named(mono, registry):
    repin(mono, "core", "--version", "0.3.1")
    registry.publish("picky", "1.0.0", {"core": "=0.3.1"})
    mono.edit("ex/b/Cargo.toml", 'bystander = "1"', 'picky = "1"')
    mono.lock("ex/b")
    result = mono.guards("repin", "core", "--version", "0.3.2")
    assert (result.status, "picky" in result.stderr) == (1, True), result


def test_a_patch_carries_the_pin_until_the_release_replaces_it(repo, registry, upstream):
    registry.publish("k", "0.1.0 0.1.1")
    remote = upstream({"k": ""})
    second = remote.release("0.1.0")
    repo.workspace(
        "ex", 'k = "0.1"', more=f"[patch.crates-io]\nk = {remote.pin('rev', remote.first)}\n"
    )
    repo.lock("ex")
    expected = repo.read("ex/Cargo.toml").replace(remote.first, second)
    assert repo.guards("repin", "k", "--rev", second).status == 0
    assert repo.read("ex/Cargo.toml") == expected
    assert sources(repo, "ex", "k")[0].endswith(second)
    assert repo.guards("repin", "k", "--version", "0.1.1").status == 0
    assert ("git" in repo.read("ex/Cargo.toml"), versions(repo, "ex")) == (False, {"k": "0.1.1"})


def test_crlf_files_stay_crlf(mono, upstream):
    remote = upstream(CRATES)
    paths = ("ex/a/deep/Cargo.toml", "ex/a/deep/Cargo.lock")
    for path in paths:
        mono.write(path, mono.read(path).replace("\n", "\r\n").encode())
    repin(mono, "core", "--git", remote.url, "--branch", "main")
    assert all(mono.read(path).count("\n") == mono.read(path).count("\r\n") for path in paths)


def test_copies_of_the_pin_are_carried_along(mono):
    mono.write("README.md", 'Add `core = "0.1.0"`.\n')
    copies = """copies = [{ paths = ["README.md"], pattern = 'core = "(.*?)"' }]"""
    entry = f'[[pin-copies]]\nname = "readme"\nsource = {{ shared-pin = "async" }}\n{copies}'
    mono.write("guards.toml", mono.read("guards.toml") + entry)
    repin(mono, "core", "--version", "0.3.1")
    assert mono.read("README.md") == 'Add `core = "0.3.1"`.\n'


def test_dry_run_shows_the_manifest_diff_without_cargo(mono):
    before = mono.snapshot()
    result = mono.guards("repin", "core", "--version", "0.3.1", "--dry-run", env={"CARGO": "none"})
    assert (result.status, mono.changed_since(before)) == (0, [])
    assert '-path = "../../../crates/async"\n+version = "0.3.1"\n' in result.stdout
    assert "would have cargo settle 4 locks" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("core", "give one of --version"),
        ("core --version 1 --tag v1", "give one of --version"),
        ("core --version ==1", "not a version requirement"),
        ("core --tag v1", "give the URL with --git"),
        ("core --git git@example.com:x --tag v1", "write it as ssh://"),
        ("core --path ex", "there is no package `core` below ex"),
        ("core --precise main", "takes a commit hash"),
        ("kore --version 1", "did you mean `core`?"),
    ],
)
def test_usage_errors(repo, arguments, words):
    repo.workspace("ex", 'core = "1"')
    result = repo.guards("repin", *arguments.split())
    assert (result.status, words in result.stderr) == (2, True), result


def two_workspaces(repo, first, second):
    for folder, dependencies in (("a", first), ("b", second)):
        repo.workspace(folder, dependencies)
        repo.lock(folder)


def moved(repo, *arguments):
    """Repins `two_workspaces`, and sees that cargo is content and a second run idle."""
    result = repo.guards("repin", *arguments)
    assert result.status == 0, result
    assert repo.cargo_accepts("a") and repo.cargo_accepts("b")
    once = repo.snapshot()
    assert (repo.guards("repin", *arguments).status, repo.changed_since(once)) == (0, [])
    return result


def test_an_open_requirement_gives_every_lock_the_newest_that_all_can_take(repo, registry):
    registry.publish("k", "0.3.0 0.3.1 0.3.2 0.3.3")
    registry.publish("user", "1.0.0", {"k": ">=0.3, <0.3.3"})
    two_workspaces(repo, 'k = "0.3"', 'user = "1"')
    repo.lock("a", "k@0.3.0")
    repo.lock("b", "k@0.3.1")
    moved(repo, "k", "--version", "0.3")
    assert [versions(repo, folder)["k"] for folder in "ab"] == ["0.3.2"] * 2


def test_a_pin_that_the_release_pushes_up_lands_on_one_version(repo, registry):
    registry.publish("d", "1.0.0")
    registry.publish("k", "1.0.0", {"d": "1"})
    two_workspaces(repo, 'k = "1"\nd = "<1.3"', 'k = "1"')
    registry.publish("d", "1.2.0 1.5.0")
    registry.publish("k", "1.1.0+lib.2 1.2.0+lib.3", {"d": "1.2"})
    moved(repo, "k", "--version", "1.1.0")
    assert [versions(repo, folder) for folder in "ab"] == [{"d": "1.2.0", "k": "1.1.0+lib.2"}] * 2


@pytest.mark.parametrize(
    ("version", "held"),
    [("1.2.0", "0.9.0 1.2.0"), ("2.0.0", "0.9.0 2.0.0"), ("0.9.1", "0.9.1 1.0.0")],
)
def test_two_names_never_come_to_mean_one_package(repo, registry, version, held):
    registry.publish("k", "0.9.0 1.0.0")
    two_workspaces(repo, 'old = { package = "k", version = "0.9" }\nk = "1"', 'k = "0.9"')
    registry.publish("k", "0.9.1 1.2.0 2.0.0")
    assert "is a second k" in moved(repo, "k", "--version", version).stdout
    assert [versions(repo, folder)["k"] for folder in "ab"] == [held, version]


@pytest.mark.parametrize("marker", ["version = 3\n\n", ""])
def test_a_ref_that_needs_escaping_raises_an_old_format(repo, registry, upstream, marker):
    remote = upstream({"k": ""})
    remote.repository.git("branch", "fix/a+b")
    two_workspaces(repo, f"k = {remote.pin()}", "")
    repo.edit("a/Cargo.lock", "version = 4\n\n", marker)
    moved(repo, "k", "--branch", "fix/a+b")
    assert "version = 4" in repo.read("a/Cargo.lock")
    assert repo.check().summary == []


def test_an_unused_patch_advances_with_its_branch(repo, registry, upstream):
    registry.publish("k", "0.2.0")
    remote = upstream({"k": ""})
    two_workspaces(repo, f'k = "0.2"\n[patch.crates-io]\nk = {remote.pin()}', "")
    result = repo.guards("repin", "k", "--branch", "main")
    assert (result.status, "the [patch] for k is unused" in result.stderr) == (1, True)
    tip = remote.release("0.2.1")
    moved(repo, "k", "--branch", "main")
    assert sources(repo, "a", "k") == [f"git+{remote.url}?branch=main#{tip}"]


def test_a_registry_that_only_the_users_config_defines(repo, registry, new_repo, tmp_path):
    registry.publish("k", "1.0.0 1.0.1 1.0.2")
    index = new_repo("registry/index")
    index.write("config.json", '{"dl": "file:///nowhere"}')
    index.commit()
    (tmp_path / "cargo-home/config.toml").write_text(
        f'[registries.own]\nindex = "{index.root.as_uri()}"\n'
    )
    two_workspaces(repo, *['k = { version = "1", registry = "own" }'] * 2)
    moved(repo, "k", "--version", "1.0.1")
    assert versions(repo, "b") == {"k": "1.0.1"}


def test_a_repin_that_nothing_follows_does_not_claim_success(repo, registry):
    registry.publish("k", "1.0.0 2.0.0")
    registry.publish("user", "1.0.0", {"k": "1"})
    two_workspaces(repo, 'user = "1"', "")
    result = repo.guards("repin", "k", "--version", "2.0.0", "--keep-going")
    assert (result.status, result.stdout) == (1, "nothing moved\n")
    assert "k is needed by user 1.0.0" in result.stderr


def test_a_pin_that_no_lock_could_try_is_named(repo, registry):
    repo.workspace("library", 'k = "1"')
    result = repo.guards("repin", "k", "--version", "9.0.0")
    assert "cargo has not tried the pin where there is no lock: library" in result.stdout


def test_a_sparse_checkout_cannot_be_swept(mono):
    mono.commit()
    mono.git("sparse-checkout", "set", "crates", "ex/a")
    before = mono.snapshot()
    result = mono.guards("repin", "core", "--version", "0.3.1")
    assert (result.status, mono.changed_since(before)) == (1, [])
    assert "the sparse checkout lacks ex/b/Cargo.lock and 1 more" in result.stderr
