"""When cargo can work from the index that this run has updated, and so need not wait.

Cargo asks the network again whenever a pin is open, and holds one lock on its cache meanwhile.
Offline it does neither, but passes over a release whose dependencies it has not cached. So an
offline answer counts only where every crate that bears on it is up to date, unless the user has
asked for `--offline`.
"""

from collections.abc import Iterable

from guards.cargo.local_graph import git_sources
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.locks.demands import Demands
from guards.releases.index import Index
from guards.toolchain.cargo_errors import read_conflict


class CachedIndex:
    def __init__(self, model: Model, index: Index, *, is_offline: bool) -> None:
        self._model = model
        self._index = index
        self._is_offline = is_offline

    def is_worth_a_try(self, workspace: Workspace, asked: Resolution) -> bool:
        if any(node.is_git for node in asked.nodes.values()) or git_sources(self._model, workspace):
            return False
        if self._is_offline:
            return True
        index, old = self._index, resolution_of(self._model.live_locks.get(workspace)).nodes
        nodes = [node for node in {**old, **asked.nodes}.values() if node.origin]
        if not nodes or not all(index.is_fresh(workspace, node) for node in nodes):
            return False
        moved = (
            node for slot, node in asked.nodes.items() if node.origin and node != old.get(slot)
        )
        freed = (node for slot, node in old.items() if node.origin and slot not in asked.nodes)
        newest = (
            [node, *(n for n in index.releases(workspace, node) if n.slot == node.slot)][-1]
            for node in freed
        )
        return self._are_needs_fresh(workspace, (*moved, *newest), with_optional=False)

    def counts(self, workspace: Workspace, asked: Resolution, got: Resolution, error: str) -> bool:
        # Any other error may come from the home that the call had, which lacks the git clones.
        if error and not error.startswith("error: failed to select"):
            return False
        if self._is_offline:
            return True
        if error:
            conflict = read_conflict(error)
            if conflict is None or conflict.is_unknown_pin:
                return False
            return conflict.crate in self._index.fresh
        chosen = [node for node in got.nodes.values() if node.origin]
        if not self._index.fresh.issuperset(node.name for node in chosen):
            return False
        pins = asked.nodes
        picked = [n for n in chosen if n.slot not in pins or pins[n.slot].version != n.version]
        replaced = (pins[node.slot] for node in picked if node.slot in pins)
        demands = Demands(self._model, workspace, got.nodes, self._index)
        return self._are_needs_fresh(workspace, replaced, with_optional=True) and all(
            self._is_newest_allowed(workspace, demands, node) for node in picked
        )

    def _is_newest_allowed(self, workspace: Workspace, demands: Demands, node: Node) -> bool:
        """If not, a crate that is missing from the cache, at any depth, may be the reason."""
        dependents = demands.dependents(node.slot)
        allowed = (
            self._index.release(workspace, other)
            for other in self._index.releases(workspace, node)
            if other.version > node.version
            and not any(demands.refusal(dependent, node.slot, other) for dependent in dependents)
        )
        return all(release and release.is_yanked for release in allowed)

    def _are_needs_fresh(
        self, workspace: Workspace, nodes: Iterable[Node], *, with_optional: bool
    ) -> bool:
        index = self._index
        releases = (index.release(workspace, node) for node in nodes)
        return all(
            release
            and all(
                n.crate in index.fresh for n in release.needs if with_optional or not n.is_optional
            )
            for release in releases
        )
