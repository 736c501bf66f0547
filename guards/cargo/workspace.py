"""A workspace: a root manifest, its members, and the place of its lock."""

from functools import cached_property

from guards.cargo.config import Settings
from guards.cargo.crate import Crate
from guards.cargo.manifest import Declaration, Manifest
from guards.repo import paths

MANIFEST = "Cargo.toml"
LOCK = "Cargo.lock"


class Workspace:
    def __init__(
        self,
        manifest: Manifest,
        members: list[Crate],
        settings: Settings,
        is_complete: bool,
        lock_path: str,
    ) -> None:
        self.manifest = manifest
        self.folder = manifest.folder
        # Beside the manifest, unless cargo's config names another place.
        self.lock_path = lock_path
        self.members = members
        self.member_names = {member.name for member in members}
        self.settings = settings
        # False if a member, or the root above, can't be read.
        self.is_complete = is_complete

    def __repr__(self) -> str:
        return paths.shown(self.folder)

    @cached_property
    def patches(self) -> list[Declaration]:
        """The `[patch]` entries in effect. One in cargo's config overrides the root's own."""
        by_key: dict[object, Declaration] = {}
        for patch in (*self.settings.patches, *self.manifest.patches):
            by_key.setdefault(patch.at, patch)
        return list(by_key.values())

    @cached_property
    def overrides(self) -> list[Declaration]:
        return [*self.patches, *self.manifest.replacements]
