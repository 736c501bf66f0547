"""The edit that sends the leaves of a tree to their new paths.

A member that leaves its group's prefix shortens that prefix, as in `use a::{new::X, old::Y}`.
That needs no new brace, line or attribute, so it is safe in templates, comments and macros.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from guards.checks.api_paths.rules import Rules
from guards.finding import Edit
from guards.rust import RustPath, is_under
from guards.rust.fragments import KEYWORDS, PATH_KEYWORDS, PathNode, PathTree, line_before

_STATEMENT_START = re.compile(r"(?:[ \t>#]|//[/!]?)*+(?:pub(?:\([\w: ]++\))? ++)?")
_STATEMENT_END = re.compile(r";[ \t]*+(\r?\n|\Z)")
# The end of an attribute or of a visibility, which a second statement would not share.
_QUALIFIER = re.compile(r"\]|\*/|[$#]\w|\bpub\b[^;{}]*+\Z")
_PARTIAL_GROUP = "the item leaves a group that is not written out in full"


class Unsafe(Exception):
    """The move can't be written here. The message says why."""


def rewrite(text: str, tree: PathTree, targets: Mapping[PathNode, RustPath], rules: Rules) -> Edit:
    """Leaves without a target keep their paths. Raises `Unsafe`."""
    root = tree.root
    for leaf, target in targets.items():
        _require_writable(text, tree, leaf, target)
    writer = _Writer(text, tree, targets, rules)
    return writer.split() or Edit(root.start, root.end, writer.written(root, root.prefix))


def _require_writable(text: str, tree: PathTree, leaf: PathNode, target: RustPath) -> None:
    if target[0] != leaf.path[0]:
        if text.endswith("$", 0, tree.root.start):
            raise Unsafe("`$crate` can't name another crate")
        if tree.has_leading_colons and target[0] in PATH_KEYWORDS:
            raise Unsafe(f"`{target[0]}` can't follow a leading `::`")
    if tree.keyword == "extern" and len(target) > 1:
        raise Unsafe("`extern crate` can't name a module")
    if tree.keyword and leaf.is_named and not leaf.has_alias and leaf.path == target[:1]:
        raise Unsafe("the import would hide the crate that it comes from")


def _spelled(names: Iterable[str]) -> str:
    return "::".join(f"r#{name}" if name in KEYWORDS else name for name in names)


def _common_prefix(paths: Sequence[RustPath]) -> RustPath:
    pairs = zip(min(paths), max(paths), strict=False)
    return tuple(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], pairs))


class _Writer:
    def __init__(
        self, text: str, tree: PathTree, targets: Mapping[PathNode, RustPath], rules: Rules
    ) -> None:
        self._text = text
        self._tree = tree
        self._targets = targets
        self._rules = rules

    def _target(self, leaf: PathNode) -> RustPath:
        return self._targets.get(leaf, leaf.path)

    def _home(self, nodes: Iterable[PathNode]) -> RustPath:
        """The longest prefix that a group of these could have."""
        return _common_prefix(
            [
                self._target(leaf)[: -1 if leaf.is_named and not leaf.is_self else None]
                for node in nodes
                for leaf in node.leaves()
            ]
        )

    def _group_prefix(
        self, node: PathNode, members: Sequence[PathNode], base: RustPath
    ) -> RustPath:
        # The inner brace of a template's `{{` must stay next to the outer one.
        if not node.segments:
            return base
        home = self._home(members)
        has_moved = any(leaf in self._targets for member in members for leaf in member.leaves())
        moved = self._rules.resolve(node.path) if has_moved else node.path
        fitting = (p for p in (moved, node.path) if is_under(home, p) and is_under(p, base))
        prefix = next(fitting, home)
        if node.is_partial and prefix not in (moved, node.path):
            raise Unsafe(_PARTIAL_GROUP)
        return prefix

    def written(self, node: PathNode, base: RustPath) -> str:
        """The node's new text, in a group whose prefix is `base`."""
        if not node.members:
            return self._spliced(node.start, node.end, self._leaf_edits(node, base))
        prefix = self._group_prefix(node, node.members, base)
        if node.parent and node.segments and prefix == base and not self._tree.has_comments:
            return self._members_alone(node, base)
        edits = list(self._segment_edits(node, prefix[len(base) :]))
        edits += [Edit(m.start, m.end, self.written(m, prefix)) for m in node.members]
        return self._spliced(node.start, node.end, edits)

    def _members_alone(self, node: PathNode, base: RustPath) -> str:
        """An inner group that has lost its prefix needs no braces."""
        if node.is_partial:
            raise Unsafe(_PARTIAL_GROUP)
        members = node.members or []
        while len(members) == 1 and members[0].members and not members[0].segments:
            members = members[0].members
        edits = [Edit(m.start, m.end, self.written(m, base)) for m in members]
        return self._spliced(members[0].start, members[-1].end, edits)

    def _leaf_edits(self, leaf: PathNode, base: RustPath) -> Iterator[Edit]:
        target = self._target(leaf)
        names = target[len(base) :]
        if leaf.segments:
            yield from self._segment_edits(leaf, names or (("self",) if leaf.is_self else ()))
        elif names and leaf.is_glob:
            yield Edit(leaf.start, leaf.start, f"{_spelled(names)}::")
        elif names and leaf.is_partial:
            raise Unsafe(_PARTIAL_GROUP)
        # Later code knows the item by its old name.
        is_renamed = leaf.is_named and target[-1:] != leaf.path[-1:]
        if is_renamed and self._tree.keyword and not leaf.has_alias:
            yield Edit(leaf.end, leaf.end, f" as {_spelled(leaf.path[-1:])}")

    def _segment_edits(self, node: PathNode, names: RustPath) -> Iterator[Edit]:
        """Touches only names and `::`, so that the comments and line ends between them stay."""
        same = len(_common_prefix([tuple(s.name for s in node.segments[:-1]), names[:-1]]))
        segments, names = node.segments[same:], names[same:]
        surplus = len(segments) - len(names)
        for index, segment in enumerate(segments):
            last = index - surplus
            new = names[last if index else 0 : last + 1] if last >= 0 else ()
            if segment.has_generics and not (new and new[-1][:1].isupper()):
                raise Unsafe("the new path has no type for the generic arguments")
            if not new:
                yield Edit(segment.start, segment.end, "")
                yield Edit(segment.colons, segment.colons + 2, "")
            elif new != (segment.name,):
                yield Edit(segment.start, segment.end, _spelled(new))

    def _spliced(self, start: int, end: int, edits: Iterable[Edit]) -> str:
        pieces = []
        for edit in edits:
            pieces += [self._text[start : edit.start], edit.text]
            start = edit.end
        return "".join([*pieces, self._text[start:end]])

    def split(self) -> Edit | None:
        """Gives each member that leaves the crate a `use` of its own, where that is safe."""
        text, root = self._text, self._tree.root
        members = root.members or []
        if not members or not root.segments or self._home(members):
            return None
        crate = self._rules.resolve(root.path)[:1]
        kept = [n for n, member in enumerate(members) if self._home([member])[:1] == crate]
        leaving = [member for member in members if self._home([member])[:1] != crate]
        opening = self._statement_opening()
        ending = _STATEMENT_END.match(text, root.end)
        is_plain = all(member.segments and self._home([member]) for member in leaving)
        if not (kept and opening and ending and is_plain):
            return None
        prefix = self._group_prefix(root, [members[n] for n in kept], ())
        pieces = [self._spliced(root.start, members[0].start, self._segment_edits(root, prefix))]
        separators = [text[a.end : b.start] for a, b in pairwise(members)]
        for number, following in pairwise(kept):
            between = separators[number:following]
            pieces.append(self.written(members[number], prefix))
            pieces.append(next((gap for gap in between if "\n" in gap), between[0]))
        pieces += [self.written(members[kept[-1]], prefix), text[members[-1].end : root.end]]
        newline = ending[1] or ("\r\n" if "\r\n" in text else "\n")
        pieces += [f";{newline}{opening}{self.written(member, ())}" for member in leaving]
        return Edit(root.start, root.end, "".join(pieces))

    def _statement_opening(self) -> str:
        """The text from the line's start up to the path, if a copy of it starts a like import."""
        text, tree = self._text, self._tree
        if tree.keyword != "use" or tree.has_comments or tree.root.is_partial:
            return ""
        before = line_before(text, tree.keyword_start)
        line_start = tree.keyword_start - len(before)
        earlier = text[max(0, line_start - 1000) : line_start]
        if not _STATEMENT_START.fullmatch(before) or earlier[-1:] not in ("", "\n"):
            return ""
        for line in reversed(earlier.splitlines()):
            content = line.removeprefix(before.partition("pub")[0].rstrip()).strip()
            if _QUALIFIER.search(content):
                return ""
            if content and not content.startswith("//"):
                return text[line_start : tree.root.start]
        return text[line_start : tree.root.start] if len(earlier) == line_start else ""
