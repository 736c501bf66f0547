"""Sets of locks that must agree, and which pin each set prefers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from guards.cargo.lock import Lock, Package, Slot
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.config.section import Key, Section
from guards.config.shape import Flag, PatternList, Text, repository_path

MAJORITY = "majority"
HIGHEST = "highest"
DRIFT = "lock-parity/version"

# Maps each distinct entry in one slot to the paths of the locks that hold it.
Holders = dict[Package, list[str]]


class LockParityEntry(Section):
    table = "lock-parity"

    paths = Key(PatternList(), "the locks that must agree", ["**"])
    prefer = Key(Text(repository_path), "`highest`, `majority`, or the path of a lock", HIGHEST)
    unique_local_crates = Key(Flag(), "whether local crates must differ in name or version", False)


class LockGroup(NamedTuple):
    # Includes the workspaces that have no lock.
    workspaces: list[Workspace]
    # MAJORITY, HIGHEST or a lock's path.
    prefer: str = HIGHEST
    section: LockParityEntry | None = None

    def locks(self, model: Model) -> list[Lock]:
        return [lock for workspace in self.workspaces if (lock := model.live_locks.get(workspace))]

    @property
    def has_reference(self) -> bool:
        return self.prefer not in (MAJORITY, HIGHEST)

    def reference(self, model: Model) -> Lock | None:
        return model.lock(self.prefer) if self.has_reference else None


def lock_groups(model: Model, config: Config) -> list[LockGroup]:
    groups = []
    for section in config.entries(LockParityEntry):
        chosen = set(section.paths.select([w.lock_path for w in model.workspaces]))
        workspaces = [w for w in model.workspaces if w.lock_path in chosen]
        groups.append(LockGroup(workspaces, section.prefer, section))
    return groups or [LockGroup(model.workspaces)]


def joined_groups(model: Model, config: Config) -> list[LockGroup]:
    """Merges the groups that share a lock or a reference lock, so that they move together.

    A workspace that is in no group gets a group of its own.
    """
    owners = {lock.path: workspace for workspace, lock in model.live_locks.items()}
    joined: list[tuple[set[Workspace], str]] = []
    for group in lock_groups(model, config):
        linked = {*group.workspaces, *filter(None, [owners.get(group.prefer)])}
        met = [each for each in joined if each[0] & linked]
        prefer = met[0][1] if met else group.prefer
        joined = [each for each in joined if each not in met]
        joined.append((linked.union(*(workspaces for workspaces, _ in met)), prefer))
    grouped = {workspace for workspaces, _ in joined for workspace in workspaces}
    joined += (({w}, HIGHEST) for w in model.workspaces if w not in grouped)
    return [LockGroup(sorted(workspaces, key=str), prefer) for workspaces, prefer in joined]


def census(locks: Mapping[str, Iterable[Package]]) -> dict[Slot, Holders]:
    """For each slot of a registry or git package, which locks hold which entry."""
    holders: Holders = defaultdict(list)
    for path, packages in locks.items():
        for package in packages:
            holders[package].append(path)
    slots: dict[Slot, Holders] = {}
    for package, paths in holders.items():
        if package.source:
            slots.setdefault(package.slot, {})[package] = paths
    return slots


def voters(holders: Holders, is_allowed: Callable[[str], bool]) -> Holders:
    """Drops the locks that an `[[allow]]` excuses, unless that would drop them all."""
    left = {p: [path for path in paths if not is_allowed(path)] for p, paths in holders.items()}
    return {package: paths for package, paths in left.items() if paths} or holders


def drift_voters(slot: Slot, holders: Holders, config: Config) -> Holders:
    if not config.allows:
        return holders
    return voters(holders, lambda path: config.is_allowed(DRIFT, slot.name, path))


def tally(holders: Holders) -> Counter[str]:
    """How many locks hold each pin."""
    votes: Counter[str] = Counter()
    for package, paths in holders.items():
        votes[package.pin] += len(paths)
    return votes


def majority(holders: Holders) -> Package:
    """The entry that most locks hold. Ties go to the highest version, then to one with a commit."""
    if len(holders) == 1:
        return next(iter(holders))
    votes = tally(holders)
    return max(holders, key=lambda p: (votes[p.pin], p.version, bool(p.commit), p.pin))


class Preference(NamedTuple):
    package: Package
    # MAJORITY, HIGHEST or the reference lock's path.
    reason: str


def preferred(slot: Slot, holders: Holders, prefer: str, reference: Lock | None) -> Preference:
    """The entry that `prefer` selects. If the reference lock lacks the slot, the majority wins."""
    if reference:
        for package in reference.named(slot.name):
            if package.slot == slot:
                return Preference(package, prefer)
    if prefer == HIGHEST:
        top = max(package.version for package in holders)
        return Preference(majority({p: h for p, h in holders.items() if p.version == top}), prefer)
    return Preference(majority(holders), MAJORITY)
