"""`name-lists`: lists of names, kept in different places, agree."""

from guards.checks.guard import Guard
from guards.checks.search.node import DottedKey
from guards.checks.search.pattern import PatternShape
from guards.config.section import Key, Section, Table, optional, required
from guards.config.shape import (
    Choice,
    Flag,
    ListOf,
    MapOf,
    Parsed,
    PatternList,
    Text,
    repository_path,
)
from guards.finding import Code
from guards.words import did_you_mean

# Maps each key that says where a list comes from to the other keys that may go with it.
_SOURCES = {
    "members": set(),
    "locked-workspaces": set(),
    "dependabot": set(),
    "folders": {"holding"},
    "table": {"paths", "pattern", "each"},
    "key": {"paths", "pattern", "each"},
    "pattern": {"paths", "within", "each"},
}
_LIST_NAMES = ListOf(Text(), may_be_empty=False)


class FolderContent(Section):
    paths = required(PatternList(), "the files, as patterns that start in the folder")
    pattern = optional(PatternShape(), "a regular expression that one of those files must match")


class NameList(Section):
    members = optional(Text(repository_path), "a workspace's manifest, for its package names")
    locked_workspaces = optional(PatternList(), "the workspaces with a lock, as `/folder`")
    dependabot = optional(Text(repository_path), "a dependabot.yml, for its cargo directories")
    folders = optional(PatternList(), "the folders whose names are the list")
    holding = optional(Table(FolderContent), "only the folders that hold such a file")
    paths = optional(PatternList(), "the files that `table`, `key` or `pattern` reads")
    table_ = optional(Text(), "a Markdown heading, for the first column of the tables under it")
    key = optional(Parsed(DottedKey), "a dotted key of a list or a table in TOML, JSON or YAML")
    pattern = optional(
        PatternShape(),
        "a regular expression, whose group 1 is the name if it has one; "
        "beside `table` or `key`, it searches what they find",
    )
    within = optional(
        PatternShape(dot_crosses_lines=True), "`pattern` searches only the matches of this one"
    )
    each = Key(Flag(), "every match of `within`, or else every file, is a list of its own", False)
    case = optional(Choice("kebab", "snake"), "respells `FooBar` as `foo-bar` or `foo_bar`")
    braces = Key(Flag(), "expands `a_{b,c}` to `a_b` and `a_c`", False)

    @property
    def source(self) -> str:
        return next((name for name in _SOURCES if name in self.written), "")

    def validate(self) -> None:
        if not self.source or ("paths" in _SOURCES[self.source] and not self.paths):
            raise self.invalid(
                "a list needs `members`, `folders`, `locked-workspaces`, `dependabot`, "
                "or `paths` with `table`, `key` or `pattern`"
            )
        for key in sorted(self.written - {self.source, "case", "braces", *_SOURCES[self.source]}):
            raise self.invalid(f"`{key}` can't go with `{self.source}`", key)


class ListRule(Section):
    all = optional(_LIST_NAMES, "every name of these lists must be in one of those of `in`")
    in_ = optional(_LIST_NAMES, "the lists that must hold the names of `all`")
    same = optional(_LIST_NAMES, "these lists must hold the same names")
    unique = optional(_LIST_NAMES, "no name may stand twice in these lists")
    except_ = Key(ListOf(Text()), "names that the rule passes over", [])
    help = optional(Text(), "what a finding advises")

    def validate(self) -> None:
        if self.written - {"except", "help"} not in ({"all", "in"}, {"same"}, {"unique"}):
            raise self.invalid("a rule has `all` with `in`, or `same`, or `unique`")


class NameLists(Section):
    table = "name-lists"

    lists = required(MapOf(Table(NameList)), "the lists, each under the name that rules call it")
    rules = required(ListOf(Table(ListRule), may_be_empty=False), "how the lists must agree")

    def validate(self) -> None:
        for rule in self.rules:
            seen: list[str] = []
            for key in ("all", "in", "same", "unique"):
                for index, name in enumerate(rule.values[key] or ()):
                    if name not in self.lists:
                        hint = did_you_mean(name, self.lists)
                        raise rule.invalid(f"there is no list `{name}`{hint}", key, index)
                    if name in seen:
                        raise rule.invalid(f"the rule names `{name}` twice", key, index)
                    seen.append(name)
            if rule.same and len(seen) == 1 and not self.lists[seen[0]].each:
                raise rule.invalid("`same` needs two lists, or one with `each`", "same")


GUARD = Guard(
    "name-lists",
    "Lists of names that are kept in different places agree.",
    Table(NameLists),
    (
        Code(
            "name-lists/missing",
            "A name is in one list, and not in another that must have it.",
            "A new workspace member has no row in the README's table of crates.",
            "Add the name where it lacks, remove it where it stands, or put it in `except`.",
        ),
        Code(
            "name-lists/duplicate",
            "A name stands twice in lists that must be `unique`.",
            "An example is in both the fast and the slow list of a test script.",
            "Remove one of the two, or put the name in `except`.",
        ),
    ),
)
