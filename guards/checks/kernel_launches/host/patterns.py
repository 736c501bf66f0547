"""Gives the names of a pattern their values, and tells whether a pattern can match."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.interop.parsers import text_of
from guards.checks.kernel_launches.holes import has_hole
from guards.checks.kernel_launches.host.interpreter import Interpreter, Operand
from guards.checks.kernel_launches.host.syntax import STRINGS, field_text, parts, string_value
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Constant,
    Lazy,
    Scope,
    Text,
    Value,
    Variable,
    alternatives,
    peek,
    unknown_from,
)

_BINDERS = ("identifier", "shorthand_field_identifier", "self")
_SIMPLE = re.compile(r"(?:\w++::)++([A-Z]\w*+)|(true|false|\d++)")


def bind(run: Interpreter, pattern: Node | None, value: Operand, scope: Scope) -> Scope:
    found = dict(_bindings(run, pattern, value)) if pattern else {}
    return with_names(scope, found)


def with_names(scope: Scope, found: dict[str, Operand]) -> Scope:
    changing = {name for name, value in found.items() if isinstance(value, Variable)}
    watched = scope.watched | changing if changing else scope.watched
    return Scope(scope.source, scope.function, {**scope.names, **found}, watched, scope.trail)


def watching(scope: Scope, name: str) -> Scope:
    return replace(scope, watched=scope.watched | {name})


def _bindings(run: Interpreter, pattern: Node, value: Operand) -> Iterator[tuple[str, Operand]]:
    kind = pattern.type
    if kind in _BINDERS:
        if not text_of(pattern)[:1].isupper():
            yield text_of(pattern), value
        return
    whole = run.read(value)
    inner = [child for child in pattern.children if child.is_named or child.type == "_"]
    inner = [child for child in inner if "comment" not in child.type]
    unknown = Lazy(partial(unknown_from, whole, text_of(pattern)))
    if kind == "mut_pattern":
        # Where it is changed is not followed.
        yield from _bindings(run, inner[-1], unknown)
    elif kind in ("reference_pattern", "ref_pattern", "match_pattern"):
        yield from (
            _bindings(run, inner[0 if kind == "match_pattern" else -1], value) if inner else ()
        )
    elif kind == "tuple_struct_pattern" and field_text(pattern, "type") in ("Some", "Ok"):
        yield from _bindings(run, inner[-1], Lazy(None, whole))
    elif kind in ("tuple_pattern", "slice_pattern") and ".." not in text_of(pattern):
        for index, child in enumerate(inner):
            yield from _bindings(run, child, Lazy(partial(run.field_of, whole, str(index))))
    elif kind == "struct_pattern" and "::" not in field_text(pattern, "type"):
        for child in inner[1:]:
            if name := child.child_by_field_name("name"):
                part = Lazy(partial(run.field_of, whole, text_of(name)))
                yield from _bindings(run, child.child_by_field_name("pattern") or name, part)
    elif kind != "scoped_identifier":
        for child in inner:
            yield from _bindings(run, child, unknown)


def if_plain(value: Lazy) -> Value:
    """The value if it is written as a literal or a variant, and else nothing: it may be costly."""
    found: object = value
    if all(isinstance(each, Constant) for each in peek(value)):
        return value
    while isinstance(found, Lazy) and found.node and found.scope:
        if found.node.type in (*STRINGS, "boolean_literal", "integer_literal", "scoped_identifier"):
            return value
        found = found.scope.names.get(text_of(found.node).lstrip("&*"))
    return NOTHING


def matches(pattern: Node | None, value: Value) -> bool | None:
    """None where the value or the pattern is not plain enough to tell."""
    found = alternatives(value)
    if pattern is None or len(found) != 1:
        return None
    if pattern.type in ("match_pattern", "or_pattern"):
        guard = pattern.child_by_field_name("condition")
        each = [matches(child, value) for child in parts(pattern) if child != guard]
        if each and all(answer is False for answer in each):
            return False
        return True if any(each) and not guard else None
    known = found[0]
    if isinstance(known, Text) and pattern.type in STRINGS and not has_hole(known.value):
        return known.value == string_value(pattern)
    if isinstance(known, Constant) and (simple := _SIMPLE.fullmatch(text_of(pattern))):
        return known.text == (simple[1] or simple[2])
    return None
