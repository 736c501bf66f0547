"""The names that `table`, `key` and `pattern` find in files."""

import re
from collections.abc import Iterator

from guards.checks.name_lists import NameList
from guards.checks.name_lists.place import Part, Place
from guards.checks.search.dotted_key import DottedKey
from guards.checks.search.excerpt import Excerpt, whole
from guards.checks.search.markdown import headings, plain
from guards.checks.search.node import Node, Spelling
from guards.checks.search.pattern import Pattern, value_span
from guards.checks.search.searcher import Searcher
from guards.checks.text_files import repeats_through_links
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.words import did_you_mean

# Where a list starts, and the texts that are its names or that `pattern` searches.
_Found = tuple[TextFile, int, list[Excerpt]]
_WORD = re.compile(r"\S*")


def parts_in_files(searcher: Searcher, section: NameList, patterns: Patterns) -> list[Part]:
    selected = searcher.select(section)
    titles: list[str] = []
    if section.key:
        found = list(_by_key(searcher, selected, patterns, section.key))
    elif section.table_:
        found = list(_by_table(searcher.texts(selected), section.table_, titles))
    else:
        found = list(_by_within(searcher.texts(selected), section.within))
    parts = [
        (file, Part(Place(file, start), list(_names(texts, section.pattern))))
        for file, start, texts in found
    ]
    if not section.within and not section.table_ and not section.key:
        parts = [
            (file, part._replace(start=part.names[0][1])) for file, part in parts if part.names
        ]

    # A file that is given by its path must have the list, whatever the other files have.
    bare = (set(patterns.texts) & set(selected)) - {file.path for file, _ in parts}
    silent = sorted(bare.difference(searcher.missed))
    if not parts and not bare and selected and set(selected).isdisjoint(searcher.missed):
        silent = list(patterns.texts)
    if silent:
        key = "within" if section.within else section.source
        what = {"table": "is no heading", "key": "is no key"}.get(key, "matches nothing")
        hint = did_you_mean(section.table_ or "", titles)
        searcher.no_match(section, key, f"{what} in {', '.join(silent)}{hint}")
    repeats = repeats_through_links(searcher.files, (file for file, _ in parts))
    return [part for file, part in parts if file.path not in repeats]


def _names(texts: list[Excerpt], pattern: Pattern | None) -> Iterator[tuple[str, Place]]:
    for text in texts:
        matches = pattern.values(text.text, text.file.path) if pattern else None
        for start, end in [(0, len(text.text))] if matches is None else map(value_span, matches):
            if name := text.text[start:end].strip():
                yield name, Place(text.file, text.in_file(text.text.index(name, start)))


def _by_within(files: Iterator[TextFile], within: Pattern | None) -> Iterator[_Found]:
    for text in map(whole, files):
        if within is None:
            yield text.file, 0, [text]
            continue
        for match in within.values(text.text, text.file.path):
            yield text.file, text.in_file(match.start()), [text.part(*value_span(match))]


def _by_table(files: Iterator[TextFile], title: str, titles: list[str]) -> Iterator[_Found]:
    """Adds every heading that it meets to `titles`."""
    wanted = {plain(title), plain(title.lstrip("#"))}
    for text in map(whole, files):
        every = headings(text.text)
        titles += (heading.text for heading in every)
        if named := [heading for heading in every if heading.text in wanted]:
            cells = dict.fromkeys(cell for heading in named for cell in heading.cells)
            texts = [_at(text.file, cell.text, text.in_file(cell.offset)) for cell in cells]
            yield text.file, text.in_file(named[0].offset), texts


def _by_key(
    searcher: Searcher, selected: list[str], patterns: Patterns, key: DottedKey
) -> Iterator[_Found]:
    for file, (nodes, items) in searcher.keyed(selected, patterns.texts, key, key.items):
        texts = [_value(file, node) for node in nodes if node.value is not None]
        for item in items:
            if isinstance(name := item.key[-1], str):
                texts.append(_at(file, name, item.name_start))
            elif item.value is not None:
                texts.append(_value(file, item))
            else:
                cause = f"an item of `{key.text}` is no name; for a table's field, add `[*].FIELD`"
                searcher.take(file.unreadable(item.start, cause))
        if nodes:
            yield file, nodes[0].name_start, texts


def _value(file: TextFile, node: Node) -> Excerpt:
    value, spelling = node.value or "", Spelling(node, file.text)

    def in_file(at: int) -> int:
        word = _WORD.match(value, at)
        return spelling.span_of(at, word.end() if word else at)[0]

    return Excerpt(file, value, in_file)


def _at(file: TextFile, text: str, offset: int) -> Excerpt:
    return Excerpt(file, text, lambda _: offset)
