"""The pins that are put to cargo for one lock, and the next best where one is refused."""

from collections.abc import Callable, Iterable
from itertools import chain

from guards.cargo.local_graph import activations
from guards.cargo.lock import Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution
from guards.cargo.semver import Version
from guards.locks.job import Job


class CandidateLock:
    def __init__(self, model: Model, job: Job) -> None:
        self._job = job
        self._old = job.old.nodes
        self.patched = {override.crate for override in job.workspace.overrides}
        self.pins = {
            slot: node
            for slot, node in self._old.items()
            if slot not in job.released and not self._is_advancing(node)
        }
        # Left out of the next question only, to see what cargo would rather have.
        self.loose: set[Slot] = set()
        self._refused: dict[Slot, set[Version]] = {}
        self._unwanted: set[tuple[Slot, Version]] = set()
        for node in job.moves.values():
            self.put(node)
        self._seed_below(job.moves.values())
        self._seed_declared(model)

    def question(self) -> Resolution:
        nodes = {slot: node for slot, node in self.pins.items() if slot not in self.loose}
        # Cargo unlocks all that lies below an entry that it doubts, and a git branch would jump to
        # its tip. Without an edge, a git package is found by its name and source and stays.
        names = [slot.name for slot in nodes]
        cut = {slot for slot, n in nodes.items() if n.is_git and names.count(slot.name) == 1}
        for slot, node in nodes.items() if cut else ():
            nodes[slot] = node._replace(needs=node.needs - cut)
        unused = self._job.old.unused_patches
        return Resolution(nodes, tuple(node for node in unused if not self._is_advancing(node)))

    def _is_advancing(self, node: Node) -> bool:
        source = node.slot.source
        return source is not None and self._job.commits.get(source) == ""

    def put(self, node: Node) -> None:
        """A moved package keeps its edges, so that a wide requirement stays on its range."""
        old = self._old.get(node.slot)
        if old and (old.version, old.commit) == (node.version, node.commit):
            node = old
        self.pins[node.slot] = node._replace(needs=old.needs, replace=old.replace) if old else node

    def is_moved(self, slot: Slot) -> bool:
        """Whether we chose the slot's pin, rather than found it in the lock."""
        old, pin = self._old.get(slot), self.pins.get(slot)
        return pin is not None and pin.is_registry and (old is None or old.version != pin.version)

    def adopt(self, newcomer: Node) -> bool:
        """Pins a crate that cargo brought in, if it landed on another version than it should."""
        slot = newcomer.slot
        if slot in self.pins or slot in self._refused or not newcomer.is_registry:
            return False
        wanted = self._old.get(slot) or self._for_new_crate(slot)
        if wanted is None or wanted.version == newcomer.version:
            return False
        self.put(wanted)
        self._seed_below([wanted])
        return True

    def give_up(self, slot: Slot, acceptable: Version | None = None) -> None:
        """Takes the next best pin for the slot. `acceptable` is a version that cargo would take."""
        failed = self.pins.pop(slot)
        self.loose.discard(slot)
        tried = self._refused.setdefault(slot, set())
        tried.add(failed.version)
        job = self._job
        if node := job.targets.instead_of(
            job.workspace, failed, tried, self._old.get(slot), acceptable
        ):
            self.put(node)
            self._seed_below([node])

    def replace(self, unwanted: Node, fits: Callable[[Node], bool]) -> bool:
        """Pins another release than the one that cargo chose, if there is one left to try."""
        slot, chosen = unwanted.slot, unwanted.version
        # Requirements are ranges: beyond a version that cargo refused, it takes none.
        tried = self._refused.get(slot, set()) - {chosen}
        floor = max((version for version in tried if version < chosen), default=None)
        ceiling = min((version for version in tried if version > chosen), default=None)
        self._unwanted.add((slot, chosen))
        for node in self._job.targets.other_than(self._job.workspace, unwanted):
            is_open = (not floor or node.version > floor) and (
                not ceiling or node.version < ceiling
            )
            if is_open and (slot, node.version) not in self._unwanted and fits(node):
                self.put(node)
                self._seed_below([node])
                self.loose.clear()
                return True
        return False

    def _for_new_crate(self, slot: Slot) -> Node | None:
        return next(self._job.targets.for_new_crate(self._job.workspace, slot), None)

    def wanted_commit(self, node: Node) -> str:
        """Blank if any will do."""
        source = node.slot.source
        if source and source in self._job.commits:
            return self._job.commits[source]
        if node.slot in self._old:
            return self._old[node.slot].commit
        siblings = (old.commit for slot, old in self._old.items() if slot.source == source)
        return next(siblings, self._job.targets.commit(source))

    def _seed_declared(self, model: Model) -> None:
        """Seeds what the manifests need and the lock lacks. Else cargo takes the latest."""
        workspace, targets = self._job.workspace, self._job.targets
        held: dict[str, list[Node]] = {}
        for node in self.pins.values():
            held.setdefault(node.slot.name, []).append(node)
        for activation in activations(model, workspace).values():
            for dependency, _ in activation.dependencies:
                pin = dependency.pin
                if pin.form == "path" or dependency.crate in self.patched:
                    continue
                source = workspace.settings.source_of(pin)
                in_use = (
                    node
                    for each in targets.named(dependency.crate)
                    for node in targets.for_new_crate(workspace, each.slot)
                )
                for node in chain(held.get(dependency.crate, []), in_use):
                    if node.slot.source == source and pin.accepts(node.version):
                        if node.slot not in self.pins and self._seed(node):
                            self._seed_below([node])
                        break

    def _seed_below(self, nodes: Iterable[Node]) -> None:
        """Seeds what these packages need in the locks that they come from."""
        pending = list(nodes)
        while pending:
            dependent = pending.pop()
            for slot in dependent.needs:
                is_needed = slot not in self.pins and not self._has_a_copy_for(dependent, slot)
                node = self._for_new_crate(slot) if is_needed else None
                if node and self._seed(node):
                    pending.append(node)

    def _has_a_copy_for(self, dependent: Node, slot: Slot) -> bool:
        """Under a wide requirement, the range in the lock will do, and a seed would oust it."""
        held = [n for s, n in self._old.items() if (s.name, s.source) == (slot.name, slot.source)]
        release = held and self._job.targets.releases.index.release(self._job.workspace, dependent)
        needs = [need for need in release.needs if need.crate == slot.name] if release else []
        return len(needs) == 1 and any(
            node.slot in self.pins and needs[0].requirement.matches(node.version) for node in held
        )

    def _seed(self, node: Node) -> bool:
        slot = node.slot
        # A seed from the registry would keep a [patch] from being used.
        if slot.name in self.patched or slot in self._refused or slot in self._job.released:
            return False
        if node.is_git and (not node.commit or node.commit != self.wanted_commit(node)):
            return False
        if any(s.source == slot.source and n.commit != node.commit for s, n in self.pins.items()):
            return False
        self.pins[slot] = node._replace(replace=None)
        return True
