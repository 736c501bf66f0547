"""Searching the files of each entry, for one finding a rule."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.api_paths.bindings import Neighbours
from guards.checks.api_paths.rules import ApiPathsEntry, Rule, Rules
from guards.checks.api_paths.sites import FileSites, Site
from guards.checks.guard import Outcome, no_match, select, undecided_count
from guards.checks.proposal import Proposal, Trial, without_fixtures
from guards.checks.text_files import BEHIND_LINK, duplicate_symlinks, fix_advice, searchable_files
from guards.config.config import Config
from guards.finding import Edit, Finding, Undecided
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust import spell

_IN_DOUBT = "another path of the same import may mean the new item of its name"
# By path and offset, so that a place which two entries cover counts once.
_Places = dict[tuple[str, int], tuple[TextFile, Edit | str]]


def check(model: Model, config: Config) -> Outcome:
    reader = Reader(model.files)
    search, unresolved = RuleSearch(model, config, reader), None
    findings: list[Finding] = []
    searched: set[str] = set()
    stated: set[Rule] = set()
    for entry in config.entries(ApiPathsEntry):
        rules = Rules(entry.moved, entry.banned)
        stated.update(rules.stated)
        selected, idle = select(entry, "paths", model.files.checked)
        findings += idle
        wanted = selected
        if entry.resolves:
            from guards.checks.api_paths.unresolved import Unresolved, may_hold_docs

            unresolved = unresolved or Unresolved(model)
            wanted = selected if rules.stated else list(filter(may_hold_docs, selected))
        texts = set()
        for file in searchable_files(reader, config, wanted):
            texts.add(file.path)
            search.add(file, rules)
            if unresolved and entry.resolves:
                reader.attempt(partial(unresolved.add, file, entry, rules))
        if selected and not texts and reader.errors.keys().isdisjoint(selected):
            message = "`paths` leaves no text file to search"
            findings.append(no_match(entry.location("paths"), selected[0], message))
        searched |= texts

    findings += [*search.findings(), *(unresolved.findings() if unresolved else ())]
    undecided = [*search.undecided(), *(unresolved.undecided if unresolved else ())]
    counts = {"files": len(searched)} | ({"rules": len(stated)} if stated else {})
    counts |= {"paths": unresolved.count} if unresolved else {}
    # A crate whose manifest cannot be read is one whose paths go unchecked.
    unread = (
        [e for e in model.read_errors.values() if e.path.endswith(MANIFEST)] if unresolved else []
    )
    return Outcome(
        findings, counts | undecided_count(undecided), [*reader.errors.values(), *unread], undecided
    )


class RuleSearch:
    """The places that rules match, in files that may each have rules of their own."""

    def __init__(self, model: Model, config: Config, reader: Reader) -> None:
        self._files, self._config, self._reader = model.files, config, reader
        self._neighbours = Neighbours(reader)
        self._results: list[tuple[Rules, FileSites]] = []

    def add(self, file: TextFile, rules: Rules, is_meant: Callable[[Site], bool] = bool) -> None:
        """The sites of one `use` tree share an edit, so one that is not meant drops them all."""
        if not any(root in file.text for root in rules.roots):
            return

        @cache
        def is_allowed(rule: Rule) -> bool:
            return self._config.is_allowed(rule.code, spell(rule.old), file.path)

        found = self._reader.attempt(partial(FileSites, file, rules, is_allowed, self._neighbours))
        if found and (found.sites or found.undecided):
            dropped = {site for site in found.sites if not is_meant(site)}
            edits = {site.outcome for site in dropped if isinstance(site.outcome, Edit)}
            found.sites = [
                site._replace(outcome=_IN_DOUBT) if site.outcome in edits else site
                for site in found.sites
                if site not in dropped
            ]
            self._results.append((rules, found))

    @cached_property
    def _distinct(self) -> list[tuple[Rules, FileSites]]:
        repeats = duplicate_symlinks(self._files, (found.file for _, found in self._results))
        return [(rules, found) for rules, found in self._results if found.file.path not in repeats]

    def undecided(self) -> list[Undecided]:
        by_place = {
            (found.file.path, offset): Undecided(
                found.file.path, found.file.position(offset)[0], reason
            )
            for _, found in self._distinct
            for offset, reason in found.undecided.items()
        }
        return list(by_place.values())

    def findings(self) -> list[Finding]:
        by_rule: dict[Rule, _Places] = {}
        for rules, found in self._distinct:
            file = found.file
            is_link = self._files.tree.is_link(file.path)
            final = {
                rule: rule._replace(new=rule.new and rules.resolve(rule.old))
                for rule in {site.rule for site in found.sites}
            }
            for rule, offset, outcome in found.sites:
                places = by_rule.setdefault(final[rule], {})
                places[file.path, offset] = file, BEHIND_LINK if is_link and outcome else outcome
        return [_finding(rule, places) for rule, places in by_rule.items()]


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


_COMMENT = "Paths in docs and templates name something in the in-tree crates."


def propose(trial: Trial) -> Iterator[Proposal]:
    folders = (manifest.folder for manifest in trial.model.manifests)
    # A template is no fixture here: nothing else would notice its old paths.
    patterns = without_fixtures(folder for folder in folders if "template" not in folder.lower())
    proposal = Proposal("api-paths", _COMMENT, [{"paths": patterns, "resolve": True}])
    outcome = check(trial.model, trial.config(proposal))
    if outcome.counts.get("paths"):
        yield proposal
