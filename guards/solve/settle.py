"""Builds the question to cargo for one lock, and verifies cargo's answer.

Exit status 0 is not enough, since cargo may silently move a git branch or drop a `[patch]`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from guards.cargo.downloads import is_checked_out
from guards.cargo.local_graph import activations
from guards.cargo.lock import Slot
from guards.cargo.lock_reader import damage_in
from guards.cargo.resolution import Node, Nodes, Resolution
from guards.cargo.semver import parse_version
from guards.cargo.source import Source
from guards.releases.release_filter import Risk
from guards.solve.calls import UPDATE_WORKSPACE, Answer, Question, Task
from guards.solve.choices import Rank
from guards.solve.filtered_index import FilteredIndex, filtered_index
from guards.solve.forecast import Forecast
from guards.solve.walk import Walk
from guards.toolchain.cargo_errors import crates_in_conflict, lacks_config_flag

# A made-up entry. Updating it turns each pin that it depends on from a rule into a preference.
_UNLOCK = "guards-unlock"


class Settler:
    def __init__(self, walk: Walk, tips: dict[Source | None, str]) -> None:
        """`tips` holds the commit that the first lock got for a branch, so that all get it."""
        self._walk = walk
        self._choices = choices = walk.choices
        self._lock = choices.lock
        self._tips = tips
        self._run = choices.run

    def question(self, forecast: Forecast, *, is_lenient: bool = False) -> Question:
        """If `is_lenient`, the targets are only preferences and the own pins are the floors."""
        if not forecast.is_from_rows:
            return self._question(forecast, None, is_lenient=True)
        limits = [x for x in forecast.limits if not is_lenient or x.rank == Rank.GROUP]
        # The forecast alone never refuses a move. Cargo gets to try it without the risky releases.
        lifted = [x for x in forecast.lifted if not (forecast.refusal and x.risk)]
        keeps_ranges = not (is_lenient or self._choices.goal.bumps_all)
        index = filtered_index(
            self._walk.under(limits, lifted), forecast, keeps_ranges=keeps_ranges
        )
        return self._question(forecast, index, is_lenient=is_lenient)

    def settle(self, forecast: Forecast, question: Question) -> Task[Answer]:
        if error := self.fault():
            return Answer(error=error)
        answer = yield question
        conflict = answer.error if crates_in_conflict(answer.error) else ""
        if conflict and forecast.refusal:
            return Answer(refusal=forecast.refusal)
        # Cargo found a conflict that the forecast missed, so ask for less.
        if conflict and forecast.is_from_rows:
            lenient = self.question(forecast, is_lenient=True)
            if lenient != question:
                answer = yield (question := lenient)
        # Only the whole registry tells whether the manifests are at fault, or the filter.
        # It is also all that a cargo from before 1.63 can be given.
        if question.rows and (crates_in_conflict(answer.error) or lacks_config_flag(answer.error)):
            answer = yield (question := self._question(forecast, None, is_lenient=True))
        answer = yield from self._checked(answer, question)
        if not answer.error and not question.rows:
            answer = self._filtered(answer)
        return answer._replace(conflict=conflict)

    def needs_git(self) -> bool:
        """Whether a git package or a patch is to come in or to move."""
        lock = self._lock
        nodes = (*lock.start.nodes.values(), *lock.start.unused_patches)
        held = {(node.name, node.slot.source) for node in nodes}
        active = activations(self._run.model, lock.workspace).values()
        declared = (d for each in active for d, _ in each.dependencies if d.pin.form == "git")
        pins = [(d.crate, d.pin.source) for d in declared]
        overrides = (o for o in lock.workspace.overrides if o.pin and o.pin.form != "path")
        pins += [(o.crate, o.pin and lock.workspace.settings.source_of(o.pin)) for o in overrides]
        return bool(lock.commits) or not held.issuperset(pins)

    def lacks_checkout(self) -> bool:
        start = self._lock.start
        nodes = (*start.nodes.values(), *start.unused_patches)
        return any(node.commit and not is_checked_out(node.commit) for node in nodes)

    def settle_git(self) -> Task[Answer]:
        """Resolves against the whole registry, only to learn what the git packages require."""
        if error := self.fault():
            return Answer(error=error)
        question = self._question(Forecast(self._choices.own), None, is_lenient=False)
        return (yield from self._checked((yield question), question))

    def fault(self) -> str:
        """Returns an error if the lock must not be given to cargo, and otherwise ""."""
        lock = self._lock
        if error := self._run.releases.compilers.fault(lock.workspace):
            return f"error: {error}"
        if not lock.workspace.is_complete:
            return "error: a member of the workspace, or its root, cannot be read"
        # A graph cannot hold what is corrupt in a lock, so settling it would drop that unseen.
        written = self._run.model.live_locks.get(lock.workspace)
        if written is None:
            return ""
        for damage in damage_in(written):
            is_repinned = damage.entries[0].source in lock.commits
            if not (lock.role == "repair" if damage.can_cargo_repair else is_repinned):
                advice = "`guards lock-health` says how to repair it"
                return f"error: the lock is corrupt: {damage.what}\n{advice}"
        return ""

    def _question(
        self, forecast: Forecast, index: FilteredIndex | None, *, is_lenient: bool
    ) -> Question:
        choices = self._choices
        dropped = {slot: choices.own[slot] for slot in choices.own.keys() - forecast.pins.keys()}
        pins = {**dropped, **forecast.pins} if is_lenient else forecast.pins
        rules, edges = self._rules(forecast, is_lenient)
        entries = {
            slot: _entry(node) for slot, node in (*self._not_from_registries(), *rules.items())
        }
        for dependent, needs in edges.items():
            entries[dependent.slot] = dependent._replace(needs=frozenset(needs))
        # Cargo may choose the newest release itself only from a filtered index, or if there is no
        # forecast. Rules also need every entry: cargo ignores them if a member's dependency has
        # none.
        is_free = (bool(index) and not rules) or not forecast.is_from_rows
        unruled = {slot: pin for slot, pin in pins.items() if slot not in rules}
        loose = dict(self._preferences(unruled, is_free=is_free, is_lenient=is_lenient))
        arguments: tuple[str, ...] = UPDATE_WORKSPACE
        if loose:
            origin = min(node.origin for node in loose.values() if node.origin)
            slot = Slot(_UNLOCK, "0.0.0", origin.source)
            entries[slot] = Node(slot, parse_version("0.0.0"), origin, needs=frozenset(loose))
            arguments = "update", "--package", _UNLOCK
        shape = choices.dependencies.shape
        unused = tuple(node for node in shape.unused_patches if not self._moves_to_tip(node))
        return Question(Resolution(entries | loose, unused), arguments, index)

    def _preferences(
        self, pins: Nodes, *, is_free: bool, is_lenient: bool
    ) -> Iterator[tuple[Slot, Node]]:
        """Yields the lock entries that tell cargo which versions to prefer.

        If cargo `is_free` to choose, a pin that should go to its newest release gets no entry.
        """
        choices = self._choices
        for slot, pin in pins.items():
            own, release = choices.own.get(slot), choices.dependencies.release(pin)
            is_newest = choices.takes_newest(slot) or (
                slot in self._lock.advisories and not release
            )
            # Cargo takes a yanked release only from a lock.
            if is_free and is_newest and not (release and release.is_yanked):
                continue
            yield slot, _entry(pin)
            if own is None:
                continue
            # Of two preferences cargo takes the higher, and falls back on the other.
            # So a pin that was not asked to go down does so only if cargo cannot keep it.
            is_upgrade = own.version < pin.version
            is_optional_upgrade = is_upgrade and is_lenient and not is_newest
            if is_optional_upgrade or self._is_unasked_downgrade(own, pin):
                second = slot._replace(range=own.version.text + " too")
                yield second, _entry(own)._replace(slot=second)

    def _is_unasked_downgrade(self, own: Node, lower: Node) -> bool:
        target = self._lock.targets.get(own.slot)
        return lower.version < own.version and not (target and target.node.version < own.version)

    def _rules(
        self, forecast: Forecast, is_lenient: bool
    ) -> tuple[dict[Slot, Node], dict[Node, list[Slot]]]:
        """Returns the pins that cargo must keep, and the edges from unindexed packages to them.

        As mere preferences, these pins would lose to an unused `[patch]` or to another range.
        """
        choices = self._choices
        edges: dict[Node, list[Slot]] = {}
        ranges = Counter(slot.name for slot in {*forecast.pins, *choices.own})
        for _, needs, release in forecast.wide:
            if needs.owner and ranges[needs.name] > 1:
                edges.setdefault(_entry(needs.owner), []).append(release.slot)
        slots = {slot for tied in edges.values() for slot in tied}
        slots.update(s for s in forecast.pins if s.name in choices.dependencies.overridden)
        rules = {}
        for slot in slots:
            own, pin = choices.own.get(slot), forecast.pins[slot]
            rules[slot] = own if own and (is_lenient or own.version == pin.version) else pin
        return rules, edges

    def _not_from_registries(self) -> Iterator[tuple[Slot, Node]]:
        """Yields the git and override entries to keep. Cargo finds them by name and source."""
        dependencies = self._choices.dependencies
        shape = dependencies.shape.nodes
        for slot, node in shape.items():
            is_override = node.origin is None and node.name in dependencies.overridden
            if is_override or (node.is_git and not self._moves_to_tip(node)):
                yield slot, node
        held = {slot.source for slot in shape}.union(self._lock.commits)
        for slot, node in self._choices.goal.in_use.preferred.items():
            if self._lock.follows_manifests and node.commit and slot.source not in held:
                yield slot, node

    def _moves_to_tip(self, node: Node) -> bool:
        source = node.slot.source
        return source is not None and self._lock.commits.get(source) == ""

    def _checked(self, answer: Answer, question: Question) -> Task[Answer]:
        registries = self._choices.dependencies.registries.values()
        outage = next((registry.error for registry in registries if registry.error), "")
        if outage and crates_in_conflict(answer.error):
            # Without its index, cargo says only that a crate does not exist.
            return Answer(error=outage)
        corrected: set[Source | None] = set()
        while not answer.error and (stray := self._off_its_commit(answer.resolution.nodes)):
            commit = self._wanted_commit(stray)
            if stray.slot.source in corrected:
                return Answer(error=f"error: cargo will not keep {stray.name} at commit {commit}")
            corrected.add(stray.slot.source)
            arguments = "update", "--package", _specification(stray, answer), "--precise", commit
            answer = yield Question(answer.resolution, arguments, question.rows)
        error = answer.error or next(self._unwanted_changes(answer.resolution.nodes), "")
        return Answer(error=error) if error else answer

    def _off_its_commit(self, nodes: Nodes) -> Node | None:
        git = (node for node in nodes.values() if node.is_git)
        return next((n for n in git if not n.commit.startswith(self._wanted_commit(n))), None)

    def _wanted_commit(self, node: Node) -> str:
        source, lock = node.slot.source, self._lock
        if source and source in lock.commits:
            wanted = lock.commits[source]
        else:
            held = (old.commit for old in lock.start.nodes.values() if old.slot.source == source)
            wanted = next(held, None) or self._choices.goal.in_use.commit(source)
        return wanted or self._tips.setdefault(source, node.commit)

    def _unwanted_changes(self, result: Nodes) -> Iterator[str]:
        start = self._lock.start.nodes
        gone = {slot.name: slot for slot in start.keys() - result.keys()}
        for slot, node in result.items():
            own, was = start.get(slot), gone.get(slot.name)
            if own and own.version == node.version and own.checksum not in ("", node.checksum):
                yield (
                    f"error: the checksum of {node.name} {node.version} is not the registry's\n"
                    "find out how the lock came by it, and restore that lock from git"
                )
            # A release may take a crate from another registry than the one before it did.
            is_swapped = (
                was
                and was.source != slot.source
                and not (node.is_registry and start[was].is_registry)
            )
            if was and is_swapped and not own and not self._lock.follows_manifests:
                now, then = (each.source or "a path" for each in (slot, was))
                yield (
                    f"error: cargo would take {slot.name} from {now} rather than {then}; "
                    "the lock is stale, and `guards --fix` refreshes it"
                )

    def _filtered(self, answer: Answer) -> Answer:
        """Applies the floors and the release filter to an answer from the whole registry."""
        for node in self._moved(answer.resolution.nodes.values()):
            if fault := self._fault_of(node):
                return Answer(refusal=fault) if isinstance(fault, Risk) else Answer(error=fault)
        return answer

    def _moved(self, nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:
            own = self._choices.own.get(node.slot)
            if node.is_registry and not (own and own.version == node.version):
                yield node

    def _fault_of(self, node: Node) -> Risk | str:
        choices, lock, releases = self._choices, self._lock, self._run.releases
        own, target = choices.own.get(node.slot), lock.targets.get(node.slot)
        is_stated = choices.goal.is_stated
        is_asked = (
            is_stated or lock.follows_manifests or (target and target.node.version <= node.version)
        )
        if own and node.version < own.version and not is_asked:
            return f"error: cargo would take {node.name} down from {own.version} to {node.version}"
        assert node.origin, "a registry's package has a source"
        registry = choices.dependencies.registry(node.origin)
        releases.index.fetch(registry, {node.name})
        if not (choices.dependencies.release(node) or registry.is_vendored or releases.is_forced):
            return registry.error or (
                f"error: {registry.origin.source} cannot be judged: cargo keeps its rows in a form "
                "that guards cannot read\n`--force` moves the pins unchecked"
            )
        risk = releases.refusal(lock.workspace, node)
        return risk if risk and not is_stated and risk.kind != "new-error" else ""


def _entry(node: Node) -> Node:
    """Strips a node to a minimal lock entry, so that more locks can share one cargo call."""
    return Node(node.slot, node.version, node.origin, replace=node.replace)


def _specification(node: Node, answer: Answer) -> str:
    """Returns the package ID specification that names the node on cargo's command line."""
    brief = f"{node.name}@{node.version}"
    namesakes = (n for n in answer.resolution.nodes.values() if n.name == node.name)
    if node.origin is None or sum(n.version == node.version for n in namesakes) == 1:
        return brief
    return f"{node.origin.spelled(3, with_commit=False)}#{brief}"
