"""`ffi-signatures`: Rust's `extern "C"` declarations match their C, C++ and CUDA definitions."""

from guards.cargo.model import Model
from guards.checks.guard import Guard, Outcome
from guards.config.config import Config
from guards.config.shape import Key, ListOf, PatternList, Table
from guards.finding import Code


def check(model: Model, config: Config) -> Outcome:
    # Loaded here, so that a run without this guard does not pay for it.
    from guards.checks.ffi_signatures.check import check_entries

    return check_entries(model.files, config)


_ENTRY = Table(
    {
        "rust": Key(PatternList(), "the .rs files whose declarations are checked", ["**"]),
        "native": Key(PatternList(), "the C, C++ and CUDA files that define them", ["**"]),
    }
)

GUARD = Guard(
    "ffi-signatures",
    Key(
        ListOf(_ENTRY),
        'Rust `extern "C"` declarations match their C, C++ and CUDA definitions, on 64-bit Linux.',
    ),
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
    check,
)
