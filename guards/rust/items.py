"""The modules of a library, with what each defines and imports. A file is parsed on first use.

Every `cfg` branch counts. What a macro or a build step may add is noted, so that a name which is
not found can be called undecided.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from tree_sitter import Node

from guards.cargo.crate import Crate, Dependency
from guards.cargo.model import Model
from guards.repo import paths
from guards.repo.text import TextFile
from guards.rust.parser import (
    Import,
    ParsedFile,
    attributes_of,
    imports_of,
    name_of,
    parse,
    path_of,
    text_of,
)

_KINDS = {
    "mod_item": "module",
    "struct_item": "struct",
    "union_item": "struct",
    "enum_item": "enum",
    "trait_item": "trait",
    "type_item": "alias",
    "associated_type": "alias",
    "function_item": "function",
    "function_signature_item": "function",
    "const_item": "constant",
    "static_item": "constant",
    "macro_definition": "macro",
}
_BUILT_IN_ATTRIBUTE = re.compile(
    r"(?:allow|warn|deny|forbid|expect|cfg|cfg_attr|doc|deprecated|must_use|non_exhaustive|repr"
    r"|inline|cold|track_caller|path|macro_\w+|proc_macro\w*|no_\w+|export_name|link\w*|used"
    r"|unsafe|target_feature|test|bench|ignore|should_panic|automatically_derived|derive|marker"
    r"|global_allocator|panic_handler|async_trait|rustfmt|clippy|diagnostic|rustc_\w+)\b"
)
BUILT_IN_DERIVES = frozenset(
    ("Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd")
)
# Well-known macros that define only the names that they are given.
_PLAIN_MACRO = re.compile(
    r"bitflags|lazy_static|thread_local|cfg_if|pin_project|compile_error|global_asm|\w*assert\w*"
)
_MAKES_NEW_NAMES = re.compile(r"\b(?:paste\w*|include|concat_idents)\s*(?:!|::)|\[<|::\s*\*")
_DERIVE_MACRO = re.compile(r"\bproc_macro_derive\s*\(\s*(\w+)")
_PATH_ATTRIBUTE = re.compile(r'\bpath\s*=\s*"([^"]*)"')
_WORD = re.compile(r"\w+")
# Macros within macros, and `#[path]` modules that lead back to themselves.
_DEEPEST = 32


class Item:
    """Something that a module defines. `foreign` stands for what another crate defines."""

    def __init__(self, name: str, kind: str, module: "Module", node: Node, is_public: bool) -> None:
        self.name = name
        self.kind = kind
        self.module = module
        self.node = node
        self.is_public = is_public

    def __repr__(self) -> str:
        return f"{self.kind} {self.name}"

    @cached_property
    def body(self) -> "Module":
        assert self.kind == "module", "only a module has items"
        return Module(self.module.library, self)


class ModuleImport(NamedTuple):
    leaf: Import
    is_public: bool
    node: Node


class Library:
    """A package's library target."""

    def __init__(
        self, model: Model, crate: Crate, open_dependency: Callable[[Dependency], "Library | None"]
    ) -> None:
        self.model = model
        self.crate = crate
        self.name = crate.library_name
        self.path = crate.library_path
        self._open_dependency = open_dependency
        self.parsed = cache(self._parse)
        self.macro_text = cache(self._find_macro)
        self.root = Module(self, None)

    def __repr__(self) -> str:
        return f"{self.crate.name} {self.crate.version}"

    @cached_property
    def as_item(self) -> Item:
        item = Item(self.name, "module", self.root, parse(b""), is_public=True)
        item.body = self.root
        return item

    def dependency(self, name: str) -> "Library | None":
        """The one that its code knows by this name, if that can be read."""
        for dependency in self.crate.dependencies:
            is_renamed = dependency.key != dependency.crate
            if dependency.key.replace("-", "_") == name:
                return self._open_dependency(dependency)
            if not is_renamed and dependency.pin.form == "path":
                target = self.model.crate(dependency.pin.folder)
                if target and target.library_name == name:
                    return self._open_dependency(dependency)
        return None

    def _parse(self, path: str) -> ParsedFile | None:
        file = self.model.files.text(path)
        return ParsedFile(file) if isinstance(file, TextFile) else None

    @cached_property
    def listed(self) -> set[str]:
        return set(self.model.files.tree.files)

    @cached_property
    def _texts(self) -> list[TextFile]:
        folder, files = paths.parent(self.path), self.model.files
        sources = (p for p in files.tree.files if p.endswith(".rs") and paths.is_within(p, folder))
        return [file for file in map(files.text, sources) if isinstance(file, TextFile)]

    def files_with(self, word: str, keywords: str = "") -> Iterator[ParsedFile]:
        """Those that have the word, after one of the keywords. This spares parsing the others."""
        after = re.compile(rf"(?:{keywords})\s*(?:r#)?\Z")
        for file in (each for each in self._texts if word in each.text):
            starts = (match.start() for match in re.finditer(rf"{re.escape(word)}\b", file.text))
            if any(not keywords or after.search(file.text, max(at - 24, 0), at) for at in starts):
                yield from filter(None, [self.parsed(file.path)])

    @cached_property
    def _macro_names(self) -> set[str]:
        return {n for file in self._texts for n in re.findall(r"macro_rules!\s*(\w+)", file.text)}

    def macros_named(self, name: str) -> Iterator[Node]:
        """Each `macro_rules!`, or the tokens that hold it if it is given to another macro."""
        if name not in self._macro_names:
            return
        for file in self.files_with(name, "macro_rules!"):
            for match in re.finditer(rb"macro_rules!\s*%s\b" % re.escape(name.encode()), file.data):
                token = file.root.descendant_for_byte_range(match.start(), match.start() + 1)
                if token and token.parent and not token.type.endswith(("comment", "content")):
                    yield token.parent

    def _find_macro(self, name: str) -> str:
        """The text of the crate's own macro and of those that it calls, or else a blank."""
        names, texts = [name], []
        for each in names:
            found = [text_of(node) for node in self.macros_named(each)]
            texts += found
            called = re.findall(r"(\w+)\s*!\s*[({\[]", " ".join(found))
            names += sorted(set(called).difference(names))
        return "\n".join(texts)


class Contents:
    def __init__(self) -> None:
        self.items: dict[str, list[Item]] = {}
        # By the name that each brings in, which is `*` for a glob.
        self.uses: dict[str, list[ModuleImport]] = {}
        # Why it may hold any name at all.
        self.open_because = ""
        # Words that a macro is given or holds, and the items from whose names a derive makes more.
        self.words: set[str] = set()
        self.stems: set[str] = set()

    def lacks(self, name: str, *, is_public: bool) -> bool:
        """Whether no item, import, glob or macro can give the module that name."""
        if name in self.items or name in self.uses:
            return False
        globs = (use for use in self.uses.get("*", ()) if use.is_public or not is_public)
        return not (any(globs) or self.why_it_may_hold(name))

    def why_it_may_hold(self, name: str) -> str:
        bare = name.replace("_", "").lower() if self.stems else ""
        if name in self.words or any(map(bare.__contains__, self.stems)):
            return f"a macro may define `{name}`"
        return self.open_because


class Module:
    def __init__(self, library: Library, item: Item | None) -> None:
        self.library = library
        self.item = item
        self.parent = item.module if item else None
        self._depth: int = self.parent._depth + 1 if self.parent else 0

    @cached_property
    def _places(self) -> list[tuple[str, str, Node]]:
        """For each of its texts: the file, the folder of its submodules, and its node."""
        library, item = self.library, self.item
        if item is None:
            found = [(library.path, paths.parent(library.path))]
        elif not item.module._places or self._depth > _DEEPEST:
            return []
        else:
            file, folder, outer = item.module._home_of(item.node)
            named = _PATH_ATTRIBUTE.findall(" ".join(_path_attributes(item.node)))
            if body := item.node.child_by_field_name("body"):
                return [(file, paths.resolve(folder, named[0] if named else item.name), body)]
            base = paths.parent(file) if outer.type == "source_file" else folder
            targets = [paths.resolve(base, each) for each in named]
            own = paths.child(folder, item.name)
            found = [(target, paths.parent(target)) for target in targets]
            if not any(each.startswith("path") for each in attributes_of(item.node)):
                found += [(f"{own}.rs", own), (f"{own}/mod.rs", own)]
        parsed = ((path, folder, library.parsed(path)) for path, folder in found)
        return [(path, folder, file.root) for path, folder, file in parsed if file]

    def _home_of(self, node: Node) -> tuple[str, str, Node]:
        return self._homes.get(node.id, self._places[0])

    @cached_property
    def _homes(self) -> dict[int, tuple[str, str, Node]]:
        """Under `cfg_attr`, a module has several files."""
        several = self._places if self._places[1:] else []
        return {child.id: place for place in several for child in place[2].named_children}

    @property
    def nodes(self) -> list[Node]:
        return [node for _, _, node in self._places]

    @cached_property
    def contents(self) -> Contents:
        contents = Contents()
        if not self._places:
            contents.open_because = "the module's file is not in the repository"
        elif self.item and (macro := _foreign_attribute(self.item.node)):
            contents.open_because = f"`#[{macro}]` may add to the module"
        for node in self.nodes:
            self._read(node.named_children, contents, 0)
        return contents

    def _read(self, nodes: Iterable[Node], contents: Contents, depth: int) -> None:
        for node in nodes:
            if node.type == "expression_statement":
                self._read(node.named_children, contents, depth)
            elif node.type == "foreign_mod_item":
                self._note_attributes(node, "", contents)
                body = node.child_by_field_name("body")
                self._read(body.named_children if body else (), contents, depth)
            elif node.type == "use_declaration":
                for leaf in imports_of(node):
                    contents.uses.setdefault(leaf.name, []).append(
                        ModuleImport(leaf, _is_pub(node), node)
                    )
            elif node.type == "extern_crate_declaration":
                name, alias = (name_of(node.child_by_field_name(f)) for f in ("name", "alias"))
                leaf = Import(
                    alias or name, ("crate",) if name == "self" else (name,), name != "self"
                )
                contents.uses.setdefault(leaf.name, []).append(
                    ModuleImport(leaf, _is_pub(node), node)
                )
            elif node.type == "macro_invocation":
                self._read_macro(node, contents, depth)
            elif node.type in _KINDS:
                self._define(node, contents)
            elif node.type == "ERROR":
                contents.open_because = "the module has syntax that cannot be read"

    def _define(self, node: Node, contents: Contents) -> None:
        name, kind = name_of(node.child_by_field_name("name")), _KINDS[node.type]
        item = Item(name, kind, self, node, _is_pub(node))
        if kind == "function" and self.item is None:
            derives = (_DERIVE_MACRO.search(each) for each in attributes_of(node))
            item.name = next((derive[1] for derive in derives if derive), name)
        contents.items.setdefault(item.name, []).append(item)
        if kind != "module":
            self._note_attributes(node, name, contents)
        if node.has_error and kind != "module":
            # After an error, the parser may have taken later items for a part of this one.
            contents.words.update(_WORD.findall(text_of(node)))

    def _note_attributes(self, node: Node, name: str, contents: Contents) -> None:
        derived = derives_of(node)
        if derived - BUILT_IN_DERIVES:
            contents.stems.add(name.replace("_", "").lower())
            contents.words.update(_WORD.findall(" ".join(attributes_of(node))))
        elif macro := _foreign_attribute(node):
            contents.open_because = f"`#[{macro}]` may add to the module"

    def _read_macro(self, call: Node, contents: Contents, depth: int) -> None:
        name = path_of(call.child_by_field_name("macro"))[-1]
        given = call.named_children[-1]
        if name == "include" and depth < _DEEPEST and (included := self._included(call, given)):
            self._read(included.root.named_children, contents, depth + 1)
            return
        own = self.library.macro_text(name)
        contents.words.update(_WORD.findall(f"{text_of(given)} {own}"))
        is_read = depth < _DEEPEST and self._read_tokens(given, contents, depth + 1)
        is_known = not _MAKES_NEW_NAMES.search(own) if own else _PLAIN_MACRO.fullmatch(name)
        if not is_known or (not is_read and _MAKES_NEW_NAMES.search(text_of(given))):
            contents.open_because = f"`{name}!` may add to the module"

    def _included(self, call: Node, given: Node) -> ParsedFile | None:
        """None unless a plain string names a file of the repository. A build step makes others."""
        written = re.fullmatch(r'\(\s*"([^"]+)"\s*\)', text_of(given))
        folder = paths.parent(self._home_of(call)[0])
        path = paths.resolve(folder, written[1]) if written else ""
        return self.library.parsed(path) if path in self.library.listed else None

    def _read_tokens(self, tokens: Node, contents: Contents, depth: int) -> bool:
        """Many macros pass items on, as a whole or in blocks. False if it found none."""
        root = parse((tokens.text or b"")[1:-1])
        if not root.has_error:
            self._read(root.named_children, contents, depth)
            return True
        blocks = (each for each in tokens.named_children if text_of(each).startswith("{"))
        read = [depth < _DEEPEST and self._read_tokens(b, contents, depth + 1) for b in blocks]
        return bool(read) and all(read)


def _is_pub(node: Node) -> bool:
    first = node.child(0)
    return first is not None and first.type == "visibility_modifier" and first.child_count == 1


def derives_of(node: Node) -> set[str]:
    lists = re.findall(r"\bderive\s*\(([^()]*)\)", " ".join(attributes_of(node)))
    return {name for each in lists for name in re.findall(r"(\w+)\s*(?:,|$)", each.strip())}


def _path_attributes(node: Node) -> list[str]:
    return [each for each in attributes_of(node) if each.startswith(("path", "cfg_attr"))]


def _foreign_attribute(node: Node) -> str:
    """The name of an attribute that must be a procedural macro."""
    others = (each for each in attributes_of(node) if not _BUILT_IN_ATTRIBUTE.match(each))
    return next((re.split(r"[^\w:]", each)[0] for each in others), "")
