"""The direct dependencies, the releases that each could take, and what holds it back."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from guards.cargo.local_graph import activations, override_crates
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import Requirement, Version
from guards.cargo.source import Origin
from guards.cargo.workspace import Workspace
from guards.config.config import Config
from guards.policy.lock_groups import DRIFT
from guards.policy.pin_groups import OVERRIDE_KINDS, pin_groups
from guards.policy.pin_moves import aliases_that_must_stay
from guards.releases.index import Registry
from guards.releases.index_rows import Release
from guards.releases.release_filter import ReleaseFilter

# An [[allow]] for one of these says that the crate differs there on purpose.
_MANIFEST_CODES = ("shared-pins/version", "shared-pins/source", "manifest-parity/range")
_LOCK_CODES = (DRIFT, "shared-pins/lock")
_HOLDER_OF_RISK = {"rust-version": "compiler", "young": "age", "new-error": "check"}


class Hold(NamedTuple):
    # requirement, compiler, age, advisory, check, hold, allow or patch
    kind: str
    reason: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}"


@dataclass(eq=False)
class RequirementSite:
    """One requirement in a manifest."""

    declaration: Declaration
    pin: Pin
    requirement: Requirement
    # The manifest's own workspace, and those that build it by path.
    workspaces: list[Workspace]
    features: set[str]
    # The lowest release that a lock has for it or, with no lock, the newest that it matches.
    release: Release | None = None
    hold: Hold | None = None

    def is_behind(self, version: Version) -> bool:
        """Whether the version is a breaking release beyond the one in use."""
        now = self.release.version if self.release else self.requirement.lower_bound
        is_newer = now is not None and version > now and version.range != now.range
        return is_newer and (self.release is not None or not self.requirement.matches(version))


class DirectDependency:
    """A registry's crate that the manifests name."""

    def __init__(
        self, name: str, registry: Registry, uses: list[RequirementSite], releases: ReleaseFilter
    ) -> None:
        self.name = name
        self.registry = registry
        self.rows = registry.rows(name)
        self.uses = uses
        self.folders = {workspace.folder for workspace in _workspaces(uses)}
        self._releases = releases
        # For each version, the workspaces that have it locked for one of these requirements.
        self.locked: dict[Version, list[Workspace]] = {}
        for use in uses:
            held = list(self._locked_for(use))
            for version, workspace in held:
                self.locked.setdefault(version, []).append(workspace)
            taken = [version for version in self.rows.versions if use.requirement.matches(version)]
            versions = sorted(version for version, _ in held) or taken[::-1]
            use.release = next(filter(None, map(self.rows.get, versions)), None)

    def __repr__(self) -> str:
        return self.name

    def _locked_for(self, use: RequirementSite) -> Iterator[tuple[Version, Workspace]]:
        for workspace in use.workspaces:
            lock = self._releases.model.locks_by_path.get(workspace.lock_path)
            copies = (p for p in (lock.named(self.name) if lock else ()) if p.is_registry)
            fitting = [p for p in copies if use.requirement.matches(p.version)]
            if lock and fitting[1:]:
                fitting = [p for p in fitting if any(not d.source for d in lock.dependents(p))]
            yield from ((package.version, workspace) for package in fitting)

    def movers(self, release: Release) -> list[RequirementSite]:
        """The requirements that an upgrade to the release rewrites."""
        return [use for use in self.uses if not use.hold and use.is_behind(release.version)]

    @cached_property
    def steps(self) -> list[Release]:
        """The best release of each semver range that a requirement can rise to, highest first."""
        found = (
            self.best_of(each, _workspaces(self.movers(newest)))[0]
            for each in reversed(self.rows.by_range)
            if (newest := next(self.published(each), None)) and self.movers(newest)
        )
        return list(filter(None, found))

    @cached_property
    def newest(self) -> Release | None:
        """The newest stable, unyanked release, whether or not the filter passes it."""
        return next(
            (r for each in reversed(self.rows.by_range) for r in self.published(each)), None
        )

    @property
    def is_behind(self) -> bool:
        """Whether a requirement rules out a breaking release."""
        return any(self.newest and use.is_behind(self.newest.version) for use in self.uses)

    def breaking_holds(self) -> list[Hold]:
        """Returns what keeps the requirements from the newest semver range."""
        if self.newest is None:
            return []
        behind = [use for use in self.uses if use.is_behind(self.newest.version)]
        best, hold = self.best_of(self.newest.slot.range, _workspaces(self.movers(self.newest)))
        holds = [*(use.hold for use in behind), None if best else hold]
        return list(dict.fromkeys(filter(None, holds)))

    def published(self, range_: str) -> Iterator[Release]:
        """Returns the stable, unyanked releases of a semver range, newest first."""
        stable = (v for v in reversed(self.rows.by_range.get(range_, ())) if not v.is_pre_release)
        return (r for r in map(self.rows.get, stable) if r and not r.is_yanked)

    def best_of(
        self, range_: str, workspaces: Collection[Workspace]
    ) -> tuple[Release | None, Hold | None]:
        """The newest release that passes the filter everywhere, and what rules out a newer one."""
        hold = None
        for release in self.published(range_):
            risks = (
                (w, self._releases.refusal(w, release.node, is_required=True)) for w in workspaces
            )
            workspace, risk = next((pair for pair in risks if pair[1]), (None, None))
            if risk is None:
                return release, hold
            names_workspace = risk.kind == "rust-version" and workspace and workspace.folder
            where = f" in {workspace}" if names_workspace else ""
            hold = hold or Hold(_HOLDER_OF_RISK.get(risk.kind, "advisory"), f"{risk}{where}")
        return None, hold


def direct_dependencies(
    model: Model, config: Config, releases: ReleaseFilter, within: Sequence[Workspace]
) -> list[DirectDependency]:
    """Returns the direct dependencies of these workspaces, sorted by name.

    They may rest on cached rows, so the caller must still call `Index.fetch_what_was_read`.
    """
    by_crate: dict[tuple[str, Origin], list[RequirementSite]] = {}
    for use in _uses(model, within):
        if origin := releases.index.origin_of(use.workspaces[0], use.pin):
            by_crate.setdefault((use.declaration.crate, origin), []).append(use)
    crates = [
        DirectDependency(
            name, releases.index.registry(uses[0].workspaces[0], origin), uses, releases
        )
        for (name, origin), uses in sorted(by_crate.items(), key=lambda item: item[0][0])
    ]
    for crate in crates:
        if crate.is_behind:
            highest = max(
                crate.uses, key=lambda use: use.release.version[:3] if use.release else ()
            )
            seconds = aliases_that_must_stay(model, crate.name, highest.pin)
            for use in crate.uses:
                use.hold = _hold_on(use, config, is_second=use.declaration in seconds)
    for group in pin_groups(model, config):
        _hold_together([crate for crate in crates if crate.name in group.crates])
    return crates


def _workspaces(uses: Iterable[RequirementSite]) -> list[Workspace]:
    return list(dict.fromkeys(workspace for use in uses for workspace in use.workspaces))


def _uses(model: Model, within: Sequence[Workspace]) -> Collection[RequirementSite]:
    uses: dict[Declaration, RequirementSite] = {}
    chosen = set(within)
    for manifest in model.manifests:
        home = model.workspace_of(manifest)
        if home not in chosen:
            continue
        for declaration in manifest.declarations:
            pin = declaration.pin
            is_required = pin and pin.form == "registry" and declaration.kind not in OVERRIDE_KINDS
            if home and pin and pin.requirement and is_required:
                features = set(declaration.features)
                uses[declaration] = RequirementSite(
                    declaration, pin, pin.requirement, [home], features
                )
    for workspace in model.workspaces:
        patched = [(c, frozenset(["default"])) for c in override_crates(model, workspace) if c]
        for activation in activations(model, workspace, patched).values():
            for dependency, asked in activation.dependencies:
                if use := uses.get(dependency.written):
                    use.features |= asked
                    if workspace not in (use.workspaces[0], use.workspaces[-1]):
                        use.workspaces.append(workspace)
    return uses.values()


def _hold_on(use: RequirementSite, config: Config, *, is_second: bool) -> Hold | None:
    declaration, home = use.declaration, use.workspaces[0]
    name, path = declaration.crate, declaration.path
    for pattern, reason in config.top.releases.hold.items():
        if fnmatchcase(name, pattern):
            return Hold("hold", reason)
    if any(config.is_allowed(code, name, path) for code in _MANIFEST_CODES) or any(
        config.is_allowed(code, name, home.lock_path) for code in _LOCK_CODES
    ):
        return Hold("allow", f"an [[allow]] excuses it in {path}")
    for workspace in use.workspaces:
        if override := next((o for o in workspace.overrides if o.crate == name), None):
            return Hold("patch", f"{override.path} has a [{override.kind}] for it")
    if use.requirement.is_pinned:
        return Hold("requirement", f"`{use.requirement}` in {path}")
    if declaration.is_renamed_for_version:
        return Hold("requirement", f"`{declaration.key}` in {path} names this range")
    if is_second:
        return Hold("requirement", f"{path} takes a newer range too")
    return None


def _hold_together(crates: list[DirectDependency]) -> None:
    """A `shared-pins` group moves as one, so what holds one requirement holds them all."""
    uses = [use for crate in crates for use in crate.uses]
    if hold := next((u.hold for u in uses if u.hold and u.hold.kind != "allow"), None):
        for use in uses:
            use.hold = use.hold or hold
