"""Checking the lists against the rules, and proposing `[name-lists]` to `init`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Outcome, no_match
from guards.checks.name_lists import ListRule, NameLists
from guards.checks.name_lists.lists import (
    ListCopy,
    LoadedList,
    Place,
    dependabot_folders,
    read_list,
)
from guards.checks.proposal import Proposal, Trial, without_fixtures
from guards.checks.search.excerpt import file_excerpt
from guards.checks.search.markdown import headings
from guards.checks.search.searcher import Searcher
from guards.config.config import Config
from guards.errors import Unreadable, attempt
from guards.finding import Finding, Undecided
from guards.policy.folders import is_own_code
from guards.repo.text import TextFile
from guards.words import did_you_mean, some_of

# Looking for a near spelling reads a whole list, so a rule gives hints for its first names only.
_MAX_COMPARISONS = 50_000

_MIN_ROWS = 3
# A table with a smaller share of the members is a selection, and not meant to be complete.
_MIN_SHARE_OF_MEMBERS = 0.75

# A comment, and two lists by name, of which the second must hold all of the first.
_Rule = tuple[str, Mapping[str, object]]


def check(model: Model, config: Config) -> Outcome:
    searcher = Searcher(model.files, config)
    [section] = config.entries(NameLists)
    lists = {name: read_list(model, searcher, name, each) for name, each in section.lists.items()}
    for rule in section.rules:
        searcher.findings += _rule_findings(rule, lists, searcher.undecided)
    names = sum(len(_merged_places(listed.copies)) for listed in lists.values())
    return searcher.outcome({"lists": len(lists), "names": names, "rules": len(section.rules)})


def _rule_findings(
    rule: ListRule, lists: dict[str, LoadedList], undecided: set[Undecided]
) -> Iterator[Finding]:
    sources = {name: lists[name] for name in rule.all or rule.same or rule.unique or ()}
    found = list(_duplicate_findings(rule, sources)) if rule.unique else []
    target_groups = [rule.in_] if rule.in_ else [[name] for name in rule.same or ()]
    for targets in target_groups:
        if all(lists[name].is_complete for name in targets):
            found += _missing_findings(rule, sources, {name: lists[name] for name in targets})
    yield from (finding for finding in found if finding.subject not in rule.except_)

    if broken := [name for name in (*sources, *(rule.in_ or ())) if not lists[name].is_complete]:
        at = rule.location()
        reason = f"the rule needs all of {some_of(f'`{name}`' for name in broken)}"
        undecided.add(Undecided(at.path, at.line, f"{reason}, which could not be read"))
        return
    needed = {finding.subject for finding in found}
    for index, name in enumerate(rule.except_):
        if name not in needed:
            message = f"the rule holds for `{name}` without `except`{did_you_mean(name, needed)}"
            yield no_match(rule.location("except", index), name, message)


def _missing_findings(
    rule: ListRule, sources: dict[str, LoadedList], targets: dict[str, LoadedList]
) -> Iterator[Finding]:
    """A name must be in one of the targets; in a target with `each`, in every copy."""
    wanted = {label: _merged_places(listed.copies) for label, listed in sources.items()}
    held = {
        name
        for listed in targets.values()
        for name in set(listed.copies[0].places).intersection(*(c.places for c in listed.copies))
    }
    absent = sorted(set().union(*wanted.values()) - held)
    copies = [copy for listed in targets.values() for copy in listed.copies]
    holding = Counter(name for copy in copies for name in copy.places)
    size = holding.total()
    lacking = " or ".join(targets)
    for number, name in enumerate(absent):
        holders = [label for label in wanted if name in wanted[label]]
        others = [label for label in holders if label not in targets]
        starts = (str(copy.start) for copy in copies if name not in copy.places)
        where = some_of(starts, total=len(copies) - holding[name])
        # Suggest only names that could be typos, leaving out those that the rule accounts for.
        spare = (
            other
            for copy in copies
            if name not in copy.places
            for other in copy.places
            if other not in held or not any(other in wanted[label] for label in holders)
        )
        hint = did_you_mean(name, spare, cutoff=0.75) if number * size < _MAX_COMPARISONS else ""
        stands = some_of(others) or "some copies"
        advice = rule.help or f"add it to {lacking}, or remove it from {stands}"
        places = (place for label in others or holders for place in wanted[label][name])
        yield Finding(
            "name-lists/missing",
            name,
            f"`{name}` is in {stands}, but not in {lacking} ({where}){hint}",
            advice,
            # Naming the list lets `--since` tell one rule's finding from another's.
            tuple(place.location(f"not in {lacking}") for place in places),
            # A finding with a hint is not grouped with others, so that the hint is shown.
            cause="" if hint else f"these are in {stands}, but not in {lacking} ({where})",
        )


def _duplicate_findings(rule: ListRule, sources: dict[str, LoadedList]) -> Iterator[Finding]:
    """The copies of a list with `each` may share names, but not with the other lists."""
    repeated: dict[str, list[Place]] = {}
    first: dict[str, list[Place]] = {}
    for listed in sources.values():
        for name, places in (pair for copy in listed.copies for pair in copy.places.items()):
            if len(places) > 1 or name in first:
                repeated.setdefault(name, []).extend([*first.get(name, ()), *places])
        first = _merged_places(listed.copies) | first
    for name, places in repeated.items():
        yield Finding(
            "name-lists/duplicate",
            name,
            f"`{name}` stands more than once in {some_of(sources)}",
            rule.help or "keep it in one place",
            tuple(place.location() for place in places),
        )


def _merged_places(copies: list[ListCopy]) -> dict[str, list[Place]]:
    united: dict[str, list[Place]] = {}
    for copy in copies:
        for name, places in copy.places.items():
            united.setdefault(name, []).extend(places)
    return united


def propose(trial: Trial) -> Iterator[Proposal]:
    """The config has one table for this guard, so its rules are proposed together."""
    found = [*_readme_rule(trial.model), *_dependabot_rule(trial.model)]
    if found:
        rules = [{"all": [first], "in": [second]} for _, (first, second) in found]
        lists = {name: keys for _, pair in found for name, keys in pair.items()}
        comment = " ".join(comment for comment, _ in found)
        yield Proposal("name-lists", comment, {"rules": rules, "lists": lists})


def _dependabot_rule(model: Model) -> Iterator[_Rule]:
    locked = [workspace.folder for workspace in model.live_locks]
    for path in (".github/dependabot.yml", ".github/dependabot.yaml"):
        file = model.files.text(path)
        if isinstance(file, TextFile) and any(map(is_own_code, locked)):
            listed = attempt(partial(dependabot_folders, model, file))
            if not isinstance(listed, Unreadable) and listed.names:
                lists = {"locked-workspaces": without_fixtures(locked)}, {"dependabot": path}
                comment = "Dependabot watches every workspace that has a lock."
                yield comment, {"locked": lists[0], "dependabot": lists[1]}
                return


def _readme_rule(model: Model) -> Iterator[_Rule]:
    root = next((workspace for workspace in model.workspaces if not workspace.folder), None)
    path = next((path for path in model.files.checked if path.lower() == "readme.md"), None)
    readme = model.files.text(path) if path else None
    if root is None or not isinstance(readme, TextFile):
        return
    members = {crate.name for crate in root.members}
    # Choose the heading whose tables name the most members, and the deepest one in a tie.
    ranked = [
        (len(members & {cell.text for cell in heading.cells}), heading.level, heading.text)
        for heading in headings(file_excerpt(readme).text)
        if heading.text
    ]
    rows, _, title = max(ranked, default=(0, 0, ""))
    if rows >= max(_MIN_ROWS, _MIN_SHARE_OF_MEMBERS * len(members)):
        lists = {"members": {"members": MANIFEST}, "readme": {"paths": [path], "table": title}}
        yield "Every member has a row in the README's table.", lists
