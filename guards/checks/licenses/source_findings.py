"""The git repositories and registries that the policy's `[sources]` refuses."""

from collections.abc import Iterator

from guards.cargo.manifest import DEPENDENCY_TABLES, Declaration
from guards.cargo.source import Origin
from guards.checks.licenses import SOURCE_NOT_ALLOWED
from guards.checks.licenses.deny import SourceRules
from guards.checks.licenses.usage import Usage
from guards.finding import Finding, Location, Undecided
from guards.words import command

_UNKNOWN_REGISTRY = "{} comes from a registry that no cargo config in the repository defines"


def source_findings(
    usage: Usage, rules: SourceRules, policy: str
) -> tuple[list[Finding | Undecided], int]:
    """The findings, and how many distinct sources were judged."""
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


def _declared_origins(usage: Usage) -> Iterator[tuple[Origin | None, str, Declaration]]:
    """For the workspaces that have no lock to tell. None for a registry that is not known."""
    for workspace in usage.workspaces:
        if workspace in usage.locks:
            continue
        for use in usage.declared(workspace, DEPENDENCY_TABLES):
            assert use.dependency is not None
            pin = usage.pin(workspace, use.dependency)
            origin = None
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
        repin = command("repin", places[0][1], f"--{rules.required_spec}", "...")
        remedies.append(f"{repin} tightens a pin")
    locations = tuple(location._replace(found=name) for _, name, location in places)
    message = f"{url} {', and '.join(faults)}"
    return Finding(SOURCE_NOT_ALLOWED, url, message, "; ".join(remedies), locations)
