"""Reading a YAML file's values with their offsets. Scalars stay text, so 1.90 is not 1.9."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from guards.checks.search.node import DottedKey, ValueNode
from guards.errors import Unreadable
from guards.repo.text import TextFile
from guards.repo.toml import MAX_NESTING
from guards.repo.toml_spans import KeyPath

# A few lines of aliases can stand for billions of values.
_MAX_ALIASED = 100_000
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+(?:\s|#.*+)*+)*+")
_NULLS = ("", "~", "null", "Null", "NULL")


class _YamlValue(NamedTuple):
    value: str | None
    start: int
    end: int
    # Maps each key or index to the offset where it is written, and to its value.
    children: dict[str | int, tuple[int, "_YamlValue"]]
    is_alias: bool = False


def yaml_nodes(file: TextFile, key: DottedKey | None) -> list[ValueNode]:
    """Return the values that the key names in each document, or all values with no key."""
    reader = _YamlReader(file)
    try:
        documents = reader.documents()
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        cause = " ".join(filter(None, [error.problem, error.context]))
        raise file.conflict() or file.unreadable(
            at, f"invalid YAML: {cause}{_invisible_cause_hint(file, at)}"
        ) from None
    except yaml.YAMLError as error:
        control = re.search(r"[^\t\n\r -~\x85\xa0-\ufffd\U00010000-\U0010ffff]", file.text)
        cause = f"it has the character U+{ord(control[0]):04X}" if control else str(error)
        raise file.unreadable(control.start() if control else 0, f"invalid YAML: {cause}") from None
    return [node for top in documents for node in reader.walk(top, (), 0, key, False)]


def _invisible_cause_hint(file: TextFile, at: int) -> str:
    """Name an easily missed cause of a syntax error. The parser often stops a line after it."""
    text = file.text
    if text.startswith("\t", at):
        return "; indent with spaces, not tabs"
    if text.startswith("```", at):
        return "; the line is a Markdown fence, so remove it"
    space = text.rfind("\xa0", max(0, at - 200), at + 1)
    return f"; line {file.position(space)[0]} has a no-break space, U+00A0" if space >= 0 else ""


def plain_type(text: str) -> str | None:
    """Return the type of the text as an unquoted scalar, such as `str`, `number` or `bool`.

    Returns None if the text needs quotes.
    """
    try:
        table: Any = yaml.compose(f"key: {text}", _LOADER)
    except (yaml.YAMLError, UnicodeError):
        return None
    node = table.value[0][1]
    if not isinstance(node, yaml.ScalarNode) or node.value.split() != text.split():
        return None
    name = node.tag.rpartition(":")[2]
    # PyYAML reads YAML 1.1, and 1.2 has more numbers.
    is_number = name in ("int", "float") or re.fullmatch(r"[-+]?[\d.]+[eE][-+]?\d+|0o?\d+", text)
    return "number" if is_number else name


class _YamlReader:
    """Reads parser events, because PyYAML's own tree has no depth limit and hides aliases."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        # A stray byte becomes one `?`, so offsets hold.
        self._events: Iterator[Any] = yaml.parse(file.text.encode(errors="replace"), _LOADER)
        self._anchors: dict[str, _YamlValue] = {}
        self._aliased = 0

    def documents(self) -> list[_YamlValue]:
        return [self._item(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent)]

    def _item(self, event: Any, depth: int) -> _YamlValue:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(start, f"no anchor is complete before `*{event.anchor}`")
            return self._anchors[event.anchor]._replace(is_alias=True)
        if isinstance(event, yaml.ScalarEvent):
            if event.anchor or event.tag:
                before = _ANCHOR_AND_TAG.match(self._file.text, start, end)
                start = before.end() if before else start
            is_null = not event.style and event.value in _NULLS
            item = _YamlValue(None if is_null else event.value, start, end, {})
        elif depth >= MAX_NESTING:
            raise self._file.unreadable(start, f"values are nested more than {MAX_NESTING} deep")
        else:
            item = _YamlValue(None, start, end, self._children(event, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _children(self, opener: Any, depth: int) -> dict[str | int, tuple[int, _YamlValue]]:
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append((event.start_mark.index, self._item(event, depth)))
        if isinstance(opener, yaml.SequenceStartEvent):
            return dict(enumerate(items))
        own: dict[str | int, tuple[int, _YamlValue]] = {}
        merged: dict[str | int, tuple[int, _YamlValue]] = {}
        for (at, name), (_, item) in zip(items[::2], items[1::2], strict=True):
            if name.value == "<<":
                # A merge key takes one table or a list of them.
                is_list = 0 in item.children
                tables = [each for _, each in item.children.values()] if is_list else [item]
                for table in tables:
                    self._count_aliased(len(table.children), at)
                    for step, (written, each) in table.children.items():
                        merged.setdefault(step, (written, each._replace(is_alias=True)))
            elif name.value in own:
                raise self._error(at, f"the key `{name.value}` is given twice")
            elif name.value is not None:
                own[name.value] = at, item
        return merged | own

    def walk(
        self,
        item: _YamlValue,
        path: KeyPath,
        name_start: int,
        key: DottedKey | None,
        is_alias: bool,
    ) -> Iterator[ValueNode]:
        is_alias |= item.is_alias
        if is_alias and key is None:
            return
        if key is None or key.names(path):
            yield ValueNode(path, item.value, item.start, item.end, name_start, is_alias)
        self._count_aliased(len(item.children) if is_alias else 0, name_start)
        for step, (at, child) in item.children.items():
            if key is None or key.leads_through((*path, step)):
                yield from self.walk(child, (*path, step), at, key, is_alias)

    def _count_aliased(self, more: int, at: int) -> None:
        self._aliased += more
        if self._aliased > _MAX_ALIASED:
            raise self._file.unreadable(at, f"aliases stand for more than {_MAX_ALIASED:,} values")

    def _error(self, at: int, cause: str) -> Unreadable:
        return self._file.unreadable(at, f"invalid YAML: {cause}")
