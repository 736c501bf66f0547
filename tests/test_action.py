"""The action's step that runs guards, started as GitHub's runner starts it."""

import json
import re
import sys

import pytest
import yaml

from tests.support.advisories import AdvisoryDatabase
from tests.support.cargo import posix_only
from tests.support.locks import locked_workspace
from tests.support.repository import PROJECT

pytestmark = posix_only


@pytest.fixture
def run_action(repo, tmp_path):
    program = tmp_path / "guards/bin/guards"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m guards "$@"\n')
    program.chmod(0o755)
    steps = yaml.safe_load((PROJECT / "action.yml").read_text("utf-8"))["runs"]["steps"]
    [step] = [step for step in steps if step.get("name") == "Run guards"]
    variables = dict.fromkeys(step["env"], "")
    variables |= {"PYTHON": sys.executable, "ROOT": ".", "RUNNER_TEMP": str(tmp_path)}

    def run(**inputs):
        return repo.run("bash", "-eo", "pipefail", "-c", step["run"], env=variables | inputs)

    return run


def test_its_own_sarif_file_is_not_checked(repo, run_action):
    repo.write("guards.toml", '[[text-rules]]\nname = "done"\nforbid = ["FIXME"]\n')
    repo.write("notes.txt", "FIXME\n")
    result = run_action(SARIF_FILE="guards.sarif")
    annotated = [line.split(",")[0] for line in result.stdout.splitlines() if "file=" in line]
    assert (result.status, annotated) == (1, ["::error file=notes.txt"]), result
    assert len(json.loads(repo.read("guards.sarif"))["runs"][0]["results"]) == 1
    # The report quotes the banned word, so a check that saw it would have said so.
    assert "guards.sarif" in repo.guards().stdout


def test_a_failed_fetch_fails_the_step_after_the_check(repo, run_action, env, tmp_path):
    locked_workspace(repo, "a", "k 1.0.0")
    repo.write("guards.toml", "[advisories]\n")
    mirror = AdvisoryDatabase(tmp_path / "mirror", env)
    mirror.add("other")
    assert repo.guards("fetch", "--url", mirror.folder).status == 0
    assert run_action().status == 0
    mirror.folder.rename(tmp_path / "moved")
    result = run_action()
    assert (result.status, "mirror" in result.stderr) == (2, True), result
    assert re.search(r"advisories +ok", result.stdout), result
