"""The guard as users run it."""

import sys

import pytest

from tests.checks.kernel_launches.launches import KERNELS, LAUNCH, host, loading


@pytest.fixture
def gpu(repo):
    repo.write("guards.toml", "[[kernel-launches]]\n")
    repo.write("src/lib.rs", host(loading("fill") + "\n" + LAUNCH))
    repo.write("cuda/k.cu", KERNELS)
    return repo


def test_the_report_shows_both_sides(gpu):
    result = gpu.guards("kernel-launches")
    assert result.status == 1
    assert result.stdout.splitlines() == [
        "error[kernel-launches/arity]: `fill` is launched with 2 arguments, but takes 3",
        "  3 arguments  cuda/k.cu:3:28",
        "  2 arguments  src/lib.rs:3:55",
        "  Rust  fill(data,                     n)",
        "  CUDA  fill(float *data, float value, size_t n)",
        "  help: pass one argument for each parameter: the driver does not count them",
        "",
        "kernel-launches  1 error  3 kernels, 1 site, 0 undecided",
    ]


def test_an_exception_for_either_place_excuses_the_launch(gpu):
    allow = '[[allow]]\ncode = "kernel-launches"\npaths = ["cuda"]\nreason = "meant"\n'
    gpu.write("guards.toml", "[[kernel-launches]]\n" + allow)
    assert gpu.check().summary == []


def test_entries_keep_namesakes_apart(gpu):
    gpu.write("mock/k.cu", 'extern "C" __global__ void fill(float *data, int n) {}')
    assert gpu.check().summary == []
    gpu.write("guards.toml", '[[kernel-launches]]\nrust = ["src"]\nkernels = ["cuda"]\n')
    assert gpu.check().summary == [("kernel-launches/arity", "fill", ["cuda/k.cu", "src/lib.rs"])]


def test_seeing_nothing_is_no_pass(gpu):
    gpu.write("src/lib.rs", "fn main() {}")
    assert gpu.check().summary == [("config/no-match", "kernel-launches", ["guards.toml"])]


def test_without_the_extra_the_guard_says_how_to_install_it(gpu):
    program = "import sys; sys.modules['tree_sitter_cpp'] = None; import guards.__main__"
    result = gpu.run(sys.executable, "-c", program)
    assert result.status == 2
    assert "`kernel-launches` needs tree-sitter" in result.stderr


@pytest.mark.parametrize(("comment", "is_proposed"), [("", True), ("// ", False)])
def test_init_proposes_the_guard_where_it_sees_launches(repo, comment, is_proposed):
    repo.write("src/lib.rs", host(loading("fill") + "\n" + comment + LAUNCH))
    repo.write("cuda/k.cu", KERNELS)
    repo.guards("init")
    assert ("\n[[kernel-launches]]\n" in repo.read("guards.toml")) == is_proposed
