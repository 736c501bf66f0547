"""Holding the lists to the rules."""

from collections import Counter
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match
from guards.checks.name_lists import NameLists, Rule
from guards.checks.name_lists.lists import Listed, Names, read_list
from guards.checks.name_lists.place import Place
from guards.checks.search.searcher import Searcher
from guards.config.config import Config
from guards.finding import Finding, Undecided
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


def _judge(rule: Rule, lists: dict[str, Listed], undecided: set[Undecided]) -> Iterator[Finding]:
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
    rule: Rule, sources: dict[str, Listed], targets: dict[str, Listed]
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


def _duplicates(rule: Rule, sources: dict[str, Listed]) -> Iterator[Finding]:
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
