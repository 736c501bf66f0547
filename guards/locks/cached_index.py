"""When cargo can work from the index that this run has updated, and so need not wait.

Cargo asks the network again whenever a pin is open, and holds one lock on its cache meanwhile.
Offline it does neither, but passes over a release whose dependencies it has not cached. So an
offline answer counts only where every crate that bears on it is up to date.
"""

from collections.abc import Iterable

from guards.cargo.local_graph import git_sources
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.locks.demands import Demands
from guards.releases.index import Index
from guards.toolchain.cargo_errors import read_conflict

# Any other error may come from the home that the call had, which lacks the git clones.
NO_SOLUTION = "error: failed to select"


def needs_only_an_index(model: Model, workspace: Workspace, asked: Resolution) -> bool:
    return not (any(node.is_git for node in asked.nodes.values()) or git_sources(model, workspace))


def is_worth_a_try(model: Model, index: Index, workspace: Workspace, asked: Resolution) -> bool:
    old = resolution_of(model.live_locks.get(workspace)).nodes
    nodes = [node for node in {**old, **asked.nodes}.values() if node.origin]
    if not nodes or not all(index.is_fresh(workspace, node) for node in nodes):
        return False
    moved = (node for slot, node in asked.nodes.items() if node.origin and node != old.get(slot))
    freed = (node for slot, node in old.items() if node.origin and slot not in asked.nodes)
    newest = (
        [node, *(other for other in index.releases(workspace, node) if other.slot == node.slot)][-1]
        for node in freed
    )
    return _are_needs_fresh(index, workspace, (*moved, *newest), with_optional=False)


def counts(
    model: Model, index: Index, workspace: Workspace, asked: Resolution, got: Resolution, error: str
) -> bool:
    if error:
        conflict = read_conflict(error)
        names = [conflict.crate] if conflict and not conflict.is_unknown_pin else [""]
        return error.startswith(NO_SOLUTION) and index.fresh.issuperset(names)
    chosen = [node for node in got.nodes.values() if node.origin]
    if not index.fresh.issuperset(node.name for node in chosen):
        return False
    pins = asked.nodes
    picked = [n for n in chosen if n.slot not in pins or pins[n.slot].version != n.version]
    replaced = (pins[node.slot] for node in picked if node.slot in pins)
    demands = Demands(model, workspace, got.nodes, index)
    return _are_needs_fresh(index, workspace, replaced, with_optional=True) and all(
        _is_newest_allowed(index, workspace, demands, node) for node in picked
    )


def _is_newest_allowed(index: Index, workspace: Workspace, demands: Demands, node: Node) -> bool:
    """If not, a crate that is missing from the cache, at any depth, may be the reason."""
    dependents = demands.dependents(node.slot)
    allowed = (
        index.release(workspace, other)
        for other in index.releases(workspace, node)
        if other.version > node.version
        and not any(demands.refusal(dependent, node.slot, other) for dependent in dependents)
    )
    return all(release and release.is_yanked for release in allowed)


def _are_needs_fresh(
    index: Index, workspace: Workspace, nodes: Iterable[Node], *, with_optional: bool
) -> bool:
    releases = (index.release(workspace, node) for node in nodes)
    return all(
        release
        and all(n.crate in index.fresh for n in release.needs if with_optional or not n.is_optional)
        for release in releases
    )
