"""The rules of one entry, and where they send a path."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from guards.config.section import Key, Section, optional
from guards.config.shape import Flag, ListOf, MapOf, Parsed, PatternList, Text
from guards.rust import RustPath, is_under, spell
from guards.rust.fragments import Sought

MOVED = "api-paths/moved"
BANNED = "api-paths/banned"
UNRESOLVED = "api-paths/unresolved"
NO_SOURCE = "api-paths/no-source"


def read_path(text: str) -> RustPath:
    written = text.strip().removeprefix("::").split("::")
    path = tuple(part.strip().removeprefix("r#") for part in written)
    if all(map(str.isidentifier, path)):
        return path
    hint = ""
    if path[-1] == "*":
        hint = "; a rule for a module covers all below it, so leave `::*` out"
    elif "-" in text:
        hint = "; a path spells a crate's `-` as `_`"
    raise ValueError(f"`{text[:80]}` is not a Rust path such as `my_crate::module::Item`{hint}")


def matches_crate(pattern: str, crate: str) -> bool:
    return fnmatchcase(crate.replace("_", "-"), pattern.replace("_", "-"))


def is_itself(name: str, imported: RustPath | None) -> bool:
    """Whether an import gives a crate, or a type from any module, its own name."""
    return imported == (name,) or (name[0].isupper() and (imported or ())[-1:] == (name,))


class Rule(NamedTuple):
    old: RustPath
    # None for a banned path, and `old` again for one that is right.
    new: RustPath | None
    advice: str = ""

    @property
    def code(self) -> str:
        return BANNED if self.new is None else MOVED


class RuleMatch(NamedTuple):
    """A rule, and the segments of a path that it matches."""

    rule: Rule
    start: int
    end: int


class Rules:
    def __init__(self, moved: dict[str, RustPath], banned: dict[str, str]) -> None:
        stated = [Rule(read_path(old), new) for old, new in moved.items()]
        stated += [Rule(read_path(old), None, advice) for old, advice in banned.items()]
        self.stated = stated
        self.roots = tuple(sorted({rule.old[0] for rule in stated}))
        # For rules that start at an imported name: what it stands for, and the config's own rules.
        self.imported: RustPath = ()
        self._as_stated: dict[RustPath, Rule] = {}
        # A replacement is right, so it outranks any shorter rule that it begins with.
        self._rules = {new: Rule(new, new) for new in moved.values()}
        self._rules |= {rule.old: rule for rule in stated}
        self._longest = max(map(len, self._rules), default=0)
        above = {old[:length] for old in self._rules for length in range(len(old))}
        new_roots = {new[0] for new in moved.values()}.difference(self.roots)
        words = new_roots.union(*(rule.old for rule in stated))
        whole_crates = {rule.old[0] for rule in stated if len(rule.old) == 1}
        self.sought = Sought(self.roots, new_roots, words, whole_crates, above)
        self._above_stale = {
            old[:length] for old, new, _ in stated if old != new for length in range(len(old))
        }
        # No path starts at a type, so `Type::method` may follow any module.
        self._types = {old[0] for old, _, _ in stated if len(old) > 1 and old[0][0].isupper()}

    def hit(self, path: RustPath) -> RuleMatch | None:
        """The longest rule for the path, unless that says it is right."""
        starts = [0, *(at for at in range(1, len(path)) if path[at] in self._types)]
        hits = (
            RuleMatch(self._rules[path[start:end]], start, end)
            for start in starts
            for end in range(start + 1, min(len(path), start + self._longest) + 1)
            if path[start:end] in self._rules
        )
        best = max(hits, key=lambda hit: hit.end, default=None)
        return best if best and best.rule.new != best.rule.old else None

    def resolve(self, path: RustPath) -> RustPath:
        """Where the path is now, after every move in a chain."""
        for _ in self.stated:
            hit = self.hit(path)
            if hit is None or hit.rule.new is None:
                break
            path = (*path[: hit.start], *hit.rule.new, *path[hit.end :])
        return path

    def are_stale_below(self, path: RustPath) -> bool:
        return path in self._above_stale

    def are_stale_through(self, name: str, imported: RustPath) -> bool:
        """Whether an import lets a stale path start at a name with which no rule does."""
        prefix = self._prefix(imported)
        return self.are_stale_below(prefix) and prefix != (name,)

    def _prefix(self, imported: RustPath) -> RustPath:
        return imported[-1:] if imported[-1] in self._types else imported

    def through(self, name: str, imported: RustPath) -> "Rules":
        """The rules below an import, for the paths that start at its name."""
        prefix = self._prefix(imported)
        home = self.resolve(prefix)
        below = {
            (name, *old[len(prefix) :]): rule
            for old, rule in self._rules.items()
            if is_under(old, prefix) and old != prefix
        }

        def target(written: RustPath, rule: Rule) -> RustPath:
            new = self.resolve(rule.old)
            if rule.new == rule.old or new == (*home, *written[1:]):
                return written
            # An import that has moved may be left as it is, so nothing new is built on it.
            return (name, *new[len(prefix) :]) if home == prefix and is_under(new, prefix) else new

        moved = {spell(old): target(old, rule) for old, rule in below.items() if rule.new}
        rules = Rules(moved, {spell(old): r.advice for old, r in below.items() if r.new is None})
        rules.imported, rules._as_stated, rules._types = imported, below, set()
        return rules

    def as_stated(self, rule: Rule) -> Rule:
        return self._as_stated.get(rule.old, rule)


class ApiPathsEntry(Section):
    table = "api-paths"

    paths = Key(PatternList(), "the text files to search", ["**"])
    moved = Key(MapOf(Parsed(read_path), read_path), "each old path, and its new one", {})
    banned = Key(MapOf(Text(), read_path), "each path, and what to do instead", {})
    resolve = optional(Flag(), "judge paths by the crates' source; default: if there is no rule")
    crates = Key(ListOf(Text()), "dependencies to resolve too; in-tree crates always are", [])

    @property
    def resolves(self) -> bool:
        has_rules = bool(self.moved or self.banned)
        return bool(self.crates) or not has_rules if self.resolve is None else self.resolve

    def names(self, crate: str) -> bool:
        return any(matches_crate(pattern, crate) for pattern in self.crates)

    def validate(self) -> None:
        _check_rules(self)


def _check_rules(entry: ApiPathsEntry) -> None:
    if not (entry.moved or entry.banned or entry.resolves):
        raise entry.invalid("without `resolve`, the entry needs a rule in `moved` or `banned`")
    if entry.crates and not entry.resolves:
        raise entry.invalid("`crates` can't go with `resolve = false`", "crates")
    seen: set[RustPath] = set()
    for table, rules in (("moved", entry.moved), ("banned", entry.banned)):
        for old in rules:
            if read_path(old) in seen:
                raise entry.invalid(f"`{old}` already has a rule", table, old)
            seen.add(read_path(old))
    moves = {read_path(old): new for old, new in entry.moved.items() if read_path(old) != new}
    banned = set(map(read_path, entry.banned))
    settled: set[RustPath] = set()
    for old in entry.moved:
        path, chain = read_path(old), set()
        while path in moves and path not in settled:
            if path in chain:
                raise entry.invalid(f"the moves from `{old}` run in a circle", "moved", old)
            chain.add(path)
            path = moves[path]
        if path in banned:
            raise entry.invalid(f"`{old}` moves to `{spell(path)}`, which is banned", "moved", old)
        settled |= chain
