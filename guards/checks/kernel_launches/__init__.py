"""`kernel-launches`: each launch of a CUDA kernel from Rust names a kernel and fits it."""

from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table
from guards.config.shape import ListOf, PatternList
from guards.finding import Code


class LaunchEntry(Section):
    table = "kernel-launches"

    rust = Key(PatternList(), "the .rs files whose launches are checked", ["**"])
    kernels = Key(PatternList(), "the CUDA, PTX and Rust files that hold the kernels", ["**"])


GUARD = Guard(
    "kernel-launches",
    "Each launch of a CUDA kernel from Rust names a kernel, and gives it the arguments it takes.",
    ListOf(Table(LaunchEntry)),
    (
        Code(
            "kernel-launches/unknown-kernel",
            "Rust loads a kernel by a name that no kernel has.",
            'Rust loads "scale_f16", and the CUDA source defines only `scale_f32`.',
            'Correct the name, or define the kernel as `extern "C" __global__`.',
        ),
        Code(
            "kernel-launches/arity",
            "A launch passes more or fewer arguments than its kernel takes.",
            "The kernel gained an `int stride`, and the launch has no `.arg(&stride)`.",
            "Pass one argument for each parameter of the kernel, in its order.",
        ),
        Code(
            "kernel-launches/type",
            "An argument differs from its parameter in width, or in being an integer or a float.",
            "Rust passes `len as u32`, and the kernel reads `size_t len`.",
            "Pass the matching type: `usize` for `size_t`, `i32` for `int`, and so on.",
        ),
    ),
)
