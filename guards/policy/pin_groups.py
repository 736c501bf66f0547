"""Crates that carry one pin everywhere, and what their authority manifest says it is."""

from collections.abc import Iterator
from typing import NamedTuple

from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import MANIFEST
from guards.config.config import Config
from guards.config.section import Key, Section, required
from guards.config.shape import ListOf, Text, repository_path
from guards.repo import paths

OVERRIDE_KINDS = ("patch", "replace")


def _manifest_path(text: str) -> str:
    path = repository_path(text)
    return path if paths.base_name(path) == MANIFEST else paths.child(path, MANIFEST)


class SharedPinsEntry(Section):
    table = "shared-pins"

    crates = required(ListOf(Text(), may_be_empty=False), "the crates that share a pin")
    authority = Key(Text(_manifest_path), "the manifest that states the pin", MANIFEST)
    forbid_features = Key(ListOf(Text()), "their features that nothing may turn on", [])


class Standard(NamedTuple):
    """The authority's word on one crate: its dependency, its `[patch]`, or both."""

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
        # Beside `k`, an `old = { package = "k" }` is not the pin.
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

    def standard(self, crate: str) -> Standard | None:
        """A crate that the authority leaves out follows the others."""
        dependency, patch = self.dependencies.get(crate), self.patches.get(crate)
        if dependency or patch:
            return Standard(dependency.pin if dependency else None, patch.pin if patch else None)
        pin = self.common_pin
        if pin is None and (self.dependencies or self.patches):
            in_tree = self._model.package_folders(crate)
            pin = Pin("path", folder=in_tree[0]) if len(in_tree) == 1 else None
        if pin is None:
            return None
        return Standard(pin, None) if self.dependencies else Standard(None, pin)


def pin_groups(model: Model, config: Config) -> list[PinGroup]:
    return [PinGroup(model, section) for section in config.entries(SharedPinsEntry)]


def _stated_by(model: Model, manifest: Manifest) -> Iterator[Declaration]:
    yield from manifest.shared_dependencies.values()
    crate = model.crate(manifest.folder)
    yield from (dependency.written for dependency in (crate.dependencies if crate else ()))
    yield from manifest.patches
    yield from manifest.replacements
