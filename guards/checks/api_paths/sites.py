"""The stale places of one file, each with its edit or the reason why it has none."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from guards.checks.api_paths.bindings import Binding, Bindings, Neighbours
from guards.checks.api_paths.markers import Markers
from guards.checks.api_paths.rewrite import Unsafe, rewrite
from guards.checks.api_paths.rules import Rule, RuleMatch, Rules, is_itself
from guards.finding import Edit
from guards.repo.text import TextFile
from guards.rust import RustPath, is_under, spell
from guards.rust.fragments import PathNode, PathTree, read_trees

# Each takes one more reading of the file.
_MAX_ALIASES = 50

# The leaves that a rule matches, by the node in which the match ends.
_Stale = dict[tuple[PathNode, RuleMatch], list[PathNode]]


class Site(NamedTuple):
    rule: Rule
    offset: int
    # The sites of one tree share an edit. A banned or allowed path has neither edit nor reason.
    outcome: Edit | str


class FileSites:
    """Raises `Unreadable`."""

    def __init__(
        self,
        file: TextFile,
        rules: Rules,
        is_allowed: Callable[[Rule], bool],
        neighbours: Neighbours | None = None,
    ) -> None:
        self.file = file
        self._is_allowed = is_allowed
        self._neighbours = neighbours
        # The readers know LF and CRLF. With LF for each CR, the offsets stay the same.
        self._has_cr_lines = file.newline == "\r"
        if self._has_cr_lines:
            file = TextFile(file.path, file.encode(file.text.replace("\r", "\n")))
        self._read_file = file
        self._markers = Markers(file.text)
        self._bindings = Bindings(file)
        # The reasons, by offset.
        self.undecided: dict[int, str] = {}
        readings = [(rules, self._read(rules))]
        for name, path in self._aliases(rules):
            through = rules.through(name, path)
            readings.append((through, self._read(through)))
        self.sites = [
            site for each, trees in readings for tree in trees for site in self._sites(tree, each)
        ]

    def _read(self, rules: Rules) -> list[PathTree]:
        trees = list(read_trees(self._read_file, rules.sought))
        self._bindings.add_imports(trees)
        return trees

    def _aliases(self, rules: Rules) -> list[tuple[str, RustPath]]:
        """The imports through which a stale path can be written. Each is undecided as well."""
        found = {
            (each.name, each.path)
            for each in self._bindings.imports
            if each.path and rules.are_stale_through(each.name, each.path) and self._is_real(each)
        }
        return sorted(found)[:_MAX_ALIASES]

    def _is_real(self, imported: Binding) -> bool:
        """Whether an import starts at the crate that it names."""
        assert imported.path
        root = imported.path[0]
        others = (b for b in self._bindings.of(root, imported.offset) if b != imported)
        return imported.is_absolute or all(other.path == (root,) for other in others)

    def _hider(
        self, tree: PathTree, leaf: PathNode, hit: RuleMatch, rules: Rules
    ) -> Binding | None:
        """The declaration that gives the path's first name another meaning than the rule's."""
        name = leaf.path[0]
        if hit.start or tree.is_absolute:
            return None
        for binding in self._bindings.of(name, leaf.start):
            if binding.offset == leaf.start:
                continue
            if rules.imported:
                if binding.path != rules.imported or not self._is_real(binding):
                    return binding
            elif not is_itself(name, binding.path):
                return binding
        return None

    def _sites(self, tree: PathTree, rules: Rules) -> Iterator[Site]:
        root, cover = tree.root, self._markers.cover
        if cover(root.start) or cover(root.end - 1):
            return
        stale: _Stale = {}
        for leaf in root.leaves():
            if rules.imported and not self._is_through_alias(tree, leaf, rules):
                continue
            hit = rules.hit(leaf.path)
            if doubt := _doubt(tree, leaf, hit, rules):
                self.undecided[leaf.start] = doubt
            if not hit or cover(leaf.start) or cover(leaf.holder_of(hit.end).start):
                continue
            if hider := self._hider(tree, leaf, hit, rules):
                line, _ = self.file.position(hider.offset)
                meaning = f"line {line} gives `{hider.name}` another meaning"
                self.undecided[leaf.start] = f"`{spell(leaf.path)}` is left alone: {meaning}"
            else:
                stale.setdefault((leaf.holder_of(hit.end), hit), []).append(leaf)
        outcomes = self._outcomes(tree, stale, rules) if stale else {}
        for node, hit in stale:
            yield Site(rules.as_stated(hit.rule), node.start, outcomes.get((node, hit), ""))

    def _is_through_alias(self, tree: PathTree, leaf: PathNode, rules: Rules) -> bool:
        if tree.is_absolute or not leaf.path or leaf.path[0] not in rules.roots:
            return False
        bindings = self._bindings.of(leaf.path[0], leaf.start)
        return any(b.path == rules.imported and b.offset != leaf.start for b in bindings)

    def _refusal(self, tree: PathTree, node: PathNode, hit: RuleMatch, rules: Rules) -> str:
        """Why the place can't be rewritten, whatever its tree looks like."""
        old, new = hit.rule.old[0], rules.resolve(hit.rule.old)[0]
        if node.parent and node.parent.may_be_placeholder:
            return "the braces may be a format string's placeholder"
        if hit.start and new != old:
            return "the rule does not say which module the new type is in"
        if hit.start or tree.is_absolute:
            return ""
        if new != old and any(
            not is_itself(new, b.path) for b in self._bindings.of(new, node.start)
        ):
            return f"the file gives `{new}` another meaning"
        for name in {new} - {old} if rules.imported else (old, new):
            namesake = self._neighbours and self._neighbours.namesake(self.file.path, name)
            if namesake and (namesake.is_everywhere or self._bindings.sees_glob(node.start)):
                return f"`{name}` may mean the one that {namesake.path} declares"
        return ""

    def _outcomes(
        self, tree: PathTree, stale: _Stale, rules: Rules
    ) -> dict[tuple[PathNode, RuleMatch], Edit | str]:
        resolve = rules.resolve
        outcomes: dict[tuple[PathNode, RuleMatch], Edit | str] = {}
        movable = []
        for node, hit in stale:
            if hit.rule.new is None or self._is_allowed(rules.as_stated(hit.rule)):
                continue
            if refusal := self._refusal(tree, node, hit, rules):
                outcomes[node, hit] = refusal
            else:
                movable.append((node, hit))
        for is_regrouping in (True, False):
            # If the tree can't be regrouped, the moves within its groups are still made.
            attempt = [
                (node, hit)
                for node, hit in movable
                if is_regrouping
                or all(is_under(resolve(leaf.path), node.prefix) for leaf in stale[node, hit])
            ]
            if not attempt:
                break
            targets = {leaf: resolve(leaf.path) for site in attempt for leaf in stale[site]}
            try:
                edit = rewrite(self._read_file.text, tree, targets, rules)
            except Unsafe as unsafe:
                outcomes |= dict.fromkeys(attempt, str(unsafe))
            else:
                if self._has_cr_lines:
                    edit = edit._replace(text=edit.text.replace("\n", "\r"))
                return outcomes | dict.fromkeys(attempt, edit)
        return outcomes


def _doubt(tree: PathTree, leaf: PathNode, hit: RuleMatch | None, rules: Rules) -> str:
    """How a stale item could be reached here under a name that no rule has, if it could."""
    path = leaf.path
    if rules.are_stale_below(path):
        if leaf.is_partial and not leaf.members:
            return f"the group after `{spell(path)}::` is cut off, and may name an old path"
        if tree.keyword and leaf.is_glob:
            return f"`{spell(path)}::*` may bring in an item that has moved or is banned"
        if tree.keyword and (leaf.has_alias or len(path) > 1):
            return f"an old path below `{spell(path)}` is seen only in the scope of this import"
    if hit:
        return ""
    # `other::gpu::Old` may be a re-export of `gpu`, or a module that only shares its name.
    for at in range(1, len(path) - 1):
        if path[at] in rules.roots and rules.hit(path[at:]):
            return f"`{spell(path[at:])}` follows another path, which may re-export it"
    return ""
