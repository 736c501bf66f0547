"""The stale places of one file, each with its edit or the reason why it has none."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from guards.checks.api_paths.markers import Markers
from guards.checks.api_paths.reader import read_trees
from guards.checks.api_paths.rewrite import Unsafe, rewrite
from guards.checks.api_paths.rules import Hit, Rule, Rules, is_under
from guards.checks.api_paths.syntax import Node, PathTree
from guards.finding import Edit
from guards.repo.text import TextFile


class Site(NamedTuple):
    rule: Rule
    offset: int
    # The sites of one tree share an edit. A banned or allowed path has neither edit nor reason.
    outcome: Edit | str


class FileSites:
    """Raises `Unreadable`."""

    def __init__(self, file: TextFile, rules: Rules, is_allowed: Callable[[Rule], bool]) -> None:
        self.file = file
        self._rules = rules
        self._is_allowed = is_allowed
        self._markers = Markers(file.text)
        self.undecided: set[int] = set()
        self.sites = [site for tree in read_trees(file, rules) for site in self._sites(tree)]

    def _sites(self, tree: PathTree) -> Iterator[Site]:
        root, cover = tree.root, self._markers.cover
        if cover(root.start) or cover(root.end - 1):
            return
        stale: dict[tuple[Node, Hit], list[Node]] = {}
        for leaf in root.leaves():
            hit = self._rules.hit(leaf.path)
            if hit and not cover(leaf.start) and not cover(leaf.holder_of(hit.end).start):
                stale.setdefault((leaf.holder_of(hit.end), hit), []).append(leaf)
            if self._is_undecided(tree, leaf, hit):
                self.undecided.add(leaf.start)
        outcomes = self._outcomes(tree, stale)
        for node, hit in stale:
            yield Site(hit.rule, node.start, outcomes.get((node, hit), ""))

    def _is_undecided(self, tree: PathTree, leaf: Node, hit: Hit | None) -> bool:
        """Whether a stale item could be reached here under a name that no rule has."""
        path, rules = leaf.path, self._rules
        is_other_name = leaf.is_glob or leaf.has_alias or len(path) > 1
        is_cut_off = leaf.is_partial and not leaf.members
        if (is_cut_off or (tree.keyword and is_other_name)) and rules.are_stale_below(path):
            return True
        # `other::gpu::Old` may be a re-export of `gpu`, or a module that only shares its name.
        tails = (path[at:] for at in range(1, len(path) - 1) if path[at] in rules.roots)
        return hit is None and any(map(rules.hit, tails))

    def _outcomes(
        self, tree: PathTree, stale: dict[tuple[Node, Hit], list[Node]]
    ) -> dict[tuple[Node, Hit], Edit | str]:
        resolve = self._rules.resolve
        outcomes: dict[tuple[Node, Hit], Edit | str] = {}
        movable = []
        for node, hit in stale:
            old, new, _ = hit.rule
            if new is None or self._is_allowed(hit.rule):
                continue
            if node.parent and node.parent.may_be_placeholder:
                outcomes[node, hit] = "the braces may be a format string's placeholder"
            elif hit.start and resolve(old)[0] != old[0]:
                outcomes[node, hit] = "the rule does not say which module the new type is in"
            else:
                movable.append((node, hit))
        # If the tree can't be regrouped, the moves within its groups are still made.
        within = [
            (node, hit)
            for node, hit in movable
            if all(is_under(resolve(leaf.path), node.prefix) for leaf in stale[node, hit])
        ]
        for attempt in filter(None, (movable, within)):
            targets = {leaf: resolve(leaf.path) for site in attempt for leaf in stale[site]}
            try:
                edit = rewrite(self.file.text, tree, targets, self._rules)
            except Unsafe as refusal:
                outcomes |= dict.fromkeys(attempt, str(refusal))
            else:
                return outcomes | dict.fromkeys(attempt, edit)
        return outcomes
