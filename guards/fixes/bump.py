"""`guards bump`: newer registry pins, with each group left aligned."""

from collections.abc import Collection, Sequence

from guards.cargo.lock import Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, Resolution, above, new_node, resolution_of
from guards.cargo.semver import Version, parse_version
from guards.cargo.workspace import Workspace
from guards.errors import CannotRun
from guards.fixes.campaign import Campaign, locks_by_path
from guards.fixes.draft import Draft
from guards.fixes.engine.catalog import Catalog, group_catalog
from guards.fixes.engine.complaint import read_conflict
from guards.fixes.engine.job import Job, Settled
from guards.fixes.engine.resolver import Answer, Question, Task
from guards.fixes.engine.splice import Splice
from guards.fixes.pursuit import Aim
from guards.fixes.unreadable import unreadable_problems
from guards.policy.lock_groups import DRIFT, MAJORITY, LockGroup, lock_groups
from guards.words import count, did_you_mean, some_of


def bump(draft: Draft, requests: Sequence[str]) -> None:
    model = draft.model
    stated, names = _read_requests(model, requests)
    if not draft.dry_run:
        draft.cargo.require()
    draft.problems += unreadable_problems(draft)
    campaign = Campaign(draft, _groups_of_all(model, draft), model.live_locks)
    bumped: set[Slot] = set()
    if names or not requests:
        bumped |= _refresh(draft, campaign, names)
    for group in campaign.groups() if stated else ():
        catalog = group_catalog(draft.model, draft.config, group).with_targets(stated.values())
        campaign.pursue(group, Aim(catalog, frozenset(stated), overrules_allow=True))
    bumped.update(stated)
    campaign.repeat(lambda group: _follow_up(draft, campaign, group, bumped))

    def matters(workspace: Workspace, slot: Slot) -> bool:
        return slot in stated or _drifts(draft.model, campaign, workspace, slot)

    draft.problems += campaign.misses(matters)
    if stated or not draft.dry_run:
        campaign.give_account("every pin is already as new as it can be")


def _read_requests(model: Model, requests: Sequence[str]) -> tuple[dict[Slot, Node], set[str]]:
    """The pins that are stated as `crate@version`, and the crates that are only named."""
    held = {package for lock in model.live_locks.values() for package in lock.packages}
    stated: dict[Slot, Node] = {}
    names = set()
    for request in requests:
        name, at, text = request.partition("@")
        copies = [package for package in held if package.name == name and package.is_registry]
        if not copies:
            raise CannotRun(_why_not(name, held))
        if not at:
            names.add(name)
            continue
        try:
            version = parse_version(text)
        except ValueError as error:
            raise CannotRun(f"{request}: {error}") from None
        nodes = _nodes_at(copies, version)
        if any(stated.get(node.slot, node) != node for node in nodes):
            raise CannotRun(f"{name} {version.range} is given two versions")
        stated.update((node.slot, node) for node in nodes)
    return stated, names


def _why_not(name: str, held: set[Package]) -> str:
    if any(package.name == name for package in held):
        return (
            f"no lock takes {name} from a registry; `guards repin {name}` moves a git pin or path"
        )
    return f"no lock holds `{name}`{did_you_mean(name, {package.name for package in held})}"


def _nodes_at(copies: list[Package], version: Version) -> list[Node]:
    name = copies[0].name
    in_range = [package for package in copies if package.slot.range == version.range]
    if not in_range:
        ranges = some_of(sorted({package.slot.range for package in copies}))
        move = f"guards repin {name} --version {version}"
        raise CannotRun(f"the locks hold {name} {ranges}, not {version.range}; try `{move}`")
    # A lock spells out build metadata, which people leave off.
    spelled = (
        p.version for p in in_range if not version.build and p.version.is_same_release(version)
    )
    version = next(spelled, version)
    return list({p.slot: new_node(name, version, p.origin) for p in in_range if p.origin}.values())


def _groups_of_all(model: Model, draft: Draft) -> list[LockGroup]:
    """A lock in no group is a group of its own. A bump outvotes whatever a group prefers."""
    groups = [group._replace(prefer=MAJORITY) for group in lock_groups(model, draft.config)]
    grouped = {workspace for group in groups for workspace in group.workspaces}
    return groups + [LockGroup([w]) for w in model.live_locks if w not in grouped]


def _refresh(draft: Draft, campaign: Campaign, names: Collection[str]) -> set[Slot]:
    model = draft.model
    wanted = {
        workspace: {
            package.slot
            for package in lock.packages
            if package.is_registry
            and (not names or package.name in names)
            and not draft.config.is_allowed(DRIFT, package.name, lock.path)
        }
        for workspace, lock in model.live_locks.items()
    }
    wanted = {workspace: slots for workspace, slots in wanted.items() if slots}
    every_slot = {slot for slots in wanted.values() for slot in slots}
    if draft.dry_run:
        crates = count(len({slot.name for slot in every_slot}), "crate")
        draft.say(f"would ask cargo for newer releases of {crates} in {count(len(wanted), 'lock')}")
        return every_slot
    tasks = {w: _newest(model, w, slots, are_named=bool(names)) for w, slots in wanted.items()}
    newest = {}
    for workspace, answer in campaign.resolver.run(tasks).items():
        if answer.error:
            campaign.failed[workspace.folder] = (
                workspace,
                Settled(Resolution({}), error=answer.error),
            )
        newest[workspace.folder] = answer.resolution
    for group in campaign.groups():
        offers = {w: newest[w.folder] for w in group.workspaces if w.folder in newest}
        campaign.pursue(group, _common_ground(draft, group, offers, every_slot))
    return every_slot


def _newest(model: Model, workspace: Workspace, slots: set[Slot], are_named: bool) -> Task[Answer]:
    """What the workspace would take on its own."""
    old = resolution_of(model.live_locks[workspace])
    released = slots
    if are_named:
        # Cargo would pass over a release that needs a newer dependency than the lock has, so only
        # the dependents stay.
        registry = {slot for slot, node in old.nodes.items() if node.is_registry}
        released = registry.difference(above(old.nodes, slots)) | slots
    for freed in (released, slots):
        job = Job(workspace, old, Catalog(), released=frozenset(freed))
        answer = yield Question(Splice(model, job).question())
        # A yanked crate can be kept, but not chosen afresh.
        if freed == slots or not read_conflict(answer.error):
            break
    return answer


def _common_ground(
    draft: Draft, group: LockGroup, offers: dict[Workspace, Resolution], slots: set[Slot]
) -> Aim:
    """For each slot, the highest version that all can take, but none below what some lock has."""
    catalog = group_catalog(draft.model, draft.config, group)
    offered: dict[Slot, dict[Node, Workspace]] = {}
    for workspace, resolution in offers.items():
        for slot, node in resolution.nodes.items():
            is_excused = draft.config.is_allowed(DRIFT, slot.name, workspace.lock_path)
            if (
                node.is_registry
                and (slot in slots or slot not in catalog.targets)
                and not is_excused
            ):
                offered.setdefault(slot, {}).setdefault(node, workspace)
    targets = []
    for slot, nodes in offered.items():
        highest_held = catalog.in_use.get(slot, [])[-1:]
        fit = [node for node in nodes if all(node.version >= n.version for n in highest_held)]
        targets.append(target := min(fit or highest_held, key=lambda node: node.version))
        newest = max(node.version for node in nodes)
        if highest_held and target in nodes and target.version < newest:
            draft.closing.append(
                f"{slot.name} stops at {target.version}, not {newest}: "
                f"{nodes[target]} can take no newer"
            )
    return Aim(catalog.with_targets(targets), frozenset(node.slot for node in targets))


def _follow_up(draft: Draft, campaign: Campaign, group: LockGroup, bumped: set[Slot]) -> Aim:
    """Aligns the pins that had to move with the bumped ones."""
    now = locks_by_path(draft.model)
    changed: set[Slot] = set()
    for path in (workspace.lock_path for workspace in group.workspaces):
        if path in now:
            old = {(package.slot, package.pin) for package in campaign.before[path].packages}
            registry = (package for package in now[path].packages if package.is_registry)
            changed.update(p.slot for p in registry if (p.slot, p.pin) not in old)
    slots = frozenset(changed - bumped)
    catalog = group_catalog(draft.model, draft.config, group) if slots else Catalog()
    return Aim(catalog, slots, may_rise=slots, frozen=frozenset(bumped))


def _drifts(model: Model, campaign: Campaign, workspace: Workspace, slot: Slot) -> bool:
    """A version that no lock of the group could take is no fault."""
    groups = (group for group in campaign.groups() if workspace in group.workspaces)
    locks = [lock for group in groups for lock in group.locks(model)]
    return len({p.pin for lock in locks for p in lock.named(slot.name) if p.slot == slot}) > 1
