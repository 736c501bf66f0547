"""One run of the guard: the inventory against the workspaces, and both against the policy."""

from guards.cargo.lock import Lock, Package
from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match
from guards.checks.licenses import MISSING, OUTDATED, UNUSED, LicensesEntry, freshness, verdicts
from guards.checks.licenses.deny import EXCEPTION_FILES, LicenseRules, SourceRules
from guards.checks.licenses.inventory import Inventory
from guards.checks.licenses.loading import load_inventory
from guards.checks.licenses.survey import Survey, Use
from guards.config.config import Config
from guards.finding import Finding
from guards.repo import paths
from guards.repo.files import Reader
from guards.words import some_of

_FIX = "guards licenses --fix"


def check(model: Model, config: Config) -> Outcome:
    (section,) = config.entries(LicensesEntry)
    survey = Survey(model, section)
    findings = list(survey.config_findings)
    crates = {package.name for package in survey.packages if package.source}
    for workspace in set(survey.workspaces).difference(survey.locks):
        crates.update(use.name for use in survey.declared(workspace, section.kinds))
    counts = {"workspaces": len(survey.workspaces), "crates": len(crates), "rows": 0}
    undecided = survey.undecided

    policy, reader = section.policy or "", Reader(model.files)
    license_rules, source_rules = _read_policy(reader, section, findings)
    if source_rules:
        refused, counts["sources"] = verdicts.source_findings(survey, source_rules, policy)
        findings += refused

    if loaded := reader.take(load_inventory(model.files, section)):
        inventory = loaded.inventory
        counts["rows"] = len(inventory.rows)
        if not loaded.exists:
            message = f"the inventory {inventory.path} does not exist"
            absent = no_match(section.location("inventory"), inventory.path, message)
            findings.append(absent._replace(help=f"`{_FIX}` creates it", fixable=True))
        for name, uses in survey.uses(inventory.by_name).items():
            findings.append(_missing(name, uses, survey, config, inventory.path))
        findings += verdicts.license_findings(inventory, survey, license_rules, policy)
        undecided += len(inventory.rows) if policy and not license_rules else 0
        undecided += _add_unused(inventory, survey, findings)
        if section.check_versions:
            undecided += _add_outdated(inventory, survey, section, findings)
    errors = [*model.read_errors.values(), *reader.errors.values()]
    return Outcome(findings, counts | ({"undecided": undecided} if undecided else {}), errors)


def _read_policy(
    reader: Reader, section: LicensesEntry, findings: list[Finding]
) -> tuple[LicenseRules | None, SourceRules | None]:
    path = section.policy or ""
    document = reader.toml(path) if path else None
    if document is None:
        if path and path not in reader.errors:
            message = f"the policy {path} does not exist"
            findings.append(no_match(section.location("policy"), path, message))
        return None, None
    licenses = sources = None
    if "licenses" in document.data:
        folder = paths.resolve("", paths.parent(path).removesuffix(".cargo"))
        beside = (reader.toml(paths.child(folder, name)) for name in EXCEPTION_FILES)
        licenses = reader.attempt(lambda: LicenseRules(document, next(filter(None, beside), None)))
    if "sources" in document.data:
        sources = reader.attempt(lambda: SourceRules(document))
    if not document.data.keys() & {"licenses", "sources"}:
        message = f"the policy {path} has neither [licenses] nor [sources]"
        findings.append(no_match(section.location("policy"), path, message))
    return licenses, sources


def _missing(name: str, uses: list[Use], survey: Survey, config: Config, path: str) -> Finding:
    counted = [use for use in uses if not config.is_allowed(MISSING, name, use.path)] or uses
    askers = {use.member.name for use in counted if use.member and use.dependency}
    locked = [(survey.locks[u.workspace], u.package) for u in counted if u.package and not u.member]
    askers.update(asker.name for lock, package in locked for asker in lock.dependents(package))
    if askers:
        reason = f"it is pulled in by {some_of(sorted(askers))}"
    else:
        reason = f"{locked[0][0].path} holds it" if locked else "it is a workspace member"
    chain = _chain(*locked[0]) if locked else []
    return Finding(
        MISSING,
        name,
        f"{name} has no row in {path}; {reason}",
        f"`{_FIX}` adds the row",
        tuple(map(survey.location, uses)),
        fixable=True,
        notes=(f"through {' -> '.join(chain)}",) if len(chain) > 2 else (),
    )


def _chain(lock: Lock, package: Package) -> list[str]:
    """The shortest way from one of the repository's own crates to the package."""
    onward: dict[Package, Package | None] = {package: None}
    queue = [package]
    for current in queue:
        if current.source is None:
            names = []
            step: Package | None = current
            while step:
                names.append(step.name)
                step = onward[step]
            return names
        for asker in lock.dependents(current):
            if asker not in onward:
                onward[asker] = current
                queue.append(asker)
    return []


def _add_unused(inventory: Inventory, survey: Survey, findings: list[Finding]) -> int:
    unused, undecided = freshness.unused_rows(inventory, survey)
    for key, rows in unused.items():
        name = verdicts.subject(inventory, survey, key)
        findings.append(
            Finding(
                UNUSED,
                name,
                f"{name[:200]} has a row, but no lock or manifest names it",
                f"`{_FIX} --prune` removes the row",
                tuple(inventory.location(r, "name", inventory.cell(r, "version")) for r in rows),
                fixable=True,
            )
        )
    return undecided


def _add_outdated(
    inventory: Inventory, survey: Survey, section: LicensesEntry, findings: list[Finding]
) -> int:
    roles = [role for role in ("version", "source") if role in inventory.columns]
    if not roles:
        message = f"`check-versions` is on, but {inventory.path} has no version or source column"
        findings.append(no_match(section.location("check-versions"), "check-versions", message))
        return 0
    outdated, undecided = freshness.outdated_rows(inventory, survey)
    for key, entries in outdated.items():
        held, locations = survey.held[key], []
        moved = False
        for row, _ in entries:
            claim = freshness.Claim(inventory, row)
            is_source = not any(map(claim.has_source_of, held))
            role = "source" if is_source else roles[0]
            locations.append(inventory.location(row, role, inventory.cell(row, role)))
            moved = moved or is_source
        states = dict.fromkeys(
            f"{p.short_pin} from {p.where_from}" if moved else p.short_pin for p in held
        )
        is_spare = any(entry.successor is None for entry in entries)
        findings.append(
            Finding(
                OUTDATED,
                held[0].name,
                f"the row for {held[0].name} is out of date: the locks hold {some_of(states)}",
                f"other rows state what is locked, so `{_FIX} --prune` removes the spare one"
                if is_spare
                else f"`{_FIX}` updates the row",
                tuple(locations),
                fixable=True,
            )
        )
    return undecided
