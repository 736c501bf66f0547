"""The `Targets` of a group of locks: what its locks hold, and what its policy prefers."""

from collections.abc import Iterator

from guards.cargo.lock import Lock, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, node_of
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.fix_result.done import PassedOver
from guards.fix_result.left import Risk
from guards.locks.targets import Targets
from guards.policy import lock_groups as policy
from guards.policy.lock_groups import Holders, LockGroup

# These are the release's fault. A `rust-version` is one workspace's limit, and turns no group.
_TURNS_THE_GROUP = ("vulnerable", "unsound", "yanked")


def group_targets(run: FixRun, group: LockGroup) -> Targets:
    return choose_targets(run, group)[0]


def choose_targets(run: FixRun, group: LockGroup) -> tuple[Targets, list[PassedOver]]:
    """The pins that `lock-parity` expects, or the next in use where those would spread a risk."""
    model = run.model
    owners = {w.lock_path: w for w in group.workspaces if w in model.live_locks}
    locks = {path: model.live_locks[workspace] for path, workspace in owners.items()}
    preferred = {node.slot: node for node in _sourced_nodes(group.reference(model))}
    in_use = {}
    passed_over = []

    def risk_to_others(node: Node, voting: Holders) -> Risk | None:
        others = (
            path for p, paths in voting.items() if p.version != node.version for path in paths
        )
        risks = (run.releases.refusal(owners[path], node) for path in others)
        return next((risk for risk in risks if risk and risk.kind in _TURNS_THE_GROUP), None)

    for slot, holders in policy.census({p: lock.packages for p, lock in locks.items()}).items():
        voting = policy.drift_voters(slot, holders, run.config)
        # Of the entries for one pin, the commonest stands for it.
        ranked = sorted(voting.items(), key=lambda holding: len(holding[1]))
        nodes = {package.pin: node_of(package, locks[held[0]]) for package, held in ranked}
        in_use[slot] = sorted(nodes.values(), key=lambda node: node.version)
        if slot not in preferred:
            first, *rest = (nodes[pin] for pin in _by_preference(slot, voting, group.prefer))
            risk = risk_to_others(first, voting)
            safe = next((n for n in rest if not risk_to_others(n, voting)), None) if risk else None
            preferred[slot] = safe or first
            passed_over += [PassedOver(risk, safe.version)] if risk and safe else []
    return Targets(run.releases, preferred, in_use), passed_over


def _by_preference(slot: Slot, holders: Holders, prefer: str) -> Iterator[str]:
    while holders:
        yield (pin := policy.preferred(slot, holders, prefer, None).package.pin)
        holders = {package: paths for package, paths in holders.items() if package.pin != pin}


def workspace_targets(run: FixRun) -> dict[Workspace, Targets]:
    """For each workspace its group's pins, and the whole repository's for all else."""
    workspaces = run.model.workspaces
    everywhere = group_targets(run, LockGroup(workspaces))
    targets = dict.fromkeys(workspaces, everywhere)
    for group in reversed(policy.lock_groups(run.model, run.config)):
        if group.section:
            own = group_targets(run, group).over(everywhere)
            targets.update(dict.fromkeys(group.workspaces, own))
    return targets


def joined_groups(model: Model, config: Config) -> list[LockGroup]:
    """Groups that share a lock, or follow one, move as one. A lock in no group moves alone."""
    owners = {lock.path: workspace for workspace, lock in model.live_locks.items()}
    joined: list[set[Workspace]] = []
    for group in policy.lock_groups(model, config):
        linked = {*group.workspaces, *filter(None, [owners.get(group.prefer)])}
        linked.update(*(other for other in joined if other & linked))
        joined = [*(other for other in joined if not other & linked), linked]
    grouped = {workspace for linked in joined for workspace in linked}
    joined += ({workspace} for workspace in model.live_locks if workspace not in grouped)
    return [LockGroup(sorted(linked, key=str)) for linked in joined]


def _sourced_nodes(lock: Lock | None) -> Iterator[Node]:
    if lock:
        yield from (node_of(package, lock) for package in lock.packages if package.source)
