"""The crates of a `[[shared-pins]]` entry, which must have the same pin everywhere.

The authority is the manifest that states the pin. `PinGroup` reads it, and `expected_copy` says
which version or commit the locks should then hold.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from guards.cargo.lock import Lock, Package
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import Version
from guards.cargo.source import CRATES_IO
from guards.cargo.workspace import MANIFEST, Workspace
from guards.config.config import Config
from guards.config.section import Key, Section, required
from guards.config.shape import ListOf, Text, repository_path
from guards.policy.lock_groups import MAJORITY, Holders, majority, voters
from guards.repo import paths

OVERRIDE_KINDS = ("patch", "replace")
LOCK_CODE = "shared-pins/lock"


def _manifest_path(text: str) -> str:
    path = repository_path(text)
    return path if paths.base_name(path) == MANIFEST else paths.child(path, MANIFEST)


class SharedPinsEntry(Section):
    table = "shared-pins"

    crates = required(ListOf(Text(), may_be_empty=False), "the crates that share a pin")
    authority = Key(Text(_manifest_path), "the manifest that states the pin", MANIFEST)
    forbid_features = Key(ListOf(Text()), "their features that nothing may turn on", [])


class RequiredPin(NamedTuple):
    """What the authority states for one crate: its dependency, its `[patch]`, or both."""

    dependency: Pin | None
    patch: Pin | None

    @property
    def in_effect(self) -> Pin:
        """Where the locks must take the crate from."""
        pin = self.patch or self.dependency
        assert pin is not None
        return pin


class PinGroup:
    def __init__(self, model: Model, section: SharedPinsEntry) -> None:
        self.section = section
        self.crates: list[str] = list(dict.fromkeys(section.crates))
        self.authority = model.manifest(paths.parent(section.authority))
        # What the authority itself states, in the order of `crates`.
        self.dependencies: dict[str, Declaration] = {}
        self.patches: dict[str, Declaration] = {}
        stated = list(_stated_by(model, self.authority)) if self.authority else []
        # Prefer the dependency `k` to a renamed one such as `old = { package = "k" }`.
        stated.sort(key=lambda declaration: declaration.key != declaration.crate)
        for name in self.crates:
            for declaration in (d for d in stated if d.crate == name):
                is_override = declaration.kind in OVERRIDE_KINDS
                (self.patches if is_override else self.dependencies).setdefault(name, declaration)
        self._model = model

    @property
    def common_pin(self) -> Pin | None:
        """The registry or git pin that most of the crates have; on a tie, the first crate's."""
        stated = (self.dependencies or self.patches).values()
        pins = [d.pin for d in stated if d.pin and d.pin.form != "path"]
        return max(pins, key=lambda pin: sum(map(pin.agrees_with, pins)), default=None)

    def standard(self, crate: str) -> RequiredPin | None:
        """The crate's required pin. A crate that the authority omits follows the group's others."""
        dependency, patch = self.dependencies.get(crate), self.patches.get(crate)
        if dependency or patch:
            return RequiredPin(dependency.pin if dependency else None, patch.pin if patch else None)
        pin = self.common_pin
        if pin is None and (self.dependencies or self.patches):
            in_tree = self._model.package_folders(crate)
            pin = Pin("path", folder=in_tree[0]) if len(in_tree) == 1 else None
        if pin is None:
            return None
        return RequiredPin(pin, None) if self.dependencies else RequiredPin(None, pin)


def pin_groups(model: Model, config: Config) -> list[PinGroup]:
    return [PinGroup(model, section) for section in config.entries(SharedPinsEntry)]


def _stated_by(model: Model, manifest: Manifest) -> Iterator[Declaration]:
    yield from manifest.shared_dependencies.values()
    crate = model.crate(manifest.folder)
    yield from (dependency.written for dependency in (crate.dependencies if crate else ()))
    yield from manifest.patches
    yield from manifest.replacements


def copies_in_use(
    workspace: Workspace, lock: Lock, crate: str, siblings: Collection[str]
) -> Sequence[Package]:
    """The crate's lock entries, without a member that only it and its `siblings` use."""
    copies = lock.named(crate)
    if crate not in workspace.member_names:
        return copies
    others = (member for member in workspace.members if member.name not in siblings)
    in_use = lock.reachable(filter(None, (lock.local(m.name, m.version) for m in others)))
    return [package for package in copies if package.source or package in in_use]


def is_from(package: Package, pin: Pin, workspace: Workspace) -> bool:
    if pin.form == "path":
        return package.source is None
    source = workspace.settings.source_of(pin)
    if source is None:
        return package.is_registry and package.source != CRATES_IO
    return package.source == source


class Destination(NamedTuple):
    """Where a crate is to come from in every lock."""

    pin: Pin
    # If neither is given, any version or commit that the pin allows will do.
    version: Version | None = None
    commit: str = ""

    def is_reached_by(self, package: Package, workspace: Workspace) -> bool:
        return (
            is_from(package, self.pin, workspace)
            and package.commit.startswith(self.commit)
            and (self.version is None or package.version.is_same_release(self.version))
            and (self.pin.form != "registry" or self.pin.accepts(package.version))
        )

    def __str__(self) -> str:
        if self.pin.form == "registry":
            return str(self.version or self.pin)
        return f"{self.pin} at {self.commit[:10]}" if self.commit else str(self.pin)


def expected_copy(
    model: Model, config: Config, group: PinGroup, crate: str, pin: Pin
) -> tuple[Destination, str]:
    """What the locks should hold, and why: the authority's lock decides, or else the majority."""
    in_tree = model.crate(pin.folder) if pin.form == "path" else None
    # All crates of a git source share one commit, so any crate of the group shows it.
    witnesses = group.crates if pin.form == "git" else [crate]
    holders: Holders = {}
    for workspace, held in (
        pair for name in witnesses for pair in model.locked_copies(name).items()
    ):
        for package in held:
            fits = package.version == in_tree.version if in_tree else pin.accepts(package.version)
            if fits and is_from(package, pin, workspace):
                holders.setdefault(package, []).append(workspace.lock_path)
    if not holders:
        return Destination(pin), group.section.authority
    home = model.workspace_of(group.authority) if group.authority else None
    if home and (own := [p for p, paths in holders.items() if home.lock_path in paths]):
        chosen, reason = max(own, key=lambda package: package.version), home.lock_path
    else:
        voting = voters(holders, lambda path: config.is_allowed(LOCK_CODE, crate, path))
        chosen = _commonest_commit(voting) if pin.form == "git" else majority(voting)
        reason = MAJORITY
    return Destination(pin, None if chosen.is_git else chosen.version, chosen.commit), reason


def _commonest_commit(holders: Holders) -> Package:
    locks: dict[str, set[str]] = {}
    for package, lock_paths in holders.items():
        locks.setdefault(package.commit, set()).update(lock_paths)
    return max(holders, key=lambda p: (bool(p.commit), len(locks[p.commit]), p.version, p.pin))
