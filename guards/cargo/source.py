"""Where a package comes from, compared as cargo compares it."""

import re
from functools import cache
from typing import NamedTuple
from urllib.parse import parse_qsl, quote_plus

GIT_REFERENCES = ("tag", "branch", "rev")
COMMIT = re.compile("[0-9a-fA-F]{7,64}")

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#@]*@)?([^/?#]*)([^?#]*)")
_LOCAL_FILE = re.compile(r"^file:(?://localhost/|/(?!/))", re.IGNORECASE)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Source(NamedTuple):
    """A source's identity: neither the spelling of its URL nor a git commit is part of it."""

    kind: str
    url: str
    reference_kind: str = ""
    reference: str = ""

    @property
    def is_git(self) -> bool:
        return self.kind == "git"

    def __str__(self) -> str:
        if self == CRATES_IO:
            return "crates.io"
        query = f"?{self.reference_kind}={self.reference}" if self.reference_kind else ""
        return f"{self.kind}+{self.url}{query}"

    @property
    def order(self) -> tuple[int, int, str, str]:
        """The key by which a lock sorts packages that have the same name and version."""
        references = (*GIT_REFERENCES, "")
        kind = ("registry", "sparse", "git").index(self.kind)
        return kind, references.index(self.reference_kind), self.reference, self.url


CRATES_IO = Source("registry", "https://github.com/rust-lang/crates.io-index")


class Origin(NamedTuple):
    """A source as a lock states it."""

    source: Source
    # The URL as it is written, without the query and the commit.
    url: str
    commit: str = ""

    def spelled(self, lock_format: int = 4, *, with_commit: bool = True) -> str:
        kind, _, reference_kind, reference = self.source
        if lock_format >= 4:
            reference = quote_plus(reference, safe="*").replace("~", "%7E")
        query = f"?{reference_kind}={reference}" if reference_kind else ""
        commit = f"#{self.commit}" if self.commit and with_commit else ""
        return f"{kind}+{self.url}{query}{commit}"


@cache
def canonical_url(url: str) -> str:
    match = _URL.match(_LOCAL_FILE.sub("file:///", url))
    if not match:
        hint = "; write it as ssh://user@host/path" if re.match(r"[\w.-]+@[\w.-]+:", url) else ""
        raise ValueError(f"`{url[:200]}` is not a URL{hint}")
    scheme, user = match[1].lower(), match[2] or ""
    path = _without_dot_segments(match[4]).removesuffix("/")
    host = match[3].lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    if host == "github.com":
        scheme, path = "https", path.lower()
    return f"{scheme}://{user}{host}{_percent_encoded(path.removesuffix('.git'))}"


def _without_dot_segments(path: str) -> str:
    """Resolves `.` and `..` in a URL's path. Unlike in a file path, empty segments are kept."""
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    return "".join(f"/{segment}" for segment in kept)


def _percent_encoded(path: str) -> str:
    """Escapes the path as a lock does. A manifest may hold a raw space or non-ASCII letter."""
    return re.sub(
        r'[^!-~]|["<>`{}]',
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode(errors="replace")),
        path,
    )


def git_source(url: str, reference_kind: str = "", reference: str = "") -> Source:
    return Source("git", canonical_url(url), reference_kind, reference)


def registry_source(index: str) -> Source:
    kind = "sparse" if index.startswith("sparse+") else "registry"
    return Source(kind, canonical_url(index.removeprefix("sparse+")))


@cache
def parse_origin(text: str) -> Origin:
    kind, _, rest = text.partition("+")
    if kind in ("registry", "sparse"):
        return Origin(registry_source(rest if kind == "registry" else text), rest)
    if kind != "git":
        raise ValueError(f"`{text[:200]}` is not a registry, sparse or git source")
    rest, _, commit = rest.partition("#")
    url, _, query = rest.partition("?")
    reference = "", ""
    for key, value in parse_qsl(query, keep_blank_values=True):
        # The oldest locks say `ref` for a branch.
        if key in (*GIT_REFERENCES, "ref"):
            reference = "branch" if key == "ref" else key, value
    return Origin(git_source(url, *reference), url, commit)
