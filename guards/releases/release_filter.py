"""The one filter that every release passes before a fix puts it in a lock."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from guards.cargo.lock import Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, new_node
from guards.cargo.semver import Version
from guards.cargo.toolchain_file import rust_numbers
from guards.cargo.workspace import Workspace
from guards.finding import Finding
from guards.releases.advisories import HARMFUL, Advisory, Database
from guards.releases.index import Index
from guards.releases.index_rows import Release
from guards.toolchain.compiler import Compilers


class Risk(NamedTuple):
    """What a release would bring to a lock, and why a fix does not choose it."""

    kind: Literal[
        "vulnerable", "unsound", "yanked", "deleted", "rust-version", "young", "new-error", "build"
    ]
    crate: str
    version: Version
    # The rest of a sentence that starts with the release, such as "is yanked".
    predicate: str

    def __str__(self) -> str:
        return f"{self.crate} {self.version} {self.predicate}"


class ReleaseFilter:
    def __init__(
        self,
        model: Model,
        index: Index,
        database: Database | None,
        compilers: Compilers,
        min_age_days: int | None,
        is_forced: bool,
    ) -> None:
        """`model` is the repository before the fix: what a lock has there is no new risk."""
        self.index = index
        self.database = database
        self.compilers = compilers
        self.is_forced = is_forced
        # Pins that must not move, with the error that their move added.
        self.kept: dict[Slot, Finding] = {}
        # By (workspace folder, slot, version): how that release breaks the build. A version of None
        # stands for every release.
        self.breaks_build: dict[tuple[str, Slot, Version | None], str] = {}
        # The releases that a security fix needs. They skip the minimum age.
        self.urgent: set[tuple[Slot, Version]] = set()
        self.model = model
        self._min_age_days = min_age_days
        self._now = datetime.now(UTC)

    def refusal(
        self, workspace: Workspace, node: Node, *, is_required: bool = False
    ) -> Risk | None:
        """Returns why the lock may not take the release. `--force` lifts all but broken builds.

        `is_required` says that a manifest would have to change to require the release.
        """
        keys = ((workspace.folder, node.slot, version) for version in (node.version, None))
        broken = next((self.breaks_build[key] for key in keys if key in self.breaks_build), "")
        if broken and self._is_new(workspace, node):
            return Risk("build", node.name, node.version, broken)
        if self.is_forced:
            return None
        if risks := self.risks(workspace, node):
            return risks[0]
        error = self.kept.get(node.slot)
        # That guard reads no locks, so it has nothing against a transitive dependency.
        if error and error.guard == "manifest-parity" and not is_required:
            return None
        if error and self._is_new(workspace, node):
            added = f"would add an error[{error.code}]: {error.message}"
            return Risk("new-error", node.name, node.version, added)
        return None

    def faults(self, workspace: Workspace, node: Node) -> set[tuple[str, str]]:
        """Returns the release's risks regardless of the lock, to compare it with another."""
        found = self._find_risks(workspace, node, [])
        lasting = (risk for risk in found if risk.kind != "young")
        return {(risk.kind, risk.predicate if risk.kind in HARMFUL else "") for risk in lasting}

    def risks(self, workspace: Workspace, node: Node) -> list[Risk]:
        """Returns the risks that the release would add to the lock, most serious first."""
        if not self._is_new(workspace, node):
            return []
        copies = self._copies(workspace, node)
        # A release in a new semver range is compared with every copy of the crate.
        replaced = [package for package in copies if package.slot == node.slot] or copies
        return list(self._find_risks(workspace, node, [p for p in replaced if p.is_registry]))

    def advisories(self, release: Package | Node) -> list[Advisory]:
        return self.database.harming(release) if self.database else []

    def is_security_fix(self, workspace: Workspace, node: Node) -> bool:
        held = (p for p in self._copies(workspace, node) if p.slot == node.slot)
        cleared = {a for p in held for a in self.advisories(p)}.difference(self.advisories(node))
        return bool(cleared) or (node.slot, node.version) in self.urgent

    def rust_needed_by(self, workspace: Workspace, package: Package) -> str:
        """Returns the package's MSRV, or "" if it states none."""
        if not (package.origin and package.is_registry):
            return ""
        node = new_node(package.name, package.version, package.origin)
        release = self.index.release(workspace, node)
        return release.rust_version if release else ""

    def _is_new(self, workspace: Workspace, node: Node) -> bool:
        held = (p.version for p in self._copies(workspace, node) if p.slot == node.slot)
        return node.is_registry and not any(map(node.version.is_same_release, held))

    def _copies(self, workspace: Workspace, node: Node) -> list[Package]:
        lock = self.model.locks_by_path.get(workspace.lock_path)
        return list(lock.named(node.name)) if lock else []

    def _find_risks(
        self, workspace: Workspace, node: Node, replaced: list[Package]
    ) -> Iterator[Risk]:
        name, version = node.name, node.version
        for advisory in self.advisories(node):
            if not any(advisory in self.advisories(package) for package in replaced):
                said = f"is {advisory.kind} ({advisory.id}: {advisory.title})"
                is_unsound = advisory.kind == "unsound"
                yield Risk("unsound" if is_unsound else "vulnerable", name, version, said)
        release = self.index.release(workspace, node)
        if release is None:
            if node.is_registry and self.index.is_deleted(workspace, node):
                yield Risk("deleted", name, version, "is not in the registry")
            return
        if release.is_yanked:
            yield Risk("yanked", name, version, "is yanked")
        if said := self._too_new_for_compiler(workspace, release, replaced):
            yield Risk("rust-version", name, version, said)
        if said := self._too_young(workspace, release):
            yield Risk("young", name, version, said)

    def _too_new_for_compiler(
        self, workspace: Workspace, release: Release, replaced: list[Package]
    ) -> str:
        needed = rust_numbers(release.rust_version)
        compiler = self.compilers.of(workspace) if release.rust_version else None
        if not compiler or needed <= rust_numbers(compiler.version):
            return ""
        if any(needed <= rust_numbers(self.rust_needed_by(workspace, p)) for p in replaced):
            return ""
        return f"needs Rust {release.rust_version}, above {compiler.stated_by} {compiler.version}"

    def _too_young(self, workspace: Workspace, release: Release) -> str:
        age, published = self._min_age(workspace, release.node), release.published
        if not (age and published and self._now - published < age):
            return ""
        pin = release.slot, release.version
        if pin in self.urgent or pin in self._locked:
            return ""
        days = f"{age / timedelta(days=1):.6g}"
        return f"is of {published:%Y-%m-%d}, within the minimum age of {days} days"

    def _min_age(self, workspace: Workspace, node: Node) -> timedelta:
        if self._min_age_days is not None or node.origin is None:
            return timedelta(days=min(self._min_age_days or 0, timedelta.max.days))
        return self.index.config_of(workspace).min_publish_age(node.origin)

    @cached_property
    def _locked(self) -> set[tuple[Slot, Version]]:
        packages = {p for lock in self.model.live_locks.values() for p in lock.packages}
        return {(package.slot, package.version) for package in packages}
