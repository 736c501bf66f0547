"""Getting crates' metadata by running `cargo metadata` on as few workspaces as possible."""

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
    """The fields of a package's manifest that an inventory row can show."""

    name: str
    version: str
    origin: Origin | None
    license: str = ""
    license_file: str = ""
    repository: str = ""
    description: str = ""
    authors: str = ""


class MetadataRequest:
    """A package to ask cargo about, with its lock entry or pin in each workspace that has it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.holders: dict[Workspace, Package | Pin] = {}
        # These are asked only when cargo has failed on all the holders.
        self.fallbacks: dict[Workspace, Package | Pin] = {}


class _MetadataOutput(NamedTuple):
    packages: dict[str, list[Metadata]]
    error: str = ""


def fetch_metadata(
    run: FixRun, requests: list[MetadataRequest]
) -> tuple[dict[MetadataRequest, Metadata], list[Note]]:
    """Return the metadata that cargo gave, and notes on the requests that it did not answer."""
    learned: dict[MetadataRequest, Metadata] = {}
    tried: dict[Workspace, _MetadataOutput] = {}
    left = requests
    while queue := choose_workspaces(run, left, tried):
        run.cargo.progress(len(tried), len(tried) + len(queue), str(queue[0]))
        tried[queue[0]] = _run_cargo_metadata(run, queue[0])
        learned |= {request: metadata for request in left if (metadata := _look_up(request, tried))}
        left = [request for request in left if request not in learned]
    run.cargo.progress(0, 0, "")
    return learned, _failure_notes(left, tried)


def local_metadata(crate: Crate) -> Metadata:
    return _from_fields(crate.name, str(crate.version or ""), None, crate.field)


def choose_workspaces(
    run: FixRun, requests: Collection[MetadataRequest], tried: Collection[Workspace]
) -> list[Workspace]:
    """Choose a small set of untried workspaces that covers the requests.

    This is a greedy set cover. It takes each workspace that is the only holder of a package, then
    those that hold the most of the rest, and finally drops any that became redundant.
    """
    offers: dict[Workspace, set[MetadataRequest]] = {}
    for request in requests:
        holders = [workspace for workspace in request.holders if workspace not in tried]
        for workspace in holders or [w for w in request.fallbacks if w not in tried]:
            offers.setdefault(workspace, set()).add(request)
    costs = {workspace: _cost(run, workspace) for workspace in offers}
    offered = Counter(request for offer in offers.values() for request in offer)
    chosen = [w for w in sorted(offers, key=costs.__getitem__) if 1 in map(offered.get, offers[w])]
    left = set(offered).difference(*(offers[workspace] for workspace in chosen))
    while left:
        chosen.append(min(offers, key=lambda w: (-len(offers[w] & left), costs[w])))
        left -= offers[chosen[-1]]
    for workspace in chosen[:]:
        others = (offers[other] for other in chosen if other is not workspace)
        if offers[workspace] <= set[MetadataRequest]().union(*others):
            chosen.remove(workspace)
    return chosen


def _from_fields(
    name: str, version: str, origin: Origin | None, field: Callable[[str], Any]
) -> Metadata:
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


def _cost(run: FixRun, workspace: Workspace) -> tuple[bool, bool, int, str]:
    """Rank a workspace by its cost: cargo downloads each package and clones each git source."""
    lock = run.model.live_lock(workspace)
    packages = lock.packages if lock else ()
    return not lock, any(package.is_git for package in packages), len(packages), workspace.folder


def _look_up(request: MetadataRequest, tried: dict[Workspace, _MetadataOutput]) -> Metadata | None:
    for holders in (request.holders, request.fallbacks):
        for workspace, answer in tried.items():
            sought = holders.get(workspace)
            if sought and (metadata := _find(answer.packages.get(request.name, ()), sought)):
                return metadata
        if not tried.keys() >= holders.keys():
            break
    return None


def _run_cargo_metadata(run: FixRun, workspace: Workspace) -> _MetadataOutput:
    # Without a lock of its own, cargo resolves afresh and the result is dropped.
    is_locked = run.model.live_lock(workspace) is not None
    lock = run.transaction.tree.read(workspace.lock_path) if is_locked else None
    locked = ["--locked"] if is_locked else []
    # A lock holds the members' optional dependencies too, hence `--all-features`.
    arguments = ["metadata", *locked, "--format-version", "1", "--all-features"]
    completed = run.cargo.run(run.model, workspace, arguments, lock)
    if not completed.ok:
        return _MetadataOutput({}, completed.error)
    described: dict[str, list[Metadata]] = {}
    try:
        for package in json.loads(completed.stdout)["packages"]:
            origin = parse_origin(package["source"]) if package["source"] else None
            metadata = _from_fields(package["name"], package["version"], origin, package.get)
            described.setdefault(metadata.name, []).append(metadata)
    except (ValueError, LookupError, TypeError):
        return _MetadataOutput({}, "error: cargo printed something other than its metadata")
    return _MetadataOutput(described)


def _find(namesakes: Iterable[Metadata], sought: Package | Pin) -> Metadata | None:
    def fits(metadata: Metadata) -> bool:
        if isinstance(sought, Package):
            return metadata.version == sought.version.text
        return metadata.origin is not None and sought.accepts(parse_version(metadata.version))

    def rank(metadata: Metadata) -> tuple[object, ...]:
        # Prefer the requested source. A `[patch]` or `[replace]` may have put another in its place.
        source = metadata.origin.source if metadata.origin else None
        return source == sought.source, parse_version(metadata.version)

    return max(filter(fits, namesakes), key=rank, default=None)


def _failure_notes(
    left: list[MetadataRequest], tried: dict[Workspace, _MetadataOutput]
) -> list[Note]:
    """Return one note for each distinct error, naming the first workspace that gave it."""
    by_workspace: dict[Workspace, set[str]] = {}
    first_with = {answer.error: w for w, answer in reversed(tried.items()) if answer.error}
    for request in left:
        holder = next(w for w in tried if w in (request.holders or request.fallbacks))
        sought = (request.holders or request.fallbacks)[holder]
        version = sought.version if isinstance(sought, Package) else sought
        failed = first_with.get(tried[holder].error, holder)
        by_workspace.setdefault(failed, set()).add(f"{request.name} {version}")
    return [
        _no_row_note(w.manifest.path, names, tried[w].error) for w, names in by_workspace.items()
    ]


def _no_row_note(manifest: str, crates: set[str], error: str) -> Note:
    """An empty `error` means that cargo succeeded, but did not list the crates."""
    fate = "failed in" if error else "does not list it for"
    advice = advice_on(error) or "correct that workspace and run this again"
    advice += ", or write the rows by hand"
    if needs_new_lock(error):
        advice = "the lock is stale: run `guards lock-health --fix`, then this again"
    message = f"no row written for {some_of(sorted(crates))}: `cargo metadata` {fate} {manifest}"
    return Note("no-row-written", message, (manifest,), error_lines(error), advice)
