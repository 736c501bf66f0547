"""What a path names in a library, and every public path that the library has."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from tree_sitter import Node

from guards.rust import RustPath
from guards.rust.items import BUILT_IN_DERIVES, Item, Library, Module, ModuleImport, derives_of
from guards.rust.parser import attributes_of, name_of, path_of, text_of

_HAVE_MEMBERS = ("module", "struct", "enum", "trait", "alias", "foreign")
# Traits of the standard library with no methods but those below.
_SMALL_TRAITS = BUILT_IN_DERIVES | {
    *("Display", "Drop", "Send", "Sync", "Unpin", "From", "TryFrom", "FromStr", "AsRef", "AsMut"),
    *("Error", "Future", "IntoFuture", "IntoIterator", "Serialize", "Deserialize"),
}
_COMMON_METHOD = re.compile(
    r"clone\w*|default|fmt|drop|eq|ne|hash|(?:partial_)?cmp|[lg][te]|max|min|clamp|(?:try_)?(?:from|into)"
    r"|from_str|as_(?:ref|mut)|to_(?:string|owned)|borrow(?:_mut)?|type_id|source|poll|(?:de)?serialize"
    r"|into_(?:iter|future)"
)
_DEFINES = "fn|const|type"
# Re-exports of modules can make a crate's paths endless.
_LONGEST_PATH, _MAX_PATHS = 8, 200_000


class Meaning(NamedTuple):
    """With no items and no doubt, the name is missing."""

    items: tuple[Item, ...] = ()
    # Why it may be there all the same.
    doubt: str = ""

    def __or__(self, other: "Meaning") -> "Meaning":
        if not (other.items or other.doubt):
            return self
        return Meaning(tuple(dict.fromkeys(self.items + other.items)), self.doubt or other.doubt)


_MISSING = Meaning()


class Verdict(NamedTuple):
    meaning: Meaning
    # How many segments were judged. Unless the path resolves, the last of them is at fault.
    length: int
    is_private: bool = False


class Resolver:
    def __init__(self) -> None:
        self._known: dict[tuple[Module, str, bool], Meaning] = {}
        self._pending: set[object] = set()
        self._has_met_a_cycle = False
        self._targets: dict[tuple[Module, ModuleImport], tuple[Item, ...]] = {}

    def judge(self, library: Library, path: RustPath, *, must_be_public: bool) -> Verdict:
        """`path` starts with the library's name. Prose may name a private item; an import not."""
        meaning = Meaning((library.as_item,))
        for length, name in enumerate(path[1:], 2):
            owners = [item for item in meaning.items if item.kind in _HAVE_MEMBERS]
            if not owners:
                # Such as a variant's field.
                return Verdict(meaning, length - 1)
            meaning = _joined(self._member(owner, name, is_public=True) for owner in owners)
            if not meaning.items:
                modules = (owner.body for owner in owners if owner.kind == "module")
                private = tuple(i for m in modules for i in m.contents.items.get(name, ()))
                if must_be_public or not private:
                    return Verdict(meaning, length, bool(private))
                meaning = Meaning(private)
        return Verdict(meaning, len(path))

    def _member(self, owner: Item, name: str, *, is_public: bool) -> Meaning:
        if owner.kind == "module":
            return self.look_up(owner.body, name, is_public=is_public)
        if owner.kind == "foreign":
            return Meaning(doubt=f"`{owner.name}` comes from a crate that is not read")
        return _associated(owner, name)

    def look_up(self, module: Module, name: str, *, is_public: bool) -> Meaning:
        # A crate may glob-import hundreds of modules, of which one has the name.
        if module.parent and module.contents.lacks(name, is_public=is_public):
            return _MISSING
        key = module, name, is_public
        if key in self._known:
            return self._known[key]
        if key in self._pending:
            self._has_met_a_cycle = True
            return Meaning()
        self._pending.add(key)
        outer_cycle, self._has_met_a_cycle = self._has_met_a_cycle, False
        meaning = self._find(module, name, is_public)
        self._pending.remove(key)
        # Within a cycle of globs, a miss may only mean that the search is still under way.
        if (
            meaning.items
            or not (self._has_met_a_cycle and self._pending)
            or len(self._pending) > 40
        ):
            self._known[key] = meaning
        self._has_met_a_cycle |= outer_cycle
        return meaning

    def _find(self, module: Module, name: str, is_public: bool) -> Meaning:
        contents = module.contents
        found = [item for item in contents.items.get(name, ()) if item.is_public or not is_public]
        for use in contents.uses.get(name, ()):
            if use.is_public or not is_public:
                found += self.target(module, use)
        if module.parent is None and not found:
            found += _exported_macros(module, name)
        meaning = Meaning(tuple(found))
        # A function or a macro does not hide a module or a type of its name.
        if not any(item.kind in _HAVE_MEMBERS for item in found):
            for use in contents.uses.get("*", ()):
                if use.is_public or not is_public:
                    meaning |= self._through_glob(module, use, name, is_public)
        return meaning if meaning.items else meaning | Meaning(doubt=contents.why_it_may_hold(name))

    def _through_glob(
        self, module: Module, use: ModuleImport, name: str, is_public: bool
    ) -> Meaning:
        meanings = []
        for source in self.target(module, use):
            if source.kind == "module":
                is_own = source.body.library is module.library
                meanings.append(self.look_up(source.body, name, is_public=is_public or not is_own))
            elif source.kind == "enum":
                meanings.append(Meaning(_declared_in(source, name)))
            elif source.kind in _HAVE_MEMBERS:
                meanings.append(Meaning(doubt=f"`{'::'.join(use.leaf.path)}::*` is not read"))
        return _joined(meanings)

    def target(self, module: Module, use: ModuleImport) -> tuple[Item, ...]:
        """What an import leads to. It compiles, so what cannot be followed is `foreign`."""
        key = module, use
        if key in self._targets:
            return self._targets[key]
        if key in self._pending:
            return ()
        self._pending.add(key)
        outer_cycle, self._has_met_a_cycle = self._has_met_a_cycle, False
        items = self._start_of(module, use)
        for name in use.leaf.path[1:]:
            if name == "super":
                items = tuple(_above(item.body) for item in items if item.kind == "module")
                continue
            owners = (item for item in items if item.kind in ("module", "enum"))
            items = _joined(self._member(owner, name, is_public=False) for owner in owners).items
        self._pending.remove(key)
        self._has_met_a_cycle |= outer_cycle
        foreign = Item("".join(use.leaf.path[-1:]), "foreign", module, use.node, use.is_public)
        self._targets[key] = items or (foreign,)
        return self._targets[key]

    def _start_of(self, module: Module, use: ModuleImport) -> tuple[Item, ...]:
        library, first = module.library, "".join(use.leaf.path[:1])
        own = {"crate": library.as_item, "$crate": library.as_item}
        own |= {"self": module.item or library.as_item, "super": _above(module)}
        if first in own:
            return (own[first],)
        is_2015 = (library.crate.field("edition") or "2015") == "2015"
        is_extern = use.node.type == "extern_crate_declaration"
        if not is_extern and (is_2015 or not use.leaf.is_absolute):
            scope = library.root if is_2015 else module
            contents = scope.contents
            is_declared = first in contents.items or first in contents.uses
            # A glob seldom brings in a crate's name, and following them all would parse them all.
            is_crate = first in ("std", "core", "alloc") or any(
                each.key.replace("-", "_") == first for each in library.crate.dependencies
            )
            if is_declared or not is_crate:
                found = self.look_up(scope, first, is_public=False).items
                is_prefix = use.leaf.path[1:] or use.leaf.name == "*"
                if usable := tuple(i for i in found if i.kind in _HAVE_MEMBERS or not is_prefix):
                    return usable
        dependency = library.dependency(first)
        return (dependency.as_item,) if dependency else ()

    def public_paths(self, library: Library) -> dict[RustPath, tuple[Item, ...]]:
        """Without the library's name, the shortest first. This parses all of its public modules."""
        found: dict[RustPath, tuple[Item, ...]] = {}
        pending: list[tuple[RustPath, tuple[Module, ...]]] = [((), (library.root,))]
        for prefix, way in pending:
            for name in sorted(self._public_names(way[-1], set())):
                if items := self.look_up(way[-1], name, is_public=True).items:
                    path = (*prefix, name)
                    if not prefix and all(item.kind != "macro" for item in items):
                        items += tuple(_exported_macros(library.root, name))
                    found[path] = tuple(dict.fromkeys((*found.get(path, ()), *items)))
                    if len(path) < _LONGEST_PATH and len(found) < _MAX_PATHS:
                        below = (item.body for item in items if item.kind == "module")
                        pending += ((path, (*way, body)) for body in below if body not in way)
        return found

    def declarations(self, module: Module, name: str) -> list[Node]:
        """The items and imports that make a name public in a module, glob imports included."""
        contents = module.contents
        items = (item.node for item in contents.items.get(name, ()) if item.is_public)
        imports = (use.node for use in contents.uses.get(name, ()) if use.is_public)
        globs = (
            use.node
            for use in contents.uses.get("*", ())
            if use.is_public and self._through_glob(module, use, name, is_public=True).items
        )
        return [*items, *imports] or list(globs)

    def _public_names(self, module: Module, seen: set[Module]) -> set[str]:
        seen.add(module)
        contents = module.contents
        names = {*contents.items, *contents.uses} - {"*", "_"}
        for use in (each for each in contents.uses.get("*", ()) if each.is_public):
            for source in self.target(module, use):
                if source.kind == "module" and source.body not in seen:
                    names |= self._public_names(source.body, seen)
        return names


def _joined(meanings: Iterable[Meaning]) -> Meaning:
    whole = _MISSING
    for meaning in meanings:
        whole |= meaning
    return whole


def _exported_macros(root: Module, name: str) -> Iterator[Item]:
    """`#[macro_export]` puts a macro at the crate's root, whichever module defines it."""
    for node in root.library.macros_named(name):
        if node.type == "token_tree" or "macro_export" in str(attributes_of(node)):
            yield Item(name, "macro", root, node, is_public=True)


def _above(module: Module) -> Item:
    return (module.parent.item if module.parent else None) or module.library.as_item


def _declared_in(owner: Item, name: str, holder: Node | None = None) -> tuple[Item, ...]:
    """A variant, a field, or an item of a trait or of an `impl`."""
    body = (holder or owner.node).child_by_field_name("body")
    members = (each for each in (body.named_children if body else ()))
    named = (each for each in members if name_of(each.child_by_field_name("name")) == name)
    return tuple(Item(name, "member", owner.module, node, is_public=True) for node in named)


def _associated(owner: Item, name: str) -> Meaning:
    """A member of a type or trait. It is missing only if no trait and no macro could give it."""
    if declared := _declared_in(owner, name):
        return Meaning(declared)
    library = owner.module.library
    # Most are beside their type, which spares a search of the whole crate.
    elsewhere = (f.root for f in library.files_with(name, _DEFINES) if owner.name in f.file.text)
    for root in chain(owner.module.nodes, elsewhere):
        for block in impls_of(owner.name, root):
            if declared := _declared_in(owner, name, block):
                return Meaning(declared)
    doubt = Meaning(doubt=f"a trait or a macro may give `{owner.name}` that member")
    has_macro = "!" in text_of(owner.node) and owner.kind == "trait"
    if owner.kind == "alias" or has_macro or owner.node.child_by_field_name("bounds"):
        return doubt
    if owner.kind == "enum" and re.fullmatch(r"[A-Z]\w*[a-z]\w*", name):
        return (
            doubt if any(library.files_with(name, _DEFINES)) or _is_generated(owner) else Meaning()
        )
    if _COMMON_METHOD.fullmatch(name):
        return doubt
    if derives_of(owner.node) - _SMALL_TRAITS or _is_generated(owner):
        return doubt
    for file in chain(library.files_with(owner.name), library.files_with(name, _DEFINES)):
        if _may_add_members(file.root, owner.name, name):
            return doubt
    return Meaning()


def _is_generated(owner: Item) -> bool:
    contents = owner.module.contents
    return bool(contents.open_because) or owner.name in contents.words


def impls_of(type_name: str, root: Node) -> Iterator[Node]:
    return (n for n in _items_in(root) if n.type == "impl_item" and _self_type(n) == type_name)


def _self_type(block: Node) -> str:
    node = block.child_by_field_name("type")
    # As in `impl dyn Trait`.
    inner = node.child_by_field_name("trait") if node and node.type == "dynamic_type" else node
    return "".join(path_of(inner)[-1:])


def _items_in(root: Node) -> Iterator[Node]:
    """Those of inline modules too."""
    pending = list(root.named_children)
    for node in pending:
        yield node
        body = node.child_by_field_name("body") if node.type == "mod_item" else None
        pending += body.named_children if body else ()


def _may_add_members(root: Node, type_name: str, name: str) -> bool:
    for node in _items_in(root):
        if node.type == "impl_item" and _self_type(node) == type_name:
            trait = "".join(path_of(node.child_by_field_name("trait"))[-1:])
            body = node.child_by_field_name("body")
            parts = body.named_children if body else ()
            has_macro = any(
                part.type in ("macro_invocation", "expression_statement") for part in parts
            )
            is_marked = any(
                not each.startswith(("cfg", "doc", "allow")) for each in attributes_of(node)
            )
            if has_macro or is_marked or (trait and trait not in _SMALL_TRAITS):
                return True
        elif node.type.startswith(("macro_", "expression_", "trait_", "ERROR")):
            sought = name if node.type == "trait_item" else f"{type_name}|{name}"
            if re.search(rf"\b(?:{sought})\b", text_of(node)):
                return True
    return False
