"""The one filter that every release passes before a fix puts it in a lock."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property

from guards.cargo.lock import Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node
from guards.cargo.semver import Version
from guards.cargo.workspace import Workspace
from guards.finding import Finding
from guards.fix_result.left import Risk
from guards.releases.advisories import HARMFUL, Advisory, Database
from guards.releases.index import Index


class ReleaseFilter:
    def __init__(
        self,
        model: Model,
        index: Index,
        database: Database | None,
        min_age_days: int | None,
        is_lifted: bool,
    ) -> None:
        """`model` is the repository before the fix: what a lock has there is no new risk."""
        self.index = index
        self.database = database
        self.is_lifted = is_lifted
        # Pins that must not move, with the error that their move added.
        self.kept: dict[Slot, Finding] = {}
        # Releases that a security fix needs. They do not wait.
        self.urgent: set[tuple[Slot, Version]] = set()
        self.model = model
        self._min_age_days = min_age_days
        self._risks: dict[tuple[str, Slot, Version], list[Risk]] = {}

    def refusal(self, workspace: Workspace, node: Node, *, is_urgent: bool = False) -> Risk | None:
        if self.is_lifted:
            return None
        risks = self.risks(workspace, node)
        if risk := next((r for r in risks if not (is_urgent and r.kind == "young")), None):
            return risk
        if (error := self.kept.get(node.slot)) and self._is_new(workspace, node):
            return Risk("new-error", node.name, node.version, error.code, error.message)
        return None

    def faults(self, workspace: Workspace, node: Node) -> set[tuple[str, str]]:
        """What is wrong with the release, whatever the lock holds, to weigh it against another."""
        found = self._find_risks(workspace, node, set())
        return {(r.kind, r.fact * (r.kind in HARMFUL)) for r in found if r.kind != "young"}

    def risks(self, workspace: Workspace, node: Node) -> list[Risk]:
        """What the release would bring to the workspace's lock, the gravest first."""
        key = workspace.folder, node.slot, node.version
        if key not in self._risks:
            is_new = self._is_new(workspace, node)
            had = self._advisories_held(workspace, node)
            self._risks[key] = list(self._find_risks(workspace, node, had)) if is_new else []
        is_urgent = key[1:] in self.urgent
        return [risk for risk in self._risks[key] if not (is_urgent and risk.kind == "young")]

    def advisories(self, release: Package | Node) -> list[Advisory]:
        return self.database.harming(release) if self.database else []

    def is_security_fix(self, workspace: Workspace, node: Node) -> bool:
        is_needed = (node.slot, node.version) in self.urgent
        return is_needed or bool(self._cleared_by(workspace, node))

    def _is_new(self, workspace: Workspace, node: Node) -> bool:
        held = (p.version for p in self._copies(workspace, node) if p.slot == node.slot)
        return node.is_registry and not any(map(node.version.is_same_release, held))

    def _copies(self, workspace: Workspace, node: Node) -> list[Package]:
        lock = self.model.locks_by_path.get(workspace.lock_path)
        return list(lock.named(node.name)) if lock else []

    def _advisories_held(self, workspace: Workspace, node: Node) -> set[Advisory]:
        """Those of the pin that it replaces; for a new range, those of any copy."""
        copies = self._copies(workspace, node)
        replaced = [package for package in copies if package.slot == node.slot] or copies
        return {advisory for package in replaced for advisory in self.advisories(package)}

    def _find_risks(self, workspace: Workspace, node: Node, had: set[Advisory]) -> Iterator[Risk]:
        name, version = node.name, node.version
        for advisory in self.advisories(node):
            if advisory not in had:
                is_unsound = advisory.kind == "unsound"
                yield Risk(
                    "unsound" if is_unsound else "vulnerable",
                    name,
                    version,
                    advisory.id,
                    advisory.title,
                )
        release = self.index.release(workspace, node)
        if release is None:
            return
        if release.is_yanked:
            yield Risk("yanked", name, version)
        promised = _rust_version(workspace)
        if promised and _numbers(release.rust_version) > _numbers(promised):
            yield Risk("rust-version", name, version, release.rust_version, promised)
        age = self._min_age(workspace, node)
        published = release.published
        is_young = age and published and datetime.now(UTC) - published < age
        if is_young and not (
            (node.slot, version[:4]) in self._locked or self._is_urgent(workspace, node)
        ):
            days = f"{age / timedelta(days=1):.6g}"
            yield Risk("young", name, version, f"{published:%Y-%m-%d}", days)

    def _min_age(self, workspace: Workspace, node: Node) -> timedelta:
        if self._min_age_days is not None or node.origin is None:
            return timedelta(days=min(self._min_age_days or 0, timedelta.max.days))
        return self.index.config_of(workspace).min_publish_age(node.origin)

    @cached_property
    def _locked(self) -> set[tuple[Slot, tuple[object, ...]]]:
        packages = {p for lock in self.model.live_locks.values() for p in lock.packages}
        return {(package.slot, package.version[:4]) for package in packages}

    def _cleared_by(self, workspace: Workspace, node: Node) -> set[Advisory]:
        held = (p for p in self._copies(workspace, node) if p.slot == node.slot)
        return {a for p in held for a in self.advisories(p)}.difference(self.advisories(node))

    def _is_urgent(self, workspace: Workspace, node: Node) -> bool:
        """The first release that fixes an advisory does not wait. Those after it do."""
        if not (cleared := self._cleared_by(workspace, node)):
            return False
        held = min(p.version for p in self._copies(workspace, node) if p.slot == node.slot)
        return not any(
            held < other.version < node.version
            and other.version.pre == node.version.pre
            and cleared <= self._cleared_by(workspace, other)
            and not self.risks(workspace, other)
            for other in self.index.releases(workspace, node)
        )


@cache
def _rust_version(workspace: Workspace) -> str:
    """The lowest that its members state."""
    stated = (member.field("rust-version") for member in workspace.members)
    return min((text for text in stated if isinstance(text, str)), key=_numbers, default="")


def _numbers(rust_version: str) -> list[int]:
    return [*map(int, re.findall(r"\d{1,9}", rust_version)), 0, 0, 0][:3]
