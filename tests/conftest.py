import compileall
import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from tests.support.advisories import AdvisoryDatabase
from tests.support.cargo import Upstream, WrappedCargo
from tests.support.index import pinned_workspace
from tests.support.locks import locked_workspace
from tests.support.registry import Registry
from tests.support.repository import PROJECT, Repository
from tests.support.sparse_index import serve

settings.register_profile("short", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("long", deadline=None, database=None, max_examples=20_000)
settings.load_profile(os.environ.get("GUARDS_FUZZ", "short"))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as failed")


def pytest_configure(config):
    """Cuts the cost of starting guards and cargo. Workers inherit what their parent did here."""
    if hasattr(config, "workerinput"):
        return
    # Under PYTHONDONTWRITEBYTECODE, every run would compile the product again.
    compileall.compile_dir(PROJECT / "guards", quiet=1)
    rustup, first = shutil.which("rustup"), shutil.which("cargo")
    if rustup and first and os.path.dirname(rustup) == os.path.dirname(first):
        # Its shims take longer than most of the calls that they pass on.
        cargo = subprocess.run(["rustup", "which", "cargo"], capture_output=True, text=True).stdout
        if cargo:
            os.environ["PATH"] = os.path.dirname(cargo) + os.pathsep + os.environ["PATH"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture
def needs():
    """`needs("rustc")` skips the test where that program is missing, and returns its path."""

    def find(program):
        return shutil.which(program) or pytest.skip(f"{program} is not on PATH")

    return find


@pytest.fixture
def env(tmp_path):
    """The environment of every program that a test starts: nothing of the user's leaks in."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "CARGO", "GITHUB_", "GUARDS_ADVISORY", "NO_COLOR"))
    }
    (tmp_path / "tmp").mkdir()
    return inherited | {
        "CARGO_HOME": str(tmp_path / "cargo-home"),
        # Until a test asks for a registry of its own, cargo must not look for the real one.
        "CARGO_NET_OFFLINE": "true",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_AUTHOR_NAME": "test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "test",
        "GIT_CONFIG_GLOBAL": str(PROJECT / "tests/support/gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONPATH": str(PROJECT),
        "RUST_BACKTRACE": "0",
        # No test speaks TLS, and parsing the system's certificates is a third of a cargo call.
        "SSL_CERT_FILE": os.devnull,
        "TMPDIR": str(tmp_path / "tmp"),
    }


@pytest.fixture
def new_repo(tmp_path, tmp_path_factory, env):
    return lambda name: Repository(tmp_path / name, env, tmp_path_factory.getbasetemp())


@pytest.fixture
def repo(new_repo):
    return new_repo("repo")


@pytest.fixture
def registry(tmp_path, needs, env):
    """Asking for this says that the test runs cargo."""
    needs("cargo")
    del env["CARGO_NET_OFFLINE"]
    return Registry(tmp_path / "registry", tmp_path / "cargo-home")


@pytest.fixture
def served(registry, tmp_path, env):
    with serve(registry, tmp_path / "cargo-home", env) as server:
        yield server


@pytest.fixture
def pin(repo, registry):
    """`pin("ab", {"k": "1"}, "k 1.0.0")` makes the workspaces `a` and `b`, with those locks."""

    def make(folders, dependencies, *pins, **keys):
        for folder in folders:
            pinned_workspace(repo, registry, folder, dependencies, *pins, **keys)

    return make


@pytest.fixture
def advisory_db(tmp_path, env):
    """Where cargo-audit keeps it. It is there once an advisory is added."""
    return AdvisoryDatabase(tmp_path / "cargo-home/advisory-db", env)


@pytest.fixture
def upstream(new_repo):
    return lambda crates, version="0.1.0": Upstream(new_repo("upstream"), crates, version)


@pytest.fixture
def wrapped_cargo(tmp_path):
    return lambda **hooks: WrappedCargo(tmp_path / "wrapped", **hooks)


@pytest.fixture
def agreed(repo):
    """Four committed workspaces on one version of syn."""
    for name in "abcd":
        locked_workspace(repo, f"ex/{name}", "syn 2.0.3")
    repo.commit()
    return repo


@pytest.fixture
def drifted(agreed):
    """The same, but `ex/d` is on another version."""
    locked_workspace(agreed, "ex/d", "syn 2.0.2")
    agreed.commit()
    return agreed
