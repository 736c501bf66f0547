"""`guards licenses --fix`: add the missing rows, update the outdated, and prune the unused."""

from collections.abc import Iterable

from guards.cargo.lock import Package
from guards.cargo.pin import Pin
from guards.cargo.semver import parse_version
from guards.checks.licenses import MISSING, OUTDATED, UNUSED, freshness
from guards.checks.licenses.cells import new_cells, updated_cells
from guards.checks.licenses.editor import InventoryEditor
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.loading import load_inventory
from guards.checks.licenses.metadata import Facts, Wanted, learn, local_facts, plan
from guards.checks.licenses.sheet import Record
from guards.checks.licenses.survey import Survey, Use
from guards.checks.licenses.verdicts import subject
from guards.edit.transaction import Draft, Problem
from guards.words import count, some_of

_MOST_NAMES = 12


def mend_inventory(draft: Draft, *, prune: bool) -> None:
    (section,) = draft.config.entries("licenses")
    loaded = load_inventory(draft.model.files, section)
    if loaded is None:
        draft.problems.append(Problem(f"{section['inventory']} is left alone: it cannot be read"))
        return
    mending = _Mending(draft, loaded.inventory, Survey(draft.model, section))
    mending.add_missing()
    if section["check-versions"]:
        mending.update_outdated(prune)
    if prune and (unseen := draft.model.left_out):
        message = f"no row is removed: the sparse checkout lacks {some_of(unseen, 1)}"
        draft.problems.append(Problem(message, help="run `git sparse-checkout disable` first"))
    elif prune:
        mending.remove_unused()
    mending.ask_cargo()
    mending.stage(is_new=not loaded.exists)


class _Mending:
    def __init__(self, draft: Draft, inventory: Inventory, survey: Survey) -> None:
        self._draft = draft
        self._inventory = inventory
        self._survey = survey
        self._editor = InventoryEditor(inventory)
        # What only cargo can tell, with the row that is to be updated, if there is one.
        self._wanted: dict[Wanted, Record | None] = {}
        self._new: list[Facts] = []
        self._updated: list[str] = []
        self._removed: list[str] = []
        self._remarks: list[str] = []

    def add_missing(self) -> None:
        is_allowed = self._draft.config.is_allowed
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
                if self._draft.config.is_allowed(MISSING, wanted.name, lock.path):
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
            if self._draft.config.is_allowed(OUTDATED, name, self._inventory.path):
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
        for workspace, lock in self._draft.model.live_locks.items():
            for held in lock.named(package.name):
                if (held.slot, held.pin) == (package.slot, package.pin):
                    is_excused = self._draft.config.is_allowed(MISSING, held.name, lock.path)
                    is_remote = is_excused or workspace not in self._survey.locks
                    (wanted.stand_ins if is_remote else wanted.holders)[workspace] = held
        return wanted

    def remove_unused(self) -> None:
        for key, rows in freshness.unused_rows(self._inventory, self._survey)[0].items():
            name = subject(self._inventory, self._survey, key)
            if not self._draft.config.is_allowed(UNUSED, name, self._inventory.path):
                self._remove(rows)

    def _remove(self, rows: Iterable[Record]) -> None:
        for row in rows:
            self._editor.remove(row)
            self._removed.append(self._inventory.cell(row, "name"))

    def ask_cargo(self) -> None:
        if self._draft.dry_run:
            self._foretell()
            return
        for wanted, facts in learn(self._draft, list(self._wanted)).items():
            if row := self._wanted[wanted]:
                self._update(row, facts)
            else:
                self._new.append(facts)

    def _foretell(self) -> None:
        for verb, has_row in (("add", False), ("update", True)):
            names = {one.name for one, row in self._wanted.items() if bool(row) == has_row}
            if names:
                listed = some_of(sorted(names), _MOST_NAMES)
                self._remarks.append(f"would {verb} rows from cargo's metadata for {listed}")
        if asked := plan(self._draft, self._wanted, ()):
            where = some_of(sorted(map(repr, asked)), _MOST_NAMES)
            self._remarks.append(f"would run cargo in {count(len(asked), 'workspace')}: {where}")

    def _update(self, row: Record, facts: Facts) -> None:
        held = self._survey.held[facts.name.lower()]
        cells = updated_cells(self._inventory, row, facts, held)
        if "license" in cells:
            stated = self._inventory.cell(row, "license") or "nothing"
            change = f"is under {facts.license}, where its row said {stated}"
            self._remarks.append(f"{facts.name} {facts.version} {change}")
        self._editor.update(row, cells)
        self._updated.append(facts.name)

    def stage(self, *, is_new: bool) -> None:
        draft, path = self._draft, self._inventory.path
        added = []
        for facts in sorted(self._new, key=_rank):
            if self._editor.add(new_cells(facts)):
                added.append(facts.name)
                if not facts.license:
                    has = f"only the file {facts.license_file}" if facts.license_file else "none"
                    self._remarks.append(f"{facts.name} has an empty license cell: it states {has}")
        problems = len(draft.problems)
        draft.stage({path: self._editor.result()})
        if len(draft.problems) > problems:
            return
        if is_new:
            draft.say(f"licenses: {'would create' if draft.dry_run else 'created'} {path}")
        for planned, done, names in (
            ("add", "added", added),
            ("update", "updated", self._updated),
            ("remove", "removed", self._removed),
        ):
            if names:
                verb = f"would {planned}" if draft.dry_run else done
                listed = some_of(sorted(set(names)), _MOST_NAMES)
                draft.say(f"licenses: {verb} {count(len(names), 'row')} in {path}: {listed}")
        for remark in self._remarks:
            draft.say(f"licenses: {remark}")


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
