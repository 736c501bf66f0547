"""Comparing the copies of each entry with its source, or with each other."""

import re
from collections import Counter

from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match, select
from guards.checks.pin_copies import Finder, PinCopiesEntry, PinSource
from guards.checks.pin_copies.copies import Copy, copies_in, named_outright
from guards.checks.text_files import BEHIND_LINK, fix_advice, repeats_through_links
from guards.config.config import Config
from guards.config.section import Section
from guards.finding import Edit, Expected, Finding
from guards.policy.pin_groups import pin_groups
from guards.repo import paths
from guards.repo.files import Reader
from guards.words import count, did_you_mean, some_of

MISMATCH = "pin-copies/mismatch"


def check(model: Model, config: Config) -> Outcome:
    reader = Reader(model.files)
    findings: list[Finding] = []
    entries = [_Entry(model, config, reader, e) for e in config.entries(PinCopiesEntry)]
    for entry in entries:
        findings += entry.findings
    counts = {"pins": len(entries), "copies": sum(len(entry.copies) for entry in entries)}
    if undecided := sum(len(entry.copies) for entry in entries if entry.expected is None):
        counts["undecided"] = undecided
    return Outcome(
        findings, counts, [e for e in reader.errors.values() if not config.exclude.covers(e.path)]
    )


class _Entry:
    def __init__(
        self, model: Model, config: Config, reader: Reader, section: PinCopiesEntry
    ) -> None:
        self._model = model
        self._files = model.files
        self._reader = reader
        self._config = config
        self._section = section
        self._name: str = section.name
        self._source_places: set[tuple[str, int]] = set()
        self._is_tied = False
        self.findings: list[Finding] = []

        source = section.source
        stated = None
        if source:
            stated = self._stated(source, source.file) if source.file else self._shared_pin(source)
        self.copies = self._find_copies()
        self.expected = stated if source else self._majority()
        if self.expected:
            self._compare(self.expected)

    def _no_match(self, section: Section, key: str, message: str) -> None:
        written = section.values[key]
        subject = getattr(written, "text", None) or getattr(written, "pattern", written)
        self.findings.append(no_match(section.location(key), subject, f"`{subject}` {message}"))

    def _shared_pin(self, source: PinSource) -> Expected | None:
        crate = source.shared_pin or ""
        groups = pin_groups(self._model, self._config)
        group = next((group for group in groups if crate in group.crates), None)
        if group is None:
            hint = did_you_mean(crate, [name for group in groups for name in group.crates])
            self._no_match(source, "shared-pin", f"is in no [[shared-pins]] group{hint}")
            return None
        authority = group.section.authority
        standard = group.standard(crate)
        if standard is None:
            self._reader.take(self._model.read_crate(paths.parent(authority)))
            if not self._is_reported(authority):
                self._no_match(source, "shared-pin", f"has no pin in {authority}")
            return None
        version = (standard.dependency or standard.in_effect).spelled_version
        return Expected(version, f"the pin of {crate} in {authority}") if version else None

    def _stated(self, source: PinSource, path: str) -> Expected | None:
        found = list(copies_in(self._reader, self._config, source, [path], {path}))
        self._source_places = {(path, place.offset) for place in found}
        values = sorted({place.value for place in found})
        if len(values) == 1 and values[0]:
            return Expected(values[0], f"{path}:{found[0].file.position(found[0].offset)[0]}")
        if len(values) > 1:
            several = f"{len(values)} values in {path}, {some_of(values)}"
            self._no_match(source, _finder(source), f"finds {several}; a source is one value")
        elif path in self._reader.errors:
            if not self._is_reported(path):
                self._no_match(source, "file", f"can't be read: {self._reader.errors[path].cause}")
        elif self._files.text(path) is None:
            self._no_match(source, "file", "matches no file")
        else:
            self._no_match(source, _finder(source), f"finds no value in {path}")
        return None

    def _is_reported(self, path: str) -> bool:
        """Whether the run already says that the file is unreadable."""
        return path in self._reader.errors and not self._files.exclude.covers(path)

    def _find_copies(self) -> list[Copy]:
        places: dict[tuple[str, int], Copy] = {}
        for finder in self._section.copies:
            selected, idle = select(finder, "paths", self._files.checked)
            self.findings += idle
            named = named_outright(finder.paths.texts, selected) if finder.key else ()
            found = copies_in(self._reader, self._config, finder, selected, named)
            here = {(copy.file.path, copy.offset): copy for copy in found}
            is_explained = not selected or any(map(self._is_reported, selected))
            if here.keys() <= self._source_places and not is_explained:
                what = "only the source itself" if here else "no copy"
                where = some_of(f"`{text}`" for text in finder.paths.texts)
                self._no_match(finder, _finder(finder), f"finds {what} in {where}")
            for place, copy in here.items():
                # A pattern that reads only the start of a value must not hide the rest.
                places[place] = max(places.get(place, copy), copy, key=lambda c: len(c.value))
        copies = [copy for place, copy in places.items() if place not in self._source_places]
        repeats = repeats_through_links(self._files, (copy.file for copy in copies))
        return [copy for copy in copies if copy.file.path not in repeats]

    def _not_allowed(self, copies: list[Copy]) -> list[Copy]:
        holders = {copy.file.path for copy in copies}
        allowed = {path for path in holders if self._config.is_allowed(MISMATCH, self._name, path)}
        return [copy for copy in copies if copy.file.path not in allowed]

    def _majority(self) -> Expected | None:
        votes = Counter(copy.value for copy in self._not_allowed(self.copies) or self.copies)
        if not votes:
            return None
        most = max(votes.values())
        leaders = [value for value in votes if votes[value] == most]
        self._is_tied = len(leaders) > 1
        reason = "the highest of a tie" if self._is_tied else "majority"
        return Expected(max(leaders, key=_natural_order), reason)

    def _compare(self, expected: Expected) -> None:
        wrong = [copy for copy in self.copies if copy.value != expected.value]
        if not wrong:
            return
        links = set(filter(self._files.tree.is_link, {copy.file.path for copy in wrong}))
        outcomes: dict[Copy, Edit | str] = {}
        for copy in wrong:
            if self._is_tied:
                outcomes[copy] = "no value has a majority; choose one, or give the entry a `source`"
            elif copy.file.path in links:
                outcomes[copy] = BEHIND_LINK
            else:
                outcomes[copy] = copy.rewrite(expected.value)
        counted = [outcomes[copy] for copy in self._not_allowed(wrong)]
        refusals = [outcome for outcome in counted if isinstance(outcome, str)]
        fixable = len(counted) - len(refusals)
        verb = "is" if len(counted) == 1 else "are"
        self.findings.append(
            Finding(
                MISMATCH,
                self._name,
                f"{count(len(counted), 'copy')} of {self._name} {verb} not {expected.value}",
                fix_advice(fixable, refusals),
                tuple(
                    copy.file.location(copy.offset, copy.value, [e] if isinstance(e, Edit) else [])
                    for copy, e in outcomes.items()
                ),
                fixable=bool(fixable),
                expected=expected._replace(holders=len(self.copies) - len(wrong)),
            )
        )


def _finder(section: Finder) -> str:
    return "pattern" if section.pattern else "key"


def _natural_order(value: str) -> tuple[list[str], str]:
    """12.10 is above 12.9."""
    return [part.zfill(40) for part in re.split("([0-9]+)", value)], value
