"""The findings about licenses and sources: what is no SPDX, and what the policy refuses."""

from collections.abc import Iterator

from guards.cargo.lock import Package
from guards.cargo.manifest import DEPENDENCY_TABLES, Declaration
from guards.cargo.source import Origin
from guards.checks.licenses import INVALID, NOT_ALLOWED, SOURCE_NOT_ALLOWED, spdx
from guards.checks.licenses.deny import LicenseRules, SourceRules
from guards.checks.licenses.freshness import Claim
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.sheet import Record
from guards.checks.licenses.survey import Survey
from guards.finding import Finding, Location
from guards.words import some_of

_NO_LICENSE = "the cell is empty"


def license_findings(
    inventory: Inventory, survey: Survey, rules: LicenseRules | None, policy: str
) -> Iterator[Finding]:
    for key, rows in inventory.by_name.items():
        name = subject(inventory, survey, key)
        invalid, refused = [], []
        causes: set[str] = set()
        blamed: set[str] = set()
        for row in rows:
            text = inventory.cell(row, "license")
            if rules and rules.ignores_private and _is_private(inventory, row, survey, rules):
                continue
            try:
                expression = spdx.parse_expression(text)
            except ValueError as error:
                causes.add(str(error) if text else _NO_LICENSE)
                invalid.append(inventory.location(row, "license", text))
                continue
            if rules and (terms := _unmet(expression, inventory, row, survey, rules)):
                blamed.update(map(str, terms))
                refused.append(inventory.location(row, "license", text))
        if invalid:
            yield _invalid(name, sorted(causes), invalid)
        if refused:
            yield Finding(
                NOT_ALLOWED,
                name,
                f"{name} needs a license that {policy} does not allow: {some_of(sorted(blamed))}",
                f"drop the dependency (`guards why {name}` shows who asks for it), or add the "
                f"license to `allow` or `exceptions` under [licenses] in {policy}",
                tuple(refused),
            )


def subject(inventory: Inventory, survey: Survey, key: str) -> str:
    """The crate's name as cargo spells it, or else as its rows do."""
    held = survey.held.get(key)
    return held[0].name if held else min(inventory.cell(r, "name") for r in inventory.by_name[key])


def _invalid(name: str, causes: list[str], locations: list[Location]) -> Finding:
    message = f"the license of {name} is no SPDX expression: {some_of(causes)}"
    advice = "write an expression such as `MIT OR Apache-2.0`"
    if causes == [_NO_LICENSE]:
        message = f"the row for {name} states no license"
        advice = "read the crate's license file, and write its SPDX identifier in the cell"
    advice += "; `LicenseRef-name` stands for a license that SPDX does not list"
    return Finding(INVALID, name, message, advice, tuple(locations))


def _described(inventory: Inventory, row: Record, survey: Survey) -> list[Package]:
    """The packages that a row is about. It may be behind, since cargo-deny goes by the lock."""
    held = survey.held.get(inventory.cell(row, "name").lower(), [])
    claim = Claim(inventory, row)
    ranges = {version.range for version in claim.versions}
    exact = [package for package in held if claim.describes(package)]
    return exact or [package for package in held if package.version.range in ranges] or held


def _is_private(inventory: Inventory, row: Record, survey: Survey, rules: LicenseRules) -> bool:
    packages = _described(inventory, row, survey)
    held = [package.origin or survey.local_crate(package) for package in packages]
    return bool(held) and all(one and rules.is_private(one) for one in held)


def _unmet(
    expression: spdx.Expression,
    inventory: Inventory,
    row: Record,
    survey: Survey,
    rules: LicenseRules,
) -> list[spdx.Term]:
    name = inventory.cell(row, "name")
    if not spdx.unmet(expression, rules.allowed):
        return []
    stated = Claim(inventory, row).versions
    crates = [(p.name, p.version) for p in _described(inventory, row, survey)]
    lists = [rules.allowed_for(*crate) for crate in crates or [(name, v) for v in stated]]
    verdicts = [spdx.unmet(expression, one) for one in lists or [rules.allowed_for(name, None)]]
    # Of several rows without versions, none can be tied to the version that lacks an exception.
    is_vague = not stated and len(inventory.by_name[name.lower()]) > 1
    return min(verdicts, key=len) if is_vague else max(verdicts, key=len)


def source_findings(survey: Survey, rules: SourceRules, policy: str) -> tuple[list[Finding], int]:
    """The findings, and how many distinct sources were judged."""
    origins = {package.origin for package in survey.packages if package.origin}
    declared = list(_declared_origins(survey))
    origins.update(origin for origin, _, _ in declared)
    refused = {origin for origin in origins if rules.denies(origin) or rules.is_too_loose(origin)}
    places = [(origin, name, at.location()) for origin, name, at in declared if origin in refused]
    for _, lock, package in survey.holders({p for p in survey.packages if p.origin in refused}):
        assert package.origin is not None
        places.append((package.origin, package.name, lock.location(package, "source")))
    by_url: dict[str, list[tuple[Origin, str, Location]]] = {}
    for place in places:
        by_url.setdefault(place[0].source.url, []).append(place)
    findings = [_source_finding(group, rules, policy) for group in by_url.values()]
    return findings, len({origin.source for origin in origins})


def _declared_origins(survey: Survey) -> Iterator[tuple[Origin, str, Declaration]]:
    """For the workspaces that have no lock to tell."""
    for workspace in survey.workspaces:
        if workspace in survey.locks:
            continue
        for use in survey.declared(workspace, DEPENDENCY_TABLES):
            assert use.dependency is not None
            pin = survey.pin(workspace, use.dependency)
            if source := workspace.settings.source_of(pin):
                # A sparse index always ends in a slash, which its canonical form has lost.
                url = source.url + "/" * (source.kind == "sparse")
                origin = Origin(source, pin.url.removeprefix("sparse+") or url)
                yield origin, use.name, use.dependency.written


def _source_finding(
    places: list[tuple[Origin, str, Location]], rules: SourceRules, policy: str
) -> Finding:
    origins = {origin for origin, _, _ in places}
    url = min(origin.url for origin in origins)
    faults, remedies = [], []
    if denied := [origin for origin in origins if rules.denies(origin)]:
        key = "allow-git" if any(origin.source.is_git for origin in denied) else "allow-registry"
        faults.append(f"is not a source that {policy} allows")
        remedies.append(f"take these crates from elsewhere, or add the URL to `{key}` in {policy}")
    if any(map(rules.is_too_loose, origins)):
        faults.append(f"is pinned more loosely than the `{rules.required_spec}` that {policy} asks")
        remedies.append(f"`guards repin {places[0][1]} --{rules.required_spec} ...` tightens a pin")
    locations = tuple(location._replace(found=name) for _, name, location in places)
    message = f"{url} {', and '.join(faults)}"
    return Finding(SOURCE_NOT_ALLOWED, url, message, "; ".join(remedies), locations)
