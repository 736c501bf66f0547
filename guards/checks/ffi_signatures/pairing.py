"""Pairs each Rust declaration with the native function that it fits best."""

from collections.abc import Iterable
from functools import partial
from posixpath import commonpath
from typing import NamedTuple

from guards.checks.ffi_signatures.compare import ARITY, SUSPECT, UNDECIDED, Difference, differences
from guards.checks.ffi_signatures.native_functions import NativeFunctions
from guards.checks.ffi_signatures.native_types import NativeTypes
from guards.checks.ffi_signatures.parsers import require_parsers
from guards.checks.ffi_signatures.rust_source import Declaration
from guards.checks.ffi_signatures.rust_types import RustTypes
from guards.checks.ffi_signatures.signature import Signature
from guards.repo.files import Reader


class Pair(NamedTuple):
    symbol: str
    rust: Signature
    native: Signature
    differences: list[Difference]

    @property
    def is_undecided(self) -> bool:
        return any(difference.kind == UNDECIDED for difference in self.differences)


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

    def functions(self, declarations: list[Declaration], paths: Iterable[str]) -> NativeFunctions:
        """The native functions that the declarations name. This much needs no tree-sitter."""
        # C lets `main` have several signatures, and calls them all alike.
        wanted = {declaration.symbol for declaration in declarations} - {"", "main"}
        sources = filter(None, map(self._native.source, paths if wanted else ()))
        return NativeFunctions(sources, wanted, self._native)

    def pairs(self, declarations: list[Declaration], paths: Iterable[str]) -> list[Pair]:
        require_parsers()
        functions = self.functions(declarations, paths)
        found = []
        for declaration in declarations:
            candidates = functions.candidates(declaration.symbol)
            read = partial(self._rust.signature, declaration)
            if candidates and (rust := self._reader.attempt(read)):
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
