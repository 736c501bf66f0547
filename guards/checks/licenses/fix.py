"""`guards licenses --fix`, and the update of rows after another command has moved crates."""

from collections.abc import Collection, Iterator

from guards.cargo.lock import Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.checks.licenses import MISSING, OUTDATED, UNUSED, LicensesEntry, stale_rows
from guards.checks.licenses.editor import MAX_NAMES_SHOWN, edit_inventory
from guards.checks.licenses.inventory import Inventory, Record
from guards.checks.licenses.metadata import (
    Metadata,
    MetadataRequest,
    choose_workspaces,
    fetch_metadata,
    local_metadata,
)
from guards.checks.licenses.stale_rows import checks_versions
from guards.checks.licenses.usage import KnownCrates, Usage, Use, load_inventory
from guards.edit.fix_run import FixRun
from guards.edit.writing import is_writable
from guards.errors import Unreadable
from guards.fix_result import Note, behind_symlink, cannot_read, sparse_checkout
from guards.words import count, some_of


def fix(run: FixRun) -> list[Note]:
    """Add missing rows, update outdated ones and, with `--prune`, remove unused ones."""
    (section,) = run.config.entries(LicensesEntry)
    usage = Usage(run.model, section)
    loaded = load_inventory(usage, section)
    if isinstance(loaded, Unreadable):
        return [cannot_read(loaded)]
    rows = RowChanges(run, loaded.inventory, usage)
    rows.add_missing()
    if checks_versions(section, loaded.inventory):
        rows.update_outdated(prune=run.prune)
    if run.prune and run.model.left_out:
        return [sparse_checkout(run.model.left_out), *rows.stage(is_new=not loaded.exists)]
    if run.prune:
        rows.remove_unused()
    return rows.stage(is_new=not loaded.exists)


def update_rows(run: FixRun, crates: Collection[str]) -> list[Note]:
    """Make the rows of these crates state what the staged locks hold. No other row changes."""
    sections = run.config.entries(LicensesEntry)
    # A dry run has moved no lock.
    if not sections or run.dry_run:
        return []
    usage = Usage(run.model, sections[0])
    loaded = load_inventory(usage, sections[0])
    if isinstance(loaded, Unreadable):
        return [cannot_read(loaded)]
    if not loaded.exists:
        return []
    rows = RowChanges(run, loaded.inventory, usage, only=crates)
    rows.add_missing()
    rows.update_outdated(prune=False)
    rows.record_arrivals(run.transaction.first_model)
    return rows.stage(is_new=False)


class RowChanges:
    """Collects the changes to the inventory, so that cargo is asked about them all at once."""

    def __init__(
        self, run: FixRun, inventory: Inventory, usage: Usage, only: Collection[str] | None = None
    ) -> None:
        """`only` names the crates whose rows may be added or updated."""
        self._run = run
        self._inventory = inventory
        self._usage = usage
        self._only = None if only is None else {name.lower() for name in only}
        # The metadata to get from cargo, each with the row to update, or None for a new row.
        self._requests: dict[MetadataRequest, Record | None] = {}
        # The same for the metadata that is already known.
        self._known: list[tuple[Metadata, Record | None]] = []
        self._removed: list[Record] = []
        # The packages that outdated rows will be updated to.
        self._successors: set[Package] = set()

    def _may_change(self, name: str) -> bool:
        return self._only is None or name.lower() in self._only

    def _may_update(self, key: str) -> bool:
        name = stale_rows.crate_name(self._inventory, self._usage.known, key)
        is_excused = self._run.config.is_allowed(OUTDATED, name, self._inventory.path)
        return self._may_change(key) and not is_excused

    def add_missing(self) -> None:
        is_allowed = self._run.config.is_allowed
        for name, uses in self._usage.uses(self._inventory.by_name).items():
            if self._may_change(name):
                counted = [use for use in uses if not is_allowed(MISSING, name, use.path)]
                members = (use.member for use in counted if use.member and not use.dependency)
                self._known += ((local_metadata(member), None) for member in members)
                self._request_rows([use for use in counted if use.package or use.dependency])

    def _request_rows(self, uses: list[Use]) -> None:
        """Request one new row for each semver-compatible range and source."""
        groups: dict[object, MetadataRequest] = {}
        for use in sorted(uses, key=lambda use: use.package is None):
            if use.package:
                request = groups.setdefault(use.package.slot, MetadataRequest(use.name))
                request.holders[use.workspace] = use.package
                continue
            assert use.dependency is not None
            pin = self._usage.pin(use.workspace, use.dependency)
            fitting = (
                w for w in groups.values() if _can_share_row(pin, next(iter(w.holders.values())))
            )
            request = next(fitting, None) or groups.setdefault(pin, MetadataRequest(use.name))
            request.holders.setdefault(use.workspace, pin)
        for request in groups.values():
            self._add_other_holders(request)
            self._requests[request] = None

    def _add_other_holders(self, request: MetadataRequest) -> None:
        sought = set(request.holders.values())
        exact = {(one.slot, one.pin) for one in sought if isinstance(one, Package)}
        for workspace, lock in self._usage.locks.items():
            if workspace in request.holders:
                continue
            for package in lock.named(request.name):
                if self._run.config.is_allowed(MISSING, request.name, lock.path):
                    continue
                is_alike = any(_can_share_row(one, package) for one in sought)
                if (package.slot, package.pin) in exact or (is_alike and not exact):
                    request.holders[workspace] = package
                elif is_alike:
                    request.fallbacks[workspace] = package

    def update_outdated(self, *, prune: bool) -> None:
        outdated, _ = stale_rows.outdated_rows(
            self._inventory, self._usage.known, self._can_get_metadata
        )
        for key in filter(self._may_update, outdated):
            for row, package in outdated[key]:
                if package:
                    self._successors.add(package)
                    self._record(package, row)
                elif prune:
                    self._removed.append(row)

    def record_arrivals(self, before: Model) -> None:
        """Add or update rows for packages that are new since `before` and have no row planned."""
        earlier, held = KnownCrates(before).held, self._usage.known.held
        for key in filter(self._may_update, sorted(self._inventory.by_name.keys() & held.keys())):
            had = {(package.slot, package.pin) for package in earlier.get(key, ())}
            arrivals = [package for package in held[key] if (package.slot, package.pin) not in had]
            stated_pins = [
                stale_rows.StatedPin(self._inventory, row) for row in self._inventory.by_name[key]
            ]
            recorded = {package.slot for package in self._successors}
            for stated in stated_pins:
                described = [package for package in held[key] if stated.describes(package)]
                recorded.update(package.slot for package in described)
                # The row is too vague to be outdated, but the license may have changed.
                is_new = len(described) == 1 and described[0] in arrivals
                if is_new and stated.is_current(held[key]):
                    self._record(described[0], stated.row)
            for package in {package.slot: package for package in arrivals}.values():
                if (
                    package.source
                    and package.slot not in recorded
                    and self._can_get_metadata(package)
                ):
                    self._record(package, None)

    def _record(self, package: Package, row: Record | None) -> None:
        if package.source:
            self._requests[self._request_for(package)] = row
            return
        crates = self._usage.local_crates(package)
        bare = Metadata(package.name, package.version.text, None)
        self._known.append((local_metadata(crates[0]) if crates else bare, row))

    def _can_get_metadata(self, package: Package) -> bool:
        return package.source is None or bool(self._request_for(package).holders)

    def _request_for(self, package: Package) -> MetadataRequest:
        """Excused workspaces, and those outside the inventory's `paths`, are only fallbacks."""
        request = MetadataRequest(package.name)
        for workspace, lock in self._run.model.live_locks.items():
            for held in lock.named(package.name):
                if (held.slot, held.pin) == (package.slot, package.pin):
                    is_excused = self._run.config.is_allowed(MISSING, held.name, lock.path)
                    is_fallback = is_excused or workspace not in self._usage.locks
                    (request.fallbacks if is_fallback else request.holders)[workspace] = held
        return request

    def remove_unused(self) -> None:
        for key, rows in stale_rows.unused_rows(self._inventory, self._usage.known)[0].items():
            name = stale_rows.crate_name(self._inventory, self._usage.known, key)
            if not self._run.config.is_allowed(UNUSED, name, self._inventory.path):
                self._removed += rows

    def stage(self, *, is_new: bool) -> list[Note]:
        """Get the missing metadata from cargo, and stage the edited inventory."""
        run, path = self._run, self._inventory.path
        if not (is_new or self._requests or self._known or self._removed):
            return []
        if not is_writable(run.transaction.tree, path):
            return [behind_symlink(path)]
        asked = list(self._dry_run_notes()) if run.dry_run else self._ask_cargo()
        try:
            data, done = edit_inventory(
                run, self._inventory, self._usage.known, self._known, self._removed
            )
        except Unreadable as error:
            return [*asked, cannot_read(error)]
        run.transaction.stage({path: data})
        created = Note(
            "done", f"licenses: {run.did('create', 'created')} {path}", subjects=("licenses",)
        )
        return [created, *done, *asked] if is_new else [*done, *asked]

    def _dry_run_notes(self) -> Iterator[Note]:
        for action, is_update in (("add", False), ("update", True)):
            if names := {one.name for one, row in self._requests.items() if bool(row) == is_update}:
                listed = some_of(sorted(names), MAX_NAMES_SHOWN)
                yield Note(
                    "done", f"licenses: would {action} rows from cargo's metadata for {listed}"
                )
        if asked := sorted(map(repr, choose_workspaces(self._run, self._requests, ()))):
            where = f"{count(len(asked), 'workspace')}: {some_of(asked, MAX_NAMES_SHOWN)}"
            yield Note("done", f"licenses: would run cargo in {where}")

    def _ask_cargo(self) -> list[Note]:
        learned, unknown = fetch_metadata(self._run, list(self._requests))
        self._known += (
            (metadata, self._requests[request]) for request, metadata in learned.items()
        )
        return unknown


def _can_share_row(sought: Package | Pin, other: Package | Pin) -> bool:
    if isinstance(sought, Package):
        return isinstance(other, Package) and sought.slot == other.slot
    if isinstance(other, Package):
        return (
            bool(other.source) and other.source == sought.source and sought.accepts(other.version)
        )
    return sought.agrees_with(other)
