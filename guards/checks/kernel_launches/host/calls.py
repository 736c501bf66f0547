"""Interprets calls of functions, methods and closures.

A function of the repository is read in place. Of the standard library, only what it does with
strings, lists, options and closures is known.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.kernel_launches.host import driver, strings
from guards.checks.kernel_launches.host.driver import CallSite
from guards.checks.kernel_launches.host.expressions import element_of, loosen_mentioned, made_struct
from guards.checks.kernel_launches.host.fields import entered, named_type, parameters_of, typed
from guards.checks.kernel_launches.host.interpreter import Interpreter, Operand, bind, if_plain
from guards.checks.kernel_launches.host.project import PLAIN_CRATES
from guards.checks.kernel_launches.host.syntax import HostItem, segments, type_name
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
    Unknown,
    Value,
    Variable,
    alternatives,
    each_of,
    either,
    force,
    loosened,
    needs_caller,
    peek,
    unknown_from,
)
from guards.native.abi import RUST_PRIMITIVES
from guards.rust.parser import field_text, parts, text_of

MAX_CALLS = 8
_MAX_NAMESAKES = 8
_MAX_CLOSURE_DEPTH = 30
# These give what they are called on, as far as a name or a handle goes.
_SAME = frozenset(
    """unwrap clone cloned copied to_string to_owned into_owned into as_ref as_mut as_str as_slice
    as_mut_slice as_deref borrow borrow_mut deref ok iter into_iter to_vec collect lock read write
    into_boxed_str leak unwrap_unchecked""".split()  # noqa: SIM905
)
_SAME_BUT_FOR_ERRORS = (
    "expect",
    "map_err",
    "inspect_err",
    "ok_or",
    "ok_or_else",
    "context",
    "with_context",
    "wrap_err",
)
_MAKERS = ("get_or_init", "get_or_try_init", "get_or_insert_with", "or_insert_with")
_WRAPPERS = ("Arc", "Rc", "Box", "Mutex", "RwLock", "RefCell", "String", "Cow")
_WRAPPING = ("new", "from", "clone", "leak", "Borrowed", "Owned")
# A poisoned lock still holds the same value.
_IGNORES_POISON = re.compile(r"\binto_inner(?:\(\))?[\s}]*+$")
_READING = ("len", "is_empty", "contains", "as_ptr", "get")
COMMON = _SAME | {*_SAME_BUT_FOR_ERRORS, *_MAKERS, *_READING}
COMMON |= {"new", "insert", "map", "load", "run", "call", "push", "next", "remove", "find", "name"}


def call_expression(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    callee = parts(node)[0]
    callee = parts(callee)[0] if callee.type == "generic_function" else callee
    is_method = callee.type == "field_expression"
    receiver = run.operand(parts(callee)[0], scope) if is_method else None
    named = parts(callee)[-1] if is_method else callee
    path = [text_of(named)] if is_method else segments(text_of(callee))
    if not is_method and text_of(callee) not in scope.names:
        path = run.project.full_path(path, scope.source)
    nodes = parts(node.child_by_field_name("arguments"))
    call = CallSite(path[-1], scope.at(named), scope, nodes, [run.operand(n, scope) for n in nodes])
    if receiver is None:
        done = driver.function(run, "".join(path[-2:-1]), call)
    else:
        done = driver.method(run, receiver, call) or _std_mutation(run, receiver, call)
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
    elif _returns_its_receiver(call):
        return receiver
    else:
        result = run.later(partial(_method, run, Lazy(None, run.read(receiver)), still))
    if receiver and call.name not in _READING:
        run.loosen(receiver)
    for each in call.operands:
        run.loosen(each)
    return result


def _function(run: Interpreter, path: list[str], call: CallSite) -> Value:
    project, scope = run.project, call.scope
    *_, holder, name = "", *path
    local = scope.names.get(name) if len(path) == 1 else None
    if isinstance(local, Value):
        return _call_closure(run, run.read(local), call.operands, call, is_named=True)
    if (known := _std_function(run, holder, call)) is not None:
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
    _pass_to_unknown(run, call)
    is_outside = is_foreign and (path[0] not in PLAIN_CRATES or holder in ("fs", "env"))
    return Unknown("::".join(path[-2:]) + "(..)", is_outside=is_outside)


def _method(run: Interpreter, receiver: Operand, call: CallSite) -> Value:
    def one(each: Value) -> Value:
        own = Lazy(None, each)
        if result := _inlined(run, _methods(run, each, call), own, call):
            return result
        if (known := _std_method(run, each, call)) is not None:
            return known
        _pass_to_unknown(run, call)
        run.loosen(receiver)
        # What else is asked of a handle is not launched, and a wrapper for errors hands it on.
        is_kept = isinstance(each, LoadedKernel) or (isinstance(each, Unknown) and each.is_spare)
        return each if is_kept else unknown_from(each, f".{call.name}(..)")

    return run.branches(partial(one, each) for each in alternatives(run.read(receiver)))


def _methods(run: Interpreter, receiver: Value, call: CallSite) -> list[HostItem]:
    project, name = run.project, call.name
    if isinstance(receiver, Constant) and receiver.enum:
        return project.nearest(project.items("fn", name, receiver.enum), call.scope.source.file)
    if isinstance(receiver, Struct):
        if own := project.items("fn", name, receiver.name):
            return project.nearest(own, receiver.source.file)
        if len(project.holders("fn", name)) > _MAX_NAMESAKES:
            return []
        return [item for item in project.items("fn", name) if item.owner and not item.self_type]
    # Its type is not known, so the name has to tell. A common one, such as `get`, tells nothing.
    if not isinstance(receiver, Unknown | LoadedKernel | MapEntry) or name in COMMON:
        return []
    if len(project.holders("fn", name)) > _MAX_NAMESAKES:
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
    run: Interpreter, found: list[HostItem], receiver: Lazy | None, call: CallSite
) -> Value | None:
    given: list[Operand] = [*filter(None, [receiver]), *call.operands]
    callers = [place for place, is_function in call.scope.trail if is_function]
    found = [
        item
        for item in found
        if item.node.child_by_field_name("body") and len(parameters_of(item)) == len(given)
    ]
    if not 0 < len(found) <= _MAX_NAMESAKES or len(callers) >= MAX_CALLS or call.place in callers:
        return None
    return run.branches(partial(_enter, run, item, given, call) for item in found)


def _enter(run: Interpreter, function: HostItem, given: list[Operand], call: CallSite) -> Value:
    outer = LocalScope(function.source, function)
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
    run: Interpreter, function: HostItem, given: list[Operand], result: Callable[[], Value]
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


def _returns_its_receiver(call: CallSite) -> bool:
    is_copy = call.name in ("clone", "to_vec", "to_string", "to_owned")
    return not is_copy and call.name in (_SAME_BUT_FOR_ERRORS if call.nodes else _SAME)


def _std_function(run: Interpreter, holder: str, call: CallSite) -> Value | None:
    given = call.fixed(run)
    if call.name == "Err":
        return NOTHING
    if holder == "Vec" and call.name in ("new", "with_capacity"):
        return ListValue(())
    if holder == "String" and call.name in ("new", "with_capacity"):
        return TextValue("", call.place, is_literal=False)
    if len(given) == 1 and holder in ("Lazy", "LazyLock"):
        return _call_closure(run, given[0], [], call)
    if len(given) == 1 and (
        call.name in ("Some", "Ok") or (holder in _WRAPPERS and call.name in _WRAPPING)
    ):
        return given[0]
    return None


def _std_mutation(run: Interpreter, receiver: Operand, call: CallSite) -> Value | None:
    """Interprets a method that adds to a variable's list or string."""
    if not isinstance(receiver, Variable) or len(call.nodes) != 1:
        return None
    if call.name not in ("push", "push_str", "extend", "extend_from_slice"):
        return None
    [added] = call.fixed(run)

    def longer(held: Value) -> Value:
        if isinstance(held, TextValue):
            return strings.concatenated([held, added])
        more = ListValue((added,)) if call.name == "push" else force(added)
        if isinstance(held, ListValue) and isinstance(more, ListValue):
            run.spend(len(more.elements))
            return ListValue(held.elements + more.elements, held.is_open or more.is_open)
        return loosened(held)

    run.write(receiver, Lazy(partial(each_of, run.read(receiver), longer)))
    return NOTHING


def _std_method(run: Interpreter, held: Value, call: CallSite) -> Value | None:
    given = call.fixed(run)
    match call.name, given:
        case name, [] if name in _SAME:
            return held
        case name, [_] if name in _SAME_BUT_FOR_ERRORS:
            return held
        case name, [maker] if name in _MAKERS:
            return _call_closure(run, maker, [], call)
        case "or_insert" | "get_or_insert", [value]:
            return value
        case "unwrap_or" | "or", [other]:
            return either([held, other])
        case "unwrap_or_else", [_] if _IGNORES_POISON.search(text_of(call.nodes[0])):
            return held
        case "unwrap_or_else" | "or_else", [other]:
            return run.branches(
                [lambda: held, partial(_call_closure, run, other, [Lazy(None)], call)]
            )
        case "get", []:
            return held
        case "get" | "get_mut", [key]:
            return element_of(held, key)
        case "map" | "and_then", [step] if isinstance(held, ListValue) and not held.is_tuple:
            made = (run.read(_call_closure(run, step, [each], call)) for each in held.elements)
            elements = tuple(Lazy(None, each) for each in made)
            _forget_captures(run, step)
            return ListValue(elements, held.is_open)
        case "map" | "and_then", [step]:
            result = run.read(_call_closure(run, step, [Lazy(None, held)], call))
            _forget_captures(run, step)
            return result
        case "replace", [old, new]:
            return strings.replaced(held, old, new)
        case "join" | "concat", _ if isinstance(held, ListValue) and not held.is_open:
            separator = force(given[0]) if given else None
            if separator is None or isinstance(separator, TextValue):
                return strings.concatenated(held.elements, separator.value if separator else "")
    return None


def _call_closure(
    run: Interpreter, callee: Value, given: list[Operand], call: CallSite, is_named: bool = False
) -> Value:
    """Runs a closure. One that is called by name with a kernel counts as a helper function."""

    def one(each: Value) -> Value:
        if not isinstance(each, Closure) or len(call.scope.trail) > _MAX_CLOSURE_DEPTH:
            for operand in given:
                run.loosen(operand)
                if needs_caller(each) and isinstance(operand, Variable):
                    run.write(operand, each_of(run.read(operand), _left_to_caller))
            return unknown_from(each, f"{call.name}(..)")
        scope = each.scope
        values = (value for operand in given for value in alternatives(run.read(operand)))
        if is_named and any(
            isinstance(v, TextValue | LoadedKernel) or needs_caller(v) for v in values
        ):
            scope = replace(scope, trail=(*call.scope.trail, (call.place, False)))
        for index, node in enumerate(parts(each.node.child_by_field_name("parameters"))):
            pattern = node.child_by_field_name("pattern") if node.type == "parameter" else node
            value = given[index] if index < len(given) else Lazy(None)
            if isinstance(value, Lazy) and (annotation := field_text(node, "type")):
                value = Lazy(partial(typed, run, value, annotation, scope), annotation=annotation)
            scope = bind(run, pattern, value, scope)
        return run.call(each.node.child_by_field_name("body"), scope)

    return run.branches(partial(one, each) for each in alternatives(callee))


def _left_to_caller(value: Value) -> Value:
    return replace(value, is_parameter=True) if isinstance(value, LaunchBuilder) else value


def _pass_to_unknown(run: Interpreter, call: CallSite) -> None:
    """Allows for unknown code, which may change what it borrows and call a closure many times."""
    for operand in call.operands:
        run.loosen(operand)
        for each in peek(operand):
            if isinstance(each, Closure) and run.is_watched(each.node, each.scope):
                _call_closure(run, each, [], call)
                _forget_captures(run, each)


def _forget_captures(run: Interpreter, callee: Value) -> None:
    for each in peek(callee):
        if isinstance(each, Closure):
            loosen_mentioned(run, each.node, each.scope)
