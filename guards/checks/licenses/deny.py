"""The `[licenses]` and `[sources]` tables of a `deny.toml`, read as cargo-deny reads them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from guards.cargo.crate import Crate
from guards.cargo.manifest import TomlReader
from guards.cargo.semver import Requirement, Version, parse_requirement
from guards.cargo.source import CRATES_IO, Origin
from guards.checks.licenses.spdx import Term, parse_expression
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.words import did_you_mean

_LEVELS = ("allow", "warn", "deny")
# From the loosest to the tightest.
_GIT_SPECS = ("any", "branch", "tag", "rev")
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_REMOVED_KEYS = ("allow-osi-fsf-free", "copyleft", "default", "deny", "unlicensed")
# With those that are not used here, so that no valid key is searched for a typo.
_TABLES = ("advisories", "bans", "graph", "licenses", "output", "sources")
_LICENSE_KEYS = (
    *("allow", "exceptions", "private", "clarify", "confidence-threshold", "include-build"),
    *("include-dev", "unused-allowed-license", "unused-license-exception", "version"),
)
_SOURCE_KEYS = (
    *("allow-git", "allow-org", "allow-registry", "private", "required-git-spec"),
    *("unknown-git", "unknown-registry", "unused-allowed-source"),
)

Item = TypeVar("Item")


class Address(NamedTuple):
    """What cargo-deny compares of a URL. Unlike cargo, it minds the case of the path."""

    host: str
    path: str


def address(url: str, *, is_git: bool) -> Address:
    parts = urlsplit(url)
    if not parts.scheme:
        raise ValueError(f"`{url[:200]}` is not a URL")
    path = parts.path.removesuffix(".git").removesuffix("/") if is_git else parts.path
    return Address(parts.hostname or "", quote(path, safe="/%:@!$&'()*+,;=[]|") or "/")


def _names(listed: Address, origin: Origin, *, as_prefix: bool = False) -> bool:
    if origin.source == CRATES_IO:
        # Either of its two indexes stands for crates.io.
        is_sparse = listed.host.endswith(".crates.io") and listed.path == "/"
        return is_sparse or listed == address(CRATES_IO.url, is_git=False)
    try:
        host, path = address(origin.url, is_git=origin.source.is_git)
    except ValueError:
        return False
    return host == listed.host and (
        path.startswith(listed.path) if as_prefix else path == listed.path
    )


class _Table:
    def __init__(self, document: TomlFile, at: KeyPath, values: dict[str, Any]) -> None:
        self.document = document
        self.at = at
        self.values = values

    def get(self, key: str, kind: type, default: Any) -> Any:
        return TomlReader(self.document, "").get(self.values, self.at, key, kind, default)

    def table(self, key: str, used: Sequence[str]) -> "_Table":
        table = _Table(self.document, (*self.at, key), self.get(key, dict, {}))
        table.refuse_typos(used)
        return table

    def refuse_typos(self, used: Sequence[str]) -> None:
        """Keys that newer versions add are passed over, but not one that is nearly a used key."""
        for name in self.values:
            if name not in used and (hint := did_you_mean(name, used, cutoff=0.8)):
                raise self.document.unreadable((*self.at, name), f"unknown key `{name}`{hint}")

    def convert(self, convert: Callable[[str], Item], text: str, *at: str | int) -> Item:
        try:
            return convert(text)
        except ValueError as error:
            raise self.document.unreadable((*self.at, *at), str(error)) from None

    def each(
        self, key: str, convert: Callable[[str], Item], default: Sequence[str] = ()
    ) -> list[Item]:
        texts = self.get(key, list, default)
        return [self.convert(convert, text, key, index) for index, text in enumerate(texts)]

    def choice(self, key: str, choices: Sequence[str], default: str) -> str:
        value: str = self.get(key, str, default)
        if value not in choices:
            cause = f"`{key}` must be one of {', '.join(choices)}"
            raise self.document.unreadable((*self.at, key), cause)
        return value


def refuse_mistyped_tables(document: TomlFile) -> None:
    """With `[source]` for `[sources]`, half of the policy would go unenforced."""
    _Table(document, (), document.data).refuse_typos(_TABLES)


class LicenseException(NamedTuple):
    name: str
    requirement: Requirement | None
    allowed: list[Term]


class LicenseRules:
    def __init__(self, document: TomlFile) -> None:
        table = _Table(document, (), document.data).table("licenses", _LICENSE_KEYS)
        for key in _REMOVED_KEYS:
            if key in table.values:
                cause = f"cargo-deny has removed `{key}`; list each accepted license in `allow`"
                raise document.unreadable(("licenses", key), cause)
        self.allowed = table.each("allow", _licensee)
        self._exceptions = _exceptions(table)
        private = table.table("private", ("ignore", "ignore-sources", "registries"))
        self.ignores_private: bool = private.get("ignore", bool, False)
        self._private_registries = private.each("registries", str)
        self._private_sources = private.each("ignore-sources", _git_address)

    def allowed_for(
        self, name: str, version: Version | None, more: list[LicenseException]
    ) -> list[Term]:
        """Only the first exception that matches counts."""
        for exception in (*self._exceptions, *more):
            wanted = exception.requirement
            if exception.name == name and (not wanted or (version and wanted.matches(version))):
                return [*exception.allowed, *self.allowed]
        return self.allowed

    def is_private(self, held: Crate | Origin) -> bool:
        if isinstance(held, Origin):
            return any(_names(listed, held) for listed in self._private_sources)
        publish = held.field("publish")
        if isinstance(publish, list):
            return all(registry in self._private_registries for registry in publish)
        return publish is False or (publish is None and held.field("version") is None)


def _licensee(text: str) -> Term:
    term = parse_expression(text)
    if not isinstance(term, Term) or "+" in text:
        raise ValueError(f"`{text[:80]}` is not one license, such as `MIT` or `MIT WITH x`")
    return term


def read_exceptions(document: TomlFile) -> list[LicenseException]:
    """A `deny.exceptions.toml`."""
    if "exceptions" not in document.data:
        raise document.file.unreadable(0, "it needs an `exceptions` list, outside any table")
    return _exceptions(_Table(document, (), document.data))


def _exceptions(table: _Table) -> list[LicenseException]:
    at = (*table.at, "exceptions")
    entries = table.values.get("exceptions", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise table.document.unreadable(at, "`exceptions` must be a list of tables")
    return [_exception(_Table(table.document, (*at, i), entry)) for i, entry in enumerate(entries)]


def _exception(entry: _Table) -> LicenseException:
    name, version, key = entry.get("name", str, ""), entry.get("version", str, None), "version"
    if specification := entry.get("crate", str, ""):
        # `name@1.2.3` is that very version, and `name:1.2` is a requirement.
        name, mark, rest = specification.partition("@" if "@" in specification else ":")
        exact = rest if rest.strip() in ("*", "x", "X") else "=" + rest.lstrip(" =<>^~")
        version, key = {"@": exact, ":": rest}.get(mark), "crate"
    if not name or "allow" not in entry.values:
        raise entry.document.unreadable(entry.at, "an exception needs `crate` and `allow`")
    requirement = None if version is None else entry.convert(parse_requirement, version, key)
    return LicenseException(name, requirement, entry.each("allow", _licensee))


def _git_address(url: str) -> Address:
    return address(url, is_git=True)


def _plain_address(url: str) -> Address:
    return address(url, is_git=False)


class SourceRules:
    def __init__(self, document: TomlFile) -> None:
        table = _Table(document, (), document.data).table("sources", _SOURCE_KEYS)
        self._git_level = table.choice("unknown-git", _LEVELS, "warn")
        self._registry_level = table.choice("unknown-registry", _LEVELS, "warn")
        self.required_spec = table.choice("required-git-spec", _GIT_SPECS, "any")
        self._listed = table.each("allow-registry", _plain_address, [CRATES_IO.url])
        self._listed += table.each("allow-git", _git_address)
        self._prefixes = table.each("private", _plain_address)
        owners = table.table("allow-org", tuple(_HOSTS))
        self._owners = {
            (host, owner) for key, host in _HOSTS.items() for owner in owners.each(key, str.lower)
        }

    def denies(self, origin: Origin) -> bool:
        """What cargo-deny only warns of passes."""
        level = self._git_level if origin.source.is_git else self._registry_level
        return level == "deny" and not (
            any(_names(listed, origin) for listed in self._listed)
            or any(_names(prefix, origin, as_prefix=True) for prefix in self._prefixes)
            or (origin.source.is_git and _owner(origin) in self._owners)
        )

    def is_too_loose(self, origin: Origin) -> bool:
        if not origin.source.is_git or self._git_level == self._registry_level == "allow":
            return False
        spec = origin.source.reference_kind or "any"
        return _GIT_SPECS.index(spec) < _GIT_SPECS.index(self.required_spec)


def _owner(origin: Origin) -> tuple[str, str] | None:
    try:
        host, path = _git_address(origin.url)
    except ValueError:
        return None
    return host, path.removeprefix("/").partition("/")[0].lower()
