"""Holding the lists to the rules."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Outcome, no_match
from guards.checks.name_lists import ListRule, NameLists
from guards.checks.name_lists.lists import Listed, Names, Place, dependabot_folders, read_list
from guards.checks.proposal import Proposal, Trial, without_fixtures
from guards.checks.search.excerpt import whole
from guards.checks.search.markdown import headings
from guards.checks.search.searcher import Searcher
from guards.config.config import Config
from guards.errors import Unreadable, attempt
from guards.finding import Finding, Undecided
from guards.policy.folders import is_own_code
from guards.repo.text import TextFile
from guards.words import did_you_mean, some_of

# Looking for a near spelling reads a whole list, so a rule gives hints for its first names only.
_MOST_COMPARISONS = 50_000


def check(model: Model, config: Config) -> Outcome:
    searcher = Searcher(model.files, config)
    [section] = config.entries(NameLists)
    lists = {name: read_list(model, searcher, name, each) for name, each in section.lists.items()}
    for rule in section.rules:
        searcher.findings += _judge(rule, lists, searcher.undecided)
    names = sum(len(_places(listed.copies)) for listed in lists.values())
    return searcher.outcome({"lists": len(lists), "names": names, "rules": len(section.rules)})


def _judge(
    rule: ListRule, lists: dict[str, Listed], undecided: set[Undecided]
) -> Iterator[Finding]:
    sources = {name: lists[name] for name in rule.all or rule.same or rule.unique or ()}
    found = list(_duplicates(rule, sources)) if rule.unique else []
    for targets in [rule.in_] if rule.in_ else [[name] for name in rule.same or ()]:
        if all(lists[name].is_whole for name in targets):
            found += _missing(rule, sources, {name: lists[name] for name in targets})
    yield from (finding for finding in found if finding.subject not in rule.except_)

    if broken := [name for name in (*sources, *(rule.in_ or ())) if not lists[name].is_whole]:
        at = rule.location()
        reason = f"the rule needs all of {some_of(f'`{name}`' for name in broken)}"
        undecided.add(Undecided(at.path, at.line, f"{reason}, which could not be read"))
        return
    needed = {finding.subject for finding in found}
    for index, name in enumerate(rule.except_):
        if name not in needed:
            message = f"the rule holds for `{name}` without `except`{did_you_mean(name, needed)}"
            yield no_match(rule.location("except", index), name, message)


def _missing(
    rule: ListRule, sources: dict[str, Listed], targets: dict[str, Listed]
) -> Iterator[Finding]:
    """A name must be in one of the targets; in a target with `each`, in every copy."""
    wanted = {label: _places(listed.copies) for label, listed in sources.items()}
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
        # A misspelled name is one that nothing else asks for.
        spare = (
            other
            for copy in copies
            if name not in copy.places
            for other in copy.places
            if other not in held or not any(other in wanted[label] for label in holders)
        )
        hint = did_you_mean(name, spare, cutoff=0.75) if number * size < _MOST_COMPARISONS else ""
        stands = some_of(others) or "some copies"
        advice = rule.help or f"add it to {lacking}, or remove it from {stands}"
        places = (place for label in others or holders for place in wanted[label][name])
        yield Finding(
            "name-lists/missing",
            name,
            f"`{name}` is in {stands}, but not in {lacking} ({where}){hint}",
            advice,
            # With the list in it, `--since` tells one rule's finding from another's.
            tuple(place.location(f"not in {lacking}") for place in places),
            # One with a hint stands alone, so that the hint is seen.
            cause="" if hint else f"these are in {stands}, but not in {lacking} ({where})",
        )


def _duplicates(rule: ListRule, sources: dict[str, Listed]) -> Iterator[Finding]:
    """The copies of a list with `each` may share names, but not with the other lists."""
    repeated: dict[str, list[Place]] = {}
    first: dict[str, list[Place]] = {}
    for listed in sources.values():
        for name, places in (pair for copy in listed.copies for pair in copy.places.items()):
            if len(places) > 1 or name in first:
                repeated.setdefault(name, []).extend([*first.get(name, ()), *places])
        first = _places(listed.copies) | first
    for name, places in repeated.items():
        yield Finding(
            "name-lists/duplicate",
            name,
            f"`{name}` stands more than once in {some_of(sources)}",
            rule.help or "keep it in one place",
            tuple(place.location() for place in places),
        )


def _places(copies: list[Names]) -> dict[str, list[Place]]:
    united: dict[str, list[Place]] = {}
    for copy in copies:
        for name, places in copy.places.items():
            united.setdefault(name, []).extend(places)
    return united


_FEWEST_ROWS = 3
# A table with fewer of the members is a choice of them, and not meant to be whole.
_LEAST_SHARE = 0.75

# A comment, and two lists by name, of which the second must hold all of the first.
_Rule = tuple[str, Mapping[str, object]]


def propose(trial: Trial) -> Iterator[Proposal]:
    """The config has one table for this guard, so its rules are proposed together."""
    found = [*_readme_table(trial.model), *_dependabot(trial.model)]
    if found:
        rules = [{"all": [first], "in": [second]} for _, (first, second) in found]
        lists = {name: keys for _, pair in found for name, keys in pair.items()}
        comment = " ".join(comment for comment, _ in found)
        yield Proposal("name-lists", comment, {"rules": rules, "lists": lists})


def _dependabot(model: Model) -> Iterator[_Rule]:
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


def _readme_table(model: Model) -> Iterator[_Rule]:
    root = next((workspace for workspace in model.workspaces if not workspace.folder), None)
    path = next((path for path in model.files.checked if path.lower() == "readme.md"), None)
    readme = model.files.text(path) if path else None
    if root is None or not isinstance(readme, TextFile):
        return
    members = {crate.name for crate in root.members}
    # Of the headings that have the most members below them, the deepest.
    ranked = [
        (len(members & {cell.text for cell in heading.cells}), heading.level, heading.text)
        for heading in headings(whole(readme).text)
        if heading.text
    ]
    rows, _, title = max(ranked, default=(0, 0, ""))
    if rows >= max(_FEWEST_ROWS, _LEAST_SHARE * len(members)):
        lists = {"members": {"members": MANIFEST}, "readme": {"paths": [path], "table": title}}
        yield "Every member has a row in the README's table.", lists
