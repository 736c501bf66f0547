"""A copy of the manifests, outside the repository, for cargo to work in.

Cargo writes a lock in place and has no way to name another, so it never gets the real one.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from guards.cargo.local_graph import path_closure
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.repo import paths
from guards.repo.toml import quote

_TARGET_FOLDERS = ("src/bin", "examples", "tests", "benches")


def scratch_prefix(root: Path) -> str:
    """How the names of this repository's temporary files begin."""
    return f"guards-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}-"


class ScratchWorkspace:
    def __init__(self, model: Model, scratch: Path) -> None:
        self.model = model
        # Cargo's search for a workspace root stops at `target/package`.
        self.root = scratch / "target" / "package" / "repository"
        self._placed: set[Manifest] = set()

    def place(self, workspace: Workspace) -> list[str]:
        """Lays out all that cargo loads for the workspace. Returns the arguments that select it."""
        self._place(workspace.manifest)
        for crate in path_closure(self.model, workspace)[0]:
            self._place(crate.manifest)
        for folder in self.model.listed_folders(workspace.manifest):
            if workspace.manifest.excludes(folder) and not paths.leaves_root(folder):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        arguments = ["--manifest-path", str(self.root / workspace.manifest.path)]
        for patch in workspace.settings.patches:
            if patch in workspace.patches and patch.pin and patch.pin.form == "path":
                key = ".".join(quote(str(part)) for part in patch.at)
                arguments += ["--config", f"{key}.path={quote(self._destination(patch))}"]
        return arguments

    def with_real_paths(self, text: str) -> str:
        """Cargo's words, with the real paths in them."""
        return text.replace(str(self.root), str(self.model.files.tree.root))

    def _place(self, manifest: Manifest | None) -> None:
        if manifest is None or manifest in self._placed:
            return
        self._placed.add(manifest)
        document = manifest.document
        edits = [
            document.replace_string((*declaration.at, "path"), self._destination(declaration))
            for declaration in manifest.declarations
            if self._needs_redirecting(declaration)
        ]
        self._write(manifest.path, document.file.edited(edits))
        if manifest.package is not None:
            for name in discoverable_files(self.model.files.tree.root / manifest.folder):
                self._write(paths.child(manifest.folder, name), b"")
        for folder in (*paths.ancestors(manifest.folder), manifest.root_pointer):
            if folder is not None:
                self._place(self.model.manifest(folder))

    def _needs_redirecting(self, declaration: Declaration) -> bool:
        pin = declaration.pin
        if pin is None or pin.form != "path":
            return False
        return paths.leaves_root(pin.folder) or self.model.crate(pin.folder) is None

    def _destination(self, declaration: Declaration) -> str:
        """Where a path leads from the copy. What has no copy is read where it really is."""
        assert declaration.pin is not None
        crate = self.model.crate(declaration.pin.folder)
        if crate:
            return str(self.root / crate.folder)
        return os.path.normpath(self.model.files.tree.root / declaration.pin.folder)

    def _write(self, path: str, data: bytes) -> None:
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)


def discoverable_files(package: Path) -> Iterator[str]:
    """The files whose mere presence cargo looks at when it loads a package."""
    top = _names(package)
    yield from (name for name in top if name == "build.rs" or name.startswith("README"))
    yield from (f"src/{name}" for name in _names(package / "src") if name.endswith(".rs"))
    for folder in _TARGET_FOLDERS:
        for name in _names(package / folder) if folder.partition("/")[0] in top else ():
            if name.endswith(".rs"):
                yield f"{folder}/{name}"
            elif os.path.exists(package / folder / name / "main.rs"):
                yield f"{folder}/{name}/main.rs"


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
