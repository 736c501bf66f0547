"""What each release wrote and took still works. testdata/released holds files that each has made."""

import json
import shutil
from importlib import import_module

import pytest

from guards.checks.registry import CONFIG_SHAPE
from tests.support.repository import PROJECT

RELEASED = PROJECT / "testdata/released"
WORDING = {"description", "message", "details", "help", "notes", "title", "$schema"}
FIXES = {
    "align": ["align", "--to", "highest"],
    "bump": ["bump", "k@1.2.0"],
    "repin": ["repin", "k", "--version", "2"],
    "fix": ["--fix"],
}


@pytest.fixture(params=["4af0300", "d05d7d0"])
def release(request):
    return RELEASED / request.param


def load(path):
    return json.loads(path.read_text("utf-8"))


def lost(old, new, at=""):
    """Where the new document lacks something of the old. It may have more, and other words."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{at}/{key}"
            elif key not in WORDING:
                yield from lost(value, new[key], f"{at}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        yield from (f"{at}: {item}" for item in old if all(any(lost(item, n)) for n in new))
    elif old != new:
        yield f"{at}: {old!r} is now {new!r}"


def test_its_config_gives_its_report(repo, release):
    shutil.copytree(PROJECT / "testdata/drifted", repo.root, dirs_exist_ok=True)
    shutil.copy(release / "guards.toml", repo.root)
    # The upgrade step in CHANGELOG.md.
    repo.edit("guards.toml", "[[lock-parity]]", '[[lock-parity]]\nprefer = "majority"')
    if release.name == "4af0300":
        # The sample has gained this file since.
        (repo.root / "backend/native/invert.rs").unlink()
    old, new = load(release / "report.json"), repo.check().json
    assert (list(lost(old, new)), len(new["findings"])) == ([], len(old["findings"]))


def test_every_config_key_and_code_is_still_there(release):
    old, new = load(release / "guards.schema.json"), CONFIG_SHAPE.schema()
    in_the_changelog = [
        "/lock-parity/items/properties/prefer/default: 'majority' is now 'highest'",
        "/licenses/properties/check-versions/default",
    ]
    assert list(lost(old["properties"], new["properties"])) == in_the_changelog


def test_every_command_and_option_is_still_there(release):
    old = load(release / "options.json")
    now = {
        name: [o for p in import_module(f"guards.cli.{name}").command.params for o in p.opts]
        for name in old
    }
    assert list(lost(old, now)) == []


def test_a_fix_that_was_killed_under_it_is_undone(repo, release):
    for path, text in load(release / "killed-fix.json").items():
        repo.write(path, text.encode())
    assert repo.check().summary[0][0] == "files/interrupted-fix"
    assert repo.guards("lock-health", "--fix").status == 0
    assert sorted(repo.snapshot()) == ["a.md", "b.md", "guards.toml"]
    assert repo.read("a.md") == repo.read("b.md") == "Use `k::Old`.\n"


@pytest.fixture
def behind(repo, registry, pin, advisory_db):
    """Each fix moves a pin here and clears an advisory. A requirement holds `c` back."""
    registry.publish("n", "1.0.0")
    registry.publish("k", "1.0.0")
    registry.publish("k", "1.1.0 1.2.0 2.0.0", {"n": "1"})
    advisory_db.add("k", ">= 1.1.0")
    pin("a", {"k": "1"}, "k 1.0.0")
    pin("b", {"k": "1"}, "k 1.1.0", "n 1.0.0")
    pin("c", {"k": "=1.0.0"}, "k 1.0.0")
    repo.write("guards.toml", "[advisories]\n")
    repo.commit()
    return repo


def reports(repo, fix):
    fixed = repo.guards(*FIXES[fix], "--format", "json")
    return {
        "status": fixed.status,
        "fix": fixed.json,
        "diff": repo.guards("diff", "--format", "json").json,
    }


@pytest.mark.parametrize("fix", FIXES)
def test_the_json_of_a_fix_and_of_diff_keeps_its_fields(behind, fix):
    old = load(RELEASED / "d05d7d0/fixes.json")[fix]
    assert list(lost(old, reports(behind, fix))) == []
