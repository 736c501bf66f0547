"""What cargo never writes into a lock, and a merge or an edit by hand can leave there."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from guards.cargo.lock import Lock, Package, Slot, parse_edge
from guards.cargo.source import Source


class Damage(NamedTuple):
    what: str
    entries: list[Package]
    # The field of the entries that shows it.
    field: str
    # False where only a person can say what was meant.
    can_cargo_repair: bool = True


def damage_in(lock: Lock) -> list[Damage]:
    return [*_broken_edges(lock), *_crowded_ranges(lock), *_split_sources(lock)]


def _broken_edges(lock: Lock) -> Iterator[Damage]:
    for package in lock.packages if None in lock.edge_targets else ():
        for edge in filterfalse(lock.follow, package.links):
            name, version, source = parse_edge(edge)
            fitting = [p for p in lock.named(name) if version in ("", p.version.text)]
            is_vague = len(fitting) > 1 and not (version and source)
            fault = f"fits {len(fitting)} entries" if is_vague else "has no entry"
            what = f"{package.name} {package.version} depends on `{edge[:200]}`, which {fault}"
            yield Damage(what, [package], "name")


def _crowded_ranges(lock: Lock) -> Iterator[Damage]:
    for name, namesakes in lock.namesakes.items():
        by_slot: dict[Slot, list[Package]] = {}
        for package in namesakes:
            by_slot.setdefault(package.slot, []).append(package)
        for slot, rivals in by_slot.items():
            if len(rivals) > 1:
                versions = " and ".join(package.version.text for package in rivals)
                what = f"it holds {name} at {versions}, where cargo takes one {slot.range}"
                yield Damage(what, rivals, "version")


def _split_sources(lock: Lock) -> Iterator[Damage]:
    """Cargo builds all the crates of a git source from one of its commits, without a word."""
    by_source: dict[Source | None, dict[str, Package]] = {}
    for package in lock.git_packages:
        if package.commit:
            by_source.setdefault(package.source, {}).setdefault(package.commit.lower(), package)
    for source, by_commit in by_source.items():
        if len(by_commit) > 1:
            what = f"it holds {source} at {len(by_commit)} commits, of which cargo builds one"
            yield Damage(what, list(by_commit.values()), "source", can_cargo_repair=False)
