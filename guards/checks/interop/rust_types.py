"""What the types in a Rust declaration mean."""

import re
from functools import cached_property
from typing import NamedTuple

from guards.checks.interop import abi
from guards.checks.interop.abi import UNKNOWN, Type
from guards.checks.interop.rust_names import FILE, Definition, Scope
from guards.checks.interop.rust_source import Declaration, RustSource
from guards.checks.interop.rust_spelling import spell
from guards.checks.interop.signature import (
    Signature,
    Value,
    closing_parenthesis,
    one_line,
    split_parameters,
)
from guards.repo import paths
from guards.repo.files import Reader

_KNOWN = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | abi.POSIX_TYPES | abi.CUDA_TYPES
_PARAMETER = re.compile(r"(?:#\[[^\]]*+\] ?)*+(?:mut )?(?:r#)?(\w++) ?:(?!:) ?(.+)")
_MACRO_SYNTAX = re.compile(r"\$|#(?<!r#)(?!\[(?!cfg\b))")
_PACKAGE_NAME = re.compile(r"""name[ \t]*+=[ \t]*+["']([\w-]++)""")


class _Found(NamedTuple):
    source: RustSource
    definition: Definition

    @property
    def module(self) -> str:
        return self.definition.scope.name or paths.base_name(_module_path(self.source.file.path))

    def is_open_to(self, user: RustSource) -> bool:
        """A private type is seen only by the modules below its own."""
        if self.definition.is_public or self.definition.scope != FILE:
            return self.definition.is_public
        folder = re.sub(r"(?:^|/)(?:lib|main)$", "", _module_path(self.source.file.path))
        return not folder or user.file.path.startswith(folder + "/")


def _module_path(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


class RustTypes:
    """Looks a name up in its scope, then in its crate, then in the whole repository."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.paths = [path for path in reader.files.checked if path.endswith(".rs")]
        self._sources: dict[str, RustSource | None] = {}
        self._meanings: dict[tuple[RustSource, Scope, str], Type] = {}
        self._mentions: dict[str, dict[str, list[RustSource]]] = {}

    def source(self, path: str) -> RustSource | None:
        if path not in self._sources:
            file = self._reader.text(path)
            self._sources[path] = RustSource(file) if file else None
        return self._sources[path]

    def signature(self, declaration: Declaration) -> Signature:
        source, _, offset, code, _ = declaration
        opening = code.find("(")
        closing = closing_parenthesis(code, opening) if opening >= 0 else None
        if closing is None:
            raise source.file.unreadable(offset, "this function's parameters are never closed")
        if _MACRO_SYNTAX.search(code):
            return Signature(source.file, offset, "Rust", None, Value(UNKNOWN, ""))
        texts = split_parameters(code[opening + 1 : closing], source.file, offset)
        is_variadic = bool(texts) and texts[-1].endswith("...")
        parameters = []
        scope = source.names.scope_at(offset)
        for text in texts[: len(texts) - is_variadic]:
            match = _PARAMETER.fullmatch(text)
            if match is None:
                raise source.file.unreadable(offset, f"`{text[:60]}` is not `name: Type`")
            name, written = match.groups()
            parameters.append(Value(self._type(written, source, scope), f"{name}: {written}", name))
        rest = one_line(code[closing + 1 :].partition("where ")[0])
        if (rest and not rest.startswith("->")) or " fn " in rest.replace(" fn (", ""):
            raise source.file.unreadable(offset, "this declaration does not end with `;`")
        written = rest[2:].strip() or "()"
        result = Value(self._type(written, source, scope), written)
        return Signature(source.file, offset, "Rust", tuple(parameters), result, is_variadic)

    def _type(self, text: str, source: RustSource, scope: Scope, hops: int = 0) -> Type:
        base, steps = spell(text)
        if isinstance(base, str):
            key = source, scope, base
            if key not in self._meanings:
                self._meanings[key] = UNKNOWN
                if hops < abi.MOST_ALIASES:
                    self._meanings[key] = self._named(base, source, scope, hops + 1)
            base = self._meanings[key]
        meaning = base.after(steps.rstrip("?"))
        is_pointer = meaning.depth or meaning == abi.WIDE_POINTER
        return UNKNOWN if steps.endswith("?") and not is_pointer else meaning

    def _named(self, path: str, source: RustSource, scope: Scope, hops: int) -> Type:
        first, *rest = path.removeprefix("::").split("::")
        if not rest and first in abi.RUST_PRIMITIVES:
            return abi.RUST_PRIMITIVES[first]
        names = source.names
        visible = names.visible_from(scope)
        if first == "self" or (first == "super" and visible[-1] != FILE):
            module = visible[-1] if first == "self" else names.outer(visible[-1])
            return self._type("::".join(rest), source, module, hops)
        for each in visible:
            own = [d for d in names.definitions.get(first, ()) if d.scope == each and not rest]
            meanings = [self._meaning(source, definition, hops) for definition in own]
            for imported in names.imports.get((each, first), ()):
                whole = [*imported, *rest]
                if whole[0] in ("self", "super"):
                    meanings.append(self._type("::".join(whole), source, each, hops))
                else:
                    meanings.append(self._imported(whole[0], whole[-2:-1], whole[-1], source, hops))
            if meanings:
                return abi.agreed(meanings)
        if rest:
            return self._imported(first, [first, *rest][-2:-1], rest[-1], source, hops)
        globs = [glob for each in visible for glob in names.imports.get((each, "*"), ())]
        modules = [module for glob in globs for module in glob[-2:-1]]
        if "super" in modules and visible[-1] != FILE:
            parent = names.outer(visible[-1])
            # Two globs that bring different types of one name do not compile.
            is_there = any(d.scope == parent for d in names.definitions.get(first, ()))
            if is_there or (parent, first) in names.imports or modules == ["super"]:
                return self._type(first, source, parent, hops)
        return self._imported("crate", modules, first, source, hops)

    def _imported(
        self, root: str, modules: list[str], name: str, source: RustSource, hops: int
    ) -> Type:
        """`root` starts the path, and the name is taken from one of the `modules`."""
        if root in ("core", "std", "libc") or name in abi.RUST_PRIMITIVES:
            return _KNOWN.get(name, UNKNOWN)
        found = self._defined(name, "type", "enum")
        is_own = bool(found) and (root in self._modules or f"mod {root}" in source.code)
        meaning = UNKNOWN
        if is_own or (found and root in self._crate_names):
            meaning = self._chosen(found, modules, source, is_own, hops)
        if meaning != UNKNOWN:
            # Only now is it worth a search for structs of the same name.
            found += self._defined(name, "struct", "union")
            meaning = self._chosen(found, modules, source, is_own, hops)
        return _KNOWN.get(name, UNKNOWN) if meaning == UNKNOWN else meaning

    def _chosen(
        self, found: list[_Found], modules: list[str], user: RustSource, is_own: bool, hops: int
    ) -> Type:
        """What the definitions that `user` may have imported agree on."""
        crate = self._crate_of(user)
        near = [each for each in found if is_own and self._crate_of(each.source) == crate]
        named = [each for each in near or found if each.module in modules]
        reached = [each for each in near if each.is_open_to(user)] or [
            each for each in found if each.is_open_to(user)
        ]
        return abi.agreed(self._meaning(*each, hops) for each in named or reached)

    def _defined(self, name: str, *keywords: str) -> list[_Found]:
        """The definitions that stand in a module, where a `use` can reach them."""
        return [
            _Found(source, definition)
            for keyword in keywords
            for source in self._holders(keyword, name)
            for definition in self._definitions(source).get(name, ())
            if definition.keyword == keyword and definition.scope.kind == "module"
        ]

    def _meaning(self, source: RustSource, definition: Definition, hops: int) -> Type:
        keyword, text, scope, _ = definition
        if keyword == "type":
            return self._type(one_line(text), source, scope, hops)
        if keyword == "enum" and (text == "C" or text in abi.RUST_PRIMITIVES):
            return abi.RUST_PRIMITIVES.get(text, abi.ENUM)
        # It may be a wrapper round a pointer or an integer.
        return UNKNOWN

    def _definitions(self, source: RustSource) -> dict[str, list[Definition]]:
        if source.file.path in self._reader.errors:
            return {}
        return self._reader.attempt(lambda: source.names.definitions) or {}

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
        stems = map(_module_path, self.paths)
        return {"", "crate", "self", "super", *map(paths.base_name, stems)}
