"""Comparing each group's declarations and locks with its authority."""

from collections.abc import Iterator

from guards.cargo.local_graph import activations
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.checks.guard import Outcome, no_match
from guards.checks.shared_pins.declarations import declaration_findings, declarations_ahead
from guards.checks.shared_pins.features import feature_findings
from guards.checks.unseen import counted, unseen_files
from guards.config.config import Config
from guards.finding import Expected, Finding, Location, Undecided
from guards.policy.pin_groups import PinGroup, Standard, pin_groups
from guards.policy.pin_locks import LOCK_CODE, Destination, copies_in_use, expected_copy, is_from
from guards.repo import paths
from guards.words import command


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    crates: set[str] = set()
    errors, undecided = [*model.read_errors.values()], unseen_files(model)
    for group in pin_groups(model, config):
        # Half of an authority would give the wrong standard.
        if error := model.error_in(paths.parent(group.section.authority)):
            errors.append(error)
        else:
            findings += _group_findings(model, config, group)
            undecided += _doubts(model, group)
        crates.update(group.crates)
    locks = {workspace for crate in crates for workspace in model.locking(crate)}
    pins = sum(len(model.pinning(crate)) for crate in crates)
    counts = {"crates": len(crates), "pins": pins, "locks": len(locks)}
    return Outcome(findings, counts | counted(undecided), errors, undecided)


def _doubts(model: Model, group: PinGroup) -> Iterator[Undecided]:
    for crate in group.crates:
        standard = group.standard(crate)
        if standard is None:
            continue
        pin, reasons = standard.in_effect, []
        if pin.registry and any(w.settings.source_of(pin) is None for w in model.locking(crate)):
            reasons.append(
                f"no cargo config of the repository defines the registry `{pin.registry}`, "
                f"so a lock may take {crate} from any but crates.io"
            )
        if group.section.forbid_features and not (pin.form == "path" and model.crate(pin.folder)):
            reasons.append(
                f"{crate} is not in the tree, so its defaults or its other features "
                "may turn a forbidden one on"
            )
        at = group.section.location("crates", group.section.crates.index(crate))
        yield from (Undecided(at.path, at.line, reason) for reason in reasons)


def _group_findings(model: Model, config: Config, group: PinGroup) -> Iterator[Finding]:
    section, authority = group.section, group.section.authority
    if group.authority is None:
        if model.read_manifest(paths.parent(authority)) is None:
            yield no_match(section.location("authority"), authority, f"there is no {authority}")
        return
    for crate in group.crates:
        standard = group.standard(crate)
        at = section.location("crates", section.crates.index(crate))
        if not model.locking(crate) and not model.pinning(crate):
            yield no_match(at, crate, f"no manifest or lock names `{crate}`")
        elif standard is None:
            yield no_match(at, crate, f"the authority {authority} states no pin for `{crate}`")
        else:
            yield from declaration_findings(model, group, crate, standard)
            yield from _lock_findings(model, config, group, crate, standard)
            if forbidden := section.forbid_features:
                yield from feature_findings(model, crate, standard.in_effect, forbidden)


def _lock_findings(
    model: Model, config: Config, group: PinGroup, crate: str, standard: Standard
) -> Iterator[Finding]:
    pin, authority = standard.in_effect, group.section.authority
    expected, reason = expected_copy(model, config, group, crate, pin)
    in_the_way = [d for d in declarations_ahead(model, crate, standard) if not _takes(d, expected)]
    by_is_fixable: dict[bool, list[Location]] = {}
    agreeing = 0
    for workspace in model.locking(crate):
        lock = model.live_locks[workspace]
        for package in copies_in_use(workspace, lock, crate, group.crates):
            if expected.is_reached_by(package, workspace):
                agreeing += 1
                continue
            field = "version" if is_from(package, pin, workspace) else "source"
            places = by_is_fixable.setdefault(not _uses_any(model, workspace, in_the_way), [])
            places.append(lock.location(package, field, package.described))
    for is_fixable, places in by_is_fixable.items():
        why = f"{command('why', crate)} shows who asks for each copy"
        yield Finding(
            LOCK_CODE,
            crate,
            f"some locks hold another {crate} than {authority} pins"
            + ("" if is_fixable else ", since a manifest requires a higher version"),
            f"`guards --fix` relocks them; {why}" if is_fixable else why,
            tuple(places),
            fixable=is_fixable,
            expected=Expected(str(expected), reason, agreeing),
        )


def _takes(declaration: Declaration, copy: Destination) -> bool:
    pin = declaration.pin
    return bool(
        pin and pin.has_source_of(copy.pin) and (not copy.version or pin.accepts(copy.version))
    )


def _uses_any(model: Model, workspace: Workspace, declarations: list[Declaration]) -> bool:
    active = activations(model, workspace).values() if declarations else ()
    used = (dependency.written for each in active for dependency, _ in each.dependencies)
    return any(declaration in declarations for declaration in (*used, *workspace.overrides))
