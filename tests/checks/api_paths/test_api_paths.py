import pytest

from tests.checks.api_paths.support import CONFIG
from tests.support.cargo import posix_only

MOVED = "api-paths/moved"
LAUNCH = """
[[api-paths]]
moved = { "cuda_core::LaunchConfig" = "cuda_core::simt::LaunchConfig" }
banned = { "Ptx::from_binary" = "load a cubin instead" }
"""


def places(result):
    found = (at for finding in result.findings for at in finding["locations"])
    return [(at["path"], at["line"], at["column"]) for at in found]


def test_the_first_name_of_a_group_is_found_on_one_line_or_several(repo):
    repo.write("guards.toml", LAUNCH)
    repo.write("a.md", "use cuda_core::{LaunchConfig, CudaContext};\n")
    repo.write("b.md", "use cuda_core::{\n    LaunchConfig,\n    CudaContext,\n};\n")
    result = repo.check()
    assert result.summary == [(MOVED, "cuda_core::LaunchConfig", ["a.md", "b.md"])]
    assert places(result) == [("a.md", 1, 17), ("b.md", 2, 5)]
    assert result.findings[0]["fixable"]


def test_the_new_path_in_a_group_and_a_longer_name_are_right(repo):
    repo.write("guards.toml", LAUNCH)
    repo.write(
        "a.md", "use cuda_core::{CudaContext, simt::LaunchConfig};\ncuda_core::LaunchConfig1D"
    )
    result = repo.check()
    assert (result.status, result.findings) == (0, [])
    assert result.json["guards"]["api-paths"] == {"files": 1, "rules": 2}


def test_a_banned_path_gets_the_advice_and_no_fix(repo):
    repo.write("guards.toml", LAUNCH)
    repo.write("a.md", "Call `nvrtc::Ptx::from_binary` with a `cuda_core::LaunchConfig`.\n")
    assert repo.guards("api-paths").stdout == (
        "error[api-paths/moved]: `cuda_core::LaunchConfig` has moved to "
        "`cuda_core::simt::LaunchConfig`\n"
        "  cuda_core::LaunchConfig  a.md:1:40\n"
        "  help: `guards --fix` rewrites 1 place\n\n"
        "error[api-paths/banned]: `Ptx::from_binary` is banned\n"
        "  Ptx::from_binary  a.md:1:14\n"
        "  help: load a cubin instead\n\n"
        "api-paths  2 errors  1 file, 2 rules\n"
    )
    result = repo.check("--fix")
    assert (result.status, [f["fixable"] for f in result.findings]) == (1, [False])
    assert "`nvrtc::Ptx::from_binary` with a `cuda_core::simt::LaunchConfig`" in repo.read("a.md")


def test_one_fix_fixes_every_file_in_the_form_that_it_had(repo):
    repo.write("guards.toml", CONFIG)
    text = "é use gpu::{{\r\n  {0}Config, // gpu::{0}memory\r\n  {0}memory }};"
    encodings = {"a b/é.md": "utf-8-sig", "b.tera": "utf-16", "c.yml": "latin-1"}
    for path, encoding in encodings.items():
        repo.write(path, text.format("").encode(encoding))
    repo.write("blob.bin", b"\0 gpu::Config")
    before = repo.snapshot()
    assert "+  simt::Config, // gpu::simt::memory\n" in repo.guards("--fix", "--dry-run").stdout
    assert repo.snapshot() == before

    result = repo.guards("--fix")
    assert result.status == 0, result
    assert "api-paths: rewrote 9 places in 3 files" in result.stdout
    after = before | {path: text.format("simt::").encode(e) for path, e in encodings.items()}
    assert repo.snapshot() == after
    assert "rewrote" not in repo.guards("--fix").stdout
    assert repo.snapshot() == after


def test_one_fix_fixes_paths_and_copies_in_the_same_line(repo):
    copies = "source = { file = 'v.toml', key = 'v' }\ncopies = [{ pattern = 'gpu ([0-9]+)' }]"
    repo.write("guards.toml", f"{CONFIG}[[pin-copies]]\nname = 'gpu'\n{copies}")
    repo.write("v.toml", "v = 10")
    repo.write("a.md", "gpu 9 has gpu::Config, as has gpu 8")
    assert repo.guards("--fix").status == 0
    assert repo.read("a.md") == "gpu 10 has gpu::simt::Config, as has gpu 10"


def test_an_allowed_path_stays_while_its_neighbour_moves(repo):
    allow = "[[allow]]\ncode = 'api-paths'\nsubject = 'gpu::memory'\nreason = 'still exported'"
    repo.write("guards.toml", CONFIG + allow)
    repo.write("a.rs", "use gpu::{memory::{free, Peer}, Config};")
    assert repo.guards("--fix").status == 0
    assert repo.read("a.rs") == "use gpu::{memory::free, peer::Peer, simt::Config};"


def test_an_unsafe_move_is_left_and_the_help_says_why(repo):
    repo.write("guards.toml", CONFIG)
    repo.write("a.md", "use gpu::{Event, ...};")
    [finding] = repo.check("--fix").findings
    assert not finding["fixable"]
    assert finding["help"].startswith("`--fix` leaves 1 place: the item leaves a group")
    assert repo.read("a.md") == "use gpu::{Event, ...};"


def test_paths_that_could_hide_a_stale_item_are_undecided(repo):
    repo.write("guards.toml", CONFIG)
    repo.write("a.rs", "use gpu::*; use gpu as g; use gpu::legacy; use gpu::{self, simt::*};")
    repo.write("b.rs", "host::gpu::Config; use host::{gpu::memory, gpu::Context};")
    result = repo.check()
    assert result.findings == []
    assert result.json["guards"]["api-paths"]["undecided"] == 5
    assert [(each["path"], each["reason"]) for each in result.json["undecided"]][::2] == [
        ("a.rs", "`gpu::*` may bring in an item that has moved or is banned"),
        ("a.rs", "an old path below `gpu` is seen only in the scope of this import"),
        ("b.rs", "`gpu::memory` follows another path, which may re-export it"),
    ]


@posix_only
def test_a_place_counts_once_through_links_and_entries(repo):
    repo.write("guards.toml", CONFIG * 2)
    repo.write("README.md", "gpu::Config")
    (repo.root / "INDEX.md").symlink_to("README.md")
    assert places(repo.check()) == [("README.md", 1, 1)]
    assert repo.guards("--fix").status == 0
    assert (repo.root / "INDEX.md").is_symlink()


def test_only_paths_can_match_nothing(repo):
    repo.write("guards.toml", LAUNCH + 'paths = ["src", "!src/old", "book"]')
    repo.write("src/old/a.rs", "cuda_core::LaunchConfig")
    repo.write("src/b.rs", "")
    assert repo.check().summary == [("config/no-match", "book", ["guards.toml"])]


def test_a_file_past_the_limit_is_unreadable_and_the_rest_is_checked(repo):
    repo.write("guards.toml", CONFIG)
    repo.write("deep.rs", "use gpu::" + "{" * 101)
    repo.write("a.md", "gpu::Config")
    assert [row[:2] for row in repo.check().summary] == [
        ("files/unreadable", "deep.rs"),
        (MOVED, "gpu::Config"),
    ]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("resolve = false", "needs a rule"),
        ("moved = { 'a::B' = 'a::C', 'a::C' = 'a::B' }", "guards.toml:2:11: the moves from `a::B`"),
        ("moved = { 'my-crate::B' = 'a::C' }", "spells a crate's `-` as `_`"),
        ("moved = { 'a::b' = 'a::c::*' }", "leave `::*` out"),
        ("moved = { 'a::B' = 'a::C' }\nbanned = { '::a::B' = 'no' }", "already has a rule"),
        ("moved = { 'a::B' = 'a::C' }\nbanned = { 'a::C' = 'no' }", "which is banned"),
    ],
)
def test_a_bad_rule_is_a_config_error(repo, rules, message):
    repo.write("guards.toml", f"[[api-paths]]\n{rules}")
    result = repo.guards()
    assert result.status == 2
    assert message in result.stderr


def test_an_entry_that_is_left_with_no_text_has_not_passed(repo):
    repo.write("guards.toml", '[[api-paths]]\npaths = ["book"]\nbanned = { "a::b" = "no" }')
    repo.write("book/logo.png", b"\x89PNG\0a::b")
    assert repo.check("api-paths").summary == [
        ("config/no-match", "book/logo.png", ["guards.toml"])
    ]


def test_text_with_a_nul_byte_is_reported_and_a_binary_file_is_not(repo):
    repo.write("guards.toml", LAUNCH)
    appended = b"Title\n" + "cuda_core::LaunchConfig\r\n".encode("utf-16-le")
    repo.write("README.md", appended)
    repo.write("main.hbs", appended)
    repo.write("unmarked.md", "cuda_core::LaunchConfig".encode("utf-16-be"))
    repo.write("paper.pdf", b"%PDF-1.4\n\0\x01cuda_core::LaunchConfig")
    result = repo.check()
    assert {finding["code"] for finding in result.findings} == {"files/unreadable"}
    assert places(result) == [("README.md", 2, 2), ("main.hbs", 2, 2), ("unmarked.md", 1, 1)]


def test_a_group_that_is_cut_off_is_undecided(repo):
    repo.write("guards.toml", '[[api-paths]]\nbanned = { "gpu::Config" = "no" }')
    repo.write("a.rs", 'writeln!(f, "use gpu::{{")?;\nwriteln!(f, "Config }};")?;\n')
    assert repo.check("api-paths").json["guards"]["api-paths"]["undecided"] == 1
