"""Runs each `[[ffi-signatures]]` entry, and words what it finds."""

from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.ffi_signatures import FfiEntry, compare
from guards.checks.ffi_signatures.compare import ARITY, RESULT, SUSPECT, UNDECIDED, Difference
from guards.checks.ffi_signatures.pairing import Pair, Sources
from guards.checks.ffi_signatures.parsers import require_parsers
from guards.checks.ffi_signatures.rust_source import Declaration
from guards.checks.ffi_signatures.side_by_side import side_by_side
from guards.checks.ffi_signatures.signature import Signature
from guards.checks.guard import Outcome, no_match, select
from guards.config.config import Config
from guards.finding import Finding, Location
from guards.repo.files import Reader
from guards.words import count

_GUARD = "ffi-signatures"
_HELP = {
    ARITY: "give both sides the same arguments: the linker checks only the name",
    compare.TYPE: "give both sides the same type; sizes are those of 64-bit Linux",
    compare.RETURN: "give both sides the same return type; sizes are those of 64-bit Linux",
    SUSPECT: "make the two sides agree, or add an [[allow]] entry if this is meant",
}


def check(model: Model, config: Config) -> Outcome:
    require_parsers()
    reader = Reader(model.files)
    sources = Sources(reader)
    findings: list[Finding] = []
    pairs: list[Pair] = []
    declared: dict[tuple[str, int], Declaration] = {}
    for section in config.entries(FfiEntry):
        rust, idle_rust = select(section, "rust", sources.rust_paths, "Rust file")
        native, idle_native = select(section, "native", sources.native_paths, "C, C++ or CUDA file")
        declarations = sources.declarations(rust)
        paired = sources.pairs(declarations, native)
        findings += idle_rust + idle_native
        if rust and native and not paired:
            findings.append(_no_pair(section, len(declarations), len(native)))
        pairs += paired
        declared |= {(found.source.file.path, found.offset): found for found in declarations}
    findings += _mismatches(pairs, config)
    places = {(pair.rust.file.path, pair.rust.offset): pair for pair in pairs}
    decided = sum(not pair.is_undecided for pair in places.values())
    # What a macro will make of its text is undecided, but it is no declaration yet.
    written = sum(bool(declaration.code) for declaration in declared.values())
    counts = {"declarations": written, "pairs": len(places)}
    return Outcome(
        findings, counts | {"undecided": len(declared) - decided}, reader.errors.values()
    )


def _no_pair(section: FfiEntry, declarations: int, native_files: int) -> Finding:
    message = (
        f'no `extern "C"` declaration has a native twin: Rust declares '
        f"{count(declarations, 'function')}, looked for in {count(native_files, 'file')}"
    )
    return no_match(section.location(), _GUARD, message)


def _mismatches(pairs: list[Pair], config: Config) -> Iterator[Finding]:
    """One finding for each symbol and code, however many times the symbol is declared."""
    merged: dict[tuple[str, str], list[Finding]] = {}
    for pair in pairs:
        for kind in {difference.kind for difference in pair.differences} - {UNDECIDED}:
            finding = _finding(pair, [d for d in pair.differences if d.kind == kind])
            code, symbol = finding.code, pair.symbol
            excused = [at for at in finding.locations if config.is_allowed(code, symbol, at.path)]
            if excused:
                # An exception for either place excuses the pair, so the other is left out.
                yield finding._replace(locations=tuple(excused))
            else:
                merged.setdefault((code, symbol), []).append(finding)
    for alike in merged.values():
        notes = dict.fromkeys(finding.notes for finding in alike)
        places = {at[:3]: at for finding in reversed(alike) for at in finding.locations}
        yield alike[0]._replace(
            locations=tuple(places.values()),
            notes=tuple(line for lines in notes for line in lines),
        )


def _finding(pair: Pair, differences: list[Difference]) -> Finding:
    first = differences[0]
    more = f", and has {count(len(differences) - 1, 'more difference')}" * (len(differences) > 1)
    return Finding(
        f"{_GUARD}/{first.kind}",
        pair.symbol,
        f"`{pair.symbol}` {first.clause}{more}",
        _HELP[first.kind],
        (_location(pair.rust, differences), _location(pair.native, differences)),
        notes=side_by_side(pair, differences),
    )


def _location(signature: Signature, differences: list[Difference]) -> Location:
    """It has every value at fault, so that `--since` sees one more as new."""
    if differences[0].kind == ARITY:
        return signature.file.location(signature.offset, compare.arity(signature))
    parameters = signature.parameters or ()
    positions = dict.fromkeys(difference.positions[0] for difference in differences)
    values = (signature.result if at == RESULT else parameters[at] for at in positions)
    return signature.file.location(signature.offset, ", ".join(value.text for value in values))
