"""The commands of the manual's two fixing workflows, run as GitHub's runner would run them."""

import os
import re
import sys

import pytest
import yaml

from tests.support.advisories import AdvisoryDatabase
from tests.support.cargo import posix_only
from tests.support.index import held
from tests.support.locks import versions
from tests.support.repository import PROJECT

pytestmark = posix_only


@pytest.fixture
def mirror(repo, tmp_path, env):
    database = AdvisoryDatabase(tmp_path / "mirror", env)
    database.add("other")
    assert repo.guards("fetch", "--url", database.folder).status == 0
    return database


@pytest.fixture
def run_workflow(repo, tmp_path, mirror):
    """Stand-ins: `pipx` has nothing to install, and `gh` writes down what it was asked."""
    programs = {
        "guards": f'exec "{sys.executable}" -m guards "$@"',
        "pipx": "",
        "gh": f'echo "$@" >> "{tmp_path}/gh.log"',
    }
    (tmp_path / "bin").mkdir()
    for name, body in programs.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    repo.git("init", "-q", "--bare", tmp_path / "origin")
    repo.git("remote", "add", "origin", tmp_path / "origin")
    variables = {
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{repo.env['PATH']}",
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "RUNNER_TEMP": str(tmp_path),
    }

    def run(name):
        page = (PROJECT / "docs/ci.md").read_text("utf-8")
        (job,) = yaml.safe_load(re.search(rf"(?s)```yaml\n(name: {name}\n.*?)```", page)[1])[
            "jobs"
        ].values()
        for script in (step["run"] for step in job["steps"] if "run" in step):
            result = repo.run("bash", "-ec", script, env=variables)
            assert result.status == 0, result

    return run


def test_completing_a_bots_pull_request(repo, registry, pin, run_workflow, tmp_path):
    registry.publish("k", "1.0.0 1.1.0")
    pin("abc", {"k": "1"}, "k 1.0.0")
    repo.commit()
    repo.git("switch", "-qc", "bot")
    pin("a", {"k": "1"}, "k 1.1.0")
    repo.commit()
    repo.git("push", "-qu", "origin", "main", "bot")
    run_workflow("complete-update")
    assert (held(repo, "k"), repo.git("diff", "origin/bot")) == (["1.1.0"] * 3, "")
    assert "`k` 1.0.0 → 1.1.0" in (tmp_path / "summary.md").read_text("utf-8")


def test_updating_on_a_schedule(repo, registry, pin, mirror, run_workflow, tmp_path):
    call = "pub fn call() {}"
    for name in ("k", "small", "easy", "hard"):
        registry.publish(name, "1.0.0", code=call)
    needs = dict.fromkeys(("k", "small", "easy", "hard"), "1")
    pin("ab", needs, *(f"{name} 1.0.0" for name in needs))
    repo.write("b/src/lib.rs", "pub use hard::call;")
    repo.write("guards.toml", "[advisories]\n")
    repo.commit()
    run_workflow("update-dependencies")
    assert not (tmp_path / "gh.log").exists()
    for name, version in (("k", "1.0.1"), ("small", "1.1.0"), ("easy", "2.0.0"), ("hard", "2.0.0")):
        registry.publish(name, version)
    id_ = mirror.add("k", ">=1.0.1")
    run_workflow("update-dependencies")
    assert versions(repo, "b") == {"k": "1.0.1", "small": "1.1.0", "easy": "2.0.0", "hard": "1.0.0"}
    assert repo.git("diff", "origin/update-dependencies") == ""
    assert "pr create" in (tmp_path / "gh.log").read_text()
    lead, _, folded = (tmp_path / "report.md").read_text("utf-8").partition("<details>")
    assert [
        fact for fact in ("easy 1 → 2.0.0", "hard::call", "--no-build") if fact not in lead
    ] == []
    assert (lead.count("\n") < 30, id_ in folded) == (True, True)


def test_a_persons_commit_is_never_pushed_over(repo, registry, pin, mirror, run_workflow):
    registry.publish("k", "1.0.0 1.0.1")
    pin("a", {"k": "1"}, "k 1.0.0")
    repo.write("guards.toml", "[advisories]\n")
    repo.commit()
    mirror.add("k", ">=1.0.1")
    for _ in range(2):
        repo.git("switch", "-q", "main")
        run_workflow("update-dependencies")
    repo.git("commit", "-q", "--allow-empty", "-m", "Mend the build")
    repo.git("push", "-q", "origin", "update-dependencies")
    repo.git("switch", "-q", "main")
    with pytest.raises(AssertionError, match="Someone has pushed"):
        run_workflow("update-dependencies")
    assert "Mend the build" in repo.git("log", "-1", "origin/update-dependencies")
