"""Reporting invalid SPDX expressions, and the licenses and sources that the policy refuses."""

from collections.abc import Iterator

from guards.cargo.lock import Package
from guards.cargo.manifest import DEPENDENCY_TABLES, Declaration
from guards.cargo.semver import Version
from guards.cargo.source import Origin
from guards.checks.licenses import INVALID, NOT_ALLOWED, SOURCE_NOT_ALLOWED, spdx
from guards.checks.licenses.inventory import Inventory, Record
from guards.checks.licenses.policy import LicenseRules, Policy, SourceRules
from guards.checks.licenses.stale_rows import StatedPin, crate_name
from guards.checks.licenses.usage import Usage
from guards.finding import Finding, Location, Undecided
from guards.words import command, some_of

_NO_LICENSE = "the cell is empty"

_UNKNOWN_REGISTRY = "{} comes from a registry that no cargo config in the repository defines"


def license_findings(
    inventory: Inventory, usage: Usage, policy: Policy
) -> Iterator[Finding | Undecided]:
    rules = policy.licenses
    if policy.path and not rules:
        reason = f"{policy.path} has no [licenses] table that can be read"
        yield from (
            inventory.undecided(row, "may not be allowed", reason) for row in inventory.rows
        )
    for key, rows in inventory.by_name.items():
        crate = _CrateRows(inventory, usage, key)
        invalid, refused = [], []
        causes: set[str] = set()
        blamed: set[str] = set()
        for row in rows:
            text = inventory.cell(row, "license")
            try:
                expression = spdx.parse_expression(text)
            except ValueError as error:
                if not (rules and crate.is_private(row, rules)):
                    causes.add(str(error) if text else _NO_LICENSE)
                    invalid.append(inventory.location(row, "license", text))
                continue
            if rules and (terms := crate.unmet(row, expression, rules, policy)):
                blamed.update(map(str, terms))
                refused.append(inventory.location(row, "license", text))
        name = crate_name(inventory, usage.known, key) if invalid or refused else ""
        if invalid:
            yield _invalid(name, sorted(causes), invalid)
        if refused:
            yield _not_allowed(name, some_of(sorted(blamed)), refused, policy.path)


def source_findings(
    usage: Usage, rules: SourceRules, policy: str
) -> tuple[list[Finding | Undecided], int]:
    """Return the findings, and the number of distinct sources that were checked."""
    origins = {package.origin for package in usage.packages if package.origin}
    stated = list(_declared_origins(usage))
    declared = [(origin, name, at) for origin, name, at in stated if origin]
    origins.update(origin for origin, _, _ in declared)
    refused = {origin for origin in origins if rules.denies(origin) or rules.is_too_loose(origin)}
    places = [(origin, name, at.location()) for origin, name, at in declared if origin in refused]
    for _, lock, package in usage.holders({p for p in usage.packages if p.origin in refused}):
        assert package.origin is not None
        places.append((package.origin, package.name, lock.location(package, "source")))
    by_url: dict[str, list[tuple[Origin, str, Location]]] = {}
    for place in places:
        by_url.setdefault(place[0].source.url, []).append(place)
    findings = [_source_finding(group, rules, policy) for group in by_url.values()]
    undecided = {
        Undecided(at.path, at.location().line, _UNKNOWN_REGISTRY.format(name))
        for origin, name, at in stated
        if origin is None
    }
    return [*findings, *undecided], len({origin.source for origin in origins})


def _invalid(name: str, causes: list[str], locations: list[Location]) -> Finding:
    message = f"the license of {name} is no SPDX expression: {some_of(causes)}"
    advice = "write an expression such as `MIT OR Apache-2.0`"
    if causes == [_NO_LICENSE]:
        message = f"the row for {name} states no license"
        advice = "read the crate's license file, and write its SPDX identifier in the cell"
    advice += "; `LicenseRef-name` stands for a license that SPDX does not list"
    return Finding(INVALID, name, message, advice, tuple(locations))


def _not_allowed(name: str, licenses: str, locations: list[Location], policy: str) -> Finding:
    return Finding(
        NOT_ALLOWED,
        name,
        f"{name} needs a license that {policy} does not allow: {licenses}",
        f"drop the dependency ({command('why', name)} shows who asks for it), or add the "
        f"license to `allow` or `exceptions` under [licenses] in {policy}",
        tuple(locations),
        cause=f"crates need a license that {policy} does not allow: {licenses}",
    )


class _CrateRows:
    """The rows of one name, tied to the packages that cargo-deny would judge."""

    def __init__(self, inventory: Inventory, usage: Usage, key: str) -> None:
        self._inventory = inventory
        self._usage = usage
        self._key = key

    def _packages(self, row: Record) -> list[Package]:
        """Return the packages that a row stands for, and those of the crate that have no row.

        A row may be out of date, or be the only row for several versions.
        """
        held = self._usage.known.held.get(self._key, [])
        stated_pins = [
            StatedPin(self._inventory, each) for each in self._inventory.by_name[self._key]
        ]
        covered = {package for stated_pin in stated_pins for package in stated_pin.nearest(held)}
        rowless = [p for p in held if p.source and p not in covered and self._usage.folders_with(p)]
        own = StatedPin(self._inventory, row).nearest(held)
        return own + rowless if own else held

    def is_private(self, row: Record, rules: LicenseRules) -> bool:
        packages = self._packages(row) if rules.ignores_private else []
        return bool(packages) and all(self._is_skipped(package, rules) for package in packages)

    def _is_skipped(self, package: Package, rules: LicenseRules) -> bool:
        if not rules.ignores_private:
            return False
        if package.origin:
            return rules.is_private(package.origin)
        crates = self._usage.local_crates(package)
        return bool(crates) and all(map(rules.is_private, crates))

    def unmet(
        self, row: Record, expression: spdx.Expression, rules: LicenseRules, policy: Policy
    ) -> list[spdx.Term]:
        if not spdx.unmet(expression, rules.allowed):
            return []
        usage, stated = self._usage, StatedPin(self._inventory, row).versions

        def verdict(name: str, version: Version | None, folders: list[str]) -> list[spdx.Term]:
            """Each workspace that uses the crate must allow it."""
            lists = (
                rules.allowed_for(name, version, more) for more in policy.exceptions_for(folders)
            )
            return max((spdx.unmet(expression, allowed) for allowed in lists), key=len)

        if packages := self._packages(row):
            judged = (package for package in packages if not self._is_skipped(package, rules))
            verdicts = [verdict(p.name, p.version, usage.folders_with(p)) for p in judged]
        else:
            name, folders = usage.declarers(self._key)
            name = name or self._inventory.cell(row, "name")
            verdicts = [verdict(name, version, folders) for version in stated]
            verdicts = verdicts or [verdict(name, None, folders)]
        # Rows without versions cannot be told apart, so the most lenient verdict counts for them.
        is_vague = not stated and len(self._inventory.by_name[self._key]) > 1
        return (
            min(verdicts, key=len, default=[]) if is_vague else max(verdicts, key=len, default=[])
        )


def _declared_origins(usage: Usage) -> Iterator[tuple[Origin | None, str, Declaration]]:
    """Yield the sources that workspaces without a lock declare. None is an unknown registry."""
    for workspace in usage.workspaces:
        if workspace in usage.locks:
            continue
        for use in usage.declared(workspace, DEPENDENCY_TABLES):
            assert use.dependency is not None
            pin = usage.pin(workspace, use.dependency)
            origin = None
            if source := workspace.settings.source_of(pin):
                # A sparse index always ends in a slash, which its canonical form has lost.
                url = f"{source.url}/" if source.kind == "sparse" else source.url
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
        repin = command("repin", places[0][1], f"--{rules.required_spec}", "...")
        remedies.append(f"{repin} tightens a pin")
    locations = tuple(location._replace(found=name) for _, name, location in places)
    message = f"{url} {', and '.join(faults)}"
    return Finding(SOURCE_NOT_ALLOWED, url, message, "; ".join(remedies), locations)
