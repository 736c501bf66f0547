"""Works out the values of parameters and struct fields.

A field's value comes from the struct's own literal, or else from every literal of its type.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.kernel_launches.host.interpreter import (
    Interpreter,
    Log,
    Operand,
    bind,
    watching,
    with_names,
)
from guards.checks.kernel_launches.host.syntax import HostItem, type_name
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Closure,
    Constant,
    LaunchBuilder,
    Lazy,
    ListValue,
    LoadedKernel,
    LocalScope,
    MapEntry,
    Struct,
    TextValue,
    Trail,
    Unknown,
    Value,
    Variable,
    alternatives,
    each_of,
    either,
    loosened,
    needs_caller,
    peek,
    unknown_from,
    without_caller,
)
from guards.native.abi import RUST_PRIMITIVES
from guards.rust.parser import field_text, parts, text_of

# A struct that is made or changed in more functions than this is no holder of kernels.
_MAX_MAKERS = 40
# With more than these, a field that is itself a struct is known by its type alone.
_FEW_MAKERS = 4
_HOLDERS_OF_TEXT = ("str", "String", "Ptx", "CudaModule")


def typed(run: Interpreter, value: Value, annotation: str, scope: LocalScope) -> Value:
    """Adds what a type annotation says to a value of which nothing else is known."""

    def one(each: Value) -> Value:
        if not isinstance(each, Unknown | TextValue) or (
            isinstance(each, Unknown) and each.is_spare
        ):
            return each
        name = named_type(run, annotation, scope)
        if isinstance(each, TextValue):
            # `into` has made something else of it.
            is_converted = name not in _HOLDERS_OF_TEXT and run.project.is_type(name)
            return Struct(name, scope.source) if is_converted else each
        if name == "LaunchArgs":
            return LaunchBuilder(each, scope.at(scope.function.node), is_open=True)
        if run.project.is_type(name) and not name.startswith("CudaModule"):
            return Struct(name, scope.source, is_parameter=each.is_parameter)
        # It may be an alias, a trait or a type parameter.
        is_own = len(name) < 3 or run.project.holders("impl", name)
        return each if is_own else replace(each, has_foreign_type=True)

    return each_of(value, one)


def named_type(run: Interpreter, annotation: str, scope: LocalScope) -> str:
    name = run.project.full_path([type_name(annotation)], scope.source)[-1]
    return scope.function.self_type if name == "Self" else name


def parameters_of(function: HostItem) -> list[Node]:
    return parts(function.node.child_by_field_name("parameters"))


def entered(
    run: Interpreter, function: HostItem, given: Sequence[Operand], trail: Trail
) -> LocalScope:
    """Binds a function's parameters, and returns the scope of its body."""
    scope = outer = LocalScope(function.source, function, trail=trail)
    for node, each in zip(parameters_of(function), given, strict=True):
        pattern, annotation = node.child_by_field_name("pattern"), field_text(node, "type")
        if isinstance(each, Lazy) and any(isinstance(v, Closure) for v in peek(each)):
            scope = watching(scope, text_of(pattern))
        elif isinstance(each, Lazy) and not (pattern is None and _is_variant(each)):
            compute = partial(typed, run, each, annotation or "Self", outer)
            each = Lazy(compute, node=each.node, scope=each.scope, annotation=annotation)
            is_mutable = node.children[0].type == "mutable_specifier" or "mut " in annotation[:12]
            each = Variable(each) if pattern and is_mutable else each
        scope = bind(run, pattern, each, scope) if pattern else with_names(scope, {"self": each})
    return scope


def _is_variant(value: Value) -> bool:
    return all(isinstance(each, Constant) for each in peek(value))


def run_alone(run: Interpreter, function: HostItem, sought: Iterable[str] = ()) -> Log:
    """Runs a function with nothing known of its parameters but their types.

    With `sought`, only the statements that have one of those words are of interest.
    """
    types = (type_name(field_text(node, "type")) for node in parameters_of(function))
    # A number or an enum is not worth a search for the callers.
    given = [
        Lazy(
            None,
            Unknown(
                is_parameter=name not in RUST_PRIMITIVES and not run.project.holders("enum", name)
            ),
        )
        for name in types
    ]
    scope = entered(run, function, given, ())
    scope = replace(scope, watched=scope.watched.union(sought))
    body = function.node.child_by_field_name("body" if function.kind == "fn" else "value")
    log = Log(is_quiet=bool(sought))
    run.apart(partial(run.call, body, scope), {}, log)
    return log


def field_of(run: Interpreter, value: Value, name: str) -> Value:
    return each_of(value, partial(_field, run, name))


def _field(run: Interpreter, name: str, holder: Value) -> Value:
    if isinstance(holder, ListValue) and name.isdigit() and int(name) < len(holder.elements):
        return holder.elements[int(name)]
    if isinstance(holder, Struct):
        found = run.once((holder, name), partial(_of_struct, run, holder, name))
        # Code that is not followed may add to it.
        return each_of(
            found, lambda v: loosened(v) if isinstance(v, LaunchBuilder | ListValue) else v
        )
    unknown = unknown_from(holder, f".{name}")
    if isinstance(holder, Unknown) and holder.is_spare:
        return holder
    if isinstance(holder, MapEntry):
        return MapEntry(holder.key, fields=(*holder.fields, name))
    if not isinstance(holder, Unknown) or holder.has_foreign_type or name.isdigit():
        return unknown
    return (
        either(
            [
                run.once(("any", name), partial(_of_any_struct, run, name)),
                replace(unknown, is_spare=True),
            ]
        )
        if _holders(run, name)
        else unknown
    )


def _holders(run: Interpreter, name: str) -> list[HostItem]:
    """Returns the structs with a field of this name, if the field holds a kernel in all of them."""
    project = run.project
    found = [
        (item, annotation)
        for source in filter(None, map(project.source, project.field_holders(name)))
        for item in source.items
        if item.kind == "struct" and (annotation := _annotation(item, name))
    ]
    types = [type_name(annotation) for _, annotation in found]
    holds = all(
        each == "CudaFunction" or ("ernel" in each and project.is_type(each)) for each in types
    )
    return [item for item, _ in found] if holds else []


def _of_any_struct(run: Interpreter, name: str) -> Value:
    structs = (Struct(item.name, item.source) for item in _holders(run, name))
    return either(_of_struct(run, struct, name) for struct in structs)


def _annotation(struct: HostItem, name: str) -> str:
    fields = parts(struct.node.child_by_field_name("body"))
    return next((field_text(f, "type") for f in fields if field_text(f, "name") == name), "")


def _of_struct(run: Interpreter, struct: Struct, name: str) -> Value:
    project = run.project
    found: list[Value] = []
    for definition in project.nearest(project.items("struct", struct.name), struct.source.file):
        annotation, scope = _annotation(definition, name), LocalScope(definition.source, definition)
        is_struct = project.holders("struct", named_type(run, annotation, scope))
        if is_struct and not struct.fields and len(project.makers_of(definition)) > _FEW_MAKERS:
            found.append(typed(run, Unknown(name, struct.is_parameter), annotation, scope))
            continue
        literals: Sequence[Value] = (struct,)
        if not struct.fields:
            literals = alternatives(run.once(definition, partial(_literals, run, definition)))
        is_vague = not struct.fields and len(literals) != 1
        value = (
            NOTHING
            if struct.exact and is_vague
            else either(_written(each, name) for each in literals or [Unknown()])
        )
        if struct.exact and (is_vague or needs_caller(value)):
            return field_of(run, struct.exact, name)
        if (
            struct.is_parameter
            and is_vague
            and sum(isinstance(v, LoadedKernel) for v in alternatives(value)) > 1
        ):
            # Its caller knows which of them it is.
            value = either([value, Unknown(struct.name, is_parameter=True, is_spare=True)])
        elif not (struct.fields or struct.is_parameter):
            value = each_of(value, without_caller)
        later = run.once((definition, name), partial(_assigned, run, definition, name))
        found.append(typed(run, either([value, later]), annotation, scope))
    return either(found) if found else unknown_from(struct, f".{name}")


def _written(literal: Value, name: str) -> Value:
    fields = dict(literal.fields) if isinstance(literal, Struct) else {}
    if name in fields:
        return fields[name]
    base = alternatives(fields.get("..", Unknown()))
    is_known = all(isinstance(each, Struct) and each.fields for each in base)
    return either(_written(each, name) for each in base) if is_known else Unknown(f".{name}")


def _literals(run: Interpreter, definition: HostItem) -> Value:
    name, makers = definition.name, run.project.makers_of(definition)
    if len(makers) > _MAX_MAKERS:
        return Unknown(name)
    return either(
        struct
        for function in makers
        for scope, struct in run_alone(run, function, (name, "Self")).structs
        if struct.name == name and scope.function == function
    )


def _assigned(run: Interpreter, definition: HostItem, name: str) -> Value:
    """Returns what is later assigned to a field of this name, unless surely in another type."""
    project = run.project
    files = project.holders("assignment", name)
    files = [f for f in files if project.crate_of(f) == project.crate_of(definition.source.file)]
    functions = list(project.functions_with(rf"\.{re.escape(name)}\s*+[-+|&]?=[^=>]", files))
    if len(functions) > _MAX_MAKERS:
        return Unknown(f".{name}")
    return either(
        each_of(value, without_caller)
        for function in functions
        for field, holder, value in run_alone(run, function, (name,)).assignments
        if field == name and (holder != "self" or function.self_type == definition.name)
    )
