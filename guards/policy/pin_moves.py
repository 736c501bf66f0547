"""What a declaration becomes when its crate moves to another pin."""

from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.pin_edits import pin_edits, removal_edits
from guards.cargo.semver import Version, parse_requirement, parse_version
from guards.finding import Edit
from guards.policy.pin_groups import OVERRIDE_KINDS


def edits_towards(model: Model, declaration: Declaration, pin: Pin) -> list[Edit]:
    old = declaration.pin
    assert old is not None
    if pin.form == "registry":
        # A registry cannot patch itself, so remove the `[patch]` or `[replace]` entry.
        if declaration.kind in OVERRIDE_KINDS and old.form != "registry":
            return removal_edits(declaration)
        return pin_edits(declaration, pin)
    # The `version` of a git or path dependency is needed for publishing. Keep it, and update it if
    # it no longer matches.
    requirement = old.requirement if old.form != "registry" else None
    version = _version_at(model, pin)
    if requirement and version and not requirement.matches(version):
        exact = "=" if requirement.text.startswith("=") else ""
        requirement = parse_requirement(f"{exact}{version}")
    registry = old.registry if requirement else ""
    return pin_edits(declaration, pin._replace(requirement=requirement, registry=registry))


def would_lower(model: Model, old: Pin, new: Pin) -> bool:
    """Whether the new pin's version is below the old pin's minimum version."""
    floor = old.requirement.lower_bound if old.requirement else None
    if floor is None:
        return False
    if new.form == "registry" and new.requirement:
        promised = new.requirement.lower_bound or parse_version("0.0.0")
    else:
        promised = _version_at(model, new) or floor
    return floor[:4] > promised[:4]


def _version_at(model: Model, pin: Pin) -> Version | None:
    if pin.form == "path":
        crate = model.crate(pin.folder)
        return crate.version if crate else None
    if pin.spelled_version:
        return parse_version(pin.spelled_version)
    return pin.requirement.stated_version if pin.requirement else None


def is_self_dependency(declaration: Declaration) -> bool:
    """Whether it is a crate's dev-dependency on itself, which turns features on for its tests."""
    pin = declaration.pin
    if pin is None or pin.form != "path" or declaration.kind != "dev":
        return False
    return pin.folder == declaration.folder


def aliases_that_must_stay(model: Model, crate: str, pin: Pin) -> list[Declaration]:
    """The declarations that must not move to `pin`, as they name a second copy of the crate.

    If a manifest depends on two copies under two names, only the one closest to `pin` moves. Cargo
    would lock one package under both names without complaint, and then refuse to build it.
    """
    if len({declaration.key for declaration in model.declarations_of(crate)}) < 2:
        return []
    tables = [[dependency.written for dependency in user.dependencies] for user in model.crates]
    tables += [list(manifest.shared_dependencies.values()) for manifest in model.manifests]
    staying = []
    for table in tables:
        pins = [(d, d.pin) for d in table if d.crate == crate and d.pin]
        if pins:
            first, its_pin = max(pins, key=lambda pair: _closeness_to_pin(pair[0], pair[1], pin))
            staying += [d for d, old in pins if d.key != first.key and not old.agrees_with(its_pin)]
    return staying


def _closeness_to_pin(
    declaration: Declaration, old: Pin, new: Pin
) -> tuple[bool, bool, bool, Version]:
    lowest, wanted = (p.requirement.lower_bound if p.requirement else None for p in (old, new))
    return (
        old.agrees_with(new),
        lowest is not None and wanted is not None and lowest.range == wanted.range,
        declaration.key == declaration.crate,
        lowest or parse_version("0.0.0"),
    )
