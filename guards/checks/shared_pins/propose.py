"""Proposing `[[shared-pins]]` for the crates whose pin is copied into many workspaces."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import MANIFEST, Workspace
from guards.checks.proposal import Proposal, Trial, allow
from guards.finding import Finding
from guards.policy.folders import is_fixture, is_own_code, nearest_root
from guards.policy.pin_groups import (
    LOCK_CODE,
    OVERRIDE_KINDS,
    Destination,
    expected_copy,
    is_from,
    pin_groups,
)
from guards.policy.published import published_crates
from guards.repo import paths
from guards.words import count

# A pin is widely copied if this many workspaces have it, or a third of all and at least three.
_MANY_WORKSPACES = 10
# The share of manifests or locks that may differ before the difference looks deliberate. A pin in
# the root manifest is trusted more than one that only a majority has.
_MAX_DIFFERING_FROM_ROOT = 1 / 3
_MAX_DIFFERING = 1 / 10
# Examples often take a release of in-tree code on purpose, so few may depart from a path.
_MAX_DIFFERING_FROM_PATH = 1 / 50
# Unrelated crates share such a version by chance.
_ROUND_VERSION = re.compile(r"\d+(\.0)*|0\.1(\.0)?")
_MAX_GROUPS = 3

_REASON = "Had another version or source when `guards init` ran."
_WOULD_DOWNGRADE = (
    "Some locks hold a newer release than the rest, and `guards --fix` would move them down. "
    "Once `guards --align` or `guards bump` has made them agree, add:"
)


class _Candidate(NamedTuple):
    crate: str
    pin: Pin
    authority: str
    # The manifests that state this pin, and how many workspaces they lie in.
    manifests: frozenset[str]
    workspaces: int
    differing: frozenset[str]
    # Whether a lock or a manifest takes the crate from a registry or from git.
    is_also_outside: bool
    # If too many locks hold another release, the crate may join a group but not start one.
    is_only_follower: bool

    @property
    def family(self) -> Hashable:
        """Crates that are released together: one git source, or one prefix and one pin."""
        if self.pin.form == "git":
            return self.pin.source
        prefix = self.crate.replace("_", "-").partition("-")[0]
        if self.pin.form == "path":
            # `repin` moves a whole group, so keep apart the crates that exist only in the tree.
            return prefix, "path", self.is_also_outside
        is_chance = _ROUND_VERSION.fullmatch(self.pin.spelled_version or "")
        return self.crate if is_chance else (prefix, str(self.pin))

    @property
    def is_only_in_tree(self) -> bool:
        return self.pin.form == "path" and not self.is_also_outside

    @property
    def rank(self) -> tuple[bool, bool, int, str]:
        is_roots = self.authority == MANIFEST
        return not is_roots, not (is_roots and self.pin.form == "git"), -self.workspaces, self.crate


def propose(trial: Trial) -> Iterator[Proposal]:
    model = trial.model
    names = {d.crate for manifest in model.manifests for d in manifest.declarations if d.pin}
    # The `published-crates` guard already covers these.
    names -= {crate.name for crate, is_usual in published_crates(model) if is_usual}
    families: dict[Hashable, list[_Candidate]] = {}
    found = filter(None, (_candidate(model, name) for name in names))
    for candidate in sorted(found, key=lambda each: (each.is_only_follower, each.rank)):
        if candidate.family in families or not candidate.is_only_follower:
            families.setdefault(candidate.family, []).append(candidate)
    workspaces = sum(is_own_code(workspace.folder) for workspace in model.workspaces)
    wide = [family for family in families.values() if _is_widely_copied(family, workspaces)]
    lesser = [family for family in wide if family[0].is_only_in_tree][1:]
    for leader, *others in [family for family in wide if family not in lesser][:_MAX_GROUPS]:
        # A family moves together, but an in-tree crate that few workspaces use is left out.
        stated = [
            other
            for other in others
            if leader.authority in other.manifests
            and (not other.is_only_in_tree or _is_widely_copied([other], workspaces))
        ]
        entry: dict[str, object] = {"crates": sorted(each.crate for each in [leader, *stated])}
        if leader.authority != MANIFEST:
            entry["authority"] = leader.authority
        remarks = {"authority": "The root does not state it, so this manifest has the last word."}
        copied = f"is copied into {count(leader.workspaces, 'workspace')}"
        comment = f"This pin {copied}. `guards repin` moves it everywhere."
        if leader.is_only_in_tree:
            comment = f"The path to this in-tree code {copied}. None may take another copy."
        elif leader.pin.form == "path":
            comment = (
                f"This code also exists outside the tree, and the path to it {copied}. "
                "`guards repin` moves them all to a release or to git."
            )
        yield _with_exceptions(trial, Proposal("shared-pins", comment, [entry], remarks=remarks))


def _is_widely_copied(family: list[_Candidate], workspaces: int) -> bool:
    leader = family[0]
    if leader.pin.form == "path":
        differing = {path for member in family for path in member.differing}
        if len(differing) > max(1, _MAX_DIFFERING_FROM_PATH * leader.workspaces):
            return False
    # One more copy of the root's git pin is already a burden.
    if leader.pin.form == "git" and leader.authority == MANIFEST:
        return leader.workspaces > 1
    return leader.workspaces >= min(_MANY_WORKSPACES, max(3, workspaces / 3))


def _candidate(model: Model, crate: str) -> _Candidate | None:
    declarations = [d for d in model.declarations_of(crate) if d.kind not in OVERRIDE_KINDS]
    own = [d for d in declarations if is_own_code(paths.parent(d.path))]
    if not own:
        return None
    at_root = [d for d in own if d.path == MANIFEST]
    usual = Counter(str(d.pin) for d in at_root or own).most_common(1)[0][0]
    stating = (d for d in at_root or own if str(d.pin) == usual)
    authority = min(stating, key=lambda declaration: nearest_root(declaration.path))
    pin = authority.pin
    if pin is None or (pin.form == "registry" and pin.spelled_version is None):
        return None
    agreeing = [d for d in declarations if d.pin and d.pin.agrees_with(pin)]
    differing = frozenset(d.path for d in declarations if d.pin and not d.pin.agrees_with(pin))
    most = _MAX_DIFFERING_FROM_ROOT if at_root else _MAX_DIFFERING
    if len(differing) > most * len(declarations):
        return None
    # An exact pin still follows its family: left behind, it would keep the others from moving.
    has_floated = _share_of_differing_locks(model, crate, pin, is_exact=not at_root) > most
    if has_floated and not _is_exact_pin(pin):
        return None
    # `--fix` would rewrite a fixture or a template, whose pin differs on purpose.
    if not all(is_own_code(paths.parent(path)) for path in differing):
        return None
    copies = [d for d in agreeing if is_own_code(paths.parent(d.path))]
    workspaces = {_workspace_folder(model, declaration) for declaration in copies}
    manifests = frozenset(declaration.path for declaration in copies)
    is_declared_outside = any(d.pin and d.pin.form != "path" for d in declarations)
    is_outside = is_declared_outside or model.is_locked_from_outside(crate)
    return _Candidate(
        crate, pin, authority.path, manifests, len(workspaces), differing, is_outside, has_floated
    )


def _workspace_folder(model: Model, declaration: Declaration) -> str | None:
    manifest = model.manifest(paths.parent(declaration.path))
    workspace = model.workspace_of(manifest) if manifest else None
    return workspace.folder if workspace else None


def _share_of_differing_locks(model: Model, crate: str, pin: Pin, *, is_exact: bool) -> float:
    """Return the share of locks with a copy that the pin rules out.

    With `is_exact`, a lock also differs if it lacks the most common version or commit.
    """
    held = model.locked_copies(crate)
    fitting = Counter(
        copies[0].pin if is_exact else ""
        for workspace, copies in held.items()
        if all(is_from(copy, pin, workspace) and pin.accepts(copy.version) for copy in copies)
    )
    return (len(held) - max(fitting.values(), default=0)) / max(len(held), 1)


def _with_exceptions(trial: Trial, proposal: Proposal) -> Proposal:
    """Add [[allow]] entries, so that a first `--fix` makes only semver-compatible upgrades.

    The proposal becomes inactive if that fix would still downgrade a lock.
    """
    model, config = trial.model, trial.config(proposal)
    [group] = pin_groups(model, config)
    findings = trial.findings(proposal)
    stale = trial.stale_locks
    allows = []
    for crate in group.crates:
        standard = group.standard(crate)
        own = [finding for finding in findings if finding.subject == crate]
        if not standard or not own:
            continue
        expected, _ = expected_copy(model, config, group, crate, standard.in_effect)
        manifests = _kept_manifests(model, own, crate, standard.dependency)
        kept = set(manifests)
        wrong_locks = {at.path for f in own if f.code == LOCK_CODE for at in f.locations}
        for workspace, lock in model.live_locks.items():
            if lock.path not in wrong_locks:
                continue
            odd = [p for p in lock.named(crate) if not expected.is_reached_by(p, workspace)]
            stays = is_fixture(workspace.folder) or manifests & _manifests_of(model, workspace)
            if stays or any(
                _looks_deliberate(package, expected, workspace, lock, lock.path in stale)
                for package in odd
            ):
                kept.add(lock.path)
            elif expected.version and any(_is_ahead(p, expected, workspace) for p in odd):
                return proposal._replace(comment=_WOULD_DOWNGRADE, is_active=False)
        allows += allow("shared-pins", crate, kept, _REASON)
    return proposal._replace(allows=allows)


def _is_exact_pin(pin: Pin) -> bool:
    return pin.form == "registry" and str(pin).lstrip().startswith("=")


def _kept_manifests(model: Model, findings: list[Finding], crate: str, pin: Pin | None) -> set[str]:
    wrong = {at.path for f in findings if f.code != LOCK_CODE for at in f.locations}
    return {
        declaration.path
        for declaration in model.declarations_of(crate)
        if declaration.path in wrong and not _is_compatible_raise(declaration.pin, pin)
    }


def _is_compatible_raise(old: Pin | None, new: Pin | None) -> bool:
    """Whether `new` only raises the lower bound of `old`, as `0.3.1` does for `0.3`.

    That is not so for `0.2`, `=0.3.0` or `0.3.2`.
    """
    if not (old and new and old.form == "registry" and old.has_source_of(new)):
        return False
    lowest, wanted = (pin.requirement and pin.requirement.lower_bound for pin in (old, new))
    return bool(lowest and wanted and lowest.range == wanted.range and old.accepts(wanted))


def _manifests_of(model: Model, workspace: Workspace) -> set[str]:
    crates = path_closure(model, workspace)[0]
    written = {dependency.written.path for crate in crates for dependency in crate.dependencies}
    return {workspace.manifest.path, *written}


def _looks_deliberate(
    package: Package, expected: Destination, workspace: Workspace, lock: Lock, is_stale: bool
) -> bool:
    """Whether a lock entry that differs from the pin should be excused rather than fixed."""
    if is_from(package, expected.pin, workspace):
        # Nothing here tells which of two commits is the newer.
        if package.is_git and expected.pin.accepts(package.version):
            return True
        # No update can make the locks agree on a release above an exact pin.
        if _is_exact_pin(expected.pin) and _is_ahead(package, expected, workspace):
            return True
        if (
            not package.source
            or (expected.version or package.version).range == package.version.range
        ):
            return False
    # A refresh drops the copy that nothing asks for, and its exception would then be unused.
    return not is_stale or any(dependent.source for dependent in lock.dependents(package))


def _is_ahead(package: Package, expected: Destination, workspace: Workspace) -> bool:
    is_release = package.is_registry and is_from(package, expected.pin, workspace)
    return is_release and expected.version is not None and package.version > expected.version
