"""Runs cargo for many workspaces in parallel, and answers each distinct question only once.

Workspaces that cargo would resolve alike have the same fingerprint, and share their answers.
"""

import json
import os
import re
import threading
from collections import deque
from collections.abc import Generator, Hashable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from copy import deepcopy
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import tomli

from guards.cargo.crate import Crate
from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Slot
from guards.cargo.lock_reader import read_lock
from guards.cargo.lock_writer import render_lock
from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.resolution import Resolution, resolution_of
from guards.cargo.semver import parse_version
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.errors import Unreadable
from guards.releases.release_filter import Risk
from guards.repo.disk import joined
from guards.repo.text import TextFile
from guards.repo.toml import value_at
from guards.solve.filtered_index import FilteredIndex, IndexFolder
from guards.toolchain.cargo_errors import is_shareable, with_package_renamed
from guards.toolchain.runner import Completed
from guards.toolchain.scratch import discoverable_files

UPDATE_WORKSPACE = ("update", "--workspace")
_ANONYMOUS = Slot("", "0.0.0", None)
_FOLDER_SETTINGS = (".cargo/config", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml")
# Keys of [package] that the resolver never reads, with the types that cargo accepts.
_IGNORED_PACKAGE_KEYS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("description", "documentation", "homepage", "license", "repository"), str),
    **dict.fromkeys(("authors", "categories", "keywords"), list),
    "metadata": dict,
    "publish": bool,
    "readme": (str, bool),
}
_ORDINARY_NAME = re.compile(r"(?!(?:build|deps|examples|incremental)$)[A-Za-z_][\w-]*", re.ASCII)


class Question(NamedTuple):
    """A cargo command to run, and the lock and index to run it on."""

    resolution: Resolution
    arguments: tuple[str, ...] = UPDATE_WORKSPACE
    # None leaves the registries as they are.
    rows: FilteredIndex | None = None
    # The exact bytes to use in place of `resolution`. Such a question is never shared.
    verbatim: bytes | None = None


class Answer(NamedTuple):
    resolution: Resolution = Resolution({})
    # The lock as cargo wrote it, perhaps for a workspace with the same fingerprint.
    written: bytes = b""
    error: str = ""
    # The risk that keeps the lock as it is, since no graph avoids it.
    refusal: Risk | None = None
    # Cargo's error on a stricter question that came before this one.
    conflict: str = ""


Result = TypeVar("Result")
# The work on one workspace: it yields questions, is sent the answers, and returns its result.
Task = Generator[Question, Answer, Result]


class Fingerprint(NamedTuple):
    """Workspaces with equal keys differ at most in the name and version of `alias`."""

    key: Hashable
    # The one member that nothing depends on, if there is just one.
    alias: Slot | None = None


class _Request(NamedTuple):
    workspace: Workspace
    question: Question
    fingerprint: Fingerprint


class Calls:
    def __init__(self, run: FixRun) -> None:
        self.model = run.model
        self._cargo = run.cargo
        self._index = run.releases.index
        self._folders: dict[int, IndexFolder] = {}
        self._fingerprints = Fingerprints(self.model)
        self._answers: dict[Hashable, tuple[_Request, Answer]] = {}

    def run(self, tasks: Mapping[Workspace, Task[Result]]) -> dict[Workspace, Result]:
        with ThreadPoolExecutor(self._cargo.options.jobs or os.cpu_count()) as pool:
            try:
                results = self._drive(tasks, pool)
            except BaseException:
                self._cargo.stop()
                raise
        return {workspace: results[workspace] for workspace in tasks}

    def _drive(
        self, tasks: Mapping[Workspace, Task[Result]], pool: ThreadPoolExecutor
    ) -> dict[Workspace, Result]:
        results: dict[Workspace, Result] = {}
        ready: deque[tuple[Workspace, Answer | None]] = deque((w, None) for w in tasks)
        waiting: dict[Hashable, list[_Request]] = {}
        running: dict[Future[Completed], Hashable] = {}

        def ask(request: _Request) -> None:
            key = self._key(request)
            if key in self._answers:
                deliver(request, key)
            elif key in waiting:
                waiting[key].append(request)
            else:
                waiting[key] = [request]
                running[pool.submit(self._call_cargo, request)] = key

        def deliver(request: _Request, key: Hashable) -> None:
            if answer := _adapted(*self._answers[key], request):
                ready.append((request.workspace, answer))
            else:
                ask(request._replace(fingerprint=_unshared(request.workspace)))

        while ready or running:
            while ready:
                workspace, answer = ready.popleft()
                try:
                    task = tasks[workspace]
                    question = next(task) if answer is None else task.send(answer)
                except StopIteration as stop:
                    results[workspace] = stop.value
                else:
                    ask(_Request(workspace, question, self._fingerprint(workspace, question)))
            at_work = next((waiting[key][0].workspace.lock_path for key in running.values()), "")
            self._cargo.progress(len(results), len(tasks), at_work)
            for future in wait(running, 1, FIRST_COMPLETED).done:
                key = running.pop(future)
                first = waiting[key][0]
                self._answers[key] = first, _read_answer(future.result(), first)
                for request in waiting.pop(key):
                    deliver(request, key)
        return results

    def _fingerprint(self, workspace: Workspace, question: Question) -> Fingerprint:
        fingerprint = self._fingerprints.of(workspace)
        can_share = question.verbatim is None and _can_rename(
            question.resolution, fingerprint.alias
        )
        return fingerprint if can_share else _unshared(workspace)

    def _key(self, request: _Request) -> Hashable:
        workspace, question, fingerprint = request
        nodes, unused = _renamed(question.resolution, fingerprint.alias, _ANONYMOUS)
        lock = self._format(workspace), frozenset(nodes.values()), unused
        return fingerprint.key, lock, *question[1:]

    def _format(self, workspace: Workspace) -> int:
        """Returns the lock's own format version, since its toolchain supports that one.

        A new lock starts at 3, and cargo raises it.
        """
        lock = self.model.live_locks.get(workspace)
        return lock.format if lock else 3

    def _call_cargo(self, request: _Request) -> Completed:
        workspace, (resolution, arguments, index, verbatim), _ = request
        lock = verbatim or render_lock(resolution, self._format(workspace)).encode()
        if index:
            thread = threading.get_ident()
            if thread not in self._folders:
                self._folders[thread] = IndexFolder(self._cargo.scratch / f"index-{thread}")
            arguments += (*self._folders[thread].write(index, self._index.config_of(workspace)),)
        return self._cargo.run(self.model, workspace, arguments, lock, needs_registry=not index)


def _read_answer(completed: Completed, request: _Request) -> Answer:
    if not completed.ok:
        return Answer(error=completed.error)
    try:
        lock = read_lock(TextFile(request.workspace.lock_path, completed.lock or b""))
    except Unreadable as fault:
        return Answer(error=f"error: cannot read the lock that cargo wrote: {fault.cause}")
    if not all(lock.local(member.name, member.version) for member in request.workspace.members):
        return Answer(error="error: the lock that cargo wrote lacks a member of the workspace")
    return Answer(resolution_of(lock), completed.lock or b"")


def _adapted(first: _Request, answer: Answer, other: _Request) -> Answer | None:
    """Translates one workspace's answer for another. Returns None if that is not safe."""
    if other.workspace is first.workspace:
        return answer
    old, new = first.fingerprint.alias, other.fingerprint.alias
    if answer.error:
        if not is_shareable(answer.error):
            return None
        if not (old and new):
            return answer
        error = with_package_renamed(answer.error, old.name, new.name, str(new.range))
        return answer._replace(error=error)
    resolution = _renamed(answer.resolution, old, new)
    is_sound = _can_rename(answer.resolution, old) and _can_rename(resolution, new)
    return answer._replace(resolution=resolution) if is_sound else None


def _can_rename(resolution: Resolution, alias: Slot | None) -> bool:
    """Whether nothing depends on the member, and no other package has its name."""
    return alias is None or not any(
        alias in node.needs or (slot.name == alias.name and slot != alias)
        for slot, node in resolution.nodes.items()
    )


def _renamed(resolution: Resolution, old: Slot | None, new: Slot | None) -> Resolution:
    if old is None or new is None or old not in resolution.nodes:
        return resolution
    nodes = dict(resolution.nodes)
    nodes[new] = nodes.pop(old)._replace(slot=new, version=parse_version(new.range))
    return resolution._replace(nodes=nodes)


def _unshared(workspace: Workspace) -> Fingerprint:
    """Returns a fingerprint that no other workspace has."""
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
        is_used_from_outside = not from_outside.isdisjoint(folders)
        if is_used_from_outside or not all(self._is_ordinary(m, workspace) for m in members):
            return _unshared(workspace)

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
        """Whether the member is so plain that cargo would load it under any other name too."""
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
        """Returns what the resolver reads of a manifest, with location-independent paths."""
        data = deepcopy(manifest.document.data)
        for declaration in manifest.declarations:
            if declaration.pin and declaration.pin.form == "path":
                table = value_at(data, declaration.at)
                folder = self._model.within_root(declaration.pin.folder)
                table["path"] = [members[folder].name] if folder in members else folder
        data.pop("bin", None)
        package = data.get(manifest.package_key, {})
        for key, kind in _IGNORED_PACKAGE_KEYS.items():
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
