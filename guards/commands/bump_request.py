"""What a `bump` command line asks for."""

from collections.abc import Sequence

from guards.cargo.lock import Package, Slot
from guards.cargo.model import Model
from guards.cargo.resolution import Node, new_node
from guards.cargo.semver import Version, parse_version
from guards.errors import CannotRun
from guards.words import did_you_mean, some_of


def read_requests(model: Model, requests: Sequence[str]) -> tuple[dict[Slot, Node], set[str]]:
    """The pins that are stated as `crate@version`, and the crates that are only named."""
    held = {package for lock in model.live_locks.values() for package in lock.packages}
    stated: dict[Slot, Node] = {}
    names = set()
    for request in requests:
        name, at, text = request.partition("@")
        copies = [package for package in held if package.name == name and package.is_registry]
        if not copies:
            raise CannotRun(_why_not(name, held))
        if not at:
            names.add(name)
            continue
        try:
            version = parse_version(text)
        except ValueError as error:
            raise CannotRun(f"{request}: {error}") from None
        nodes = _nodes_at(copies, version)
        if any(stated.get(node.slot, node) != node for node in nodes):
            raise CannotRun(f"{name} {version.range} is given two versions")
        stated.update((node.slot, node) for node in nodes)
    return stated, names


def _why_not(name: str, held: set[Package]) -> str:
    if any(package.name == name for package in held):
        return (
            f"no lock takes {name} from a registry; `guards repin {name}` moves a git pin or path"
        )
    return f"no lock holds `{name}`{did_you_mean(name, {package.name for package in held})}"


def _nodes_at(copies: list[Package], version: Version) -> list[Node]:
    name = copies[0].name
    in_range = [package for package in copies if package.slot.range == version.range]
    if not in_range:
        ranges = some_of(sorted({package.slot.range for package in copies}))
        move = f"guards repin {name} --version {version}"
        raise CannotRun(f"the locks hold {name} {ranges}, not {version.range}; try `{move}`")
    # A lock spells out build metadata, which people leave off.
    spelled = (
        p.version for p in in_range if not version.build and p.version.is_same_release(version)
    )
    version = next(spelled, version)
    return list({p.slot: new_node(name, version, p.origin) for p in in_range if p.origin}.values())
