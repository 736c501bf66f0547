"""`guards moves`: the API paths in use that a crate's new source has moved or dropped."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.model import Model
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.checks.api_paths.check import RuleSearch
from guards.checks.api_paths.rules import MOVED, Rules
from guards.checks.api_paths.sites import Site
from guards.checks.api_paths.unresolved import history_in, package_around
from guards.checks.guard import Outcome
from guards.checks.text_files import searchable_files
from guards.checks.text_fix import apply_edits
from guards.commands.selection import select_crates
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.errors import CannotRun, Unreadable, attempt
from guards.finding import Finding
from guards.fix_result import Note
from guards.policy.folders import is_history
from guards.repo import paths
from guards.repo.files import Files, Reader
from guards.repo.text import TextFile
from guards.rust import RustPath, spell
from guards.rust.fragments import Sought, read_trees
from guards.rust.moves import Move, moves_between
from guards.rust.sources import CrateSource, Sources, in_tree
from guards.toolchain.cargo_errors import root_cause
from guards.toolchain.stand_in import download
from guards.words import command, count, some_of

_BARE_NAME = re.compile(r"(?<![\w.])(?<!::)(?<!fn )(?<!let )\w+")


class SourceChange(NamedTuple):
    old: CrateSource
    new: CrateSource

    def __str__(self) -> str:
        return f"{self.new}, as edited" if self.old == self.new else f"{self.old} → {self.new}"


class UsedMove(NamedTuple):
    """A path that the repository uses, as it spells it."""

    change: SourceChange
    old: RustPath
    move: Move
    finding: Finding
    # False where the old release is still in use, or may be.
    is_in_use: bool

    @property
    def new(self) -> RustPath:
        return self.old[0], *self.move.new

    @property
    def is_certain(self) -> bool:
        return self.move.kind in ("certain", "stays") and self.is_in_use


class _ChangeInFile(NamedTuple):
    """A change as it bears on one file."""

    change: SourceChange
    # The name that the file knows the crate by.
    root: str
    is_in_use: bool


class Comparison:
    """Two states of the repository, and the crates whose source differs between them."""

    def __init__(
        self, run: FixRun, before: Model, edited: Collection[str], names: Collection[str] | None
    ) -> None:
        """`edited` are the files that differ. With `names`, only those crates are compared."""
        self._run = run
        self._edited = [path for path in edited if path.endswith(".rs")]
        newest = partial(newest_release, run)
        self._old, self._new = Sources(before, newest), Sources(run.model, newest)
        # By crate, for each package that uses it: the change, if any, and its name there.
        self._users: dict[str, dict[Crate, tuple[SourceChange | None, str]]] = {}
        for package in run.model.crates:
            was = before.crate(package.folder)
            if was and (names is None or package.name in names):
                change = self._change(in_tree(was), in_tree(package))
                self._users.setdefault(package.name, {})[package] = change, package.library_name
            for each in package.dependencies:
                if was and (names is None or each.crate in names) and each.crate != package.name:
                    self._add_user(package, each, was)
        self._users = {
            n: users for n, users in self._users.items() if any(c for c, _ in users.values())
        }
        # By crate, the names that paths start with, its own first.
        self._roots = {
            name: [
                next(
                    (root for p, (_, root) in users.items() if p.name == name),
                    name.replace("-", "_"),
                ),
                *{root for _, root in users.values()},
            ]
            for name, users in self._users.items()
        }
        self._moves = cache(self._compare)
        self._rules = cache(self._make_rules)
        self.without_source: dict[CrateSource, str] = {}

    def _add_user(self, package: Crate, dependency: Dependency, was: Crate) -> None:
        earlier = next((d for d in was.dependencies if d.key == dependency.key), None)
        old, new = earlier and self._old.of(was, earlier), self._new.of(package, dependency)
        change = self._change(old, new) if old and new and old.name == new.name else None
        target = self._new.model.crate(new.folder) if new and new.folder is not None else None
        is_own_name = target and dependency.key == dependency.crate
        root = target.library_name if target and is_own_name else dependency.key.replace("-", "_")
        users = self._users.setdefault(dependency.crate, {})
        if change or package not in users:
            users[package] = change, root

    def _change(self, old: CrateSource, new: CrateSource) -> SourceChange | None:
        if old.folder is None or old.folder != new.folder:
            return None if old == new else SourceChange(old, new)
        crate = self._new.model.crate(old.folder)
        source = paths.parent(crate.library_path) if crate else old.folder
        return (
            SourceChange(old, new)
            if any(paths.is_within(p, source) for p in self._edited)
            else None
        )

    @property
    def crates(self) -> Collection[str]:
        return self._users.keys()

    def _scopes(self, file: TextFile) -> Iterator[_ChangeInFile]:
        package = package_around(self._new.model, file.path)
        for name, users in self._users.items():
            if not any(root in file.text for root in self._roots[name]):
                continue
            own, root = users.get(package, (None, "")) if package else (None, "")
            if own:
                # Under a rename, the docs may still use the crate's own name.
                roots = {root} if file.path.endswith(".rs") else {root, self._roots[name][0]}
                yield from (_ChangeInFile(own, each, is_in_use=True) for each in sorted(roots))
            elif not (package in users and file.path.endswith(".rs")):
                yield self._scope_of_page(file.path, name, package)

    def _scope_of_page(self, path: str, name: str, package: Crate | None) -> _ChangeInFile:
        """A page goes by its package, or else its workspace, or else the whole repository."""
        model = self._new.model
        # A copy of the crate that stays in the tree unused says nothing of what is in use.
        users = {p: c for p, (c, _) in self._users[name].items() if c or p.name != name}
        manifest = next(filter(None, map(model.manifest, paths.ancestors(path))), None)
        home = model.workspace_of(manifest) if manifest else None
        near = [c for user, c in users.items() if model.workspace_of(user.manifest) is home]
        changes = [users[package]] if package and package in users else near or [*users.values()]
        counted = Counter(filter(None, changes)) or Counter(filter(None, users.values()))
        return _ChangeInFile(counted.most_common(1)[0][0], self._roots[name][0], all(changes))

    def _compare(self, change: SourceChange) -> dict[RustPath, Move]:
        libraries = []
        for sources, source in ((self._old, change.old), (self._new, change.new)):
            if cause := fetch_source(self._run, sources, source):
                self.without_source[source] = cause
            libraries.append(sources.open(source))
        old, new = libraries
        return moves_between(old, new) if old and new else {}

    def _make_rules(self, change: SourceChange, root: str) -> Rules:
        moves = {(root, *path): move for path, move in self._moves(change).items()}
        moved = {
            spell(p): (root, *m.new) for p, m in moves.items() if m.kind in ("certain", "stays")
        }
        others = {spell(path): "" for path in moves if spell(path) not in moved}
        return Rules(moved, others)

    def _files_in_scope(self, reader: Reader) -> Iterator[tuple[_ChangeInFile, TextFile]]:
        for file in searchable_files(reader, self._run.config, reader.files.checked):
            if "::" not in file.text or is_history(file.path):
                continue
            for scope in self._scopes(file):
                if f"{scope.root}::" in file.text or f"use {scope.root} " in file.text:
                    yield scope, file

    def _search(
        self, reader: Reader, files: Iterable[tuple[_ChangeInFile, TextFile]]
    ) -> dict[_ChangeInFile, RuleSearch]:
        searches: dict[_ChangeInFile, RuleSearch] = {}
        for scope, file in files:
            if scope not in searches:
                searches[scope] = RuleSearch(self._run.model, self._run.config, reader)
            rules = self._rules(scope.change, scope.root)
            searches[scope].add(file, rules, self._means_old_item(scope, file))
        return searches

    def _means_old_item(self, scope: _ChangeInFile, file: TextFile) -> Callable[[Site], bool]:
        """Where an old path now names another item, a line that is new means that other item."""
        history = cache(partial(history_in, file))

        @cache
        def lines() -> tuple[set[str], list[str]]:
            old = self._old.model.files.text(file.path)
            old_text = old.text if isinstance(old, TextFile) else ""
            return set(old_text.split("\n")), file.text.split("\n")

        def is_meant(site: Site) -> bool:
            if any(start <= site.offset < end for start, end in history()):
                return False
            if not self._moves(scope.change)[site.rule.old[1:]].is_reused:
                return True
            old, new = lines()
            return new[file.position(site.offset)[0] - 1] in old

        return is_meant

    def used_moves(self) -> list[UsedMove]:
        reader = Reader(self._run.model.files)
        files = list(self._files_in_scope(reader))
        searches = self._search(reader, files).items()
        found = [(scope, finding) for scope, search in searches for finding in search.findings()]
        for scope, file in files:
            found += ((scope, finding) for finding in self._behind_globs(scope, file))
        used: dict[tuple[_ChangeInFile, RustPath], UsedMove] = {}
        for scope, finding in found:
            for each in self._run.config.not_allowed([finding]):
                old = tuple(each.subject.split("::"))
                if earlier := used.get((scope, old)):
                    each = each._replace(locations=earlier.finding.locations + each.locations)
                move = self._moves(scope.change)[old[1:]]
                used[scope, old] = UsedMove(scope.change, old, move, each, scope.is_in_use)
        return sorted(used.values(), key=lambda each: (str(each.change), each.old))

    def _behind_globs(self, scope: _ChangeInFile, file: TextFile) -> Iterator[Finding]:
        """The moved items that a file names bare, after `use gpu::*`. No rewrite reaches those."""
        if "*" not in file.text:
            return
        trees = attempt(lambda: list(read_trees(file, Sought.every_path_from({scope.root}))))
        if isinstance(trees, Unreadable):
            return
        leaves = [leaf for tree in trees if tree.keyword for leaf in tree.root.leaves()]
        globs = {leaf.path: leaf for leaf in leaves if leaf.is_glob}
        if not globs:
            return
        bare = set(_BARE_NAME.findall(file.text)) - {leaf.path[-1] for leaf in leaves if leaf.path}
        for path, move in self._moves(scope.change).items():
            glob, new_home = globs.get((scope.root, *path[:-1])), (scope.root, *move.new[:-1])
            is_imported = bool(move.new) and new_home in globs
            if glob and path[-1] in bare and not (is_imported or move.is_reused):
                old = spell((scope.root, *path))
                advice = (
                    f"`{spell(glob.path)}::*` no longer brings it in; import it by its new path"
                )
                yield Finding(MOVED, old, "", advice, (file.location(glob.start),))

    def exceptions(self, used: UsedMove) -> list[RustPath]:
        """The paths below a moved module that have not gone with it."""
        moves = self._moves(used.change).items()
        below = (path for path, move in moves if move.kind == "stays")
        return [(used.old[0], *path) for path in below if path[: len(used.old) - 1] == used.old[1:]]

    def rewrite(self) -> list[Note]:
        def check(model: Model, _: Config) -> Outcome:
            reader = Reader(model.files)
            by_scope = self._search(reader, self._files_in_scope(reader))
            searches = (search for scope, search in by_scope.items() if scope.is_in_use)
            return Outcome([f for s in searches for f in s.findings() if f.code == MOVED], {}, ())

        return apply_edits(self._run, "moves", check)


def newest_release(run: FixRun, workspace: Workspace, dependency: Dependency) -> Version | None:
    """What cargo would take for the dependency where no lock has it."""
    index = run.releases.index
    origin = index.origin_of(workspace, dependency.pin)
    if origin is None:
        return None
    registry = index.registry(workspace, origin)
    index.fetch(registry, {dependency.crate})
    return max(
        filter(dependency.pin.accepts, registry.rows(dependency.crate).versions), default=None
    )


def fetch_source(run: FixRun, sources: Sources, source: CrateSource) -> str:
    """Has cargo download it, unless it is there. Returns the cause if it still is not."""
    name, version, origin, _ = source
    if sources.locate(source):
        return ""
    if run.dry_run or not (version and origin):
        return "it is not on this machine" if version else "no lock says which release it is"
    error = download(run.cargo, run.model, name, version, origin)
    return "" if sources.locate(source) else root_cause(error) or "cargo has not unpacked it"


@contextmanager
def compared_with(
    run: FixRun, revision: str, names: Collection[str] | None
) -> Iterator[Comparison]:
    """The merge base with the revision, against the working tree with its staged changes."""
    from guards.repo.git_store import GitStore
    from guards.repo.history import changed_files, merge_base
    from guards.repo.stored_tree import RevisionTree

    store = GitStore(run.model.files.tree.root)
    with closing(RevisionTree(store, merge_base(store, revision, None))) as tree:
        edited = changed_files(run.model.files.tree, revision)
        yield Comparison(run, Model(Files(tree, run.config.exclude)), edited, names)


def named_crates(model: Model, patterns: Sequence[str]) -> list[str] | None:
    known = {c.name for c in model.crates} | {d.crate for c in model.crates for d in c.dependencies}
    return select_crates(patterns, known, "no manifest names {}") if patterns else None


def missing_sources(comparison: Comparison) -> list[Note]:
    return [
        Note("no-source", f"{source} could not be compared: {cause}")
        for source, cause in comparison.without_source.items()
    ]


def fix_moves(run: FixRun, patterns: Sequence[str], revision: str) -> list[Note]:
    with compared_with(run, revision, named_crates(run.model, patterns)) as comparison:
        notes = comparison.rewrite()
        notes += map(_needs_a_person, comparison.used_moves())
        notes += missing_sources(comparison)
    return notes or [Note("remark", f"no path in use has moved since {revision}")]


def _needs_a_person(used: UsedMove) -> Note:
    old, new, places = spell(used.old), spell(used.new), used.finding.locations
    where = some_of(f"{at.path}:{at.line}" for at in places)
    files = tuple(sorted({at.path for at in places}))
    if used.is_certain:
        return Note(
            "still-found", f"`{old}` has moved to `{new}`", files, (where,), used.finding.help
        )
    if not used.move.new:
        fate = "is gone" if used.move.kind == "gone" else "may be gone"
        return Note("warning", f"`{old}` {fate} from {used.change.new}", files, (where,))
    doubt = "may have moved" if used.is_in_use else "has moved, but the old release is in use too,"
    return Note("warning", f"`{old}` {doubt} to `{new}`", files, (where,))


def next_step(run: FixRun, names: Collection[str]) -> list[Note]:
    """For a command that has changed these crates. Outside git there is nothing to compare with."""
    if run.dry_run or not run.transaction.changes:
        return []
    with suppress(CannotRun), compared_with(run, "HEAD", names) as comparison:
        if used := {each.old for each in comparison.used_moves()}:
            found = f"{count(len(used), 'path')} in use that moved or went"
            return [Note("remark", f"next: {command('moves', '--fix')}, for {found}")]
    return []
