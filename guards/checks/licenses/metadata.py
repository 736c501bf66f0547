"""What crates say of themselves, from `cargo metadata` on as few workspaces as will do."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from guards.cargo.crate import Crate
from guards.cargo.lock import Package
from guards.cargo.pin import Pin
from guards.cargo.semver import parse_version
from guards.cargo.source import Origin, parse_origin
from guards.cargo.workspace import Workspace
from guards.edit.fix_run import FixRun
from guards.fix_result import Note
from guards.toolchain.cargo_errors import advice_on, error_lines, needs_new_lock
from guards.words import some_of


class Metadata(NamedTuple):
    """What a package's manifest says, as far as a row has cells for it."""

    name: str
    version: str
    origin: Origin | None
    license: str = ""
    license_file: str = ""
    repository: str = ""
    description: str = ""
    authors: str = ""


class Wanted:
    """A package to learn about. Each workspace maps to what stands for it there."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.holders: dict[Workspace, Package | Pin] = {}
        # Second best, and asked only when cargo has failed on all the others.
        self.fallbacks: dict[Workspace, Package | Pin] = {}


class _MetadataOutput(NamedTuple):
    packages: dict[str, list[Metadata]]
    error: str = ""


def _facts(name: str, version: str, origin: Origin | None, field: Callable[[str], Any]) -> Metadata:
    def text(key: str) -> str:
        value = field(key)
        words = value if isinstance(value, list) else [value]
        return ", ".join(word for word in words if isinstance(word, str)).strip()

    git_url = origin.url if origin and origin.source.is_git else ""
    repository = text("repository") or git_url or text("homepage")
    license_file = text("license-file") or text("license_file")
    description, authors = text("description"), text("authors")
    return Metadata(
        name, version, origin, text("license"), license_file, repository, description, authors
    )


def local_facts(crate: Crate) -> Metadata:
    return _facts(crate.name, str(crate.version or ""), None, crate.field)


def plan(run: FixRun, wanted: Collection[Wanted], tried: Collection[Workspace]) -> list[Workspace]:
    """Few workspaces that hold it all: sole holders, then those with most, and none to spare."""
    offers: dict[Workspace, set[Wanted]] = {}
    for one in wanted:
        holders = [workspace for workspace in one.holders if workspace not in tried]
        for workspace in holders or [w for w in one.fallbacks if w not in tried]:
            offers.setdefault(workspace, set()).add(one)
    costs = {workspace: _cost(run, workspace) for workspace in offers}
    offered = Counter(one for offer in offers.values() for one in offer)
    chosen = [w for w in sorted(offers, key=costs.__getitem__) if 1 in map(offered.get, offers[w])]
    left = set(offered).difference(*(offers[workspace] for workspace in chosen))
    while left:
        chosen.append(min(offers, key=lambda w: (-len(offers[w] & left), costs[w])))
        left -= offers[chosen[-1]]
    for workspace in chosen[:]:
        others = (offers[other] for other in chosen if other is not workspace)
        if offers[workspace] <= set[Wanted]().union(*others):
            chosen.remove(workspace)
    return chosen


def _cost(run: FixRun, workspace: Workspace) -> tuple[bool, bool, int, str]:
    """Cargo downloads every package of a workspace, and clones each git source."""
    lock = run.model.live_lock(workspace)
    packages = lock.packages if lock else ()
    return not lock, any(package.is_git for package in packages), len(packages), workspace.folder


def learn(run: FixRun, wanted: list[Wanted]) -> tuple[dict[Wanted, Metadata], list[Note]]:
    """The facts, and why some stay unknown."""
    learned: dict[Wanted, Metadata] = {}
    tried: dict[Workspace, _MetadataOutput] = {}
    left = wanted
    while queue := plan(run, left, tried):
        run.cargo.progress(len(tried), len(tried) + len(queue), str(queue[0]))
        tried[queue[0]] = _metadata(run, queue[0])
        learned |= {one: facts for one in left if (facts := _look_up(one, tried))}
        left = [one for one in left if one not in learned]
    run.cargo.progress(0, 0, "")
    return learned, _unknown(left, tried)


def _look_up(wanted: Wanted, tried: dict[Workspace, _MetadataOutput]) -> Metadata | None:
    for holders in (wanted.holders, wanted.fallbacks):
        for workspace, answer in tried.items():
            sought = holders.get(workspace)
            if sought and (facts := _find(answer.packages.get(wanted.name, ()), sought)):
                return facts
        if not tried.keys() >= holders.keys():
            break
    return None


def _metadata(run: FixRun, workspace: Workspace) -> _MetadataOutput:
    # Without a lock of its own, cargo resolves afresh and the result is dropped.
    is_locked = run.model.live_lock(workspace) is not None
    lock = run.transaction.tree.read(workspace.lock_path) if is_locked else None
    # A lock holds the members' optional dependencies too.
    arguments = ["metadata", *["--locked"] * is_locked, "--format-version", "1", "--all-features"]
    completed = run.cargo.run(run.model, workspace, arguments, lock)
    if not completed.ok:
        return _MetadataOutput({}, completed.error)
    described: dict[str, list[Metadata]] = {}
    try:
        for package in json.loads(completed.stdout)["packages"]:
            origin = parse_origin(package["source"]) if package["source"] else None
            facts = _facts(package["name"], package["version"], origin, package.get)
            described.setdefault(facts.name, []).append(facts)
    except (ValueError, LookupError, TypeError):
        return _MetadataOutput({}, "error: cargo printed something other than its metadata")
    return _MetadataOutput(described)


def _find(namesakes: Iterable[Metadata], sought: Package | Pin) -> Metadata | None:
    def fits(facts: Metadata) -> bool:
        if isinstance(sought, Package):
            return facts.version == sought.version.text
        return facts.origin is not None and sought.accepts(parse_version(facts.version))

    def rank(facts: Metadata) -> tuple[object, ...]:
        # Another source stands in where `[patch]` or `[replace]` has put it in the place.
        return (facts.origin and facts.origin.source) == sought.source, parse_version(facts.version)

    return max(filter(fits, namesakes), key=rank, default=None)


def _unknown(left: list[Wanted], tried: dict[Workspace, _MetadataOutput]) -> list[Note]:
    """One for each error, at the workspace that gave it first."""
    by_workspace: dict[Workspace, set[str]] = {}
    first_with = {answer.error: w for w, answer in reversed(tried.items()) if answer.error}
    for one in left:
        holder = next(w for w in tried if w in (one.holders or one.fallbacks))
        sought = (one.holders or one.fallbacks)[holder]
        version = sought.version if isinstance(sought, Package) else sought
        failed = first_with.get(tried[holder].error, holder)
        by_workspace.setdefault(failed, set()).add(f"{one.name} {version}")
    return [_no_row(w.manifest.path, names, tried[w].error) for w, names in by_workspace.items()]


def _no_row(manifest: str, crates: set[str], error: str) -> Note:
    """With no error, cargo has answered, but has not listed the crates."""
    fate = "failed in" if error else "does not list it for"
    advice = advice_on(error) or "correct that workspace and run this again"
    advice += ", or write the rows by hand"
    if needs_new_lock(error):
        advice = "the lock is stale: run `guards lock-health --fix`, then this again"
    message = f"no row written for {some_of(sorted(crates))}: `cargo metadata` {fate} {manifest}"
    return Note("no-row-written", message, (manifest,), error_lines(error), advice)
