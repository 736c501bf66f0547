"""The license policy: `[licenses]` and `[sources]` of a `deny.toml`, as cargo-deny reads them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from guards.cargo.crate import Crate
from guards.cargo.manifest import TomlReader
from guards.cargo.semver import Requirement, Version, parse_requirement
from guards.cargo.source import CRATES_IO, Origin
from guards.cargo.workspace import Workspace
from guards.checks.guard import no_match
from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.spdx import Term, parse_expression
from guards.finding import Finding
from guards.repo import paths
from guards.repo.files import Reader
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath
from guards.words import did_you_mean

_LEVELS = ("allow", "warn", "deny")
# From the loosest to the tightest.
_GIT_SPECS = ("any", "branch", "tag", "rev")
_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_REMOVED_KEYS = ("allow-osi-fsf-free", "copyleft", "default", "deny", "unlicensed")
# These include the keys that the guard does not use, so that none is taken for a typo.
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

_EXCEPTION_FILES = ("deny.exceptions.toml", ".deny.exceptions.toml", ".cargo/deny.exceptions.toml")


class Address(NamedTuple):
    """The parts of a URL that cargo-deny compares. Unlike in cargo, the path is case-sensitive."""

    host: str
    path: str


class LicenseException(NamedTuple):
    name: str
    requirement: Requirement | None
    allowed: list[Term]


class Policy:
    """`licenses` and `sources` are None where the table is absent or cannot be read."""

    def __init__(self, reader: Reader, section: LicensesEntry, workspaces: list[Workspace]) -> None:
        self.path = section.policy or ""
        self.licenses: LicenseRules | None = None
        self.sources: SourceRules | None = None
        # The exceptions of each `deny.exceptions.toml`, by its path.
        self._exceptions: dict[str, list[LicenseException]] = {}
        self._listed = {p for p in reader.files.tree.files if p.endswith(_EXCEPTION_FILES[0])}
        self.config_findings = list(self._read(reader, section)) if self.path else []
        if self.licenses and self._listed:
            folders = ("", *(workspace.folder for workspace in workspaces))
            for path in set(map(self._nearest_file, folders)):
                if path and (document := reader.toml(path)):
                    self._exceptions[path] = (
                        reader.attempt(partial(_read_exceptions, document)) or []
                    )

    def _read(self, reader: Reader, section: LicensesEntry) -> Iterator[Finding]:
        document = reader.toml(self.path)
        if document is None:
            if self.path not in reader.errors:
                message = f"the policy {self.path} does not exist"
                yield no_match(section.location("policy"), self.path, message)
            return
        reader.attempt(lambda: _refuse_mistyped_tables(document))
        if "licenses" in document.data:
            self.licenses = reader.attempt(lambda: LicenseRules(document))
        if "sources" in document.data:
            self.sources = reader.attempt(lambda: SourceRules(document))
        if not document.data.keys() & {"licenses", "sources"}:
            message = f"the policy {self.path} has neither [licenses] nor [sources]"
            yield no_match(section.location("policy"), self.path, message)

    def _nearest_file(self, folder: str) -> str:
        """cargo-deny looks from the manifest's folder upwards, wherever the policy lies."""
        folders = (folder, *paths.ancestors(folder))
        candidates = (paths.child(above, name) for above in folders for name in _EXCEPTION_FILES)
        return next((path for path in candidates if path in self._listed), "")

    def exceptions_for(self, folders: list[str]) -> list[list[LicenseException]]:
        """Return the exceptions of each distinct file that applies to these workspace folders.

        With no folders, return the exceptions of all files as one list.
        """
        if not (folders and self._exceptions):
            return [[each for path in sorted(self._exceptions) for each in self._exceptions[path]]]
        nearest = sorted(set(map(self._nearest_file, folders)))
        return [self._exceptions.get(path, []) for path in nearest]


class LicenseRules:
    def __init__(self, document: TomlFile) -> None:
        table = _DenyTable(document, (), document.data).table("licenses", _LICENSE_KEYS)
        for key in _REMOVED_KEYS:
            if key in table.values:
                cause = f"cargo-deny has removed `{key}`; list each accepted license in `allow`"
                raise document.unreadable(("licenses", key), cause)
        self.allowed = table.each("allow", _parse_single_license)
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
            return any(_matches_origin(listed, held) for listed in self._private_sources)
        publish = held.field("publish")
        if isinstance(publish, list):
            return all(registry in self._private_registries for registry in publish)
        return publish is False or (publish is None and held.field("version") is None)


class SourceRules:
    def __init__(self, document: TomlFile) -> None:
        table = _DenyTable(document, (), document.data).table("sources", _SOURCE_KEYS)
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
        """Whether the policy denies the source. One that cargo-deny only warns of passes."""
        level = self._git_level if origin.source.is_git else self._registry_level
        return level == "deny" and not (
            any(_matches_origin(listed, origin) for listed in self._listed)
            or any(_matches_origin(prefix, origin, as_prefix=True) for prefix in self._prefixes)
            or (origin.source.is_git and _owner(origin) in self._owners)
        )

    def is_too_loose(self, origin: Origin) -> bool:
        if not origin.source.is_git or self._git_level == self._registry_level == "allow":
            return False
        spec = origin.source.reference_kind or "any"
        return _GIT_SPECS.index(spec) < _GIT_SPECS.index(self.required_spec)


def _address(url: str, *, is_git: bool) -> Address:
    parts = urlsplit(url)
    if not parts.scheme:
        raise ValueError(f"`{url[:200]}` is not a URL")
    path = parts.path.removesuffix(".git").removesuffix("/") if is_git else parts.path
    return Address(parts.hostname or "", quote(path, safe="/%:@!$&'()*+,;=[]|") or "/")


def _matches_origin(listed: Address, origin: Origin, *, as_prefix: bool = False) -> bool:
    if origin.source == CRATES_IO:
        # Either of its two indexes stands for crates.io.
        is_sparse = listed.host.endswith(".crates.io") and listed.path == "/"
        return is_sparse or listed == _address(CRATES_IO.url, is_git=False)
    try:
        host, path = _address(origin.url, is_git=origin.source.is_git)
    except ValueError:
        return False
    return host == listed.host and (
        path.startswith(listed.path) if as_prefix else path == listed.path
    )


class _DenyTable:
    def __init__(self, document: TomlFile, at: KeyPath, values: dict[str, Any]) -> None:
        self.document = document
        self.at = at
        self.values = values

    def get(self, key: str, kind: type, default: Any) -> Any:
        return TomlReader(self.document, "").get(self.values, self.at, key, kind, default)

    def table(self, key: str, used: Sequence[str]) -> "_DenyTable":
        table = _DenyTable(self.document, (*self.at, key), self.get(key, dict, {}))
        table.refuse_typos(used)
        return table

    def refuse_typos(self, used: Sequence[str]) -> None:
        """Refuse a near miss of a known key. Other unknown keys may be from a newer cargo-deny."""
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


def _refuse_mistyped_tables(document: TomlFile) -> None:
    """With `[source]` for `[sources]`, half of the policy would go unenforced."""
    _DenyTable(document, (), document.data).refuse_typos(_TABLES)


def _parse_single_license(text: str) -> Term:
    term = parse_expression(text)
    if not isinstance(term, Term) or "+" in text:
        raise ValueError(f"`{text[:80]}` is not one license, such as `MIT` or `MIT WITH x`")
    return term


def _read_exceptions(document: TomlFile) -> list[LicenseException]:
    """Read a `deny.exceptions.toml`."""
    if "exceptions" not in document.data:
        raise document.file.unreadable(0, "it needs an `exceptions` list, outside any table")
    return _exceptions(_DenyTable(document, (), document.data))


def _exceptions(table: _DenyTable) -> list[LicenseException]:
    at = (*table.at, "exceptions")
    entries = table.values.get("exceptions", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise table.document.unreadable(at, "`exceptions` must be a list of tables")
    return [
        _exception(_DenyTable(table.document, (*at, i), entry)) for i, entry in enumerate(entries)
    ]


def _exception(entry: _DenyTable) -> LicenseException:
    name, version, key = entry.get("name", str, ""), entry.get("version", str, None), "version"
    if specification := entry.get("crate", str, ""):
        # `name@1.2.3` is that very version, and `name:1.2` is a requirement.
        name, mark, rest = specification.partition("@" if "@" in specification else ":")
        exact = rest if rest.strip() in ("*", "x", "X") else "=" + rest.lstrip(" =<>^~")
        version, key = {"@": exact, ":": rest}.get(mark), "crate"
    if not name or "allow" not in entry.values:
        raise entry.document.unreadable(entry.at, "an exception needs `crate` and `allow`")
    requirement = None if version is None else entry.convert(parse_requirement, version, key)
    return LicenseException(name, requirement, entry.each("allow", _parse_single_license))


def _git_address(url: str) -> Address:
    return _address(url, is_git=True)


def _plain_address(url: str) -> Address:
    return _address(url, is_git=False)


def _owner(origin: Origin) -> tuple[str, str] | None:
    try:
        host, path = _git_address(origin.url)
    except ValueError:
        return None
    return host, path.removeprefix("/").partition("/")[0].lower()
