"""Works out the text that the host builds or includes: the names of kernels, and their source."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

from guards.checks.kernel_launches.host.project import HostProject
from guards.checks.kernel_launches.host.values import (
    MAX_ALTERNATIVES,
    Constant,
    TextValue,
    Unknown,
    Value,
    alternatives,
    either,
    unknown_from,
)
from guards.native.holes import (
    ANY_HOLE,
    HOLE,
    OUTSIDE_HOLE,
    PARAMETER_HOLE,
    PLACEHOLDER,
    has_hole,
    shown,
)
from guards.native.kernels import GLOBAL, KernelSource
from guards.repo import paths
from guards.repo.text import TextFile
from guards.rust.parser import string_value

_LONGEST_TEXT = 4_000_000
# Of a kernel's source, each alternative has to be read.
_MAX_CHARACTERS = 1_000_000
_COMPILED = ("ptx", "cubin", "fatbin")
_TEMPLATE_START = re.compile(rb"(?:format\w*!\s*+\(|write\w*!\s*+\([^,()]++,)\s*+$")
# Text that is looked for defines nothing.
_SEARCH_START = re.compile(
    rb"\.(?:contains|r?find|matches|split\w*+|(?:starts|ends)_with)\(\s*+(?:&format!\(\s*+)?$"
)
_SUBSTITUTED = re.compile(r"\$\{?[A-Za-z]\w*+\}?|\{\{\w++\}\}|(?<=\w)\{\w++\}|\{\w++\}(?=[\w(])")


def _spelling(value: Value) -> str:
    if isinstance(value, TextValue):
        return value.value
    if isinstance(value, Constant) and value.text.isdigit():
        return value.text
    unknown = unknown_from(value, "")
    return PARAMETER_HOLE if unknown.is_parameter else OUTSIDE_HOLE if unknown.is_outside else HOLE


def combined(values: Sequence[Value], combine: Callable[..., str]) -> Value:
    """Calls `combine` with the text of each value, for each choice among their alternatives."""
    texts = [
        each for value in values for each in alternatives(value) if isinstance(each, TextValue)
    ]
    if not texts:
        return unknown_from(either(values), "text that is made at run time")
    choices = [list(dict.fromkeys(map(_spelling, alternatives(v)))) or [HOLE] for v in values]
    size = sum(max(map(len, each)) for each in choices)
    while prod(map(len, choices)) > max(1, min(MAX_ALTERNATIVES, _MAX_CHARACTERS // (size + 1))):
        choices[choices.index(max(choices, key=len))] = [HOLE]
    if size > _LONGEST_TEXT:
        return Unknown("a very long text")
    place = max(texts, key=lambda text: len(text.value)).place
    return either(
        TextValue(combine(*choice), place, is_literal=False) for choice in product(*choices)
    )


def concatenated(values: Sequence[Value], separator: str = "") -> Value:
    return combined(values, lambda *pieces: separator.join(pieces))


def replaced(text: Value, old: Value, new: Value) -> Value:
    def replace(whole: str, part: str, other: str) -> str:
        is_too_long = whole.count(part) * len(other) > _LONGEST_TEXT
        return HOLE if has_hole(part) or is_too_long else whole.replace(part, other)

    return combined([text, old, new], replace)


def formatted(template: TextValue, argument: Callable[[str], Value]) -> Value:
    """Fills in a `format!` template. `argument` gives the value of a name or a position."""
    positions = map(str, range(len(template.value)))
    places = [found for found in PLACEHOLDER.finditer(template.value) if found[1] is not None]
    keys = [found[1] or next(positions) for found in places]
    distinct = list(dict.fromkeys(keys))

    def fill(text: str, *given: str) -> str:
        by_key = dict(zip(distinct, given, strict=True))
        filled = (
            HOLE if found[2] else by_key[key] for found, key in zip(places, keys, strict=True)
        )
        return PLACEHOLDER.sub(
            lambda found: found[0][0] if found[1] is None else next(filled), text
        )

    if not places and "{{" not in template.value:
        return template
    return combined([template, *map(argument, distinct)], fill)


def strings_with(
    project: HostProject, files: Iterable[TextFile], words: Iterable[str]
) -> Iterator[KernelSource]:
    """Yields the string literals that hold one of the words, with holes for their placeholders."""
    patterns = {word: re.escape(word) + r"(?:[ \t]|\\|$)" * (word == ".entry") for word in words}
    for file in files:
        held = [pattern for word, pattern in patterns.items() if word in file.text]
        source = project.source(file) if any(re.search(each, file.text) for each in held) else None
        if source is None:
            continue
        for node in source.strings_with("|".join(held)):
            text = string_value(node)
            before = source.data[max(0, node.start_byte - 80) : node.start_byte]
            if _SEARCH_START.search(before):
                continue
            if _TEMPLATE_START.search(before):
                text = PLACEHOLDER.sub(
                    lambda found: found[0][0] if found[1] is None else HOLE, text
                )
            elif GLOBAL in text:
                text = _SUBSTITUTED.sub(HOLE, text)
            yield KernelSource(text, file, source.offset(node.start_byte))


def included(project: HostProject, beside: TextFile, path: Value) -> Value:
    """Returns the text of the file at a path. For a compiled file, that is its `.cu` source."""
    if not isinstance(path, TextValue):
        return replace(unknown_from(path, "a file that is chosen at run time"), is_outside=True)
    files = project.reader.files
    written = ANY_HOLE.split(path.value)[-1].lstrip("/")
    stem, _, suffix = paths.base_name(written).rpartition(".")
    found: list[str] = []
    if OUTSIDE_HOLE not in path.value and not paths.is_absolute(path.value):
        folders = (paths.parent(beside.path), project.crate_of(beside), "")
        tried = (paths.resolve(folder, written) for folder in folders)
        found = [each for each in tried if each in files.named(paths.base_name(written))][:1]
    is_exact = bool(found) and suffix not in _COMPILED[1:]
    if not is_exact:
        is_named = "/" in ANY_HOLE.split(path.value)[-1] or not has_hole(path.value)
        is_built = suffix in _COMPILED and is_named and not paths.is_absolute(path.value)
        found = files.named(f"{stem}.cu") if is_built else []
    texts = list(filter(None, map(project.reader.text, found)))
    if not texts:
        return Unknown(shown(path.value), is_outside=True)
    return either(TextValue(file.text, path.place, is_exact) for file in texts)
