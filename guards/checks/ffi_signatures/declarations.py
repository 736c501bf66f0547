"""Finds the functions that a Rust file declares in `extern` blocks, or hands to a macro."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from guards.rust.parser import (
    COMMENTS,
    STRINGS,
    TOKEN_TREES,
    ParsedFile,
    attributes_of,
    field_text,
    has_braces,
    item_of_keyword,
    name_of,
    parts,
    require_well_formed,
    string_value,
    text_of,
    tokens_matching,
)

_C_ABIS = ("C", "cdecl", "system", "sysv64")
_OTHER_ABIS = ("stdcall", "fastcall", "thiscall", "vectorcall", "win64", "aapcs", "efiapi")

# These three are text searches. They only choose the files to parse, and where to look in them.
_BLOCK_START = r'extern\s*+(?:r?#*+"[\w-]++"#*+\s*+)?[{/]'
_FREE_FUNCTION = r"fn\s++(?:r#)?(\w++)(?![^(){};]*+\(\s*+&?(?:'\w++ )?(?:mut )?self\b)"
_WITHOUT_BODY = _FREE_FUNCTION + r"(?:[^{};f]++|f(?!n\s))*+(?!\{)"

_NOT_NATIVE = re.compile(r"\bwasm_bindgen\b|\bwasm_import_module\b")
_OTHER_TARGET = re.compile(
    r"""cfg\(\s*+(?:all\()?\s*+(?:windows\b | not\(unix\) | not\(target_os\s*+=\s*+"linux"
    | target_os\s*+=\s*+"(?!linux"|cuda") | target_family\s*+=\s*+"(?!unix")
    | target_pointer_width\s*+=\s*+"(?!64") | not\(target_pointer_width\s*+=\s*+"64"
    | target_arch\s*+=\s*+"(?:x86|arm|\w+32)")""",
    re.VERBOSE,
)
_NOT_LINUX = "it is not built for 64-bit Linux"
_THROUGH_MACRO = "it is declared through a macro"
_MADE_BY_MACRO = "a macro makes the functions of this `extern` block"
_NOT_PARSED = "this part of an `extern` block cannot be parsed"


class ExternFunction(NamedTuple):
    source: ParsedFile
    # It is empty where it is not known.
    symbol: str
    byte: int
    # It is None where a macro has yet to make a declaration of the text.
    node: Node | None = None
    # The reason why the function cannot be compared, if there is one.
    obstacle: str = ""

    @property
    def offset(self) -> int:
        return self.source.offset(self.byte)


def extern_functions(source: ParsedFile) -> list[ExternFunction]:
    text = source.file.text
    if "extern" not in text or not re.search(_BLOCK_START, text):
        return []
    require_well_formed(source)
    found: list[ExternFunction] = []
    for keyword in tokens_matching(source, _BLOCK_START):
        block = item_of_keyword(source, keyword)
        is_in_macro = keyword.parent is not None and keyword.parent.type in TOKEN_TREES
        body = block and block.type == "foreign_mod_item" and block.child_by_field_name("body")
        if block and body:
            if body.children[-1].is_missing and not is_in_macro:
                offset = source.offset(keyword.start_byte)
                raise source.file.unreadable(offset, "this `extern` block is never closed")
            found += _functions_of_block(source, block, body)
        elif block is None or block.has_error:
            obstacle = _MADE_BY_MACRO if is_in_macro else _NOT_PARSED
            found.append(ExternFunction(source, "", keyword.start_byte, None, obstacle))
    return found


def _functions_of_block(source: ParsedFile, block: Node, body: Node) -> Iterator[ExternFunction]:
    modifier = next(child for child in block.children if child.type == "extern_modifier")
    written = [string_value(child) for child in modifier.children if child.type in STRINGS]
    abi = written[0].removesuffix("-unwind") if written else "C"
    conditions = attributes_of(block)
    if abi not in _C_ABIS + _OTHER_ABIS or any(map(_NOT_NATIVE.search, conditions)):
        return
    obstacle = "" if abi in _C_ABIS else f"its ABI is `{abi}`"
    obstacle = _NOT_LINUX if any(map(_OTHER_TARGET.match, conditions)) else obstacle
    attributes: list[Node] = []
    for item in body.named_children:
        if item.type == "attribute_item":
            attributes += parts(item)
        elif item.is_error:
            # The grammar does not know `safe`, which may stand between attributes and their item.
            if re.search(r"\bfn\s", text_of(item)):
                reason = _MADE_BY_MACRO if "$" in text_of(body) else _NOT_PARSED
                yield ExternFunction(source, "", item.start_byte, None, reason)
        elif item.type not in COMMENTS:
            name = item.child_by_field_name("name") if item.type.startswith("function") else None
            # In a template for `quote!`, the name is `#name`.
            if name and name.type == "identifier" and source.data[name.start_byte - 1] != ord("#"):
                yield _declared(source, item, name, attributes, obstacle)
            elif name:
                yield ExternFunction(source, "", item.start_byte, None, _MADE_BY_MACRO)
            elif item.type in ("macro_invocation", "expression_statement"):
                yield _given_to_macro(source, item)
            attributes = []


def _declared(
    source: ParsedFile, function: Node, name: Node, attributes: list[Node], obstacle: str
) -> ExternFunction:
    symbol = name_of(name)
    for attribute in attributes:
        if "link_name" not in text_of(attribute) or text_of(attribute).startswith("doc"):
            continue
        value = attribute.child_by_field_name("value")
        if value and value.type in STRINGS and string_value(value):
            # bindgen starts a name with byte 1, which asks the linker to take it as it is.
            symbol = string_value(value).removeprefix("\x01")
        else:
            obstacle = "a macro or a condition gives its `link_name`"
    if any(_OTHER_TARGET.match(text_of(attribute)) for attribute in attributes):
        obstacle = _NOT_LINUX
    return ExternFunction(source, symbol, name.start_byte, function, obstacle)


def _given_to_macro(source: ParsedFile, call: Node) -> ExternFunction:
    """Describes a macro call inside an `extern` block, by its first function if it shows one."""
    if named := re.compile(_FREE_FUNCTION.encode()).search(source.data, *call.byte_range):
        return ExternFunction(source, named[1].decode(), named.start(1), None, _THROUGH_MACRO)
    return ExternFunction(source, "", call.start_byte, None, _MADE_BY_MACRO)


def names_without_body(text: str) -> list[str]:
    """Returns the names that `functions_in_macro_calls` may find, without parsing the text."""
    return re.findall(_WITHOUT_BODY, text) if "!" in text else []


def functions_in_macro_calls(source: ParsedFile) -> Iterator[ExternFunction]:
    """Yields each `fn NAME` without a body in a macro call, which may put it in a block."""
    for keyword in tokens_matching(source, _WITHOUT_BODY):
        name = keyword.next_sibling
        if name and _is_loose_in_macro_call(keyword) and not _has_body(name):
            yield ExternFunction(source, name_of(name), name.start_byte, None, _THROUGH_MACRO)


def _has_body(name: Node) -> bool:
    token: Node | None = name
    while token and token.type not in (";", "fn") and not has_braces(token):
        token = token.next_sibling
    return token is not None and has_braces(token)


def _is_loose_in_macro_call(keyword: Node) -> bool:
    """A function in a trait or an `extern` block is not loose: its block says what it is."""
    group = keyword.parent
    if group is None or group.type not in TOKEN_TREES:
        return False
    if has_braces(group) and not {"trait", "extern"}.isdisjoint(words_before(group)):
        return False
    while group and group.type in TOKEN_TREES:
        group = group.parent
    return group is not None and bool(field_text(group, "macro"))


def words_before(group: Node) -> list[str]:
    """Returns the tokens that lead from the previous item of a macro's input to this group."""
    words = []
    token = group.prev_sibling
    while token and token.type != ";" and not has_braces(token):
        words.append(text_of(token))
        token = token.prev_sibling
    return words[::-1]
