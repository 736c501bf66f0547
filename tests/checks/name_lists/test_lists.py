"""What each kind of list holds, and where its names stand."""

import pytest

from tests.checks.search.folder import Folder


def against(root, source, files):
    """Every name of the list is missing from the other, so the findings spell the list out."""
    config = f"""[name-lists]
        rules = [{{ all = ["it"], in = ["other"] }}]
        lists.it = {{ {source} }}
        lists.other = {{ paths = ["other"], pattern = '.+' }}"""
    return Folder(root, "name-lists", config, files | {"other": "~"})


def names(root, source, files):
    found = against(root, source, files).found()
    assert {code for code, *_ in found} == {"missing"}, found
    return {name: " ".join(places) for _, name, places in found}


def package(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\n{more}'


def test_members_are_package_names_through_globs_and_path_dependencies(tmp_path):
    files = {
        "Cargo.toml": package("top", '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/x"]'),
        "crates/a/Cargo.toml": package("alpha", '[dependencies]\nb = { path = "../../b" }'),
        "crates/x/Cargo.toml": package("x"),
        "b/Cargo.toml": package("b"),
    }
    assert names(tmp_path, "members = 'Cargo.toml'", files) == {
        "alpha": "crates/a/Cargo.toml:2:1",
        "b": "b/Cargo.toml:2:1",
        "top": "Cargo.toml:2:1",
    }


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("folders = ['ex/*']", {"a": "ex/a/Cargo.toml:1:1", "a-b": "ex/a-b:1:1", "c": "ex/c:1:1"}),
        ("folders = ['ex/*', '!ex/a*']", {"c": "ex/c:1:1"}),
        ("folders = ['ex/*'], holding = { paths = ['Cargo.toml'] }", {"a": "ex/a/Cargo.toml:1:1"}),
        (
            "folders = ['ex/*'], holding = { paths = ['src'], pattern = '^ok$' }",
            {"a-b": "ex/a-b:1:1"},
        ),
    ],
)
def test_folders(tmp_path, source, wanted):
    files = {"ex/a/Cargo.toml": "", "ex/a/src/a.rs": "not ok", "ex/a-b/src/x/a.rs": "ok\r\n"}
    files |= {"ex/c/deep/Cargo.toml": "ok", "ex/README.md": ""}
    assert names(tmp_path, source, files) == wanted


TABLES = """\
| Before |
|---|
| no |

## The `Crates` ##

| Crate | Job |
|:--|--:|
| `a_b` | one |
| [`c`](crates/c_(old)) ![badge](x.svg) | a \\| b
| **[d][ref]** | |
| <a href="e">e\\_f</a> | |
| | goes on |

```md
## Other
| no |
|---|
| fenced |
```
<!--
| no |
|---|
| commented |
-->
### Deeper

Name | Job
--- | ---
g | two

| not | a table |

Next
----
| no |
|---|
| after |
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_table_is_the_first_column_down_to_the_next_heading_of_its_rank(tmp_path, newline):
    files = {"a.md": "\ufeff" + TABLES.replace("\n", newline)}
    assert names(tmp_path, "paths = ['a.md'], table = 'The Crates'", files) == {
        "a_b": "a.md:9:4",
        "c": "a.md:10:5",
        "d": "a.md:11:6",
        "e_f": "a.md:12:3",
        "g": "a.md:30:1",
    }


@pytest.mark.parametrize(
    ("source", "path", "text", "wanted"),
    [
        ("key = 'k'", "a.toml", "k = [\n 'a',\n 1.10]", {"a": "2:3", "1.10": "3:2"}),
        ("key = 'k'", "a.toml", "[k]\na = []\nb.c = 1\n[k.d]", {"a": "2:1", "b": "3:1", "d": "4:1"}),
        ("key = 'k[*].n'", "a.toml", "[[k]]\nn = 'a'\n[[k]]\nn = 'b'", {"a": "2:6", "b": "4:6"}),
        ("key = 'k'", "a.json", '{"k": {"a": null,\n"b": {"c": 1}}}', {"a": "1:8", "b": "2:1"}),
        ("key = 'k', pattern = '[^,]+'", "a.json", '{"k": "a, b"}', {"a": "1:8", "b": "1:11"}),
        ("key = 'k'", "a.yml", "k:\n  on:\n  b: [c]", {"on": "2:3", "b": "3:3"}),
        ("key = '*.k'", "a.yml", "x: {k: [a]}\ny:\n  k:\n  - 'b'", {"a": "1:9", "b": "4:6"}),
        (r"key = 'k', pattern = '-p (\w+)'", "a.yml", "k: |\n  t -p a\n  t -p b c\n", {"a": "2:8", "b": "3:8"}),
        (r"pattern = '^- (\w+)$'", "a", "- a\r\n- b c\r\n- a", {"a": "1:3 a:3:3"}),
        (r"within = '^L=\((.*?)\)', pattern = '\w+'", "a", "x\r\nL=(a\r\n b) c", {"a": "2:4", "b": "3:2"}),
        (r"pattern = '\w+', case = 'kebab'", "a", "HTTPServer Sm90a_X", {"http-server": "1:1", "sm90a-x": "1:12"}),
        (r"pattern = '\S+', case = 'snake'", "a", "a-bCd", {"a_b_cd": "1:1"}),
        (r"pattern = '.+', braces = true", "a", "f{,_a}_{b, c}", dict.fromkeys(["f_b", "f_c", "f_a_b", "f_a_c"], "1:1")),
    ],
)  # fmt: skip
def test_keys_and_patterns(tmp_path, source, path, text, wanted):
    found = names(tmp_path, f"paths = ['{path}'], {source}", {path: text})
    assert found == {name: f"{path}:{at}" for name, at in wanted.items()}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("members = 'gone/Cargo.toml'", "matches no manifest"),
        ("members = 'w/m/Cargo.toml'", "is not the root of a workspace"),
        ("members = 'empty'", "the list `it` is empty"),
        ("members = 'hole'", "has a member that is no package"),
        ("members = 'broken'", "cannot read broken/m/Cargo.toml"),
        ("folders = ['gone/*']", "matches no folder"),
        ("folders = ['w/*'], holding = { paths = ['gone'] }", "the list `it` is empty"),
        ("paths = ['a.md'], table = 'Crate'", "is no heading in a.md; did you mean `Crates`?"),
        ("paths = ['*.md'], table = 'Gone'", "is no heading in *.md"),
        ("paths = ['a.md'], table = 'Crates'", "there is no name in a.md"),
        ("paths = ['a.md', 'b.md'], pattern = '~'", "`~` matches nothing in a.md"),
        ("paths = ['b.md'], within = 'gone', pattern = '~'", "`gone` matches nothing in b.md"),
        ("paths = ['b.md'], within = '<.*?>', pattern = '~', each = true", "no name in b.md:2"),
        ("paths = ['a.yml'], key = 'gone'", "is no key in a.yml"),
        ("paths = ['a.yml'], key = 'k'", "for a table's field, add `[*].FIELD`"),
        ("paths = ['braces'], pattern = '.+', braces = true", "more than 1,000 names"),
    ],
)
def test_a_list_that_saw_nothing_has_not_passed(tmp_path, source, message):
    workspace = "[workspace]\nmembers = ['m']"
    files = {
        "a.md": "# Crates\n",
        "b.md": "<~>\n<>",
        "a.yml": "k: [{n: a}]",
        "braces": "{a,b}" * 99,
    }
    files |= {"w/Cargo.toml": workspace, "w/m/Cargo.toml": package("m")}
    files |= {"broken/Cargo.toml": workspace, "broken/m/Cargo.toml": "["}
    files |= {"hole/Cargo.toml": workspace, "empty/Cargo.toml": "[workspace]"}
    [finding] = against(tmp_path, source, files).check().findings
    assert finding.guard != "name-lists"
    assert message in finding.message
