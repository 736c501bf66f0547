"""Interprets blocks, `let`, assignments, branches and loops."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.kernel_launches.host.expressions import loosen_mentioned, value_of_name
from guards.checks.kernel_launches.host.fields import typed
from guards.checks.kernel_launches.host.interpreter import (
    Handler,
    Interpreter,
    Operand,
    bind,
    if_plain,
    matches,
    watching,
    with_names,
)
from guards.checks.kernel_launches.host.strings import concatenated
from guards.checks.kernel_launches.host.syntax import WORD, is_conditional, item_of
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Constant,
    LaunchBuilder,
    Lazy,
    ListValue,
    LocalScope,
    TextValue,
    Unknown,
    Value,
    Variable,
    alternatives,
    either,
    force,
    peek,
    unknown_from,
)
from guards.rust.parser import field_text, parts, text_of

_LOCAL_ITEMS = ("function_item", "const_item", "static_item", "macro_definition")
_SKIPPED = re.compile(
    r"\w+_item|\w+_comment|macro_definition|use_declaration|empty_statement|label"
)
_PLAIN_LIST = re.compile(r"&?(?:[\w:]++|(?:vec!)?\[.*\])(?:\.\w++\(\))*+", re.DOTALL)
_MAX_QUIET_ROUNDS = 8
_MAX_COUNTED_ROUNDS = 64
_ADDS_ARGUMENT = re.compile(r"\.\s*+(?:arg|param|push)\s*+\(")
_OVER_VARIABLE = re.compile(r"&?(?:mut )?(\w++)(?:\.(?:iter|iter_mut|into_iter)\(\))?")
_ARRAY_TYPE = re.compile(r"&?(?:mut )?\[.*;\s*+([\w:]++)\s*+\]", re.DOTALL)
_JUMP = re.compile(r"\b(?:break|continue)\b")


def _block(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    children = node.named_children
    for child in children:
        if child.type in _LOCAL_ITEMS:
            item = item_of(scope.source, child, scope.function.owner)
            name = item.name + "!" * (item.kind == "macro")
            scope = replace(scope, names={**scope.names, name: item})
            if item.kind == "macro":
                scope = watching(scope, item.name)
    value: Value = NOTHING
    has_condition = False
    for child in children:
        kind = child.type
        if _SKIPPED.fullmatch(kind):
            is_between = "comment" in kind or kind == "attribute_item"
            has_condition = is_conditional(child) or (has_condition and is_between)
            continue
        if kind == "let_declaration":
            scope, value = _let(run, child, scope, node, has_condition), NOTHING
        else:
            step = partial(_statement, run, child, scope)
            # Under `#[cfg]`, the block's value may also be that of the statement before.
            value = run.branches([step, partial(_same, value)]) if has_condition else step()
        has_condition = False
        if run.frame.has_ended:
            return NOTHING
    if children and children[0].type == "label":
        # A `break` may have left it early.
        loosen_mentioned(run, node, scope)
        return Unknown("the value of a block")
    return value


def _statement(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    if node.type != "expression_statement":
        return run.operand(node, scope)
    value = run.operand(node.named_children[0], scope)
    return NOTHING if node.children[-1].type == ";" else value


def _same(value: Value) -> Value:
    return value


def _let(
    run: Interpreter, node: Node, scope: LocalScope, block: Node, has_condition: bool
) -> LocalScope:
    pattern, given = node.child_by_field_name("pattern"), node.child_by_field_name("value")
    name, annotation = text_of(pattern), field_text(node, "type")
    value: Operand = run.operand(given, scope) if given else Lazy(None, NOTHING)
    if otherwise := node.child_by_field_name("alternative"):
        run.branches([partial(run.operand, otherwise, scope), lambda: NOTHING])
    if pattern is None or pattern.type != "identifier":
        return bind(run, pattern, value, scope)
    if isinstance(value, Variable) and given:
        if given.type == "reference_expression" or _is_builder(alternatives(run.read(value))):
            return with_names(scope, {name: value})
        value = Lazy(None, run.read(value), given, scope)
    assert isinstance(value, Lazy)
    is_builder = _is_builder(peek(value))
    if annotation:
        compute = partial(typed, run, value, annotation, scope)
        value = Lazy(compute, node=given, scope=scope, annotation=annotation)
    if has_condition and isinstance(other := scope.names.get(name), Value):
        value = Lazy(partial(either, [value, run.read(other)]))
    if not given or is_builder or (_is_mutable(node) and _may_change(name, node, block, scope)):
        return with_names(scope, {name: Variable(value)})
    inner = with_names(scope, {name: value})
    is_active = given.type == "closure_expression" and run.is_watched(given, scope)
    return watching(inner, name) if is_active else inner


def _is_builder(found: tuple[Value, ...]) -> bool:
    return any(isinstance(each, LaunchBuilder) for each in found)


def _is_mutable(node: Node) -> bool:
    return any(child.type == "mutable_specifier" for child in node.children)


def _may_change(name: str, node: Node, block: Node, scope: LocalScope) -> bool:
    use = rb"%b\s*+(?:[-+*/%%|&^<>]{0,2}=(?![=>])|[.\[,)])" % name.encode()
    return bool(re.compile(use).search(scope.source.data, node.end_byte, block.end_byte))


def _assignment(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
    if left is None or right is None:
        return NOTHING
    value: Value = run.fixed(right, scope)
    target = scope.names.get(text_of(left).lstrip("*"))
    if node.type != "assignment_expression":
        start = run.read(target) if isinstance(target, Variable) else Unknown()
        value = Lazy(partial(_added, start, value, field_text(node, "operator")))
    if isinstance(target, Variable):
        run.write(target, value)
    elif left.type == "field_expression":
        run.log.assignments.append((field_text(left, "field"), field_text(left, "value"), value))
    elif left.type == "index_expression":
        run.loosen(run.operand(parts(left)[0], scope))
    return NOTHING


def _added(start: Value, more: Value, operator: str) -> Value:
    is_text = operator in ("+", "+=") and any(isinstance(v, TextValue) for v in alternatives(start))
    return concatenated([start, more]) if is_text else Unknown("the result of an operator")


def _binary(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    left, *_, right = (run.fixed(child, scope) for child in parts(node))
    return Lazy(partial(_added, left, right, field_text(node, "operator")))


def _condition(run: Interpreter, node: Node | None, scope: LocalScope) -> tuple[LocalScope, Value]:
    """Returns the scope in which the condition holds, and the condition's value."""
    if node and node.type == "let_chain":
        for child in parts(node):
            scope, _ = _condition(run, child, scope)
    elif node and node.type == "let_condition":
        value = run.fixed(parts(node)[-1], scope)
        scope = bind(run, node.child_by_field_name("pattern"), value, scope)
    elif node:
        return scope, run.fixed(node, scope)
    return scope, Unknown()


def _if(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    condition = node.child_by_field_name("condition")
    inner, value = _condition(run, condition, scope)
    otherwise = parts(node.child_by_field_name("alternative"))
    paths = {
        "true": partial(run.evaluate, node.child_by_field_name("consequence"), inner),
        "false": partial(run.evaluate, otherwise[0] if otherwise else None, scope),
    }
    # A helper is often told by a flag which kernel is wanted.
    known = force(if_plain(value)) if scope.trail and isinstance(value, Lazy) else None
    if isinstance(known, Constant) and known.text in paths:
        return paths[known.text]()
    return run.branches(paths.values())


def _match(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    value = run.fixed(parts(node)[0], scope)
    known = if_plain(value) if scope.trail else NOTHING
    paths = []
    for arm in parts(node.child_by_field_name("body")):
        pattern, body = arm.child_by_field_name("pattern"), arm.child_by_field_name("value")
        is_taken = matches(pattern, known)
        if body and is_taken is not False:
            paths.append(partial(run.operand, body, bind(run, pattern, value, scope)))
        if is_taken:
            break
    return run.branches(paths)


def _rounds(run: Interpreter, over: Node | None, scope: LocalScope) -> tuple[list[Lazy], bool]:
    """Returns the values that a loop runs over, and whether it takes each exactly once."""
    if over is None:
        return [Lazy(None)], False
    given = run.fixed(over, scope)

    def elements() -> Iterator[Lazy]:
        for each in alternatives(given):
            yield from each.elements if isinstance(each, ListValue) else ()
            if not (isinstance(each, ListValue) and each.elements):
                yield Lazy(None, unknown_from(each, f"an element of {text_of(over)}"))

    if not _PLAIN_LIST.fullmatch(text_of(over)):
        # It may be costly to work out, and is seldom needed.
        return [Lazy(lambda: either(elements()))], False
    items, found = force(given), list(elements())
    if run.log.is_quiet and len(found) > _MAX_QUIET_ROUNDS:
        return [Lazy(partial(either, found))], False
    is_counted = isinstance(items, ListValue) and not items.is_open and bool(items.elements)
    return found or [Lazy(None)], is_counted


def _adds_arguments(run: Interpreter, body: Node, scope: LocalScope) -> bool:
    """Only a loop that adds to a launch outside it is worth running once for each round."""
    text = text_of(body)
    names = (scope.names.get(word) for word in scope.watched.intersection(WORD.findall(text)))
    held = [peek(run.read(each)) for each in names if isinstance(each, Variable)]
    if not held or run.log.is_quiet or "launch(" in text or "launch_" in text:
        return False
    return any(map(_is_builder, held)) or bool(_ADDS_ARGUMENT.search(text))


def _counted_rounds(run: Interpreter, over: Node, scope: LocalScope) -> list[Lazy] | None:
    """Returns the rounds of a loop over `0..N` or over an array `[T; N]`, if `N` is a constant."""
    if over.type == "range_expression" and len(parts(over)) == 2:
        start, end = (_number(run.value(bound, scope)) for bound in parts(over))
        if start is None or end is None or end - start > _MAX_COUNTED_ROUNDS:
            return None
        end += any(child.type == "..=" for child in over.children)
        return [Lazy(None, Constant(str(index))) for index in range(start, end)]
    name = _OVER_VARIABLE.fullmatch(text_of(over))
    bound = scope.names.get(name[1]) if name else None
    array = _ARRAY_TYPE.fullmatch(bound.annotation) if isinstance(bound, Lazy) else None
    if array is None or any(
        isinstance(v, ListValue) and v.elements for v in alternatives(run.value(over, scope))
    ):
        return None
    written = array[1]
    length = _number(Constant(written) if written.isdigit() else value_of_name(run, written, scope))
    if length is None or length > _MAX_COUNTED_ROUNDS:
        return None
    return [Lazy(None) for _ in range(length)]


def _number(value: Value) -> int | None:
    value = force(value)
    return int(value.text[:9]) if isinstance(value, Constant) and value.text.isdigit() else None


def _loop(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    body, pattern = node.child_by_field_name("body"), node.child_by_field_name("pattern")
    if body is None:
        return NOTHING
    scope, _ = _condition(run, node.child_by_field_name("condition"), scope)
    over = node.child_by_field_name("value")
    counted = (
        _counted_rounds(run, over, scope) if over and _adds_arguments(run, body, scope) else None
    )
    rounds, is_counted = _rounds(run, over, scope) if counted is None else (counted, True)
    jumps = bool(_JUMP.search(text_of(body)))
    before, was_conditional = run.state, run.frame.is_conditional
    run.frame.is_conditional |= jumps
    for element in rounds:
        run.evaluate(body, bind(run, pattern, element, scope))
        run.frame.has_ended = False
    run.frame.is_conditional = was_conditional or bool(run.frame.returns)
    if jumps or not is_counted:
        for variable, value in run.state.items():
            if before.get(variable) is not value:
                run.write(
                    variable, Lazy(partial(either, [value, before.get(variable, variable.initial)]))
                )
                run.loosen(variable)
    return Unknown("the value of a loop")


def _return(run: Interpreter, node: Node, scope: LocalScope) -> Value:
    value = next((run.fixed(child, scope) for child in parts(node)), NOTHING)
    run.frame.returns.append((value, run.state))
    run.frame.has_ended = True
    return NOTHING


HANDLERS: dict[str, Handler] = {
    "block": _block,
    "assignment_expression": _assignment,
    "compound_assignment_expr": _assignment,
    "binary_expression": _binary,
    "if_expression": _if,
    "match_expression": _match,
    "for_expression": _loop,
    "while_expression": _loop,
    "loop_expression": _loop,
    "return_expression": _return,
    "break_expression": lambda *_: NOTHING,
    "continue_expression": lambda *_: NOTHING,
}
