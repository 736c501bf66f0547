"""The repository as cargo sees it. Built once a run, and only as far as it is asked for.

`read_lock`, `read_manifest` and `read_crate` return the error of what cannot be read. `lock`,
`manifest` and `crate` give None for it, and a guard that uses them returns `read_errors`.
"""

from collections.abc import Iterator
from functools import cached_property

from guards.cargo.crate import Crate
from guards.cargo.lock import Lock
from guards.cargo.lock_reader import read_lock
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.member_globs import member_folders
from guards.cargo.settings import SettingsReader
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile


class Model:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._settings = SettingsReader(files)
        self._manifests: dict[str, Manifest | Unreadable | None] = {}
        self._crates: dict[str, Crate | Unreadable | None] = {}
        self._workspaces: dict[str, Workspace] = {}
        self._member_folders: dict[str, set[str]] = {}
        self._locks: dict[str, Lock | Unreadable | None] = {}

    @cached_property
    def manifests(self) -> list[Manifest]:
        """The checked manifests that can be read."""
        found = (self.manifest(paths.parent(path)) for path in self.files.named(MANIFEST))
        return [manifest for manifest in found if manifest]

    @cached_property
    def crates(self) -> list[Crate]:
        return [crate for manifest in self.manifests if (crate := self.crate(manifest.folder))]

    def pinning(self, crate: str) -> list[Declaration]:
        """Where the checked manifests state a pin for the crate, under whatever name."""
        return self._pins_by_crate.get(crate, [])

    @cached_property
    def _pins_by_crate(self) -> dict[str, list[Declaration]]:
        pins: dict[str, list[Declaration]] = {}
        for manifest in self.manifests:
            for declaration in manifest.declarations:
                if declaration.pin:
                    pins.setdefault(declaration.crate, []).append(declaration)
        return pins

    def package_folders(self, name: str) -> list[str]:
        """Where the tree has a package of that name. An excluded one counts if no other does."""
        checked = [crate.folder for crate in self.crates if crate.name == name]
        every = (path for path in self.files.tree.files if paths.base_name(path) == MANIFEST)
        crates = (self.crate(paths.parent(path)) for path in every)
        return checked or [crate.folder for crate in crates if crate and crate.name == name]

    @cached_property
    def workspaces(self) -> list[Workspace]:
        """The workspaces whose root manifest is checked, by folder."""
        found = (self.workspace_of(manifest) for manifest in self.manifests)
        roots = [w for w, m in zip(found, self.manifests, strict=True) if w and w.manifest is m]
        return sorted(roots, key=lambda workspace: workspace.folder)

    @cached_property
    def lock_paths(self) -> set[str]:
        """Every checked `Cargo.lock`, live or not."""
        return set(self.files.named(LOCK))

    @cached_property
    def left_out(self) -> list[str]:
        """The manifests and locks that would be checked, but that a sparse checkout lacks."""
        absent = (p for p in self.files.tree.left_out if paths.base_name(p) in (MANIFEST, LOCK))
        return [path for path in absent if not self.files.exclude.covers(path)]

    @cached_property
    def live_locks(self) -> dict[Workspace, Lock]:
        """The readable locks that sit beside a workspace root and are no symlinks."""
        found = ((workspace, self.live_lock(workspace)) for workspace in self.workspaces)
        return {workspace: lock for workspace, lock in found if lock}

    @cached_property
    def locks_by_path(self) -> dict[str, Lock]:
        return {lock.path: lock for lock in self.live_locks.values()}

    def live_lock(self, workspace: Workspace) -> Lock | None:
        return self.lock(workspace.lock_path) if self._is_live(workspace.lock_path) else None

    def _is_live(self, lock_path: str) -> bool:
        return lock_path in self.lock_paths and not self.files.tree.is_link(lock_path)

    @cached_property
    def read_errors(self) -> dict[str, Unreadable]:
        """By path, what cargo would load and cannot be read, less the excluded files."""
        results: list[object] = [*self._loaded_crates()]
        for workspace in self.workspaces:
            results += workspace.settings.errors
            if self._is_live(workspace.lock_path):
                results.append(self.read_lock(workspace.lock_path))
        errors = {result.path: result for result in results if isinstance(result, Unreadable)}
        return {
            path: errors[path] for path in sorted(errors) if not self.files.exclude.covers(path)
        }

    def _loaded_crates(self) -> Iterator[Crate | Unreadable | None]:
        """The checked packages, and the members and path dependencies that git does not list."""
        pending = [paths.parent(path) for path in self.files.named(MANIFEST)]
        pending += (f for w in self.workspaces for f in self._member_folders[w.folder])
        pins = (override.pin for w in self.workspaces for override in w.overrides)
        pending += (pin.folder for pin in pins if pin and pin.form == "path")
        seen = set()
        while pending:
            if (folder := pending.pop()) not in seen:
                seen.add(folder)
                yield (crate := self.read_crate(folder))
                if isinstance(crate, Crate):
                    pending += (d.pin.folder for d in crate.dependencies if d.pin.form == "path")
                    pending += paths.ancestors(crate.folder) if crate.root is None else ()

    def lacks_lock(self, workspace: Workspace) -> bool:
        """Whether a lock could be made for it: there is none, not even one that git ignores."""
        path, files = workspace.lock_path, self.files
        if path in self.lock_paths or files.exclude.covers(path) or files.tree.is_link(path):
            return False
        return files.text(path) is None

    def read_lock(self, path: str) -> Lock | Unreadable | None:
        if path not in self._locks:
            file = self.files.text_once(path)
            self._locks[path] = (
                attempt(lambda: read_lock(file)) if isinstance(file, TextFile) else file
            )
        return self._locks[path]

    def lock(self, path: str) -> Lock | None:
        lock = self.read_lock(path)
        return lock if isinstance(lock, Lock) else None

    def read_manifest(self, folder: str) -> Manifest | Unreadable | None:
        """The manifest in a folder, excluded or not."""
        if folder not in self._manifests:
            toml = self.files.toml(paths.child(self.within_root(folder), MANIFEST))
            self._manifests[folder] = (
                attempt(lambda: Manifest(toml)) if isinstance(toml, TomlFile) else toml
            )
        return self._manifests[folder]

    def manifest(self, folder: str) -> Manifest | None:
        manifest = self.read_manifest(folder)
        return manifest if isinstance(manifest, Manifest) else None

    def within_root(self, folder: str) -> str:
        """A path that is absolute, or goes out and comes back in, as a path from the root."""
        if not paths.leaves_root(folder):
            return folder
        root = self.files.tree.root.as_posix()
        absolute = paths.resolve(root, folder)
        return absolute[len(root) + 1 :] if paths.is_within(absolute, root) else folder

    def read_crate(self, folder: str) -> Crate | Unreadable | None:
        """The package in a folder, excluded or not."""
        if folder not in self._crates:
            manifest = self.read_manifest(folder)
            if not isinstance(manifest, Manifest):
                self._crates[folder] = manifest
            elif manifest.package is None:
                self._crates[folder] = None
            elif manifest.folder != folder:
                self._crates[folder] = self.read_crate(manifest.folder)
            else:
                root = self._root_of(manifest)
                self._crates[folder] = attempt(lambda: Crate(manifest, root))
        return self._crates[folder]

    def crate(self, folder: str) -> Crate | None:
        crate = self.read_crate(folder)
        return crate if isinstance(crate, Crate) else None

    def workspace_of(self, manifest: Manifest) -> Workspace | None:
        """The workspace that the manifest is the root or a member of, if that can be told."""
        root = self._root_of(manifest)
        if root is None:
            # A lock beside it is the best sign that it stands alone.
            has_lock = paths.child(manifest.folder, LOCK) in self.lock_paths
            return self._workspace(manifest, is_certain=False) if has_lock else None
        workspace = self._workspace(root)
        if root is manifest or manifest.folder in self._member_folders[root.folder]:
            return workspace
        # Cargo refuses an unlisted package where it lies, but fixtures are built elsewhere.
        return self._workspace(manifest)

    def _root_of(self, manifest: Manifest) -> Manifest | None:
        """The manifest that cargo takes as the root: itself, if there is no other."""
        if manifest.workspace is not None:
            return manifest
        if manifest.root_pointer is not None:
            return self.manifest(manifest.root_pointer)
        for folder in paths.ancestors(manifest.folder):
            above = self.manifest(folder)
            if above is None:
                if isinstance(self.read_manifest(folder), Unreadable):
                    return None
            elif above.workspace is not None:
                if not above.excludes(manifest.folder):
                    return above
            elif above.root_pointer is not None:
                return self.manifest(above.root_pointer)
        return manifest

    def _workspace(self, root: Manifest, is_certain: bool = True) -> Workspace:
        if root.folder not in self._workspaces:
            folders = self._member_folders[root.folder] = self._find_members(root)
            crates = [self.crate(folder) for folder in sorted(folders)]
            members = [crate for crate in crates if crate]
            is_complete = is_certain and len(members) == len(crates)
            settings = self._settings.at(root.folder)
            lock_path = self._lock_path(root, settings.lock_path)
            workspace = Workspace(root, members, settings, is_complete, lock_path)
            self._workspaces[root.folder] = workspace
        return self._workspaces[root.folder]

    def _lock_path(self, root: Manifest, named: str) -> str:
        """Cargo before 1.97 reads the lock beside the manifest, whatever its config names."""
        beside = paths.child(root.folder, LOCK)
        if not named or self._owner_by_named_lock.get(named) is not root:
            return beside
        named = self.within_root(named)
        is_only_beside = beside in self.lock_paths and named not in self.lock_paths
        return beside if is_only_beside or paths.leaves_root(named) else named

    @cached_property
    def _owner_by_named_lock(self) -> dict[str, Manifest]:
        """A config names one lock for all the workspaces below it. It serves the outermost."""
        roots = [manifest for manifest in self.manifests if self._root_of(manifest) is manifest]
        roots.sort(key=lambda root: (root.path.count("/"), root.path), reverse=True)
        return {self._settings.at(root.folder).lock_path: root for root in roots}

    def _find_members(self, root: Manifest) -> set[str]:
        found = {root.folder} if root.package is not None else set()
        if root.workspace is None:
            return found
        found.update(folder for folder in self.listed_folders(root) if not root.excludes(folder))
        pending = list(found)
        while pending:
            crate = self.crate(pending.pop())
            for dependency in crate.dependencies if crate else ():
                if dependency.pin.form != "path":
                    continue
                folder = self.within_root(dependency.pin.folder)
                if folder not in found and self._joins(folder, root):
                    found.add(folder)
                    pending.append(folder)
        return found

    def _joins(self, folder: str, root: Manifest) -> bool:
        """Whether a member's path dependency becomes a member too."""
        if paths.leaves_root(folder) or root.excludes(folder):
            return False
        if paths.is_within(folder, root.folder):
            return True
        crate = self.crate(folder)
        return crate is not None and crate.root is root

    def listed_folders(self, root: Manifest) -> Iterator[str]:
        """What `members` lists, with its globs expanded."""
        for entry in sorted(root.members):
            yield from member_folders(self.files.tree, root.folder, entry)
