import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.pin_copies.copies import Scalar
from guards.checks.search.node import Spelling
from tests.checks.search.folder import Folder
from tests.support.cargo import posix_only

KEY = "key = 'v'"
ANY = r"""pattern = 'v"?\s?[:=] \W?([\w.-]+)'"""
NUMBER = r"pattern = '1\.[0-9.]*[0-9]'"
DIGEST = "sha256:" + "5e" * 32


def pinned(root, value, finder, path, text):
    config = f"""[[pin-copies]]
        name = "rust"
        source = {{ file = "pin", pattern = '.+' }}
        copies = [{{ paths = ["{path}"], {finder} }}]"""
    return Folder(root, "pin-copies", config, {"pin": value, path: text})


@pytest.mark.parametrize(
    ("value", "finder", "path", "before", "after"),
    [
        ("1.90", KEY, "a.yml", "v: 1.85.0 # c\r\n", 'v: "1.90" # c\r\n'),
        ("1.90", KEY, "a.yml", "v: 1.90", 'v: "1.90"'),
        ("1.90", KEY, "a.yml", "é😀: x\nv: &pin '1.8'\nw: *pin", "é😀: x\nv: &pin '1.90'\nw: *pin"),
        ("1.90", KEY, "a.yml", "v: 1\n---\nv: 2\n", 'v: "1.90"\n---\nv: "1.90"\n'),
        ("1.91", KEY, "a.yml", "v: 1.89", "v: 1.91"),
        ("1.91", KEY, "a.yml", "v: 1.89.0", 'v: "1.91"'),
        ("1.91.0", KEY, "a.yml", "v: 1.89", "v: 1.91.0"),
        ("no", KEY, "a.yml", "v: se", 'v: "no"'),
        ("off", KEY, "a.yml", "v: on", "v: off"),
        ("1234e56", KEY, "a.yml", "v: abc1234", 'v: "1234e56"'),
        (">=1.2, <2", KEY, "a.yml", "{v: x}", '{v: ">=1.2, <2"}'),
        ("it's", KEY, "a.yml", "v: 'x'", 'v: "it\'s"'),
        ("1.90", ANY, "a.yaml", "a: 1\r\nv: 1.85.0\r\n", 'a: 1\r\nv: "1.90"\r\n'),
        ("1.90", NUMBER, "a.yml", "v: [1.8, rust-1.8] # 1.8", 'v: ["1.90", rust-1.90] # 1.90'),
        ("1.90", NUMBER, "a.yml.in", "v: 1.8", 'v: "1.90"'),
        ("1.90", NUMBER, "a.yml", "v: |\n  1.8\n", "v: |\n  1.90\n"),
        ("1.90", KEY, "a.yml", "v: |\n  1.8\nw: 3\n", "v: |\n  1.90\nw: 3\n"),
        ("1.90", KEY, "a.yml", "v: >+\n  1.8\n\nw: 3\n", "v: >+\n  1.90\n\nw: 3\n"),
        ("1.90", NUMBER, "a.sh", "v=1.8", "v=1.90"),
        ("1.90", NUMBER, "a.md", "v: 1.8\n```yaml\nv: 1.8\n```", 'v: 1.90\n```yaml\nv: "1.90"\n```'),
        ("1.90", f"{KEY}, {NUMBER}", "a.yml", "v: |\n  a 1.8\n  b 1.90 1.8\n", "v: |\n  a 1.90\n  b 1.90 1.90\n"),
        ("1.90", f"{KEY}, {NUMBER}", "a.json", r'{"v": "1.8\t1.90"}', r'{"v": "1.90\t1.90"}'),
        ("1.90", KEY, "a.json", r'{"v": "1\u002e8"}', '{"v": "1.90"}'),
        ("'1.90'", "pattern = 'v = (.*)'", "a.toml", 'v = "1.8"', "v = '1.90'"),
        ("stable", "pattern = 'v: (.*)'", "a.yml", "v: '1.8'", "v: stable"),
        ("a'b", rf"{KEY}, pattern = '\S+'", "a.json", r'{"v": "\tx"}', r"""{"v": "\ta'b"}""") ,
        ("1.91", ANY, "a.json", '{"v": 1.89}', '{"v": 1.91}'),
        ("2025-06-30", KEY, "a.toml", "v = 2025-01-09", "v = 2025-06-30"),
        ("1.90", NUMBER, "Dockerfile", f"FROM a@{DIGEST}\nARG V=1.8", f"FROM a@{DIGEST}\nARG V=1.90"),
    ],
)  # fmt: skip
def test_the_new_value_reads_back(tmp_path, value, finder, path, before, after):
    folder = pinned(tmp_path, value, finder, path, before)
    assert folder.fix() == {path: after.encode()}
    assert folder.found() == []


@pytest.mark.parametrize(
    ("value", "finder", "path", "text", "reason"),
    [
        ("1.90", KEY, "a.json", '{"v": 1.89}', "without quotes"),
        ("1.90", KEY, "a.toml", "v = 1.90", "without quotes"),
        ("1.90", ANY, "a.toml", "v = 1.89", "without quotes"),
        ("1.90.0", ANY, "a.json", '{"v": 1.89}', "without quotes"),
        ("1.90", "pattern = 'v: ([0-9.]+)'", "a.yml", "v: 1.8", "would not match them"),
        ("1.90", NUMBER, "a.yml", "{% if a %}\nv: 1.8", "can't be parsed"),
        ('a"b', """pattern = '"v": "(.*)"'""", "a.json", '{"v": "a"}', "would end the string"),
        ("1.90", KEY, "a.yml", "oldest: &a '1.7'\nv: *a", "alias"),
        ("1.90", "key = 'b.v'", "a.yml", "a: &a {v: '1.7'}\nb: {<<: *a}", "alias"),
        ("1.90", "pattern = 'v: (.*)'", "a.yml", "v: '1.8'", "takes the quotes too"),
        ("1.90", "pattern = 'v = (.*)'", "a.toml", "v = '1.8'", "takes the quotes too"),
        ("1.90", KEY, "a.yml", "v: $RUST", "variable"),
        ("1.90", NUMBER, "Dockerfile", f"FROM rust:1.8-slim@{DIGEST}", "digest"),
        ("1.90", NUMBER, "Dockerfile", f"ARG V=1.8\nFROM rust:${{V}}-slim@{DIGEST}", "digest"),
        ("1.90", f"{KEY}, {NUMBER}", "a.json", f'{{"v": "rust:1.8@{DIGEST}"}}', "digest"),
        ("1.90", NUMBER, "a.yml", f"- uses: a/b@{'5e' * 20} # v1.8", "commit"),
        ("1.90", NUMBER, "a.yml", f"- newTag: '1.8'\n  digest: {DIGEST}", "digest"),
        ("1.90", NUMBER, "a.nix", f'  version = "1.8";\n  sha256 = "{"5e" * 26}";', "digest"),
    ],
)
def test_an_edit_that_would_break_or_mislead_is_not_made(
    tmp_path, value, finder, path, text, reason
):
    folder = pinned(tmp_path, value, finder, path, text)
    assert folder.fix() == {}
    [finding] = folder.check().findings
    assert (finding.code, finding.fixable) == ("pin-copies/mismatch", False)
    assert reason in finding.help


def test_a_bare_number_that_loses_its_zero_is_a_mismatch(tmp_path):
    [finding] = pinned(tmp_path, "1.90", NUMBER, "a.yml", "v: 1.90\nw: '1.90'").check().findings
    assert [(at.line, at.found) for at in finding.locations] == [(1, "1.9")]
    assert finding.notes == ("without quotes, 1.90 is the number 1.9",)


@given(st.text("01.e-_:x #&*'[,~\n", min_size=1, max_size=5))
def test_what_stays_bare_in_yaml_is_still_that_string(text):
    if text == " ".join(text.split()) and Scalar("yaml", 0, 0, (0, 0)).may_stay_bare("a", text):
        assert yaml.safe_load(f"v: {text}\nw: 1") == {"v": text, "w": 1}


def test_a_workflow_expression_is_undecided_and_never_overwritten(tmp_path):
    text = "steps:\n- v: ${{ matrix.rust }}\n- v: '1.8'\n"
    folder = pinned(tmp_path, "1.90", "key = 'steps[*].v'", "a.yml", text)
    assert folder.fix() == {"a.yml": text.replace("1.8", "1.90").encode()}
    [(path, line, reason)] = folder.undecided()
    assert (path, line) == ("a.yml", 2)
    assert "is an expression" in reason


def test_yaml_in_a_folder_may_be_a_template_but_not_broken(tmp_path):
    config = """[[pin-copies]]\nname = "a"\ncopies = [{ key = "rust" }]"""
    files = {
        "a.yml": "rust: 1",
        "chart.yml": "{{- if .a }}\nrust: 2\n{{- end }}",
        "other.yml": "[ no such key",
        "merged.yml": "a: 1\n<<<<<<< HEAD\nrust: ${{ a }}\n=======\n",
    }
    folder = Folder(tmp_path, "pin-copies", config, files)
    assert folder.found() == [("unreadable", "merged.yml", ["merged.yml:2:1"])]
    assert [path for path, *_ in folder.undecided()] == ["chart.yml"]


def test_a_broken_source_is_reported_though_it_is_excluded(tmp_path):
    config = """exclude = ["base"]
        [[pin-copies]]
        name = "a"
        source = { file = "base/a.toml", key = "v" }
        copies = [{ paths = ["a.md"], pattern = '[0-9]+' }]"""
    folder = Folder(tmp_path, "pin-copies", config, {"base/a.toml": "[v\n", "a.md": "1"})
    assert folder.found() == [("unreadable", "base/a.toml", ["base/a.toml:1:3"])]
    assert folder.undecided() == [
        ("a.md", 1, "`1` is not compared with a: its source gives no value")
    ]


@posix_only
def test_a_nul_byte_or_a_dead_link_hides_no_copy(tmp_path):
    folder = pinned(tmp_path, "1.90", NUMBER, "docs", "")
    (tmp_path / "docs").unlink()
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_bytes(b"1.8\n" + "more".encode("utf-16-le"))
    (tmp_path / "docs/b.md").symlink_to("gone.md")
    assert folder.found() == [("unreadable", "docs/a.md", ["docs/a.md:2:2"])]
    assert [path for path, *_ in folder.undecided()] == ["docs/b.md"]


@pytest.mark.parametrize("opener", ["| # 1.8", ">-"])
def test_the_copies_in_a_yaml_block_are_placed_in_one_pass(tmp_path, monkeypatch, opener):
    passes, by_word = [], Spelling._word_starts.func
    monkeypatch.setattr(Spelling._word_starts, "func", lambda s: passes.append(1) or by_word(s))
    monkeypatch.delattr(Spelling, "_occurrence_offsets")
    text = f"v: {opener}\n" + "".join(f"  use r-1.{n}\n" for n in range(200))
    folder = pinned(tmp_path, "1.900", f"{KEY}, {NUMBER}", "a.yml", text)
    places = [(at.line, at.column) for f in folder.check().findings for at in f.locations]
    assert (places, len(passes)) == ([(line, 9) for line in range(2, 202)], 1)
