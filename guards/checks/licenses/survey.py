"""What the workspaces use: which crates need a row, and which names are still in use."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import MANIFEST, Workspace
from guards.checks.guard import no_match, select
from guards.checks.licenses import LicensesEntry
from guards.errors import Unreadable
from guards.finding import Finding, Location
from guards.repo import paths
from guards.repo.patterns import Glob


class Use(NamedTuple):
    """One reason for a row: a lock's entry, a member's dependency, or a member itself."""

    name: str
    workspace: Workspace
    # The lock's entry. None for a member, and for a dependency that no lock settles.
    package: Package | None
    member: Crate | None = None
    dependency: Dependency | None = None

    @property
    def path(self) -> str:
        return self.member.manifest.path if self.member else self.workspace.lock_path


class Survey:
    def __init__(self, model: Model, section: LicensesEntry) -> None:
        self.model = model
        self._section = section
        roots = [workspace.manifest.path for workspace in model.workspaces]
        selected, self.config_findings = select(section, "paths", roots, "workspace")
        covered = set(selected)
        self.workspaces = [w for w in model.workspaces if w.manifest.path in covered]
        self.locks = {w: lock for w in self.workspaces if (lock := model.live_locks.get(w))}
        self._direct = {w for w in self.workspaces if section.direct_only.names(w.folder)}
        self.config_findings += self._idle_direct_only()
        # Workspaces of which a part can't be read.
        self.undecided = sum(
            not w.is_complete or w.lock_path in model.read_errors for w in self.workspaces
        )

    def _idle_direct_only(self) -> Iterator[Finding]:
        folders = [w.folder for w in self.workspaces] + [*map(paths.parent, self._broken_manifests)]
        for index, text in enumerate(self._section.direct_only.texts):
            if not any(map(Glob(text.removeprefix("!")).names, folders)):
                message = f"`{text}` is not the folder of a workspace that the inventory covers"
                yield no_match(self._section.location("direct-only", index), text, message)

    @cached_property
    def packages(self) -> set[Package]:
        """The distinct entries of the covered locks."""
        return set[Package]().union(*(lock.packages for lock in self.locks.values()))

    def holders(self, packages: set[Package]) -> Iterator[tuple[Workspace, Lock, Package]]:
        for workspace, lock in self.locks.items() if packages else ():
            for package in sorted(packages.intersection(lock.packages), key=lambda p: p.order):
                yield workspace, lock, package

    def uses(self, recorded: Collection[str]) -> dict[str, list[Use]]:
        """By crate, the uses of each that needs a row and whose lowercase name has none."""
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
        # One broken lock is one finding, not one more for each crate that it would excuse.
        is_direct = self._section.direct_only.names
        broken = {*self._broken_manifests, *self.model.read_errors.keys() & self.model.lock_paths}
        folders = {folder for folder in map(paths.parent, broken) if is_direct(folder)}
        unread = [path for path in self._unread_locks if paths.parent(path) in folders]
        return names | (self._words_in(unread) or set())

    def declared(
        self, workspace: Workspace, kinds: Collection[str], skipped: Collection[str] = ()
    ) -> Iterator[Use]:
        """The members' dependencies that have a source."""
        lock = self.locks.get(workspace)
        for member in workspace.members:
            for dependency in member.dependencies:
                name = dependency.crate
                if dependency.kind not in kinds or name.lower() in skipped:
                    continue
                if dependency.pin.form == "path":
                    continue
                package = _settled(lock, member, dependency) if lock else None
                if package.source if package else self.pin(workspace, dependency).form != "path":
                    yield Use(name, workspace, package, member, dependency)

    def pin(self, workspace: Workspace, dependency: Dependency) -> Pin:
        """The dependency's pin, or that of the `[patch]` entry that takes its place."""
        source = workspace.settings.source_of(dependency.pin)
        for patch in workspace.patches if source else ():
            is_aimed = source and workspace.settings.patched_url(patch) == source.url
            if is_aimed and patch.pin and patch.crate == dependency.crate:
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

    @cached_property
    def held(self) -> dict[str, list[Package]]:
        """By lowercase name, what any live lock holds, and each in-tree crate."""
        packages = set[Package]().union(*(k.packages for k in self.model.live_locks.values()))
        local = (Package(c.name, c.version) for c in self.model.crates if c.version)
        distinct = {(p.order, p.commit): p for p in sorted({*packages, *local}, key=_spelling)}
        by_name: dict[str, list[Package]] = {}
        for key in sorted(distinct):
            by_name.setdefault(distinct[key].name.lower(), []).append(distinct[key])
        return by_name

    def local_crate(self, package: Package) -> Crate | None:
        return self._local_crates.get((package.name, package.version.text))

    @cached_property
    def _local_crates(self) -> dict[tuple[str, str], Crate]:
        return {(crate.name, str(crate.version)): crate for crate in self.model.crates}

    @cached_property
    def _declared_names(self) -> set[str]:
        manifests = self.model.manifests
        names = {declaration.crate for m in manifests for declaration in m.declarations}
        return {name.lower() for name in names.union(manifest.name for manifest in manifests)}

    def is_named(self, name: str) -> bool:
        """Whether a checked lock or manifest names the crate, given in lowercase."""
        return name in self.held or name in self._declared_names

    def may_be_hidden(self, name: str) -> bool:
        """Whether a lock or manifest that is not understood may name the crate."""
        return self._hidden is None or name in self._hidden

    @cached_property
    def _hidden(self) -> set[str] | None:
        if self.model.left_out:
            return None
        return self._words_in([*self._unread_locks, *self._broken_manifests])

    @cached_property
    def _unread_locks(self) -> list[str]:
        return sorted(self.model.lock_paths - {k.path for k in self.model.live_locks.values()})

    @cached_property
    def _broken_manifests(self) -> list[str]:
        return [path for path in self.model.files.named(MANIFEST) if path in self.model.read_errors]

    def _words_in(self, files: Iterable[str]) -> set[str] | None:
        """None if one of the files can't even be opened."""
        words: set[str] = set()
        for path in files:
            file = self.model.files.text(path)
            if isinstance(file, Unreadable):
                return None
            words.update(re.findall(r"[\w-]+", file.text.lower()) if file else ())
        return words


def _spelling(package: Package) -> str:
    return package.origin.url if package.origin else ""


def _settled(lock: Lock, member: Crate, dependency: Dependency) -> Package | None:
    """The entry that the lock gives a member's dependency."""
    own = [package for package in lock.named(member.name) if package.source is None]
    own.sort(key=lambda package: package.version != member.version)
    edges = lock.dependencies(own[0]) if own else []
    fitting = [p for p in edges if p.name == dependency.crate and dependency.pin.accepts(p.version)]
    package = max(
        fitting, key=lambda p: (p.source == dependency.pin.source, p.version), default=None
    )
    return lock.follow(package.replace) if package and package.replace else package
