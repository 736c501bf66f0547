"""What the names of folders and files say about what is in them."""

import re
from functools import cache

# The patterns are compiled on first use, since most checks need none of them.
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_EXAMPLES = {"examples", "example", "demos", "samples", "listings", "tutorials"}
# These say it of the folder itself; `tests` and its like only of what lies below.
_FIXTURE = {"fixture", "fixtures", "testdata", "invalid", "broken", "malformed", "corrupt"}
_FIXTURE_HOLDERS = {"test", "tests", "testing", "testsuite", "checks", "templates", "data"}
_VENDORED = {"vendor", "vendored", "third_party", "third-party", "node_modules"}
_MOVING_ON = r"(?:migrat(?:e|ing|ion)|upgrad(?:e|ing))"
_VERSION = r"(?:\bv\d|_v\d|\d[._][\dx])"
# "Upgrading" and "Migration guide" tell of the past. "Running database migrations" does not.
_HISTORY_TITLE = (
    r"(?i)change[ _-]?log|^(?:changes|history|news|releases)\b|release[ _-]notes"
    rf"|breaking[ _-]changes|^[\W\d_]*(?:how[ _-]to[ _-])?{_MOVING_ON}\W*$"
    rf"|{_MOVING_ON}s?[ _-]+(?:guides?|notes|from|to|steps|instructions)(?![a-z])"
)
_BETWEEN_VERSIONS = rf"(?i){_MOVING_ON}.*{_VERSION}|{_VERSION}.*{_MOVING_ON}"
_VERSIONED_DOCS = r"(?i)v?\d+(?:\.[\dx]+)+|version-\d.*|versioned_docs"
# In Rust source, these are ordinary names of modules.
_PAST_PAGES = r"(?i)v\d+|blog|audits"


def tells_of_history(title: str) -> bool:
    """Whether a heading or a file's name says that its text was true when it was written."""
    return bool(re.search(_HISTORY_TITLE, title) or re.search(_BETWEEN_VERSIONS, title))


def is_history(path: str) -> bool:
    """Whether it is a changelog, a migration guide or the docs of a past version."""
    *folders, name = path.split("/")
    if any(re.fullmatch(_VERSIONED_DOCS, each) for each in folders):
        return True
    if name.endswith(".rs"):
        return False
    titles = (*folders, name.rpartition(".")[0] or name)
    return (
        any(re.search(_HISTORY_TITLE, each) for each in titles)
        or any(re.fullmatch(_PAST_PAGES, each) for each in folders)
        or bool(re.search(_BETWEEN_VERSIONS, path))
    )


@cache
def is_fixture(folder: str) -> bool:
    """Whether it holds test input or a template, which may differ or be broken on purpose."""
    names = [[word.lower() for word in re.findall(_WORD, name)] for name in folder.split("/")]
    holders = (words for words in names[:-1] if words[-1:] != ["data"] or words[0] == "test")
    return (
        any(_FIXTURE.intersection(words) for words in names)
        or any(_FIXTURE_HOLDERS.intersection(words[-1:]) for words in holders)
        or ["template"] in names
    )


def is_vendored(folder: str) -> bool:
    return not _VENDORED.isdisjoint(folder.split("/"))


def is_own_code(folder: str) -> bool:
    return not (is_fixture(folder) or is_vendored(folder))


def examples_folder(folder: str) -> str | None:
    """The outermost folder of examples that this one lies in, or is."""
    names = folder.split("/")
    depth = next((n for n, name in enumerate(names, 1) if name.lower() in _EXAMPLES), None)
    return "/".join(names[:depth]) if depth else None


def nearest_root(path: str) -> tuple[int, str]:
    """A sort key that puts what is nearest the root first."""
    return path.count("/") + bool(path), path
