"""Pairs each Rust declaration with the native function that it fits best."""

from collections.abc import Iterable
from functools import partial
from posixpath import commonpath

from guards.checks.ffi_signatures.native_functions import NativeFunctions
from guards.checks.interop.compare import ARITY, SUSPECT, UNDECIDED, Pair, differences
from guards.checks.interop.native_types import NativeTypes
from guards.checks.interop.rust_source import Declaration
from guards.checks.interop.rust_types import RustTypes
from guards.repo.files import Reader


class Sources:
    """The Rust and native files of a repository, each read once however many entries name it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._rust = RustTypes(reader)
        self._native = NativeTypes(reader)
        self.rust_paths = self._rust.paths
        self.native_paths = self._native.paths

    def declarations(self, paths: Iterable[str]) -> list[Declaration]:
        sources = filter(None, map(self._rust.source, paths))
        return [found for s in sources for found in self._reader.attempt(s.declarations) or ()]

    def declared_by_macros(self, rust: Iterable[str], native: Iterable[str]) -> list[Declaration]:
        """The functions in macro calls that have a native twin, or a macro with a block nearby."""
        found: list[Declaration] = []
        for source in filter(None, map(self._rust.source, rust)):
            found += self._reader.attempt(partial(list, source.functions_in_macro_calls())) or ()
        twins = self._functions({each.symbol for each in found}, native).symbols
        return [each for each in found if each.symbol in twins or "extern" in each.source.code]

    def functions(self, declarations: list[Declaration], paths: Iterable[str]) -> NativeFunctions:
        """The native functions that the declarations name. This much needs no tree-sitter."""
        return self._functions({d.symbol for d in declarations if not d.obstacle}, paths)

    def _functions(self, symbols: set[str], paths: Iterable[str]) -> NativeFunctions:
        # C lets `main` have several signatures, and calls them all alike.
        wanted = symbols - {"main"}
        sources = filter(None, map(self._native.source, paths if wanted else ()))
        return NativeFunctions(sources, wanted, self._native)

    def pairs(self, declarations: list[Declaration], paths: Iterable[str]) -> list[Pair]:
        functions = self.functions(declarations, paths)
        found = []
        for declaration in declarations:
            candidates = functions.candidates(declaration.symbol)
            read = partial(self._rust.signature, declaration)
            if candidates and not declaration.obstacle and (rust := self._reader.attempt(read)):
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
