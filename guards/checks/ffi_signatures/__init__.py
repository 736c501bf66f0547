"""`ffi-signatures`: Rust's `extern "C"` declarations match their C, C++ and CUDA definitions."""

from guards.checks.guard import Guard
from guards.config.section import Key, Section, Table
from guards.config.shape import ListOf, PatternList
from guards.finding import Code


class FfiEntry(Section):
    table = "ffi-signatures"

    rust = Key(PatternList(), "the .rs files whose declarations are checked", ["**"])
    native = Key(PatternList(), "the C, C++ and CUDA files that define them", ["**"])


GUARD = Guard(
    "ffi-signatures",
    'Rust `extern "C"` declarations match their C, C++ and CUDA definitions, on 64-bit Linux.',
    ListOf(Table(FfiEntry)),
    (
        Code(
            "ffi-signatures/arity",
            "A Rust declaration and its native function take different numbers of arguments.",
            "The CUDA launcher gained a `cudaStream_t stream`, and the Rust declaration did not.",
            "Give both sides the same arguments, and update the callers.",
        ),
        Code(
            "ffi-signatures/type",
            "An argument differs in width, or in whether it is an integer, a float or a pointer.",
            "Rust passes `len: u32`, and C reads `size_t len`.",
            "Use the matching type: `usize` for `size_t`, `c_int` for `int`, and so on.",
        ),
        Code(
            "ffi-signatures/return",
            "Only one side returns a value, or the values differ as for `ffi-signatures/type`.",
            "Rust expects `-> i32` from a function that returns `void`.",
            "Give both sides the same return type.",
        ),
        Code(
            "ffi-signatures/suspect",
            "The call is well formed, but a sign, a pointee, a pointer's depth or the order of "
            "the parameters' names differs.",
            "Rust declares `(width, height)`, and C defines `(height, width)`.",
            "Make the two sides agree, or add an [[allow]] entry if the difference is meant.",
            "warning",
        ),
    ),
)
