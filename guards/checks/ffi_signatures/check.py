"""Pairs each Rust declaration with the native function that it fits best, and reports misfits."""

from collections.abc import Iterable, Iterator
from functools import partial
from posixpath import commonpath

from guards.cargo.model import Model
from guards.checks.ffi_signatures import FfiEntry
from guards.checks.ffi_signatures.declarations import (
    ExternFunction,
    extern_functions,
    functions_in_macro_calls,
    names_without_body,
)
from guards.checks.ffi_signatures.rust_types import RustTypes
from guards.checks.guard import Outcome, no_match, select
from guards.checks.proposal import Proposal, Trial
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding, Location, Undecided
from guards.native import compare
from guards.native.abi import Signature
from guards.native.compare import (
    ARITY,
    RESULT,
    SUSPECT,
    UNDECIDED,
    Difference,
    Pair,
    differences,
    side_by_side,
)
from guards.native.functions import NativeFunctions
from guards.native.types import INSTALL_COMMAND, NativeTypes, require_cpp_grammar
from guards.repo.files import Reader
from guards.rust.parser import tokens_matching
from guards.rust.sources import LocalCrates
from guards.words import count

_GUARD = "ffi-signatures"
_HELP = {
    ARITY: "give both sides the same arguments: the linker checks only the name",
    compare.TYPE: "give both sides the same type; sizes are those of 64-bit Linux",
    compare.RETURN: "give both sides the same return type; sizes are those of 64-bit Linux",
    SUSPECT: "make the two sides agree, or add an [[allow]] entry if this is meant",
}


def check(model: Model, config: Config) -> Outcome:
    require_cpp_grammar(_GUARD)
    sources = FfiSources(model)
    reader = sources.reader
    findings: list[Finding] = []
    pairs: list[Pair] = []
    declared: dict[tuple[str, int], ExternFunction] = {}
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
    written = sum(declaration.node is not None for declaration in declared.values())
    counts = {"declarations": written, "pairs": len(places), "undecided": len(undecided)}
    return Outcome(findings, counts, reader.errors.values(), undecided)


def _why_undecided(declaration: ExternFunction, pair: Pair | None, reader: Reader) -> str:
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
    """Yields one finding for each symbol and code, however often the symbol is declared."""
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
    """The location names every value at fault, so that `--since` sees one more as new."""
    if differences[0].kind == ARITY:
        return signature.file.location(signature.offset, compare.arity(signature))
    parameters = signature.parameters or ()
    positions = dict.fromkeys(difference.positions[0] for difference in differences)
    values = (signature.result if at == RESULT else parameters[at] for at in positions)
    return signature.file.location(signature.offset, ", ".join(value.text for value in values))


class FfiSources:
    """The Rust and native files of a repository, each read once however many entries name it."""

    def __init__(self, model: Model) -> None:
        self.reader = reader = Reader(model.files)
        self._rust = RustTypes(reader, LocalCrates(model))
        self._native = NativeTypes(reader)
        self.rust_paths = self._rust.paths
        self.native_paths = self._native.paths

    def declarations(self, paths: Iterable[str]) -> list[ExternFunction]:
        files = (file for file in map(self.reader.text, paths) if file and "extern" in file.text)
        reads = (partial(extern_functions, self._rust.source(file)) for file in files)
        return [found for read in reads for found in self.reader.attempt(read) or ()]

    def declared_by_macros(self, rust: list[str], native: list[str]) -> list[ExternFunction]:
        """Finds the functions in macro calls that have a native twin, or an `extern` nearby."""
        files = filter(None, map(self.reader.text, rust))
        names = {file: some for file in files if (some := names_without_body(file.text))}
        twins = self._functions({name for each in names.values() for name in each}, native).symbols
        found: list[ExternFunction] = []
        for file in names:
            if "extern" in file.text or not twins.isdisjoint(names[file]):
                source = self._rust.source(file)
                has_extern = any(tokens_matching(source, r"extern\b"))
                functions = functions_in_macro_calls(source)
                found += (each for each in functions if has_extern or each.symbol in twins)
        return found

    def functions(self, declarations: list[ExternFunction], paths: list[str]) -> NativeFunctions:
        """Finds the native functions that the declarations name. It needs no C++ grammar."""
        functions = self._functions({d.symbol for d in declarations if not d.obstacle}, paths)
        functions.expand_macros()
        return functions

    def _functions(self, symbols: set[str], paths: list[str]) -> NativeFunctions:
        # C lets `main` have several signatures, and calls them all alike.
        wanted = symbols - {"main"}
        sources = filter(None, map(self._native.source, paths if wanted else ()))
        return NativeFunctions(list(sources), wanted, self._native)

    def pairs(self, declarations: list[ExternFunction], paths: list[str]) -> list[Pair]:
        functions = self.functions(declarations, paths)
        found = []
        for declaration in declarations:
            candidates = functions.candidates(declaration.symbol)
            read = partial(self._rust.signature, declaration)
            if candidates and not declaration.obstacle and (rust := self.reader.attempt(read)):
                pairs = (
                    Pair(declaration.symbol, rust, c, differences(rust, c)) for c in candidates
                )
                found.append(min(pairs, key=_misfit))
        return found


def _misfit(pair: Pair) -> tuple[bool, int, int, int, int]:
    """Of equally bad candidates, the one that lies nearest is the likeliest to be linked."""
    kinds = [difference.kind for difference in pair.differences]
    suspects, undecided = kinds.count(SUSPECT), kinds.count(UNDECIDED)
    errors = len(kinds) - suspects - undecided
    nearness = len(commonpath([pair.rust.file.path, pair.native.file.path]))
    return ARITY in kinds, errors, suspects, -nearness, undecided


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
