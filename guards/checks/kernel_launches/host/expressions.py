"""Interprets literals, names, fields, indexing and macro calls."""

import re
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.kernel_launches.host import macro_rules, strings
from guards.checks.kernel_launches.host.fields import field_of, typed
from guards.checks.kernel_launches.host.interpreter import Handler, Interpreter
from guards.checks.kernel_launches.host.project import PLAIN_CRATES
from guards.checks.kernel_launches.host.strings import included
from guards.checks.kernel_launches.host.syntax import (
    WORD,
    HostItem,
    HostPosition,
    HostSource,
    is_conditional,
    segments,
    type_name,
)
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Closure,
    Constant,
    Lazy,
    ListValue,
    LoadedKernel,
    LocalScope,
    MapEntry,
    Struct,
    TextValue,
    Unknown,
    Value,
    Variable,
    alternatives,
    each_of,
    either,
    force,
    unknown_from,
)
from guards.rust.parser import STRINGS, field_text, parts, string_value, text_of

_DIGITS = re.compile(r"(\d++)(?:_?[iu]\w++)?")
_MAX_MACRO_DEPTH = 80
_DIVERGING = ("panic", "unreachable", "todo", "unimplemented", "bail")
_READING = (
    "print",
    "println",
    "eprint",
    "eprintln",
    "addr_of",
    "addr_of_mut",
    "cfg",
    "trace",
    "debug",
    "info",
    "warn",
    "error",
)
_WITH_ARGUMENTS = ("format", "formatcp", "concat", "concatcp", "include_str", "include_bytes")


def _inner(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    """References and the like count as what they hold."""
    inner = parts(node)
    value = run.evaluate(inner[-1] if inner else None, scope)
    is_operator = node.type == "unary_expression" and not text_of(node).startswith("*")
    is_shared = node.type == "reference_expression" and len(inner) == 1
    return Unknown(text_of(node)) if is_operator else run.read(value) if is_shared else value


def _cast(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    value = run.fixed(parts(node)[0], scope)
    return value if field_text(node, "type").startswith("&") else Unknown(text_of(node))


def _constant(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    text = text_of(node)
    digits = _DIGITS.fullmatch(text)
    return Constant(digits[1]) if digits else Constant(text) if text.isalpha() else Unknown(text)


def _items(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    elements = tuple(run.fixed(child, scope) for child in parts(node))
    if node.child_by_field_name("length"):
        return ListValue((), is_open=True)
    is_open = any(map(is_conditional, node.named_children))
    return ListValue(elements, is_open, is_tuple=node.type == "tuple_expression")


def _struct(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    fields = []
    for child in parts(node.child_by_field_name("body")):
        name = ".." if child.type == "base_field_initializer" else text_of(parts(child)[0])
        fields.append((name, run.fixed(parts(child)[-1], scope)))
    return made_struct(run, type_name(field_text(node, "name")), fields, scope)


def made_struct(
    run: Interpreter, name: str, fields: list[tuple[str, Lazy]], scope: LocalScope
) -> Value:
    struct = Struct(
        scope.function.self_type if name == "Self" else name, scope.source, tuple(fields)
    )
    run.log.structs.append((scope, struct))
    return struct


def _field(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    holder = run.fixed(parts(node)[0], scope)

    def named(value: Value) -> Value:
        is_plain = isinstance(value, Unknown) and not value.is_spare
        return (
            replace(value, text=text_of(node)) if is_plain and isinstance(value, Unknown) else value
        )

    return Lazy(lambda: each_of(field_of(run, holder, field_text(node, "field")), named))


def _index(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    holder, key = parts(node)[0], parts(node)[-1]
    if text_of(key) == "..":
        return run.evaluate(holder, scope)
    if key.type == "range_expression":
        return Unknown(text_of(node))
    return Lazy(partial(element_of, run.fixed(holder, scope), run.fixed(key, scope)))


def element_of(holder: Value, key: Value) -> Value:
    keys = alternatives(key)

    def one(each: Value) -> Value:
        if isinstance(each, LoadedKernel):
            # It was collected from an iterator, as one for each device.
            return each
        if not isinstance(each, ListValue) or not each.elements:
            return MapEntry(either(keys), is_outside=unknown_from(each, "").is_outside)
        if all(isinstance(one_key, TextValue) for one_key in keys):
            return _looked_up(each, keys)
        if len(keys) == 1 and isinstance(keys[0], Constant) and keys[0].text.isdigit():
            index = int(keys[0].text[:9])
            return each.elements[index] if index < len(each.elements) else NOTHING
        return either(each.elements)

    return each_of(holder, one)


def _looked_up(pairs: ListValue, keys: tuple[Value, ...]) -> Value:
    """Looks keys up in a map that was collected from pairs."""
    wanted = {key.value for key in keys if isinstance(key, TextValue)}
    found = [
        pair.elements[1]
        for pair in map(force, pairs.elements)
        if isinstance(pair, ListValue) and len(pair.elements) == 2
        if isinstance(key := force(pair.elements[0]), TextValue) and key.value in wanted
    ]
    return either(found) if found else MapEntry(either(keys))


def value_of_name(run: Interpreter, written: str, scope: LocalScope) -> Value:
    bound = scope.names.get(written)
    if isinstance(bound, HostItem):
        return _value_of_constant(run, bound)
    if bound is not None:
        return bound
    return NOTHING if written == "None" else Lazy(partial(_value_of_path, run, written, scope))


def _value_of_path(run: Interpreter, written: str, scope: LocalScope) -> Value:
    project = run.project
    path = project.full_path(segments(written), scope.source)
    *_, holder, name = "", *path
    if project.is_foreign(path):
        return Unknown(written, is_outside=path[0] not in PLAIN_CRATES)
    if len(path) == 1 and re.search(rf"\bconst\s++{name}\b", scope.function.header):
        # A const generic hides every constant of its name.
        return Unknown(written)
    if holder[:1].isupper():
        own = scope.function.self_type if holder == "Self" else holder
        if project.holders("enum", own) and not project.items("const", name, own):
            return Constant(name, own)
        found = _associated(run, name, own, written, scope)
    else:
        found = [item for item in project.items("const", name) if item.owner is None]
        found = project.visible(found, path, scope.source)
        if not found and project.holders("struct", name):
            return Struct(name, scope.source)
    if not found:
        return Unknown(
            written, is_outside=len(path) == 1 and project.has_foreign_glob(scope.source)
        )
    value = either(_value_of_constant(run, item) for item in found)
    if len(found) > 1 and not all(item.self_type for item in found):
        # Only one of these namesakes is meant, and a trait's default may never be used.
        return each_of(
            value, lambda v: replace(v, is_literal=False) if isinstance(v, TextValue) else v
        )
    return value


def _associated(
    run: Interpreter, name: str, own: str, written: str, scope: LocalScope
) -> list[HostItem]:
    """Finds an associated constant in the type, or else in every `impl` of its trait bounds."""
    project, function = run.project, scope.function
    found = [i for i in project.items("const", name) if i.node.child_by_field_name("value")]
    beside = [item for item in found if item.owner and item.owner == function.owner]
    if written.startswith("Self") and beside and function.self_type:
        return beside
    bounds = set(WORD.findall(function.header + " " + written))
    bound = [item for item in found if item.trait and item.trait in bounds]
    of_type = [item for item in bound or found if own and item.self_type == own]
    if of_type:
        return project.nearest(of_type, scope.source.file)
    return [] if project.is_type(own) and len(bound) > 1 else bound


def _value_of_constant(run: Interpreter, item: HostItem) -> Value:
    def compute() -> Value:
        scope = LocalScope(item.source, item)
        given = item.node.child_by_field_name("value")
        value = run.value(given, scope) if given and item.kind == "const" else Unknown(item.name)
        return typed(run, value, field_text(item.node, "type"), scope)

    return Lazy(partial(run.once, ("constant", item), compute))


def _path(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    return value_of_name(run, text_of(node), scope)


def loosen_mentioned(run: Interpreter, node: Node, scope: LocalScope) -> None:
    for word in scope.watched.intersection(WORD.findall(text_of(node))):
        if isinstance(variable := scope.names.get(word), Variable):
            run.loosen(variable)


def _macro_call(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    path = run.project.full_path(segments(field_text(node, "macro")), scope.source)
    name = path[-1]
    if name in _DIVERGING:
        run.frame.has_ended = True
        return NOTHING
    if name in _READING:
        return Unknown(text_of(node))
    if name in ("env", "option_env"):
        return Unknown(text_of(node), is_outside="CARGO_MANIFEST_DIR" not in text_of(node))
    if name == "stringify":
        return TextValue(text_of(parts(node)[-1])[1:-1].strip(), scope.at(node))
    if name in _WITH_ARGUMENTS:
        return run.later(partial(_text_of_macro, run, name, node, scope))
    if (
        run.log.is_quiet
        and name != "vec"
        and not scope.watched.isdisjoint(WORD.findall(text_of(node)))
    ):
        # Only a value is wanted, and expanding the macro for its effects would take long.
        loosen_mentioned(run, node, scope)
        return run.later(partial(_macro_call, run, node, replace(scope, watched=frozenset())))
    local = scope.names.get(f"{name}!")
    found = [local] if isinstance(local, HostItem) else run.project.items("macro", name)
    found = run.project.nearest(found, scope.source.file)
    place = scope.at(node)
    if name != "vec" and found and len(scope.trail) < _MAX_MACRO_DEPTH:
        if place not in run.expansions:
            # Of several definitions, the one above the call is in force.
            above = [m for m in found if m.source is scope.source and m.node.end_byte < place.byte]
            macro = max(above, key=lambda m: m.node.end_byte) if above else found[0]
            is_clear = above or len(found) == 1
            run.expansions[place] = (
                macro_rules.expand(macro, scope.source, node, True) if is_clear else None
            )
        if (source := run.expansions[place]) and not source.root.has_error:
            run.spend(30 + len(source.data) // 4)
            inner = replace(scope, source=source, trail=(*scope.trail, (place, False)))
            return run.evaluate(parts(parts(source.root)[0])[0], inner)
    elif listed := _macro_arguments(run, node, scope):
        value = run.evaluate(*listed)
        if name == "vec" or "assert" in name:
            return value
    loosen_mentioned(run, node, scope)
    return Unknown(text_of(node))


def _macro_arguments(
    run: Interpreter, node: Node, scope: LocalScope
) -> tuple[Node, LocalScope] | None:
    """Parses the input of a macro as the elements of an array."""
    tree = parts(node)[-1]
    place, inside = scope.at(tree), HostPosition(scope.source, tree.start_byte + 1)
    if place not in run.expansions:
        pieces = [(b"[", place), ((tree.text or b"")[1:-1], inside), (b"];", place)]
        run.expansions[place] = HostSource(scope.source.file, pieces)
    source = run.expansions[place]
    if source is None or source.root.has_error:
        return None
    return parts(parts(source.root)[0])[0], replace(scope, source=source)


def _text_of_macro(run: Interpreter, name: str, node: Node, scope: LocalScope) -> Value:
    listed = _macro_arguments(run, node, scope)
    if listed is None or not parts(listed[0]):
        return Unknown(text_of(node))
    array, inner = listed
    given: dict[str, Lazy] = {}
    for index, child in enumerate(parts(array), -1):
        if child.type == "assignment_expression":
            given[field_text(child, "left")] = run.fixed(parts(child)[-1], inner)
        else:
            given[str(index)] = run.fixed(child, inner)
    first, *_ = given.values()
    if name.startswith("concat"):
        return strings.concatenated(list(given.values()))
    if name.startswith("include"):
        return each_of(first, partial(included, run.project, scope.at(node).written.file))

    def argument(key: str) -> Value:
        return given.get(key) or run.read(value_of_name(run, key, scope))

    return each_of(
        first, lambda v: strings.formatted(v, argument) if isinstance(v, TextValue) else v
    )


HANDLERS: dict[str, Handler] = {
    "macro_invocation": _macro_call,
    **dict.fromkeys(STRINGS, lambda _, node, scope: TextValue(string_value(node), scope.at(node))),
    **dict.fromkeys(("integer_literal", "boolean_literal"), _constant),
    **dict.fromkeys(("identifier", "scoped_identifier", "self"), _path),
    **dict.fromkeys(("tuple_expression", "array_expression"), _items),
    **dict.fromkeys(("reference_expression", "unary_expression", "try_expression"), _inner),
    **dict.fromkeys(("parenthesized_expression", "await_expression"), _inner),
    **dict.fromkeys(("unsafe_block", "async_block", "const_block"), _inner),
    "unit_expression": lambda *_: ListValue(()),
    "type_cast_expression": _cast,
    "struct_expression": _struct,
    "field_expression": _field,
    "index_expression": _index,
    "closure_expression": lambda _, node, scope: Closure(node, scope),
}
