"""The guard as users run it."""

import sys

import pytest

RUST = """
unsafe extern "C" {
    fn scale(data: *mut f32, len: u32) -> i32;
}
"""
CUDA = """
__global__ void kernel(float *data) {}

extern "C" int scale(float *data, size_t len) {
    kernel<<<1, len>>>(data);
    return 0;
}
"""


@pytest.fixture
def mixed(repo):
    repo.write("guards.toml", "[[ffi-signatures]]\n")
    repo.write("src/lib.rs", RUST)
    repo.write("cuda/scale.cu", CUDA)
    return repo


def test_the_report_shows_both_places_and_both_signatures(mixed):
    result = mixed.guards("ffi-signatures")
    assert result.status == 1
    assert result.stdout.splitlines() == [
        "error[ffi-signatures/type]: `scale` takes `len` as a 32-bit integer in Rust, "
        "but a 64-bit integer in CUDA",
        "  size_t len  cuda/scale.cu:3:16",
        "  len: u32    src/lib.rs:2:8",
        "  Rust  scale(data: *mut f32, len: u32) -> i32",
        "  CUDA  scale(float *data,    size_t len) -> int",
        "  help: give both sides the same type; sizes are those of 64-bit Linux",
        "",
        "ffi-signatures  1 error  1 declaration, 1 pair, 0 undecided",
    ]


def test_a_missing_argument_leaves_a_gap(mixed):
    mixed.edit("cuda/scale.cu", "size_t len)", "int by, uint32_t len)")
    assert mixed.guards().stdout.splitlines()[3:5] == [
        "  Rust  scale(data: *mut f32,         len: u32) -> i32",
        "  CUDA  scale(float *data,    int by, uint32_t len) -> int",
    ]


def test_a_wide_signature_shows_the_arguments_at_fault(mixed):
    mixed.edit("src/lib.rs", "len:", "".join(f"flag{n}: i32, " for n in range(9)) + "len:")
    mixed.edit("cuda/scale.cu", "size_t", "".join(f"int flag{n}, " for n in range(9)) + "size_t")
    assert "  Rust  scale(<10 more>, len: u32) -> i32\n" in mixed.guards().stdout


def test_a_suspect_does_not_fail_the_run(mixed):
    mixed.edit("src/lib.rs", "u32", "isize")
    result = mixed.check()
    assert (result.status, [f["severity"] for f in result.findings]) == (0, ["warning"])


def test_one_finding_for_each_function_and_code(mixed):
    mixed.write("tests/it.rs", 'extern "C" { fn scale(data: f32, len: u8); }')
    mixed.write("guards.toml", '[[ffi-signatures]]\n[[ffi-signatures]]\nrust = ["src"]\n')
    result = mixed.check()
    assert result.summary == [
        ("ffi-signatures/type", "scale", ["cuda/scale.cu", "src/lib.rs", "tests/it.rs"]),
        ("ffi-signatures/return", "scale", ["cuda/scale.cu", "tests/it.rs"]),
    ]
    counts = result.json["guards"]["ffi-signatures"]
    assert counts == {"declarations": 2, "pairs": 2, "undecided": 0}


@pytest.mark.parametrize("scope", ['paths = ["src"]', 'paths = ["cuda"]', 'subject = "scale"'])
def test_an_exception_for_either_place_excuses_the_pair(mixed, scope):
    allow = f'[[allow]]\ncode = "ffi-signatures"\n{scope}\nreason = "meant"\n'
    mixed.write("guards.toml", "[[ffi-signatures]]\n" + allow)
    assert mixed.check().summary == []


def test_entries_keep_namesakes_apart(mixed):
    mixed.write("mock/scale.c", "int scale(float *data, unsigned len) { return 0; }")
    assert mixed.check().summary == []
    mixed.write("guards.toml", '[[ffi-signatures]]\nnative = ["cuda"]\n')
    assert [code for code, *_ in mixed.check().summary] == ["ffi-signatures/type"]


def test_seeing_nothing_is_no_pass(mixed):
    mixed.edit("src/lib.rs", "scale", "shrink")
    assert mixed.check().summary == [("config/no-match", "ffi-signatures", ["guards.toml"])]
    mixed.write("guards.toml", '[[ffi-signatures]]\nnative = ["kernels"]\n')
    assert mixed.check().summary == [("config/no-match", "kernels", ["guards.toml"])]


def test_without_the_extra_the_guard_says_how_to_install_it(mixed):
    program = "import sys; sys.modules['tree_sitter_cpp'] = None; import guards.__main__"
    result = mixed.run(sys.executable, "-c", program)
    assert result.status == 2
    assert "pip install 'cargo-guards[ffi]'" in result.stderr


def test_other_guards_do_not_import_tree_sitter(mixed):
    imports = mixed.guards("lock-parity", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "guards.checks.registry" in imports
    assert "tree_sitter" not in imports


def test_the_guard_parses_no_manifest_or_lock(mixed):
    mixed.write("Cargo.toml", "[broken")
    mixed.write("Cargo.lock", "[broken")
    assert [code for code, *_ in mixed.check("ffi-signatures").summary] == ["ffi-signatures/type"]


def test_one_more_wrong_argument_in_a_wrong_function_is_new(repo):
    repo.write("guards.toml", "[[ffi-signatures]]")
    repo.write("f.c", "void f(int a, int b) {}")
    repo.write("f.rs", 'extern "C" { fn f(a: i64, b: i32); }')
    repo.commit()
    assert repo.guards("--since", "HEAD").status == 0
    repo.edit("f.rs", "b: i32", "b: f32")
    (finding,) = repo.check("--since", "HEAD").findings
    assert [at["found"] for at in finding["locations"]] == ["int a, int b", "a: i64, b: f32"]
