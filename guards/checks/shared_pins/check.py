"""Comparing each group's declarations, features and locks with its authority."""

from collections.abc import Collection, Iterator

from guards.cargo.crate import Crate, Dependency
from guards.cargo.features import activate, split_feature
from guards.cargo.local_graph import activations
from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import Workspace
from guards.checks.guard import Outcome, no_match, undecided_count, unseen_files
from guards.config.config import Config
from guards.finding import Expected, Finding, Location, Undecided
from guards.policy.pin_groups import (
    LOCK_CODE,
    OVERRIDE_KINDS,
    Destination,
    PinGroup,
    RequiredPin,
    copies_in_use,
    expected_copy,
    is_from,
    pin_groups,
)
from guards.policy.pin_moves import (
    aliases_that_must_stay,
    edits_towards,
    is_self_dependency,
    would_lower,
)
from guards.repo import paths
from guards.words import command, some_of

_DIFFERENCES = {
    "shared-pins/version": "at another version",
    "shared-pins/source": "from another source",
}


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    crates: set[str] = set()
    errors, undecided = [*model.read_errors.values()], unseen_files(model)
    for group in pin_groups(model, config):
        # An authority that is only partly readable could give the wrong pin.
        if error := model.error_in(paths.parent(group.section.authority)):
            errors.append(error)
        else:
            findings += _group_findings(model, config, group)
            undecided += _undecided(model, group)
        crates.update(group.crates)
    locks = {workspace for crate in crates for workspace in model.locked_copies(crate)}
    pins = sum(len(model.declarations_of(crate)) for crate in crates)
    counts = {"crates": len(crates), "pins": pins, "locks": len(locks)}
    return Outcome(findings, counts | undecided_count(undecided), errors, undecided)


def _undecided(model: Model, group: PinGroup) -> Iterator[Undecided]:
    for crate in group.crates:
        standard = group.standard(crate)
        if standard is None:
            continue
        pin, reasons = standard.in_effect, []
        if pin.registry and any(
            w.settings.source_of(pin) is None for w in model.locked_copies(crate)
        ):
            reasons.append(
                f"no cargo config of the repository defines the registry `{pin.registry}`, "
                f"so a lock may take {crate} from any but crates.io"
            )
        if group.section.forbid_features and not (pin.form == "path" and model.crate(pin.folder)):
            reasons.append(
                f"{crate} is not in the tree, so its defaults or its other features "
                "may turn a forbidden one on"
            )
        for reason in reasons:
            at = _place_in_config(group, crate)
            yield Undecided(at.path, at.line, reason)


def _place_in_config(group: PinGroup, crate: str) -> Location:
    return group.section.location("crates", group.section.crates.index(crate))


def _group_findings(model: Model, config: Config, group: PinGroup) -> Iterator[Finding]:
    section, authority = group.section, group.section.authority
    if group.authority is None:
        if model.read_manifest(paths.parent(authority)) is None:
            yield no_match(section.location("authority"), authority, f"there is no {authority}")
        return
    for crate in group.crates:
        standard = group.standard(crate)
        if not model.locked_copies(crate) and not model.declarations_of(crate):
            message = f"no manifest or lock names `{crate}`"
            yield no_match(_place_in_config(group, crate), crate, message)
        elif standard is None:
            message = f"the authority {authority} states no pin for `{crate}`"
            yield no_match(_place_in_config(group, crate), crate, message)
        else:
            yield from _declaration_findings(model, group, crate, standard)
            yield from _lock_findings(model, config, group, crate, standard)
            if forbidden := section.forbid_features:
                yield from _feature_findings(model, crate, standard.in_effect, forbidden)


def _lock_findings(
    model: Model, config: Config, group: PinGroup, crate: str, standard: RequiredPin
) -> Iterator[Finding]:
    pin, authority = standard.in_effect, group.section.authority
    expected, reason = expected_copy(model, config, group, crate, pin)
    in_the_way = [
        d for d in _declarations_ahead(model, crate, standard) if not _accepts(d, expected)
    ]
    by_is_fixable: dict[bool, list[Location]] = {}
    agreeing = 0
    for workspace in model.locked_copies(crate):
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


def _accepts(declaration: Declaration, copy: Destination) -> bool:
    pin = declaration.pin
    return bool(
        pin and pin.has_source_of(copy.pin) and (not copy.version or pin.accepts(copy.version))
    )


def _uses_any(model: Model, workspace: Workspace, declarations: list[Declaration]) -> bool:
    active = activations(model, workspace).values() if declarations else ()
    used = (dependency.written for each in active for dependency, _ in each.dependencies)
    return any(declaration in declarations for declaration in (*used, *workspace.overrides))


def _declaration_findings(
    model: Model, group: PinGroup, crate: str, standard: RequiredPin
) -> Iterator[Finding]:
    wrong: dict[str, list[Location]] = {}
    ahead: dict[str, list[Location]] = {}
    staying: dict[Pin, list[Declaration]] = {}
    agreeing = 0
    for declaration in model.declarations_of(crate):
        pin = declaration.pin
        assert pin is not None
        wanted = _expected_pin(declaration, standard)
        if (
            wanted is None
            or pin.agrees_with(wanted)
            or _is_path_within_group(model, group, declaration, wanted)
        ):
            agreeing += 1
            continue
        if would_lower(model, pin, wanted):
            ahead.setdefault(_mismatch_code(pin, wanted), []).append(declaration.location(str(pin)))
            continue
        if wanted not in staying:
            staying[wanted] = aliases_that_must_stay(model, crate, wanted)
        edits = [] if declaration in staying[wanted] else edits_towards(model, declaration, wanted)
        wrong.setdefault(_mismatch_code(pin, wanted), []).append(
            declaration.location(str(pin), edits)
        )

    authority = group.section.authority
    odd = _authority_outlier(group, crate)
    if odd:
        code, place = odd
        # Which of the authority's pins is meant is for its owner to say.
        yield Finding(
            code,
            crate,
            f"{authority} takes {crate} {_DIFFERENCES[code]} than the rest of its group",
            f"{command('repin', crate)} gives the whole group one pin",
            (place, *wrong.pop(code, ()), *ahead.pop(code, ())),
            expected=Expected(str(group.common_pin), "the group"),
        )
    expected = Expected(str(standard.dependency or standard.patch), authority, agreeing)
    for code, places in ahead.items():
        yield Finding(
            code,
            crate,
            f"{crate} is required at a higher version than in {authority}",
            "`--fix` never lowers a requirement: lower these by hand, or raise the pin "
            f"everywhere with {command('repin', crate, '--version', 'VERSION')}",
            tuple(places),
            expected=expected,
        )
    for code, places in wrong.items():
        is_fixable = any(place.edits for place in places)
        yield Finding(
            code,
            crate,
            f"{crate} is declared {_DIFFERENCES[code]} than in {authority}",
            "`guards --fix` gives them the authority's pin, and relocks"
            if is_fixable
            else f"the manifest takes {crate} under two names: drop one, or add an [[allow]] entry",
            tuple(places),
            fixable=is_fixable,
            expected=expected,
        )


def _declarations_ahead(model: Model, crate: str, standard: RequiredPin) -> list[Declaration]:
    """Return the declarations that need a higher version than the authority. A fix skips them."""
    return [
        declaration
        for declaration in model.declarations_of(crate)
        if declaration.pin and (wanted := _expected_pin(declaration, standard))
        if not declaration.pin.agrees_with(wanted) and would_lower(model, declaration.pin, wanted)
    ]


def _authority_outlier(group: PinGroup, crate: str) -> tuple[str, Location] | None:
    """Return a code and a location if the authority pins this crate unlike its group."""
    stated, common = (group.dependencies or group.patches).get(crate), group.common_pin
    if not (stated and stated.pin and common):
        return None
    if stated.pin.form == "path" or stated.pin.agrees_with(common):
        return None
    return _mismatch_code(stated.pin, common), stated.location(str(stated.pin))


def _mismatch_code(pin: Pin, wanted: Pin) -> str:
    return "shared-pins/version" if pin.has_source_of(wanted) else "shared-pins/source"


def _expected_pin(declaration: Declaration, standard: RequiredPin) -> Pin | None:
    """Return the pin that the declaration should have, or None if the authority does not say."""
    pin = declaration.pin
    assert pin is not None
    if is_self_dependency(declaration):
        return None
    if declaration.kind in OVERRIDE_KINDS:
        return standard.in_effect
    if standard.patch and pin.agrees_with(standard.patch):
        return standard.patch
    # Under a patch alone, any requirement will do: the locks show whether the fork is in use.
    return standard.dependency or (None if pin.form == "registry" else standard.patch)


def _is_path_within_group(
    model: Model, group: PinGroup, declaration: Declaration, wanted: Pin
) -> bool:
    """Whether one crate of the group takes another by path, while the authority takes it elsewhere.

    That is allowed: in-tree crates that a release has replaced may still use each other.
    """
    owner = model.manifest(declaration.folder)
    is_by_path = declaration.pin is not None and declaration.pin.form == "path"
    is_dependency = declaration.kind not in ("workspace", *OVERRIDE_KINDS)
    is_listed = owner is not None and owner.name in group.crates
    return is_by_path and is_dependency and is_listed and wanted.form != "path"


def _feature_findings(
    model: Model, crate: str, in_effect: Pin, forbidden: Collection[str]
) -> Iterator[Finding]:
    turned_on: set[str] = set()
    places = set()

    def note(feature: str, in_tree: Crate | None, place: Location) -> None:
        implied = activate(in_tree, frozenset([feature])).features if in_tree else {feature}
        for name in sorted(set(forbidden).intersection(implied)):
            turned_on.add(name)
            places.add(place._replace(found=name if name == feature else f"{name}, by {feature}"))

    def source_of(pin: Pin) -> Crate | None:
        """The crate's own manifest, where it is in the tree."""
        return next((model.crate(p.folder) for p in (pin, in_effect) if p.form == "path"), None)

    for declaration in model.declarations_of(crate):
        for feature in declaration.features:
            note(feature, source_of(declaration.pin or in_effect), declaration.location())
    for user in model.crates:
        for dependency in (d for d in user.dependencies if d.crate == crate):
            for feature, place in _requested_features(user, dependency):
                note(feature, source_of(dependency.pin), place)
    if places:
        names = some_of(f"`{name}`" for name in sorted(turned_on))
        plural = "s" if len(turned_on) > 1 else ""
        yield Finding(
            "shared-pins/feature",
            crate,
            f"{crate} is used with the forbidden feature{plural} {names}",
            "take it out, or set `default-features = false` where the defaults bring it in",
            tuple(places),
        )


def _requested_features(user: Crate, dependency: Dependency) -> Iterator[tuple[str, Location]]:
    """The features that a dependent asks for, beyond those listed where the pin is written."""
    declared, written = dependency.declared, dependency.written
    if declared is not written:
        yield from ((feature, declared.location()) for feature in declared.features)
    if dependency.default_features:
        yield "default", (declared if written.default_features is False else written).location()
    document = user.manifest.document
    for name, values in user.manifest.features.items():
        for index, value in enumerate(values):
            key, feature = split_feature(value)
            if key == dependency.key:
                yield feature, document.location(("features", name, index))
