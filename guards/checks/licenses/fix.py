"""`guards licenses --fix`, and the part of it that follows a command which moves crates."""

from collections.abc import Collection, Iterator

from guards.cargo.lock import Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.checks.licenses import MISSING, OUTDATED, UNUSED, LicensesEntry, stale_rows
from guards.checks.licenses.editor import MOST_NAMES, edited
from guards.checks.licenses.inventory import Inventory, Record
from guards.checks.licenses.metadata import Metadata, Wanted, learn, local_facts, plan
from guards.checks.licenses.stale_rows import checks_versions
from guards.checks.licenses.usage import KnownCrates, Usage, Use, load_inventory
from guards.edit.fix_run import FixRun
from guards.edit.writing import is_writable
from guards.errors import Unreadable
from guards.fix_result import Note, behind_symlink, cannot_read, sparse_checkout
from guards.words import count, some_of


class RowChanges:
    def __init__(
        self, run: FixRun, inventory: Inventory, usage: Usage, only: Collection[str] | None = None
    ) -> None:
        """`only` names the crates whose rows may be added or updated."""
        self._run = run
        self._inventory = inventory
        self._usage = usage
        self._only = None if only is None else {name.lower() for name in only}
        # What only cargo can tell, with the row that is to be updated, if there is one.
        self._wanted: dict[Wanted, Record | None] = {}
        # The same for what is known.
        self._known: list[tuple[Metadata, Record | None]] = []
        self._removed: list[Record] = []
        # Those that an outdated row is to state.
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
                self._known += ((local_facts(member), None) for member in members)
                self._want([use for use in counted if use.package or use.dependency])

    def _want(self, uses: list[Use]) -> None:
        """One row for each compatible range and source."""
        groups: dict[object, Wanted] = {}
        for use in sorted(uses, key=lambda use: use.package is None):
            if use.package:
                wanted = groups.setdefault(use.package.slot, Wanted(use.name))
                wanted.holders[use.workspace] = use.package
                continue
            assert use.dependency is not None
            pin = self._usage.pin(use.workspace, use.dependency)
            fitting = (w for w in groups.values() if _fits(pin, next(iter(w.holders.values()))))
            wanted = next(fitting, None) or groups.setdefault(pin, Wanted(use.name))
            wanted.holders.setdefault(use.workspace, pin)
        for wanted in groups.values():
            self._add_other_holders(wanted)
            self._wanted[wanted] = None

    def _add_other_holders(self, wanted: Wanted) -> None:
        sought = set(wanted.holders.values())
        exact = {(one.slot, one.pin) for one in sought if isinstance(one, Package)}
        for workspace, lock in self._usage.locks.items():
            if workspace in wanted.holders:
                continue
            for package in lock.named(wanted.name):
                if self._run.config.is_allowed(MISSING, wanted.name, lock.path):
                    continue
                is_alike = any(_fits(one, package) for one in sought)
                if (package.slot, package.pin) in exact or (is_alike and not exact):
                    wanted.holders[workspace] = package
                elif is_alike:
                    wanted.fallbacks[workspace] = package

    def update_outdated(self, *, prune: bool) -> None:
        outdated, _ = stale_rows.outdated_rows(self._inventory, self._usage.known, self._is_at_hand)
        for key in filter(self._may_update, outdated):
            for row, package in outdated[key]:
                if package:
                    self._successors.add(package)
                    self._record(package, row)
                elif prune:
                    self._removed.append(row)

    def record_arrivals(self, before: Model) -> None:
        """For the packages that are new since `before`, and to which no outdated row moves."""
        earlier, held = KnownCrates(before).held, self._usage.known.held
        for key in filter(self._may_update, sorted(self._inventory.by_name.keys() & held.keys())):
            had = {(package.slot, package.pin) for package in earlier.get(key, ())}
            arrivals = [package for package in held[key] if (package.slot, package.pin) not in had]
            claims = [
                stale_rows.StatedPin(self._inventory, row) for row in self._inventory.by_name[key]
            ]
            recorded = {package.slot for package in self._successors}
            for claim in claims:
                described = [package for package in held[key] if claim.describes(package)]
                recorded.update(package.slot for package in described)
                # The row is too vague to be outdated, but the license may have changed.
                is_new = len(described) == 1 and described[0] in arrivals
                if is_new and claim.is_current(held[key]):
                    self._record(described[0], claim.row)
            for package in {package.slot: package for package in arrivals}.values():
                if package.source and package.slot not in recorded and self._is_at_hand(package):
                    self._record(package, None)

    def _record(self, package: Package, row: Record | None) -> None:
        if package.source:
            self._wanted[self._holders_of(package)] = row
            return
        crates = self._usage.local_crates(package)
        bare = Metadata(package.name, package.version.text, None)
        self._known.append((local_facts(crates[0]) if crates else bare, row))

    def _is_at_hand(self, package: Package) -> bool:
        return package.source is None or bool(self._holders_of(package).holders)

    def _holders_of(self, package: Package) -> Wanted:
        """A workspace that is excused or not covered is asked only if no other will do."""
        wanted = Wanted(package.name)
        for workspace, lock in self._run.model.live_locks.items():
            for held in lock.named(package.name):
                if (held.slot, held.pin) == (package.slot, package.pin):
                    is_excused = self._run.config.is_allowed(MISSING, held.name, lock.path)
                    is_remote = is_excused or workspace not in self._usage.locks
                    (wanted.fallbacks if is_remote else wanted.holders)[workspace] = held
        return wanted

    def remove_unused(self) -> None:
        for key, rows in stale_rows.unused_rows(self._inventory, self._usage.known)[0].items():
            name = stale_rows.crate_name(self._inventory, self._usage.known, key)
            if not self._run.config.is_allowed(UNUSED, name, self._inventory.path):
                self._removed += rows

    def stage(self, *, is_new: bool) -> list[Note]:
        """Asks cargo, and stages the inventory."""
        run, path = self._run, self._inventory.path
        if not (is_new or self._wanted or self._known or self._removed):
            return []
        if not is_writable(run.transaction.tree, path):
            return [behind_symlink(path)]
        asked = list(self._would_ask()) if run.dry_run else self._ask_cargo()
        try:
            data, done = edited(run, self._inventory, self._usage.known, self._known, self._removed)
        except Unreadable as error:
            return [*asked, cannot_read(error)]
        run.transaction.stage({path: data})
        created = Note(
            "done", f"licenses: {run.did('create', 'created')} {path}", subjects=("licenses",)
        )
        return [*[created] * is_new, *done, *asked]

    def _would_ask(self) -> Iterator[Note]:
        for action, is_update in (("add", False), ("update", True)):
            if names := {one.name for one, row in self._wanted.items() if bool(row) == is_update}:
                listed = some_of(sorted(names), MOST_NAMES)
                yield Note(
                    "done", f"licenses: would {action} rows from cargo's metadata for {listed}"
                )
        if asked := sorted(map(repr, plan(self._run, self._wanted, ()))):
            where = f"{count(len(asked), 'workspace')}: {some_of(asked, MOST_NAMES)}"
            yield Note("done", f"licenses: would run cargo in {where}")

    def _ask_cargo(self) -> list[Note]:
        learned, unknown = learn(self._run, list(self._wanted))
        self._known += ((facts, self._wanted[wanted]) for wanted, facts in learned.items())
        return unknown


def _fits(sought: Package | Pin, other: Package | Pin) -> bool:
    """Whether one row will do for both."""
    if isinstance(sought, Package):
        return isinstance(other, Package) and sought.slot == other.slot
    if isinstance(other, Package):
        return (
            bool(other.source) and other.source == sought.source and sought.accepts(other.version)
        )
    return sought.agrees_with(other)


def fix(run: FixRun) -> list[Note]:
    """Adds the missing rows, updates the outdated, and prunes the unused."""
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
    """Makes the rows of these crates state what the staged locks hold. No other row changes."""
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
