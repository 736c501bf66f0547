"""The repository as cargo sees it. The model is built lazily, once per run.

`read_lock`, `read_manifest` and `read_crate` return the error if a file cannot be read. `lock`,
`manifest` and `crate` return None instead, and a guard that uses them reports `read_errors`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from guards.cargo.config import SettingsReader
from guards.cargo.crate import Crate
from guards.cargo.lock import Lock, Package
from guards.cargo.lock_reader import read_lock
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.packages import Packages
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.text import TextFile


class Model(Packages):
    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self._settings = SettingsReader(files)
        self._workspaces: dict[str, Workspace] = {}
        self._locks: dict[str, Lock | Unreadable | None] = {}
        self._locking: dict[str, dict[Workspace, Sequence[Package]]] = {}

    @cached_property
    def manifests(self) -> list[Manifest]:
        """The checked manifests that can be read."""
        return [manifest for manifest in map(self.manifest, self._folders) if manifest]

    @cached_property
    def listed_manifest_folders(self) -> list[str]:
        return [paths.parent(path) for path in self.files.named(MANIFEST)]

    @cached_property
    def _folders(self) -> list[str]:
        """The folders of the checked manifests.

        A package that is a workspace member only through a symlink is listed at the link's path.
        """
        views = filter(None, map(self.manifest, sorted(self._loaded_from_listed, reverse=True)))
        links = {paths.parent(m.path): m.folder for m in views if paths.parent(m.path) != m.folder}
        moved = {real: link for real, link in links.items() if self._has_no_workspace_or_lock(real)}
        return list(
            dict.fromkeys(moved.get(folder, folder) for folder in self.listed_manifest_folders)
        )

    def _has_no_workspace_or_lock(self, folder: str) -> bool:
        """Whether the package, at its real path, is in no workspace and has no lock of its own."""
        manifest = self.manifest(folder)
        if manifest is None or manifest.workspace is not None:
            return False
        workspace = self.workspace_of(manifest)
        is_alone = workspace is None or workspace.manifest is manifest
        return is_alone and paths.child(folder, LOCK) not in self.lock_paths

    @cached_property
    def crates(self) -> list[Crate]:
        return [crate for manifest in self.manifests if (crate := self.crate(manifest.folder))]

    def declarations_of(self, crate: str) -> list[Declaration]:
        """The declarations in checked manifests that pin the crate, renamed ones included."""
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
        """The folders of the packages of that name. Excluded ones count only if no other exists."""
        checked = [crate.folder for crate in self.crates if crate.name == name]
        every = (path for path in self.files.tree.files if paths.base_name(path) == MANIFEST)
        ours = (path for path in every if not self.files.exclude.is_vendored(path))
        crates = (self.crate(paths.parent(path)) for path in ours)
        return checked or [crate.folder for crate in crates if crate and crate.name == name]

    @cached_property
    def workspaces(self) -> list[Workspace]:
        """The workspaces whose root manifest is checked, by folder."""
        return sorted(self._rooted_in(self.manifests), key=lambda workspace: workspace.folder)

    def _rooted_in(self, manifests: Iterable[Manifest]) -> Iterator[Workspace]:
        for manifest in manifests:
            if (workspace := self.workspace_of(manifest)) and workspace.manifest is manifest:
                yield workspace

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
        """The locks that cargo uses: one for each workspace, if it is readable and no symlink."""
        found = ((workspace, self.live_lock(workspace)) for workspace in self.workspaces)
        return {workspace: lock for workspace, lock in found if lock}

    @cached_property
    def locks_by_path(self) -> dict[str, Lock]:
        return {lock.path: lock for lock in self.live_locks.values()}

    def locked_copies(self, crate: str) -> dict[Workspace, Sequence[Package]]:
        """The workspaces whose live lock holds the crate, with its entries."""
        if crate not in self._locking:
            locks = self.live_locks.items()
            self._locking[crate] = {w: held for w, lock in locks if (held := lock.named(crate))}
        return self._locking[crate]

    def is_locked_from_outside(self, crate: str) -> bool:
        """Whether a live lock takes the crate from a registry or from git."""
        return any(
            package.source for held in self.locked_copies(crate).values() for package in held
        )

    def live_lock(self, workspace: Workspace) -> Lock | None:
        path = workspace.lock_path
        return self.lock(path) if path in self._non_symlink_locks else None

    @cached_property
    def _non_symlink_locks(self) -> set[str]:
        return {path for path in self.lock_paths if not self.files.tree.is_link(path)}

    @cached_property
    def read_errors(self) -> dict[str, Unreadable]:
        """The errors in the files that cargo would load, by path. Excluded files are left out."""
        is_as_listed = self._folders == self.listed_manifest_folders
        loaded = self._loaded_from_listed if is_as_listed else self._loaded_folders(self._folders)
        results: list[object] = [self.read_crate(folder) for folder in sorted(loaded)]
        for workspace in self.workspaces:
            results += workspace.settings.errors
            if workspace.lock_path in self._non_symlink_locks:
                results.append(self.read_lock(workspace.lock_path))
        errors = {result.path: result for result in results if isinstance(result, Unreadable)}
        for folder in self.files.unlisted:
            if not any(paths.is_within(path, folder.path) for path in errors):
                errors[folder.path] = folder
        return {
            path: errors[path] for path in sorted(errors) if not self.files.exclude.covers(path)
        }

    @cached_property
    def _loaded_from_listed(self) -> set[str]:
        return self._loaded_folders(self.listed_manifest_folders)

    def _loaded_folders(self, folders: list[str]) -> set[str]:
        """The folders plus those of their members and path dependencies, listed by git or not."""
        pending = folders.copy()
        for workspace in self._rooted_in(filter(None, map(self.manifest, folders))):
            pending += self.member_folders(workspace.manifest)
            pending += (d.pin.folder for d in workspace.overrides if d.pin and d.pin.form == "path")
        seen = set()
        while pending:
            if (folder := pending.pop()) not in seen:
                seen.add(folder)
                if crate := self.crate(folder):
                    pending += crate.path_folders
                    if crate.root is None:
                        pending += paths.ancestors(crate.folder)
        return seen

    def lacks_lock(self, workspace: Workspace) -> bool:
        """Whether a lock could be created: none exists, even git-ignored, and none is excluded."""
        path, files = workspace.lock_path, self.files
        if path in self.lock_paths or files.exclude.covers(path) or files.tree.is_link(path):
            return False
        return files.text(path) is None

    def read_lock(self, path: str) -> Lock | Unreadable | None:
        if path not in self._locks:
            file = self.files.uncached_text(path)
            self._locks[path] = (
                attempt(lambda: read_lock(file)) if isinstance(file, TextFile) else file
            )
        return self._locks[path]

    def lock(self, path: str) -> Lock | None:
        lock = self.read_lock(path)
        return lock if isinstance(lock, Lock) else None

    def workspace_of(self, manifest: Manifest) -> Workspace | None:
        """The workspace that the manifest is the root or a member of, if that can be told."""
        root = self.root_of(manifest)
        if root is None:
            # The root cannot be read. A lock beside the manifest suggests that it stands alone.
            has_lock = paths.child(manifest.folder, LOCK) in self.lock_paths
            return self._workspace(manifest, is_certain=False) if has_lock else None
        workspace = self._workspace(root)
        if root is manifest or manifest.folder in self.member_folders(root):
            return workspace
        # Cargo refuses a package that is not a member of the workspace above it. Treat it as its
        # own workspace, since such a package is usually a fixture that is built elsewhere.
        return self._workspace(manifest)

    def _workspace(self, root: Manifest, is_certain: bool = True) -> Workspace:
        if root.folder not in self._workspaces:
            folders = self.member_folders(root)
            crates = [self.crate(folder) for folder in sorted(folders)]
            members = [crate for crate in crates if crate]
            is_complete = is_certain and len(members) == len(crates)
            settings = self._settings.at(root.folder)
            lock_path = self._lock_path(root, settings.lock_path)
            workspace = Workspace(root, members, settings, is_complete, lock_path)
            self._workspaces[root.folder] = workspace
        return self._workspaces[root.folder]

    def _lock_path(self, root: Manifest, named: str) -> str:
        """The workspace's lock: `named` by `resolver.lockfile-path`, or beside the manifest.

        Cargo before 1.97 ignores that setting, so a lock that exists only beside the manifest wins.
        """
        beside = paths.child(root.folder, LOCK)
        if not named or self._owner_by_named_lock.get(named) is not root:
            return beside
        named = self.within_root(named)
        is_only_beside = beside in self.lock_paths and named not in self.lock_paths
        return beside if is_only_beside or paths.leaves_root(named) else named

    @cached_property
    def _owner_by_named_lock(self) -> dict[str, Manifest]:
        """Maps each `lockfile-path` to the outermost of the workspace roots that it applies to."""
        listed = filter(None, map(self.manifest, self.listed_manifest_folders))
        roots = [manifest for manifest in listed if self.root_of(manifest) is manifest]
        roots.sort(key=lambda root: (root.path.count("/"), root.path), reverse=True)
        return {self._settings.at(root.folder).lock_path: root for root in roots}
