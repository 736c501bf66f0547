"""Finds every load and launch of the host, going out to the callers of its helpers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.interop.parsers import text_of
from guards.checks.kernel_launches.host import (
    calls,
    driver,
    expressions,
    library,
    macros,
    statements,
)
from guards.checks.kernel_launches.host.fields import field_of, parameters_of, run_alone
from guards.checks.kernel_launches.host.interpreter import (
    MOST_STEPS,
    Event,
    Interpreter,
    TooComplex,
)
from guards.checks.kernel_launches.host.project import Project, mentions_cuda
from guards.checks.kernel_launches.host.syntax import WORD, Item, Place
from guards.checks.kernel_launches.host.values import needs_caller

_HANDLERS = {
    **statements.HANDLERS,
    **expressions.HANDLERS,
    "call_expression": calls.call_expression,
    "macro_invocation": macros.macro_call,
}
_BUILT_KERNEL = r"PtxKernel::new\("
# The calls that must each lead to a load or a launch, and the numbers of their arguments.
_ACCOUNTED = {
    "launch_builder": 1,
    "load_function": 1,
    "launch_kernel": 4,
    "launch_on_stream": 3,
    "launch": 2,
}
_BUILDER_HELPER = re.compile(r"fn\s++(\w++)[^{;]{0,600}?LaunchArgs")
_MOST_CALLERS = 400
_MOST_LEVELS = 6
_MOST_STEPS_IN_ALL = 1_000_000

Trail = tuple[Place, ...]


class Survey(NamedTuple):
    events: list[Event]
    # The loads whose failure the code expects.
    probed: set[Place]
    # The calls of the driver that could not be followed, and why.
    lost: list[tuple[Place, str]]
    run: Interpreter


def survey(project: Project) -> Survey:
    files = [file for file in project.files if mentions_cuda(file)]
    takers = (_BUILDER_HELPER.findall(file.text) for file in files if "LaunchArgs" in file.text)
    followed = {*driver.WORDS, "return", *(name for names in takers for name in names)}
    run = Interpreter(project, _HANDLERS, field_of, followed)
    logs: dict[Item, list[Event]] = {}
    failures: dict[Item, str] = {}
    # The trails of the events that depend on the parameters of their function.
    waiting: set[Trail] = set()
    wrappers = _macros_with(project, set(driver.STARTS))
    pending = [
        *project.functions_with(driver.START_CALL, files),
        *project.functions_with(_BUILT_KERNEL, files),
        *_users(project, wrappers),
    ]
    for _ in range(_MOST_LEVELS):
        followed |= _macros_with(
            project, followed - library.COMMON - {"return", *driver.PROBES} | {"arg"}
        )
        new = []
        for function in dict.fromkeys(pending):
            logs[function] = _events(run, function, waiting, failures)
            open_events = [event for event in logs[function] if _is_open(event)]
            trails = {_trail(event) for event in open_events} - waiting
            waiting |= trails
            if trails and _has_known_callers(project, function):
                new.append(function)
        run.helpers |= {function.node for function in new}
        pending = []
        for helper in new:
            callers = list(_callers(project, helper))
            if len(callers) <= _MOST_CALLERS:
                followed.add(helper.name)
                pending += callers
        pending += _users(
            project, _macros_with(project, {each.name for each in new} & followed - library.COMMON)
        )
    events = _outermost([event for found in logs.values() for event in found])
    return Survey(events, run.probed, list(_unreached(project, run, failures)), run)


def _has_known_callers(project: Project, function: Item) -> bool:
    """The callers of a trait's method seldom say which of its `impl`s they mean."""
    is_one_of_many = function.trait and len(project.items("fn", function.name)) > 2
    return function.kind == "fn" and not is_one_of_many


def _events(
    run: Interpreter, function: Item, waiting: set[Trail], failures: dict[Item, str]
) -> list[Event]:
    """Those of the function itself, and those of its helpers that were waiting for a caller."""
    if function.node.has_error:
        failures[function] = f"`{function.name}` has syntax that cannot be parsed"
        return []
    run.earlier_steps, run.steps = run.earlier_steps + run.steps, 0
    if run.earlier_steps > _MOST_STEPS_IN_ALL:
        failures[function] = f"the repository takes over {_MOST_STEPS_IN_ALL:,} steps to follow"
        return []
    try:
        events = run_alone(run, function).events
    except (TooComplex, RecursionError):
        failures[function] = f"`{function.name}` nests too deep, or takes over {MOST_STEPS:,} steps"
        return []
    return [e for e in events if (inner := _inner_trail(e)) is None or inner in waiting]


def _trail(event: Event) -> Trail:
    return tuple(place for place, _ in event.trail)


def _inner_trail(event: Event) -> Trail | None:
    """The trail that the event has in the function that is called, if one is."""
    calls = [index for index, (_, is_function) in enumerate(event.trail) if is_function]
    return _trail(event)[calls[0] + 1 :] if calls else None


def _is_open(event: Event) -> bool:
    return needs_caller(event.key if event.kind == "module" else event.value) or needs_caller(
        event.key
    )


def _outermost(events: list[Event]) -> list[Event]:
    """A helper's event gives way to those of its callers, if any of them knows more."""
    by_inner: dict[Trail | None, list[Event]] = {}
    for event in events:
        by_inner.setdefault(_inner_trail(event), []).append(event)

    def resolved(event: Event) -> list[Event]:
        callers = by_inner.get(_trail(event), ()) if _is_open(event) else ()
        found = [each for outer in callers if outer.kind == event.kind for each in resolved(outer)]
        return found if not all(map(_is_open, found)) else [event]

    return list(dict.fromkeys(each for event in by_inner.get(None, ()) for each in resolved(event)))


def _callers(project: Project, helper: Item) -> Iterator[Item]:
    is_method = any(
        text_of(node).partition(":")[0].endswith("self") for node in parameters_of(helper)
    )
    needed = helper.self_type if not is_method else ""
    files = (f for f in project.files if helper.name in f.text and needed in f.text)
    call = rf"{re.escape(helper.name)}\s*+(?:\(|::<)"
    if is_method:
        call = r"\.\s*+" + call
    elif needed:
        call = rf"(?:{needed}|Self)(?:::<[^()]*>)?::{call}"
    return project.functions_with(
        call, filter(mentions_cuda, files) if "_" not in helper.name else files
    )


def _macros_with(project: Project, words: set[str]) -> set[str]:
    """The names of the macros that come to one of the words, with the names they are given."""
    texts = [(macro.name, set(WORD.findall(text_of(macro.node)))) for macro in project.macros]
    found: set[str] = set()
    while new := {name for name, used in texts if used & (words | found)} - found:
        found |= new
    if found:
        alias = re.compile(rf"\b(?:{'|'.join(found)}) as (\w++)")
        files = (f for f in project.files if any(f"{name} as " in f.text for name in found))
        found |= {name for file in files for name in alias.findall(file.text)}
    return found


def _users(project: Project, names: Iterable[str]) -> Iterator[Item]:
    for name in sorted(names):
        yield from project.functions_with(rf"{name}!", project.files)


def _unreached(
    project: Project, run: Interpreter, failures: dict[Item, str]
) -> Iterator[tuple[Place, str]]:
    """So that no launch passes in silence because the way to it was not found."""
    untold = dict(failures)
    for file in project.files:
        is_old_api = any(word in file.text for word in ("LaunchAsync", "CudaFunction", "get_func"))
        names = [name for name in _ACCOUNTED if f".{name}(" in file.text]
        names = [name for name in names if is_old_api or name not in driver.LAUNCHES]
        source = project.source(file) if names and mentions_cuda(file) else None
        if source is None:
            continue
        for node in source.nodes_with(rf"(?<=\.)(?:{'|'.join(names)})\("):
            place, name = Place(source, node.start_byte), text_of(node)
            if _arguments_after(node) != _ACCOUNTED.get(name, -1):
                continue
            around = (f for f in failures if f.source is source)
            failed = next((f for f in around if place.byte in range(*f.node.byte_range)), None)
            if failed:
                untold.pop(failed, None)
                yield place, failures[failed]
            elif place not in run.reached:
                yield place, f"cannot follow the code around this `{name}`"
    # These launch only through helpers.
    yield from ((Place(f.source, f.node.start_byte), why) for f, why in untold.items())


def _arguments_after(name: Node) -> int | None:
    """How many the method is given. In a macro's text they are tokens, and not yet nodes."""
    listed = name.next_sibling or (name.parent and name.parent.next_sibling)
    if listed is None or not name.type.endswith("identifier"):
        return None
    marks = [child.type for child in listed.children[1:-1] if "comment" not in child.type]
    return marks[:-1].count(",") + bool(marks)
