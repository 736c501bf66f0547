"""Searching the files of each entry, for one finding a rule."""

from functools import cache, partial

from guards.cargo.model import Model
from guards.checks.api_paths.neighbours import Neighbours
from guards.checks.api_paths.rules import ApiPathsEntry, Rule, Rules, spell
from guards.checks.api_paths.sites import FileSites
from guards.checks.guard import Outcome, no_match, select
from guards.checks.text_files import BEHIND_LINK, fix_advice, repeats_through_links, searchable
from guards.config.config import Config
from guards.finding import Edit, Finding, Undecided
from guards.repo.files import Reader
from guards.repo.text import TextFile

# By path and offset, so that a place which two entries cover counts once.
_Places = dict[tuple[str, int], tuple[TextFile, Edit | str]]


def check(model: Model, config: Config) -> Outcome:
    files, reader = model.files, Reader(model.files)
    neighbours = Neighbours(reader)

    @cache
    def is_allowed(path: str, rule: Rule) -> bool:
        return config.is_allowed(rule.code, spell(rule.old), path)

    findings: list[Finding] = []
    searched: set[str] = set()
    stated: set[Rule] = set()
    results: list[tuple[Rules, FileSites]] = []
    for entry in config.entries(ApiPathsEntry):
        rules = Rules(entry.moved, entry.banned)
        stated.update(rules.stated)
        selected, idle = select(entry, "paths", files.checked)
        findings += idle
        texts = set()
        for file in searchable(reader, config, selected):
            texts.add(file.path)
            if not any(root in file.text for root in rules.roots):
                continue
            allowed_here = partial(is_allowed, file.path)
            found = reader.attempt(partial(FileSites, file, rules, allowed_here, neighbours))
            if found and (found.sites or found.undecided):
                results.append((rules, found))
        if selected and not texts and reader.errors.keys().isdisjoint(selected):
            message = "`paths` leaves no text file to search"
            findings.append(no_match(entry.location("paths"), selected[0], message))
        searched |= texts

    repeats = repeats_through_links(files, (found.file for _, found in results))
    undecided: dict[tuple[str, int], Undecided] = {}
    by_rule: dict[Rule, _Places] = {}
    for rules, found in results:
        file = found.file
        if file.path in repeats:
            continue
        for offset, reason in found.undecided.items():
            undecided[file.path, offset] = Undecided(file.path, file.position(offset)[0], reason)
        is_link = files.tree.is_link(file.path)
        final = {
            rule: rule._replace(new=rule.new and rules.resolve(rule.old))
            for rule in {site.rule for site in found.sites}
        }
        for rule, offset, outcome in found.sites:
            places = by_rule.setdefault(final[rule], {})
            places[file.path, offset] = file, BEHIND_LINK if is_link and outcome else outcome
    findings += (_finding(rule, places) for rule, places in by_rule.items())
    counts = {"files": len(searched), "rules": len(stated)}
    return Outcome(
        findings,
        counts | ({"undecided": len(undecided)} if undecided else {}),
        reader.errors.values(),
        undecided.values(),
    )


def _finding(rule: Rule, places: _Places) -> Finding:
    old = spell(rule.old)
    locations = tuple(
        file.location(offset, old, [outcome] if isinstance(outcome, Edit) else [])
        for (_, offset), (file, outcome) in places.items()
    )
    if rule.new is None:
        return Finding(rule.code, old, f"`{old}` is banned", rule.advice, locations)
    fixable = sum(bool(location.edits) for location in locations)
    refusals = [outcome for _, outcome in places.values() if outcome and isinstance(outcome, str)]
    message = f"`{old}` has moved to `{spell(rule.new)}`"
    return Finding(rule.code, old, message, fix_advice(fixable, refusals), locations, fixable > 0)
