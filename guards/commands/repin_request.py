"""What a `repin` command line asks for: which crates move, and to what."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.semver import parse_requirement
from guards.cargo.source import COMMIT, CRATES_IO, git_source
from guards.commands.selection import path_from_user, select_crates
from guards.config.config import Config
from guards.errors import CannotRun
from guards.policy.pin_groups import pin_groups
from guards.policy.pin_locks import Destination
from guards.repo import paths
from guards.words import did_you_mean, some_of


class RepinRequest(NamedTuple):
    crates: Sequence[str]
    version: str | None = None
    git: str | None = None
    # Such as ("tag", "v1.0.0").
    reference: tuple[str, str] | None = None
    path: str | None = None
    precise: str | None = None

    @property
    def names(self) -> list[str]:
        return [text.partition("@")[0] for text in self.crates]

    @property
    def ranges(self) -> dict[str, set[str]]:
        """For the crates that are given as `rand@0.8`, the ranges that move."""
        ranges: dict[str, set[str]] = {}
        for name, at, text in (each.partition("@") for each in self.crates):
            if at:
                ranges.setdefault(name, set()).add(_range(name, text))
        return ranges


def _range(name: str, text: str) -> str:
    with suppress(ValueError):
        if text[:1].isdigit() and (lowest := parse_requirement(text).lower_bound):
            return lowest.range
    raise CannotRun(f"`{name}@{text}` names no range; write it as `{name}@1` or `{name}@0.8`")


def is_in(ranges: Collection[str], pin: Pin) -> bool:
    """A requirement belongs to the range of the lowest version that it takes."""
    lowest = pin.requirement.lower_bound if pin.requirement else None
    return lowest is not None and lowest.range in ranges


def spelled_out(model: Model, request: RepinRequest) -> RepinRequest:
    """With each pattern replaced by the declared crates that it matches.

    A pattern leaves in the tree what is only ever taken from there, unless it comes with a path.
    """
    declared = [d for manifest in model.manifests for d in manifest.declarations if d.pin]
    crates: list[str] = []
    for text in request.crates:
        name, at, version = text.partition("@")
        if "*" not in name:
            crates.append(text)
            continue
        fitting = [
            d for d in declared if d.pin and (not at or is_in([_range(name, version)], d.pin))
        ]
        if request.path is None:
            outside = {d.crate for d in fitting if d.pin and d.pin.form != "path"}
            known = outside if fnmatch.filter(outside, name) else {d.crate for d in fitting}
        else:
            known = {d.crate for d in fitting if model.package_folders(d.crate)}
        crates += (
            each + at + version for each in select_crates([name], known, "no manifest names {}")
        )
    return request._replace(crates=crates)


def destinations(model: Model, config: Config, request: RepinRequest) -> dict[str, Destination]:
    crates = _with_their_groups(model, config, request.names)
    for name, ranges in request.ranges.items():
        pins = [d.pin for d in model.pinning(name) if d.pin and d.pin.requirement]
        if missing := [each for each in ranges if not any(is_in([each], pin) for pin in pins)]:
            stated = some_of(sorted({str(pin.requirement) for pin in pins})) or "no version of it"
            raise CannotRun(f"no manifest requires {name} {missing[0]}; they require {stated}")
    try:
        if request.version is not None:
            return {crate: _release(model, crate, request.version) for crate in crates}
        if request.path is not None:
            return {crate: _folder(model, crate, request.path) for crate in crates}
        if request.precise is not None:
            return dict.fromkeys(crates, _commit(model, config, crates, request.precise))
        url = request.git or _present_git_pin(model, config, crates, by_url=True).url
        source = git_source(url, *(request.reference or ()))
    except ValueError as error:
        raise CannotRun(str(error)) from None
    return dict.fromkeys(crates, Destination(Pin("git", None, source, url)))


def _with_their_groups(model: Model, config: Config, named: Sequence[str]) -> list[str]:
    locked = {p.name for lock in model.live_locks.values() for p in lock.packages}
    known = locked.union(d.crate for m in model.manifests for d in m.declarations if d.pin)
    for name in named:
        if name not in known:
            raise CannotRun(f"no manifest or lock names `{name}`{did_you_mean(name, known)}")
    crates = dict.fromkeys(named)
    for group in pin_groups(model, config):
        if not crates.keys().isdisjoint(group.crates):
            crates.update(dict.fromkeys(c for c in group.crates if c in known))
    return list(crates)


def _release(model: Model, crate: str, text: str) -> Destination:
    """From the registry that the crate comes from now, or else from crates.io."""
    requirement = parse_requirement(text)
    pins = [d.pin for d in model.pinning(crate) if d.pin and d.pin.form == "registry"]
    registries = Counter(pin._replace(requirement=requirement) for pin in pins)
    pin = max(
        registries, key=registries.__getitem__, default=Pin("registry", requirement, CRATES_IO)
    )
    return Destination(pin, requirement.stated_version)


def _folder(model: Model, crate: str, text: str) -> Destination:
    top = path_from_user(model.files.tree.root, text)
    if top is None:
        raise CannotRun(f"`{text}` is no folder within the repository")
    found = [folder for folder in model.package_folders(crate) if paths.is_within(folder, top)]
    if not found:
        raise CannotRun(f"there is no package `{crate}` below {paths.shown(top)}")
    if len(found) > 1:
        raise CannotRun(f"`{crate}` could be {some_of(found)}; give a narrower --path")
    return Destination(Pin("path", folder=found[0]))


def _commit(model: Model, config: Config, crates: list[str], commit: str) -> Destination:
    if not COMMIT.fullmatch(commit):
        raise CannotRun(f"--precise takes a commit hash, not `{commit}`")
    commit = commit.lower()
    pin = _present_git_pin(model, config, crates, by_url=False)
    assert pin.source is not None
    _, _, kind, reference = pin.source
    is_fixed = kind == "rev" and re.fullmatch("[0-9a-f]{7,64}", reference)
    if is_fixed and not (commit.startswith(reference) or reference.startswith(commit)):
        raise CannotRun(f'the manifests state `rev = "{reference}"`; move it with --rev {commit}')
    return Destination(pin, commit=commit)


def _present_git_pin(model: Model, config: Config, crates: list[str], *, by_url: bool) -> Pin:
    """The authority's git pin, or else the one that the manifests, or the locks, agree on."""
    standards = (g.standard(c) for g in pin_groups(model, config) for c in crates if c in g.crates)
    locked = (p for lock in model.live_locks.values() for c in crates for p in lock.named(c))
    for pins in (
        [standard.in_effect for standard in standards if standard],
        [d.pin for crate in crates for d in model.pinning(crate) if d.pin],
        [Pin("git", None, p.source, p.origin.url) for p in locked if p.origin and p.is_git],
    ):
        git = {
            p.source.url if by_url else str(p.source): p
            for p in pins
            if p.source and p.form == "git"
        }
        if len(git) > 1:
            advice = "name one with --git" if by_url else "first move them to one with --git"
            raise CannotRun(f"{some_of(crates)} come from {some_of(sorted(git))}; {advice}")
        if git:
            return next(iter(git.values()))._replace(requirement=None)
    advice = "give the URL with --git" if by_url else "--precise moves only a git pin"
    raise CannotRun(f"nothing takes {some_of(crates)} from git; {advice}")
