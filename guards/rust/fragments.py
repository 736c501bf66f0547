"""The tolerant scan: paths and `use` trees in any text, whole or not, whatever its format."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from functools import cache, cached_property
from typing import NamedTuple

from guards.repo.text import TextFile
from guards.rust import RustPath

# Chinese, Japanese and Korean prose puts no space around a path, so their letters end a name.
LETTER = r"(?=[\0-\u2e7f\U00010000-\U0010ffff])\w"
PATH_KEYWORDS = frozenset(("crate", "self", "super", "Self"))
_KEYWORDS = """abstract as async await become box break const continue do dyn else enum extern false
final fn for gen if impl in let loop macro match mod move mut override priv pub ref return static
struct trait true try type typeof unsafe unsized use virtual where while yield"""
KEYWORDS = frozenset(_KEYWORDS.split())
# Stands for the part of a path that is in front of what was read.
UNKNOWN: RustPath = ("",)

_SPACE = re.compile(r"(?:[ \t\r\f\xa0]++|\\[rt])*+")
# A line end, a string's `\n`, or a string's `\` at the end of a line.
_BREAK = re.compile(r"\n|\\n|\\\r?\n")
_LEADER = re.compile(r"(?:[ \t>#*+-]|//[/!]?)*+")
_COMMENT = re.compile(r"(?<!:)//")
# Looking no further back keeps one long line from taking quadratic time.
_LOOK_BACK = 400

MAX_DEPTH = 100
# Outside a group, two tokens of one path are never far apart.
_NEAR = 8
_FENCE = "\n```"
_IMPORT_WORDS = frozenset(("as", "self", "use"))

# Markdown prose may write an underscore as `\_`.
_NAME = re.compile(rf"(?:r#)?(?!\d)(?!\\)((?:[A-Za-z0-9_]++|{LETTER}|\\_)++)")
_PLAIN_PATH = re.compile(r"[\w:]{1,400}+", re.ASCII)
_PLAIN_IMPORT = re.compile(r"use (\w++)::([\w\s:,{}]{1,400}+);", re.ASCII)
_WORD = re.compile(r"\w++")
_LAST_WORD = re.compile(r"([$#\\]?)(\w*)\Z", re.ASCII)
_COLONS = re.compile(r"::(?!:)")
_GENERICS = re.compile(r"::<(?:[^<>\n]|<(?:[^<>\n]|<[^<>\n]{0,80}+>){0,80}+>){0,160}+>(?=::)")
_NO_MEMBER = re.compile(r"[$#](?:\w++|\()|[^\w\s,{}]|\w++|\s")
_PLACEHOLDER = re.compile(r"\{[a-z_0-9]++\}")


class Segment(NamedTuple):
    name: str
    start: int
    end: int
    # Where the `::` behind it stands, if there is one.
    colons: int = -1
    has_generics: bool = False


class PathNode:
    """`a::b`, `a::b as c`, `a::*` or `a::{...}`. In a group, the last two need no segments."""

    def __init__(self, start: int, parent: "PathNode | None", prefix: RustPath) -> None:
        self.start = self.end = start
        self.parent = parent
        self.prefix = prefix
        # With the prefix, and without a last `self`.
        self.path = prefix
        self.segments: list[Segment] = []
        self.members: list[PathNode] | None = None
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

    def leaves(self) -> Iterator["PathNode"]:
        if not self.members:
            yield self
        for member in self.members or ():
            yield from member.leaves()

    def holder_of(self, length: int) -> "PathNode":
        """The node in which the first `length` segments of the path come to an end."""
        node = self
        while node.parent and len(node.prefix) >= length:
            node = node.parent
        return node


class PathTree(NamedTuple):
    root: PathNode
    # `use` or `extern` if it is an import, with where that word starts.
    keyword: str
    keyword_start: int
    has_leading_colons: bool
    has_comments: bool

    @property
    def is_absolute(self) -> bool:
        """Whether it starts at a crate, whatever the names around it mean."""
        return self.has_leading_colons or self.keyword == "extern"


class Sought(NamedTuple):
    """What a scan looks for, so that it can pass over the rest."""

    # The names that a path starts at, and other names whose imports matter.
    roots: tuple[str, ...]
    other_roots: Collection[str]
    # An import is read if it has one of the words, or if all of its crate is sought.
    words: Set[str]
    whole_crates: Collection[str]
    # After one of these, a path may go on in the next line.
    prefixes: Collection[RustPath]

    @classmethod
    def every_path_from(cls, roots: Set[str]) -> "Sought":
        return cls(tuple(sorted(roots)), (), roots, roots, ())


class Lookahead:
    """Searches that would be quadratic if each path began them anew."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._found: dict[str, tuple[int, int]] = {}

    def next(self, needle: str, at: int) -> int:
        """Where it next occurs, or the end of the text."""
        searched_from, found = self._found.get(needle, (0, -1))
        if not searched_from <= at <= found:
            found = self.text.find(needle, at)
            found = len(self.text) if found < 0 else found
            self._found[needle] = at, found
        return found

    @cached_property
    def block_comment_ends(self) -> dict[int, int]:
        ends, opened = {}, []
        for match in re.finditer(r"/\*|\*/", self.text):
            if match[0] == "/*":
                opened.append(match.start())
            elif opened:
                ends[opened.pop()] = match.end()
        return ends


def line_before(text: str, at: int) -> str:
    return text[max(0, at - _LOOK_BACK) : at].rpartition("\n")[2]


@cache
def _continuation(comment_depth: int, has_star: bool) -> re.Pattern[str]:
    marks = r"(?:[ \t>+-]|#++(?!\S)" + (r"|\*(?=\s)" if has_star else "") + ")*+"
    return re.compile(f"{marks}(?://[/!]?{marks}){{{comment_depth}}}")


class Gaps:
    """For one tree. The line that it starts on tells whether `//` leads a line or is a comment."""

    def __init__(self, ahead: Lookahead, start: int, limit: int) -> None:
        self._ahead = ahead
        self._text = ahead.text
        self._start = start
        self._limit = limit
        self._saw_escape = False
        # The text of each comment that was stepped over.
        self.comments: dict[int, int] = {}

    @property
    def is_in_string(self) -> bool:
        before = line_before(self._text, self._start)
        return self._saw_escape or before.count('"') % 2 == 1 or "\\n" in before

    @cached_property
    def _next_leader(self) -> re.Pattern[str]:
        line = line_before(self._text, self._start).rpartition("\\n")[2]
        leader = _LEADER.match(line)
        assert leader
        depth = leader[0].count("//") or int(bool(_COMMENT.search(line)))
        return _continuation(min(depth, 4), "*" in leader[0])

    def skip(self, at: int, most: int = -1) -> int:
        """The next token, past at most so many line ends and comments."""
        text = self._text
        while True:
            space = _SPACE.match(text, at, self._limit)
            at = space.end() if space else at
            if most == 0 or at >= self._limit or text[at] not in "\n\\/":
                return at
            past = self._past_comment(at) if text[at] == "/" else self._past_break(at)
            if past is None:
                return at
            at, most = past, most - 1

    def _past_break(self, at: int) -> int | None:
        line_end = _BREAK.match(self._text, at, self._limit)
        if line_end is None:
            return None
        self._saw_escape |= line_end[0] != "\n"
        at = line_end.end()
        if line_end[0] == "\\n" and self._text.startswith(("\\\n", "\\\r\n"), at):
            return at
        leader = self._next_leader.match(self._text, at, self._limit)
        return leader.end() if leader else None

    def _past_comment(self, at: int) -> int | None:
        end = None
        if self._text.startswith("/*", at):
            end = self._ahead.block_comment_ends.get(at)
        elif self._text.startswith("//", at):
            end = min(self._ahead.next("\n", at), self._limit)
            if self.is_in_string:
                end = min(end, self._ahead.next("\\n", at))
        if end is None or end > self._limit:
            return None
        self.comments[at + 2] = end
        return end


def read_trees(
    file: TextFile, sought: Sought, within: Sequence[tuple[int, int]] | None = None
) -> Iterator[PathTree]:
    """Each path and import that is sought, in the text or `within` spans. Raises `Unreadable`."""
    # An import that gives a new path's crate another meaning matters too.
    present = [root for root in (*sought.roots, *sought.other_roots) if root in file.text]
    trigger = _trigger(sought.roots)
    ahead = Lookahead(file.text)
    regions = list(within or [(0, len(file.text))]) if present else []
    while regions:
        at, limit = regions.pop()
        while match := trigger.search(file.text, at, limit):
            at = match.end()
            if (plain := _PLAIN_IMPORT.match(file.text, match.start(), limit)) and _is_idle(
                plain, sought
            ):
                at = plain.end()
                continue
            next_root = min(ahead.next(root, match.start()) for root in present)
            if next_root >= limit:
                break
            if ahead.next(_FENCE, at) < next_root:
                # No path runs past a fence, so the prose before it need not be searched.
                at = file.text.rindex(_FENCE, at, next_root)
                continue
            if ahead.next(";", at) < min(next_root, ahead.next("/", at)):
                # The statement ends before the next root, and no comment hides that `;`.
                continue
            reader = _FragmentReader(file, sought, ahead, match.start(), limit)
            if tree := reader.tree(match):
                at = max(at, tree.root.end)
                regions += [span for span in reader.gaps.comments.items() if span[1] <= at]
                yield tree


def _is_idle(plain: re.Match[str], sought: Sought) -> bool:
    """Most imports have no word that is sought, which is quicker to see than to read them."""
    crate, rest = plain.groups()
    words = _WORD.findall(rest)
    is_whole = rest.count("{") == rest.count("}") and _IMPORT_WORDS.isdisjoint(words)
    return is_whole and sought.words.isdisjoint(words) and crate not in sought.whole_crates


@cache
def _trigger(roots: tuple[str, ...]) -> re.Pattern[str]:
    words = "|".join([r"use(?!\s++use\b)", "extern crate", *map(re.escape, roots)])
    # Other crates' groups are read too, lest a member be taken for the start of a path.
    return re.compile(rf"(?:{words})(?![A-Za-z0-9_])|::[ \t]?\{{")


def _last_word(text: str, at: int) -> tuple[str, str]:
    """The word that ends here, and the `$` or `#` in front of it. `\\n` is no part of it."""
    if not at or not (text[at - 1].isalnum() or text[at - 1] in "_$#"):
        return "", ""
    match = _LAST_WORD.search(text, max(0, at - 32), at)
    assert match
    if match[1] == "\\":
        return "", match[2][1:] if match[2].startswith(("n", "r", "t")) else match[2]
    is_other_letter = not match[0] and _NAME.match(text, at - 1)
    return match[1], text[at - 1] if is_other_letter else match[2]


class _FragmentReader:
    def __init__(
        self, file: TextFile, sought: Sought, ahead: Lookahead, start: int, limit: int
    ) -> None:
        self._file = file
        self._text = file.text
        self._sought = sought
        self._ahead = ahead
        self._limit = limit
        self._is_import = False
        self.gaps = Gaps(ahead, start, limit)

    def tree(self, trigger: re.Match[str]) -> PathTree | None:
        text, start = self._text, trigger.start()
        sigil, word = _last_word(text, start)
        if trigger[0].startswith("::"):
            return self._whole(self._node(trigger.end() - 1, None, UNKNOWN)) if word else None
        if word and not self._enter_emphasis(word, start):
            return None
        if trigger[0] in ("use", "extern crate"):
            return self._import(trigger)
        if sigil == "#" and _last_word(text, start - 1)[1] == "r":
            start -= len("r#")
        elif sigil and trigger[0] != "crate" and (sigil == "$" or self._file.path.endswith(".rs")):
            # A macro's variable.
            return None
        has_colons, is_continued = self._colons_before(start)
        root = self._node(start, None, UNKNOWN if is_continued else ())
        is_lone_word = root and root.is_named and len(root.segments) == 1
        return None if is_lone_word else self._whole(root, has_colons=has_colons)

    def _enter_emphasis(self, mark: str, start: int) -> bool:
        """For Markdown's `_a::B_` and `__a::B__`: stops the reading at the closing mark."""
        path = None if mark.strip("_") else _PLAIN_PATH.match(self._text, start, self._limit)
        if path is None or not path[0].endswith(mark):
            return False
        self._limit = path.end() - len(mark)
        return True

    def _whole(
        self, root: PathNode | None, keyword: str = "", start: int = 0, has_colons: bool = False
    ) -> PathTree | None:
        if root is None:
            return None
        has_comments = any(end <= root.end for end in self.gaps.comments.values())
        return PathTree(root, keyword, start, has_colons, has_comments)

    def _import(self, keyword: re.Match[str]) -> PathTree | None:
        text = self._text
        before = line_before(text, keyword.start()).rstrip(" \t")
        sigil, word = _last_word(before, len(before))
        if word not in ("", "pub") and not sigil:
            # The English verb.
            return None
        self._is_import = True
        at = self.gaps.skip(keyword.end(), _NEAR)
        has_colons = text.startswith("::", at)
        at += text.startswith("$crate", at)
        root = self._node(self.gaps.skip(at + 2, _NEAR) if has_colons else at, None, ())
        if root is None or root.path[:1] in (("use",), ("pub",), ("extern",)):
            return None
        is_ended = text.startswith((";", "`", '"'), self.gaps.skip(root.end, _NEAR))
        if not is_ended and root.members is None:
            return None
        return self._whole(root, keyword[0].split()[0], keyword.start(), has_colons)

    def _colons_before(self, start: int) -> tuple[bool, bool]:
        """Whether `::` leads up to here, and whether that continues a longer path."""
        before = self._text[max(0, start - 120) : start]
        trimmed = before.rstrip()
        space_behind = before[len(trimmed) :]
        if not trimmed.endswith("::") or space_behind.count("\n") > 1:
            return False, False
        # `a :: b` is one path, but `a ::b` is a word and a path.
        head = trimmed[:-2].rstrip(" ") if space_behind else trimmed[:-2]
        sigil, word = _last_word(head, len(head))
        is_continued = bool(word) and (bool(sigil) or word not in KEYWORDS)
        is_continued |= head.endswith((">", "}")) and not head.endswith(("->", "=>"))
        return True, is_continued

    def _node(
        self, at: int, parent: PathNode | None, prefix: RustPath, depth: int = 0
    ) -> PathNode | None:
        text = self._text
        node = PathNode(at, parent, prefix)
        most = -1 if parent else _NEAR
        while name := _NAME.match(text, at, self._limit):
            word = name[1].replace("\\_", "_")
            is_self = name[0] == "self" and parent and not node.segments
            if not is_self or text.startswith("::", name.end()):
                node.path += (word,)
            if len(node.path) > MAX_DEPTH:
                raise self._file.unreadable(at, f"a path has more than {MAX_DEPTH} segments")
            generics = _GENERICS.match(text, name.end(), self._limit)
            colons = self._colons_after(generics.end() if generics else name.end(), node, most)
            node.segments.append(Segment(word, *name.span(), colons, bool(generics)))
            node.end = name.end()
            if colons < 0:
                self._alias(node, most)
                return node
            at = self.gaps.skip(colons + 2, most if parent or self._is_import else 1)
        if text.startswith("*", at, self._limit):
            node.is_glob, node.end = True, at + 1
        elif text.startswith("{", at, self._limit):
            self._group(node, at, depth + 1)
        return node if node.end > node.start else None

    def _colons_after(self, end: int, node: PathNode, most: int) -> int:
        if _COLONS.match(self._text, end, self._limit):
            return end
        at = self.gaps.skip(end, most)
        if not _COLONS.match(self._text, at, self._limit):
            return -1
        is_spaced = self._text.startswith(" :: ", end)
        is_joined = (
            node.parent or self._is_import or is_spaced or node.path in self._sought.prefixes
        )
        return at if is_joined else -1

    def _alias(self, node: PathNode, most: int) -> None:
        if not node.parent and not self._is_import:
            return
        word = _NAME.match(self._text, self.gaps.skip(node.end, most), self._limit)
        if word and word[0] == "as":
            node.has_alias, node.end = True, word.end()
            at = self.gaps.skip(word.end(), most)
            if name := _NAME.match(self._text, at + self._text.startswith(("$", "#"), at)):
                node.end = min(name.end(), self._limit)
                node.alias = name[1] if name.start() == at else "_"

    def _group(self, node: PathNode, opener: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._file.unreadable(opener, f"groups are nested more than {MAX_DEPTH} deep")
        text = self._text
        node.members = []
        node.end = opener + 1
        if _PLACEHOLDER.match(text, opener):
            is_doubled = text[opener - 1] == "{" and text.startswith("}}", text.find("}", opener))
            in_template = self.gaps.is_in_string or (node.parent and not node.segments)
            node.may_be_placeholder = bool(in_template) and not is_doubled
        wants_comma = False
        while (at := self.gaps.skip(node.end)) < self._limit:
            if text[at] in ",}":
                node.end, wants_comma = at + 1, False
                if text[at] == "}":
                    return
                continue
            member = None if wants_comma else self._node(at, node, node.path, depth)
            if member:
                node.members.append(member)
                node.end, wants_comma = member.end, True
                node.is_partial |= member.is_partial or member.may_be_placeholder
                continue
            node.is_partial = True
            # A line without the leader, or a call, is past the end of a group left open.
            if text[at] in "\n(" or not self._is_closed_ahead(at):
                return
            if not wants_comma:
                other = _NO_MEMBER.match(text, at, self._limit)
                node.end = other.end() if other else at + 1
            wants_comma = False
        node.is_partial = True

    def _is_closed_ahead(self, at: int) -> bool:
        ends = (self._ahead.next(mark, at) for mark in (";", "`", "\n\n", "\n\r\n"))
        return self._ahead.next("}", at) < min(self._limit, *ends)
