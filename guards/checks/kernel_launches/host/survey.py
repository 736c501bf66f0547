"""Finds every load and launch of the host, going out to the callers of its helpers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.kernel_launches.host import calls, driver, expressions, statements
from guards.checks.kernel_launches.host.fields import field_of, parameters_of, run_alone
from guards.checks.kernel_launches.host.interpreter import (
    MAX_STEPS,
    Event,
    Interpreter,
    TooComplex,
)
from guards.checks.kernel_launches.host.project import HostProject, mentions_cuda
from guards.checks.kernel_launches.host.syntax import WORD, HostItem, HostPosition, HostSource
from guards.checks.kernel_launches.host.values import needs_caller
from guards.rust.parser import TOKEN_TREES, field_text, nodes_matching, text_of, tokens_matching

_HANDLERS = {
    **statements.HANDLERS,
    **expressions.HANDLERS,
    "call_expression": calls.call_expression,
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
# Launches in the styles that are not read: `kernel<<<...>>>` in a macro, the C functions of the
# driver and the runtime, and any other library's function or macro with a name such as `launch`.
# The search starts at the second letter of a name, since a fixed start makes it much faster.
_CHEVRONS = r"<<<(?<!<<<<)(?!<)"
_LAUNCH_CALL = re.compile(
    r"aunch(?:(?:Cooperative)?Kernel\w*+"
    r"|(?:_(?:cooperative|kernel|on_stream|async|unchecked|raw))*+)(?=!?\s*+[({]|::<)"
)
_CALLED_NAME = re.compile(r"(?<!fn )\b(?:cu|cuda|cuda_)?[lL]aunch")
_NAMES_CUDA = re.compile(r"cuda|Cuda|CUDA|cust::|cuLaunch")
_BUILDER_HELPER = re.compile(r"fn\s++(\w++)[^{;]{0,600}?LaunchArgs")
_MAX_CALLERS = 400
_MAX_LEVELS = 6
_MAX_STEPS_IN_ALL = 1_000_000

Trail = tuple[HostPosition, ...]


class Survey(NamedTuple):
    events: list[Event]
    # The loads whose failure the code expects.
    probed: set[HostPosition]
    # The calls of the driver that could not be followed, and why.
    lost: list[tuple[HostPosition, str]]
    run: Interpreter


def survey(project: HostProject) -> Survey:
    files = [file for file in project.files if mentions_cuda(file)]
    takers = (_BUILDER_HELPER.findall(file.text) for file in files if "LaunchArgs" in file.text)
    followed = {*driver.WORDS, "return", *(name for names in takers for name in names)}
    run = Interpreter(project, _HANDLERS, field_of, followed)
    logs: dict[HostItem, list[Event]] = {}
    failures: dict[HostItem, str] = {}
    # The trails of the events that depend on the parameters of their function.
    waiting: set[Trail] = set()
    wrappers = _macros_with(project, set(driver.STARTS))
    pending = [
        *project.functions_with(driver.START_CALL, files),
        *project.functions_with(_BUILT_KERNEL, files),
        *_users(project, wrappers),
    ]
    for _ in range(_MAX_LEVELS):
        followed |= _macros_with(
            project, followed - calls.COMMON - {"return", *driver.PROBES} | {"arg"}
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
            if len(callers) <= _MAX_CALLERS:
                followed.add(helper.name)
                pending += callers
        pending += _users(
            project, _macros_with(project, {each.name for each in new} & followed - calls.COMMON)
        )
    events = _outermost([event for found in logs.values() for event in found])
    lost = dict(_unreached(project, run, failures))
    for place, style in _other_launches(project):
        if place not in run.reached and not _failure_around(place, failures):
            lost.setdefault(place, f"launches by `{style}` are not read")
    return Survey(events, run.probed, list(lost.items()), run)


def _has_known_callers(project: HostProject, function: HostItem) -> bool:
    """The callers of a trait's method seldom say which of its `impl`s they mean."""
    is_one_of_many = function.trait and len(project.items("fn", function.name)) > 2
    return function.kind == "fn" and not is_one_of_many


def _events(
    run: Interpreter, function: HostItem, waiting: set[Trail], failures: dict[HostItem, str]
) -> list[Event]:
    """Returns the function's own events, and those of its helpers that depend on a caller."""
    if function.node.has_error:
        failures[function] = f"`{function.name}` has syntax that cannot be parsed"
        return []
    run.earlier_steps, run.steps = run.earlier_steps + run.steps, 0
    if run.earlier_steps > _MAX_STEPS_IN_ALL:
        failures[function] = f"the repository takes over {_MAX_STEPS_IN_ALL:,} steps to follow"
        return []
    try:
        events = run_alone(run, function).events
    except (TooComplex, RecursionError):
        failures[function] = f"`{function.name}` nests too deep, or takes over {MAX_STEPS:,} steps"
        return []
    return [e for e in events if (inner := _inner_trail(e)) is None or inner in waiting]


def _trail(event: Event) -> Trail:
    return tuple(place for place, _ in event.trail)


def _inner_trail(event: Event) -> Trail | None:
    """Returns the trail that the event has inside the called function, if there is one."""
    calls = [index for index, (_, is_function) in enumerate(event.trail) if is_function]
    return _trail(event)[calls[0] + 1 :] if calls else None


def _is_open(event: Event) -> bool:
    return needs_caller(event.key if event.kind == "module" else event.value) or needs_caller(
        event.key
    )


def _outermost(events: list[Event]) -> list[Event]:
    """Replaces a helper's event by those of its callers, if any of them knows more."""
    by_inner: dict[Trail | None, list[Event]] = {}
    for event in events:
        by_inner.setdefault(_inner_trail(event), []).append(event)

    def resolved(event: Event) -> list[Event]:
        callers = by_inner.get(_trail(event), ()) if _is_open(event) else ()
        found = [each for outer in callers if outer.kind == event.kind for each in resolved(outer)]
        return found if not all(map(_is_open, found)) else [event]

    return list(dict.fromkeys(each for event in by_inner.get(None, ()) for each in resolved(event)))


def _callers(project: HostProject, helper: HostItem) -> Iterator[HostItem]:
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


def _macros_with(project: HostProject, words: set[str]) -> set[str]:
    """Returns the names and aliases of the macros whose expansion holds one of the words."""
    texts = [(macro.name, set(WORD.findall(text_of(macro.node)))) for macro in project.macros]
    found: set[str] = set()
    while new := {name for name, used in texts if used & (words | found)} - found:
        found |= new
    for macro in list(found):
        found |= project.aliases_of(macro)
    return found


def _users(project: HostProject, names: Iterable[str]) -> Iterator[HostItem]:
    for name in sorted(names):
        yield from project.functions_with(rf"{name}!", project.files)


def _unreached(
    project: HostProject, run: Interpreter, failures: dict[HostItem, str]
) -> Iterator[tuple[HostPosition, str]]:
    """Yields the driver's calls that the interpreter never reached, so that none goes uncounted."""
    untold = dict(failures)
    for file in project.files:
        is_old_api = any(word in file.text for word in ("LaunchAsync", "CudaFunction", "get_func"))
        names = [name for name in _ACCOUNTED if f".{name}(" in file.text]
        names = [name for name in names if is_old_api or name not in driver.LAUNCHES]
        source = project.source(file) if names and mentions_cuda(file) else None
        if source is None:
            continue
        for node in tokens_matching(source, rf"(?<=\.)(?:{'|'.join(names)})\("):
            place, name = HostPosition(source, node.start_byte), text_of(node)
            if _arguments_after(node) != _ACCOUNTED.get(name, -1):
                continue
            if failed := _failure_around(place, failures):
                untold.pop(failed, None)
                yield place, failures[failed]
            elif place not in run.reached:
                yield place, f"cannot follow the code around this `{name}`"
    # These launch only through helpers.
    yield from ((HostPosition(f.source, f.node.start_byte), why) for f, why in untold.items())


def _failure_around(place: HostPosition, failures: Iterable[HostItem]) -> HostItem | None:
    """Returns the function around the place, if it is one that could not be followed."""
    near = (function for function in failures if function.source is place.source)
    return next((each for each in near if place.byte in range(*each.node.byte_range)), None)


def _other_launches(project: HostProject) -> Iterator[tuple[HostPosition, str]]:
    """Yields every call that looks like a launch, with how it is written."""
    for file in project.files:
        text = file.text
        # A definition, or a longer name such as `relaunch`, is ruled out without a parse.
        starts = (hit.start() for hit in _LAUNCH_CALL.finditer(text))
        has_call = any(_CALLED_NAME.search(text, max(0, at - 6), at + 5) for at in starts)
        may_launch = re.search(_CHEVRONS, text) or (has_call and _NAMES_CUDA.search(text))
        source = project.source(file) if may_launch else None
        if source is None:
            continue
        names = nodes_matching(source, _LAUNCH_CALL.pattern) if has_call else ()
        for token in (*tokens_matching(source, _CHEVRONS), *names):
            style = _launch_style(project, source, token)
            # cuDNN's operations have a method `launch`, which names no kernel.
            if style and not (style == "launch" and "cudnn" in text):
                yield HostPosition(source, token.start_byte), style


def _launch_style(project: HostProject, source: HostSource, token: Node) -> str:
    """Returns how a launch is written, or nothing if the token starts no launch."""
    name, before, after = text_of(token), token.prev_sibling, token.next_sibling
    if name == "<<":
        return "<<<...>>>" if token.parent and token.parent.type in TOKEN_TREES else ""
    if not token.type.endswith("identifier") or (before and before.type == "fn"):
        return ""
    if not _CALLED_NAME.match(name):
        return ""
    after = after or (token.parent and token.parent.next_sibling)
    if after and after.type == "!":
        # A macro that is given `<<<` is counted there.
        is_counted = "<<<" in text_of(after.next_sibling) or project.holders("macro", name)
        return "" if is_counted else f"{name}!"
    given = _arguments_after(token)
    if not given:
        return ""
    if "Launch" in name:
        # A binding that only passes the call on is no launch of its own.
        return "" if _function_around(token) == name else name
    if token.parent and token.parent.type == "call_expression" and name not in source.imports:
        # It is a local variable, such as a pointer to a C function.
        return ""
    # A function of the repository is no launch itself. The launch inside it is counted.
    counts = (len(parameters_of(item)) for item in project.items("fn", name))
    return "" if any(count - given in (0, 1) for count in counts) else name


def _function_around(node: Node | None) -> str:
    while node and node.type != "function_item":
        node = node.parent
    return field_text(node, "name") if node else ""


def _arguments_after(name: Node) -> int | None:
    """Counts the arguments of a call. In a macro's input they are tokens, and not yet nodes."""
    listed = name.next_sibling or (name.parent and name.parent.next_sibling)
    if listed and listed.type == "::" and listed.parent:
        # Generic arguments stand in between.
        listed = listed.parent.next_sibling
    if not listed or listed.type not in ("arguments", "token_tree"):
        return None
    marks = [child.type for child in listed.children[1:-1] if "comment" not in child.type]
    return marks[:-1].count(",") + bool(marks)
