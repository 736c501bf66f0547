"""What the standard library does with strings, lists, options and closures."""

from dataclasses import replace
from functools import partial

from guards.checks.kernel_launches.host import strings
from guards.checks.kernel_launches.host.driver import Call
from guards.checks.kernel_launches.host.expressions import element_of, loosen_mentioned
from guards.checks.kernel_launches.host.fields import typed
from guards.checks.kernel_launches.host.interpreter import Interpreter, Operand
from guards.checks.kernel_launches.host.patterns import bind
from guards.checks.kernel_launches.host.syntax import field_text, parts
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Builder,
    Closure,
    Items,
    Lazy,
    Loaded,
    Text,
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

_MOST_DEPTH = 30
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
READING = ("len", "is_empty", "contains", "as_ptr", "get")
COMMON = _SAME | {*_SAME_BUT_FOR_ERRORS, *_MAKERS, *READING}
COMMON |= {"new", "insert", "map", "load", "run", "call", "push", "next", "remove", "find", "name"}


def hands_on(call: Call) -> bool:
    is_copy = call.name in ("clone", "to_vec", "to_string", "to_owned")
    return not is_copy and call.name in (_SAME_BUT_FOR_ERRORS if call.nodes else _SAME)


def function(run: Interpreter, holder: str, call: Call) -> Value | None:
    given = call.fixed(run)
    if call.name == "Err":
        return NOTHING
    if holder == "Vec" and call.name in ("new", "with_capacity"):
        return Items(())
    if holder == "String" and call.name in ("new", "with_capacity"):
        return Text("", call.place, is_literal=False)
    if len(given) == 1 and holder in ("Lazy", "LazyLock"):
        return apply(run, given[0], [], call)
    if len(given) == 1 and (
        call.name in ("Some", "Ok") or (holder in _WRAPPERS and call.name in _WRAPPING)
    ):
        return given[0]
    return None


def change(run: Interpreter, receiver: Operand, call: Call) -> Value | None:
    """For a method that adds to a variable's list or string."""
    if not isinstance(receiver, Variable) or len(call.nodes) != 1:
        return None
    if call.name not in ("push", "push_str", "extend", "extend_from_slice"):
        return None
    [added] = call.fixed(run)

    def longer(held: Value) -> Value:
        if isinstance(held, Text):
            return strings.concatenated([held, added])
        more = Items((added,)) if call.name == "push" else force(added)
        if isinstance(held, Items) and isinstance(more, Items):
            run.spend(len(more.elements))
            return Items(held.elements + more.elements, held.is_open or more.is_open)
        return loosened(held)

    run.write(receiver, Lazy(partial(each_of, run.read(receiver), longer)))
    return NOTHING


def method(run: Interpreter, held: Value, call: Call) -> Value | None:
    given = call.fixed(run)
    match call.name, given:
        case name, [] if name in _SAME:
            return held
        case name, [_] if name in _SAME_BUT_FOR_ERRORS:
            return held
        case name, [maker] if name in _MAKERS:
            return apply(run, maker, [], call)
        case "or_insert" | "get_or_insert", [value]:
            return value
        case "unwrap_or" | "or", [other]:
            return either([held, other])
        case "unwrap_or_else" | "or_else", [other]:
            return run.branches([lambda: held, partial(apply, run, other, [Lazy(None)], call)])
        case "get", []:
            return held
        case "get" | "get_mut", [key]:
            return element_of(held, key)
        case "map" | "and_then", [step] if isinstance(held, Items) and not held.is_tuple:
            made = (run.read(apply(run, step, [each], call)) for each in held.elements)
            elements = tuple(Lazy(None, each) for each in made)
            _forget_captures(run, step)
            return Items(elements, held.is_open)
        case "map" | "and_then", [step]:
            result = run.read(apply(run, step, [Lazy(None, held)], call))
            _forget_captures(run, step)
            return result
        case "replace", [old, new]:
            return strings.replaced(held, old, new)
        case "join" | "concat", _ if isinstance(held, Items) and not held.is_open:
            separator = force(given[0]) if given else None
            if separator is None or isinstance(separator, Text):
                return strings.concatenated(held.elements, separator.value if separator else "")
    return None


def apply(
    run: Interpreter, callee: Value, given: list[Operand], call: Call, is_named: bool = False
) -> Value:
    """A closure that is called by name with a kernel or its name is a helper, like a function."""

    def one(each: Value) -> Value:
        if not isinstance(each, Closure) or len(call.scope.trail) > _MOST_DEPTH:
            for operand in given:
                run.loosen(operand)
                if needs_caller(each) and isinstance(operand, Variable):
                    run.write(operand, each_of(run.read(operand), _left_to_caller))
            return unknown_from(each, f"{call.name}(..)")
        scope = each.scope
        values = (value for operand in given for value in alternatives(run.read(operand)))
        if is_named and any(isinstance(v, Text | Loaded) or needs_caller(v) for v in values):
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
    return replace(value, is_parameter=True) if isinstance(value, Builder) else value


def pass_to_unknown(run: Interpreter, call: Call) -> None:
    """Code that is not followed may change what it is lent, and call a closure often."""
    for operand in call.operands:
        run.loosen(operand)
        for each in peek(operand):
            if isinstance(each, Closure) and run.is_watched(each.node, each.scope):
                apply(run, each, [], call)
                _forget_captures(run, each)


def _forget_captures(run: Interpreter, callee: Value) -> None:
    for each in peek(callee):
        if isinstance(each, Closure):
            loosen_mentioned(run, each.node, each.scope)
