"""Calls of functions, methods and closures. Those of the repository are read in place."""

import re
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from guards.checks.interop.abi import RUST_PRIMITIVES
from guards.checks.interop.parsers import text_of
from guards.checks.kernel_launches.host import driver, library
from guards.checks.kernel_launches.host.driver import Call
from guards.checks.kernel_launches.host.expressions import made_struct
from guards.checks.kernel_launches.host.fields import entered, named_type, parameters_of, typed
from guards.checks.kernel_launches.host.interpreter import Interpreter, Operand
from guards.checks.kernel_launches.host.patterns import if_plain
from guards.checks.kernel_launches.host.project import PLAIN_CRATES
from guards.checks.kernel_launches.host.syntax import Item, field_text, parts, segments, type_name
from guards.checks.kernel_launches.host.values import (
    Closure,
    Constant,
    Entry,
    Lazy,
    Loaded,
    Scope,
    Struct,
    Unknown,
    Value,
    Variable,
    alternatives,
    force,
    peek,
    unknown_from,
)

MOST_CALLS = 8
_MOST_NAMESAKES = 8


def call_expression(run: Interpreter, node: Node, scope: Scope) -> Value:
    callee = parts(node)[0]
    callee = parts(callee)[0] if callee.type == "generic_function" else callee
    is_method = callee.type == "field_expression"
    receiver = run.operand(parts(callee)[0], scope) if is_method else None
    named = parts(callee)[-1] if is_method else callee
    path = [text_of(named)] if is_method else segments(text_of(callee))
    if not is_method and text_of(callee) not in scope.names:
        path = run.project.full_path(path, scope.source)
    nodes = parts(node.child_by_field_name("arguments"))
    call = Call(path[-1], scope.at(named), scope, nodes, [run.operand(n, scope) for n in nodes])
    if receiver is None:
        done = driver.function(run, "".join(path[-2:-1]), call)
    else:
        done = driver.method(run, receiver, call) or library.change(run, receiver, call)
    if done:
        return done
    closures = (v for each in call.operands for v in peek(each) if isinstance(v, Closure))
    if (
        run.follows(call.name)
        or (receiver is None and call.name in scope.watched)
        or any(run.is_watched(closure.node, closure.scope) for closure in closures)
    ):
        return _method(run, receiver, call) if receiver else _function(run, path, call)
    still = call._replace(operands=list(call.fixed(run)))
    if receiver is None:
        result = run.later(partial(_function, run, path, still))
    elif library.hands_on(call):
        return receiver
    else:
        result = run.later(partial(_method, run, Lazy(None, run.read(receiver)), still))
    if receiver and call.name not in library.READING:
        run.loosen(receiver)
    for each in call.operands:
        run.loosen(each)
    return result


def _function(run: Interpreter, path: list[str], call: Call) -> Value:
    project, scope = run.project, call.scope
    *_, holder, name = "", *path
    local = scope.names.get(name) if len(path) == 1 else None
    if isinstance(local, Value):
        return library.apply(run, run.read(local), call.operands, call, is_named=True)
    if (known := library.function(run, holder, call)) is not None:
        return known
    if name == "Self" or (name[:1].isupper() and project.holders("struct", name)):
        fields = [(str(index), each) for index, each in enumerate(call.fixed(run))]
        return made_struct(run, name, fields, scope)
    is_foreign = project.is_foreign(path)
    if local or is_foreign:
        found = [local] if local else []
    elif holder[:1].isupper():
        owner = scope.function.self_type if holder == "Self" else holder
        found = (
            project.nearest(project.items("fn", name, owner), scope.source.file) if owner else []
        )
    else:
        found = project.visible(
            [i for i in project.items("fn", name) if not i.owner], path, scope.source
        )
    if result := _inlined(run, found, None, call):
        return result
    library.pass_to_unknown(run, call)
    is_outside = is_foreign and (path[0] not in PLAIN_CRATES or holder in ("fs", "env"))
    return Unknown("::".join(path[-2:]) + "(..)", is_outside=is_outside)


def _method(run: Interpreter, receiver: Operand, call: Call) -> Value:
    def one(each: Value) -> Value:
        own = Lazy(None, each)
        if result := _inlined(run, _methods(run, each, call), own, call):
            return result
        if (known := library.method(run, each, call)) is not None:
            return known
        library.pass_to_unknown(run, call)
        run.loosen(receiver)
        # What else is asked of a handle is not launched, and a wrapper for errors hands it on.
        is_kept = isinstance(each, Loaded) or (isinstance(each, Unknown) and each.is_spare)
        return each if is_kept else unknown_from(each, f".{call.name}(..)")

    return run.branches(partial(one, each) for each in alternatives(run.read(receiver)))


def _methods(run: Interpreter, receiver: Value, call: Call) -> list[Item]:
    project, name = run.project, call.name
    if isinstance(receiver, Constant) and receiver.enum:
        return project.nearest(project.items("fn", name, receiver.enum), call.scope.source.file)
    if isinstance(receiver, Struct):
        if own := project.items("fn", name, receiver.name):
            return project.nearest(own, receiver.source.file)
        if len(project.holders("fn", name)) > _MOST_NAMESAKES:
            return []
        return [item for item in project.items("fn", name) if item.owner and not item.self_type]
    # Its type is not known, so the name has to tell. A common one, such as `get`, tells nothing.
    if not isinstance(receiver, Unknown | Loaded | Entry) or name in library.COMMON:
        return []
    if len(project.holders("fn", name)) > _MOST_NAMESAKES:
        return []
    found = project.items("fn", name)
    written = re.compile(rf"fn {name}\b")
    if sum(len(written.findall(file.text)) for file in project.holders("fn", name)) > len(found):
        # A macro makes more of them.
        return []
    found = [item for item in found if item.owner]
    if isinstance(receiver, Unknown) and receiver.has_foreign_type:
        found = [item for item in found if not project.is_type(item.self_type)]
    if any("LaunchArgs" in item.header for item in found):
        return [item for item in found if "LaunchArgs" in item.header]
    is_telling = name in run.followed or all("CudaFunction" in item.header for item in found)
    bodies = [item for item in found if item.node.child_by_field_name("body")]
    return bodies if is_telling and (len(bodies) == 1 or "_" in name) else []


def _inlined(
    run: Interpreter, found: list[Item], receiver: Lazy | None, call: Call
) -> Value | None:
    given: list[Operand] = [*filter(None, [receiver]), *call.operands]
    callers = [place for place, is_function in call.scope.trail if is_function]
    found = [
        item
        for item in found
        if item.node.child_by_field_name("body") and len(parameters_of(item)) == len(given)
    ]
    if not 0 < len(found) <= _MOST_NAMESAKES or len(callers) >= MOST_CALLS or call.place in callers:
        return None
    return run.branches(partial(_enter, run, item, given, call) for item in found)


def _enter(run: Interpreter, function: Item, given: list[Operand], call: Call) -> Value:
    outer = Scope(function.source, function)
    annotation = field_text(function.node, "return_type")

    def result() -> Value:
        scope = entered(run, function, given, (*call.scope.trail, (call.place, True)))
        value = run.call(function.node.child_by_field_name("body"), scope)
        is_lent = isinstance(value, Variable) and value in given
        return value if is_lent else Lazy(partial(typed, run, run.read(value), annotation, outer))

    if run.follows(call.name) and (function.node in run.helpers or "LaunchArgs" in function.header):
        value = result()
        # What a helper loads must be seen where it is put in a map, or asked whether it failed.
        return value if isinstance(value, Variable) else force(value)
    if not run.log.is_quiet and any(isinstance(v, Closure) for each in given for v in peek(each)):
        return result()
    made = named_type(run, annotation, outer)
    value = run.later(partial(_remembered, run, function, given, result))
    for each in given:
        run.loosen(each)
    is_struct = run.project.holders("struct", made) and made != "CudaFunction"
    return Struct(made, function.source, exact=value) if is_struct else value


def _remembered(
    run: Interpreter, function: Item, given: list[Operand], result: Callable[[], Value]
) -> Value:
    """A helper that is given only strings and plain data is read once for each set of them."""
    key: list[Value] = []
    for node, each in zip(parameters_of(function), given, strict=True):
        name = type_name(field_text(node, "type"))
        if isinstance(each, Variable):
            return result()
        if name in ("str", "String"):
            key.append(force(each))
        elif name in RUST_PRIMITIVES or run.project.holders("enum", name):
            key.append(force(if_plain(each)))
        elif name not in ("CudaContext", "CudaStream"):
            return result()
    return run.once((function, *key), result)
