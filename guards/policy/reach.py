"""Finds the workspaces whose build is affected by a change to some files."""

from collections.abc import Iterable, Iterator
from functools import cache

from guards.cargo.config import CONFIG_NAMES
from guards.cargo.crate import Crate
from guards.cargo.local_graph import local_crates_in_use, override_crates, reached_by_path
from guards.cargo.model import Model
from guards.cargo.toolchain_file import TOOLCHAIN_FILES
from guards.cargo.workspace import LOCK, MANIFEST, Workspace
from guards.policy.folders import is_fixture
from guards.repo import paths
from guards.repo.toml import TomlFile

_CARGO_CONFIGS = tuple(f".cargo/{name}" for name in CONFIG_NAMES)
_TARGET_TABLES = ("lib", "bin", "example", "test", "bench")


def reached_workspaces(model: Model, changed: Iterable[str]) -> dict[Workspace, set[str]]:
    """Maps each affected workspace to the changed paths, deleted files and submodules included."""
    by_folder: dict[str, set[str]] = {}
    by_file: dict[str, set[str]] = {}
    for path, alias in _with_aliases(model, changed):
        by_file.setdefault(alias, set()).add(path)
        for folder in _owning_folders(model, alias):
            by_folder.setdefault(folder, set()).add(path)
    if not by_file:
        return {}
    reached = {}
    for workspace in model.workspaces:
        folders, files = _inputs(model, workspace)
        found = {path for file in files & by_file.keys() for path in by_file[file]}
        found.update(*(by_folder[folder] for folder in folders & by_folder.keys()))
        for named in _named_in_configs(model, workspace.settings.files):
            found.update(*(by_file[file] for file in by_file if paths.is_within(file, named)))
        if found:
            reached[workspace] = found
    return reached


def _with_aliases(model: Model, changed: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields (path, alias) for the path itself and each other name that a symlink gives it."""
    tree = model.files.tree
    targets = {link: target for link in tree.links if (target := tree.real_path(link))}
    for path in changed:
        yield path, path
        for link, target in targets.items():
            if paths.is_within(path, target):
                yield path, link + path[len(target) :]


def _owning_folders(model: Model, path: str) -> Iterator[str]:
    """The folders above the file, up to the package or workspace that it lies in."""
    # A lock, config or toolchain file affects only the workspaces that read it, and `_inputs` lists
    # it for those by name.
    is_setting = paths.base_name(path) in (LOCK, *TOOLCHAIN_FILES) or path.endswith(_CARGO_CONFIGS)
    for folder in paths.ancestors(path):
        if not is_setting:
            yield folder
        if model.read_manifest(folder) is not None:
            # A template or a fixture is the data of the package around it.
            is_excluded = model.files.exclude.covers(paths.child(folder, MANIFEST))
            if model.manifest(folder) and not (is_excluded or is_fixture(folder)):
                return
            is_setting = False


@cache
def _named_in_configs(model: Model, configs: tuple[str, ...]) -> set[str]:
    """The files and folders that cargo's config points to, such as a target's JSON or `vendor`."""
    named = set()
    for document in map(model.files.toml, configs):
        if not isinstance(document, TomlFile):
            continue
        base = paths.resolve(paths.parent(document.path), "..")
        pending: list[object] = [document.data]
        for value in pending:
            if isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
            elif isinstance(value, str) and (path := paths.resolve(base, value or ".")) != base:
                named.add(path)
    return named


def _inputs(model: Model, workspace: Workspace) -> tuple[set[str], set[str]]:
    """The folders of the packages that it builds, and the other files that bear on its build."""
    patches = reached_by_path(model, override_crates(model, workspace))
    folders = {workspace.folder, *model.member_folders(workspace.manifest)}
    folders.update(o.pin.folder for o in workspace.overrides if o.pin and o.pin.form == "path")
    files = {workspace.lock_path, *workspace.settings.files, *_settings_above(model, workspace)}
    for crate in filter(None, {*local_crates_in_use(model, [workspace]), *patches}):
        own_folders, own_files = _crate_inputs(model, crate)
        folders |= own_folders
        files |= own_files
    return folders, files


@cache
def _crate_inputs(model: Model, crate: Crate) -> tuple[set[str], set[str]]:
    data, package = crate.manifest.document.data, crate.manifest.package or {}
    # A path dependency that cannot be read may be the very thing that has changed.
    folders = {*source_folders(crate), *(f for f in crate.path_folders if model.crate(f) is None)}
    folders = {model.files.tree.real_path(folder) or folder for folder in folders} | folders
    files = {paths.child(crate.folder, MANIFEST)}
    # Git reports a submodule as one changed file.
    submodules = model.files.tree.submodules
    files.update(s for s in submodules if any(paths.is_within(f, s) for f in folders))
    inherited = (*package.values(), data.get("lints"))
    if any(d.pin is None for d in crate.manifest.dependencies) or {"workspace": True} in inherited:
        above = (paths.child(f, MANIFEST) for f in paths.ancestors(crate.folder))
        files.update([crate.root.path] if crate.root else above)
    return folders, files


def source_folders(crate: Crate) -> set[str]:
    """The crate's folder, and the folders of any targets or build script outside it."""
    listed = (crate.manifest.document.data.get(name) for name in _TARGET_TABLES)
    targets = (t for each in listed for t in (each if isinstance(each, list) else [each]))
    sources = [crate.field("build"), *(t.get("path") for t in targets if isinstance(t, dict))]
    elsewhere = (paths.resolve(crate.folder, each) for each in sources if isinstance(each, str))
    return {crate.folder, *map(paths.parent, elsewhere)}


def _settings_above(model: Model, workspace: Workspace) -> Iterator[str]:
    """Cargo reads every config above the workspace, and rustup only the nearest toolchain file."""
    is_shadowed = False
    for folder in paths.ancestors(workspace.manifest.path):
        yield from (paths.child(folder, name) for name in _CARGO_CONFIGS)
        toolchains = [] if is_shadowed else [paths.child(folder, n) for n in TOOLCHAIN_FILES]
        yield from toolchains
        is_shadowed = is_shadowed or any(map(model.files.text, toolchains))
