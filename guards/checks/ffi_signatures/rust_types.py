"""Works out what the types in a Rust declaration mean to a caller in C.

Bindings are often generated, included or re-exported in ways that only a build could follow. So a
name is looked up in its own scopes first, and then among all the definitions that an import of it
may reach. It has a meaning only if those definitions agree.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.ffi_signatures.declarations import ExternFunction, words_before
from guards.native import abi
from guards.native.abi import UNKNOWN, Parameter, Signature, Type
from guards.native.source import one_line
from guards.repo import paths
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust import RustPath
from guards.rust.parser import (
    COMMENTS,
    ParsedFile,
    attributes_of,
    field_text,
    has_braces,
    imports_of,
    item_of_keyword,
    name_of,
    node_at,
    parts,
    path_of,
    text_of,
    token_at,
    use_declarations,
)
from guards.rust.sources import LocalCrates

_KNOWN = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | abi.POSIX_TYPES | abi.CUDA_TYPES
_UNNAMED = {"unit_type": abi.VOID, "never_type": abi.NEVER, "function_type": abi.HANDLE}
_NAMED = ("primitive_type", "type_identifier", "scoped_type_identifier", "generic_type")
# What each wrapper adds to its argument. `Option` is passed as a pointer only if it holds one.
_WRAPPERS = {"NonNull": "*", "Box": "*", "Option": ""} | dict.fromkeys(
    ("MaybeUninit", "ManuallyDrop", "Pin", "Cell", "UnsafeCell", "NonZero"), ""
)
_UNSIZED = re.compile(r"str|(?:(?:::)?(?:std::|core::)?(?:ffi|path)::)?(?:CStr|OsStr|Path)")
_REPR = re.compile(r"repr\(\s*+(\w++)\s*+\)")
_KEYWORDS = ("type", "enum", "struct", "union")
# These may give a name to a number or a pointer. `as` stands for a `use` that renames.
_SCALAR_KEYWORDS = ("type", "enum", "as")
# Text searches for the files that may define a name, or re-export a type under that name.
_MENTIONS = {keyword: re.compile(keyword + r"\s++(\w++)") for keyword in _KEYWORDS}
_USE = re.compile(r"use\s[^;=]*+;")
_NEW_NAME = re.compile(r"as(?<=\sas)\s++(\w++)")
_SCOPE_KINDS = {"mod": "module", "fn": "function", "impl": "impl", "trait": "impl"}


class _Namespace(NamedTuple):
    """A file, an inline module, an `impl` or a function. Other braces hide no item."""

    kind: str = "module"
    # The name of an inline module.
    name: str = ""
    outer: "_Namespace | None" = None
    byte: int = -1

    @property
    def visible(self) -> list["_Namespace"]:
        """The namespaces whose names need no import here, from this one out to its module."""
        chain = [self]
        while chain[-1].kind != "module":
            chain.append(chain[-1].outer or _FILE)
        return [each for each in chain if each.kind != "impl"]


_FILE = _Namespace()
# The path of a `use` is looked up here, since its first name may be the one that it imports.
_OUTSIDE = _Namespace("outside")


class _TypeName(NamedTuple):
    """An item that gives a name to a type: a definition, or a `use`."""

    source: "TypeFile"
    namespace: _Namespace
    item: Node
    # The path that a `use` imports.
    path: RustPath = ()

    @property
    def module(self) -> str:
        return self.namespace.name or paths.base_name(_module_path(self.source.file.path))

    def is_visible_to(self, user: ParsedFile) -> bool:
        """A private item is seen only by the modules below its own."""
        is_public = any(child.type == "visibility_modifier" for child in self.item.children)
        if is_public or self.namespace != _FILE:
            return is_public
        folder = re.sub(r"(?:^|/)(?:lib|main)$", "", _module_path(self.source.file.path))
        return not folder or user.file.path.startswith(folder + "/")


def _module_path(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


class TypeFile(ParsedFile):
    """A Rust file, with the types that it defines and the names that it imports."""

    def __init__(self, file: TextFile) -> None:
        super().__init__(file)
        self._definitions: dict[str, list[_TypeName]] = {}

    def namespace_at(self, byte: int) -> _Namespace:
        namespace, target = _FILE, node_at(self, byte)
        node = self.root.child_with_descendant(target) if target != self.root else None
        while node and node != target:
            if has_braces(node):
                words = words_before(node)
                keyword = next((word for word in words if word in _SCOPE_KINDS), "")
                name = "".join(words[-1:])
            else:
                keyword = node.type.replace("function", "fn").removesuffix("_item")
                name = field_text(node, "name") if keyword == "mod" else ""
            if kind := _SCOPE_KINDS.get(keyword):
                namespace = _Namespace(kind, name * (kind == "module"), namespace, node.start_byte)
            node = node.child_with_descendant(target)
        return namespace

    def definitions(self, name: str) -> list[_TypeName]:
        if name not in self._definitions:
            keywords = filter(None, (token_at(self, at) for at in self._mentions.get(name, ())))
            items = filter(None, (item_of_keyword(self, keyword) for keyword in keywords))
            self._definitions[name] = [
                _TypeName(self, self.namespace_at(item.start_byte), item)
                for item in items
                if item.type.removesuffix("_item") in _KEYWORDS
            ]
        return self._definitions[name]

    @cached_property
    def _mentions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for pattern in _MENTIONS.values():
            for match in re.finditer(pattern.pattern.encode(), self.data):
                found.setdefault(match[1].decode(), []).append(match.start())
        return found

    @cached_property
    def imports(self) -> dict[str, list[_TypeName]]:
        """The imports of each name. Globs are under `*`."""
        found: dict[str, list[_TypeName]] = {}
        for item in use_declarations(self):
            namespace = self.namespace_at(item.start_byte)
            for name, path, _ in imports_of(item):
                if path:
                    found.setdefault(name, []).append(_TypeName(self, namespace, item, path))
        return found

    def bindings(self, name: str, namespace: _Namespace) -> list[_TypeName]:
        found = (*self.definitions(name), *self.imports.get(name, ()))
        return [each for each in found if each.namespace == namespace]


class RustTypes:
    def __init__(self, reader: Reader, crates: LocalCrates) -> None:
        self._reader = reader
        self._crates = crates
        self.paths = [path for path in reader.files.checked if path.endswith(".rs")]
        self._sources: dict[str, TypeFile] = {}
        self._meanings: dict[tuple[TypeFile, _Namespace, RustPath], Type] = {}
        self._by_text: dict[tuple[TypeFile, _Namespace, str], tuple[str, Type]] = {}
        self._mentions: dict[str, dict[str, list[TextFile]]] = {}

    def source(self, file: TextFile) -> TypeFile:
        if file.path not in self._sources:
            self._sources[file.path] = TypeFile(file)
        return self._sources[file.path]

    def signature(self, function: ExternFunction) -> Signature:
        source, node, offset = self.source(function.source.file), function.node, function.offset
        listed = node and node.child_by_field_name("parameters")
        assert node and listed
        attributes = (each for each in listed.children if each.type == "attribute_item")
        is_conditional = any(text_of(each).startswith("#[cfg(") for each in attributes)
        if is_conditional or ("$" in text_of(node) and "$" in _code(node)):
            return Signature(source.file, offset, "Rust", None, Parameter(UNKNOWN, ""))
        written = [each for each in parts(listed) if each.type != "variadic_parameter"]
        # An error in front of the name is the keyword `safe`, which the grammar does not know.
        behind = (each for each in node.children if each.start_byte >= function.byte)
        if any(each.has_error for each in behind) or any(e.type != "parameter" for e in written):
            raise source.file.unreadable(offset, "this declaration cannot be parsed")
        namespace = source.namespace_at(function.byte)
        parameters = []
        for each in written:
            name = name_of(each.child_by_field_name("pattern"))
            given = each.child_by_field_name("type")
            text, meaning = self._written(given, source, namespace)
            parameters.append(Parameter(meaning, f"{name}: {text}", name))
        result = Parameter(abi.VOID, "()")
        if returned := node.child_by_field_name("return_type"):
            text, meaning = self._written(returned, source, namespace)
            result = Parameter(meaning, text)
        is_variadic = len(written) < len(parts(listed))
        return Signature(source.file, offset, "Rust", tuple(parameters), result, is_variadic)

    def _written(
        self, node: Node | None, source: TypeFile, namespace: _Namespace
    ) -> tuple[str, Type]:
        """Returns a type's text and meaning. The signatures of a file repeat a few types."""
        key = source, namespace, text_of(node)
        if key not in self._by_text:
            self._by_text[key] = _code(node), self._type(node, source, namespace)
        return self._by_text[key]

    def _type(
        self, node: Node | None, source: TypeFile, namespace: _Namespace, hops: int = 0
    ) -> Type:
        base, steps, is_optional = _take_apart(node)
        base = base if isinstance(base, Type) else self._path(base, source, namespace, hops)
        meaning = base.after(steps)
        is_pointer = meaning.depth or meaning == abi.WIDE_POINTER
        return UNKNOWN if is_optional and not is_pointer else meaning

    def _path(self, path: RustPath, source: TypeFile, namespace: _Namespace, hops: int) -> Type:
        key = source, namespace, path
        if key not in self._meanings:
            # A cycle of aliases finds this.
            self._meanings[key] = UNKNOWN
            if path and hops < abi.MAX_ALIASES:
                self._meanings[key] = self._look_up(path, source, namespace, hops + 1)
        return self._meanings[key]

    def _look_up(self, path: RustPath, source: TypeFile, namespace: _Namespace, hops: int) -> Type:
        if namespace == _OUTSIDE:
            return self._imported(path, source, hops)
        first, rest = path[0], path[1:]
        visible = namespace.visible
        module = visible[-1]
        if first == "self":
            return self._path(rest, source, module, hops)
        if first == "super" and module.outer:
            return self._path(rest, source, module.outer, hops)
        for each in visible:
            if bindings := [b for b in source.bindings(first, each) if b.path or not rest]:
                return abi.agreed(self._meaning(binding, hops, rest) for binding in bindings)
        if rest:
            return self._imported(path, source, hops)
        globs = [glob for glob in source.imports.get("*", ()) if glob.namespace in visible]
        modules = [glob.path[-1] for glob in globs]
        parent = module.outer if "super" in modules else None
        # Two globs that bring different types of one name do not compile.
        if parent and (modules == ["super"] or source.bindings(first, parent)):
            return self._path(path, source, parent, hops)
        if first in abi.RUST_PRIMITIVES:
            return self._primitive(first, modules, source, hops)
        return self._search("crate", modules, first, source, hops)

    def _primitive(self, name: str, modules: list[str], source: TypeFile, hops: int) -> Type:
        """A glob import of one of the `modules` may hide a primitive, as `ctypes::char` does."""
        found = self._exported(name, ("type", "as")) if modules else []
        if named := [each for each in found if each.module in modules]:
            return abi.agreed(self._meaning(each, hops) for each in named)
        # One of the modules may pass it on by a glob of its own.
        near = self._exported(name, ("type", "as"), beside=source) if found else []
        meanings = (self._meaning(each, hops) for each in near if each.is_visible_to(source))
        return abi.agreed([abi.RUST_PRIMITIVES[name], *meanings])

    def _imported(self, path: RustPath, source: TypeFile, hops: int) -> Type:
        if path[0] in ("core", "std", "libc"):
            return _KNOWN.get(path[-1], UNKNOWN)
        return self._search(path[0], list(path[-2:-1]), path[-1], source, hops)

    def _search(self, root: str, modules: list[str], name: str, user: TypeFile, hops: int) -> Type:
        """Looks for a name from one of the `modules`, whose path starts at `root`."""
        is_own = root in self._module_names or f"mod {root}" in user.file.text
        is_mentioned = any(name in self._files_mentioning(each) for each in _SCALAR_KEYWORDS)
        meaning = UNKNOWN
        if is_mentioned and (is_own or root in self._crates.names):
            # Most names are ruled out before it is worth a search for structs of that name.
            for keywords in (_SCALAR_KEYWORDS, (*_SCALAR_KEYWORDS, "struct", "union")):
                found = self._reachable(name, keywords, modules, user, is_own)
                meaning = abi.agreed(self._meaning(each, hops) for each in found)
                if meaning == UNKNOWN:
                    break
        is_built_in = meaning == UNKNOWN and name not in abi.RUST_PRIMITIVES
        return _KNOWN.get(name, UNKNOWN) if is_built_in else meaning

    def _reachable(
        self, name: str, keywords: tuple[str, ...], modules: list[str], user: TypeFile, is_own: bool
    ) -> list[_TypeName]:
        """Returns the items that `user` may have imported. Those of its own crate come first."""
        near = self._exported(name, keywords, beside=user) if is_own else []
        return (
            [each for each in near or self._exported(name, keywords) if each.module in modules]
            or [each for each in near if each.is_visible_to(user)]
            or [each for each in self._exported(name, keywords) if each.is_visible_to(user)]
        )

    def _meaning(self, binding: _TypeName, hops: int, rest: RustPath = ()) -> Type:
        source, namespace, item, path = binding
        if path[:1] in (("self",), ("super",)):
            return self._path(path + rest, source, namespace, hops)
        if path:
            return self._path(path + rest, source, _OUTSIDE, hops)
        if item.type == "type_item" and not item.child_by_field_name("type_parameters"):
            return self._type(item.child_by_field_name("type"), source, namespace, hops)
        # A struct may be a wrapper round a pointer or an integer.
        return _enum_type(item) if item.type == "enum_item" else UNKNOWN

    def _exported(
        self, name: str, keywords: tuple[str, ...], beside: TypeFile | None = None
    ) -> list[_TypeName]:
        """Returns the items that give the name in any module, or in the crate of one file."""
        crate_of = self._crates.folder_of
        found: list[_TypeName] = []
        for keyword in keywords:
            files = self._files_mentioning(keyword).get(name, [])
            if beside:
                files = [f for f in files if crate_of(f.path) == crate_of(beside.file.path)]
            for source in map(self.source, files):
                if keyword == "as":
                    found += (b for b in source.imports.get(name, ()) if b.path[-1] != name)
                else:
                    found += (
                        b for b in source.definitions(name) if b.item.type.startswith(keyword)
                    )
        return [each for each in found if each.namespace.kind == "module"]

    def _files_mentioning(self, keyword: str) -> dict[str, list[TextFile]]:
        """Maps each name to the files in which it follows the keyword, if only in a comment."""
        if keyword not in self._mentions:
            mentions = self._mentions[keyword] = {}
            for file in self._files:
                if keyword == "as":
                    names = _NEW_NAME.findall(";".join(_USE.findall(file.text)))
                else:
                    names = _MENTIONS[keyword].findall(file.text)
                for name in set(names):
                    mentions.setdefault(name, []).append(file)
        return self._mentions[keyword]

    @cached_property
    def _files(self) -> list[TextFile]:
        return list(filter(None, map(self._reader.text, self.paths)))

    @cached_property
    def _module_names(self) -> set[str]:
        """What a path may start with and still stay within its crate."""
        stems = map(_module_path, self.paths)
        return {"crate", "self", "super", *map(paths.base_name, stems)}


def _take_apart(node: Node | None) -> tuple[Type | RustPath, str, bool]:
    """Returns a type's base, the steps of `Type.after` around it, and whether it is an `Option`."""
    steps, is_optional = "", False
    while node:
        kind, inner = node.type, node.child_by_field_name("type")
        if kind in ("pointer_type", "reference_type"):
            steps, node = "*" + steps, inner
        elif kind == "array_type" and node.child_by_field_name("length"):
            steps, node = "[" + steps, node.child_by_field_name("element")
        elif kind == "generic_type" and (wrapper := path_of(inner)[-1]) in _WRAPPERS:
            is_optional = is_optional or (wrapper == "Option" and not steps)
            arguments = parts(node.child_by_field_name("type_arguments"))
            steps, node = _WRAPPERS[wrapper] + steps, next(iter(arguments), None)
        elif kind in ("array_type", "dynamic_type", "bounded_type") or _UNSIZED.fullmatch(
            text_of(node)
        ):
            # A pointer to an unsized type is two words wide, with or without `Option`.
            return (
                (abi.WIDE_POINTER, steps[1:], False) if steps[:1] == "*" else (UNKNOWN, "", False)
            )
        elif kind in _NAMED:
            return tuple(filter(None, path_of(node))), steps, is_optional
        else:
            return _UNNAMED.get(kind, UNKNOWN), steps, is_optional
    return UNKNOWN, steps, is_optional


def _enum_type(item: Node) -> Type:
    """An enum is an integer if it has a `repr` and none of its variants has fields."""
    layouts = [match[1] for each in attributes_of(item) if (match := _REPR.fullmatch(each))]
    variants = parts(item.child_by_field_name("body"))
    if not layouts or any(variant.child_by_field_name("body") for variant in variants):
        return UNKNOWN
    return abi.ENUM if layouts[-1] == "C" else abi.RUST_PRIMITIVES.get(layouts[-1], UNKNOWN)


def _code(node: Node | None) -> str:
    """Returns the node's text on one line, without its comments."""
    text = text_of(node)
    if node and "/" in text:
        for comment in _comments_in(node):
            text = text.replace(text_of(comment), " ", 1)
    return one_line(text)


def _comments_in(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        each = pending.pop()
        if each.type in COMMENTS:
            yield each
        else:
            pending += reversed(each.named_children)
