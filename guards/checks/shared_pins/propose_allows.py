"""For `init`: the places that differ from a shared pin today, and that `--fix` must leave."""

from guards.cargo.local_graph import path_closure
from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import Workspace
from guards.checks.proposal import Proposal, Trial, allow
from guards.finding import Finding
from guards.policy.folders import is_fixture
from guards.policy.pin_groups import pin_groups
from guards.policy.pin_locks import LOCK_CODE, Destination, expected_copy, is_from

_REASON = "Had another version or source when `guards init` ran."
_WOULD_DOWNGRADE = (
    "Some locks hold a newer release than the rest, and `guards --fix` would move them down. "
    "Once `guards --align` or `guards bump` has made them agree, add:"
)


def made_safe(trial: Trial, proposal: Proposal) -> Proposal:
    """The entry under which a first `--fix` only raises pins within their range."""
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
        astray = {at.path for f in own if f.code == LOCK_CODE for at in f.locations}
        for workspace, lock in model.live_locks.items():
            if lock.path not in astray:
                continue
            odd = [p for p in lock.named(crate) if not expected.is_reached_by(p, workspace)]
            stays = is_fixture(workspace.folder) or manifests & _manifests_of(model, workspace)
            if stays or any(
                _is_meant(package, expected, workspace, lock, lock.path in stale) for package in odd
            ):
                kept.add(lock.path)
            elif expected.version and any(_is_ahead(p, expected, workspace) for p in odd):
                return proposal._replace(comment=_WOULD_DOWNGRADE, is_active=False)
        allows += allow("shared-pins", crate, kept, _REASON)
    return proposal._replace(allows=allows)


def is_exact_pin(pin: Pin) -> bool:
    return pin.form == "registry" and str(pin).lstrip().startswith("=")


def _kept_manifests(model: Model, findings: list[Finding], crate: str, pin: Pin | None) -> set[str]:
    wrong = {at.path for f in findings if f.code != LOCK_CODE for at in f.locations}
    return {
        declaration.path
        for declaration in model.pinning(crate)
        if declaration.path in wrong and not _only_lags(declaration.pin, pin)
    }


def _only_lags(old: Pin | None, new: Pin | None) -> bool:
    """`0.3` does behind `0.3.1`. `0.2`, `=0.3.0` and `0.3.2` each say something else."""
    if not (old and new and old.form == "registry" and old.has_source_of(new)):
        return False
    lowest, wanted = (pin.requirement and pin.requirement.lower_bound for pin in (old, new))
    return bool(lowest and wanted and lowest.range == wanted.range and old.accepts(wanted))


def _manifests_of(model: Model, workspace: Workspace) -> set[str]:
    crates = path_closure(model, workspace)[0]
    written = {dependency.written.path for crate in crates for dependency in crate.dependencies}
    return {workspace.manifest.path, *written}


def _is_meant(
    package: Package, expected: Destination, workspace: Workspace, lock: Lock, is_stale: bool
) -> bool:
    if is_from(package, expected.pin, workspace):
        # Nothing here tells which of two commits is the newer.
        if package.is_git and expected.pin.accepts(package.version):
            return True
        # No update can make the locks agree on a release above an exact pin.
        if is_exact_pin(expected.pin) and _is_ahead(package, expected, workspace):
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
