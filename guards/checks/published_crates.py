"""`published-crates`: a crate is developed here, but everyone consumes its registry release."""

from collections.abc import Iterator

from guards.cargo.crate import Crate
from guards.cargo.model import Model
from guards.cargo.semver import Version
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Guard, Outcome, no_match, undecided_count, unseen_files
from guards.checks.proposal import Proposal, Trial
from guards.config.config import Config
from guards.config.section import Section, Table, required
from guards.config.shape import ListOf, Text, repository_path
from guards.finding import Code, Expected, Finding, Location
from guards.policy.pin_groups import copies_in_use, pin_groups
from guards.policy.pin_moves import is_self_dependency
from guards.policy.published import publishable_crates, published_crates
from guards.repo import paths
from guards.words import command

_REPIN = "Publish the in-tree version, then `guards repin CRATE --version VERSION`."

_MESSAGES = {
    "requirement": "{name} is {version} in the tree, but is required from another version",
    "source": "{name} is taken from the tree or from git, not from the registry",
    "lock-version": "{name} is {version} in the tree, but is locked at another version",
    "lock-source": "{name} is locked from the tree or from git, not from the registry",
}


def _package_folder(text: str) -> str:
    path = repository_path(text)
    return paths.parent(path) if paths.base_name(path) == MANIFEST else path


class PublishedCrateEntry(Section):
    table = "published-crates"

    path = required(Text(_package_folder), "the crate's folder")


GUARD = Guard(
    "published-crates",
    "A crate that is developed here is consumed as its registry release.",
    ListOf(Table(PublishedCrateEntry)),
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
)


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
            if not model.declarations_of(crate.name) and not model.is_locked_from_outside(
                crate.name
            ):
                message = f"nothing in the repository consumes `{crate.name}`"
                findings.append(no_match(section.location("path"), folder, message))
        elif error := model.error_in(folder):
            errors.append(error)
        else:
            message = f"there is no package in `{paths.shown(folder)}`"
            findings.append(no_match(section.location("path"), folder, message))
    locks = {workspace for name in names for workspace in model.locked_copies(name)}
    pins = sum(len(model.declarations_of(name)) for name in names)
    counts = {"crates": len(names), "pins": pins, "locks": len(locks)}
    unseen = unseen_files(model)
    return Outcome(findings, counts | undecided_count(unseen), errors, unseen)


def _crate_findings(model: Model, crate: Crate, version: Version) -> Iterator[Finding]:
    wrong: dict[str, list[Location]] = {}
    for kind, place in (
        *_wrong_declarations(model, crate, version),
        *_wrong_lock_entries(model, crate, version),
    ):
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


def _wrong_declarations(
    model: Model, crate: Crate, version: Version
) -> Iterator[tuple[str, Location]]:
    for declaration in model.declarations_of(crate.name):
        pin = declaration.pin
        if pin is None or is_self_dependency(declaration):
            continue
        if pin.form != "registry":
            yield "source", declaration.location(str(pin))
        if pin.requirement:
            lowest = pin.requirement.lower_bound
            if not (lowest and lowest.is_same_release(version) and pin.accepts(version)):
                yield "requirement", declaration.location(pin.requirement.text)


def _wrong_lock_entries(
    model: Model, crate: Crate, version: Version
) -> Iterator[tuple[str, Location]]:
    for workspace, lock in model.live_locks.items():
        # The crate's own workspace locks it as a member, which is fine unless another member uses
        # it.
        for package in copies_in_use(workspace, lock, crate.name, [crate.name]):
            if not package.is_registry:
                yield "lock-source", lock.location(package, "source", package.where_from)
            elif not package.version.is_same_release(version):
                yield "lock-version", lock.location(package, "version", package.version.text)


def propose(trial: Trial) -> Iterator[Proposal]:
    found = dict(published_crates(trial.model))
    for crate in (crate for crate, is_usual in found.items() if is_usual):
        comment = "Developed here, but consumed as its release, which must be the in-tree version."
        yield Proposal("published-crates", comment, [_entry(crate)])
    if mixed := [crate for crate, is_usual in found.items() if not is_usual]:
        comment = (
            "Mostly taken from the tree, but also as a release. If all should take the release:"
        )
        yield Proposal("published-crates", comment, [*map(_entry, mixed[:2])], is_active=False)
    if needed := [crate for crate in _used_by_shared_and_other_crates(trial) if crate not in found]:
        comment = (
            "Shared crates and other code both use these. Once `guards repin` moves the shared "
            "ones to a release, that may bring a second copy. To have all take the release then:"
        )
        yield Proposal("published-crates", comment, [*map(_entry, needed)], is_active=False)


def _used_by_shared_and_other_crates(trial: Trial) -> list[Crate]:
    """Return the publishable path dependencies of both a shared crate and some other crate.

    A shared crate counts only if some lock already takes its group from a registry or from git.
    """
    model = trial.model
    groups = pin_groups(model, trial.config())
    leaving = {
        folder
        for group in groups
        if any(map(model.is_locked_from_outside, group.crates))
        for declaration in group.dependencies.values()
        if declaration.pin and (folder := declaration.pin.folder)
    }
    by_shared: set[str] = set()
    by_others: set[str] = set()
    for crate in model.crates:
        pins = (d.pin for d in crate.dependencies if d.kind != "dev" and d.pin.form == "path")
        (by_shared if crate.folder in leaving else by_others).update(pin.folder for pin in pins)
    grouped = {name for group in groups for name in group.crates}
    both = by_shared & by_others
    return [c for c in publishable_crates(model) if c.folder in both and c.name not in grouped]


def _entry(crate: Crate) -> dict[str, str]:
    return {"path": paths.shown(crate.folder)}
