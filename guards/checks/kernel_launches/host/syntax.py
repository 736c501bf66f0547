"""Represents the host's files and macro expansions, and the items and positions in them."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tree_sitter import Node

from guards.repo.text import TextFile
from guards.rust import RustPath
from guards.rust.parser import (
    Import,
    ParsedFile,
    field_text,
    imports_of,
    nodes_matching,
    text_of,
    use_declarations,
)

WORD = re.compile(r"\w+")
_ITEMS = {
    "function_item": "fn",
    "const_item": "const",
    "static_item": "const",
    "struct_item": "struct",
    "macro_definition": "macro",
    "macro_invocation": "call",
}
# They hand on what they hold.
_WRAPPERS = re.compile(
    r"(?:&\s*+(?:'\w++)?|\*const\b|\*|mut\b|dyn\b|impl\b|\s|'\w++\s*+,|(?:\w*+::)++|(?:Arc|Rc|Box"
    r"|Option|\w*Result|Mutex|RwLock|RefCell|Once\w++|Lazy\w*+|\w*Guard|Ref|RefMut|Pin)<)*+(\w*+)"
)


class HostPosition(NamedTuple):
    source: "HostSource"
    byte: int

    @property
    def in_file(self) -> "HostPosition":
        """The position in a real file from which macros have copied this text."""
        place = self
        while origins := place.source.origins:
            start, origin = origins[bisect_right(origins, place.byte, key=lambda at: at[0]) - 1]
            place = HostPosition(origin.source, origin.byte + place.byte - start)
        return place

    @property
    def written(self) -> "HostSource":
        return self.in_file.source

    @property
    def offset(self) -> int:
        """The offset in the real file, counted in characters."""
        source, byte = self.in_file
        return source.offset(byte)


class HostItem(NamedTuple):
    kind: str
    name: str
    source: "HostSource"
    node: Node
    # The `impl` or `trait` in which it stands.
    owner: Node | None = None
    module: str = ""

    @property
    def self_type(self) -> str:
        return type_name(text_of(self.owner and self.owner.child_by_field_name("type")))

    @property
    def trait(self) -> str:
        name = "trait" if self.owner and self.owner.type == "impl_item" else "name"
        return type_name(text_of(self.owner and self.owner.child_by_field_name(name)))

    @property
    def header(self) -> str:
        """The text before the item's body and before that of its `impl`, with their bounds."""
        nodes = filter(None, (self.owner, self.node))
        ends = ((node, node.child_by_field_name("body")) for node in nodes)
        spans = (self.source.data[node.start_byte : body.start_byte] for node, body in ends if body)
        return b" ".join(spans).decode()


class HostSource(ParsedFile):
    """A Rust file, or the code that a macro call in it expands to."""

    def __init__(self, file: TextFile, pieces: Sequence[tuple[bytes, HostPosition]] = ()) -> None:
        """An expansion is given as `pieces` of text, each with the place that it is copied from."""
        if pieces:
            self.file, self.data = file, b"".join(text for text, _ in pieces)
        else:
            super().__init__(file)
        starts = accumulate((len(text) for text, _ in pieces), initial=0)
        self.origins = [(start, place) for start, (_, place) in zip(starts, pieces, strict=False)]

    @cached_property
    def items(self) -> list[HostItem]:
        """The items that stand outside functions."""
        found = []
        pending: list[tuple[Node, Node | None, str]] = [(self.root, None, "")]
        while pending:
            holder, owner, module = pending.pop()
            for node in holder.named_children:
                kind = node.type
                if kind in _ITEMS:
                    found.append(item_of(self, node, owner, module))
                elif kind in ("expression_statement", "ERROR"):
                    pending.append((node, owner, module))
                elif body := node.child_by_field_name("body"):
                    if kind == "mod_item":
                        pending.append((body, None, field_text(node, "name")))
                    elif kind in ("impl_item", "trait_item"):
                        pending.append((body, node, module))
        return found

    @cached_property
    def _all_imports(self) -> list[Import]:
        return [each for declaration in use_declarations(self) for each in imports_of(declaration)]

    @cached_property
    def imports(self) -> dict[str, RustPath]:
        """The path of each name that is imported anywhere in the file. A glob is named `*`."""
        return {each.name: each.path for each in self._all_imports if each.path}

    @cached_property
    def globs(self) -> list[RustPath]:
        return [each.path for each in self._all_imports if each.name == "*"]

    def strings_with(self, pattern: str) -> list[Node]:
        parents = (n.parent for n in nodes_matching(self, pattern) if n.type == "string_content")
        return list(dict.fromkeys(filter(None, parents)))

    def functions_with(self, pattern: str) -> list[HostItem]:
        """Returns the innermost function, or else the constant, around each match in the code."""
        found: dict[Node, HostItem] = {}
        for hit in nodes_matching(self, pattern):
            if "comment" in hit.type or hit.type == "string_content":
                continue
            function = owner = None
            node: Node | None = self.root
            while node and node != hit:
                if node.type in ("impl_item", "trait_item"):
                    owner = node
                elif node.type == "function_item" or (
                    _ITEMS.get(node.type) == "const" and not function
                ):
                    function = node
                node = node.child_with_descendant(hit)
            if function and function not in found:
                found[function] = item_of(self, function, owner)
        return list(found.values())


def item_of(
    source: HostSource, node: Node, owner: Node | None = None, module: str = ""
) -> HostItem:
    name = field_text(node, "macro" if node.type == "macro_invocation" else "name")
    return HostItem(_ITEMS[node.type], name.rpartition(":")[2], source, node, owner, module)


def is_conditional(attribute: Node) -> bool:
    return attribute.type == "attribute_item" and text_of(attribute).startswith("#[cfg(")


def type_name(written: str) -> str:
    """Returns the type inside references and wrappers: `Kernels` for `&'a Arc<gpu::Kernels<T>>`."""
    match = _WRAPPERS.match(written)
    return match[1] if match else ""


def segments(path: str) -> list[str]:
    """Splits a path and drops its generic arguments. `<T as Trait>::NAME` counts as `T::NAME`."""
    if "<" in path:
        path = re.sub(r"^<\s*+(\w++).*>", r"\1", path, flags=re.DOTALL)
        path = re.sub(r"<.*>", "", path, flags=re.DOTALL)
    return WORD.findall(path) or [""]
