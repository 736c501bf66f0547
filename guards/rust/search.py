"""Finds nodes in a parsed Rust file by a text search, which is much faster than walking its tree.

The input of a macro is only a list of tokens to tree-sitter. An item that is written there, as in
`cfg_if!`, is parsed by itself when it is asked for.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node, Parser, Range

from guards.rust.parser import COMMENTS, ParsedFile, language, text_of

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
