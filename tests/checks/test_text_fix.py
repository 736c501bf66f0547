"""An edit changes no other value, and one that does not cure its finding is taken back."""

import json
import random
import tomllib

import pytest
import yaml

from guards.checks.guard import Outcome
from guards.checks.text_fix import apply_edits, side_effect
from guards.edit.fix_run import FixRun
from guards.edit.transaction import Transaction
from guards.finding import Edit, Finding
from guards.repo.text import TextFile
from guards.repo.worktree import WorkingTree
from tests.checks.pin_copies.test_safe_edits import NUMBER, pinned
from tests.checks.search.folder import Folder

OLD, NEW = "1.85.0", "1.90.0"
SPELLINGS = {
    "yml": [
        *("{}", "'{}'", '"{}"', "{} # {}", "&a {}", "!!str {}", "\n{indent}{}"),
        *("|\n{indent}{}", ">\n{indent}{}", "|-\n{indent}{}", ">+ # {}\n{indent}{}\n"),
        *("|\n{indent}{}\n{indent}more", '"{}\\n"', '"{}\\\n{indent}"'),
    ],
    "toml": ['"{}"', "'{}'", '"""{}"""', "'''\n{}'''", '"""\n{}\n"""', '"{}" # {}'],
}
READERS = {"yml": yaml.safe_load, "toml": tomllib.loads, "json": json.loads}


def document(chance, suffix):
    """The tables `a` to `c`, in which any key may spell the pin."""

    def value():
        spelling = chance.choice(SPELLINGS[suffix]).replace("{indent}", "    ")
        return spelling.replace("{}", OLD).replace("&a", f"&a{chance.getrandbits(32)}")

    tables = {name: chance.sample("uvw", 3) for name in chance.sample("abc", 3)}
    if suffix == "json":
        data = {name: dict.fromkeys(keys, OLD) for name, keys in tables.items()}
        text = json.dumps(data, indent=chance.choice([None, 2]))
    else:
        head, line = ("{}:\n", "  {}: {}\n") if suffix == "yml" else ("[{}]\n", "{} = {}\n")
        text = "".join(
            head.format(name) + "".join(line.format(key, value()) for key in keys)
            for name, keys in tables.items()
        )
    return text.replace("\n", chance.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("suffix", READERS)
def test_a_fix_changes_no_other_value(tmp_path, suffix):
    fixed = 0
    for seed in range(100):
        chance, path = random.Random(seed), f"a.{suffix}"
        text = document(chance, suffix)
        finder = chance.choice(["key = 'b.v'", f"key = 'b.v', {NUMBER}"])
        written = pinned(tmp_path, NEW, finder, path, text).fix().get(path)
        before, after = (
            READERS[suffix](text),
            READERS[suffix](written.decode() if written else text),
        )
        was, now = before["b"].pop("v"), after["b"].pop("v")
        assert (after, now.startswith(NEW) or now == was) == (before, True), seed
        fixed += now != was
    assert fixed > 70


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "effect"),
    [
        ("a.yml", "v: |\n  1\nw: 3\n", "1\n", "2", "it would change `w` too"),
        ("a.yml", "v: 1\nw:\n  x: 3\n", "1", "1\nw:\n  y: 2", "it would no longer parse"),
        ("a.toml", "v = 1\nw = 3\n", "1", "1\n[t]", "it would change `w` too"),
        ("a.json", '{"v": "1", "w": 3}', '"1"', '"1', "it would no longer parse"),
        ("a.toml", 'v = "1" # c\nw = 3\n', '"1"', '{ git = "u", tag = "1" }', ""),
        ("a.yml", "{% if a %}\nv: 1\n", "1", "2", ""),
    ],
)
def test_side_effects(path, text, old, new, effect):
    edit = Edit(text.index(old), text.index(old) + len(old), new)
    assert side_effect(TextFile(path, text.encode()), [edit]).partition(":")[0] == effect


@pytest.mark.parametrize(
    ("path", "text", "why"),
    [("a.txt", "xxxx", "it would not cure the finding"), ("a.toml", "x = 1", "no longer parse")],
)
def test_a_bad_edit_is_taken_back_and_the_other_files_are_fixed(tmp_path, path, text, why):
    config = Folder(tmp_path, "text-rules", "", {path: text, "good.txt": "x!"}).config

    def check(model, _):
        files = map(model.files.text, (path, "good.txt"))
        places = [file.location(0, "x", [Edit(0, 1, "")]) for file in files if "x" in file.text]
        return Outcome([Finding("g/x", "x", "", "", tuple(places))], {}, ())

    run = FixRun(config, Transaction(WorkingTree(tmp_path), config.exclude), None, None)
    _, left = apply_edits(run, "g", check)
    assert {p: change.after for p, change in run.transaction.changes.items()} == {"good.txt": b"!"}
    assert (left.kind, left.paths, why in left.message) == ("unsafe-edit", (path,), True)
