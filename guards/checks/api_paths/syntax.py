"""A path or `use` tree as it is written in a text."""

from collections.abc import Iterator
from typing import NamedTuple

from guards.checks.api_paths.rules import RustPath

# Chinese, Japanese and Korean prose puts no space around a path, so their letters end a name.
LETTER = r"(?=[\0-\u2e7f\U00010000-\U0010ffff])\w"
PATH_KEYWORDS = frozenset(("crate", "self", "super", "Self"))
_KEYWORDS = """abstract as async await become box break const continue do dyn else enum extern false
final fn for gen if impl in let loop macro match mod move mut override priv pub ref return static
struct trait true try type typeof unsafe unsized use virtual where while yield"""
KEYWORDS = frozenset(_KEYWORDS.split())
# Stands for the part of a path that is in front of what was read.
UNKNOWN: RustPath = ("",)


class Segment(NamedTuple):
    name: str
    start: int
    end: int
    # Where the `::` behind it stands, if there is one.
    colons: int = -1
    has_generics: bool = False


class Node:
    """`a::b`, `a::b as c`, `a::*` or `a::{...}`. In a group, the last two need no segments."""

    def __init__(self, start: int, parent: "Node | None", prefix: RustPath) -> None:
        self.start = self.end = start
        self.parent = parent
        self.prefix = prefix
        # With the prefix, and without a last `self`.
        self.path = prefix
        self.segments: list[Segment] = []
        self.members: list[Node] | None = None
        self.is_glob = False
        self.has_alias = False
        # The name after `as`. `_` too where a macro fills it in.
        self.alias = ""
        # The group is not closed, or it has `...` or other text that is no member.
        self.is_partial = False
        # `{name}` in a string may be for `format!` to fill in.
        self.may_be_placeholder = False

    @property
    def is_self(self) -> bool:
        return len(self.segments) == 1 and self.path == self.prefix

    @property
    def is_named(self) -> bool:
        """Whether it stands for one item, which an import gives a name."""
        return self.members is None and not self.is_glob

    def leaves(self) -> Iterator["Node"]:
        if not self.members:
            yield self
        for member in self.members or ():
            yield from member.leaves()

    def holder_of(self, length: int) -> "Node":
        """The node in which the first `length` segments of the path come to an end."""
        node = self
        while node.parent and len(node.prefix) >= length:
            node = node.parent
        return node


class PathTree(NamedTuple):
    root: Node
    # `use` or `extern` if it is an import, with where that word starts.
    keyword: str
    keyword_start: int
    has_leading_colons: bool
    has_comments: bool

    @property
    def is_absolute(self) -> bool:
        """Whether it starts at a crate, whatever the names around it mean."""
        return self.has_leading_colons or self.keyword == "extern"
