"""Proposes `[[ffi-signatures]]` if Rust declares a function that the repository's C defines."""

from collections.abc import Iterator

from guards.checks.ffi_signatures.check import FfiSources
from guards.checks.proposal import Proposal, Trial
from guards.errors import CannotRun
from guards.native.types import INSTALL_COMMAND, require_cpp_grammar
from guards.words import count


def propose(trial: Trial) -> Iterator[Proposal]:
    sources = FfiSources(trial.model)
    declarations = sources.declarations(sources.rust_paths if sources.native_paths else ())
    symbols = sources.functions(declarations, sources.native_paths).symbols
    if not symbols:
        return
    comment = (
        f"Rust declares {count(len(symbols), 'function')} of this repository's C, C++ or CUDA."
    )
    try:
        require_cpp_grammar("ffi-signatures")
    except CannotRun:
        comment += f" To compare them, run `{INSTALL_COMMAND}` where guards is installed, and add:"
        yield Proposal("ffi-signatures", comment, [{}], is_active=False)
    else:
        comment += " The signatures must match. CI must install guards with the extra `ffi` too."
        yield Proposal("ffi-signatures", comment, [{}])
