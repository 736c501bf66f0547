"""Macro calls among statements: those of the standard library, and the repository's own."""

from dataclasses import replace
from functools import partial

from tree_sitter import Node

from guards.checks.interop.parsers import text_of
from guards.checks.kernel_launches.host import macro_rules, strings
from guards.checks.kernel_launches.host.expressions import loosen_mentioned, value_of_name
from guards.checks.kernel_launches.host.included import included
from guards.checks.kernel_launches.host.interpreter import Interpreter
from guards.checks.kernel_launches.host.syntax import WORD, Item, Place, field_text, parts, segments
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Lazy,
    Scope,
    Text,
    Unknown,
    Value,
    each_of,
)

_MOST_DEPTH = 80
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


def macro_call(run: Interpreter, node: Node, scope: Scope) -> Value:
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
        return Text(text_of(parts(node)[-1])[1:-1].strip(), scope.at(node))
    if name in _WITH_ARGUMENTS:
        return run.later(partial(_text, run, name, node, scope))
    if (
        run.log.is_quiet
        and name != "vec"
        and not scope.watched.isdisjoint(WORD.findall(text_of(node)))
    ):
        # Only a value is wanted, and expanding the macro for its effects would take long.
        loosen_mentioned(run, node, scope)
        return run.later(partial(macro_call, run, node, replace(scope, watched=frozenset())))
    local = scope.names.get(f"{name}!")
    found = [local] if isinstance(local, Item) else run.project.items("macro", name)
    found = run.project.nearest(found, scope.source.file)
    place = scope.at(node)
    if name != "vec" and found and len(scope.trail) < _MOST_DEPTH:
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
    elif listed := _arguments(run, node, scope):
        value = run.evaluate(*listed)
        if name == "vec" or "assert" in name:
            return value
    loosen_mentioned(run, node, scope)
    return Unknown(text_of(node))


def _arguments(run: Interpreter, node: Node, scope: Scope) -> tuple[Node, Scope] | None:
    """What the macro is given, as an array."""
    tree = parts(node)[-1]
    place, inside = scope.at(tree), Place(scope.source, tree.start_byte + 1)
    if place not in run.expansions:
        pieces = [(b"[", place), ((tree.text or b"")[1:-1], inside), (b"];", place)]
        run.expansions[place] = macro_rules.joined(scope.source, pieces)
    source = run.expansions[place]
    if source is None or source.root.has_error:
        return None
    return parts(parts(source.root)[0])[0], replace(scope, source=source)


def _text(run: Interpreter, name: str, node: Node, scope: Scope) -> Value:
    listed = _arguments(run, node, scope)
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

    return each_of(first, lambda v: strings.formatted(v, argument) if isinstance(v, Text) else v)
