"""Parses a lock, and finds the damage in it, such as a dangling edge.

A lock that is formatted exactly as cargo writes it takes a fast path of regular expressions. Any
other goes through the TOML parser.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, filterfalse
from operator import itemgetter
from typing import Any, NamedTuple

from guards.cargo.lock import Lock, Package, Slot, parse_edge
from guards.cargo.semver import parse_version
from guards.cargo.source import Source, parse_origin
from guards.errors import Unreadable
from guards.repo.text import TextFile
from guards.repo.toml import TomlFile
from guards.repo.toml_spans import KeyPath

_SEPARATOR = "\n[[package]]\n"
_PLAIN = r"[ !#-\[\]-~]++"
_HEAD = re.compile(r"(?:(?:#[ -~]*+)?\n)*+(?:version = ([34])\n*+|#[ -~]*+)?")
_ENTRY = re.compile(
    rf'name = "({_PLAIN})"\nversion = "({_PLAIN})"'
    rf'(?:\nsource = "({_PLAIN})")?(?:\nchecksum = "({_PLAIN})")?'
    rf'(?:\ndependencies = \[((?:\n "{_PLAIN}",)*+)\n\])?\n*+'
)
_FIELD_LINES = {"name": 0, "version": 1, "source": 2}


def read_lock(file: TextFile) -> Lock:
    return read_as_cargo_wrote(file) or read_any_toml(file)


def read_as_cargo_wrote(file: TextFile) -> Lock | None:
    """The fast path, which parses each distinct entry once per run. None for any other format."""
    text = file.text.replace("\r\n", "\n") if "\r" in file.text else file.text
    head, *blocks = text.split(_SEPARATOR)
    header = _HEAD.fullmatch(head)
    if not header or not blocks or file.encoding != "utf-8":
        return None
    try:
        entries = list(map(_entry, blocks))
    except ValueError:
        return None
    packages = tuple(map(itemgetter(0), entries))
    starts = list(accumulate(map(itemgetter(1), entries), initial=head.count("\n") + 3))

    def position(index: int, field: str) -> tuple[int, int]:
        return starts[index] + _FIELD_LINES[field], 1

    lock_format = int(header[1]) if header[1] else _unmarked_format(packages)
    lock = Lock(file.path, lock_format, packages, position)
    namesakes = [(p.slot, p.version) for each in lock.namesakes.values() for p in each]
    return lock if len(set(namesakes)) == len(namesakes) else None


@cache
def _entry(block: str) -> tuple[Package, int]:
    """Parses one entry. Also returns the number of lines from its start to that of the next."""
    match = _ENTRY.fullmatch(block)
    if not match:
        raise ValueError("not as cargo writes an entry")
    name, version, source, checksum, listed = match.groups("")
    edges = tuple(listed.split('"')[1::2])
    for edge in edges:
        parse_edge(edge)
    origin = parse_origin(source) if source else None
    return Package(name, parse_version(version), origin, checksum, edges), block.count("\n") + 2


def _unmarked_format(packages: tuple[Package, ...] | list[Package]) -> int:
    """A lock without `version` is format 2 if it has an inline checksum or a short edge."""
    for package in packages:
        if package.checksum or any(" " not in edge for edge in package.edges):
            return 2
    return 1


def read_any_toml(file: TextFile) -> Lock:
    document = TomlFile(file)
    data = document.data
    marked = data.get("version")
    if marked is not None and (type(marked) is not int or marked not in (3, 4)):
        cause = f"lock format `{marked!r}` is not known: `version` is the number 3 or 4, or absent"
        raise document.unreadable(("version",), cause)
    tables = _tables(document, ("package",), data.get("package", []))
    if "root" in data:
        tables.append((("root",), data["root"]))
    if not tables and marked is None:
        cause = "the lock lists no package" if file.text.strip() else "the lock is empty"
        raise Unreadable(file.path, cause)
    packages = [_package(document, key, table) for key, table in tables]
    _refuse_repeats(document, [key for key, _ in tables], packages)
    lock_format = marked or _unmarked_format(packages)
    metadata = dict(_table(document, "metadata"))
    if not all(isinstance(value, str) for value in metadata.values()):
        raise document.unreadable(("metadata",), "`metadata` must hold only strings")
    _take_checksums(document, metadata, packages)
    unused = _tables(document, ("patch", "unused"), _table(document, "patch").get("unused", []))

    def position(index: int, field: str) -> tuple[int, int]:
        return file.position(document.offset((*tables[index][0], field)))

    return Lock(
        file.path,
        lock_format,
        packages,
        position,
        [_package(document, key, table) for key, table in unused],
        metadata,
        packages[-1] if "root" in data else None,
    )


def _table(document: TomlFile, name: str) -> dict[str, Any]:
    table = document.data.get(name, {})
    if not isinstance(table, dict):
        raise document.unreadable((name,), f"`{name}` must be a table")
    return table


def _tables(document: TomlFile, key: KeyPath, value: Any) -> list[tuple[KeyPath, Any]]:
    if not isinstance(value, list):
        raise document.unreadable(key, f"`{key[-1]}` must be a list of tables")
    return [((*key, index), table) for index, table in enumerate(value)]


def _package(document: TomlFile, key: KeyPath, table: Any) -> Package:
    field = "name"

    def string(name: str, default: str | None = None) -> str:
        nonlocal field
        field = name
        value = table.get(name, default) if isinstance(table, dict) else None
        if not isinstance(value, str):
            raise ValueError(f"a package needs a string as its `{name}`")
        return value

    try:
        name, version = string("name"), parse_version(string("version"))
        origin = parse_origin(string("source")) if "source" in table else None
        checksum = string("checksum", "")
        parse_edge(replace := string("replace", ""))
        field = "dependencies"
        edges = table.get(field, [])
        if not isinstance(edges, list) or not all(isinstance(edge, str) for edge in edges):
            raise ValueError("`dependencies` must be a list of strings")
        for edge in edges:
            parse_edge(edge)
    except ValueError as error:
        raise document.unreadable((*key, field), str(error)) from None
    return Package(name, version, origin, checksum, tuple(edges), replace)


def _refuse_repeats(document: TomlFile, keys: list[KeyPath], packages: list[Package]) -> None:
    seen = set()
    for key, package in zip(keys, packages, strict=True):
        identity = package.slot, package.version
        if identity in seen:
            raise document.unreadable(key, f"{package.name} {package.version} is listed twice")
        seen.add(identity)


def _take_checksums(document: TomlFile, metadata: dict[str, str], packages: list[Package]) -> None:
    """Moves format 1's checksums from `metadata` onto the packages, which are not yet shared."""
    by_edge = {(p.name, p.version.text, p.source): p for p in packages}
    for key in [key for key in metadata if key.startswith("checksum ")]:
        checksum = metadata.pop(key)
        try:
            package = by_edge.get(parse_edge(key.removeprefix("checksum ")))
        except ValueError as error:
            raise document.unreadable(("metadata", key), str(error)) from None
        if package and checksum != "<none>":
            package.checksum = checksum


class Damage(NamedTuple):
    what: str
    entries: list[Package]
    # The field of the entries that a finding should point at.
    field: str
    # False where only a person can say what was meant.
    can_cargo_repair: bool = True


def damage_in(lock: Lock) -> list[Damage]:
    return [
        *_broken_edges(lock),
        *_duplicates_in_range(lock),
        *_git_sources_at_several_commits(lock),
    ]


def _broken_edges(lock: Lock) -> Iterator[Damage]:
    if None not in lock.edge_targets:
        return
    for package in lock.packages:
        for edge in filterfalse(lock.follow, package.links):
            name, version, source = parse_edge(edge)
            fitting = [p for p in lock.named(name) if version in ("", p.version.text)]
            is_ambiguous = len(fitting) > 1 and not (version and source)
            fault = f"fits {len(fitting)} entries" if is_ambiguous else "has no entry"
            what = f"{package.name} {package.version} depends on `{edge[:200]}`, which {fault}"
            yield Damage(what, [package], "name")


def _duplicates_in_range(lock: Lock) -> Iterator[Damage]:
    for name, namesakes in lock.namesakes.items():
        by_slot: dict[Slot, list[Package]] = {}
        for package in namesakes:
            by_slot.setdefault(package.slot, []).append(package)
        for slot, rivals in by_slot.items():
            if len(rivals) > 1:
                versions = " and ".join(package.version.text for package in rivals)
                what = f"it holds {name} at {versions}, where cargo takes one {slot.range}"
                yield Damage(what, rivals, "version")


def _git_sources_at_several_commits(lock: Lock) -> Iterator[Damage]:
    """Cargo silently builds all the crates of such a source from just one of the commits."""
    by_source: dict[Source | None, dict[str, Package]] = {}
    for package in lock.git_packages:
        if package.commit:
            by_source.setdefault(package.source, {}).setdefault(package.commit.lower(), package)
    for source, by_commit in by_source.items():
        if len(by_commit) > 1:
            what = f"it holds {source} at {len(by_commit)} commits, of which cargo builds one"
            yield Damage(what, list(by_commit.values()), "source", can_cargo_repair=False)
