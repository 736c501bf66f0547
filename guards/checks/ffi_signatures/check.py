"""Runs each `[[ffi-signatures]]` entry, and words what it finds."""

from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.ffi_signatures import FfiEntry
from guards.checks.ffi_signatures.pairing import Sources
from guards.checks.guard import Outcome, no_match, select
from guards.checks.interop import compare
from guards.checks.interop.compare import ARITY, RESULT, SUSPECT, UNDECIDED, Difference, Pair
from guards.checks.interop.parsers import require_parsers
from guards.checks.interop.rust_source import Declaration
from guards.checks.interop.side_by_side import side_by_side
from guards.checks.interop.signature import Signature
from guards.config.config import Config
from guards.finding import Finding, Location, Undecided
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
    require_parsers(_GUARD)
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
        for found in (*sources.declared_by_macros(rust, native), *declarations):
            declared[found.source.file.path, found.offset] = found
    findings += _mismatches(pairs, config)
    places = {(pair.rust.file.path, pair.rust.offset): pair for pair in pairs}
    undecided = [
        Undecided(at[0], found.source.file.position(found.offset)[0], reason)
        for at, found in declared.items()
        if (reason := _why_undecided(found, places.get(at), reader))
    ]
    # What a macro will make of its text is undecided, but it is no declaration yet.
    written = sum(bool(declaration.code) for declaration in declared.values())
    counts = {"declarations": written, "pairs": len(places), "undecided": len(undecided)}
    return Outcome(findings, counts, reader.errors.values(), undecided)


def _why_undecided(declaration: Declaration, pair: Pair | None, reader: Reader) -> str:
    symbol, obstacle = declaration.symbol, declaration.obstacle
    if obstacle:
        return f"`{symbol}` is not compared: {obstacle}" if symbol else obstacle
    if pair:
        return next((f"`{symbol}` {d.clause}" for d in pair.differences if d.kind == UNDECIDED), "")
    if symbol == "main":
        return "`main` may have any signature"
    if declaration.source.file.path in reader.errors:
        return f"`{symbol}` is in a file that cannot be read whole"
    return f"`{symbol}` has no twin with C linkage in the native files that were read"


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
            cause=alike[0].cause if len({finding.cause for finding in alike}) == 1 else "",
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
        cause=_cause(differences),
    )


def _cause(differences: list[Difference]) -> str:
    """One wrong translation of a type, such as `bool` for `int`, repeats over many functions."""
    (contrast, is_result), *others = {(d.contrast, RESULT in d.positions) for d in differences}
    if others or not contrast:
        return ""
    return f"functions {'return' if is_result else 'take'} {contrast}"


def _location(signature: Signature, differences: list[Difference]) -> Location:
    """It has every value at fault, so that `--since` sees one more as new."""
    if differences[0].kind == ARITY:
        return signature.file.location(signature.offset, compare.arity(signature))
    parameters = signature.parameters or ()
    positions = dict.fromkeys(difference.positions[0] for difference in differences)
    values = (signature.result if at == RESULT else parameters[at] for at in positions)
    return signature.file.location(signature.offset, ", ".join(value.text for value in values))
