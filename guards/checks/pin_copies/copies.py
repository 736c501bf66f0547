"""Finding the places that hold a value, and the TOML, JSON or YAML scalar that each stands in."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import tomli

from guards.checks.pin_copies import Finder
from guards.checks.search.excerpt import Excerpt, file_excerpt
from guards.checks.search.keys import FORMATS, Format, format_by_name, format_of, read_nodes
from guards.checks.search.node import Spelling, ValueNode
from guards.checks.search.pattern import Match, Pattern, value_span
from guards.checks.search.searcher import Searcher
from guards.errors import Unreadable, attempt
from guards.repo.text import TextFile

_FLOAT = r"-?[0-9]++(?=[.eE])(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
_TEMPLATE_SUFFIX = r"\.(?:in|j2|jinja2?|tmpl|tpl|template|example|sample|liquid|hbs)$"


class Copy(NamedTuple):
    file: TextFile
    value: str
    # The value's span in the file or, if escapes hide it, the span of the whole of `node`'s text.
    start: int
    end: int
    # The value that a key led to.
    node: ValueNode | None = None
    pattern: Pattern | None = None
    match: Match | None = None

    @property
    def is_verbatim(self) -> bool:
        return self.file.text[self.start : self.end] == self.value

    @property
    def follows_quote(self) -> bool:
        return self.file.text.endswith(('"', "'"), 0, self.start)

    @property
    def place(self) -> tuple[str, int, int]:
        """The copy's identity, which is the same whichever finder found it."""
        is_hidden = self.node and not self.is_verbatim
        return self.file.path, self.start, self.match.end() if is_hidden and self.match else 0


def copies_in(
    searcher: Searcher, finder: Finder, selected: Sequence[str], patterns: Sequence[str]
) -> Iterator[Copy]:
    key, pattern = finder.key, finder.pattern
    if key:
        for file, [nodes] in searcher.keyed(selected, patterns, key):
            for node in nodes:
                yield from _in_node(file, node, pattern)
    elif pattern:
        for text in map(file_excerpt, searcher.texts(selected)):
            for match in pattern.values(text.text, text.file.path):
                start, end = value_span(match)
                span = text.in_file(start), text.in_file(end)
                yield Copy(text.file, text.text[start:end], *span, None, pattern, match)


def _in_node(file: TextFile, node: ValueNode, pattern: Pattern | None) -> Iterator[Copy]:
    # A table, as in `rust-version.workspace = true`, holds no copy.
    if node.value is None:
        return
    spelling = Spelling(node, file.text)
    if pattern is None:
        # The line break that ends a YAML block is no part of a pin.
        value = node.value.rstrip("\n") if node.is_yaml_block(file.text) else node.value
        yield Copy(file, value, *spelling.span_of(0, len(value)), node)
        return
    for match in pattern.values(node.value, file.path):
        start, end = value_span(match)
        span = spelling.span_of(start, end)
        yield Copy(file, node.value[start:end], *span, node, pattern, match)


def as_number(text: str) -> str:
    """Return the text as it reads back from a float: `1.90` becomes `1.9`. Other text stays."""
    return str(float(text)) if re.fullmatch(_FLOAT, text) else text


class Scalar(NamedTuple):
    format: Format
    # `start` and `end` include the quotes, and `inside` does not.
    start: int
    end: int
    inside: tuple[int, int]

    def may_stay_bare(self, old: str, new: str) -> bool:
        """Whether `new` can replace `old` unquoted, and read back with its spelling and type."""
        if as_number(new) != new or (re.fullmatch(r"0[0-9]+", new) and not old.startswith("0")):
            return False
        if self.format == "yaml":
            from guards.checks.search.yaml_nodes import plain_type

            # Inside `[...]` these end a value.
            ends_early = ({*new} - {*old}) & {*",[]{}"}
            return not ends_early and plain_type(new) in ("str", plain_type(old) or "str")
        import json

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
    """Finds the scalar that a copy lies in. Each file is parsed only when first needed."""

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
        """Return the copy's value as a parser reads it: an unquoted `1.90` is the number 1.9."""
        if as_number(copy.value) == copy.value or copy.follows_quote:
            return copy.value
        scalar = self.around(copy)
        is_bare = isinstance(scalar, Scalar) and (scalar.start, scalar.end) == (
            copy.start,
            copy.end,
        )
        return as_number(copy.value) if is_bare else copy.value


def _blocks(file: TextFile) -> list[_Block]:
    text = file_excerpt(file)
    if kind := format_by_name(re.sub(_TEMPLATE_SUFFIX, "", file.path)):
        return [_block(text, kind)]
    if not file.path.lower().endswith((".md", ".mdx", ".markdown")):
        return []
    from guards.repo.fences import code_blocks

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
