"""The type of an argument, where a literal, a cast or an annotation makes it plain."""

import re

from tree_sitter import Node

from guards.checks.interop import abi, signature
from guards.checks.interop.parsers import text_of
from guards.checks.kernel_launches.host.syntax import Item, field_text, parts
from guards.checks.kernel_launches.host.values import Lazy, Scope, Variable

_KNOWN = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | {"CUdeviceptr": abi.CUDA_TYPES["CUdeviceptr"]}
_ANNOTATION = re.compile(
    r"((?:&\s*+(?:'\w++\s++)?(?:mut\s++)?)*+)(?:\w*+::)*+(\w++)(<.*)?", re.DOTALL
)
_BUFFERS = ("CudaSlice", "CudaView", "CudaViewMut")
_SUFFIX = re.compile(r"(?:0x[\da-fA-F_]++(?=[iu])|(?!0x)[\d_.]++(?:[eE][-+]?\d++_?)?)([iuf]\w++)")
_ADDRESS = re.compile(r"(?:\w*+::)*+addr_of(?:_mut)?!\s*+\(\s*+(\w++)\s*+\)")
_CONVERSION = re.compile(r"(\w++)::from|(\w++)::try_from")
_LOCAL_SUFFIX = re.compile(r"(?<=\w)__\d++\b")
_NUMBERS = {"integer_literal": "i32", "float_literal": "f64"}
_LONGEST_TEXT = 40
_MOST_HOPS = 32


def argument(given: Lazy, is_address: bool = False) -> signature.Value:
    """With `is_address`, the launch is given a raw pointer to the value."""
    node, scope = given.node, given.scope
    if node is None or scope is None:
        return signature.Value(abi.UNKNOWN, "_")
    if is_address:
        text, written = _pointee(node, scope)
    else:
        node = _bare(node)
        # Nothing else gives a number that stands here a type.
        text, written = _text(node, scope), _written(node, scope) or _NUMBERS.get(node.type, "")
    name = text if text.isidentifier() else ""
    text = signature.one_line(text)
    text = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."
    found = _ANNOTATION.fullmatch(written)
    if found is None or (is_address and found[1]):
        return signature.Value(abi.UNKNOWN, text, name)
    if found[2] in _BUFFERS and not is_address:
        return signature.Value(abi.HANDLE, text, name)
    meaning = _KNOWN.get(found[2], abi.UNKNOWN)
    if meaning.size and (name or not text.endswith(found[2])):
        text = f"{text}: {found[2]}"
    return signature.Value(meaning if meaning.size else abi.UNKNOWN, text, name)


def _text(node: Node, scope: Scope) -> str:
    """A macro's own variable is shown as what the macro was given."""
    text = text_of(node)
    bound = scope.names.get(text) if _LOCAL_SUFFIX.search(text) else None
    if isinstance(bound, Lazy) and bound.node:
        text = text_of(_bare(bound.node))
    return _LOCAL_SUFFIX.sub("", text)


def _bare(node: Node) -> Node:
    while node.type in ("reference_expression", "parenthesized_expression") and parts(node):
        node = parts(node)[-1]
    return node


def _pointee(node: Node, scope: Scope) -> tuple[str, str]:
    while node.type == "type_cast_expression" and field_text(node, "type").startswith("*"):
        node = parts(node)[0]
    if node.type == "reference_expression" and (value := node.child_by_field_name("value")):
        return text_of(value), _written(value, scope)
    if address := _ADDRESS.fullmatch(text_of(node)):
        return address[1], _of_name(address[1], scope, 0)
    return text_of(node), ""


def _written(node: Node, scope: Scope, hops: int = 0) -> str:
    """The type of the expression as it is written somewhere, or nothing."""
    kind, inner = node.type, parts(node)
    if kind == "identifier":
        return _of_name(text_of(node), scope, hops)
    if kind == "type_cast_expression":
        return field_text(node, "type")
    if kind in _NUMBERS:
        suffix = _SUFFIX.fullmatch(text_of(node))
        return suffix[1] if suffix else ""
    if kind == "boolean_literal":
        return "bool"
    if kind == "reference_expression" and inner:
        written = _written(inner[-1], scope, hops)
        return written and f"&{written}"
    if kind in ("parenthesized_expression", "unary_expression", "try_expression") and inner:
        written = _written(inner[0], scope, hops)
        return written.removeprefix("&").removeprefix("mut ") if kind[0] == "u" else written
    if kind == "call_expression" and (made := _CONVERSION.fullmatch(field_text(node, "function"))):
        return made[1] or made[2]
    return ""


def _of_name(name: str, scope: Scope, hops: int) -> str:
    bound = scope.names.get(name)
    if bound is None:
        constants = (item for item in scope.source.items if item[:2] == ("const", name))
        types = {field_text(item.node, "type") for item in constants}
        return types.pop() if len(types) == 1 else ""
    if isinstance(bound, Item):
        return field_text(bound.node, "type")
    bound = bound.initial if isinstance(bound, Variable) else bound
    if bound.annotation or not (bound.node and bound.scope) or hops > _MOST_HOPS:
        return bound.annotation
    return _written(bound.node, bound.scope, hops + 1)
