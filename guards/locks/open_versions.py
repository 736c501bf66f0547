"""The version for a requirement that leaves it open, such as `0.3`: one for all the locks."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice

from guards.cargo.resolution import Node, Resolution, resolution_of
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result.left import Risk
from guards.locks.demands import Demands
from guards.locks.group_targets import workspace_targets
from guards.locks.offers import offer
from guards.locks.relock import Moving, settle_moves
from guards.locks.scheduler import Scheduler
from guards.locks.targets import newest_for_all
from guards.policy.pin_locks import Destination

_MOST_TRIALS = 8


def is_open(destination: Destination) -> bool:
    return destination.pin.form == "registry" and not destination.version


def choose_versions(
    run: FixRun, moving: Mapping[str, Destination], by_lock: Moving, partial: Collection[str]
) -> dict[str, Destination]:
    """The newest that all can take and that passes the filter, or else the newest.

    A crate that moves in only a part of the locks joins the version that the others hold.
    """
    pins = {crate: to.pin for crate, to in moving.items() if is_open(to)}
    locks, index = run.model.live_locks, run.releases.index
    slots = {w: {p.slot for crate in pins for p in locks[w].named(crate)} for w in by_lock}
    answers = Scheduler(run).run({w: offer(run, w, slots[w]) for w in by_lock})
    offered = {w: answer.resolution for w, answer in answers.items()}
    locked = {w: resolution_of(locks[w]) for w in by_lock}
    demands = {w: Demands(run.model, w, offered[w].nodes, index) for w in by_lock}
    # Only then may the choice of a version decide whether a risk comes in.
    is_risky = any(run.releases.refusal(w, n) for w in offered for n in offered[w].nodes.values())

    def copies(crate: str, resolutions: Mapping[Workspace, Resolution]) -> dict[Workspace, Node]:
        return {
            workspace: node
            for workspace, resolution in resolutions.items()
            for node in resolution.nodes.values()
            if node.name == crate and crate in by_lock[workspace]
            if node.is_registry and pins[crate].accepts(node.version)
        }

    def candidates(crate: str, takers: Collection[Workspace], newest: Node) -> Iterator[Node]:
        first = next(iter(takers))
        targets = workspace_targets(run)[first]
        in_use = targets.for_new_crate(first, newest.slot) if crate in partial else ()
        for node in chain(in_use, targets.newest_first(takers, newest)):
            is_out = any(demands[w].unmet_by(node) or run.releases.refusal(w, node) for w in takers)
            if pins[crate].accepts(node.version) and not is_out:
                yield node

    def brings_a_risk(crate: str, takers: Collection[Workspace], node: Node) -> bool:
        trial = {crate: Destination(pins[crate], node.version)}
        results = settle_moves(run, {w: {**by_lock[w], **trial} for w in takers})
        return any(isinstance(settled.error, Risk) for settled in results.values())

    chosen = {}
    for crate, pin in pins.items():
        if offers := copies(crate, offered):
            newest = newest_for_all(offers.values(), copies(crate, locked).values())
            tried = list(islice(candidates(crate, offers, newest), _MOST_TRIALS))
            clean = (n for n in tried if not (is_risky and brings_a_risk(crate, offers, n)))
            chosen[crate] = Destination(pin, next(chain(clean, tried), newest).version)
    return chosen
