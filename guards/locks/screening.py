"""Holding cargo's own choices to the filter: newcomers, and pins that a move pushed aside."""

from collections.abc import Mapping
from typing import NamedTuple

from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Nodes, above
from guards.fix_result.left import Objection, Risk
from guards.locks.candidate import CandidateLock
from guards.locks.demands import Demands
from guards.locks.job import Job


class TakeBack(NamedTuple):
    """The move that brings the risk in."""

    slot: Slot
    objection: Objection


class Screening:
    def __init__(self, model: Model, job: Job, candidate: CandidateLock, result: Nodes) -> None:
        self._job = job
        self._candidate = candidate
        self._result = result
        self._releases = job.targets.releases
        self._demands = Demands(model, job.workspace, result, self._releases.index)

    def run(self) -> bool | TakeBack | Risk:
        """True if the candidate was changed, False if the result passes, else what is wrong."""
        changed = False
        for node, risk in self._refusals().items():
            outcome = self._avoid(node, risk, "", set())
            if isinstance(outcome, TakeBack):
                return outcome
            if not (outcome or changed or self._may_stay(node, risk)):
                return risk
            changed |= outcome
        return changed

    def _refusals(self) -> Mapping[Node, Risk]:
        job = self._job
        new = (n for n in self._result.values() if self._is_new(n) and not self._is_stated(n))
        return {node: risk for node in new if (risk := self._releases.refusal(job.workspace, node))}

    def _is_new(self, node: Node) -> bool:
        old = self._job.old.nodes.get(node.slot)
        return node.is_registry and (old is None or old.version != node.version)

    def _is_move(self, node: Node) -> bool:
        move = self._job.moves.get(node.slot)
        return move is not None and move.version.is_same_release(node.version)

    def _is_stated(self, node: Node) -> bool:
        return self._job.is_stated and self._is_move(node)

    def _is_urgent(self, node: Node, risk: Risk) -> bool:
        """What a security fix needs does not wait either."""
        return risk.kind == "young" and self._releases.is_security_fix(self._job.workspace, node)

    def _avoid(self, node: Node, risk: Risk, through: str, seen: set[Slot]) -> bool | TakeBack:
        """Tries another release of the crate, and then of each new one above it."""
        seen.add(node.slot)
        if self._is_move(node):
            is_optional = not self._job.follows_manifests
            return is_optional and TakeBack(node.slot, Objection(crate=through, risk=risk))

        def fits(other: Node) -> bool:
            is_no_help = through and self._demands.need_alike(node, other, through)
            return not is_no_help and not self._demands.unmet_by(other)

        if self._candidate.replace(node, fits):
            return True
        for parent in self._demands.dependents(node.slot):
            is_open = self._is_new(parent) and parent.slot not in seen
            must_stay = self._is_stated(parent) or self._is_urgent(parent, risk)
            if (
                is_open
                and not must_stay
                and (outcome := self._avoid(parent, risk, node.name, seen))
            ):
                return outcome
        return self._nearest_move(node, risk) if not through else False

    def _nearest_move(self, node: Node, risk: Risk) -> bool | TakeBack:
        """A move may also turn on a feature far below it, or push aside one of its dependents."""
        job = self._job
        is_accepted = risk.kind != "new-error" and self._may_stay(node, risk)
        if job.follows_manifests or job.is_stated or is_accepted:
            return False
        higher = list(above(self._result, [node.slot]))
        beside = (need for slot in higher for need in sorted(self._old_needs(slot), key=str))
        # A new error may be the manifests' own doing, and then no move is to blame.
        rest = () if risk.kind == "new-error" else (*beside, *sorted(job.moves, key=str))
        blamed = next((slot for slot in (*higher, *rest) if slot in job.moves), None)
        return TakeBack(blamed, Objection(risk=risk)) if blamed else False

    def _old_needs(self, slot: Slot) -> frozenset[Slot]:
        old = self._job.old.nodes.get(slot)
        return old.needs if old else frozenset()

    def _may_stay(self, node: Node, risk: Risk) -> bool:
        """Where the manifests themselves lead to a new error, the report says so."""
        if self._job.is_stated or risk.kind == "new-error":
            return True
        return any(self._is_urgent(self._result[s], risk) for s in above(self._result, [node.slot]))
