"""Reading the names of one configured list, and where each is written."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import no_match, select
from guards.checks.name_lists import FolderContent, NameList
from guards.checks.search.excerpt import Excerpt, file_excerpt
from guards.checks.search.keys import read_nodes
from guards.checks.search.markdown import headings, plain
from guards.checks.search.node import DottedKey, Spelling, ValueNode
from guards.checks.search.pattern import Pattern, value_span
from guards.checks.search.searcher import Searcher
from guards.checks.text_files import duplicate_symlinks
from guards.errors import Unreadable, attempt
from guards.finding import Location
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.words import did_you_mean, some_of

_MAX_EXPANSIONS = 1000
# Between `a` and `B`, and before the `S` of `HTTPServer`.
_WORD_BREAK = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[-_\s]+"

# Where a list starts, and the texts that are its names or that `pattern` searches.
_Found = tuple[TextFile, int, list[Excerpt]]
_WORD = re.compile(r"\S*")


class Place(NamedTuple):
    """Where a name is written. The line number is computed only if the place is reported."""

    # A string stands for a folder, or describes a list that no single file holds.
    file: TextFile | str
    offset: int = 0

    def location(self, found: str = "") -> Location:
        if isinstance(self.file, str):
            return Location(self.file, found=found)
        return self.file.location(self.offset, found)

    def __str__(self) -> str:
        at = self.location()
        return f"{at.path}:{at.line}" if self.offset else at.path


class Part(NamedTuple):
    """The names of one file, or of one match of `within`."""

    start: Place
    names: list[tuple[str, Place]]


class ListCopy(NamedTuple):
    """One list, or with `each` one of its copies."""

    # Where the list starts, for messages.
    start: Place
    places: dict[str, list[Place]]


class LoadedList(NamedTuple):
    copies: list[ListCopy]
    # False if a part could not be read, so that a name which seems missing may be there.
    is_complete: bool


def read_list(model: Model, searcher: Searcher, name: str, section: NameList) -> LoadedList:
    missed, findings = len(searcher.missed), len(searcher.findings)
    if section.paths:
        parts = _parts_in_files(searcher, section, section.paths)
    elif section.folders:
        parts = list(_folders(searcher, section, section.folders))
    elif section.locked_workspaces:
        parts = [_locked_workspaces(model, searcher, section)]
    elif section.dependabot:
        parts = list(_dependabot(model, searcher, section, section.dependabot))
    else:
        parts = list(_members(model, searcher, section))
    filled = [part for part in parts if part.names]
    groups = [[part] for part in filled] if section.each or not filled else [filled]
    copies = [_merge_parts(group, section, searcher) for group in groups]

    is_complete = len(searcher.missed) == missed
    is_explained = not is_complete or len(searcher.findings) > findings
    if not is_explained and (not filled or (section.each and filled != parts)):
        where = some_of(str(part.start) for part in parts if not part.names)
        message = f"the list `{name}` is empty: there is no name in {where or 'it'}"
        searcher.findings.append(no_match(section.location(section.source), name, message))
    return LoadedList(copies, is_complete and bool(copies))


def _merge_parts(parts: list[Part], section: NameList, searcher: Searcher) -> ListCopy:
    places: dict[str, list[Place]] = {}
    for written, place in (pair for part in parts for pair in part.names):
        try:
            names = _expand_braces(written) if section.braces else [written]
            for name in names:
                places.setdefault(_convert_case(name, section.case), []).append(place)
        except ValueError as error:
            at = place.location()
            searcher.take(Unreadable(at.path, str(error), at.line, at.column))
    if section.paths and len({part.start.file for part in parts}) > 1:
        return ListCopy(Place(", ".join(section.paths.texts)), places)
    return ListCopy(parts[0].start, places)


def _members(model: Model, searcher: Searcher, section: NameList) -> Iterator[Part]:
    written = section.members or ""
    folder = paths.parent(written) if paths.base_name(written) == MANIFEST else written
    result = model.read_manifest(folder)
    manifest = searcher.take(result)
    workspace = manifest and model.workspace_of(manifest)
    if result is None:
        searcher.no_match(section, "members", "matches no manifest")
    elif manifest and not (workspace and workspace.manifest is manifest):
        searcher.no_match(section, "members", "is not the root of a workspace")
    elif manifest and workspace:
        if not workspace.is_complete:
            local = (d.pin for crate in workspace.members for d in crate.dependencies)
            needed = [
                *model.listed_folders(manifest),
                *(p.folder for p in local if p.form == "path"),
            ]
            missed = len(searcher.missed)
            for each in needed:
                searcher.take(model.read_crate(each))
            if len(searcher.missed) == missed:
                searcher.no_match(section, "members", "has a member that is no package")
        names = [(crate.name, _place_of_name(crate.manifest)) for crate in workspace.members]
        yield Part(Place(manifest.path), names)


def _locked_workspaces(model: Model, searcher: Searcher, section: NameList) -> Part:
    by_path = {workspace.manifest.path: workspace for workspace in model.workspaces}
    chosen, idle = select(section, "locked-workspaces", list(by_path), "workspace")
    searcher.findings += idle
    locked = (by_path[path] for path in chosen if by_path[path].lock_path in model.lock_paths)
    names = [(_dependabot_name(each.folder), Place(each.manifest.path)) for each in locked]
    return Part(Place("the workspaces with a lock"), names)


def _dependabot(model: Model, searcher: Searcher, section: NameList, path: str) -> Iterator[Part]:
    if searcher.files.text(path) is None:
        searcher.no_match(section, "dependabot", "matches no file")
    elif file := searcher.take(searcher.files.text(path)):
        part = searcher.take(attempt(lambda: dependabot_folders(model, file)))
        if part:
            yield part


def _place_of_name(manifest: Manifest) -> Place:
    return Place(manifest.document.file, manifest.document.offset((manifest.package_key, "name")))


def _folders(searcher: Searcher, section: NameList, patterns: Patterns) -> Iterator[Part]:
    files = searcher.files.checked
    covered, idle = select(section, "folders", searcher.folders, "folder")
    searcher.findings += idle
    searcher.note_left_out(patterns)
    names = []
    for folder in filter(patterns.names, covered):
        # The files are sorted and `0` follows `/` in ASCII, so this slice is the folder's content.
        below = files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]
        if section.holding is None or _holds(searcher, folder, below, section.holding):
            manifest = paths.child(folder, MANIFEST)
            names.append(
                (paths.base_name(folder), Place(manifest if manifest in below else folder))
            )
    where = f"the folders {', '.join(patterns.texts)}"
    if holding := section.holding:
        where += f" with {', '.join(holding.paths.texts)}"
        where += f" that matches `{holding.pattern.text}`" if holding.pattern else ""
    yield Part(Place(where), names)


def _holds(searcher: Searcher, folder: str, below: list[str], holding: FolderContent) -> bool:
    held = holding.paths.select([path[len(folder) + 1 :] for path in below])
    if holding.pattern is None:
        return bool(held)
    files = searcher.texts(paths.child(folder, path) for path in held)
    return any(holding.pattern.search(file_excerpt(file).text, file.path) for file in files)


def _expand_braces(name: str) -> list[str]:
    """`a_{b,c}` is `a_b` and `a_c`. Raises ValueError if there are too many."""
    pieces = re.split(r"\{([^{}]*+)\}", name)
    choices = [
        [choice.strip() for choice in piece.split(",")] if index % 2 else [piece]
        for index, piece in enumerate(pieces)
    ]
    if prod(map(len, choices)) > _MAX_EXPANSIONS:
        raise ValueError(f"the braces of a name stand for more than {_MAX_EXPANSIONS:,} names")
    return list(filter(None, map("".join, product(*choices))))


def _convert_case(name: str, case: str | None) -> str:
    if case is None:
        return name
    words = filter(None, re.split(_WORD_BREAK, name))
    return ("-" if case == "kebab" else "_").join(words).lower() or name


def _parts_in_files(searcher: Searcher, section: NameList, patterns: Patterns) -> list[Part]:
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
    repeats = duplicate_symlinks(searcher.files, (file for file, _ in parts))
    return [part for file, part in parts if file.path not in repeats]


def _names(texts: list[Excerpt], pattern: Pattern | None) -> Iterator[tuple[str, Place]]:
    for text in texts:
        spans = [(0, len(text.text))]
        if pattern:
            spans = [value_span(match) for match in pattern.values(text.text, text.file.path)]
        for start, end in spans:
            if name := text.text[start:end].strip():
                yield name, Place(text.file, text.in_file(text.text.index(name, start)))


def _by_within(files: Iterator[TextFile], within: Pattern | None) -> Iterator[_Found]:
    for text in map(file_excerpt, files):
        if within is None:
            yield text.file, 0, [text]
            continue
        for match in within.values(text.text, text.file.path):
            yield text.file, text.in_file(match.start()), [text.part(*value_span(match))]


def _by_table(files: Iterator[TextFile], title: str, titles: list[str]) -> Iterator[_Found]:
    """Yield the first column of the tables under `title`, and add every heading to `titles`."""
    wanted = {plain(title), plain(title.lstrip("#"))}
    for text in map(file_excerpt, files):
        every = headings(text.text)
        titles += (heading.text for heading in every)
        if named := [heading for heading in every if heading.text in wanted]:
            cells = dict.fromkeys(cell for heading in named for cell in heading.cells)
            texts = [_excerpt_at(text.file, cell.text, text.in_file(cell.offset)) for cell in cells]
            yield text.file, text.in_file(named[0].offset), texts


def _by_key(
    searcher: Searcher, selected: list[str], patterns: Patterns, key: DottedKey
) -> Iterator[_Found]:
    for file, (nodes, items) in searcher.keyed(selected, patterns.texts, key, key.items):
        texts = [_value_excerpt(file, node) for node in nodes if node.value is not None]
        for item in items:
            if isinstance(name := item.key[-1], str):
                texts.append(_excerpt_at(file, name, item.name_start))
            elif item.value is not None:
                texts.append(_value_excerpt(file, item))
            else:
                cause = f"an item of `{key.text}` is no name; for a table's field, add `[*].FIELD`"
                searcher.take(file.unreadable(item.start, cause))
        if nodes:
            yield file, nodes[0].name_start, texts


def _value_excerpt(file: TextFile, node: ValueNode) -> Excerpt:
    value, spelling = node.value or "", Spelling(node, file.text)

    def in_file(at: int) -> int:
        word = _WORD.match(value, at)
        return spelling.span_of(at, word.end() if word else at)[0]

    return Excerpt(file, value, in_file)


def _excerpt_at(file: TextFile, text: str, offset: int) -> Excerpt:
    return Excerpt(file, text, lambda _: offset)


def _dependabot_name(folder: str) -> str:
    """Return the folder as dependabot.yml spells it."""
    return f"/{folder}"


def dependabot_folders(model: Model, file: TextFile) -> Part:
    """Return the folders that dependabot.yml watches for cargo. Raises `Unreadable`."""
    nodes = [node for node in read_nodes(file, "yaml") if node.key[:1] == ("updates",)]
    for_cargo = {
        node.key[1]
        for node in nodes
        if (node.key[2:], node.value) == (("package-ecosystem",), "cargo")
    }
    names = [
        (_dependabot_name(folder), Place(file, node.start))
        for node in nodes
        if node.value and node.key[2:3] in (("directory",), ("directories",))
        if node.key[1] in for_cargo
        for folder in _matching_folders(model, node.value)
    ]
    return Part(Place(file.path), names)


def _matching_folders(model: Model, written: str) -> Iterable[str]:
    folder = paths.resolve("", written.lstrip("/"))
    if "*" not in folder:
        return [folder]
    return filter(Patterns([folder]).names, model.listed_manifest_folders)
