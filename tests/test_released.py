"""What the first release (4af0300) wrote and took still works. testdata/released holds its files."""

import json
import shutil
from importlib import import_module

from guards.checks.registry import CONFIG_SHAPE
from tests.support.repository import PROJECT

RELEASED = PROJECT / "testdata/released"
WORDING = {"description", "message", "help", "notes", "title", "$schema"}


def released(name):
    return json.loads((RELEASED / name).read_text("utf-8"))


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


def test_its_config_gives_its_report(repo):
    shutil.copytree(PROJECT / "testdata/drifted", repo.root, dirs_exist_ok=True)
    shutil.copy(RELEASED / "guards.toml", repo.root)
    # The upgrade step in CHANGELOG.md.
    repo.edit("guards.toml", "[[lock-parity]]", '[[lock-parity]]\nprefer = "majority"')
    # The sample has gained this file since.
    (repo.root / "backend/native/invert.rs").unlink()
    old, new = released("report.json"), repo.check().json
    assert (list(lost(old, new)), len(new["findings"])) == ([], len(old["findings"]))


def test_every_config_key_and_code_is_still_there():
    old, new = released("guards.schema.json")["properties"], CONFIG_SHAPE.schema()["properties"]
    in_the_changelog = [
        "/lock-parity/items/properties/prefer/default: 'majority' is now 'highest'",
        "/licenses/properties/check-versions/default",
    ]
    assert list(lost(old, new)) == in_the_changelog


def test_every_command_and_option_is_still_there():
    now = {
        name: [o for p in import_module(f"guards.cli.{name}").command.params for o in p.opts]
        for name in released("options.json")
    }
    assert list(lost(released("options.json"), now)) == []


def test_a_fix_that_was_killed_under_it_is_undone(repo):
    for path, text in released("killed-fix.json").items():
        repo.write(path, text.encode())
    assert repo.check().summary[0][0] == "files/interrupted-fix"
    assert repo.guards("lock-health", "--fix").status == 0
    assert sorted(repo.snapshot()) == ["a.md", "b.md", "guards.toml"]
    assert repo.read("a.md") == repo.read("b.md") == "Use `k::Old`.\n"
