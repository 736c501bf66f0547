"""Paths in docs that start at a crate, and name nothing in that crate's source."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.checks.api_paths.markers import Markers
from guards.checks.api_paths.rules import NO_SOURCE, UNRESOLVED, ApiPathsEntry, Rules, matches_crate
from guards.checks.guard import no_match
from guards.checks.search.markdown import past_sections
from guards.finding import Finding, Location, Undecided
from guards.policy.folders import is_history, is_own_code
from guards.repo import paths
from guards.repo.fences import code_blocks
from guards.repo.text import TextFile
from guards.rust import RustPath, spell
from guards.rust.fragments import KEYWORDS, PathNode, Sought, line_before, read_trees
from guards.rust.sources import CrateSource, Sources, in_tree
from guards.words import some_of

if TYPE_CHECKING:
    from guards.rust.items import Library
    from guards.rust.resolve import Resolver

_DOCS = (".md", ".mdx", ".markdown", ".adoc", ".rst")
_TEMPLATE = re.compile(
    r"(?i)\.rs\.\w+$|\.(?:liquid|hbs|tera|j2|jinja2?|tmpl|tpl|template)$"
    r"|(?:^|/)[\w-]*(?:templates?|scaffolds?)/.*\.rs$"
)
_DOC_COMMENT = re.compile(r"//[/!](?!/).*+(?:\n[ \t]*+//[/!].*+)*+")
_NOT_A_NAME = re.compile(r"(?s).*\W", re.ASCII)
_RUST_FENCE = re.compile(r"|rust|rs|ignore|no_run|should_panic|edition\d+")
_STANDARD_CRATES = ("std", "core", "alloc", "test", "proc_macro")
# Outside an import, these start a lint's name or a build script's instruction.
_TOOLS = ("cargo", "clippy", "rustdoc", "rustfmt", "diagnostic")
_DEFINES = "mod|struct|enum|union|trait|type|fn|const|static|as"
# What an author writes for "any name".
_PLACEHOLDER = re.compile(
    r"(?i:foo|bar|baz|qux|x{2,}|xyz|abc|etc|something|whatever|(?:my|your|some|foo)_\w+"
    r"|\w*_(?:xx+|foo)?|(?:crate|mod|module|fn|func|function|method|type|struct|enum|trait|macro"
    r"|item|variant|feature|kernel)_name)|[A-Z]|(?:My|Your|Some)[A-Z]\w*|\w*(?:Xx+|XX+)\w*"
)
# What makes something else of a path: `dialect-mir::ops`, or a log target such as "app::net" or
# `app::net=debug`.
_OTHER_NAME_BEFORE = re.compile(r'(?:\w-|")\Z')
_OTHER_NAME_AFTER = re.compile(r"=\w")
# The last name goes on, as in `get_{x,y}` or `vec<n>`, but not in `Size{ n: 1 }` or `Vec<u8>`.
_GOES_ON = re.compile(r"[$…]|\{(?![\s}]|\w+:)|\.\.\.|\\\*|-\w")
_ALIASED = r"(?:\buse|extern crate)\s[\w\s:{},*#/!>]{0,400}(?<!self) as \Z"


class _Mention(NamedTuple):
    path: RustPath
    location: Location
    is_import: bool
    is_comment: bool


class Unresolved:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._sources = Sources(model)
        self._source_for = cache(self._find_source)
        self._dependencies = cache(self._find_dependencies)
        self._public_paths: dict[Library, Collection[RustPath]] = {}
        self._seen: set[Location] = set()
        self._missing: dict[tuple[Library, RustPath, bool], list[_Mention]] = {}
        self._absent: dict[CrateSource, list[Location]] = {}
        self._no_match: list[Finding] = []
        self.undecided: list[Undecided] = []

    @property
    def count(self) -> int:
        return len(self._seen)

    @cached_property
    def _resolver(self) -> "Resolver":
        from guards.rust.resolve import Resolver

        return Resolver()

    @cached_property
    def _in_tree(self) -> dict[str, list[Crate]]:
        by_name: dict[str, list[Crate]] = {}
        listed = set(self._model.files.tree.files)
        for crate in self._model.crates:
            if crate.library_path in listed and crate.library_name not in _STANDARD_CRATES:
                by_name.setdefault(crate.library_name, []).append(crate)
        return by_name

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """The Rust files by the name of their module. In its own package, that hides a crate."""
        by_name: dict[str, list[str]] = {}
        for path in (each for each in self._model.files.tree.files if each.endswith(".rs")):
            name = paths.base_name(path.removesuffix("/mod.rs").removesuffix(".rs"))
            by_name.setdefault(name, []).append(path)
        return by_name

    def add(self, file: TextFile, entry: ApiPathsEntry, rules: Rules) -> None:
        """A path that one of the `rules` reports is not reported twice. Raises `Unreadable`."""
        named = self._dependencies(entry)
        for mention in self._mentions(file, self._in_tree.keys() | named.keys()):
            root = mention.path[0]
            if mention.location not in self._seen and not rules.hit(mention.path):
                package = package_around(self._model, file.path)
                if (source := self._source_for(package, root, named.get(root))) is not None:
                    self._seen.add(mention.location)
                    self._judge(mention, source)

    def _find_dependencies(self, entry: ApiPathsEntry) -> dict[str, str]:
        """The crates of `crates`, by the names that paths start with."""
        if not entry.crates:
            return {}
        declared = {d.crate for crate in self._model.crates for d in crate.dependencies}
        declared.update(crate.name for crate in self._model.crates)
        named: dict[str, str] = {}
        for index, pattern in enumerate(entry.crates):
            matching = [name for name in declared if matches_crate(pattern, name)]
            if not matching:
                message = f"no manifest depends on `{pattern}`"
                self._no_match.append(no_match(entry.location("crates", index), pattern, message))
            named |= {name.replace("-", "_"): name for name in matching}
        return named

    def _mentions(self, file: TextFile, roots: set[str]) -> Iterator[_Mention]:
        is_doc = file.path.lower().endswith(_DOCS)
        is_comment = not (is_doc or _TEMPLATE.search(file.path))
        if "::" not in file.text or (is_comment and not file.path.endswith(".rs")):
            return
        text = file.text_with_lf
        regions = _doc_comments(text) if is_comment else [(0, len(text))]
        parts = (part for start, end in regions for part in text[start:end].split("::")[:-1])
        here = {_NOT_A_NAME.split(part[-80:])[-1] for part in parts}
        here = {root for root in here & roots if not _is_local_name(root, text)}
        if not here or is_history(file.path):
            return
        skipped = list(_other_languages(text, regions)) if is_doc or is_comment else []
        skipped += history_in(file)
        markers = Markers(text)
        for tree in read_trees(file, Sought.every_path_from(here), regions):
            start = tree.root.start
            if markers.cover(start) or any(begin <= start < end for begin, end in skipped):
                continue
            is_other_name = _OTHER_NAME_BEFORE.search(text, max(start - 2, 0), start)
            is_other_name = is_other_name or _OTHER_NAME_AFTER.match(text, tree.root.end)
            if not tree.keyword and (is_other_name or tree.root.path[0] in _TOOLS):
                continue
            for leaf in tree.root.leaves():
                path = leaf.path[:-1] if _is_cut_short(leaf, text) else leaf.path
                if path[1:] and path[0] in here and not markers.cover(leaf.start):
                    location = file.location(leaf.start, spell(path))
                    yield _Mention(path, location, tree.keyword == "use", is_comment)

    def _find_source(
        self, package: Crate | None, root: str, named: str | None
    ) -> CrateSource | None:
        """What the name means to a reader there. None if that is no crate of ours."""
        model, namesakes = self._model, self._in_tree.get(root, [])
        if package and package in namesakes:
            return in_tree(package)
        names = {named, *(crate.name for crate in namesakes)}
        if package:
            for dependency in package.dependencies:
                if dependency.crate in names or dependency.key.replace("-", "_") == root:
                    source = self._sources.of(package, dependency)
                    if source and (source.folder is not None or dependency.crate == named):
                        return source
                    if dependency.crate not in names:
                        return None
            own_source = paths.parent(package.library_path)
            if any(paths.is_within(path, own_source) for path in self._modules.get(root, ())):
                return None
        if named:
            users = ((c, d) for c in model.crates for d in c.dependencies if d.crate == named)
            used = Counter(filter(None, (self._sources.of(*each) for each in users)))
            if used:
                return used.most_common(1)[0][0]
        own = [crate for crate in namesakes if is_own_code(crate.folder)]
        if own[1:] and package:
            own = [
                c
                for c in own
                if model.workspace_of(c.manifest) is model.workspace_of(package.manifest)
            ]
        # A small in-tree crate may share its name with a registry's.
        is_shared = (
            own and model.is_locked_from_outside(own[0].name) and not own[0].field("description")
        )
        return in_tree(own[0]) if len(own) == 1 and not is_shared else None

    def _judge(self, mention: _Mention, source: CrateSource) -> None:
        at, library = mention.location, self._sources.open(source)
        if library is None:
            self._absent.setdefault(source, []).append(at)
            return
        verdict = self._resolver.judge(library, mention.path, must_be_public=mention.is_import)
        faulty = mention.path[: verdict.length]
        if verdict.meaning.items:
            return
        if _PLACEHOLDER.fullmatch(faulty[-1]) or faulty[-1] in KEYWORDS:
            self.undecided.append(Undecided(at.path, at.line, f"`{at.found}` may be a placeholder"))
        elif doubt := verdict.meaning.doubt:
            self.undecided.append(Undecided(at.path, at.line, f"`{at.found}`: {doubt}"))
        else:
            self._missing.setdefault((library, faulty, verdict.is_private), []).append(mention)

    def findings(self) -> Iterator[Finding]:
        yield from self._no_match
        for source, places in self._absent.items():
            message = (
                f"the source of {source} is not on this machine, so its paths were not checked"
            )
            yield Finding(NO_SOURCE, source.name, message, "run `guards fetch`", tuple(places))
        for (library, faulty, is_private), mentions in self._missing.items():
            fault = "is private in" if is_private else "names nothing in"
            alike: dict[tuple[RustPath, bool], list[Location]] = {}
            for each in mentions:
                alike.setdefault((each.path, each.is_comment), []).append(each.location)
            for (path, is_comment), places in alike.items():
                where = ", in a doc comment" if is_comment else ""
                yield Finding(
                    UNRESOLVED,
                    spell(path),
                    f"`{spell(faulty)}` {fault} {library}{where}",
                    self._advice(library, faulty),
                    tuple(places),
                    severity="warning" if is_comment else "error",
                    cause=f"`{spell(faulty)}` {fault} {library}{where}",
                )

    def _advice(self, library: "Library", faulty: RustPath) -> str:
        """A namesake is often the new path, but too seldom for a fix."""
        if library not in self._public_paths and any(library.files_with(faulty[-1], _DEFINES)):
            self._public_paths[library] = self._resolver.public_paths(library)
        every = self._public_paths.get(library, ())
        namesakes = [f"`{spell((faulty[0], *path))}`" for path in every if path[-1] == faulty[-1]]
        hint = f"there is {some_of(namesakes)}; " if namesakes else ""
        return f"{hint}correct the path, or mark it with a `guards: allow api-paths` comment"


def may_hold_docs(path: str) -> bool:
    return path.lower().endswith((*_DOCS, ".rs")) or bool(_TEMPLATE.search(path))


def package_around(model: Model, path: str) -> Crate | None:
    folder = next((each for each in paths.ancestors(path) if model.read_manifest(each)), None)
    return None if folder is None else model.crate(folder)


def history_in(file: TextFile) -> list[tuple[int, int]]:
    """The spans of a page under headings such as "Migrating", which name old paths on purpose."""
    return list(past_sections(file.text_with_lf)) if file.path.lower().endswith(_DOCS) else []


def _is_cut_short(leaf: PathNode, text: str) -> bool:
    """Whether the last name is only the start of one, as in `gpu::launch_*`."""
    if not leaf.is_named:
        return False
    if text.startswith("*", leaf.end):
        is_emphasis = text.endswith("*", 0, leaf.start)
        return not is_emphasis
    if text.startswith("<", leaf.end):
        return leaf.path[-1].islower() and text[leaf.end + 1 : leaf.end + 2].islower()
    return bool(_GOES_ON.match(text, leaf.end))


def _doc_comments(text: str) -> list[tuple[int, int]]:
    """Those that have a `::`. One that follows code on its line is a part of a string."""
    found = (match for match in _DOC_COMMENT.finditer(text) if "::" in match[0])
    return [match.span() for match in found if not line_before(text, match.start()).strip()]


def _is_local_name(root: str, text: str) -> bool:
    """Whether the text itself declares or imports something else under a crate's name."""
    declares = re.compile(rf"\b(?:mod\s+|use\s+(?!{root}\b)[\w:]+::)\Z")
    for use in re.finditer(rf"{root}\s*[;,{{}}]", text):
        at = use.start()
        if declares.search(line_before(text, at)):
            return True
        # In prose, "such as gpu, serde and log" is no import.
        is_ended = text.endswith(" as ", 0, at) and re.match(
            r"[\w\s:{},*#/!>]*;", text[at : at + 400]
        )
        if is_ended and re.search(_ALIASED, text[max(at - 420, 0) : at]):
            return True
    return False


def _other_languages(text: str, regions: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The fences that hold no Rust, or Rust that is meant to fail, and the HTML comments."""
    for start, end in regions:
        for block in code_blocks(text, text.rfind("\n", 0, start) + 1, end):
            is_rust = block.language is not None and _RUST_FENCE.fullmatch(block.language)
            if not is_rust or "compile_fail" in block.info:
                yield block.start, block.end
