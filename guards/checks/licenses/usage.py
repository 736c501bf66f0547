"""Which crates the workspaces use and so need a row, and loading the inventory of those rows."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.checks.guard import no_match, select
from guards.checks.licenses import LicensesEntry
from guards.checks.licenses.inventory import Inventory, SheetFile, csv_cell
from guards.errors import Unreadable, attempt
from guards.finding import Finding, Location, Undecided
from guards.repo import paths
from guards.repo.patterns import Glob

_MAY_LACK = "crates may lack a row"

_NEW_HEADERS = {
    "name": "Package Name",
    "version": "Version",
    "license": "License (SPDX)",
    "source": "Source",
    "repository": "Repository URL",
    "description": "Description",
}


class Use(NamedTuple):
    """One reason for a row: a lock's entry, a member's dependency, or a member itself."""

    name: str
    workspace: Workspace
    # The lock entry. None for a member, and for a dependency that no lock resolves.
    package: Package | None
    member: Crate | None = None
    dependency: Dependency | None = None

    @property
    def path(self) -> str:
        return self.member.manifest.path if self.member else self.workspace.lock_path


class LoadedInventory(NamedTuple):
    inventory: Inventory
    exists: bool


class KnownCrates:
    """The crates that any lock or manifest names, whether or not the inventory covers it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def locked(self) -> set[Package]:
        """The distinct entries of all live locks."""
        return set[Package]().union(*(lock.packages for lock in self.model.live_locks.values()))

    @cached_property
    def _locked_names(self) -> set[str]:
        return {package.name.lower() for package in self.locked}

    @cached_property
    def held(self) -> dict[str, list[Package]]:
        """The entries of all live locks, and the in-tree crates, by lowercase name."""
        local = (Package(c.name, c.version) for c in self.model.crates if c.version)
        distinct = {(p.order, p.commit): p for p in sorted({*self.locked, *local}, key=_origin_url)}
        by_name: dict[str, list[Package]] = {}
        for key in sorted(distinct):
            by_name.setdefault(distinct[key].name.lower(), []).append(distinct[key])
        return by_name

    @cached_property
    def _declared_names(self) -> set[str]:
        manifests = self.model.manifests
        names = {declaration.crate for m in manifests for declaration in m.declarations}
        return {name.lower() for name in names.union(manifest.name for manifest in manifests)}

    def is_named(self, name: str) -> bool:
        """Whether a checked lock or manifest names the crate, given in lowercase."""
        return name in self._locked_names or name in self._declared_names

    def key_of(self, name: str) -> str:
        """The crate that a row's name means, in lowercase. People mix up `-` and `_`."""
        key = name.lower()
        return key if self.is_named(key) else self._by_hyphenated.get(key.replace("_", "-"), key)

    @cached_property
    def _by_hyphenated(self) -> dict[str, str]:
        return {
            name.replace("_", "-"): name
            for name in sorted({*self._locked_names, *self._declared_names})
        }

    def may_be_hidden(self, name: str) -> bool:
        """Whether a lock or manifest that could not be read may name the crate."""
        return (
            self._words_in_unread_files is None
            or name.replace("_", "-") in self._words_in_unread_files
        )

    @cached_property
    def _words_in_unread_files(self) -> set[str] | None:
        if self.model.left_out:
            return None
        words = self.words_in([*self.unread_locks, *self.broken_manifests])
        return None if words is None else {word.replace("_", "-") for word in words}

    @cached_property
    def unread_locks(self) -> list[str]:
        return sorted(self.model.lock_paths - {k.path for k in self.model.live_locks.values()})

    @cached_property
    def broken_manifests(self) -> list[str]:
        return [path for path in self.model.files.named(MANIFEST) if path in self.model.read_errors]

    def words_in(self, files: Iterable[str]) -> set[str] | None:
        """Return the lowercase words in the files, or None if one of them cannot be opened."""
        words: set[str] = set()
        for path in files:
            file = self.model.files.text(path)
            if isinstance(file, Unreadable):
                return None
            words.update(re.findall(r"[\w-]+", file.text.lower()) if file else ())
        return words


class Usage:
    """What the workspaces that the inventory covers depend on."""

    def __init__(self, model: Model, section: LicensesEntry) -> None:
        self.model = model
        self.known = KnownCrates(model)
        self._section = section
        roots = [workspace.manifest.path for workspace in model.workspaces]
        selected, self.config_findings = select(section, "paths", roots, "workspace")
        covered = set(selected)
        self.workspaces = [w for w in model.workspaces if w.manifest.path in covered]
        self.locks = {w: lock for w in self.workspaces if (lock := model.live_locks.get(w))}
        self._direct = {w for w in self.workspaces if section.direct_only.names(w.folder)}
        self.config_findings += self._unmatched_direct_only()

    def undecided(self) -> Iterator[Undecided]:
        """Report the workspaces whose dependencies cannot all be seen."""
        for workspace in self.workspaces:
            manifest = workspace.manifest.path
            if workspace.lock_path in self.model.read_errors:
                yield Undecided(workspace.lock_path, 1, f"{_MAY_LACK}: the lock cannot be read")
            elif not workspace.is_complete:
                yield Undecided(
                    manifest, 1, f"{_MAY_LACK}: a manifest of the workspace cannot be read"
                )
            elif workspace not in self._direct and self._unlocked.get(workspace):
                yield Undecided(
                    manifest, 1, f"{_MAY_LACK}: no lock lists the indirect dependencies"
                )
        for path in self.model.left_out:
            if paths.base_name(path) == LOCK:
                yield Undecided(path, 1, f"{_MAY_LACK}: the sparse checkout lacks this lock")

    def _unmatched_direct_only(self) -> Iterator[Finding]:
        folders = [workspace.folder for workspace in self.workspaces]
        folders += map(paths.parent, self.known.broken_manifests)
        for index, text in enumerate(self._section.direct_only.texts):
            if not any(map(Glob(text.removeprefix("!")).names, folders)):
                message = f"`{text}` is not the folder of a workspace that the inventory covers"
                yield no_match(self._section.location("direct-only", index), text, message)

    @cached_property
    def packages(self) -> set[Package]:
        """The distinct entries of the covered locks."""
        if len(self.locks) == len(self.model.live_locks):
            return self.known.locked
        return set[Package]().union(*(lock.packages for lock in self.locks.values()))

    @cached_property
    def _unlocked(self) -> dict[Workspace, set[str]]:
        """The third-party crates that each workspace without a lock declares."""
        unlocked = (workspace for workspace in self.workspaces if workspace not in self.locks)
        return {w: {use.name for use in self.declared(w, self._section.kinds)} for w in unlocked}

    @property
    def crate_names(self) -> set[str]:
        """The third-party crates of the covered workspaces."""
        return {p.name for p in self.packages if p.source}.union(*self._unlocked.values())

    def folders_with(self, package: Package) -> list[str]:
        """Return the folders of the covered workspaces that use the package."""
        locked = (
            w
            for w, lock in self.locks.items()
            for p in lock.named(package.name)
            if (p.slot, p.pin) == (package.slot, package.pin)
        )
        if package.source is None:
            unlocked = [w for w in self._unlocked if self._path_crates(w, package)]
        else:
            unlocked = [w for w, names in self._unlocked.items() if package.name in names]
        return [workspace.folder for workspace in (*locked, *unlocked)]

    def holders(self, packages: set[Package]) -> Iterator[tuple[Workspace, Lock, Package]]:
        if not packages:
            return
        for workspace, lock in self.locks.items():
            for package in sorted(packages.intersection(lock.packages), key=lambda p: p.order):
                yield workspace, lock, package

    def uses(self, recorded: Collection[str]) -> dict[str, list[Use]]:
        """Return, by name, the uses of each crate that needs a row and is not in `recorded`."""
        unrecorded = {p for p in self.packages if p.source and p.name.lower() not in recorded}
        exempt = self._exempt()
        needed = {package for package in unrecorded if package.name.lower() not in exempt}
        found = [
            Use(package.name, workspace, package)
            for workspace, _, package in self.holders(needed)
            if workspace not in self._direct
        ]
        for workspace in self.workspaces:
            if workspace in self._direct:
                found += self.declared(workspace, self._section.kinds, recorded)
                members = workspace.members if self._section.members else ()
                found += (
                    Use(member.name, workspace, None, member)
                    for member in members
                    if member.name.lower() not in recorded
                )
            elif workspace not in self.locks:
                declared = self.declared(workspace, self._section.kinds, recorded)
                found += (use for use in declared if use.name.lower() not in exempt)
        by_name: dict[str, list[Use]] = {}
        for use in found:
            by_name.setdefault(use.name, []).append(use)
        return by_name

    def _exempt(self) -> set[str]:
        """The third-party crates in the locks of the `direct-only` workspaces."""
        locks = [self.locks[workspace] for workspace in self._direct if workspace in self.locks]
        names = {p.name.lower() for lock in locks for p in lock.packages if p.source}
        # Exempt the words in a broken lock too, or each crate in it would become a finding.
        is_direct = self._section.direct_only.names
        broken = {
            *self.known.broken_manifests,
            *self.model.read_errors.keys() & self.model.lock_paths,
        }
        folders = {folder for folder in map(paths.parent, broken) if is_direct(folder)}
        unread = [path for path in self.known.unread_locks if paths.parent(path) in folders]
        return names | (self.known.words_in(unread) or set())

    def declared(
        self, workspace: Workspace, kinds: Collection[str], skipped: Collection[str] = ()
    ) -> Iterator[Use]:
        """Yield the members' dependencies that come from a registry or from git."""
        lock = self.locks.get(workspace)
        for member in workspace.members:
            for dependency in member.dependencies:
                name = dependency.crate
                if dependency.kind not in kinds or name.lower() in skipped:
                    continue
                if dependency.pin.form == "path":
                    continue
                package = _locked_entry(lock, member, dependency) if lock else None
                if package:
                    is_third_party = package.source is not None
                else:
                    is_third_party = self.pin(workspace, dependency).form != "path"
                if is_third_party:
                    yield Use(name, workspace, package, member, dependency)

    def pin(self, workspace: Workspace, dependency: Dependency) -> Pin:
        """The dependency's pin, or that of the `[patch]` entry that takes its place."""
        source = workspace.settings.source_of(dependency.pin)
        if source is None:
            return dependency.pin
        for patch in workspace.patches:
            is_for_source = workspace.settings.patched_url(patch) == source.url
            if is_for_source and patch.pin and patch.crate == dependency.crate:
                crate = self.model.crate(patch.pin.folder) if patch.pin.form == "path" else None
                version = crate.version if crate else None
                if version is None or dependency.pin.accepts(version):
                    return patch.pin
        return dependency.pin

    def location(self, use: Use) -> Location:
        if use.dependency:
            return use.dependency.declared.location(str(use.dependency.pin))
        if use.member:
            manifest = use.member.manifest
            at = (manifest.package_key, "name")
            return manifest.document.location(at, str(use.member.version or ""))
        assert use.package is not None
        return self.locks[use.workspace].location(use.package, "name", use.package.short_pin)

    def local_crates(self, package: Package) -> list[Crate]:
        """Return the path crates that match a lock entry, preferring covered workspaces."""
        holders = (
            w for w in self.workspaces if w not in self.locks or self.locks[w].named(package.name)
        )
        loaded = [crate for w in holders for crate in self._path_crates(w, package)]
        return loaded or _same_name_and_version(self.model.crates, package)

    def _path_crates(self, workspace: Workspace, package: Package) -> list[Crate]:
        return _same_name_and_version(path_closure(self.model, workspace)[0], package)

    def declarers(self, key: str) -> tuple[str, list[str]]:
        """For a crate in no lock, return its declared name and the workspaces' folders."""
        found = [
            (n, w.folder) for w, names in self._unlocked.items() for n in names if n.lower() == key
        ]
        return min(found)[0] if found else "", [folder for _, folder in found]


def load_inventory(usage: Usage, section: LicensesEntry) -> LoadedInventory | Unreadable:
    """Read the inventory. A file that is missing or blank reads as a header with no rows."""
    files, path = usage.model.files, section.inventory
    headers, encoding = section.columns.by_role, section.encoding

    def read() -> LoadedInventory:
        data = files.tree.read(path)
        if data is None and files.tree.is_link(path):
            raise Unreadable(path, "it is behind a symlink that leads to no file within the root")
        file = SheetFile(path, data or b"", encoding)
        if data and file.text.strip():
            inventory = Inventory(path, data, headers, encoding)
            inventory.group_rows(usage.known.key_of)
            return LoadedInventory(inventory, exists=True)
        delimiter = "\t" if path.lower().endswith(".tsv") else ","
        titles = [*(_NEW_HEADERS | headers).values(), "Notes"]
        header = delimiter.join(map(csv_cell, titles)) + file.newline
        bare = Inventory(path, file.encode(file.storable(header)), headers, encoding)
        return LoadedInventory(bare, exists=data is not None)

    return attempt(read)


def _origin_url(package: Package) -> str:
    return package.origin.url if package.origin else ""


def _same_name_and_version(crates: Iterable[Crate], package: Package) -> list[Crate]:
    return [c for c in crates if c.name == package.name and c.version == package.version]


def _locked_entry(lock: Lock, member: Crate, dependency: Dependency) -> Package | None:
    """Return the lock entry that a member's dependency resolves to."""
    own = [package for package in lock.named(member.name) if package.source is None]
    own.sort(key=lambda package: package.version != member.version)
    edges = lock.dependencies(own[0]) if own else []
    fitting = [p for p in edges if p.name == dependency.crate and dependency.pin.accepts(p.version)]
    package = max(
        fitting, key=lambda p: (p.source == dependency.pin.source, p.version), default=None
    )
    return lock.follow(package.replace) if package and package.replace else package
