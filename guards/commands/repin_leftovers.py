"""The old copies that stay in the locks after a repin, and which of them are a failure."""

from collections.abc import Mapping

from guards.cargo.lock import Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.commands.repin_manifests import Ranges
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.policy.pin_groups import pin_groups
from guards.policy.pin_locks import Destination
from guards.solve.relock import OldCopy, copies_left_behind, old_copies, reads_any_of


def leftovers(
    run: FixRun,
    before: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
    ranges: Ranges,
) -> list[Note]:
    behind = _left_behind(before, run.model, settled, staying, ranges)
    shared = {crate for group in pin_groups(before, run.config) for crate in group.crates}
    kept = [h for h in behind if h.package.name not in shared and _is_a_third_partys(h, before)]
    failed = [copy for copy in behind if copy not in kept]
    return [*map(Note.as_warning, old_copies(kept)), *old_copies(failed)]


def _is_a_third_partys(copy: OldCopy, before: Model) -> bool:
    """An old range that only third parties still ask for, beside the one that we have moved to."""
    lock, package, destination = copy
    if not (
        package.is_registry and destination.pin.form == "registry" and before.pinning(package.name)
    ):
        return False
    is_other_range = destination.version is None or destination.version.range != package.slot.range
    return is_other_range and all(dependent.source for dependent in lock.dependents(package))


def _left_behind(
    before: Model,
    after: Model,
    settled: Mapping[str, Mapping[str, Destination]],
    staying: list[Declaration],
    ranges: Ranges,
) -> list[OldCopy]:
    """The copies that should have moved, in the workspaces that cargo has settled."""
    left = []
    # A repin that no manifest and no lock follows has failed, whatever ranges the locks hold.
    accounted_for = {c for here in settled.values() for c in here if before.pinning(c)}
    for workspace, lock in after.live_locks.items():
        here = settled.get(workspace.folder, {})
        for crate, destination in here.items():
            if any(destination.is_reached_by(p, workspace) for p in lock.named(crate)):
                accounted_for.add(crate)
        for copy in copies_left_behind(workspace, lock, here):
            package = copy.package
            is_selected = package.slot.range in ranges.get(package.name, [package.slot.range])
            if not (is_selected or copy.destination.pin.accepts(package.version)):
                continue
            keepers = {d.path for d in staying if _asks_for(d, copy.package, workspace)}
            if not (keepers and reads_any_of(after, workspace, keepers)):
                left.append(copy)
    return [h for h in left if h.package.name not in accounted_for or _was_meant(before, h)]


def _asks_for(declaration: Declaration, package: Package, workspace: Workspace) -> bool:
    pin = declaration.pin
    if pin is None or declaration.crate != package.name:
        return False
    return Destination(pin).is_reached_by(package, workspace)


def _was_meant(before: Model, copy: OldCopy) -> bool:
    """A range that only third parties ever asked for, such as an old major, is not ours to move."""
    package, destination = copy.package, copy.destination
    if not package.is_registry:
        return True
    pins = [destination.pin, *(d.pin for d in before.pinning(package.name) if d.pin)]
    ranges = {p.version.range for p in copy.lock.named(package.name) if not p.is_registry}
    return (
        package.slot.range in ranges
        or any(pin.form == "registry" and pin.accepts(package.version) for pin in pins)
        or (destination.version is not None and destination.version.range == package.slot.range)
    )
