"""Decides which kernels a loaded name stands for, and whether it is certain that there is none."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from guards.checks.kernel_launches.host.interpreter import Event
from guards.checks.kernel_launches.host.syntax import HostItem
from guards.checks.kernel_launches.host.values import (
    LoadedKernel,
    MapEntry,
    TextValue,
    Unknown,
    Value,
    alternatives,
    either,
    needed,
    unknown_from,
)
from guards.native.holes import ANY_HOLE, OUTSIDE_HOLE, has_hole, may_be, shown
from guards.native.kernels import Kernel, KernelIndex, KernelSource

# How alike two names must be for one to be taken as a slip for the other.
_SLIP = 0.8
_SYMBOL = re.compile(r"(?!_Z)[A-Za-z_$][\w$]*+")
_OWN_INCLUDE = re.compile(r'#\s*+include\s*+"|#\s*+include\s*+<[^>]*\.cuh?>')


class KernelMatch(NamedTuple):
    kernels: tuple[Kernel, ...] = ()
    # Why it cannot be decided. With neither this nor kernels, the name is wrong.
    doubt: str = ""
    # A kernel of that name that cannot be loaded: it is mangled, or lies in another module.
    namesake: Kernel | None = None


class _KernelSource(NamedTuple):
    """What is known of the source that a kernel is loaded from."""

    kernels: list[Kernel]
    # Each text that it may be is known, at least in part; in full; and includes no other.
    is_traced: bool
    is_whole: bool
    is_closed: bool
    is_outside: bool
    # It is a parameter.
    is_given: bool
    has_stand_in: bool


def describe(value: Value) -> str:
    text = " ".join(value.text.split())[:60] if isinstance(value, Unknown) else ""
    if isinstance(value, MapEntry):
        return "a map whose entry is not known"
    if unknown_from(value, "").is_parameter:
        return "a parameter whose callers are not known"
    return f"`{text}`" if text else "a value that is made at run time"


class KernelLookup:
    def __init__(self, kernels: KernelIndex, events: list[Event]) -> None:
        self._kernels = kernels
        self._modules = [event for event in events if event.kind == "module"]
        self._answers: dict[tuple[str, HostItem, Value], KernelMatch] = {}
        loads = [event.value for event in events if isinstance(event.value, LoadedKernel)]
        # For each module, how many more of the things loaded from it are kernels than not.
        self._majority: Counter[tuple[HostItem, Value]] = Counter()
        for loader, module, names in {(v.loader, v.module, _texts(v.name)) for v in loads}:
            if whole := [name for name in names if not has_hole(name)]:
                self._majority[loader, module] += 1 if any(map(kernels.named, whole)) else -1
        self._has_outside = any(_is_outside(self._sources(load.module)) for load in loads)

    def answers(self, load: LoadedKernel) -> list[tuple[Value, KernelMatch]]:
        """Looks up each name that the load may have.

        A name that is put together has many forms that are never asked for at run time. So if one
        of its forms is a kernel, the forms that are not kernels are left out.
        """
        names = needed(load.name)
        forms = [n for n in names if isinstance(n, TextValue) and not n.is_literal]
        absent = {form for form in forms if not self._anywhere(form.value)}
        is_pruned = len(absent) < len(forms)
        return [(n, self._answer(n, load)) for n in names if not (is_pruned and n in absent)]

    def _answer(self, name: Value, load: LoadedKernel) -> KernelMatch:
        if not isinstance(name, TextValue):
            return KernelMatch(doubt=f"the kernel's name comes from {describe(name)}")
        key = name.value, load.loader, load.module
        if key not in self._answers:
            self._answers[key] = self._find(name.value, load)
        return self._answers[key]

    def _find(self, name: str, load: LoadedKernel) -> KernelMatch:
        module = self._module(load.module)
        label = f"`{shown(name)}`"
        own = [kernel for kernel in module.kernels if _may_meet(kernel.name, name)]
        # An ending such as `_f32` fits kernels that have nothing to do with it.
        is_vague = has_hole(name) and len(ANY_HOLE.split(name)[0].strip("_")) < 2
        if not (own and module.is_traced):
            if module.is_outside:
                return KernelMatch(
                    doubt=f"{label} may come from outside the repository or a build step"
                )
            if is_vague:
                return KernelMatch(doubt="the kernel's name is made at run time")
            if not _SYMBOL.fullmatch(ANY_HOLE.sub("x", name)):
                return KernelMatch(doubt=f"{label} is mangled, or is no symbol")
        anywhere = [] if is_vague else self._anywhere(name)
        if module.is_closed and not own:
            return KernelMatch(namesake=next(iter(_named(anywhere)), None))
        found = _preferred(own, anywhere, module)
        if found:
            is_loadable = not all(self._is_mangled(kernel, module) for kernel in found)
            return KernelMatch(tuple(found)) if is_loadable else KernelMatch(namesake=found[0])
        if self._is_home(name, load, module):
            return KernelMatch()
        return KernelMatch(doubt=f"{label} is no kernel here, but its module's source is not known")

    def _is_mangled(self, kernel: Kernel, module: _KernelSource) -> bool:
        """Allows for text that is later put inside an `extern "C"` block written elsewhere."""
        if module.is_whole and module.kernels:
            return kernel.is_mangled and all(
                k.is_mangled for k in module.kernels if k.name == kernel.name
            )
        return (
            kernel.is_mangled
            and kernel.file.path.endswith(".cu")
            and not (module.is_traced or self._kernels.has_open_block)
        )

    def _module(self, value: Value) -> _KernelSource:
        sources = self._sources(value)
        # A file beside a source that is compiled is a cache of it, or a stand-in.
        inside = [each for each in sources if not _is_outside([each])]
        has_stand_in = 0 < len(inside) < len(sources)
        sources = inside or sources
        texts = [each for each in sources if isinstance(each, TextValue)]
        read = (KernelSource(t.value, t.place.written.file, t.place.offset) for t in texts)
        kernels = [kernel for source in read for kernel in self._kernels.kernels_of(source)]
        is_traced = bool(texts) and len(texts) == len(sources)
        is_whole = is_traced and not has_stand_in and not any(has_hole(t.value) for t in texts)
        is_plain = all(text.is_literal and not _OWN_INCLUDE.search(text.value) for text in texts)
        is_given = bool(sources) and all(unknown_from(each, "").is_parameter for each in sources)
        is_closed = is_whole and is_plain and bool(kernels)
        return _KernelSource(
            kernels,
            is_traced,
            is_whole,
            is_closed,
            not inside and bool(sources),
            is_given,
            has_stand_in,
        )

    def _anywhere(self, name: str) -> list[Kernel]:
        kernels = self._kernels
        # A name that is all hole says nothing of where its kernel lies.
        patterns = (k for k in kernels.patterns if ANY_HOLE.sub("", k.name).strip("_"))
        made = [kernel for kernel in patterns if _may_meet(kernel.name, name)]
        return kernels.named(name) + made

    def _is_home(self, name: str, load: LoadedKernel, module: _KernelSource) -> bool:
        """Tells whether the module's kernels are surely among those that have been read."""
        kernels, majority = self._kernels, self._majority[load.loader, load.module]
        has_generator = any(not ANY_HOLE.sub("", kernel.name) for kernel in kernels.patterns)
        is_likely = majority > 0 or (module.is_given and not self._has_outside)
        if kernels.names and module.is_whole:
            return True
        if (
            kernels.names
            and is_likely
            and not (has_generator or has_hole(name) or module.has_stand_in)
        ):
            return True
        return majority > -2 and not self.is_far(name)

    def is_far(self, name: str) -> bool:
        """Tells whether the name is too unlike every kernel's name to be a typo of one."""
        return not self._kernels.nearest(name, _SLIP)

    def _sources(self, module: Value) -> list[Value]:
        found: list[Value] = []
        for each in alternatives(module):
            if isinstance(each, MapEntry) and each.is_module:
                keys = _texts(each.key)
                loaded = [e.value for e in self._modules if keys & _texts(e.key)]
                found += alternatives(either(loaded)) or [Unknown("a module")]
            else:
                found.append(each)
        # A cache of modules holds what the other alternatives load.
        kept = [each for each in found if not isinstance(each, MapEntry) or each.is_outside]
        return kept or found


def _named(kernels: list[Kernel]) -> list[Kernel]:
    return [kernel for kernel in kernels if not has_hole(kernel.name)]


def _preferred(own: list[Kernel], anywhere: list[Kernel], module: _KernelSource) -> list[Kernel]:
    """Prefers the module's own kernels if they are known, and then those whose name has no hole."""
    if module.is_closed:
        return _named(own) or own
    if module.is_traced and _named(own):
        # Text that is put together has lost the places of its parts.
        twins = {(kernel.name, kernel.parameters): kernel for kernel in anywhere}
        return [twins.get((kernel.name, kernel.parameters), kernel) for kernel in _named(own)]
    if named := _named(anywhere):
        return [kernel for kernel in own if kernel.parameters is not None] + named
    return own + anywhere


def _texts(value: Value) -> frozenset[str]:
    return frozenset(each.value for each in alternatives(value) if isinstance(each, TextValue))


def _is_outside(sources: Iterable[Value]) -> bool:
    return any(
        OUTSIDE_HOLE in each.value
        if isinstance(each, TextValue)
        else unknown_from(each, "").is_outside
        for each in sources
    )


def _may_meet(one: str, other: str) -> bool:
    """Tells whether two names, either of which may have holes, can be the same."""
    if not (has_hole(one) and has_hole(other)):
        return may_be(one, other) or may_be(other, one)
    ours, theirs = ANY_HOLE.split(one), ANY_HOLE.split(other)
    starts = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return starts and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
