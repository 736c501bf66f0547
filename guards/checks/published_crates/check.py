"""Comparing each crate's consumers with its in-tree version."""

from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.cargo.semver import Version
from guards.checks.guard import Outcome, no_match
from guards.checks.published_crates import PublishedCrateEntry
from guards.checks.unseen import counted, unseen_files
from guards.config.config import Config
from guards.finding import Expected, Finding, Location
from guards.policy.pin_locks import copies_in_use
from guards.policy.pin_moves import is_own_folder
from guards.repo import paths
from guards.words import command

_MESSAGES = {
    "requirement": "{name} is {version} in the tree, but is required from another version",
    "source": "{name} is taken from the tree or from git, not from the registry",
    "lock-version": "{name} is {version} in the tree, but is locked at another version",
    "lock-source": "{name} is locked from the tree or from git, not from the registry",
}


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    names = set()
    errors = [*model.read_errors.values()]
    for section in config.entries(PublishedCrateEntry):
        folder = section.path
        crate = model.crate(folder)
        if crate and crate.version:
            names.add(crate.name)
            findings += _crate_findings(model, crate, crate.version)
            if not model.pinning(crate.name) and not model.is_locked_from_outside(crate.name):
                message = f"nothing in the repository consumes `{crate.name}`"
                findings.append(no_match(section.location("path"), folder, message))
        elif error := model.error_in(folder):
            errors.append(error)
        else:
            message = f"there is no package in `{paths.shown(folder)}`"
            findings.append(no_match(section.location("path"), folder, message))
    locks = {workspace for name in names for workspace in model.locking(name)}
    pins = sum(len(model.pinning(name)) for name in names)
    counts = {"crates": len(names), "pins": pins, "locks": len(locks)}
    unseen = unseen_files(model)
    return Outcome(findings, counts | counted(unseen), errors, unseen)


def _crate_findings(model: Model, crate: Crate, version: Version) -> Iterator[Finding]:
    wrong: dict[str, list[Location]] = {}
    for kind, place in (*_declarations(model, crate, version), *_locks(model, crate, version)):
        wrong.setdefault(kind, []).append(place)
    name = crate.name
    repin = command("repin", name, "--version", version)
    order = f"publish {name} {version} if that is not done yet, then {repin}"
    for kind, places in wrong.items():
        is_about_version = kind in ("requirement", "lock-version")
        yield Finding(
            f"published-crates/{kind}",
            name,
            _MESSAGES[kind].format(name=name, version=version),
            "a release goes in this order: bump, publish, move the requirement, relock; " + order
            if is_about_version
            else f"{order} moves every consumer to the release",
            tuple(places),
            expected=Expected(version.text, crate.manifest.path) if is_about_version else None,
        )


def _declarations(model: Model, crate: Crate, version: Version) -> Iterator[tuple[str, Location]]:
    for declaration in model.pinning(crate.name):
        pin = declaration.pin
        if pin is None or is_own_folder(declaration):
            continue
        if pin.form != "registry":
            yield "source", declaration.location(str(pin))
        if pin.requirement:
            lowest = pin.requirement.lower_bound
            if not (lowest and lowest.is_same_release(version) and pin.accepts(version)):
                yield "requirement", declaration.location(pin.requirement.text)


def _locks(model: Model, crate: Crate, version: Version) -> Iterator[tuple[str, Location]]:
    for workspace, lock in model.live_locks.items():
        # Its own workspace lists the member, which is right while no other member uses it.
        for package in copies_in_use(workspace, lock, crate.name, [crate.name]):
            if not package.is_registry:
                yield "lock-source", lock.location(package, "source", package.where_from)
            elif not package.version.is_same_release(version):
                yield "lock-version", lock.location(package, "version", package.version.text)
