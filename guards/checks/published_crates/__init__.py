"""`published-crates`: a crate is developed here, but everyone consumes its registry release."""

from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Guard
from guards.config.section import Section, Table, required
from guards.config.shape import ListOf, Text, repository_path
from guards.finding import Code
from guards.repo import paths

_REPIN = "Publish the in-tree version, then `guards repin CRATE --version VERSION`."


def _package_folder(text: str) -> str:
    path = repository_path(text)
    return paths.parent(path) if paths.base_name(path) == MANIFEST else path


class PublishedCrateEntry(Section):
    table = "published-crates"

    path = required(Text(_package_folder), "the crate's folder")


GUARD = Guard(
    "published-crates",
    "A crate that is developed here is consumed as its registry release.",
    ListOf(Table(PublishedCrateEntry)),
    (
        Code(
            "published-crates/requirement",
            "The lower bound of a requirement on the crate is not its in-tree version.",
            'The tree has 0.2.1, and a manifest says `"0.2"`, which 0.2.0 would meet.',
            _REPIN,
        ),
        Code(
            "published-crates/source",
            "A manifest takes the crate by path or from git.",
            '`artifacts = { path = "../artifacts" }`, while other crates bring in the release.',
            _REPIN,
        ),
        Code(
            "published-crates/lock-version",
            "A lock holds another release than the in-tree version.",
            "The tree has 0.2.1, and an example's lock still holds 0.2.0.",
            _REPIN,
        ),
        Code(
            "published-crates/lock-source",
            "A lock uses a copy of the crate that is not from a registry.",
            "An example reaches the in-tree copy through another crate's path dependency.",
            _REPIN,
        ),
    ),
)
