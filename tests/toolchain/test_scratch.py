"""Cargo resolves the scratch copy as it would the repository, less one developer's own config."""

import json
import os
from pathlib import Path

import pytest

from guards.toolchain.runner import CargoOptions, CargoRunner
from tests.support.cargo import posix_only
from tests.support.in_process import model_of
from tests.support.locks import versions

UPDATE = ["update", "--workspace"]
# Makes a cargo older than 1.97 honour `resolver.lockfile-path`.
HONOUR_LOCKFILE_PATH = {"RUSTC_BOOTSTRAP": "1", "CARGO_UNSTABLE_LOCKFILE_PATH": "true"}


@pytest.fixture
def run_cargo(env, registry, monkeypatch):
    """Runs cargo for the workspace `app` of a repository, as a fix does."""
    registry.publish("k", "1.0.0 1.1.0")

    def run(repo, arguments=UPDATE, **variables):
        for name in os.environ.keys() - env.keys():
            monkeypatch.delenv(name)
        for name, value in (env | variables).items():
            monkeypatch.setenv(name, value)
        model = model_of(repo)
        (workspace,) = (w for w in model.workspaces if w.folder == "app")
        runner = CargoRunner(repo.root, CargoOptions(), lambda *_: None)
        try:
            completed = runner.run(model, workspace, arguments, None)
        finally:
            runner.close()
        assert completed.ok, completed.stderr
        return completed

    return run


def patch(name, folder):
    return f"[patch.crates-io]\n{name} = {{ path = {json.dumps(str(folder))} }}\n"


def append(path, text):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def in_cargo_home(repo, text):
    append(Path(repo.env["CARGO_HOME"], "config.toml"), text)


def above_the_repository(repo, text):
    append(repo.root.parent / ".cargo/config.toml", text)


def ignored(repo, text):
    repo.write(".gitignore", "app/.cargo")
    repo.write("app/.cargo/config", text)


def included(repo, text):
    repo.write(".gitignore", "mine.toml")
    repo.write("app/.cargo/config.toml", 'include = [{ path = "mine.toml", optional = true }]')
    repo.write("app/.cargo/mine.toml", text)


@posix_only
@pytest.mark.parametrize("put", [in_cargo_home, above_the_repository, ignored, included])
def test_a_personal_patch_leaves_no_trace_and_the_repositorys_own_counts(
    repo, new_repo, run_cargo, put
):
    repo.workspace("app", 'k = "1"\nforked = "0.1"')
    repo.package("forked")
    repo.write(".cargo/config.toml", patch("forked", "forked"))
    clean = run_cargo(repo).lock
    own = new_repo("own")
    own.package("k", version="1.1.0")
    put(repo, patch("k", own.root / "k") + 'unused = { git = "file:///absent" }\n')
    assert run_cargo(repo).lock == clean


@posix_only
def test_the_rest_of_a_personal_config_counts_and_variables_beat_it(repo, run_cargo, registry):
    repo.workspace("app", 'k = "1"')
    home = Path(repo.env["CARGO_HOME"])
    (home / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "near"\n[source.near]\nlocal-registry = "registry"\n'
        '[build]\nrustc-wrapper = "absent"\n' + patch("k", "absent")
    )
    assert registry.folder == home.parent / "registry"
    assert b'"1.1.0"' in run_cargo(repo, CARGO_BUILD_RUSTC_WRAPPER="").lock


def test_a_committed_patch_above_the_root_is_not_personal(repo, run_cargo):
    repo.workspace("rust/app", 'k = "1"')
    repo.package("k", version="1.0.0")
    repo.write(".cargo/config.toml", patch("k", "k"))
    repo.root /= "rust"
    assert b"source" not in run_cargo(repo).lock


@pytest.mark.parametrize("by_variable", [False, True])
def test_lockfile_path_never_hands_cargo_the_real_lock(repo, run_cargo, by_variable):
    repo.workspace("app", 'k = "1"')
    variables = dict(HONOUR_LOCKFILE_PATH)
    if by_variable:
        variables["CARGO_RESOLVER_LOCKFILE_PATH"] = str(repo.root / "app/Cargo.lock")
    else:
        repo.write("app/.cargo/config.toml", '[resolver]\nlockfile-path = "locks/Cargo.lock"')
    before = repo.snapshot()
    assert b'"1.1.0"' in run_cargo(repo, **variables).lock
    assert repo.changed_since(before) == []


def test_a_fix_moves_the_lock_that_lockfile_path_names(repo, registry):
    registry.publish("k", "1.0.0 1.1.0")
    repo.env |= HONOUR_LOCKFILE_PATH
    repo.workspace("app", 'k = "1"')
    repo.write("app/.cargo/config.toml", '[resolver]\nlockfile-path = "locks/Cargo.lock"')
    repo.lock("app", "k@1.0.0")
    if (repo.root / "app/Cargo.lock").exists():
        pytest.skip("this cargo has no `resolver.lockfile-path`")
    assert repo.guards("bump").status == 0
    assert versions(repo, "app/locks") == {"k": "1.1.0"}
    assert not (repo.root / "app/Cargo.lock").exists()


def test_a_path_dependency_may_leave_the_root_and_come_back(repo, run_cargo):
    repo.workspace("rust/app", 'base = { path = "../base" }\nfar = { path = "../../out/far" }')
    repo.package("rust/base")
    repo.package("rust/only-from-outside", 'k = "1"')
    shared = '[workspace.dependencies]\nbase = { path = "../rust/base" }'
    repo.write("out/Cargo.toml", f'[workspace]\nmembers = ["far"]\n{shared}')
    back = 'only-from-outside = { path = "../../rust/only-from-outside" }'
    repo.package("out/far", f"base.workspace = true\n{back}")
    repo.lock("rust/app")
    repo.root /= "rust"
    assert run_cargo(repo).lock == (repo.root / "app/Cargo.lock").read_bytes()


@posix_only
def test_a_quote_in_the_roots_path_leaves_cargos_json_whole(new_repo, run_cargo):
    repo = new_repo('a "quoted" \\ name')
    repo.workspace("app")
    printed = run_cargo(repo, ["metadata", "--format-version", "1"]).stdout
    assert [package["name"] for package in json.loads(printed)["packages"]] == ["app"]
