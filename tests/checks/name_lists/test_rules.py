import pytest

from guards.checks.name_lists.lists import Place
from guards.errors import CannotRun
from tests.checks.search.folder import Folder


def config(rules):
    lists = "".join(f"{name} = {{ paths = ['{name}'], pattern = '\\S+' }}\n" for name in "abc")
    each = "each = { paths = ['each'], within = '<(.*?)>', pattern = '\\S+', each = true }"
    return f"[name-lists]\nrules = [{rules}]\n[name-lists.lists]\n{lists}{each}\n"


def ruled(root, rules, **files):
    files = {"a": "x", "b": "x", "c": "x", "each": "<x>"} | files
    return Folder(root, "name-lists", config(rules), files)


@pytest.mark.parametrize(
    ("rule", "files", "messages"),
    [
        ("all = ['a'], in = ['b', 'c']", {"a": "x y z", "c": "y extra"}, ["`z` is in a, but not in b or c (b and c)"]),
        ("all = ['a', 'b'], in = ['c']", {"a": "y", "b": "y"}, ["`y` is in a and b, but not in c (c)"]),
        ("all = ['a'], in = ['b'], except = ['y']", {"a": "x y"}, []),
        ("same = ['a', 'b']", {"a": "x y", "b": "\nz x"}, ["`y` is in a, but not in b (b:2)", "`z` is in b, but not in a (a)"]),
        ("same = ['a', 'b', 'c']", {"a": "x y", "c": "y x"}, ["`y` is in a and c, but not in b (b)"]),
        ("all = ['a'], in = ['b']", {"a": "serde-json", "b": "serde_json"}, ["`serde-json` is in a, but not in b (b); did you mean `serde_json`?"]),
        ("all = ['a'], in = ['b']", {"a": "crate-a crate-b", "b": "crate-a"}, ["`crate-b` is in a, but not in b (b)"]),
        ("same = ['a', 'each']", {"a": "x y", "each": "<x y>\n<x>"}, ["`y` is in a, but not in each (each:2)"]),
        ("same = ['each']", {"each": "<x y>\n<x>"}, ["`y` is in some copies, but not in each (each:2)"]),
        ("all = ['a'], in = ['each', 'b']", {"a": "x y", "each": "<y>\n<y x>"}, []),
        ("unique = ['a']", {"a": "x y x"}, ["`x` stands more than once in a"]),
        ("unique = ['a', 'b']", {"b": "y x"}, ["`x` stands more than once in a and b"]),
        ("unique = ['each']", {"each": "<x y>\n<x y y>"}, ["`y` stands more than once in each"]),
        ("unique = ['a', 'b'], except = ['x', 'y']", {}, ["the rule holds for `y` without `except`"]),
    ],
)  # fmt: skip
def test_rules(tmp_path, rule, files, messages):
    findings = ruled(tmp_path, f"{{ {rule} }}", **files).check().findings
    assert [finding.message for finding in findings] == messages


def test_a_duplicate_is_shown_at_each_place(tmp_path):
    folder = ruled(tmp_path, "{ unique = ['a', 'b'] }", b="y\nx x")
    assert folder.found() == [("duplicate", "x", ["a:1:1", "b:2:1", "b:2:3"])]


def test_a_list_that_cannot_be_read_is_one_finding_and_leaves_its_rule_undecided(tmp_path):
    folder = ruled(tmp_path, "{ all = ['a'], in = ['b'], except = ['q'] }", a="y z", b="y\n\0")
    assert folder.found() == [("unreadable", "b", ["b:2:1"])]
    assert folder.undecided() == [
        ("guards.toml", 2, "the rule needs all of `b`, which could not be read")
    ]


def test_a_symlink_makes_no_duplicate(tmp_path):
    text = "[name-lists]\nrules = [{ unique = ['a'] }]\nlists.a = { paths = ['*'], pattern = 'x' }"
    folder = Folder(tmp_path, "name-lists", text, {"a": "x"})
    (tmp_path / "link").symlink_to("a")
    assert folder.found() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (config("{ all = ['a'] }"), "2:10: a rule has `all` with `in`"),
        (config("{ same = ['a', 'b'], unique = ['a'] }"), "a rule has"),
        (config("{ same = ['a', 'eahc'] }"), "no list `eahc`; did you mean `each`?"),
        (config("{ same = ['a'] }"), "needs two lists"),
        (config("{ all = ['a'], in = ['a'] }"), "names `a` twice"),
        (config("{ unique = ['a'] }") + "d = { table = 'A' }", "a list needs"),
        (config("{ unique = ['a'] }") + "d = { members = '.', each = true }", "`each` can't go"),
        (
            config("{ unique = ['a'] }") + "d = { paths = ['a'], pattern = '(' }",
            "not a regular expression",
        ),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, message):
    with pytest.raises(CannotRun) as caught:
        Folder(tmp_path, "name-lists", text, {})
    assert message in str(caught.value)


def test_staged_rev_since_and_allow(repo):
    rules = "{ all = ['d'], in = ['a'] }, { all = ['d'], in = ['b'] }"
    repo.write("guards.toml", config(rules) + "d = { folders = ['ex/*'] }\n")
    files = {"a": "x", "b": "x old", "c": "x", "each": "<x>", "ex/x/f": "", "ex/old/f": ""}
    for path, text in files.items():
        repo.write(path, text)
    base = repo.commit()
    repo.write("ex/staged/f", "")
    repo.git("add", "-A")
    repo.write("ex/old/earlier", "")
    repo.write("b", "x staged")

    def missing(*options):
        findings = repo.check("name-lists", *options).findings
        return [f"{f['subject']} {at['found']}" for f in findings for at in f["locations"]]

    assert missing("--rev", base) == ["old not in a"]
    assert missing("--staged") == ["old not in a", "staged not in a", "staged not in b"]
    assert missing("--since", base) == ["old not in b", "staged not in a"]
    allow = "[[allow]]\ncode = 'name-lists'\npaths = ['ex/old']\nreason = 'retired'\n"
    repo.write("guards.toml", repo.read("guards.toml") + allow)
    assert missing() == ["staged not in a"]


def test_init_proposes_the_readmes_table_of_members(repo):
    repo.write("Cargo.toml", "[workspace]\nmembers = ['crates/*']")
    for name in "abcd":
        repo.package(f"crates/{name}")
    repo.write("README.md", "# Top\n## Crates\n| Crate |\n|---|\n| `a` |\n| `b` |\n| `c` |\n")
    assert repo.guards("init").status == 0
    assert 'readme = { paths = ["README.md"], table = "Crates" }' in repo.read("guards.toml")
    assert repo.check("name-lists").summary == [
        ("name-lists/missing", "d", ["crates/d/Cargo.toml"])
    ]


def test_only_the_copies_that_a_message_shows_are_located(tmp_path, monkeypatch):
    located, locate = [], Place.location
    monkeypatch.setattr(Place, "location", lambda *given: located.append(1) or locate(*given))
    each = "".join(f"<x own{number:03}>\n" for number in range(300))
    findings = ruled(tmp_path, "{ same = ['each'] }", each=each).check().findings
    assert findings[1].message.startswith(
        "`own001` is in some copies, but not in each (each, each:3, each:4 and 296 more)"
    )
    assert (len(findings), len(located)) == (300, 300 * 4)
