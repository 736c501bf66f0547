"""The manifests' side of `shared-pins`: each declaration against the authority's."""

from collections.abc import Iterator

from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.finding import Expected, Finding, Location
from guards.policy.pin_groups import OVERRIDE_KINDS, PinGroup, Standard
from guards.policy.pin_moves import edits_towards, is_own_folder, second_names, would_lower
from guards.words import command

_DIFFERENCES = {
    "shared-pins/version": "at another version",
    "shared-pins/source": "from another source",
}


def declaration_findings(
    model: Model, group: PinGroup, crate: str, standard: Standard
) -> Iterator[Finding]:
    wrong: dict[str, list[Location]] = {}
    ahead: dict[str, list[Location]] = {}
    staying: dict[Pin, list[Declaration]] = {}
    agreeing = 0
    for declaration in model.pinning(crate):
        pin = declaration.pin
        assert pin is not None
        wanted = _wanted(declaration, standard)
        if (
            wanted is None
            or pin.agrees_with(wanted)
            or _is_among_retired(model, group, declaration, wanted)
        ):
            agreeing += 1
            continue
        if would_lower(model, pin, wanted):
            ahead.setdefault(_code(pin, wanted), []).append(declaration.location(str(pin)))
            continue
        if wanted not in staying:
            staying[wanted] = second_names(model, crate, wanted)
        edits = [] if declaration in staying[wanted] else edits_towards(model, declaration, wanted)
        wrong.setdefault(_code(pin, wanted), []).append(declaration.location(str(pin), edits))

    authority = group.section.authority
    odd = _odd_one_out(group, crate)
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


def declarations_ahead(model: Model, crate: str, standard: Standard) -> list[Declaration]:
    """Those that require more than the authority does, and that a fix leaves alone."""
    return [
        declaration
        for declaration in model.pinning(crate)
        if declaration.pin and (wanted := _wanted(declaration, standard))
        if not declaration.pin.agrees_with(wanted) and would_lower(model, declaration.pin, wanted)
    ]


def _odd_one_out(group: PinGroup, crate: str) -> tuple[str, Location] | None:
    stated, common = (group.dependencies or group.patches).get(crate), group.common_pin
    if not (stated and stated.pin and common):
        return None
    if stated.pin.form == "path" or stated.pin.agrees_with(common):
        return None
    return _code(stated.pin, common), stated.location(str(stated.pin))


def _code(pin: Pin, wanted: Pin) -> str:
    return "shared-pins/version" if pin.has_source_of(wanted) else "shared-pins/source"


def _wanted(declaration: Declaration, standard: Standard) -> Pin | None:
    """None where the authority has no word on the declaration."""
    pin = declaration.pin
    assert pin is not None
    if is_own_folder(declaration):
        return None
    if declaration.kind in OVERRIDE_KINDS:
        return standard.in_effect
    if standard.patch and pin.agrees_with(standard.patch):
        return standard.patch
    # Under a patch alone, any requirement will do: the locks show whether the fork is in use.
    return standard.dependency or (None if pin.form == "registry" else standard.patch)


def _is_among_retired(model: Model, group: PinGroup, declaration: Declaration, wanted: Pin) -> bool:
    """The in-tree crates that a release has replaced may go on using each other by path."""
    owner = model.manifest(declaration.folder)
    is_by_path = declaration.pin is not None and declaration.pin.form == "path"
    is_dependency = declaration.kind not in ("workspace", *OVERRIDE_KINDS)
    is_listed = owner is not None and owner.name in group.crates
    return is_by_path and is_dependency and is_listed and wanted.form != "path"
