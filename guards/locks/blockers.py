"""Saying who keeps a lock from a version, and what would resolve it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from guards.cargo.local_graph import activations
from guards.cargo.model import Model
from guards.cargo.resolution import Node, resolution_of
from guards.cargo.semver import parse_requirement
from guards.cargo.workspace import Workspace
from guards.edit.transaction import Problem
from guards.locks.batch import error_lines
from guards.locks.job import Objection
from guards.locks.scheduler import Question, Resolver, Task, specification
from guards.toolchain.cargo_errors import Demand, read_conflict
from guards.words import count, some_of

# For each workspace, the pins that it did not take, each with what is known of the reason.
Misses = Mapping[Workspace, Mapping[Node, Objection | None]]


class _Blocker(NamedTuple):
    target: Node
    held: Node
    details: tuple[str, ...]
    help: str


def explain_misses(resolver: Resolver, misses: Misses) -> list[Problem]:
    """One problem for each crate and reason. The resolver's model holds the locks as they end."""
    tasks = {w: _explain(resolver.model, w, missed) for w, missed in misses.items() if missed}
    locks: dict[tuple[str, str, str, tuple[str, ...], str], list[str]] = {}
    for workspace, blockers in resolver.run(tasks).items():
        for target, held, details, advice in blockers:
            key = target.name, held.version.text, target.version.text, details, advice
            locks.setdefault(key, []).append(workspace.lock_path)
    return [
        Problem(f"{name} stays at {held}, not {target}, in {_named(paths)}", details, advice)
        for (name, held, target, details, advice), paths in sorted(locks.items())
    ]


def _named(paths: list[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{count(len(paths), 'lock')}: {some_of(paths)}"


def _explain(
    model: Model, workspace: Workspace, missed: Mapping[Node, Objection | None]
) -> Task[list[_Blocker]]:
    resolution = resolution_of(model.live_locks[workspace])
    blockers = []
    for target, objection in missed.items():
        held = resolution.nodes[target.slot]
        written = tuple(dict.fromkeys(manifest_demands(model, workspace, held, target)))
        if written:
            move = f"guards repin {target.name} --version {target.version}"
            advice = f"change that requirement and run this again, or run `{move}`"
            blockers.append(_Blocker(target, held, written, advice))
            continue
        if objection is None:
            precise = ("--precise", target.version.text)
            arguments = ("update", specification(held.slot, resolution), *precise)
            error = (yield Question(resolution, arguments)).error
            conflict = read_conflict(error)
            said = "; ".join(error_lines(error)) or "it fits only if other pins move too"
            objection = Objection(conflict.demands if conflict else [], said)
        demands = [demand for demand in objection.demands if not _is_met(demand, target)]
        details = tuple(
            f"{d.dependent} {d.version} requires {d.crate} {d.requirement}" for d in demands
        )
        advice = _advice(demands, held, target)
        blockers.append(_Blocker(target, held, details or (objection.reason,), advice))
    return blockers


def manifest_demands(model: Model, workspace: Workspace, held: Node, target: Node) -> Iterator[str]:
    """The requirements in the repository's own manifests that hold the pin where it is."""
    for crate, activation in activations(model, workspace).items():
        for dependency, _ in activation.dependencies:
            pin = dependency.pin
            is_concerned = dependency.crate == held.name and pin.form == "registry"
            if is_concerned and pin.accepts(held.version) and not pin.accepts(target.version):
                at = dependency.written.location()
                yield f"{crate.name} requires {held.name} {pin.requirement} ({at.path}:{at.line})"


def _is_met(demand: Demand, target: Node) -> bool:
    try:
        requirement = parse_requirement(demand.requirement)
    except ValueError:
        return False
    return demand.crate == target.name and requirement.matches(target.version)


def _advice(demands: list[Demand], held: Node, target: Node) -> str:
    allow = "an [[allow]] entry accepts the difference"
    if held.version > target.version:
        return f"`guards bump {held.name}@{held.version}` moves the other locks up; {allow}"
    others = " ".join(dict.fromkeys(d.dependent for d in demands if d.dependent != held.name))
    if others:
        return f"`guards bump {others}` looks for a release that accepts it; {allow}"
    return f"`guards why {held.name}` shows what depends on it; {allow}"
