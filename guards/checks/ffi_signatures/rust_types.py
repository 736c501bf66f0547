"""What the types in a Rust declaration mean."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from guards.checks.ffi_signatures import abi
from guards.checks.ffi_signatures.abi import UNKNOWN, Spelling, Type
from guards.checks.ffi_signatures.parsers import parse_item, text_of
from guards.checks.ffi_signatures.rust_source import Declaration, Import, RustSource
from guards.checks.ffi_signatures.signature import (
    Signature,
    Value,
    closing_parenthesis,
    one_line,
    split_parameters,
)
from guards.repo import paths
from guards.repo.files import Reader

_KNOWN = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | abi.POSIX_TYPES | abi.CUDA_TYPES
# What each wrapper adds to its argument. `Option` is passed as a pointer only if it holds one.
_WRAPPERS = {"NonNull": "*", "Box": "*", "Option": ""} | dict.fromkeys(
    ("MaybeUninit", "ManuallyDrop", "Pin", "Cell", "UnsafeCell", "NonZero"), ""
)
_UNSIZED = ("str", "CStr", "OsStr", "Path")
_PARAMETER = re.compile(r"(?:#\[[^\]]*+\] ?)*+(?:mut )?(?:r#)?(\w++) ?:(?!:) ?(.+)")
_MACRO_SYNTAX = re.compile(r"\$|#(?<!r#)(?!\[(?!cfg\b))")
_PACKAGE_NAME = re.compile(r"""name[ \t]*+=[ \t]*+["']([\w-]++)""")


@cache
def spell(text: str) -> Spelling:
    item = parse_item("rust", f"type T = {text};")
    node = item.child_by_field_name("type") if item else None
    steps = ""
    base: Type | str = UNKNOWN
    is_optional = False
    while node:
        kind, inner = node.type, node.child_by_field_name("type")
        if kind in ("pointer_type", "reference_type"):
            steps, node = "*" + steps, inner
        elif kind == "array_type" and node.child_by_field_name("length"):
            steps, node = "[" + steps, node.child_by_field_name("element")
        elif kind == "generic_type":
            name = text_of(inner).rpartition(":")[2]
            if name not in _WRAPPERS:
                base = text_of(inner)
                break
            is_optional = is_optional or (name == "Option" and not steps)
            steps, node = _WRAPPERS[name] + steps, node.named_children[-1].named_children[0]
        elif kind in ("array_type", "dynamic_type", "bounded_type") or text_of(node) in _UNSIZED:
            # A pointer to it is two words wide.
            return Spelling(UNKNOWN, steps[1:])
        else:
            is_name = kind in ("primitive_type", "type_identifier", "scoped_type_identifier")
            plain = {"unit_type": abi.VOID, "never_type": abi.NEVER, "function_type": abi.HANDLE}
            base = text_of(node).replace(" ", "") if is_name else plain.get(kind, UNKNOWN)
            break
    return Spelling(base, steps + "?" * is_optional)


class RustTypes:
    """Looks a name up in its file, then in its crate, then in the whole repository."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.paths = [path for path in reader.files.checked if path.endswith(".rs")]
        self._sources: dict[str, RustSource | None] = {}
        self._meanings: dict[tuple[RustSource, str], Type] = {}
        self._mentions: dict[str, dict[str, list[RustSource]]] = {}

    def source(self, path: str) -> RustSource | None:
        if path not in self._sources:
            file = self._reader.text(path)
            self._sources[path] = RustSource(file) if file else None
        return self._sources[path]

    def signature(self, declaration: Declaration) -> Signature:
        source, _, offset, code = declaration
        opening = code.find("(")
        closing = closing_parenthesis(code, opening) if opening >= 0 else None
        if closing is None:
            raise source.file.unreadable(offset, "this function's parameters are never closed")
        if _MACRO_SYNTAX.search(code):
            return Signature(source.file, offset, "Rust", None, Value(UNKNOWN, ""))
        texts = split_parameters(code[opening + 1 : closing], source.file, offset)
        is_variadic = bool(texts) and texts[-1].endswith("...")
        parameters = []
        for text in texts[: len(texts) - is_variadic]:
            match = _PARAMETER.fullmatch(text)
            if match is None:
                raise source.file.unreadable(offset, f"`{text[:60]}` is not `name: Type`")
            name, written = match.groups()
            parameters.append(Value(self._type(written, source), f"{name}: {written}", name))
        rest = one_line(code[closing + 1 :].partition("where ")[0])
        if (rest and not rest.startswith("->")) or " fn " in rest.replace(" fn (", ""):
            raise source.file.unreadable(offset, "this declaration does not end with `;`")
        written = rest[2:].strip() or "()"
        result = Value(self._type(written, source), written)
        return Signature(source.file, offset, "Rust", tuple(parameters), result, is_variadic)

    def _type(self, text: str, source: RustSource, hops: int = 0) -> Type:
        base, steps = spell(text)
        if isinstance(base, str):
            key = source, base
            if key not in self._meanings:
                self._meanings[key] = UNKNOWN
                if hops < abi.MOST_ALIASES:
                    self._meanings[key] = self._named(base, source, hops + 1)
            base = self._meanings[key]
        meaning = base.after(steps.rstrip("?"))
        return UNKNOWN if steps.endswith("?") and not meaning.depth else meaning

    def _named(self, path: str, source: RustSource, hops: int) -> Type:
        first, *rest = path.removeprefix("::").split("::")
        if not rest and first in abi.RUST_PRIMITIVES:
            return abi.RUST_PRIMITIVES[first]
        imports = source.imports.get(first, ())
        if rest:
            roots = [imported.root for imported in imports] or [first]
            return abi.agreed(self._imported(Import(r, rest[-1]), source, hops) for r in roots)
        own = list(self._defined(first, [source], hops))
        if own or imports:
            return abi.agreed([*own, *(self._imported(i, source, hops) for i in imports)])
        return self._imported(Import("crate", first), source, hops)

    def _imported(self, imported: Import, source: RustSource, hops: int) -> Type:
        root, name = imported
        if root in ("core", "std", "libc") or name in abi.RUST_PRIMITIVES:
            return _KNOWN.get(name, UNKNOWN)
        holders = self._holders("type", name) + self._holders("enum", name)
        if holders and (root in self._modules or f"mod {root}" in source.code):
            crate = self._crate_of(source)
            near = [holder for holder in holders if self._crate_of(holder) == crate]
            is_near = any(name in self._definitions(holder) for holder in near)
            holders = near if is_near else holders
        elif holders and root in self._crate_names:
            is_near = False
        else:
            return _KNOWN.get(name, UNKNOWN)
        meaning = abi.agreed(self._defined(name, holders, hops))
        if meaning != UNKNOWN:
            # Only now is it worth a search for structs of the same name.
            rivals = self._holders("struct", name) + self._holders("union", name)
            rivals = [rival for rival in rivals if not is_near or self._crate_of(rival) == crate]
            meaning = abi.agreed([meaning, *self._defined(name, rivals, hops)])
        return _KNOWN.get(name, UNKNOWN) if meaning == UNKNOWN else meaning

    def _defined(self, name: str, sources: list[RustSource], hops: int) -> Iterator[Type]:
        for source in sources:
            for keyword, text in self._definitions(source).get(name, ()):
                if keyword == "type":
                    yield self._type(one_line(text), source, hops)
                elif keyword == "enum" and (text == "C" or text in abi.RUST_PRIMITIVES):
                    yield abi.RUST_PRIMITIVES.get(text, abi.ENUM)
                else:
                    # It may be a wrapper round a pointer or an integer.
                    yield UNKNOWN

    def _definitions(self, source: RustSource) -> dict[str, list[tuple[str, str]]]:
        if source.file.path in self._reader.errors:
            return {}
        return self._reader.attempt(lambda: source.definitions) or {}

    def _holders(self, keyword: str, name: str) -> list[RustSource]:
        """The files that may define the name. The mention may yet be in a comment."""
        if keyword not in self._mentions:
            mentions = self._mentions[keyword] = {}
            pattern = re.compile(keyword + r"\s++(\w++)")
            for source in filter(None, map(self.source, self.paths)):
                for mentioned in set(pattern.findall(source.file.text)):
                    mentions.setdefault(mentioned, []).append(source)
        return self._mentions[keyword].get(name, [])

    def _crate_of(self, source: RustSource) -> str:
        return next((f for f in paths.ancestors(source.file.path) if f in self._crate_folders), "")

    @cached_property
    def _crate_folders(self) -> set[str]:
        return {paths.parent(path) for path in self._reader.files.named("Cargo.toml")}

    @cached_property
    def _crate_names(self) -> set[str]:
        manifests = filter(None, map(self._reader.text, self._reader.files.named("Cargo.toml")))
        names = (name for file in manifests for name in _PACKAGE_NAME.findall(file.text))
        return {name.replace("-", "_") for name in names}

    @cached_property
    def _modules(self) -> set[str]:
        """What a path may start with and stay within its crate."""
        stems = (path.removesuffix(".rs").removesuffix("/mod") for path in self.paths)
        return {"", "crate", "self", "super", *map(paths.base_name, stems)}
