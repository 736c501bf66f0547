"""`published-crates`: a crate is developed here, but everyone consumes its registry release."""

from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.cargo.semver import Version
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Guard, Outcome, no_match
from guards.config.config import Config
from guards.config.shape import Key, ListOf, Table, Text, repository_path
from guards.finding import Code, Expected, Finding, Location
from guards.policy.pin_locks import copies_in_use
from guards.policy.pin_moves import is_own_folder
from guards.repo import paths

_MESSAGES = {
    "requirement": "{name} is {version} in the tree, but is required from another version",
    "source": "{name} is taken from the tree or from git, not from the registry",
    "lock-version": "{name} is {version} in the tree, but is locked at another version",
    "lock-source": "{name} is locked from the tree or from git, not from the registry",
}


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    names = set()
    for section in config.entries("published-crates"):
        folder = section["path"]
        crate = model.crate(folder)
        if crate and crate.version:
            names.add(crate.name)
            findings += _crate_findings(model, crate, crate.version)
            if not model.pinning(crate.name) and not _is_locked_from_elsewhere(model, crate.name):
                message = f"nothing in the repository consumes `{crate.name}`"
                findings.append(no_match(section.location("path"), folder, message))
        elif not crate and paths.child(folder, MANIFEST) not in model.files.faults:
            message = f"there is no package in `{paths.shown(folder)}`"
            findings.append(no_match(section.location("path"), folder, message))
    locks = [lock for lock in model.live_locks.values() if any(map(lock.named, names))]
    pins = sum(len(model.pinning(name)) for name in names)
    return Outcome(findings, {"crates": len(names), "pins": pins, "locks": len(locks)})


def _is_locked_from_elsewhere(model: Model, name: str) -> bool:
    return any(p.source for lock in model.live_locks.values() for p in lock.named(name))


def _crate_findings(model: Model, crate: Crate, version: Version) -> Iterator[Finding]:
    wrong: dict[str, list[Location]] = {}
    for kind, place in (*_declarations(model, crate, version), *_locks(model, crate, version)):
        wrong.setdefault(kind, []).append(place)
    name = crate.name
    command = f"`guards repin {name} --version {version}`"
    order = f"publish {name} {version} if that is not done yet, then {command}"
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


def _package_folder(text: str) -> str:
    path = repository_path(text)
    return paths.parent(path) if paths.base_name(path) == MANIFEST else path


_ENTRY = Table({"path": Key(Text(_package_folder), "the crate's folder", required=True)})
_REPIN = "Publish the in-tree version, then `guards repin CRATE --version VERSION`."

GUARD = Guard(
    "published-crates",
    Key(ListOf(_ENTRY), "A crate that is developed here is consumed as its registry release."),
    (
        Code(
            "published-crates/requirement",
            "The lower bound of a requirement on the crate is not its in-tree version.",
            'The tree has 0.2.1, and a manifest says `"0.2"`, which 0.2.0 would meet.',
            _REPIN,
        ),
        Code(
            "published-crates/source",
            "A manifest takes the crate by path or from git.",
            '`artifacts = { path = "../artifacts" }`, while other crates bring in the release.',
            _REPIN,
        ),
        Code(
            "published-crates/lock-version",
            "A lock holds another release than the in-tree version.",
            "The tree has 0.2.1, and an example's lock still holds 0.2.0.",
            _REPIN,
        ),
        Code(
            "published-crates/lock-source",
            "A lock uses a copy of the crate that is not from a registry.",
            "An example reaches the in-tree copy through another crate's path dependency.",
            _REPIN,
        ),
    ),
    check,
)
