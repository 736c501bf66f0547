"""The TOML, JSON or YAML scalar that a copy stands in, which decides how it may be spelled."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import tomli

from guards.checks.pin_copies.copies import Copy
from guards.checks.search.excerpt import Excerpt, whole
from guards.checks.search.keys import FORMATS, Format, format_by_name, format_of, read_nodes
from guards.errors import Unreadable, attempt
from guards.repo.fences import code_blocks
from guards.repo.text import TextFile

_FLOAT = r"-?[0-9]++(?=[.eE])(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
_TEMPLATE_SUFFIX = r"\.(?:in|j2|jinja2?|tmpl|tpl|template|example|sample|liquid|hbs)$"


def as_number(text: str) -> str:
    """What a program prints that has read the text as a float: 1.9 for 1.90. Other text stays."""
    return str(float(text)) if re.fullmatch(_FLOAT, text) else text


class Scalar(NamedTuple):
    format: Format
    # With its quotes, and without.
    start: int
    end: int
    inside: tuple[int, int]

    def may_stay_bare(self, old: str, new: str) -> bool:
        """Whether `new` reads back as it is spelled, and no string turns into something else."""
        if as_number(new) != new or (re.fullmatch(r"0[0-9]+", new) and not old.startswith("0")):
            return False
        if self.format == "yaml":
            from guards.checks.search.yaml_nodes import plain_type

            # Inside `[...]` these end a value.
            ends_early = ({*new} - {*old}) & {*",[]{}"}
            return not ends_early and plain_type(new) in ("str", plain_type(old) or "str")
        parse = json.loads if self.format == "json" else lambda v: tomli.loads(f"k={v}")["k"]
        try:
            types = {type(parse(old)), type(parse(new))}
        except (ValueError, RecursionError):
            return False
        return len(types) == 1 or types == {int, float}


class _Block(NamedTuple):
    """A whole file, or a code block in Markdown."""

    start: int
    end: int
    scalars: Callable[[], list[Scalar] | Unreadable]


class Scalars:
    """Parses a file only when it is asked about it."""

    def __init__(self) -> None:
        self._blocks: dict[str, list[_Block]] = {}

    def around(self, copy: Copy) -> Scalar | Unreadable | None:
        file = copy.file
        if node := copy.node:
            return Scalar(format_of(file), node.start, node.end, node.inside_quotes(file.text))
        if file.path not in self._blocks:
            self._blocks[file.path] = _blocks(file)
        blocks = self._blocks[file.path]
        index = bisect_right(blocks, copy.start, key=lambda block: block.start) - 1
        if index < 0 or copy.end > blocks[index].end:
            return None
        if isinstance(scalars := blocks[index].scalars(), Unreadable):
            return scalars
        index = bisect_right(scalars, copy.start, key=lambda scalar: scalar.start) - 1
        return scalars[index] if index >= 0 and copy.end <= scalars[index].end else None

    def as_read(self, copy: Copy) -> str:
        """The copy's value, or the other number that it is for want of quotes."""
        if as_number(copy.value) == copy.value or copy.follows_quote:
            return copy.value
        scalar = self.around(copy)
        is_bare = isinstance(scalar, Scalar) and scalar[1:3] == (copy.start, copy.end)
        return as_number(copy.value) if is_bare else copy.value


def _blocks(file: TextFile) -> list[_Block]:
    text = whole(file)
    if kind := format_by_name(re.sub(_TEMPLATE_SUFFIX, "", file.path)):
        return [_block(text, kind)]
    if not file.path.lower().endswith((".md", ".mdx", ".markdown")):
        return []
    kinds = ((FORMATS.get(b.language or ""), b) for b in code_blocks(text.text))
    return [_block(text.part(block.start, block.end), kind) for kind, block in kinds if kind]


def _block(text: Excerpt, kind: Format) -> _Block:
    def scalars() -> list[Scalar]:
        nodes = read_nodes(TextFile(text.file.path, text.text.encode(errors="replace")), kind)
        found = []
        for node in nodes:
            if node.value is not None:
                spans = node.start, node.end, *node.inside_quotes(text.text)
                start, end, first, last = map(text.in_file, spans)
                found.append(Scalar(kind, start, end, (first, last)))
        return sorted(found)

    return _Block(text.in_file(0), text.in_file(len(text.text)), cache(lambda: attempt(scalars)))
