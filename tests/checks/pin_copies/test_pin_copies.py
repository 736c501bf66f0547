from subprocess import CompletedProcess

import pytest

from guards.errors import CannotRun
from guards.report.json_report import render_json
from tests.checks.search.folder import Folder
from tests.support.cargo import posix_only
from tests.support.repository import Result

MISMATCH = "pin-copies/mismatch"
OLD, NEW = "nightly-2025-01-09", "nightly-2025-06-30"
TOOLCHAIN = '{ file = "rust-toolchain.toml", key = "toolchain.channel" }'
NIGHTLY = r"""{ paths = ["**/*.md"], pattern = 'nightly-\d{4}-\d\d-\d\d' }"""
NESTED = '{ paths = ["**/rust-toolchain.toml"], key = "toolchain.channel" }'
CUDA = """{ paths = ["ci"], pattern = '^cuda: (.*)$' }"""


def entry(*copies, source=TOOLCHAIN, name="toolchain"):
    stated = f"source = {source}\n" if source else ""
    return f'[[pin-copies]]\nname = "{name}"\n{stated}copies = [{", ".join(copies)}]\n'


def configure(repo, *copies, more="", channel=NEW, **options):
    repo.write("rust-toolchain.toml", f'[toolchain]\nchannel = "{channel}"\n')
    repo.write("guards.toml", entry(*copies, **options) + more)


def folder(repo):
    return Folder(repo.root, "pin-copies", repo.read("guards.toml"), {})


def check(repo):
    report = folder(repo).check()
    return Result(CompletedProcess([], report.failed, render_json(report).encode(), b""))


def fixed(repo):
    """The check that follows a fix."""
    folder(repo).fix()
    return check(repo)


def fix(repo, *options):
    return repo.guards("pin-copies", "--fix", *options)


def places(result):
    return [tuple(at.values()) for finding in result.findings for at in finding["locations"]]


def test_stale_copies_are_one_finding_that_names_the_source(repo):
    configure(repo, NESTED, NIGHTLY)
    repo.write("backend/rust-toolchain.toml", f"[toolchain]\nchannel = '{OLD}'\n")
    repo.write("README.md", f"Use {NEW}.\ncargo +{OLD} build\n")
    result = repo.guards("pin-copies")
    assert result.status == 1
    assert result.stdout == (
        f"error[pin-copies/mismatch]: 2 copies of toolchain are not {NEW}\n"
        f"  {NEW}  1 place   (rust-toolchain.toml:2)\n"
        f"  {OLD}  2 places  README.md:2:8, backend/rust-toolchain.toml:2:12\n"
        "  help: `guards --fix` rewrites 2 places\n\n"
        "pin-copies  1 error  1 pin, 3 copies\n"
    )


def test_fix_replaces_the_values_and_no_other_byte(repo):
    feature = """{ paths = [".devcontainer"], key = 'features."x.io/rust:1".version' }"""
    configure(repo, NESTED, NIGHTLY, feature)
    files = {
        "a b/é/rust-toolchain.toml": f"\ufeff[toolchain]\r\nchannel   = 'PIN' # not {OLD}".encode(),
        "c/rust-toolchain.toml": b'toolchain = { channel = """PIN""" }\n',
        "docs/crlf.md": b"one\r\n\r\nPIN and PIN\r\nPIN",
        "docs/latin.md": b"caf\xe9 PIN\n",
        ".devcontainer/Dockerfile": f"FROM {OLD}\n".encode(),
        ".devcontainer/devcontainer.json": (
            f'// {OLD}\n{{"features": {{"x.io/rust:1": {{/* c */ "version": "PIN",}},}},}}'
        ).encode(),
    }
    for path, data in files.items():
        repo.write(path, data.replace(b"PIN", OLD.encode()))
    repo.write("docs/wide.md", f"é {OLD}\r\n".encode("utf-16"))
    before = repo.snapshot()
    assert f"+{NEW} and {NEW}\n" in fix(repo, "--dry-run").stdout
    assert repo.changed_since(before) == []

    result = fix(repo)
    assert result.status == 0, result
    assert "pin-copies: rewrote 8 places in 6 files" in result.stdout
    wanted = {path: data.replace(b"PIN", NEW.encode()) for path, data in files.items()}
    assert repo.snapshot() == before | wanted | {"docs/wide.md": f"é {NEW}\r\n".encode("utf-16")}


def test_without_a_source_the_majority_stands_under_any_line_end(repo):
    configure(repo, CUDA, source=None, name="cuda")
    repo.write("ci/a.yml", b"cuda: 12.4\r\ncuda: 12.4\r\nx: 1\r\ncuda: 12.10\r\n")
    assert places(check(repo)) == [("ci/a.yml", 4, 7, "12.10")]
    assert fixed(repo).status == 0
    assert repo.read("ci/a.yml") == "cuda: 12.4\r\ncuda: 12.4\r\nx: 1\r\ncuda: 12.4\r\n"


def test_a_value_ends_before_trailing_spaces_and_a_lone_carriage_return(repo):
    configure(repo, CUDA, channel="13")
    repo.write("ci/a.yml", b"cuda: 13  \ncuda: 12 \nx: 1\rcuda: 11\ry: 2\r")
    assert fixed(repo).status == 0
    assert repo.read("ci/a.yml") == "cuda: 13  \ncuda: 13 \nx: 1\rcuda: 13\ry: 2\r"


def test_a_tie_is_reported_and_left(repo):
    configure(repo, CUDA, source=None)
    repo.write("ci/a.yml", "cuda: 12.9\ncuda: 12.10\n")
    before = repo.snapshot()
    result = repo.check("pin-copies", "--fix")
    assert places(result) == [("ci/a.yml", 1, 7, "12.9")]
    assert not result.findings[0]["fixable"]
    assert "no value has a majority" in result.findings[0]["help"]
    assert repo.changed_since(before) == []


def test_an_allowed_copy_neither_votes_nor_moves(repo):
    allow = '[[allow]]\ncode = "pin-copies"\npaths = ["ci/old.yml"]\nreason = "oldest supported"'
    configure(repo, CUDA, source=None, more=allow)
    repo.write("ci/old.yml", "cuda: 11.8\n" * 5)
    repo.write("ci/new.yml", "cuda: 12.4\ncuda: 12.4\ncuda: 11.8\n")
    assert fixed(repo).status == 0
    assert repo.read("ci/new.yml") == "cuda: 12.4\n" * 3
    assert repo.read("ci/old.yml") == "cuda: 11.8\n" * 5


def shared(repo, pin, crate="core-rt"):
    repo.write("Cargo.toml", f"[workspace]\n[workspace.dependencies]\ncore-rt = {pin}\n")
    repo.write("new.rs", 'const RT: &str = "0.2.0";\n')
    copies = """{ pattern = 'RT: &str = "([^"]*)"' }"""
    more = '[[shared-pins]]\ncrates = ["core-rt"]\n'
    configure(repo, copies, source=f'{{ shared-pin = "{crate}" }}', more=more)


@pytest.mark.parametrize(
    "pin", ['"0.3.1"', '"=0.3.1"', '{ git = "https://example.com/rt", tag = "v0.3.1" }']
)
def test_a_shared_pin_spells_its_version(repo, pin):
    shared(repo, pin)
    before = repo.snapshot()
    assert fixed(repo).status == 0
    assert repo.read("new.rs") == 'const RT: &str = "0.3.1";\n'
    assert repo.changed_since(before) == ["new.rs"]


@pytest.mark.parametrize(
    "pin",
    [
        '{ path = "rt" }',
        '{ git = "https://example.com/rt", branch = "v0.3.1" }',
        '{ git = "https://example.com/rt", tag = "v1.2.3.4" }',
    ],
)
def test_copies_of_a_pin_without_a_version_are_undecided(repo, pin):
    shared(repo, pin)
    result = check(repo)
    assert result.findings == []
    assert result.json["guards"]["pin-copies"] == {"pins": 1, "copies": 1, "undecided": 1}


def test_a_shared_pin_must_be_in_a_group(repo):
    shared(repo, '"1"', crate="core_rt")
    [finding] = check(repo).findings
    assert finding["code"] == "config/no-match"
    assert "did you mean `core-rt`?" in finding["message"]


def test_an_inherited_key_is_no_copy_and_a_place_counts_once(repo):
    by_key = '{ paths = ["**/Cargo.toml"], key = "package.rust-version" }'
    by_pattern = """{ pattern = 'rust-version = "(.*)"|MSRV is ([0-9.]*[0-9])' }"""
    source = '{ file = "Cargo.toml", key = "workspace.package.rust-version" }'
    configure(repo, by_key, by_pattern, source=source)
    repo.write("Cargo.toml", '[workspace.package]\nrust-version = "1.85"\n')
    repo.write("a/Cargo.toml", '[package]\nname = "a"\nrust-version.workspace = true\n')
    repo.write("b/Cargo.toml", '[package]\nname = "b"\nrust-version = "1.80"\n')
    repo.write("README.md", "The MSRV is 1.79.\n")
    result = check(repo)
    assert places(result) == [("README.md", 1, 13, "1.79"), ("b/Cargo.toml", 3, 17, "1.80")]
    assert result.json["guards"]["pin-copies"]["copies"] == 2


def test_wildcards_numbers_and_a_pattern_within_a_value(repo):
    configure(
        repo,
        '{ key = "jobs[*].cuda" }',
        """{ key = "*.0.image", pattern = 'cuda:([0-9.]+)' }""",
        source="""{ file = "Dockerfile", pattern = 'ARG CUDA=(.+)' }""",
    )
    repo.write("Dockerfile", "ARG CUDA=12.11\n")
    repo.write("m.json", r'{"jobs": [{"cuda": 12.1, "image": "n\/cuda:1-x"}, {"cuda": "9"}]}')
    repo.write("m.toml", '[[jobs]]\ncuda = 12.11\nimage = "cuda:1 cuda:2"\n')
    assert fixed(repo).status == 0
    assert repo.read("m.json") == (
        r'{"jobs": [{"cuda": 12.11, "image": "n\/cuda:12.11-x"}, {"cuda": "12.11"}]}'
    )
    assert repo.read("m.toml") == '[[jobs]]\ncuda = 12.11\nimage = "cuda:12.11 cuda:12.11"\n'


@pytest.mark.parametrize(
    ("copies", "path", "text", "reason"),
    [
        (r"{ paths = ['a.md'], pattern = '\d+\.\d+' }", "a.md", "Rust 1.80.0", "would not match"),
        ("{ key = 'rust' }", "a.json", '{"rust": 1.8}', "can't stand without quotes"),
    ],
)
def test_a_value_that_would_not_read_back_is_not_written(repo, copies, path, text, reason):
    configure(repo, copies, channel="1.85.0")
    repo.write(path, text)
    [finding] = fixed(repo).findings
    assert (finding["code"], finding["fixable"]) == (MISMATCH, False)
    assert reason in finding["help"]
    assert repo.read(path) == text


@posix_only
def test_a_symlink_is_reported_once_and_never_written(repo):
    configure(repo, NIGHTLY)
    repo.write("real.md", OLD)
    repo.write("other.txt", f"see {OLD}")
    (repo.root / "again.md").symlink_to("real.md")
    (repo.root / "only.md").symlink_to("other.txt")
    assert check(repo).summary == [(MISMATCH, "toolchain", ["only.md", "real.md"])]
    assert "behind a symlink" in fix(repo).stdout
    assert (repo.read("real.md"), repo.read("other.txt")) == (NEW, f"see {OLD}")


def test_entries_that_undo_each_other_leave_that_file_alone(repo):
    rival = entry(
        NIGHTLY.replace("**/*", "both"), source="{ file = 'b.toml', key = 'v' }", name="b"
    )
    configure(repo, NIGHTLY, more=rival)
    repo.write("b.toml", "v = 'nightly-2020-02-02'")
    repo.write("both.md", OLD)
    repo.write("one.md", OLD)
    result = fix(repo)
    assert result.status == 1
    assert "both.md is left alone" in result.stderr
    assert (repo.read("both.md"), repo.read("one.md")) == (OLD, NEW)


@pytest.mark.parametrize(
    ("copies", "source", "message"),
    [
        (NESTED, TOOLCHAIN, "`toolchain.channel` finds only the source itself"),
        ("{ pattern = 'beta-[0-9]+|pattern' }", TOOLCHAIN, "finds no copy in `**`"),
        ("{ paths = ['docs'], key = 'a' }", TOOLCHAIN, "`docs` matches no file"),
        (NIGHTLY, "{ file = 'gone.toml', key = 'a' }", "`gone.toml` matches no file"),
        (NIGHTLY, TOOLCHAIN.replace(".channel", ""), "`toolchain` finds no value"),
        (NIGHTLY, "{ file = 'a.md', pattern = '[0-9]+' }", "finds 3 values in a.md"),
    ],
)
def test_what_finds_nothing_has_not_passed(repo, copies, source, message):
    configure(repo, copies, source=source)
    repo.write("a.md", NEW)
    [finding] = check(repo).findings
    assert finding["code"] == "config/no-match"
    assert message in finding["message"]


def test_an_unreadable_file_is_named_and_the_rest_is_checked(repo):
    configure(repo, "{ paths = ['x', 'ci.yml'], key = 'v' }")
    repo.write("x/a.json", '{\n"v" "1"}')
    repo.write("x/b.toml", "v = '1'")
    repo.write("ci.yml", "v: [1")
    result = check(repo)
    assert [row[:2] for row in result.summary] == [
        ("files/unreadable", "ci.yml"),
        ("files/unreadable", "x/a.json"),
        (MISMATCH, "toolchain"),
    ]
    assert places(result)[1][:3] == ("x/a.json", 2, 5)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (entry(NIGHTLY) * 2, "guards.toml:6:1: the name `toolchain` is taken on line 2"),
        (entry("{ paths = ['a'] }"), "needs `key` or `pattern`"),
        (entry("{ key = 'a..b' }"), "`a..b` is not a dotted key"),
        (entry("{ pattern = '(' }"), "not a regular expression"),
        (entry(NIGHTLY, source="{ file = 'a' }"), "`source` needs"),
        (entry(NIGHTLY, source="{ file = 'a', shared-pin = 'b' }"), "can't go with"),
    ],
)
def test_a_bad_entry_is_a_config_error(tmp_path, config, message):
    with pytest.raises(CannotRun) as caught:
        Folder(tmp_path, "pin-copies", config, {})
    assert message in str(caught.value)


@pytest.mark.parametrize("order", [1, -1])
def test_a_pattern_that_reads_the_start_of_a_value_does_not_hide_the_rest(repo, order):
    patterns = [r"{ pattern = 'rust (\d+\.\d+)' }", r"{ pattern = 'rust (\S+)' }"]
    configure(repo, *patterns[::order], channel="1.85")
    repo.write("a.md", "rust 1.85.1\n")
    assert places(check(repo)) == [("a.md", 1, 6, "1.85.1")]
    assert fixed(repo).status == 0
    assert repo.read("a.md") == "rust 1.85\n"


def test_a_key_reads_files_that_are_named_with_a_wildcard_but_not_a_folders_others(repo):
    configure(repo, '{ paths = ["**/rust-toolchain*", "ci-*", "x/*"], key = "toolchain.channel" }')
    repo.write("a/rust-toolchain", f'[toolchain]\nchannel = "{OLD}"\n')
    repo.write("b/rust-toolchain.toml", f'[toolchain]\nchannel = "{NEW}"\n')
    repo.write("ci-one/ci-notes", "no TOML")
    repo.write("x/notes", "no TOML")
    assert check(repo).summary == [(MISMATCH, "toolchain", ["a/rust-toolchain"])]
