"""Finding the places that hold a value, by key or by pattern."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guards.checks.pin_copies import Finder
from guards.checks.search.excerpt import whole
from guards.checks.search.node import Node, Spelling
from guards.checks.search.pattern import Match, Pattern, value_span
from guards.checks.search.searcher import Searcher
from guards.repo.text import TextFile


class Copy(NamedTuple):
    file: TextFile
    value: str
    # Where the file spells the value or, if escapes hide it, the whole of `node`'s text.
    start: int
    end: int
    # The value that a key led to.
    node: Node | None = None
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
        """What two finders have in common if they find the same copy."""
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
        for text in map(whole, searcher.texts(selected)):
            for match in pattern.values(text.text, text.file.path):
                start, end = value_span(match)
                span = text.in_file(start), text.in_file(end)
                yield Copy(text.file, text.text[start:end], *span, None, pattern, match)


def _in_node(file: TextFile, node: Node, pattern: Pattern | None) -> Iterator[Copy]:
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
