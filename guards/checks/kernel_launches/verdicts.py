"""Checks each load against the kernels' names, and each launch against their parameters."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from guards.checks.kernel_launches import lookup
from guards.checks.kernel_launches.host.interpreter import Event
from guards.checks.kernel_launches.host.project import HostProject
from guards.checks.kernel_launches.host.strings import strings_with
from guards.checks.kernel_launches.host.survey import Survey
from guards.checks.kernel_launches.host.syntax import HostPosition
from guards.checks.kernel_launches.host.values import (
    LaunchBuilder,
    LoadedKernel,
    MapEntry,
    TextValue,
    Value,
    alternatives,
    either,
    needed,
)
from guards.native import abi
from guards.native.abi import Parameter, Signature
from guards.native.compare import ARITY, TYPE, Difference, Pair, arity, describe, judge
from guards.native.holes import HOLE, has_hole, shown
from guards.native.kernels import Kernel, KernelIndex


class WrongName(NamedTuple):
    name: TextValue
    place: HostPosition
    namesake: Kernel | None


class LaunchSite(NamedTuple):
    """A place in the host that launches a kernel, or only loads one."""

    place: HostPosition
    is_launch: bool
    # Why it is undecided, if it is.
    doubt: str = ""
    misfits: tuple[Pair, ...] = ()
    wrong_names: tuple[WrongName, ...] = ()
    # Those of the kernels that a launch may mean.
    names: tuple[TextValue, ...] = ()


def _built_kernels(events: list[Event]) -> Iterator[Kernel]:
    """Yields the kernels that Rust code builds. An unfinished one has unknown parameters."""
    made = [b for e in events if e.kind == "kernel" for b in alternatives(e.value)]
    builders = [builder for builder in made if isinstance(builder, LaunchBuilder)]
    finished = {(builder.place, builder.function) for builder in builders if not builder.is_open}
    for builder in builders:
        if builder.is_open and (builder.place, builder.function) in finished:
            continue
        for name in alternatives(builder.function):
            place = name.place if isinstance(name, TextValue) else builder.place
            parameters = None if builder.is_open else builder.arguments
            spelled = name.value if isinstance(name, TextValue) else HOLE
            yield Kernel(spelled, place.written.file, place.offset, "PTX", parameters)


class LaunchChecker:
    def __init__(self, survey: Survey, project: HostProject, kernel_paths: list[str]) -> None:
        self._survey = survey
        self.kernels = kernels = KernelIndex(
            project.reader, kernel_paths, partial(strings_with, project)
        )
        chosen = set(kernel_paths)
        kernels.add(each for each in _built_kernels(survey.events) if each.file.path in chosen)
        self.lookup = lookup.KernelLookup(kernels, survey.events)
        self._entries: dict[str, list[Value]] = {}
        for event in (each for each in survey.events if each.kind == "entry"):
            for key in alternatives(event.key):
                if isinstance(key, TextValue):
                    self._entries.setdefault(key.value, []).append(event.value)

    def sites(self) -> list[LaunchSite]:
        by_place: dict[tuple[HostPosition, str], list[Event]] = {}
        for event in self._survey.events:
            by_place.setdefault((event.trail[0][0], event.kind), []).append(event)
        loads = [self._load(at, each) for (at, kind), each in by_place.items() if kind == "load"]
        wrong = {each.name.value for site in loads for each in site.wrong_names}
        launches = [
            self._launch(at, each, wrong)
            for (at, kind), each in by_place.items()
            if kind == "launch"
        ]
        return [*loads, *launches, *(LaunchSite(at, True, why) for at, why in self._survey.lost)]

    def _load(self, place: HostPosition, events: list[Event]) -> LaunchSite:
        asked = [
            (event, self.lookup.answers(load))
            for event in events
            if isinstance(load := event.value, LoadedKernel)
        ]
        answers = [answer for _, found in asked for _, answer in found]
        wrong, doubts = [], [answer.doubt for answer in answers if answer.doubt]
        for event, found in asked:
            # A name that is put together is held to no more than that one of its forms exists.
            rivals = answers if event.is_conditional else [answer for _, answer in found]
            is_alone = not any(answer.kernels or answer.doubt for answer in rivals)
            missing = [
                (n, a) for n, a in found if isinstance(n, TextValue) and not (a.kernels or a.doubt)
            ]
            literal = [(name, answer) for name, answer in missing if name.is_literal]
            for name, answer in literal or missing[:is_alone]:
                if event.is_conditional and not is_alone and self.lookup.is_far(name.value):
                    doubts.append(f"`{name.value}` is no kernel, but a condition may rule it out")
                else:
                    wrong.append(WrongName(name, place, answer.namesake))
        doubt = "".join(doubts[:1])
        if wrong and place in self._survey.probed:
            label = shown(wrong[0].name.value)
            return LaunchSite(
                place, False, f"`{label}` is no kernel, but the code expects that it may fail"
            )
        return LaunchSite(place, False, doubt, wrong_names=tuple(wrong))

    def _launch(self, place: HostPosition, events: list[Event], wrong: set[str]) -> LaunchSite:
        found = [each for event in events for each in alternatives(event.value)]
        builders = [each for each in found if isinstance(each, LaunchBuilder)]
        doubts = ["its builder is not known"] * (len(builders) < len(found) or not found)
        misfits: list[Pair] = []
        names: list[TextValue] = []
        for function in dict.fromkeys(builder.function for builder in builders):
            own = [builder for builder in builders if builder.function == function]
            kernels, doubt = self._candidates(function, wrong, names)
            if not doubt and any(builder.is_open for builder in own):
                doubt = "its arguments are gathered in a loop, or by code that is not followed"
            pairs = [] if doubt else [self._pair(place, b, k) for k in kernels for b in own]
            unseen = [pair for pair in pairs if pair.native.parameters is None]
            seen = [pair for pair in pairs if pair.native.parameters is not None]
            best = min(seen, key=_misfit, default=None)
            if unseen and (best is None or best.differences):
                doubt = f"a macro, a condition or a template hides what `{unseen[0].symbol}` takes"
            elif best and best.differences:
                misfits.append(best)
            if doubt:
                doubts.append(doubt)
        return LaunchSite(place, True, "".join(doubts[:1]), tuple(misfits), names=tuple(names))

    def _candidates(
        self, function: Value, wrong: set[str], names: list[TextValue]
    ) -> tuple[list[Kernel], str]:
        kernels: list[Kernel] = []
        handles = self._handles(function)
        is_reported = False
        for handle in handles:
            if not isinstance(handle, LoadedKernel):
                return [], f"the kernel comes from {lookup.describe(handle)}"
            for name, answer in self.lookup.answers(handle):
                if answer.doubt or not isinstance(name, TextValue):
                    return [], answer.doubt
                kernels += answer.kernels
                names.append(name)
                is_reported |= name.value in wrong
        doubt = "" if kernels or is_reported else "no kernel is known to be loaded for it"
        return list(dict.fromkeys(kernels)), doubt

    def _handles(self, function: Value) -> list[Value]:
        found = needed(function)
        # A map beside a load is a cache of what is loaded.
        if any(isinstance(each, LoadedKernel) for each in found):
            return [each for each in found if not isinstance(each, MapEntry)]
        return [handle for each in found for handle in self._held(each)]

    def _held(self, entry: Value) -> tuple[Value, ...]:
        if not isinstance(entry, MapEntry):
            return (entry,)
        keys = [
            key.value if isinstance(key, TextValue) else HOLE for key in alternatives(entry.key)
        ]
        if any(has_hole(key) or key not in self._entries for key in keys):
            return (entry,)
        held = either(value for key in keys for value in self._entries[key])
        for name in entry.fields:
            held = self._survey.run.field_of(held, name)
        return alternatives(held)

    def _pair(self, place: HostPosition, builder: LaunchBuilder, kernel: Kernel) -> Pair:
        nothing = Parameter(abi.VOID, "")
        ours = Signature(place.written.file, place.offset, "Rust", builder.arguments, nothing)
        theirs = self.kernels.signature(kernel)
        return Pair(shown(kernel.name), ours, theirs, list(_differences(ours, theirs)))


def _differences(ours: Signature, theirs: Signature) -> Iterator[Difference]:
    given, taken = ours.parameters or (), theirs.parameters or ()
    if len(given) != len(taken):
        yield Difference(ARITY, f"is launched with {arity(ours)}, but takes {len(taken)}")
        return
    for index, (our, their) in enumerate(zip(given, taken, strict=True)):
        wanted = _wanted(our.type, their)
        if judge(our.type, wanted) == TYPE:
            label = f"`{their.name}`" if their.name else f"argument {index + 1}"
            contrast = f"{describe(wanted)}, but is given {describe(our.type)}"
            yield Difference(TYPE, f"takes {label} as {contrast}", (index,), contrast)


def _wanted(given: abi.Type, parameter: Parameter) -> abi.Type:
    taken = parameter.type
    if taken.kind == "unknown" and taken.size:
        # PTX's `b32` has a width, and no kind.
        return abi.Type("float" if given.kind == "float" else "integer", taken.size)
    # The driver copies the lowest byte, so a flag may be passed as any integer.
    is_flag = taken == abi.integer(1) and "bool" in parameter.text.split()
    return given if is_flag and given.kind == "integer" and not given.depth else taken


def _misfit(pair: Pair) -> tuple[int, int, bool]:
    lengths = [len(side.parameters or ()) for side in (pair.rust, pair.native)]
    return abs(lengths[0] - lengths[1]), len(pair.differences), pair.rust.file != pair.native.file
