"""Walks a function from top to bottom, running only the statements that may concern a launch."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from tree_sitter import Node

from guards.checks.kernel_launches.host.project import HostProject
from guards.checks.kernel_launches.host.syntax import WORD, HostPosition, HostSource
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    Constant,
    LaunchBuilder,
    Lazy,
    LocalScope,
    Struct,
    TextValue,
    Trail,
    Unknown,
    Value,
    Variable,
    alternatives,
    each_of,
    either,
    force,
    loosened,
    peek,
    unknown_from,
)
from guards.native.holes import has_hole
from guards.rust.parser import STRINGS, field_text, parts, string_value, text_of

MAX_STEPS = 200_000
_ALWAYS = {"return"}
State = dict[Variable, Value]
Operand = Lazy | Variable
Handler = Callable[["Interpreter", Node, LocalScope], Value]
EventKind = Literal["load", "launch", "kernel", "entry", "module"]
_BINDERS = ("identifier", "shorthand_field_identifier", "self")
_SIMPLE = re.compile(r"(?:\w++::)++([A-Z]\w*+)|(true|false|\d++)")


class TooComplex(Exception):
    """A function takes more steps to follow than the limit."""


class Event(NamedTuple):
    """A call of the driver, or a kernel put in a map."""

    kind: EventKind
    # The calls that led to it, and last the call itself.
    trail: Trail
    value: Value
    # What a module or an entry is kept under.
    key: Value
    # Some condition decides whether it happens.
    is_conditional: bool


@dataclass
class Frame:
    """One call of a function or closure."""

    is_conditional: bool = False
    # The current path has left the function.
    has_ended: bool = False
    returns: list[tuple[Value, State]] = field(default_factory=list)


@dataclass
class Log:
    """What happens in one run of a function."""

    # Only its value is wanted, so its launches are passed over.
    is_quiet: bool = True
    events: list[Event] = field(default_factory=list)
    structs: list[tuple[LocalScope, Struct]] = field(default_factory=list)
    # The field, the text of what has it, and the value.
    assignments: list[tuple[str, str, Value]] = field(default_factory=list)


class Interpreter:
    def __init__(
        self,
        project: HostProject,
        handlers: Mapping[str, Handler],
        field_of: Callable[["Interpreter", Value, str], Value],
        followed: set[str],
    ) -> None:
        self.project = project
        self._handlers = handlers
        self.field_of = partial(field_of, self)
        # The functions and macros whose calls are never passed over.
        self.followed = followed
        # The functions that load or launch what their callers give them.
        self.helpers: set[Node] = set()
        # It is replaced and never changed, so a lazy value can keep the one that it saw.
        self.state: State = {}
        self.frame = Frame()
        self.log = Log()
        self.steps = self.earlier_steps = 0
        # The loads whose failure the code expects.
        self.probed: set[HostPosition] = set()
        # The calls of the driver that have been accounted for.
        self.reached: set[HostPosition] = set()
        self.expansions: dict[HostPosition, HostSource | None] = {}
        self._words: dict[Node, set[str]] = {}
        self.known: dict[object, Lazy] = {}

    def evaluate(self, node: Node | None, scope: LocalScope) -> Value:
        if node is None:
            return NOTHING
        self.spend(1)
        if handler := self._handlers.get(node.type):
            return handler(self, node, scope)
        for child in parts(node):
            self.operand(child, scope)
        return Unknown(text_of(node))

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise TooComplex

    def value(self, node: Node | None, scope: LocalScope) -> Value:
        return force(self.read(self.evaluate(node, scope)))

    def is_watched(self, node: Node, scope: LocalScope) -> bool:
        words = self._words.get(node)
        if words is None:
            words = self._words[node] = set(WORD.findall(text_of(node)))
        followed = _ALWAYS if self.log.is_quiet else self.followed
        return not (followed.isdisjoint(words) and scope.watched.isdisjoint(words))

    def follows(self, name: str) -> bool:
        return not self.log.is_quiet and name in self.followed

    def operand(self, node: Node, scope: LocalScope) -> Operand:
        """Runs the expression now if it may have an effect, and else when its value is needed."""
        if node.type == "closure_expression" or self.is_watched(node, scope):
            value = self.evaluate(node, scope)
            return value if isinstance(value, Variable) else Lazy(None, value, node, scope)
        lazy = self.later(partial(self.evaluate, node, scope))
        lazy.node, lazy.scope = node, scope
        return lazy

    def fixed(self, node: Node, scope: LocalScope) -> Lazy:
        """Returns an operand that later changes of a variable do not affect."""
        found = self.operand(node, scope)
        if isinstance(found, Lazy):
            return found
        if node.type == "reference_expression":
            # It is lent to something that is not followed.
            self.loosen(found)
        return Lazy(None, self.read(found), node, scope)

    def later(self, compute: Callable[[], Value]) -> Lazy:
        return Lazy(partial(self.apart, compute, self.state))

    def apart(self, compute: Callable[[], Value], state: State, log: Log | None = None) -> Value:
        """Evaluates something without disturbing the run that is under way."""
        saved = self.state, self.frame, self.log
        self.state, self.frame, self.log = state, Frame(), log or Log()
        try:
            return self.read(compute())
        finally:
            self.state, self.frame, self.log = saved

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        if key not in self.known:
            self.known[key] = Lazy(partial(self.apart, compute, {}))
        return force(self.known[key])

    def read(self, value: Value) -> Value:
        return self.state.get(value, value.initial) if isinstance(value, Variable) else value

    def write(self, variable: Variable, value: Value) -> None:
        self.state = self.state | {variable: self.read(value)}

    def loosen(self, value: Value) -> None:
        if isinstance(value, Variable) and not _is_loose(held := self.read(value)):
            self.write(value, Lazy(partial(each_of, held, loosened), is_loose=True))

    def branches(self, paths: Iterable[Callable[[], Value]]) -> Value:
        """Takes each path from the present state, and joins those that come to their end."""
        paths = list(paths)
        if len(paths) == 1:
            return paths[0]()
        start, frame = self.state, self.frame
        was_conditional, returns = frame.is_conditional, len(frame.returns)
        ends = []
        for path in paths:
            self.state, frame.has_ended, frame.is_conditional = start, False, True
            value = path()
            if not frame.has_ended:
                ends.append((value, self.state))
        frame.has_ended = bool(paths) and not ends
        frame.is_conditional = was_conditional or len(frame.returns) > returns
        self.state = start
        return self.join(ends)

    def join(self, ends: list[tuple[Value, State]]) -> Value:
        if not ends:
            return NOTHING

        def of(value: Value, state: State) -> Value:
            return state.get(value, value.initial) if isinstance(value, Variable) else value

        merged = ends[0][1]
        if any(state is not merged for _, state in ends):
            variables = {variable for _, state in ends for variable in state}
            merged = {v: _one_of([of(v, state) for _, state in ends]) for v in variables}
        self.state = merged
        if all(value is ends[0][0] for value, _ in ends):
            return ends[0][0]
        for value, _ in ends:
            # It may be lent, and which variable is then changed is not followed.
            self.loosen(value if isinstance(value, Variable) and _holds_builder(value) else NOTHING)
        return _one_of([of(*end) for end in ends])

    def call(self, body: Node | None, scope: LocalScope) -> Value:
        """Runs the body of a function or closure."""
        outer, self.frame = self.frame, Frame(self.frame.is_conditional)
        try:
            value = self.evaluate(body, scope)
            last = [] if self.frame.has_ended else [(value, self.state)]
            return self.join(self.frame.returns + last)
        finally:
            self.frame = outer

    def emit(
        self,
        kind: EventKind,
        place: HostPosition,
        scope: LocalScope,
        value: Value,
        key: Value = NOTHING,
    ) -> None:
        trail = (*scope.trail, (place, False))
        self.log.events.append(Event(kind, trail, value, key, self.frame.is_conditional))


def _holds_builder(variable: Variable) -> bool:
    return any(isinstance(each, LaunchBuilder) for each in peek(variable.initial))


def _is_loose(value: Value) -> bool:
    return isinstance(value, Lazy) and value.is_loose


def _one_of(values: list[Value]) -> Value:
    distinct = list({id(value): value for value in values}.values())
    if len(distinct) == 1:
        return distinct[0]
    return Lazy(partial(either, distinct), is_loose=all(map(_is_loose, distinct)))


def bind(run: Interpreter, pattern: Node | None, value: Operand, scope: LocalScope) -> LocalScope:
    found = dict(_bindings(run, pattern, value)) if pattern else {}
    return with_names(scope, found)


def with_names(scope: LocalScope, found: dict[str, Operand]) -> LocalScope:
    changing = {name for name, value in found.items() if isinstance(value, Variable)}
    watched = scope.watched | changing if changing else scope.watched
    return LocalScope(scope.source, scope.function, {**scope.names, **found}, watched, scope.trail)


def watching(scope: LocalScope, name: str) -> LocalScope:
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
    """Returns the value if it is a literal or a variant. Any other may be costly to evaluate."""
    found: object = value
    if all(isinstance(each, Constant) for each in peek(value)):
        return value
    while isinstance(found, Lazy) and found.node and found.scope:
        if found.node.type in (*STRINGS, "boolean_literal", "integer_literal", "scoped_identifier"):
            return value
        found = found.scope.names.get(text_of(found.node).lstrip("&*"))
    return NOTHING


def matches(pattern: Node | None, value: Value) -> bool | None:
    """Tells whether the pattern matches the value, or returns None if that is not plain."""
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
    if isinstance(known, TextValue) and pattern.type in STRINGS and not has_hole(known.value):
        return known.value == string_value(pattern)
    if isinstance(known, Constant) and (simple := _SIMPLE.fullmatch(text_of(pattern))):
        return known.text == (simple[1] or simple[2])
    return None
