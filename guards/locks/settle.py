"""Settling one lock: ask cargo, read back, correct what it refused, and ask again.

Exit status 0 proves nothing: cargo silently replaces a pin that breaks a requirement, moves a git
branch, or drops a `[patch]`. Nor does an error prove a pin wrong: another may be in its way.
"""

from guards.cargo.lock import Slot
from guards.cargo.lock_damage import damage_in
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Nodes, Resolution, above, is_spelling_of
from guards.cargo.source import Source
from guards.fix_result.left import Objection, Risk
from guards.locks.candidate import CandidateLock
from guards.locks.foresight import foreseen_objections
from guards.locks.job import Job, Settled
from guards.locks.scheduler import Answer, Question, Task, specification
from guards.locks.screening import Screening, TakeBack
from guards.toolchain.cargo_errors import Conflict, crate_with_bad_checksum, read_conflict

_MOST_QUESTIONS = 400


class _Unresolvable(Exception):
    pass


def settle(model: Model, job: Job) -> Task[Settled]:
    if damage := _damage_in_the_way(model, job):
        advice = "`guards lock-health` says how to repair it"
        return Settled(job.old, error=f"error: the lock is corrupt: {damage}\n{advice}")
    objections: dict[Slot, Objection] = {}
    if not job.follows_manifests:
        replaced = {slot for slot, node in job.old.nodes.items() if node.replace}
        job = job._replace(frozen=job.frozen | replaced)
    try:
        # A move that is taken back may have pushed other pins aside, so all starts afresh.
        while True:
            objections |= {} if job.follows_manifests else foreseen_objections(model, job)
            moves = {slot: node for slot, node in job.moves.items() if slot not in objections}
            if objections and not moves:
                return Settled(job.old, objections=objections)
            outcome = yield from _Settling(model, job._replace(moves=moves)).run()
            if isinstance(outcome, Settled):
                return outcome._replace(objections={**outcome.objections, **objections})
            objections[outcome.slot] = outcome.objection
            job = job._replace(moves={s: node for s, node in moves.items() if s != outcome.slot})
    except _Unresolvable as error:
        return Settled(job.old, error=str(error))


def _damage_in_the_way(model: Model, job: Job) -> str:
    """A graph cannot hold what is corrupt in a lock, so settling it would drop that unseen."""
    lock = model.live_locks.get(job.workspace)
    for damage in damage_in(lock) if lock else ():
        if not (
            job.repairs if damage.can_cargo_repair else damage.entries[0].source in job.commits
        ):
            return damage.what
    return ""


class _Settling:
    def __init__(self, model: Model, job: Job) -> None:
        self._model = model
        self._job = job
        self._old = job.old.nodes
        self._objections: dict[Slot, Objection] = {}
        self._candidate = CandidateLock(model, job)

    def run(self) -> Task[Settled | TakeBack]:
        job = self._job
        if not job.workspace.is_complete:
            raise _Unresolvable("error: a member of the workspace, or its root, cannot be read")
        offered = self._fitting_offer()
        for _ in range(_MOST_QUESTIONS):
            answer, offered = offered or (yield Question(self._candidate.question())), None
            if answer.error:
                self._correct_error(answer.error)
                continue
            answer = yield from self._hold_commits(answer)
            result = answer.resolution
            if (yield from self._respell(result)) or self._correct_result(result.nodes):
                continue
            verdict = Screening(self._model, job, self._candidate, result.nodes).run()
            if isinstance(verdict, TakeBack):
                return verdict
            if isinstance(verdict, Risk):
                return Settled(job.old, error=verdict)
            if not verdict:
                return Settled(result, answer.written, self._objections)
        raise _Unresolvable(f"error: the lock did not settle in {_MOST_QUESTIONS} cargo calls")

    def _fitting_offer(self) -> Answer | None:
        """Cargo's earlier answer, if it has just the pins that are now asked for."""
        offered, pins = self._job.offered, self._candidate.pins
        if offered is None:
            return None
        for slot, node in offered.resolution.nodes.items():
            pin = pins.get(slot, node)
            if (pin.version, pin.commit) != (node.version, node.commit):
                return None
        return Answer(offered.resolution, offered.written)

    def _respell(self, result: Resolution) -> Task[bool]:
        """A stated 1.1.0 may be 1.1.0+build in the index; only that spelling holds in a lock."""
        for slot, stated in self._job.moves.items():
            got, pin = result.nodes.get(slot), self._candidate.pins.get(slot)
            if stated.checksum or not got or not pin or pin.version != stated.version:
                continue
            if not is_spelling_of(stated, got.version):
                arguments = "update", specification(slot, result), "--precise", stated.version.text
                got = (yield Question(result, arguments)).resolution.nodes.get(slot, got)
            if got.version != stated.version and is_spelling_of(stated, got.version):
                self._candidate.put(got)
                self._candidate.loose.clear()
                return True
        return False

    def _correct_error(self, error: str) -> None:
        candidate = self._candidate
        if self._drop_borrowed_checksum(crate_with_bad_checksum(error)):
            return
        conflict = read_conflict(error)
        if conflict is None:
            raise _Unresolvable(error)
        pinned = [
            s for s, node in candidate.pins.items() if node.is_registry and s not in candidate.loose
        ]
        named = [slot for slot in pinned if slot.name == conflict.crate]
        contested = [s for s in named if _is_mentioned(candidate.pins[s], error)] or named
        if conflict.is_unknown_pin and not any(map(candidate.is_moved, contested)):
            raise _Unresolvable(error)
        if contested:
            candidate.loose.update(contested)
            return
        # No version of the crate would do, so the fault lies with what asks for it.
        involved = [
            slot
            for release in conflict.involved
            for slot in pinned
            if (slot.name, candidate.pins[slot].version.text) == release
        ]
        insisted = self._job.moves if self._job.follows_manifests else {}
        chosen = [slot for slot in involved if candidate.is_moved(slot) and slot not in insisted]
        bystanders = [slot for slot in involved if slot not in insisted]
        if chosen:
            self._take_back(chosen[0], Objection(conflict.demands))
        elif bystanders and self._job.follows_manifests:
            candidate.loose.add(bystanders[0])
        else:
            self._take_back_above(conflict, error)

    def _take_back_above(self, conflict: Conflict, error: str) -> None:
        """A pin that cargo replaced on the way to the conflict shows under another version."""
        names = [name for name, _ in conflict.involved]
        slots = [s for s in self._candidate.pins if s.name in names and self._candidate.is_moved(s)]
        if not slots or self._job.follows_manifests:
            raise _Unresolvable(error)
        self._take_back(slots[0], Objection((), "no-version", conflict.crate))

    def _drop_borrowed_checksum(self, crate: str | None) -> bool:
        """A wrong checksum in the lock that a pin came from is not this lock's fault."""
        pins = self._candidate.pins
        for slot, node in pins.items():
            if slot.name == crate and node.checksum and self._candidate.is_moved(slot):
                pins[slot] = node._replace(checksum="")
                return True
        return False

    def _hold_commits(self, answer: Answer) -> Task[Answer]:
        """Puts each git source on the commit that it should have."""
        corrected: set[Source | None] = set()
        while stray := self._off_its_commit(answer.resolution.nodes):
            commit = self._candidate.wanted_commit(stray)
            if stray.slot.source in corrected:
                raise _Unresolvable(f"error: cargo will not keep {stray.name} at commit {commit}")
            corrected.add(stray.slot.source)
            arguments = (
                "update",
                specification(stray.slot, answer.resolution),
                "--precise",
                commit,
            )
            answer = yield Question(answer.resolution, arguments)
            if answer.error:
                raise _Unresolvable(answer.error)
        pins = self._candidate.pins
        for slot in [slot for slot in pins if slot.source in corrected]:
            del pins[slot]
        for node in answer.resolution.nodes.values():
            if node.slot.source in corrected:
                self._candidate.put(node)
        return answer

    def _off_its_commit(self, nodes: Nodes) -> Node | None:
        wanted = self._candidate.wanted_commit
        git = (node for node in nodes.values() if node.is_git)
        return next((node for node in git if not node.commit.startswith(wanted(node))), None)

    def _correct_result(self, result: Nodes) -> bool:
        """Changes the candidate where cargo's result is not what was meant. False if it all is."""
        candidate = self._candidate
        # The latest version of a newcomer may be all that pushed other pins aside.
        if sum(candidate.adopt(node) for node in result.values()):
            return True
        replaced = {
            slot
            for slot, pin in candidate.pins.items()
            if pin.is_registry and slot in result and result[slot].version != pin.version
        }
        if replaced:
            candidate.loose.clear()
            # A pin below a replaced one has not had a fair try yet.
            topmost = [slot for slot in replaced if replaced.isdisjoint(above(result, [slot]))]
            for slot in sorted(topmost or replaced, key=str):
                self._correct_replaced(slot, result)
            return True
        return self._correct_sources(result) or self._correct_ranges(result)

    def _correct_replaced(self, slot: Slot, result: Nodes) -> None:
        job, got = self._job, result[slot].version
        if slot not in job.frozen:
            if pin := self._candidate.pins.get(slot):
                is_lowered = job.is_upward and self._old.get(slot) == pin and got < pin.version
                is_stuck = is_lowered or (slot in job.capped and got > pin.version)
                objection = Objection((), "frozen", slot.name, pin.version.text)
                if not (is_stuck and self._blame_move_above(slot, result, objection)):
                    self._candidate.give_up(slot, got)
            return
        objection = Objection((), "frozen", slot.name, self._old[slot].version.text)
        if not self._blame_move_above(slot, result, objection):
            raise _Unresolvable(
                f"error: the manifests no longer accept {slot.name} as it is locked"
            )

    def _correct_sources(self, result: Nodes) -> bool:
        """A move may outgrow a `[patch]`, and bring back the crate that it stands in for."""
        for slot, node in result.items():
            if slot in self._old or slot in self._job.moves:
                continue
            is_patched = node.is_registry and slot.name in self._candidate.patched
            for old in self._old:
                if old.name != slot.name or old.source == slot.source or old in self._job.released:
                    continue
                if old in result and not is_patched:
                    continue
                was, now = (str(each.source or "a path") for each in (old, slot))
                if self._blame_move_above(
                    slot, result, Objection((), "source", slot.name, was, now)
                ):
                    return True
                if not self._job.follows_manifests:
                    raise _Unresolvable(
                        f"error: cargo would take {slot.name} from {now} rather than {was}; "
                        "the lock is stale, and `guards --fix` refreshes it"
                    )
        return False

    def _correct_ranges(self, result: Nodes) -> bool:
        """Under a wide requirement, cargo answers a refused pin with one from another range."""
        for slot, node in result.items():
            old = self._old.get(slot)
            if old is None or old.version != node.version or old.needs == node.needs:
                continue
            gained = {(need.name, need.source) for need in node.needs - old.needs}
            for lost in sorted(old.needs - node.needs, key=str):
                is_flipped = (lost.name, lost.source) in gained and self._candidate.is_moved(lost)
                if is_flipped and not self._job.follows_manifests:
                    self._take_back(lost, Objection((), "range", slot.name, lost.range))
                    return True
        return False

    def _blame_move_above(self, slot: Slot, result: Nodes, objection: Objection) -> bool:
        insisted = self._job.moves if self._job.follows_manifests else {}
        for dependent in above(result, [slot]):
            if self._candidate.is_moved(dependent) and dependent not in insisted:
                self._take_back(dependent, objection)
                return True
        return False

    def _take_back(self, slot: Slot, objection: Objection) -> None:
        self._objections.setdefault(slot, objection)
        self._candidate.give_up(slot)
        self._candidate.loose.clear()


def _is_mentioned(node: Node, error: str) -> bool:
    return f"`{node.name} v{node.version}`" in error or f"(locked to {node.version})" in error
