"""A Rust file as a syntax tree, and the imports and attributes in it."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser, Range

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


STRINGS = ("string_literal", "raw_string_literal")
TOKEN_TREES = ("token_tree", "token_repetition")
_NOT_CODE = (*COMMENTS, "attribute_item", "inner_attribute_item")
_PROSE = (*COMMENTS, "doc_comment", "string_content")
_QUALIFIERS = ("#", "pub", "unsafe", "token_tree", *COMMENTS)
_ESCAPE = re.compile(r"\\(?:\n\s*+|x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,5})\}|(.))")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "0": "\0"}
_STRING_START = re.compile(r'[bc]?(?:r#*+)?"')


def field_text(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def parts(node: Node | None) -> list[Node]:
    """Returns the children that are neither punctuation, comments nor attributes."""
    return [child for child in node.named_children if child.type not in _NOT_CODE] if node else []


def string_value(literal: Node) -> str:
    text = text_of(literal).replace("\r\n", "\n")
    inside = text[text.find('"') + 1 : text.rfind('"')]
    return inside if literal.type == "raw_string_literal" else _ESCAPE.sub(_unescaped, inside)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3] or "")


def has_braces(node: Node) -> bool:
    """Tells whether the node is a group of tokens in `{ }`."""
    opener = node.child(0) if node.type == "token_tree" else None
    return opener is not None and opener.type == "{"


def node_at(source: ParsedFile, byte: int) -> Node:
    """Returns the smallest node that covers the byte."""
    return source.root.descendant_for_byte_range(byte, byte + 1) or source.root


def token_at(source: ParsedFile, byte: int) -> Node | None:
    """Returns the token that starts at the byte, or None in a comment, a string or a word."""
    node = node_at(source, byte)
    return node if node.start_byte == byte and node.type not in _PROSE else None


def nodes_matching(source: ParsedFile, pattern: str) -> Iterator[Node]:
    """Yields the smallest node at the start of each match, in code, comments and strings alike."""
    return (node_at(source, match.start()) for match in re.finditer(pattern.encode(), source.data))


def tokens_matching(source: ParsedFile, pattern: str) -> Iterator[Node]:
    """Yields each token of the code at which a match starts."""
    matches = re.finditer(pattern.encode(), source.data)
    return filter(None, (token_at(source, match.start()) for match in matches))


def item_of_keyword(source: ParsedFile, keyword: Node) -> Node | None:
    """Returns the item that a keyword such as `type`, `use` or `extern` belongs to."""
    parent = keyword.parent
    if parent is None or parent.type not in TOKEN_TREES:
        return parent.parent if parent and parent.type == "extern_modifier" else parent
    first = last = keyword
    while (before := first.prev_sibling) and before.type in _QUALIFIERS and not has_braces(before):
        first = before
    while last.type != ";" and (after := last.next_sibling) and after.next_sibling:
        if has_braces(last) and keyword.type != "use":
            break
        last = after
    span = Range(first.start_point, last.end_point, first.start_byte, last.end_byte)
    root = Parser(language(), included_ranges=[span]).parse(source.data).root_node
    return next((item for item in parts(root) if item.end_byte > keyword.start_byte), None)


def use_declarations(source: ParsedFile) -> Iterator[Node]:
    """Yields every `use` of the file, at any depth."""
    items = (item_of_keyword(source, each) for each in tokens_matching(source, r"use\b"))
    return (item for item in items if item and item.type == "use_declaration")


def require_well_formed(source: ParsedFile) -> None:
    """Raises `Unreadable` for a merge conflict, or for a comment or string that is never closed.

    The grammar lags behind the language, so any other syntax error may be valid Rust.
    """
    if not source.root.has_error:
        return
    file = source.file
    markers = tokens_matching(source, r"(?m)^(?:<{7}|>{7})")
    if any(markers) and (conflict := file.conflict()):
        raise conflict
    for token in tokens_matching(source, r'/\*|[bc]?(?:r#*+)?"'):
        is_stray = token.is_error or (token.parent is not None and token.parent.is_error)
        if is_stray and (token.type == "/*" or _STRING_START.fullmatch(text_of(token))):
            what = "comment" if token.type == "/*" else "string"
            raise file.unreadable(source.offset(token.start_byte), f"this {what} is never closed")
