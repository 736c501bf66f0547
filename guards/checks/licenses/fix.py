"""`guards licenses --fix`: add the missing rows, update the outdated, and prune the unused."""

from collections.abc import Iterable

from guards.cargo.lock import Package
from guards.cargo.pin import Pin
from guards.cargo.semver import parse_version
from guards.checks.licenses import MISSING, OUTDATED, UNUSED, LicensesEntry, freshness
from guards.checks.licenses.cells import new_cells, updated_cells
from guards.checks.licenses.editor import InventoryEditor
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.loading import load_inventory
from guards.checks.licenses.metadata import Facts, Wanted, learn, local_facts, plan
from guards.checks.licenses.sheet import Record
from guards.checks.licenses.survey import Survey, Use
from guards.checks.licenses.verdicts import subject
from guards.edit.fix_run import FixRun
from guards.edit.writing import is_writable
from guards.errors import Unreadable
from guards.fix_result import Done, FixResult
from guards.fix_result.done import InventoryEdited, LicenseChanged, NoLicenseStated, WouldAskForRows
from guards.fix_result.left import BehindSymlink, CannotRead, SparseCheckout


def fix(run: FixRun) -> FixResult:
    (section,) = run.config.entries(LicensesEntry)
    loaded = load_inventory(run.model.files, section)
    if isinstance(loaded, Unreadable):
        return FixResult(left=[CannotRead(loaded)])
    rows = _Rows(run, loaded.inventory, Survey(run.model, section))
    rows.add_missing()
    if section.check_versions:
        rows.update_outdated(run.prune)
    if run.prune and run.model.left_out:
        rows.result.add(SparseCheckout(tuple(run.model.left_out)))
    elif run.prune:
        rows.remove_unused()
    rows.ask_cargo()
    try:
        return rows.stage(is_new=not loaded.exists)
    except Unreadable as error:
        return rows.result.add(CannotRead(error))


class _Rows:
    def __init__(self, run: FixRun, inventory: Inventory, survey: Survey) -> None:
        self._run = run
        self._inventory = inventory
        self._survey = survey
        self._editor = InventoryEditor(inventory)
        # What only cargo can tell, with the row that is to be updated, if there is one.
        self._wanted: dict[Wanted, Record | None] = {}
        self._new: list[Facts] = []
        self._updated: list[str] = []
        self._removed: list[str] = []
        self._remarks: list[Done] = []
        self.result = FixResult()

    def add_missing(self) -> None:
        is_allowed = self._run.config.is_allowed
        for name, uses in self._survey.uses(self._inventory.by_name).items():
            counted = [use for use in uses if not is_allowed(MISSING, name, use.path)]
            self._new += (local_facts(u.member) for u in counted if u.member and not u.dependency)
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
            pin = self._survey.pin(use.workspace, use.dependency)
            fitting = (w for w in groups.values() if _fits(pin, next(iter(w.holders.values()))))
            wanted = next(fitting, None) or groups.setdefault(pin, Wanted(use.name))
            wanted.holders.setdefault(use.workspace, pin)
        for wanted in groups.values():
            self._add_other_holders(wanted)
            self._wanted[wanted] = None

    def _add_other_holders(self, wanted: Wanted) -> None:
        sought = set(wanted.holders.values())
        exact = {(one.slot, one.pin) for one in sought if isinstance(one, Package)}
        for workspace, lock in self._survey.locks.items():
            if workspace in wanted.holders:
                continue
            for package in lock.named(wanted.name):
                if self._run.config.is_allowed(MISSING, wanted.name, lock.path):
                    continue
                is_alike = any(_fits(one, package) for one in sought)
                if (package.slot, package.pin) in exact or (is_alike and not exact):
                    wanted.holders[workspace] = package
                elif is_alike:
                    wanted.stand_ins[workspace] = package

    def update_outdated(self, prune: bool) -> None:
        survey = self._survey
        outdated, _ = freshness.outdated_rows(self._inventory, survey, self._is_at_hand)
        for key, entries in outdated.items():
            name = subject(self._inventory, survey, key)
            if self._run.config.is_allowed(OUTDATED, name, self._inventory.path):
                continue
            for row, package in entries:
                if package is None:
                    self._remove([row] if prune else [])
                elif package.source:
                    self._wanted[self._successor(package)] = row
                else:
                    crate = survey.local_crate(package)
                    bare = Facts(name, package.version.text, None)
                    self._update(row, local_facts(crate) if crate else bare)

    def _is_at_hand(self, package: Package) -> bool:
        return package.source is None or bool(self._successor(package).holders)

    def _successor(self, package: Package) -> Wanted:
        """A workspace that is excused or not covered is asked only if no other will do."""
        wanted = Wanted(package.name)
        for workspace, lock in self._run.model.live_locks.items():
            for held in lock.named(package.name):
                if (held.slot, held.pin) == (package.slot, package.pin):
                    is_excused = self._run.config.is_allowed(MISSING, held.name, lock.path)
                    is_remote = is_excused or workspace not in self._survey.locks
                    (wanted.stand_ins if is_remote else wanted.holders)[workspace] = held
        return wanted

    def remove_unused(self) -> None:
        for key, rows in freshness.unused_rows(self._inventory, self._survey)[0].items():
            name = subject(self._inventory, self._survey, key)
            if not self._run.config.is_allowed(UNUSED, name, self._inventory.path):
                self._remove(rows)

    def _remove(self, rows: Iterable[Record]) -> None:
        for row in rows:
            self._editor.remove(row)
            self._removed.append(self._inventory.cell(row, "name"))

    def ask_cargo(self) -> None:
        if self._run.dry_run:
            to_add = sorted({one.name for one, row in self._wanted.items() if not row})
            to_update = sorted({one.name for one, row in self._wanted.items() if row})
            asked = sorted(map(repr, plan(self._run, self._wanted, ())))
            self._remarks.append(WouldAskForRows(to_add, to_update, asked))
            return
        learned, unknown = learn(self._run, list(self._wanted))
        self.result.add(*unknown)
        for wanted, facts in learned.items():
            if row := self._wanted[wanted]:
                self._update(row, facts)
            else:
                self._new.append(facts)

    def _update(self, row: Record, facts: Facts) -> None:
        held = self._survey.held[facts.name.lower()]
        cells = updated_cells(self._inventory, row, facts, held)
        if "license" in cells:
            stated = self._inventory.cell(row, "license")
            self._remarks.append(LicenseChanged(facts.name, facts.version, stated, facts.license))
        self._editor.update(row, cells)
        self._updated.append(facts.name)

    def stage(self, *, is_new: bool) -> FixResult:
        transaction, path = self._run.transaction, self._inventory.path
        added = []
        for facts in sorted(self._new, key=_rank):
            if self._editor.add(new_cells(facts)):
                added.append(facts.name)
                if not facts.license:
                    self._remarks.append(NoLicenseStated(facts.name, facts.license_file))
        if not is_writable(transaction.tree, path):
            return self.result.add(BehindSymlink(path))
        transaction.stage({path: self._editor.result()})
        edited = InventoryEdited(path, is_new, added, self._updated, self._removed)
        return self.result.add(edited, *self._remarks)


def _fits(sought: Package | Pin, other: Package | Pin) -> bool:
    """Whether one row will do for both."""
    if isinstance(sought, Package):
        return isinstance(other, Package) and sought.slot == other.slot
    if isinstance(other, Package):
        return (
            bool(other.source) and other.source == sought.source and sought.accepts(other.version)
        )
    return sought.agrees_with(other)


def _rank(facts: Facts) -> tuple[object, ...]:
    version = parse_version(facts.version or "0.0.0")
    return facts.name, version, facts.origin.spelled() if facts.origin else ""
