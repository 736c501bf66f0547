"""Comparing the copies of each entry with its source, or with each other."""

import re
from collections import Counter

from guards.cargo.model import Model
from guards.checks.guard import Outcome
from guards.checks.pin_copies import Finder, PinCopiesEntry, PinSource
from guards.checks.pin_copies.copies import Copy, Scalars, copies_in
from guards.checks.search.searcher import Searcher
from guards.checks.text_files import duplicate_symlinks, fix_advice
from guards.config.config import Config
from guards.finding import Edit, Expected, Finding, Undecided
from guards.policy.pin_groups import pin_groups
from guards.repo import paths
from guards.words import count, did_you_mean, some_of

MISMATCH = "pin-copies/mismatch"
_NO_SOURCE = "its source gives no value"
_TIE = "no value has a majority; choose one, or give the entry a `source`"


def check(model: Model, config: Config) -> Outcome:
    searcher, scalars = Searcher(model.files, config), Scalars()
    entries = [_EntryCheck(model, searcher, scalars, e) for e in config.entries(PinCopiesEntry)]
    copies = sum(len(entry.copies) for entry in entries)
    return searcher.outcome({"pins": len(entries), "copies": copies})


class _EntryCheck:
    def __init__(
        self, model: Model, searcher: Searcher, scalars: Scalars, section: PinCopiesEntry
    ) -> None:
        self._model = model
        self._searcher = searcher
        self._scalars = scalars
        self._config = searcher.config
        self._section = section
        self._name: str = section.name
        self._source_places: set[tuple[str, int, int]] = set()
        self._is_tied = False

        source = section.source
        # The value, or why it is not known.
        stated: Expected | str = ""
        if source:
            stated = (
                self._value_in_file(source, source.file)
                if source.file
                else self._shared_pin_version(source)
            )
        self.copies = self._find_copies()
        expects_expression = isinstance(stated, Expected) and "${{" in stated.value
        judged = []
        for copy in self.copies:
            if source and isinstance(stated, str):
                self._mark_undecided(copy, stated)
            elif "${{" in copy.value and not expects_expression:
                self._mark_undecided(
                    copy, "it is an expression, whose value only the workflow's run knows"
                )
            else:
                judged.append(copy)
        if judged:
            self._compare(
                judged, stated if isinstance(stated, Expected) else self._majority(judged)
            )

    def _mark_undecided(self, copy: Copy, why: str) -> None:
        line = copy.file.position(copy.start)[0]
        reason = f"`{copy.value}` is not compared with {self._name}: {why}"
        self._searcher.undecided.add(Undecided(copy.file.path, line, reason))

    def _shared_pin_version(self, source: PinSource) -> Expected | str:
        crate = source.shared_pin or ""
        groups = pin_groups(self._model, self._config)
        group = next((group for group in groups if crate in group.crates), None)
        if group is None:
            hint = did_you_mean(crate, [name for group in groups for name in group.crates])
            self._searcher.no_match(source, "shared-pin", f"is in no [[shared-pins]] group{hint}")
            return _NO_SOURCE
        authority = group.section.authority
        standard = group.standard(crate)
        if standard is None:
            self._searcher.reader.take(self._model.read_crate(paths.parent(authority)))
            if authority not in self._searcher.reader.errors:
                self._searcher.no_match(source, "shared-pin", f"has no pin in {authority}")
            return _NO_SOURCE
        version = (standard.dependency or standard.in_effect).spelled_version
        pin = f"the pin of {crate} in {authority}"
        return Expected(version, pin) if version else f"{pin} spells no version"

    def _value_in_file(self, source: PinSource, path: str) -> Expected | str:
        searcher = self._searcher
        found = list(copies_in(searcher, source, [path], [path]))
        self._source_places = {copy.place for copy in found}
        values = sorted({copy.value for copy in found})
        if len(values) == 1 and values[0]:
            return Expected(values[0], f"{path}:{found[0].file.position(found[0].start)[0]}")
        if len(values) > 1:
            several = f"{len(values)} values in {path}, {some_of(values)}"
            searcher.no_match(
                source, _finder_key(source), f"finds {several}; a source is one value"
            )
        elif searcher.files.text(path) is None:
            searcher.no_match(source, "file", "matches no file")
        elif path not in searcher.reader.errors:
            searcher.no_match(source, _finder_key(source), f"finds no value in {path}")
        return _NO_SOURCE

    def _find_copies(self) -> list[Copy]:
        searcher = self._searcher
        places: dict[tuple[str, int, int], Copy] = {}
        for finder in self._section.copies:
            selected = searcher.select(finder)
            found = list(copies_in(searcher, finder, selected, finder.paths.texts))
            is_explained = not selected or not searcher.reader.errors.keys().isdisjoint(selected)
            if {copy.place for copy in found} <= self._source_places and not is_explained:
                what = "only the source itself" if found else "no copy"
                where = some_of(f"`{text}`" for text in finder.paths.texts)
                searcher.no_match(finder, _finder_key(finder), f"finds {what} in {where}")
            for copy in found:
                places[copy.place] = max(places.get(copy.place, copy), copy, key=_rank)
        copies = [copy for place, copy in places.items() if place not in self._source_places]
        repeats = duplicate_symlinks(searcher.files, (copy.file for copy in copies))
        return [copy for copy in copies if copy.file.path not in repeats]

    def _not_allowed(self, copies: list[Copy]) -> list[Copy]:
        holders = {copy.file.path for copy in copies}
        allowed = {path for path in holders if self._config.is_allowed(MISMATCH, self._name, path)}
        return [copy for copy in copies if copy.file.path not in allowed]

    def _majority(self, copies: list[Copy]) -> Expected:
        votes = Counter(copy.value for copy in self._not_allowed(copies) or copies)
        most = max(votes.values())
        leaders = [value for value in votes if votes[value] == most]
        self._is_tied = len(leaders) > 1
        reason = "the highest of a tie" if self._is_tied else "majority"
        return Expected(max(leaders, key=_natural_order), reason)

    def _compare(self, copies: list[Copy], expected: Expected) -> None:
        value, as_read = expected.value, self._scalars.as_read
        wrong = [copy for copy in copies if copy.value != value or as_read(copy) != value]
        if not wrong:
            return
        from guards.checks.pin_copies.rewrite import rewrite

        tree = self._searcher.files.tree
        outcomes = {
            copy: _TIE if self._is_tied else rewrite(copy, value, self._scalars, tree)
            for copy in wrong
        }
        found = {copy: as_read(copy) if copy.value == value else copy.value for copy in wrong}
        misread = {found[copy] for copy in wrong if copy.value == value}
        counted = [outcomes[copy] for copy in self._not_allowed(wrong)]
        refusals = [outcome for outcome in counted if isinstance(outcome, str)]
        fixable = len(counted) - len(refusals)
        verb = "is" if len(counted) == 1 else "are"
        self._searcher.findings.append(
            Finding(
                MISMATCH,
                self._name,
                f"{count(len(counted), 'copy')} of {self._name} {verb} not {expected.value}",
                fix_advice(fixable, refusals),
                tuple(
                    copy.file.location(copy.start, found[copy], [e] if isinstance(e, Edit) else [])
                    for copy, e in outcomes.items()
                ),
                fixable=bool(fixable),
                expected=expected._replace(holders=len(copies) - len(wrong)),
                notes=tuple(f"without quotes, {value} is the number {n}" for n in misread),
            )
        )


def _rank(copy: Copy) -> tuple[int, bool]:
    """Of two copies at one place, prefer the longer value, and then the one that is no alias."""
    return len(copy.value), not (copy.node and copy.node.is_alias)


def _finder_key(section: Finder) -> str:
    return "pattern" if section.pattern else "key"


def _natural_order(value: str) -> tuple[list[str], str]:
    """A sort key under which 12.10 is above 12.9."""
    return [part.zfill(40) for part in re.split("([0-9]+)", value)], value
