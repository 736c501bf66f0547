"""Finds the items of the repository's Rust files by name. A file is parsed when it is needed."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from posixpath import commonpath

from guards.cargo.model import Model
from guards.checks.kernel_launches.host import macro_rules
from guards.checks.kernel_launches.host.syntax import WORD, HostItem, HostSource
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust.parser import field_text, require_well_formed
from guards.rust.sources import LocalCrates

# Each starts with a literal, which makes the search fast.
_MENTIONS = {
    "fn": [r"fn\s++(\w++)"],
    "const": [r"const\s++(\w++)\s*+:", r"static\s++(?:mut\s++)?(\w++)\s*+:"],
    "struct": [r"struct\s++(\w++)"],
    "enum": [r"enum\s++(\w++)"],
    "macro": [r"macro_rules!\s*+(\w++)"],
    "assignment": [r"\.(\w++)\s*+[-+|&]?=[^=>]"],
    "mod": [r"mod\s++(\w++)"],
    # The head of an `impl` up to its `where`, but not `impl Trait` as a type.
    "impl": [
        r"impl(?<![:>] impl)(?<![&<(\w]impl)\b((?:[^{};w]++|w(?!here\b))*+)",
        r"trait\s++(\w++)",
    ],
}
# They bring no kernels.
PLAIN_CRATES = ("std", "core", "alloc", "cudarc")
_FIELDS = r"\s*+\{\s*+(?:\w++\s*+(?::(?!:)|[,}])|\.\.|//|#)"
_MAKES_ITEMS = re.compile(rb"\b(?:fn|const|static)\s")
_NAMES_KERNEL = re.compile(rb"launch|load_function|get_func|stringify!|concat!")
_MAX_MACRO_LEVELS = 4
_MAX_MACRO_BYTES = 600_000


def mentions_cuda(file: TextFile) -> bool:
    return any(
        word in file.text
        for word in ("uda", "CUDA", "tx", "PTX", "launch", "ernel", "KERNEL", "load_function")
    )


class HostProject:
    def __init__(self, model: Model) -> None:
        self.reader = reader = Reader(model.files)
        rust = (path for path in reader.files.checked if path.endswith(".rs"))
        self.files = list(filter(None, map(reader.text, rust)))
        self._sources: dict[TextFile, HostSource | None] = {}
        self._mentions: dict[str, dict[str, list[TextFile]]] = {}
        self._items: dict[tuple[str, str, str], list[HostItem]] = {}
        self._makers: dict[HostItem, list[HostItem]] = {}
        self._fields: dict[str, list[TextFile]] = {}
        self._aliases: dict[str, set[str]] = {}
        self._crates = LocalCrates(model)

    def source(self, file: TextFile) -> HostSource | None:
        if file not in self._sources:
            self._sources[file] = self.reader.attempt(partial(_parsed, file))
        return self._sources[file]

    def holders(self, kind: str, name: str) -> list[TextFile]:
        """Returns the files that mention a definition of the name, if only in a comment."""
        if kind not in self._mentions:
            mentions = self._mentions[kind] = {}
            patterns = [re.compile(pattern) for pattern in _MENTIONS[kind]]
            for file in self.files:
                found = " ".join(
                    each for pattern in patterns for each in pattern.findall(file.text)
                )
                for word in set(WORD.findall(found)):
                    mentions.setdefault(word, []).append(file)
        return self._mentions[kind].get(name, [])

    def field_holders(self, name: str) -> list[TextFile]:
        """Returns the files that may have a struct whose field of this name holds a kernel."""
        if name not in self._fields:
            field = re.compile(rf"{name}\s*+:[\w:<&'\s]*?(?:CudaFunction|ernel)")
            self._fields[name] = [file for file in self._kernel_structs if field.search(file.text)]
        return self._fields[name]

    @cached_property
    def _kernel_structs(self) -> list[TextFile]:
        files = (file for file in self.files if "struct" in file.text)
        return [file for file in files if "CudaFunction" in file.text or "ernel" in file.text]

    def aliases_of(self, name: str) -> set[str]:
        """Returns the other names under which some file imports an item of this name."""
        if name not in self._aliases:
            renames = re.compile(rf"{re.escape(name)}\s++as\s").search
            sources = filter(None, (self.source(f) for f in self.files if renames(f.text)))
            imports = (each for source in sources for each in source.imports.items())
            self._aliases[name] = {alias for alias, path in imports if path[-1] == name}
        return self._aliases[name]

    def items(self, kind: str, name: str, owner: str = "") -> list[HostItem]:
        """Finds items by name. With an `owner`, they must belong to that type or trait."""
        key = kind, name, owner
        if key not in self._items:
            files = self.holders(kind, name)
            if owner:
                implementers = set(self.holders("impl", owner))
                files = [file for file in files if file in implementers]
            sources = [*filter(None, map(self.source, files))]
            made = self._made_items.get(name, ()) if kind != "macro" else ()
            self._items[key] = [
                item
                for item in (*(i for s in sources for i in s.items if i.name == name), *made)
                if item.kind == kind and (not owner or owner in (item.self_type, item.trait))
            ]
        return self._items[key]

    def is_type(self, name: str) -> bool:
        return bool(self.holders("struct", name) or self.holders("enum", name))

    def functions_with(self, pattern: str, files: Iterable[TextFile]) -> Iterator[HostItem]:
        """Yields the functions of these files in whose code the pattern matches."""
        search = re.compile(pattern).search
        files = list(files)
        for file in files:
            if search(file.text) and (source := self.source(file)):
                yield from source.functions_with(pattern)
        chosen = set(files)
        for source in self._expansions:
            if source.file in chosen:
                yield from source.functions_with(pattern)

    def makers_of(self, struct: HostItem) -> list[HostItem]:
        """Returns the functions and constants of the struct's crate that have a literal of it."""
        if struct not in self._makers:
            name, home = struct.name, struct.source.file
            rivals = set(self.holders("struct", name)) - {home}
            files = [f for f in self.files_beside(home) if name in f.text and f not in rivals]
            opening = _FIELDS if field_text(struct.node, "body").startswith("{") else r"\("
            implementers = set(self.holders("impl", name))
            own = self.functions_with("Self" + opening, (f for f in files if f in implementers))
            named = self.functions_with(re.escape(name) + opening, files)
            found = [*named, *(function for function in own if function.self_type == name)]
            self._makers[struct] = list(dict.fromkeys(found))
        return self._makers[struct]

    @cached_property
    def macros(self) -> list[HostItem]:
        """The `macro_rules!` macros of the files that may have to do with kernels."""
        files = (f for f in self.files if "macro_rules" in f.text and mentions_cuda(f))
        sources = filter(None, map(self.source, files))
        return [item for source in sources for item in source.items if item.kind == "macro"]

    @cached_property
    def _expansions(self) -> list[HostSource]:
        """The code that macro calls outside functions expand to."""
        makers: dict[str, list[HostItem]] = {}
        for macro in self.macros:
            if _MAKES_ITEMS.search(macro.node.text or b""):
                makers.setdefault(macro.name, []).append(macro)
        files = [file for file in self.files if makers and mentions_cuda(file)]
        files = [file for file in files if any(f"{name}!" in file.text for name in makers)]
        level = list(filter(None, map(self.source, files)))
        found: list[HostSource] = []
        room = _MAX_MACRO_BYTES
        for _ in range(_MAX_MACRO_LEVELS):
            made = (
                macro_rules.expand(macro, source, call.node, as_block=False)
                for source in level
                for call in source.items
                if call.kind == "call" and call.owner is None
                for macro in self.nearest(makers.get(call.name, []), source.file)[-1:]
                if b'"' in (call.node.text or b"") or _NAMES_KERNEL.search(macro.node.text or b"")
            )
            level = []
            for expansion in filter(None, made):
                room -= len(expansion.data)
                if room < 0:
                    break
                level.append(expansion)
            found += level
        return found

    @cached_property
    def _made_items(self) -> dict[str, list[HostItem]]:
        found: dict[str, list[HostItem]] = {}
        for source in self._expansions:
            for item in source.items:
                found.setdefault(item.name, []).append(item)
        return found

    def nearest(self, items: list[HostItem], file: TextFile) -> list[HostItem]:
        """Keeps the items in this file, or else those in its crate, or else all of them."""
        if len(items) < 2:
            return items
        crate = self.crate_of(file)
        return (
            [item for item in items if item.source.file is file]
            or [item for item in items if self.crate_of(item.source.file) == crate]
            or items
        )

    def visible(self, items: list[HostItem], path: list[str], source: HostSource) -> list[HostItem]:
        """Keeps the items that the path may mean. A bare name from another crate needs a glob."""
        if len(path) == 1 and "*" not in (self.source(source.file) or source).imports:
            # What a macro makes may name the items beside the macro.
            files = {source.file, *(place.written.file for _, place in source.origins)}
            crate = self.crate_of(source.file)
            own = [item for item in items if item.source.file in files]
            items = own or [item for item in items if self.crate_of(item.source.file) == crate]
        if len(items) > 1:
            items = _best(items, lambda item: len(_modules_of(item).intersection(path[:-1])))
        if len(items) > 1 and (len(path) == 1 or path[0] in ("self", "super")):
            items = _best(items, lambda i: len(commonpath([i.source.file.path, source.file.path])))
        return self.nearest(items, source.file)

    def crate_of(self, file: TextFile) -> str:
        return self._crates.folder_of(file.path)

    def files_beside(self, file: TextFile) -> list[TextFile]:
        return [other for other in self.files if self.crate_of(other) == self.crate_of(file)]

    def full_path(self, path: list[str], source: HostSource) -> list[str]:
        """Replaces the path's first segment by the path that the file imports under that name."""
        written = self.source(source.file) or source
        return [*written.imports.get(path[0], path[:1]), *path[1:]]

    def is_foreign(self, path: list[str]) -> bool:
        """Tells whether a full path starts at a crate that is not in the repository."""
        root = path[0]
        if len(path) < 2 or not root[:1].islower() or root in ("crate", "self", "super"):
            return False
        return root not in self._crates.names and not self.holders("mod", root)

    def has_foreign_glob(self, source: HostSource) -> bool:
        globs = (self.source(source.file) or source).globs
        roots = {path[0] for path in globs if len(path) == 1} - set(PLAIN_CRATES)
        return any(self.is_foreign([root, "*"]) for root in roots)


def _modules_of(item: HostItem) -> set[str]:
    return {item.module, *item.source.file.path.removesuffix(".rs").replace("-", "_").split("/")}


def _best(items: list[HostItem], score: Callable[[HostItem], int]) -> list[HostItem]:
    highest = max(map(score, items))
    return [item for item in items if score(item) == highest]


def _parsed(file: TextFile) -> HostSource:
    source = HostSource(file)
    require_well_formed(source)
    return source
