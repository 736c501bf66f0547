"""The manifests' part of a repin: which declarations change, and to what."""

from collections.abc import Collection, Mapping

from guards.cargo.manifest import Declaration
from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import Requirement, parse_requirement
from guards.checks.text_fix import rewrote, stage_manifest_edits
from guards.commands.repin_request import is_in
from guards.edit.fix_run import FixRun
from guards.finding import Location
from guards.fix_result import Note, behind_symlink
from guards.policy.pin_groups import OVERRIDE_KINDS, pin_groups
from guards.policy.pin_locks import Destination
from guards.policy.pin_moves import edits_towards, is_own_folder

# For the crates of which only some ranges move, those ranges.
Ranges = Mapping[str, Collection[str]]

_DECLARATION_CODES = ("shared-pins/source", "shared-pins/version", "manifest-parity/range")


def rewrite_manifests(
    run: FixRun,
    moving: Mapping[str, Destination],
    ranges: Ranges,
    staying: list[Declaration],
    *,
    is_final: bool,
) -> list[Note]:
    """Unless it `is_final`, the manifests leave cargo room to find a version."""
    model, remarks = run.model, []
    # These must be spelled alike everywhere.
    shared = {crate for group in pin_groups(model, run.config) for crate in group.crates}
    places: list[Location] = []
    for crate, destination in moving.items():
        for declaration, old in _selected(model, crate, ranges):
            if not _must_change(model, declaration, old, destination.pin):
                continue
            pin = (
                destination.pin
                if crate in shared
                else _as_tight_as(old, destination, is_final, may_lower=crate not in ranges)
            )
            place = declaration.location(edits=edits_towards(model, declaration, pin))
            at = f"{place.path}:{place.line}"
            if any(run.config.is_allowed(code, crate, place.path) for code in _DECLARATION_CODES):
                remarks.append(f"{at} is left alone: it is allowed to differ")
            elif declaration in staying:
                remarks.append(f"{at} is left alone: `{declaration.key}` is a second {crate}")
            elif not place.edits:
                remarks.append(f"{at} keeps `{old.requirement}`, which is tighter")
            else:
                places.append(place)
    taken = stage_manifest_edits(run, places)
    linked = sorted({at.path for at in places} - {at.path for at in taken})
    notes = rewrote(run, "repin", taken, "pin", "manifest")
    return [*notes, *(Note("remark", line) for line in remarks), *map(behind_symlink, linked)]


def _selected(model: Model, crate: str, ranges: Ranges) -> list[tuple[Declaration, Pin]]:
    """A range means its plain requirements. Only if it has none does it mean a path or `http02`."""
    pins = [(d, d.pin) for d in model.pinning(crate) if d.pin]
    if crate not in ranges:
        return pins
    pins = [(d, pin) for d, pin in pins if is_in(ranges[crate], pin)]
    return [(d, pin) for d, pin in pins if pin.form == "registry" and not d.names_its_range] or pins


def _must_change(model: Model, declaration: Declaration, old: Pin, pin: Pin) -> bool:
    if old.agrees_with(pin):
        # After a breaking release, the `version` beside a path no longer fits.
        crate = model.crate(pin.folder) if pin.form == "path" else None
        return bool(crate and crate.version and not old.accepts(crate.version))
    if is_own_folder(declaration):
        return False
    if old.form != "registry" or pin.form == "registry" or declaration.kind in OVERRIDE_KINDS:
        return True
    # Where a [patch] carries the pin, the requirement under it stays.
    manifest = model.manifest(declaration.folder)
    workspace = model.workspace_of(manifest) if manifest else None
    return not (workspace and any(o.crate == declaration.crate for o in workspace.overrides))


def _as_tight_as(old: Pin, destination: Destination, is_final: bool, *, may_lower: bool) -> Pin:
    """A plain `0.9` loosens nothing: `0.9.3` stays, and `=0.8.1` stays exact."""
    new = destination.pin
    was, wanted = old.requirement, new.requirement
    if not (was and wanted and old.form == new.form == "registry" and wanted.text[0].isdigit()):
        return new
    is_lowered = may_lower and wanted.stated_version and not was.matches(wanted.stated_version)
    if was.is_within(wanted) and not is_lowered:
        return new._replace(requirement=was)
    tight = _with_operator(was, wanted, destination) if is_final else None
    return new._replace(requirement=tight or wanted)


def _with_operator(
    was: Requirement, wanted: Requirement, destination: Destination
) -> Requirement | None:
    version = destination.version or wanted.lower_bound
    if len(was.comparators) != 1 or version is None or was.text[0] not in "=~":
        return None
    # `=1.2` and `~1.2` hold the minor version, and `=1.2.3` the whole.
    parts = len(was.comparators[0].numbers)
    is_whole = parts == 3 or wanted.stated_version
    numbers = version.text.partition("+")[0] if is_whole else ".".join(map(str, version[:parts]))
    tight = parse_requirement(f"{was.text[0]}{numbers}")
    return tight if tight.is_within(wanted) else None
