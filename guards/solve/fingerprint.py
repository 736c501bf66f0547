"""Which workspaces give cargo's resolver the same input, and so can share one run.

Whatever is not known to be harmless counts as a difference.
"""

import json
import os
import re
from collections.abc import Hashable
from contextlib import suppress
from copy import deepcopy
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from guards.cargo.crate import Crate
from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Slot
from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.repo.disk import joined
from guards.repo.toml import value_at
from guards.toolchain.scratch import discoverable_files

_FOLDER_SETTINGS = (".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml")
# Keys of [package] that the resolver never reads, with the types that cargo accepts.
_HARMLESS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("description", "documentation", "homepage", "license", "repository"), str),
    **dict.fromkeys(("authors", "categories", "keywords"), list),
    "metadata": dict,
    "publish": bool,
    "readme": (str, bool),
}
_ORDINARY_NAME = re.compile(r"(?!(?:build|deps|examples|incremental)$)[A-Za-z_][\w-]*", re.ASCII)


class Fingerprint(NamedTuple):
    """Workspaces with equal keys differ at most in the name and version of `alias`."""

    key: Hashable
    # The one member that nothing depends on, if there is just one.
    alias: Slot | None = None


def on_its_own(workspace: Workspace) -> Fingerprint:
    return Fingerprint(workspace.folder)


class Fingerprints:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._root = model.files.tree.root
        self.of = cache(self._fingerprint)
        self._settings_from = cache(self._find_settings)

    def _fingerprint(self, workspace: Workspace) -> Fingerprint:
        members = sorted(workspace.members, key=lambda member: member.name)
        folders = {member.folder: member for member in members}
        closure, _ = path_closure(self._model, workspace)
        from_inside = {
            d.pin.folder for m in members for d in m.dependencies if d.pin.form == "path"
        }
        pins = [d.pin for crate in closure if crate not in members for d in crate.dependencies]
        pins += [override.pin for override in workspace.overrides if override.pin]
        from_outside = {self._model.within_root(pin.folder) for pin in pins if pin.form == "path"}
        if not from_outside.isdisjoint(folders) or not all(
            self._is_ordinary(member, workspace) for member in members
        ):
            return on_its_own(workspace)

        from_inside = set(map(self._model.within_root, from_inside))
        leaves = [member for member in members if member.folder not in from_inside]
        leaf = leaves[0] if len(leaves) == 1 else None
        if leaf and sum(crate.name == leaf.name for crate in closure) > 1:
            leaf = None
        manifests = dict.fromkeys([workspace.manifest, *(member.manifest for member in members)])
        contents = [self._content(manifest, folders, leaf) for manifest in manifests]
        key = (
            json.dumps(contents, sort_keys=True, default=str),
            members.index(leaf) if leaf else None,
            self._settings_from(joined(self._root, workspace.folder)),
        )
        return Fingerprint(key, Slot(leaf.name, str(leaf.version), None) if leaf else None)

    def _is_ordinary(self, member: Crate, workspace: Workspace) -> bool:
        """Whether cargo will load it, whatever it is called."""
        data = member.manifest.document.data
        package = member.manifest.package or {}
        present = set(discoverable_files(joined(self._root, member.folder)))
        binaries = data.get("bin", [])
        return (
            member.root is workspace.manifest
            and bool(_ORDINARY_NAME.fullmatch(member.name))
            and not present.isdisjoint({"src/lib.rs", "src/main.rs"})
            and ("lib" not in data or "src/lib.rs" in present)
            and not any(key in data for key in ("example", "test", "bench"))
            and not any(key in package for key in ("links", "default-run", "autobins", "autolib"))
            and isinstance(binaries, list)
            and (not binaries or _is_plain_binary(binaries, member.name, present))
        )

    def _content(self, manifest: Manifest, members: dict[str, Crate], leaf: Crate | None) -> Any:
        """The manifest less what is harmless, and with paths that mean the same from anywhere."""
        data = deepcopy(manifest.document.data)
        for declaration in manifest.declarations:
            if declaration.pin and declaration.pin.form == "path":
                table = value_at(data, declaration.at)
                folder = self._model.within_root(declaration.pin.folder)
                table["path"] = [members[folder].name] if folder in members else folder
        data.pop("bin", None)
        package = data.get(manifest.package_key, {})
        for key, kind in _HARMLESS.items():
            if isinstance(package.get(key), kind):
                del package[key]
        if leaf and manifest is leaf.manifest:
            del package["name"]
            package.pop("version", None)
        for key in ("members", "exclude", "metadata"):
            data.get("workspace", {}).pop(key, None)
        return data

    def _find_settings(self, folder: Path) -> tuple[Path, ...]:
        """The files and overrides that choose cargo's config and the toolchain in a folder."""
        # A symlink leads cargo up another chain of folders.
        folder = folder.resolve()
        here = [folder / name for name in _FOLDER_SETTINGS if os.path.lexists(folder / name)]
        if str(folder) in self._rustup_overrides:
            here.append(folder)
        is_top = folder in (self._root, folder.parent)
        return (*here, *(() if is_top else self._settings_from(folder.parent)))

    @cached_property
    def _rustup_overrides(self) -> set[str]:
        home = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
        with suppress(OSError, ValueError), open(Path(home, "settings.toml"), "rb") as file:
            return {name.removeprefix("\\\\?\\") for name in tomli.load(file).get("overrides", ())}
        return set()


def _is_plain_binary(binaries: list[Any], package_name: str, present: set[str]) -> bool:
    binary = binaries[0]
    if len(binaries) > 1 or not isinstance(binary, dict) or binary.keys() - {"name", "path"}:
        return False
    is_found = isinstance(binary.get("path"), str) or (
        binary.get("name") == package_name and "src/main.rs" in present and "path" not in binary
    )
    return is_found and bool(_ORDINARY_NAME.fullmatch(str(binary.get("name", ""))))
