"""A copy of the manifests, outside the repository, for cargo to work in.

Cargo writes a lock in place, so it never gets the real one.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.errors import Unreadable
from guards.repo import paths
from guards.repo.disk import from_disk, joined
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile, quote

_TARGET_FOLDERS = ("src/bin", "examples", "tests", "benches")


def scratch_prefix(root: Path) -> str:
    """Returns the prefix of this repository's temporary files."""
    return f"guards-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}-"


class ScratchWorkspace:
    """The copy. It includes crates outside the root, since they may depend on one inside."""

    def __init__(self, model: Model, scratch: Path) -> None:
        self.model = model
        # Cargo's search for a workspace root stops at `target/package`.
        self.root = scratch / "target" / "package" / "repository"
        self._outside = self.root.with_name("outside")
        self._real_root = model.files.tree.root
        self._manifest = cache(self._read_manifest)
        self._placed: set[str] = set()

    def lock_file(self, workspace: Workspace) -> Path:
        return joined(self.root, workspace.folder) / LOCK

    def place(self, workspace: Workspace) -> list[str]:
        """Lays out all that cargo loads for the workspace. Returns the arguments that select it."""
        listed = list(self.model.listed_folders(workspace.manifest))
        for folder in listed:
            if workspace.manifest.excludes(folder) and not paths.leaves_root(folder):
                joined(self.root, folder).mkdir(parents=True, exist_ok=True)
        patches = [patch for patch in workspace.settings.patches if patch in workspace.patches]
        self._place([workspace.folder, *listed, *(folder for _, folder in _by_path(patches))])
        arguments = ["--manifest-path", str(joined(self.root, workspace.folder) / MANIFEST)]
        for patch, folder in _by_path(patches):
            key = ".".join(quote(str(part)) for part in patch.at)
            arguments += ["--config", f"{key}.path={quote(self._destination(folder))}"]
        return arguments

    def with_real_paths(self, text: str) -> str:
        """Replaces the copy's paths in cargo's output with the real ones."""
        text = text.replace(str(self.root), str(self._real_root))
        return text.replace(os.path.join(self._outside, ""), self._real_root.anchor)

    def _place(self, pending: list[str]) -> None:
        while pending:
            folder = self._canonical(pending.pop())
            if folder in self._placed:
                continue
            self._placed.add(folder)
            if manifest := self._manifest(folder):
                self._copy(folder, manifest)
                pending += (target for _, target in _by_path(manifest.declarations))
                pending += self._possible_roots(folder, manifest)

    def _possible_roots(self, folder: str, manifest: Manifest) -> Iterator[str]:
        if manifest.root_pointer is not None:
            yield manifest.root_pointer
        if paths.is_absolute(folder):
            yield from (above.as_posix() for above in Path(folder).parents)
        else:
            yield from paths.ancestors(folder)

    def _copy(self, folder: str, manifest: Manifest) -> None:
        document, copy = manifest.document, self._copy_folder(folder)
        edits = [
            document.replace_string((*declaration.at, "path"), from_disk(self._destination(target)))
            for declaration, target in _by_path(manifest.declarations)
            if paths.leaves_root(target) or self._manifest(target) is None
        ]
        _write(copy / MANIFEST, document.file.edited(edits))
        if manifest.package is not None:
            for name in discoverable_files(joined(self._real_root, folder)):
                _write(copy / name, b"")

    def _canonical(self, folder: str) -> str:
        """Returns the folder relative to the root if it is inside, and otherwise absolute."""
        folder = self.model.within_root(folder)
        is_outside = paths.leaves_root(folder)
        return paths.resolve(self._real_root.as_posix(), folder) if is_outside else folder

    def _read_manifest(self, folder: str) -> Manifest | None:
        read = self.model.read_manifest(folder)
        if read is not None:
            return read if isinstance(read, Manifest) else None
        # The model reads nothing outside the root, even behind a symlink.
        on_disk = joined(self._real_root, folder) / MANIFEST
        with suppress(OSError, Unreadable):
            if os.path.isfile(on_disk):
                file = TextFile(paths.child(folder, MANIFEST), on_disk.read_bytes())
                return Manifest(TomlFile(file))
        return None

    def _copy_folder(self, folder: str) -> Path:
        if paths.is_absolute(folder):
            return joined(self._outside, "/".join(Path(folder).parts[1:]))
        return joined(self.root, folder)

    def _destination(self, folder: str) -> str:
        """Returns the folder's copy. If it is unreadable, cargo gets the real one to report."""
        folder = self._canonical(folder)
        return str(
            self._copy_folder(folder) if self._manifest(folder) else joined(self._real_root, folder)
        )


def discoverable_files(package: Path) -> Iterator[str]:
    """The files whose mere presence cargo looks at when it loads a package."""
    top = _names(package)
    yield from (name for name in top if name == "build.rs" or name.startswith("README"))
    yield from (f"src/{name}" for name in _names(package / "src") if name.endswith(".rs"))
    for folder in _TARGET_FOLDERS:
        if folder.partition("/")[0] not in top:
            continue
        for name in _names(package / folder):
            if name.endswith(".rs"):
                yield f"{folder}/{name}"
            elif os.path.exists(package / folder / name / "main.rs"):
                yield f"{folder}/{name}/main.rs"


def _by_path(declarations: Iterable[Declaration]) -> Iterator[tuple[Declaration, str]]:
    return ((d, d.pin.folder) for d in declarations if d.pin and d.pin.form == "path")


def _write(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data)


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
