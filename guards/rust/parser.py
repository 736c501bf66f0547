"""A Rust file as a syntax tree, and the imports and attributes in it."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from guards.repo.text import TextFile
from guards.rust import RustPath

COMMENTS = ("line_comment", "block_comment")


@cache
def language() -> Language:
    return Language(tree_sitter_rust.language())


def parse(source: bytes) -> Node:
    return Parser(language()).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def name_of(node: Node | None) -> str:
    return text_of(node).removeprefix("r#")


class ParsedFile:
    """A tree counts bytes, where a `TextFile` counts characters."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        # A byte that is no UTF-8 becomes `?`, and so stays one character.
        self.data = file.text.encode(errors="replace")

    @cached_property
    def root(self) -> Node:
        return parse(self.data)

    def offset(self, byte: int) -> int:
        is_ascii = len(self.data) == len(self.file.text)
        return byte if is_ascii else len(self.data[:byte].decode(errors="ignore"))


class Import(NamedTuple):
    # The name that it brings in, or `*` for a glob.
    name: str
    path: RustPath
    # Whether it starts with `::`.
    is_absolute: bool = False


def imports_of(declaration: Node) -> Iterator[Import]:
    """Each leaf of a `use_declaration`."""
    root = declaration.child_by_field_name("argument")
    pending: list[tuple[Node, RustPath]] = [(root, ())] if root else []
    for node, prefix in pending:
        if node.type == "use_list":
            pending += ((each, prefix) for each in node.named_children if each.type not in COMMENTS)
        elif node.type == "scoped_use_list":
            head = node.child_by_field_name("path")
            members = node.child_by_field_name("list")
            pending += [(members, prefix + (path_of(head) if head else ("",)))] if members else []
        else:
            name, path = _leaf(node, prefix)
            if name:
                yield Import(name, path[1:] if path[:1] == ("",) else path, path[:1] == ("",))


def _leaf(node: Node, prefix: RustPath) -> tuple[str, RustPath]:
    if node.type == "use_wildcard":
        inner = next((each for each in node.named_children if each.type not in COMMENTS), None)
        return "*", prefix + path_of(inner)
    is_renamed = node.type == "use_as_clause"
    path = prefix + path_of(node.child_by_field_name("path") if is_renamed else node)
    path = path[:-1] if path[1:] and path[-1] == "self" else path
    return name_of(node.child_by_field_name("alias")) if is_renamed else "".join(path[-1:]), path


def path_of(node: Node | None) -> RustPath:
    """Without generic arguments. A leading `::` is a blank first segment."""
    names: list[str] = []
    while node:
        if node.type.startswith("generic_type"):
            node = node.child_by_field_name("type")
        elif node.type.startswith("scoped_"):
            names.append(name_of(node.child_by_field_name("name")))
            node = node.child_by_field_name("path")
            names += [] if node else [""]
        else:
            names.append(name_of(node))
            break
    return tuple(reversed(names))


def preamble_of(item: Node) -> Iterator[Node]:
    """The attributes and comments in front of an item, nearest first."""
    node = item.prev_sibling
    while node and node.type in ("attribute_item", *COMMENTS):
        yield node
        node = node.prev_sibling


def attributes_of(item: Node) -> list[str]:
    """What stands between `#[` and `]`."""
    attributes = (each for each in preamble_of(item) if each.type == "attribute_item")
    return [text_of(each).partition("[")[2][:-1].strip() for each in attributes]
