"""The data behind `guards why`: which workspaces lock a crate, and by which dependency chains."""

from collections.abc import Iterator
from typing import NamedTuple

from guards.cargo.crate import Crate, Dependency
from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package, breadth_first
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.repo import paths

# The `Route.kind` of a lock entry that no member depends on, directly or transitively.
UNREACHED = "unreached"


class Route(NamedTuple):
    """A dependency chain to a crate. It omits the member, so many workspaces can share one."""

    # The crates after the member, down to the crate itself. Empty where that is the member.
    chain: tuple[str, ...]
    # The requirement on the crate. It is empty if the dependent is a third-party crate, since a
    # lock does not record requirements.
    requirement: str = ""
    # normal, dev or build; or UNREACHED
    kind: str = "normal"
    # Where a `[patch]` or `[replace]` sends it.
    override: str = ""


class RouteUsers:
    """The workspaces, members and declarations on one route. Dicts of None are ordered sets."""

    def __init__(self) -> None:
        self.workspaces: dict[Workspace, None] = {}
        self.members: dict[str, None] = {}
        self.requirements: dict[tuple[str, object], Declaration] = {}
        self.overrides: dict[tuple[str, object], Declaration] = {}


class Holding:
    """One version from one source. `package` is None for what is declared but not locked."""

    def __init__(self, package: Package | None, source: str) -> None:
        self.package = package
        self.source = source
        self.workspaces: dict[Workspace, None] = {}
        self.routes: dict[Route, RouteUsers] = {}
        # The third-party crates that depend on it directly.
        self.dependents: set[str] = set()

    def add(
        self,
        workspace: Workspace,
        chain: list[str],
        asked: Dependency | None = None,
        override: Declaration | None = None,
    ) -> None:
        route = Route(
            tuple(chain[1:]),
            str(asked.pin) if asked else "",
            asked.kind if asked else "normal",
            str(override.pin) if override else "",
        )
        if not chain and self.package:
            route = Route((self.package.name,), kind=UNREACHED)
        users = self.routes.setdefault(route, RouteUsers())
        self.workspaces[workspace] = users.workspaces[workspace] = None
        users.members.update(dict.fromkeys(chain[:1]))
        if asked:
            users.requirements[asked.written.path, asked.written.at] = asked.written
        if override:
            users.overrides[override.path, override.at] = override


def holdings(model: Model, name: str) -> list[Holding]:
    """The crate's versions, those in the most workspaces first. What is not locked comes last."""
    found: dict[tuple[str, str], Holding] = {}
    unlocked = Holding(None, "")
    for workspace in model.workspaces:
        lock = model.live_locks.get(workspace)
        if lock is None or not lock.named(name):
            for member in workspace.members:
                if member.name == name:
                    unlocked.add(workspace, [name])
                for asked in (d for d in member.dependencies if d.crate == name):
                    unlocked.add(workspace, [member.name, name], asked)
            continue
        graph = _LockRoutes(model, workspace, lock)
        for package in lock.named(name):
            crate = graph.crates.get(package)
            source = f"path {paths.shown(crate.folder)}" if crate else package.where_from
            graph.trace(package, found.setdefault((package.pin, source), Holding(package, source)))
    ranked = sorted(found, key=lambda key: (-len(found[key].workspaces), key))
    return [found[key] for key in ranked] + ([unlocked] if unlocked.routes else [])


def crate_names(model: Model) -> set[str]:
    locked = {p.name for lock in model.live_locks.values() for p in lock.packages}
    declared = {dependency.crate for crate in model.crates for dependency in crate.dependencies}
    return locked | declared | {crate.name for crate in model.crates}


class _LockRoutes:
    """A lock with the manifests of its local crates, and the shortest way to each entry."""

    def __init__(self, model: Model, workspace: Workspace, lock: Lock) -> None:
        self._workspace = workspace
        self._lock = lock
        self.crates: dict[Package, Crate] = {}
        for crate in path_closure(model, workspace)[0]:
            namesakes = [entry for entry in lock.named(crate.name) if not entry.source]
            # A stale lock may have it at another version.
            if fitting := [e for e in namesakes if e.version == crate.version] or namesakes:
                self.crates.setdefault(fitting[0], crate)
        members = set(workspace.members)
        reached = [entry for entry, crate in self.crates.items() if crate in members]
        self._members = set(reached)
        self._parents = breadth_first(reached, lock.dependencies)

    def trace(self, package: Package, holding: Holding) -> None:
        """Adds a route for each path crate that depends on the package, or else the shortest."""
        dependents = [p for p in self._lock.dependents(package) if p in self._parents]
        holding.dependents.update(p.name for p in dependents if p.source)
        override = self._override(package)
        asking = [
            (p, asked)
            for p in dependents
            for asked in self._declared_dependencies(p, package, override)
        ]
        for dependent, asked in asking:
            holding.add(self._workspace, [*self._chain(dependent), package.name], asked, override)
        if not asking or package in self._members:
            holding.add(self._workspace, self._chain(package), None, override)

    def _chain(self, package: Package) -> list[str]:
        chain = []
        link = package if package in self._parents else None
        while link:
            chain.append(link.name)
            link = self._parents[link]
        return chain[::-1]

    def _declared_dependencies(
        self, dependent: Package, package: Package, override: Declaration | None
    ) -> Iterator[Dependency]:
        crate = self.crates.get(dependent)
        named = [
            asked
            for asked in (crate.dependencies if crate else ())
            if asked.crate == package.name and (asked.kind != "dev" or dependent in self._members)
        ]
        # A crate may depend on two versions or sources under two names. If the lock is stale, none
        # of them may fit.
        fitting = [asked for asked in named if asked.pin.accepts(package.version)] or named
        exact = [asked for asked in fitting if asked.pin.source == package.source]
        yield from fitting if override else exact or fitting

    def _override(self, package: Package) -> Declaration | None:
        crate = self.crates.get(package)
        for entry in self._workspace.overrides:
            if entry.crate == package.name and (pin := entry.pin):
                is_its_folder = crate and pin.form == "path" and pin.folder == crate.folder
                if is_its_folder or (pin.source and pin.source == package.source):
                    return entry
        return None
